"""SIGHUP."""

import itertools
import os
import signal
from concurrent.futures import ThreadPoolExecutor

from harness import KIB, SANITIZED, Gate, echo, reply, wait_until
from harness.observed import logged, reload, steady_load
from harness.starting import pipe_writer


def attempts(count, more=""):
    return f"[backoff]\nbase = 4ms\n[retry]\nmax_attempts = {count}\n{more}"


def test_new_settings_reach_a_connection_that_is_already_open(start_observed, upstream):
    upstream.plays(reply(503))
    sidecar = start_observed(ini=attempts(1))
    client = sidecar.connect()
    assert client.get().attempts == 1
    assert reload(sidecar, attempts(3))
    wait_until(lambda: client.get().attempts == 3, "three attempts")


def test_flags_still_win(start_observed, upstream):
    upstream.plays(reply(503))
    sidecar = start_observed({"retry.max_attempts": 2}, ini=attempts(1))
    assert reload(sidecar, attempts(3))
    assert sidecar.get().attempts == 2


def test_a_bad_file_changes_nothing_and_says_why(start_observed, upstream):
    upstream.plays(reply(503))
    sidecar = start_observed(ini=attempts(2))
    assert not reload(sidecar, attempts(3, "deadline = 5\n"))
    assert f"{sidecar.ini}:5: " in sidecar.stderr
    sidecar.ini.unlink()
    assert not reload(sidecar)
    assert "No such file" in sidecar.stderr
    assert sidecar.get().attempts == 2


def test_a_request_in_flight_keeps_its_settings_and_its_service(start_observed, upstream,
                                                                start_upstream):
    gate = Gate()
    upstream.plays(gate.then(reply(503)))
    other = start_upstream().plays(reply(200, b"other"))
    sidecar = start_observed(ini=attempts(3, f"[upstream]\nurl = {upstream.url}\n"), to=None)
    client = sidecar.connect().send_request()
    gate.wait_for()
    assert reload(sidecar, attempts(1, f"[upstream]\nurl = {other.url}\n"))
    assert sidecar.get().body == b"other"
    gate.release()
    response = client.read_response()
    assert (response.status, response.attempts, len(upstream.received)) == (503, 3, 3)
    wait_until(lambda: all(each.ended for each in upstream.connections), "the old pool to close")


def test_a_spent_budget_stays_spent(start_observed, upstream):
    upstream.plays(reply(503))
    ini = ("[backoff]\nbase = 1ms\nmax = 1ms\n[retry]\nmax_attempts = 100\n"
           "[breaker]\nfailures = off\n[budget]\nmin_per_second = 1\nwindow = 60s\n")
    sidecar = start_observed(ini=ini)
    assert sidecar.get().attempts == 61
    assert reload(sidecar)
    response = sidecar.get()
    assert (response.attempts, response.stop) == (1, "budget")


def test_an_open_breaker_stays_open_and_keeps_its_queue(start_observed, upstream):
    upstream.close()
    sidecar = start_observed(ini="[breaker]\nmax_wait = 20s\n")
    client = sidecar.connect().send_request("POST", "/", b"once")
    sidecar.admin.when("waiting_requests", 1)
    assert reload(sidecar)
    metrics = sidecar.admin.metrics()
    assert (metrics.sum("breaker_state"), metrics.sum("waiting_requests")) == (2, 1)
    upstream.open()
    assert client.read_response().status == 200
    assert [request.body for request in upstream.received] == [b"once"]


def test_counters_follow_a_routes_name(start_observed):
    sidecar = start_observed(ini="[route pay]\npath = /pay\n")
    sidecar.get("/pay")
    assert reload(sidecar, "[route new]\npath = /pay\n[route pay]\npath = /charge\n")
    sidecar.get("/pay")
    sidecar.get("/charge")
    metrics = sidecar.admin.when("requests_total", 3)
    assert metrics.by("requests_total", "route") == {"pay": 2, "new": 1}


def test_the_log_can_be_turned_on(start_observed):
    sidecar = start_observed(ini="[log]\naccess = off\n")
    sidecar.get("/before")
    assert reload(sidecar, "[log]\naccess = all\n")
    sidecar.get("/after")
    assert logged(sidecar, 1)[0]["path"] == "/after"


def test_what_needs_a_restart_is_named_and_the_rest_applies(start_observed, upstream, free_port):
    upstream.plays(reply(503))
    port = free_port()
    ini = attempts(1, f"[listen]\naddress = 127.0.0.1:{port}\nworkers = 1\n")
    sidecar = start_observed(ini=ini, address=("127.0.0.1", port), listen=False)
    moved = attempts(2, f"[listen]\naddress = 127.0.0.1:{free_port()}\nworkers = 3\n")
    for times in (1, 2):
        assert reload(sidecar, moved)
        about_restarts = "".join(line for line in sidecar.stderr.splitlines() if "restart" in line)
        assert about_restarts.count("listen.address") == times
        assert about_restarts.count("listen.workers") == times
    assert sidecar.get().attempts == 2


