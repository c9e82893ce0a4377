"""The retry budget: what earns tokens, and that nothing overdraws it."""

import time
from collections import Counter

import pytest

from harness import Gate, reply, wait_until

# No reserve and nothing expires, so that the count of retries is exact.
EARNED_ONLY = {"budget.min_per_second": 0, "budget.window": "10m", "breaker.failures": "off",
               "retry.max_attempts": 1000, "backoff.base": "1ms", "backoff.max": "2ms"}


def earn(sidecar, upstream, count, status=200):
    upstream.plays(reply(status))
    with sidecar.connect() as client:
        assert [client.get().status for _ in range(count)] == [status] * count


def retries_granted(sidecar, upstream):
    upstream.plays(reply(503))
    response = sidecar.get()
    assert (response.status, response.stop) == (503, "budget")
    return response.attempts - 1


@pytest.mark.parametrize("ratio, successes, retries", [
    (None, 0, 0), (None, 4, 0), (None, 5, 1), (None, 54, 10), ("50%", 10, 5), ("100%", 3, 3)])
def test_successes_earn_retries(start_sidecar, upstream, ratio, successes, retries):
    sidecar = start_sidecar({**EARNED_ONLY, "budget.ratio": ratio})
    earn(sidecar, upstream, successes)
    assert retries_granted(sidecar, upstream) == retries
    assert retries_granted(sidecar, upstream) == 0


@pytest.mark.parametrize("status, retries", [(404, 2), (501, 2), (429, 0)])
def test_any_success_earns_but_a_429(start_sidecar, upstream, status, retries):
    sidecar = start_sidecar(EARNED_ONLY)
    earn(sidecar, upstream, 10, status)
    assert retries_granted(sidecar, upstream) == retries


def test_a_new_process_has_its_reserve_at_once(start_sidecar, upstream):
    sidecar = start_sidecar({**EARNED_ONLY, "budget.min_per_second": 2, "budget.window": "20s"})
    assert retries_granted(sidecar, upstream) == 40


def test_spent_tokens_come_back_after_the_window(start_sidecar, upstream):
    sidecar = start_sidecar({**EARNED_ONLY, "budget.min_per_second": 3, "budget.window": "1s"})
    assert retries_granted(sidecar, upstream) == 3
    wait_until(lambda: retries_granted(sidecar, upstream), "a token")


def test_old_successes_earn_nothing(start_sidecar, upstream):
    sidecar = start_sidecar({**EARNED_ONLY, "budget.window": "1s"})
    earn(sidecar, upstream, 20)
    time.sleep(1.2)
    assert retries_granted(sidecar, upstream) == 0


def test_ratio_off_means_no_budget(start_sidecar, upstream):
    upstream.plays(reply(503))
    response = start_sidecar({**EARNED_ONLY, "budget.ratio": "off", "retry.max_attempts": 30}).get()
    assert (response.attempts, response.stop) == (30, "attempts")


@pytest.mark.parametrize("breaker", ["off", "10"])
def test_300_failures_in_one_instant_stay_within_the_budget(start_sidecar, upstream, breaker):
    sidecar = start_sidecar({"budget.ratio": "0%", "budget.min_per_second": 1,
                             "budget.window": "60s", "breaker.failures": breaker,
                             "breaker.max_wait": "10m", "upstream.connect_timeout": "20s"})
    gate = Gate()
    upstream.plays(*[gate.then(reply(503))] * 300, reply(200))
    clients = [sidecar.connect().send_request() for _ in range(300)]
    gate.wait_for(300)
    gate.release()
    responses = [client.read_response() for client in clients]
    assert Counter((each.status, each.attempts, each.stop) for each in responses) == {
        (200, 2, None): 60, (503, 1, "budget"): 240}
    assert len(upstream.received) == 360


def test_a_scheduled_retry_holds_its_token_and_returns_it_if_never_sent(start_sidecar, upstream):
    sidecar = start_sidecar({**EARNED_ONLY, "backoff.jitter": "none", "backoff.base": "10m",
                             "backoff.max": "10m", "retry.deadline": "1h"})
    earn(sidecar, upstream, 5)
    upstream.plays(reply(503))
    for round_ in range(1, 4):
        rivals = [sidecar.connect().send_request(), sidecar.connect().send_request()]
        refused, = wait_until(lambda: [each for each in rivals if not each.is_silent(0)])
        assert refused.read_response().stop == "budget"
        rivals.remove(refused)
        rivals[0].half_close()
        wait_until(lambda: sidecar.stdout.count('"stop":"client_closed"') == round_)
