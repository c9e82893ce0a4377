"""Rules of the policy that rest on what the proxy tells it."""

import re
import time

import pytest

from harness import Cut, close, reply, sequence, unfinished, wait_until
from harness.observed import reload
from harness.outages import by_attempt, by_target, numbered, send_all, statuses

EARNED_ONLY = {"budget.min_per_second": 0, "budget.window": "10m"}


def test_a_restart_of_more_than_five_seconds_and_a_second_one_fail_nothing(start_sidecar, upstream):
    upstream.close()
    sidecar = start_sidecar(ini="")
    clients = send_all(sidecar, numbered(20))
    assert clients[0].is_silent(5.3)
    upstream.open()
    assert clients[0].read_response().status == 200
    upstream.close()
    clients += send_all(sidecar, ["/late"] * 5)
    time.sleep(0.3)
    upstream.open()
    assert statuses(clients[1:]) == [200] * 24


def test_responses_that_are_cut_earn_nothing_and_open_the_breaker(start_observed, upstream):
    sidecar = start_observed(EARNED_ONLY)
    upstream.plays(sequence(unfinished(b"start"), lambda *_: time.sleep(0.02), close()))
    for _ in range(15):
        with pytest.raises((Cut, ConnectionError)):
            sidecar.post()
    sidecar.admin.when("breaker_state", 1)
    upstream.plays(reply(503))
    assert sidecar.get().stop == "budget"


def test_a_streamed_response_earns_once_it_is_whole(start_sidecar, upstream):
    sidecar = start_sidecar(EARNED_ONLY)
    upstream.plays(reply(200, b"x" * 200_000))
    client = sidecar.connect()
    assert [client.get().status for _ in range(5)] == [200] * 5
    upstream.plays(reply(503))
    response = client.get()
    assert (response.attempts, response.stop) == (2, "budget")


def test_a_broken_path_leaves_tokens_for_a_flaky_one(start_sidecar, upstream):
    client = start_sidecar({"budget.ratio": "0%", "budget.min_per_second": 0.1,
                            "budget.window": "10m"}).connect()
    upstream.plays(by_target({"/flaky": by_attempt(reply(503), reply(200))}, reply(500)))
    for number in range(20):
        for _ in range(2):
            assert client.get(f"/bug/{number}").status == 500
        assert client.get("/flaky").status == 200


def test_waiting_requests_follow_a_reload(start_observed, upstream, start_upstream):
    upstream.close()
    sidecar = start_observed(ini=f"[upstream]\nurl = {upstream.url}\n", to=None)
    clients = send_all(sidecar, numbered(10), "POST")
    sidecar.admin.when("waiting_requests", 10)
    moved = start_upstream()
    assert reload(sidecar, f"[upstream]\nurl = {moved.url}\n")
    assert statuses(clients) == [200] * 10
    assert sorted(moved.targets) == numbered(10)


def test_a_quarter_of_the_connections_never_wait(start_observed, upstream):
    upstream.close()
    sidecar = start_observed({"limits.max_connections": 40})
    clients = send_all(sidecar, numbered(30), "POST")
    sidecar.admin.when("waiting_requests", 30)
    assert sidecar.post().stop == "unavailable"
    assert clients[0].is_silent()
    upstream.open()
    assert statuses(clients) == [200] * 30


def test_each_opening_and_closing_is_one_line(start_observed, upstream):
    upstream.close()
    sidecar = start_observed()
    clients = send_all(sidecar, numbered(3))
    sidecar.admin.when("waiting_requests", 3)
    upstream.open()
    assert statuses(clients) == [200] * 3
    sidecar.wait_for_stderr("the endpoint is back")
    opened, closed = (line for line in sidecar.stderr.splitlines() if "breaker of" in line)
    assert f":{upstream.address[1]} opened: no connection could be made" in opened
    assert re.search(r"closed after [\d.]+ s: .*held: [0-3], turned away: 0$", closed)


def test_a_flapping_breaker_does_not_flood_stderr(start_sidecar, upstream):
    sidecar = start_sidecar({"breaker.failures": 1})
    upstream.plays(*[reply(503), reply(200)] * 100)
    began = time.monotonic()
    client = sidecar.connect()
    assert [client.post().status for _ in range(200)] == [503, 200] * 100
    wait_until(lambda: "changes not shown" in sidecar.stderr, "a line that stands for several")
    assert sidecar.stderr.count("breaker of") <= 12 + time.monotonic() - began