def begin_slow_reload(sidecar):
    """Makes the settings file a pipe, and gives its other end once retryd reads it."""
    sidecar.ini.unlink()
    os.mkfifo(sidecar.ini)
    sidecar.signal(signal.SIGHUP)
    return pipe_writer(sidecar.ini)


def test_traffic_goes_on_while_the_files_are_read(start_observed, upstream):
    upstream.plays(reply(503))
    sidecar = start_observed(ini=attempts(1))
    with begin_slow_reload(sidecar) as pipe:
        assert sidecar.get().attempts == 1
        pipe.write(attempts(2))
    sidecar.admin.when("reloads_total", 1)
    wait_until(lambda: sidecar.get().attempts == 2, "two attempts")


def test_a_reload_replaces_one_that_is_under_way(start_observed, upstream):
    upstream.plays(reply(503))
    sidecar = start_observed(ini=attempts(1))
    with begin_slow_reload(sidecar) as pipe:
        sidecar.ini.unlink()
        sidecar.ini.write_text(attempts(3))
        sidecar.signal(signal.SIGHUP)
        sidecar.wait_for_stderr("the last reload is still reading its files")
        assert sidecar.get().attempts == 1
        pipe.write(attempts(2))
    wait_until(lambda: sidecar.get().attempts == 3, "three attempts")
    assert sidecar.admin.metrics().sum("reloads_total") == 1


def test_two_commands_at_once_both_hear_of_the_newest_file(start_observed, retryd):
    sidecar = start_observed(ini="")
    with ThreadPoolExecutor() as pool, begin_slow_reload(sidecar):
        sidecar.ini.unlink()
        sidecar.ini.write_text(attempts(0))
        results = [pool.submit(retryd, "reload", *sidecar.process.args[1:]) for _ in range(2)]
        wait_until(lambda: sidecar.stderr.count("still reading") == 2, "both orders")
    assert [each.result().returncode for each in results] == [2, 2]
    assert all("max_attempts" in each.result().stderr for each in results)
    assert sidecar.admin.metrics().sum("reloads_total") == 0


def test_a_stop_does_not_wait_for_a_file_that_blocks(start_observed):
    sidecar = start_observed(ini="[log]\naccess = all\n")
    with begin_slow_reload(sidecar):
        sidecar.get("/last")
        sidecar.signal(signal.SIGTERM)
        assert sidecar.wait() == 0
    assert logged(sidecar, 1)[0]["path"] == "/last"


def test_a_reload_during_the_last_requests_does_not_spoil_the_stop(start_observed, upstream):
    gate = Gate()
    upstream.plays(gate.then(reply(200)))
    sidecar = start_observed(ini="")
    client = sidecar.connect().send_request()
    gate.wait_for()
    with begin_slow_reload(sidecar):
        sidecar.signal(signal.SIGTERM)
        sidecar.wait_for_stderr("draining")
    gate.release()
    assert client.read_response().status == 200
    client.reset()
    assert sidecar.wait() == 0


def test_it_does_not_end_a_drain(start_observed, upstream):
    gate = Gate()
    upstream.plays(gate.then(reply(200)))
    sidecar = start_observed(ini="")
    client = sidecar.connect().send_request()
    gate.wait_for()
    sidecar.signal(signal.SIGTERM)
    sidecar.admin.when("draining", 1)
    sidecar.signal(signal.SIGHUP)
    assert sidecar.admin.status("/readyz") == 503
    gate.release()
    assert client.read_response().status == 200


def test_a_hundred_reloads_under_load_lose_and_leak_nothing(start_observed, upstream):
    """LeakSanitizer judges the sanitized build; here the routes make a kept generation show."""
    arrivals = itertools.count()
    upstream.plays(lambda connection, request: (
        reply(503) if request.attempt == 1 and next(arrivals) % 10 == 0 else echo())(
            connection, request))
    routes = "".join(f"[route r{number}]\npath = /r{number}\n" for number in range(200))
    sidecar = start_observed(ini=attempts(2, routes))

    def reload_each(numbers):
        for number in numbers:
            good = number % 4 != 0
            served = len(statuses)
            assert reload(sidecar, attempts(2 + number % 3 if good else "many", routes)) == good
            wait_until(lambda: len(statuses) > served, "a request between reloads")

    with steady_load(sidecar) as statuses:
        reload_each(range(20))
        memory, descriptors = sidecar.resident_bytes(), sidecar.descriptors()
        reload_each(range(20, 100))
    assert set(statuses) == {200}
    metrics = sidecar.admin.when("requests_total", len(statuses))
    assert metrics.sum("attempts_total") == len(upstream.received) > len(statuses)
    wait_until(lambda: sidecar.descriptors() <= descriptors + 12, "descriptors to close")
    assert SANITIZED or sidecar.resident_bytes() < memory + 2048 * KIB
