"""What the simulator predicts: the built-in scenarios, and each part of its model."""

import shutil

import pytest

from harness import SOURCE_ROOT
from harness.planning import by_jitter, report, simulate, stops

SCENARIOS = SOURCE_ROOT / "etc" / "scenarios"
NO_RETRIES = {"retry.max_attempts": 1}


@pytest.fixture
def play(tmp_path):
    """play(settings, key=value, ...) simulates a file with those [scenario] keys."""
    def run(settings=None, **keys):
        path = tmp_path / "own.ini"
        path.write_text("[scenario]\n" + "".join(f"{key} = {keys[key]}\n" for key in keys))
        return simulate(path, settings)
    return run


def retries_by_time(run):
    timeline = run["timeline"]
    return {index * timeline["bin_ms"]: count
            for index, count in enumerate(timeline["retries"]) if count}


def test_contention_agrees_with_the_figures_that_aws_published():
    runs = by_jitter("simulate", "contention")
    writes = {jitter: runs[jitter]["attempts"] for jitter in ("none", "full", "equal")}
    assert writes == pytest.approx({"none": 1850, "full": 795, "equal": 811}, rel=0.05)
    assert {(run["requests"], run["failed"]) for run in runs.values()} == {(100, 0)}


def test_a_lone_client_wins_its_first_write_after_four_trips():
    run = simulate("contention", {"scenario.clients": 1})
    assert run["attempts"] == 1
    assert run["duration_ms"] == pytest.approx(40, rel=0.05)


def test_a_herd_comes_in_waves_until_jitter_flattens_them():
    runs = by_jitter("simulate", "herd")
    assert retries_by_time(runs["none"]) == {1000: 200, 3000: 200, 7000: 200, 15000: 200}
    for jitter in ("full", "equal", "decorrelated"):
        assert runs[jitter]["retry_peak_50ms"] <= 40
        assert runs[jitter]["saved"] == 200


@pytest.mark.parametrize("name", ["herd", "contention"])
def test_only_the_jitter_of_the_users_policy_reaches_a_study_of_jitter(name, tmp_path):
    ini = tmp_path / "strict.ini"
    ini.write_text("[retry]\nmax_attempts = 2\ndeadline = 1s\nattempt_timeout = 2ms\n"
                   "statuses = 500\nmethods = HEAD\n[backoff]\njitter = equal\nbase = 5ms\n"
                   "[budget]\nmin_per_second = 0\n[breaker]\nfailures = 1\n[hedge]\nafter = 1ms\n"
                   "[route all]\npath = /\nmax_attempts = 1\n")
    short = {"scenario.trials": 2}
    assert simulate(name, short, "-c", ini) == simulate(name, short | {"backoff.jitter": "equal"})


def test_set_overrides_the_backoff_that_a_scenario_brings():
    run = simulate("herd", {"backoff.jitter": "none", "backoff.base": "4s"})
    assert retries_by_time(run) == {4000: 200, 12000: 200}


@pytest.mark.parametrize("name", ["flaky", "outage", "blip", "restart", "overload", "tail", "herd",
                                  "contention"])
def test_a_renamed_copy_gives_the_same_figures(name, tmp_path):
    copy = shutil.copy(SCENARIOS / f"{name}.ini", tmp_path / "mine.ini")
    assert report("simulate", copy)["runs"] == report("simulate", name)["runs"]


def test_the_users_file_and_environment_are_the_policy(tmp_path):
    ini = tmp_path / "retryd.ini"
    ini.write_text("[retry]\nmax_attempts = 1\n")
    run = simulate("blip", None, "-c", ini)
    assert (run["failed"], stops(run)) == (300, {"attempts": 300})
    assert report("simulate", "blip", env={"RETRYD_RETRY_MAX_ATTEMPTS": "1"})["runs"] == [run]


def test_the_path_picks_a_route(tmp_path):
    ini = tmp_path / "retryd.ini"
    ini.write_text("[route pay]\npath = /pay\nmax_attempts = 1\n")
    assert simulate("blip", {"scenario.path": "/pay/1"}, "-c", ini)["failed"] == 300
    assert simulate("blip", {"scenario.path": "/payroll"}, "-c", ini)["failed"] <= 3


