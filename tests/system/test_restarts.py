"""A service that cannot be reached: every request waits, and leaves in order when it is back."""

import resource
import time
from collections import Counter

import pytest

from harness import SANITIZED, Gate, reply, wait_until
from harness.outages import Traffic, black_hole, catch_up, numbered, send_all, statuses, timed

PATIENT = {"listen.workers": 1, "breaker.max_wait": "60s", "retry.deadline": "60s"}


@pytest.fixture
def down(upstream):
    upstream.close()
    return upstream


def test_a_restart_under_traffic_fails_nothing(start_sidecar, upstream):
    sidecar = start_sidecar(ini="")
    with Traffic(sidecar, ["GET", "PUT", "POST", "POST"]) as traffic:
        traffic.wait_for_more(20)
        upstream.close()
        time.sleep(3.5)
        upstream.open()
        traffic.wait_for_more(20)
    assert len(traffic.failures) <= 2, "only a POST in flight as the service stopped may fail"
    assert {each.stop for each in traffic.failures.values()} <= {"not_idempotent"}
    assert max(Counter(each for each in upstream.targets if "POST" in each).values()) == 1


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_waiting_spends_no_attempt_and_no_token(start_sidecar, down, method):
    sidecar = start_sidecar({**PATIENT, "retry.max_attempts": 1, "budget.ratio": "0%",
                             "budget.min_per_second": 0})
    clients = send_all(sidecar, numbered(10), method, b"5 EUR")
    assert clients[0].is_silent(0.3)
    down.open()
    responses = [client.read_response() for client in clients]
    assert {(each.status, each.attempts) for each in responses} == {(200, 1)}
    assert [(each.attempt, each.body) for each in down.received] == [(1, b"5 EUR")] * 10


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_max_wait_ends_the_wait(start_sidecar, down, method):
    client = start_sidecar({"breaker.max_wait": "300ms"}).connect()
    response, seconds = timed(client.request, method)
    assert (response.status, response.stop) == (503, "unavailable")
    assert response.error is not None
    assert 0.29 <= seconds < 10
    assert client.has_ended()


def test_a_request_that_was_sent_is_not_called_unavailable(start_sidecar, upstream):
    sidecar = start_sidecar({"breaker.max_wait": "200ms"})
    gate = Gate()
    upstream.plays(gate.then(reply(503, b"going down", {"Connection": "close"})))
    client = sidecar.connect().send_request()
    gate.wait_for()
    upstream.close(keep_connections=True)
    gate.release()
    response = client.read_response()
    assert (response.status, response.body, response.stop) == (503, b"going down", "breaker")


def test_in_an_old_outage_requests_do_not_wait(start_sidecar, down):
    sidecar = start_sidecar({"breaker.max_wait": "1s"})
    assert sidecar.get().stop == "unavailable"
    stops, seconds = timed(lambda: {sidecar.get().stop for _ in range(10)})
    assert stops == {"unavailable"}
    assert seconds < 5
    down.open()
    assert sidecar.post().status == 200


def test_the_deadline_ends_the_wait(start_sidecar, down):
    response, seconds = timed(start_sidecar({**PATIENT, "retry.deadline": "200ms"}).post)
    assert response.status in (503, 504) and response.stop in ("unavailable", "deadline")
    assert 0.19 <= seconds < 10


def test_without_a_breaker_nothing_waits(start_sidecar, down):
    response = start_sidecar({**PATIENT, "breaker.failures": "off"}).post()
    assert (response.status, response.error, response.attempts) == (503, "connection_refused", 4)
    assert response.stop == "attempts"


def test_a_connection_that_times_out_starts_the_wait(start_sidecar, down):
    sidecar = start_sidecar({**PATIENT, "upstream.connect_timeout": "100ms",
                             "retry.max_attempts": 1})
    with black_hole(down.address):
        client, = send_all(sidecar, ["/pay"], "POST")
        assert client.is_silent(0.4)
    down.open()
    assert client.read_response().status == 200
    assert down.targets == ["/pay"]


def test_the_backlog_leaves_oldest_first_though_nothing_is_answered(start_sidecar, down):
    sidecar = start_sidecar(PATIENT)
    gate = Gate()
    down.plays(gate.then(reply(200)))
    clients = [send_all(sidecar, [target])[0] for target in numbered(12)]
    time.sleep(1)
    down.open()
    gate.wait_for(12)
    assert set(down.targets[:3]) <= set(numbered(6))
    gate.release()
    assert statuses(clients) == [200] * 12


def test_the_backlog_is_spread_over_two_fifths_of_the_outage_at_least(start_sidecar, down):
    clients = send_all(start_sidecar(PATIENT), numbered(20))
    time.sleep(1)
    opened = time.monotonic()
    down.open()
    assert statuses(clients) == [200] * 20
    assert down.received[-1].at - opened >= 0.3


def test_a_new_request_does_not_queue_behind_the_backlog(start_sidecar, down):
    sidecar = start_sidecar(PATIENT)
    gate = Gate()
    down.plays(*[gate.then(reply(200))] * 4, reply(200))
    clients = send_all(sidecar, numbered(100))
    time.sleep(1.5)  # the release takes about as long
    down.open()
    gate.wait_for(4)
    assert sidecar.get("/new").status == 200
    gate.release()
    assert statuses(clients) == [200] * 100
    assert down.targets.index("/new") < 50


@pytest.mark.parametrize("leave", ["reset", "close"])
def test_a_client_that_leaves_frees_its_place(start_sidecar, down, leave):
    sidecar = start_sidecar(PATIENT)
    assert sidecar.get("/", {"Retryd-Deadline-Ms": 100}).status >= 500
    idle = sidecar.descriptors()
    leaving = send_all(sidecar, ["/left"] * 20, "POST")
    staying = send_all(sidecar, ["/stayed"], "POST")
    for client in leaving:
        getattr(client, leave)()
    wait_until(lambda: sidecar.descriptors() <= idle + 2, "their connections to be closed")
    down.open()
    assert statuses(staying) == [200]
    assert down.targets == ["/stayed"]


def test_5000_waiting_requests_cost_one_probe_at_a_time(start_sidecar, down):
    count = 5000
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    sidecar = start_sidecar({**PATIENT, "upstream.connect_timeout": "200ms"})
    idle = sidecar.descriptors()
    with black_hole(down.address):  # here a probe lasts long enough to be counted
        assert sidecar.get("/", {"Retryd-Deadline-Ms": 400}).status >= 500
        clients = [client for _ in range(10) for client in send_all(sidecar, ["/"] * (count // 10))]
        catch_up(sidecar)
        time.sleep(0.3)
        cpu_before = sidecar.cpu_seconds()
        probes = [time.sleep(0.05) or sidecar.descriptors() - idle - count for _ in range(10)]
        cpu = sidecar.cpu_seconds() - cpu_before
    assert max(probes) == 1
    assert SANITIZED or cpu < 0.2
    down.open()
    assert statuses(clients) == [200] * count
    assert len(down.received) == count
