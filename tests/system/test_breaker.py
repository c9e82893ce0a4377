"""A service that answers with failures: retries wait, first attempts go through."""

import time

import pytest

from harness import in_parallel, reply, stall, wait_until
from harness.outages import by_attempt, by_target, catch_up, numbered, send_all, statuses, timed

SETTINGS = {"listen.workers": 1, "breaker.failures": 3, "breaker.max_wait": "60s",
            "retry.deadline": "60s"}


def fail(sidecar, count, target="/trip"):
    """A POST fails once and is not retried."""
    for _ in range(count):
        assert sidecar.post(target).stop == "not_idempotent"


def test_an_open_breaker_holds_retries_until_max_wait(start_sidecar, upstream):
    sidecar = start_sidecar({**SETTINGS, "breaker.max_wait": "500ms", "retry.max_attempts": 1000,
                             "backoff.base": "20ms", "budget.ratio": "off"})
    upstream.plays(reply(503, b"mending"))
    responses = in_parallel(20, lambda _: sidecar.get())
    assert {(each.status, each.body, each.stop) for each in responses} == {
        (503, b"mending", "breaker")}
    assert len(upstream.received) < 2 * 20


def test_without_a_breaker_every_attempt_is_made(start_sidecar, upstream):
    sidecar = start_sidecar({"breaker.failures": "off"})
    upstream.plays(reply(503))
    assert {each.stop for each in in_parallel(20, lambda _: sidecar.get())} == {"attempts"}
    assert len(upstream.received) == 4 * 20


def test_first_attempts_go_through_an_open_breaker(start_sidecar, upstream):
    sidecar = start_sidecar(SETTINGS)
    upstream.plays(reply(503))
    fail(sidecar, 10)
    assert len(upstream.received) == 10


def test_a_blip_is_invisible_and_costs_about_one_retry_each(start_sidecar, upstream):
    sidecar = start_sidecar({**SETTINGS, "backoff.base": "100ms", "retry.max_attempts": 20})
    upstream.plays(reply(503))
    fail(sidecar, 3)
    clients = send_all(sidecar, numbered(40))
    upstream.wait_for(3 + 40)
    time.sleep(0.4)
    upstream.plays(reply(200))
    assert sidecar.get("/new").attempts == 1
    responses = [client.read_response() for client in clients]
    assert {each.status for each in responses} == {200}
    assert sum(each.attempts - 1 for each in responses) <= 40 + 15


def test_with_no_new_traffic_a_waiting_request_is_the_probe(start_sidecar, upstream):
    sidecar = start_sidecar(SETTINGS)
    upstream.plays(*[reply(503)] * 5, reply(200))
    fail(sidecar, 3)
    response = sidecar.get()
    assert (response.status, response.attempts) == (200, 3)


def test_the_probe_is_the_request_with_the_fewest_attempts(start_sidecar, upstream):
    sidecar = start_sidecar({**SETTINGS, "backoff.base": "300ms", "backoff.max": "300ms",
                             "backoff.jitter": "none"})
    upstream.plays(reply(503))
    fail(sidecar, 3)
    send_all(sidecar, numbered(3))
    upstream.wait_for(3 + 6)
    assert sorted(upstream.targets[3:9]) == sorted(2 * numbered(3))


def test_in_an_old_outage_a_request_gets_one_try(start_sidecar, upstream):
    sidecar = start_sidecar({**SETTINGS, "breaker.max_wait": "700ms"})
    upstream.plays(reply(503, b"mending"))
    fail(sidecar, 3)
    old_from = time.monotonic() + 0.7
    while time.monotonic() < old_from:
        fail(sidecar, 1)
        time.sleep(0.02)
    response = sidecar.get()
    assert (response.body, response.attempts, response.stop) == (b"mending", 1, "breaker")