def test_flaky():
    run = simulate("flaky")
    assert run["failed"] <= 2
    assert run["load"] == pytest.approx(1 / 0.9, rel=0.02)


def test_outage():
    assert simulate("outage")["fault_load"] <= 1.05
    unguarded = simulate("outage", {"budget.ratio": "off", "breaker.failures": "off"})
    assert unguarded["fault_load"] > 3.7


def test_blip():
    run = simulate("blip")
    assert run["failed"] <= 3
    assert 297 <= run["retries"] <= 360


@pytest.mark.parametrize("change, most_failed, most_peak", [
    ({}, 0, 45),
    ({"scenario.latency": "200ms"}, 3, None),
    ({"scenario.faults": "refuse at 3s for 3.5s, error at 6.5s for 500ms"}, 80, 45),
    ({"scenario.faults": "error at 2.7s for 300ms, refuse at 3s for 3.5s"}, 30, 45),
    ({"scenario.faults": "refuse at 3s for 5.2s"}, 120, None),
], ids=["plain", "slow", "cold", "dying", "long"])
def test_restart(change, most_failed, most_peak):
    run = simulate("restart", change)
    assert run["failed"] <= most_failed
    assert most_peak is None or run["peak_50ms"] <= most_peak
    assert run["saved"] >= 620


def test_overload_passes_with_the_guards_and_lasts_without_them():
    timeout = {"retry.attempt_timeout": "500ms"}
    assert simulate("overload", timeout)["last_failure_ms"] <= 5000
    unguarded = simulate("overload", timeout | {"budget.ratio": "off", "breaker.failures": "off"})
    assert unguarded["last_failure_ms"] > 10000


def test_tail():
    assert simulate("tail")["p99_ms"] == 500
    hedged = simulate("tail", {"hedge.after": "p95"})
    assert hedged["p99_ms"] <= 50
    assert hedged["load"] <= 1.08


def test_a_crash_cuts_the_posts_in_hand(play):
    run = play(rate=100, posts="100%", latency="205ms", faults="crash at 1s for 1s")
    assert (run["failed_posts"], stops(run)) == (20, {"not_idempotent": 20})


def test_a_post_is_repeated_only_with_a_key(play):
    keys = {"burst": 10, "posts": "100%", "faults": "reset for 1ms"}
    policy = {"retry.idempotency_key": "on"}
    assert stops(play(policy, **keys)) == {"not_idempotent": 10}
    assert play(policy, idempotency_key="on", **keys)["saved"] == 10


def test_retry_after_is_waited_out_if_the_status_is_retried(play):
    keys = {"burst": 5, "faults": "error for 1s status 429 retry_after 2 s"}
    assert stops(play(**keys)) == {"not_in_statuses": 5}
    run = play({"retry.rejected": 429}, **keys)
    assert (run["saved"], run["retries"]) == (5, 5)
    assert min(retries_by_time(run)) >= 2000


def test_a_blackhole_takes_the_connect_timeout(play):
    run = play(NO_RETRIES | {"breaker.failures": "off", "upstream.connect_timeout": "700ms"},
               burst=1, faults="blackhole")
    assert (run["failed"], run["attempts"], run["duration_ms"]) == (1, 0, 700)


def test_an_endless_stall_ends_at_the_deadline(play):
    run = play(burst=3, capacity=1, faults="stall")
    assert (stops(run), run["duration_ms"], run["recovery_ms"]) == ({"deadline": 3}, 30000, None)


def test_capacity_queues_and_a_full_queue_sheds(play):
    assert play(burst=11, capacity=10, latency="5ms")["duration_ms"] == 1005
    assert play(NO_RETRIES, burst=11, capacity=10, queue=4)["failed"] == 7


