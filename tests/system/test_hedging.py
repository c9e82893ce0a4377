"""One parallel attempt for a read that is slow to be answered."""

import pytest

from harness import Gate, pause, raw, reply, response_bytes, sequence, stall
from harness.transports import send_with_fin
from harness.observed import logged
from harness.outages import black_hole, by_attempt, by_target, catch_up, send_all

HEDGING = {"hedge.after": "50ms"}
SLOW = sequence(pause(0.25), reply(200))


@pytest.mark.parametrize("method", ["GET", "HEAD", "OPTIONS", "QUERY"])
def test_the_hedge_wins_and_the_first_attempt_is_closed(start_sidecar, upstream, method):
    upstream.plays(by_attempt(stall(), reply(200)))
    body = b"select" if method == "QUERY" else None
    response = start_sidecar(HEDGING).request(method, "/", body)
    assert (response.status, response.attempts) == (200, 2)
    upstream.wait_for(2)
    first, hedge = sorted(upstream.received, key=lambda request: request.attempt)
    first.connection.wait_for_end()
    assert first.body == hedge.body == (body or b"")


def test_the_first_attempt_may_still_win(start_sidecar, upstream):
    gate = Gate()
    upstream.plays(by_attempt(gate.then(reply(200, b"first")), stall()))
    client = start_sidecar(HEDGING).connect().send_request()
    hedge = upstream.wait_for(2)
    gate.release()
    assert client.read_response().body == b"first"
    assert client.send_request("POST").read_response().body == b"first"
    hedge.connection.wait_for_end()


def test_a_failed_hedge_does_not_beat_a_slow_success(start_sidecar, upstream):
    gate = Gate()
    upstream.plays(by_attempt(gate.then(reply(200, b"first")), reply(503)))
    client = start_sidecar({**HEDGING, "retry.max_attempts": 2}).connect().send_request()
    upstream.wait_for(2)
    assert client.is_silent()
    gate.release()
    assert client.read_response().body == b"first"


def test_there_is_one_hedge_and_the_deadline_cuts_both(start_sidecar, upstream):
    upstream.plays(stall())
    response = start_sidecar({**HEDGING, "retry.deadline": "1s"}).get()
    assert (response.status, response.stop, response.attempts) == (504, "deadline", 2)
    upstream.wait_for(2)
    for request in upstream.received:
        request.connection.wait_for_end()


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_a_write_is_never_hedged(start_sidecar, upstream, method):
    upstream.plays(SLOW)
    sidecar = start_sidecar({**HEDGING, "retry.idempotency_key": "on"})
    assert sidecar.request(method, "/", b"x", {"Idempotency-Key": "1"}).attempts == 1


@pytest.mark.parametrize("settings", [
    {"hedge.after": "off"},
    {"hedge.after": "p95"},
    {"retry.max_attempts": 1},
    {"retry.methods": "PUT"},
    {"budget.ratio": "0%", "budget.min_per_second": 0},
], ids=["off", "no answers yet", "no attempt left", "not repeatable", "no token"])
def test_no_hedge(start_sidecar, upstream, settings):
    upstream.plays(SLOW)
    response = start_sidecar({**HEDGING, **settings}).get()
    assert (response.status, response.attempts) == (200, 1)


def test_no_hedge_while_the_breaker_is_open(start_sidecar, upstream):
    sidecar = start_sidecar({**HEDGING, "breaker.failures": 1, "breaker.max_wait": "20s"})
    upstream.plays(reply(503), SLOW)
    sidecar.post()
    assert sidecar.get().attempts == 1


def test_no_hedge_after_the_client_has_half_closed(start_sidecar, upstream):
    upstream.plays(sequence(pause(0.8), reply(200)))
    client = send_with_fin(start_sidecar({"hedge.after": "600ms"}).connect())
    assert client.read_response().attempts == 1


def test_no_hedge_once_a_response_streams(start_sidecar, upstream):
    head = response_bytes(200, fields={"Transfer-Encoding": "chunked"})
    upstream.plays(sequence(raw(head + b"1\r\nx\r\n"), pause(0.8), raw(b"0\r\n\r\n")))
    assert start_sidecar({"hedge.after": "600ms"}).get().body == b"x"
    assert len(upstream.received) == 1


def test_a_reset_closes_both_attempts(start_sidecar, upstream):
    sidecar = start_sidecar(HEDGING)
    upstream.plays(stall())
    client, = send_all(sidecar, ["/"])
    upstream.wait_for(2)
    client.reset()
    catch_up(sidecar)
    for request in upstream.received:
        request.connection.wait_for_end()


def test_a_hedge_goes_to_another_endpoint(start_sidecar, start_upstream):
    services = [start_upstream().plays(by_attempt(stall(), reply(200))) for _ in "ab"]
    assert start_sidecar(HEDGING, to=services).get().status == 200
    assert sorted(each.wait_for().attempt for each in services) == [1, 2]


def test_a_percentile_is_learnt_for_each_route(start_sidecar, upstream):
    sidecar = start_sidecar(ini="[hedge]\nafter = p95\n[route other]\npath = /other\n")
    upstream.plays(by_target({"/stuck": by_attempt(stall(), reply(200)), "/other": SLOW}))
    client = sidecar.connect()
    for _ in range(300):
        client.get()
    assert client.get("/stuck").attempts == 2
    assert client.get("/other").attempts == 1


@pytest.mark.parametrize("limit, hedge, outcomes", [
    ("upstream.connect_timeout", sequence(pause(0.6), reply(200)), ["200"]),
    ("upstream.connect_timeout", sequence(pause(0.6), reply(503)), ["503", "200"]),
    ("upstream.connect_timeout", reply(503), ["503", "200"]),
    ("retry.attempt_timeout", reply(503), ["503", "200"]),
], ids=["wins later", "fails later", "has failed", "attempt_timeout"])
def test_the_log_keeps_a_hedge_whose_twin_never_connected(start_sidecar, upstream, free_port,
                                                          cleanup, limit, hedge, outcomes):
    hole = ("127.0.0.1", free_port())
    cleanup.enter_context(black_hole(hole))
    upstream.plays(hedge, reply(200))
    sidecar = start_sidecar({"hedge.after": "450ms", "log.access": "all", "listen.workers": 1,
                             "upstream.connect_timeout": "20s", limit: "1s"},
                            to=[f"http://127.0.0.1:{hole[1]}", upstream])
    assert sidecar.get().attempts == len(outcomes)
    attempts = logged(sidecar, 1)[0]["attempts"]
    assert [each["outcome"] for each in attempts] == outcomes
    assert {each["endpoint"] for each in attempts} == {upstream.url}
    assert [each.get("hedge", False) for each in attempts] == [True, False][:len(outcomes)]