def test_an_outage_with_no_failure_for_max_wait_is_forgotten(start_sidecar, upstream):
    sidecar = start_sidecar({**SETTINGS, "breaker.max_wait": "200ms"})
    upstream.plays(*[reply(503)] * 4, reply(200))
    fail(sidecar, 3)
    time.sleep(0.3)
    response = sidecar.get()
    assert (response.status, response.attempts) == (200, 2)


def test_a_429_does_not_open_the_breaker(start_sidecar, upstream):
    sidecar = start_sidecar({**SETTINGS, "breaker.max_wait": "1ms", "retry.rejected": "429",
                             "retry.max_attempts": 8})
    upstream.plays(reply(429))
    response = sidecar.get()
    assert (response.attempts, response.stop) == (8, "attempts")


def test_a_success_starts_the_count_again(start_sidecar, upstream):
    sidecar = start_sidecar({**SETTINGS, "breaker.max_wait": "1ms"})
    upstream.plays(by_attempt(reply(503), reply(503), reply(200)))
    assert [sidecar.get().status for _ in range(5)] == [200] * 5


def test_timeouts_that_clients_ask_for_do_not_open_the_breaker(start_sidecar, upstream):
    sidecar = start_sidecar({**SETTINGS, "breaker.max_wait": "300ms"})
    upstream.plays(by_target({"/slow": stall()}, by_attempt(reply(503), reply(200))))
    for _ in range(16):
        assert sidecar.get("/slow", {"Retryd-Deadline-Ms": 30}).status == 504
    assert sidecar.get().status == 200


def test_the_deadline_holds_while_the_breaker_is_open(start_sidecar, upstream):
    sidecar = start_sidecar({**SETTINGS, "retry.deadline": "400ms", "retry.max_attempts": 1000})
    upstream.plays(reply(503, b"mending"))
    fail(sidecar, 3)
    response, seconds = timed(sidecar.get)
    assert (response.status, response.body, response.stop) == (503, b"mending", "deadline")
    assert seconds < 10


def test_a_failing_path_does_not_fail_or_hold_a_healthy_one(start_sidecar, upstream):
    sidecar = start_sidecar({**SETTINGS, "retry.max_attempts": 1000, "backoff.base": "50ms"})
    upstream.plays(by_target({"/broken": reply(500)}))
    send_all(sidecar, ["/broken"] * 30)
    for _ in range(20):
        fail(sidecar, 3, "/broken")
        for response in sidecar.get("/healthy"), sidecar.post("/healthy"):
            assert (response.status, response.attempts) == (200, 1)


@pytest.mark.parametrize("leave", ["reset", "close"])
def test_a_client_that_leaves_gives_back_its_token(start_sidecar, upstream, leave):
    sidecar = start_sidecar({
        **SETTINGS, "budget.ratio": "0%", "budget.min_per_second": 0.09, "budget.window": "60s",
        "backoff.base": "20s", "backoff.min": "20s", "backoff.jitter": "none"})
    upstream.plays(reply(503))

    def tokens_are_out():
        client, = send_all(sidecar, ["/extra"])
        with client:
            return not client.is_silent(0.2) and client.read_response().stop == "budget"

    waiting = send_all(sidecar, numbered(5))
    upstream.wait_for(5)
    wait_until(tokens_are_out, "the budget to run out")
    for client in waiting:
        getattr(client, leave)()
    catch_up(sidecar)
    wait_until(lambda: not tokens_are_out(), "a token to come back", patience=3)
    assert {request.attempt for request in upstream.received} == {1}


def test_waiting_retries_stay_within_the_budget_of_a_minute(start_sidecar, upstream):
    sidecar = start_sidecar({
        **SETTINGS, "budget.ratio": "0%", "budget.min_per_second": 0.17, "budget.window": "10s",
        "breaker.failures": 1,
        "backoff.base": "1s", "backoff.jitter": "none"})
    upstream.plays(by_attempt(reply(503), reply(200)))
    assert sorted(statuses(send_all(sidecar, numbered(25)))) == [200] * 10 + [503] * 15