def test_recovery_runs_from_the_end_of_the_faults(play):
    run = play({"backoff.jitter": "none", "backoff.base": "1s"},
               burst=1, burst_at="2s", latency="10ms", faults="error at 2s for 300ms")
    assert (run["recovery_ms"], run["p50_ms"], run["last_failure_ms"]) == (720, 1020, 0)


def test_each_sidecar_brings_its_own_reserve(play):
    policy = {"breaker.failures": "off", "budget.min_per_second": 1}
    retries = [play(policy, burst=1000, sidecars=count, faults="error")["retries"]
               for count in (1, 20)]
    assert retries == [10, 200]


def test_latency_is_normal(play):
    run = play(rate=2000, latency="100ms", latency_spread="20ms")
    assert (run["p50_ms"], run["p99_ms"]) == pytest.approx((100, 146.5), rel=0.015)


def test_random_arrivals_keep_the_rate_but_bunch(play):
    even, random = (play(rate=1000, arrivals=kind) for kind in ("even", "random"))
    assert even["requests"] == random["requests"] == 10000
    assert even["peak_50ms"] == 50 < random["peak_50ms"] < 90
    assert sum(random["timeline"]["first_attempts"][:100]) == pytest.approx(5000, rel=0.03)


def test_an_attempt_that_times_out_on_the_wire_still_loads_the_service(tmp_path):
    scenario = tmp_path / "far.ini"
    scenario.write_text("[scenario]\nburst = 1\ntrip = 1s\n[retry]\nattempt_timeout = 100ms\n")
    run = simulate(scenario)
    assert (run["attempts"], run["failed"]) == (4, 1)


def test_a_hung_endpoint_costs_few_requests(play):
    run = play({"retry.deadline": "1s"}, rate=10, duration="30s", arrivals="random", trials=20,
               endpoints=2, faults="stall endpoint 1")
    assert 1 <= run["failed"] < 0.05 * 300


def test_a_slow_endpoint_gets_under_one_request_in_a_hundred(play):
    assert play(rate=200, endpoints=3, faults="slow endpoint 2 latency 500ms")["p99_ms"] == 5


def test_traffic_goes_round_a_closed_port_and_waits_only_when_all_are_closed(play):
    keys = {"rate": 100, "posts": "100%", "endpoints": 2}
    one = play(faults="refuse endpoint 2 at 1s for 5s", **keys)
    both = play(faults="refuse endpoint 2 at 1s for 5s, refuse endpoint 1 at 2s for 1s", **keys)
    assert (one["failed"], one["saved"], both["failed"]) == (0, 0, 0)
    assert one["failed_connects"] > 0 and 100 <= both["saved"] <= 111


def test_each_endpoint_has_its_own_capacity(play):
    assert play(rate=150, capacity=100, endpoints=2)["p99_ms"] == 5


def test_a_fault_cannot_name_an_endpoint_that_is_not_there(retryd):
    result = retryd("simulate", "flaky", "--set", "scenario.faults=stall endpoint 2")
    assert result.returncode == 2 and "scenario.endpoints" in result.stderr


def test_three_quarters_of_the_connections_may_wait(play):
    run = play({"limits.max_connections": 100}, burst=200, faults="refuse for 2s")
    assert (run["saved"], run["failed"]) == (75, 125)


def test_the_backlog_does_not_keep_a_quiet_service_overloaded(play):
    run = play({"retry.attempt_timeout": "500ms"}, rate=20, capacity=30, arrivals="random",
               duration="60s", trials=10, faults="stall at 5s for 2s")
    assert run["failed"] > 0 and run["last_failure_ms"] < 12_000


@pytest.mark.parametrize("rate, length", [(200, 5), (20, 15), (1000, 3)])
def test_a_shared_pause_sits_out_a_rate_limit(play, rate, length):
    keys = {"rate": rate, "duration": "90s", "posts": "50%",
            "faults": f"error at 60s for {length}s status 429 retry_after 2s"}
    paused = play({"retry.rejected": 429, "retry.shared_pause": "on"}, **keys)
    assert paused["failed"] == 0 and paused["fault_load"] < 0.1
    assert play({"retry.rejected": 429}, **keys)["fault_load"] > 1
