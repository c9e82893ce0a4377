"""Delays, as the service sees them. A busy machine only lengthens them, so clocks prove lower
bounds; an upper bound shows in a retry that comes although the alternative is minutes."""

import itertools

import pytest

from harness import echo, reply
from harness.observed import logged

JITTERS = ["none", "full", "equal", "decorrelated"]
CLOCK_SLACK = 0.002


def gaps(upstream):
    return [later.at - earlier.at + CLOCK_SLACK
            for earlier, later in itertools.pairwise(upstream.received)]


@pytest.mark.parametrize("jitter, floors", [
    ("none", [0.04, 0.08, 0.16]), ("equal", [0.02, 0.04, 0.08]),
    ("decorrelated", [0.04, 0.04, 0.04]), ("full", [0.01, 0.01, 0.01])])
def test_no_retry_comes_before_the_floor_of_its_jitter(start_sidecar, upstream, jitter, floors):
    upstream.plays(reply(503))
    assert start_sidecar({"backoff.jitter": jitter, "backoff.base": "40ms"}).get().attempts == 4
    assert all(gap >= floor for gap, floor in zip(gaps(upstream), floors)), gaps(upstream)


@pytest.mark.parametrize("jitter", ["full", "equal"])
def test_no_delay_is_under_min(start_sidecar, upstream, jitter):
    upstream.plays(reply(503))
    start_sidecar({"backoff.jitter": jitter, "backoff.base": "50ms", "backoff.min": "50ms"}).get()
    assert min(gaps(upstream)) >= 0.05


@pytest.mark.parametrize("jitter", JITTERS)
def test_max_caps_the_delay_of_a_long_series(start_sidecar, upstream, jitter):
    upstream.plays(reply(503))
    sidecar = start_sidecar({"backoff.jitter": jitter, "backoff.base": "1ms", "backoff.max": "2ms",
                             "retry.max_attempts": 70, "breaker.failures": "off"})
    response = sidecar.get()
    assert (response.attempts, response.stop) == (70, "attempts")


def test_the_delay_does_not_depend_on_connect_timeout(start_sidecar, upstream):
    upstream.plays(reply(503), reply(200))
    sidecar = start_sidecar({"upstream.connect_timeout": "50ms", "backoff.base": "1s",
                             "backoff.jitter": "none"})
    assert sidecar.get().status == 200
    assert gaps(upstream)[0] >= 1


def test_each_process_draws_its_own_delays(start_sidecar, upstream):
    """Half of the draws end past the deadline, which spells out the random sequence."""
    def retried_or_not():
        sidecar = start_sidecar({"backoff.base": "20m", "backoff.max": "20m", "listen.workers": 1,
                                 "retry.deadline": "10m", "breaker.failures": "off"})
        for number in range(1, 41):
            count = len(upstream.received)
            client = sidecar.connect().send_request()
            upstream.wait_for(count + 1).connection.wait_for_end()
            client.half_close()
            yield logged(sidecar, number)[-1]["stop"] == "deadline"

    upstream.plays(reply(503, b"", {"Connection": "close"}))
    first, second = list(retried_or_not()), list(retried_or_not())
    assert first != second
    assert set(first) == set(second) == {True, False}


def test_a_first_attempt_is_not_delayed(start_sidecar, upstream):
    upstream.plays(echo())
    sidecar = start_sidecar({"backoff.base": "10m", "backoff.min": "10m", "backoff.max": "10m"})
    assert sidecar.get("/now").body == b"/now"
