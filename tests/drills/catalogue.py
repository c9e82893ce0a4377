"""The drills: what happens in each, the figures that tell its story, and retryd's target."""

from dataclasses import dataclass
from typing import Callable

from .scenario import Fault, Scenario

TARGET_RATE = 200
PAST_MAX_WAIT = 21  # seconds into an outage, from which no request waits


@dataclass(frozen=True)
class Drill:
    name: str
    length: float  # of its fault, in seconds
    scenario: Callable  # of the rate and that length
    summary: Callable  # of an outcome
    target: str
    is_met: Callable  # of an outcome
    attempt_timeout_ms: int = 0
    settings: tuple = ()
    hops: int = 1


def flaky(rate, length):
    return Scenario(rate, length, (Fault("error", 0, length, share=0.1),))


def outage(rate, length):
    return Scenario(rate, 5 + length, (Fault("error", 5, length),))


def blip(rate, length):
    return Scenario(rate, 10 + length + 4, (Fault("error", 10, length),))


def restart(latency=Scenario.latency, errors_before=0, errors_after=0):
    def scenario(rate, length):
        closed = Fault("refuse", 3, length)
        faults = (Fault("error", closed.start - errors_before, errors_before), closed,
                  Fault("error", closed.end, errors_after))
        duration = closed.end + max(6, length / 2)
        return Scenario(rate, duration, tuple(fault for fault in faults if fault.length),
                        post_share=0.5, latency=latency)
    return scenario


def overload(rate, length):
    return Scenario(rate, 5 + length + 10, (Fault("stall", 5, length),),
                    capacity=1.5 * max(rate, TARGET_RATE))


def tail(rate, length):
    return Scenario(rate, length, (Fault("slow", 0, length, share=0.02, latency=0.5),))


def chain(_rate, _length):
    return Scenario(1, 1, (Fault("error", 0, 3600),))


def failures(seen):
    return f"{seen.failed()} of {seen.fault_requests()} fail"


def outage_summary(seen):
    slowest = seen.slowest_answer(PAST_MAX_WAIT)
    return f"load {seen.fault_load():.2f}" + (f"; answers in {slowest:.2f} s" if slowest else "")


def restart_summary(seen):
    twice = seen.posts_delivered_twice()
    return f"{failures(seen)}; peak {seen.peak()}" + (f"; {twice} POSTs twice" if twice else "")


def overload_summary(seen):
    if not seen.recovered():
        return f"{seen.failed()} fail; does not recover"
    if not seen.failed():
        return "0 fail"
    return f"{seen.failed()} fail, the last after {seen.last_failure():.1f} s"


def restart_drill(name, length, scenario, target, is_met):
    return Drill(name, length, scenario, restart_summary, target,
                 lambda seen: is_met(seen) and not seen.posts_delivered_twice())


INVISIBLE = ("only a POST already sent fails; peak 45",
             lambda seen: seen.failed() == seen.posts_cut_by_the_close() and seen.peak() <= 45)

DRILLS = (
    Drill("flaky", 10, flaky, failures, "at most 2 fail", lambda seen: seen.failed() <= 2),
    Drill("outage", 25, outage, outage_summary, "load 1.05; answers in 0.5 s",
          lambda seen: seen.fault_load() <= 1.05
          and seen.slowest_answer(PAST_MAX_WAIT) <= 0.5),
    Drill("blip", 1.5, blip, lambda seen: f"{failures(seen)}; {seen.retries()} retries",
          "at most 3 fail; 360 retries", lambda seen: seen.failed() <= 3 and seen.retries() <= 360),
    restart_drill("restart", 3.5, restart(), *INVISIBLE),
    restart_drill("restart-slow", 3.5, restart(latency=0.2), "at most 3 fail",
                  lambda seen: seen.failed() <= 3),
    restart_drill("restart-cold", 3.5, restart(errors_after=0.5), "at most 80 fail; peak 45",
                  lambda seen: seen.failed() <= 80 and seen.peak() <= 45),
    restart_drill("restart-dying", 3.5, restart(errors_before=0.3), "peak 45",
                  lambda seen: seen.peak() <= 45),
    restart_drill("restart-long", 5.2, restart(), *INVISIBLE),
    restart_drill("restart15", 15, restart(), *INVISIBLE),
    Drill("overload", 2, overload, overload_summary, "no failure after 5 s",
          lambda seen: seen.last_failure() <= 5, attempt_timeout_ms=500),
    Drill("tail", 10, tail, lambda seen: f"p99 {seen.p99() * 1000:.0f} ms; load {seen.load():.2f}",
          "p99 50 ms; load 1.08", lambda seen: seen.p99() <= 0.05 and seen.load() <= 1.08,
          settings=("hedge.after=p95",)),
    Drill("chain", 0, chain, lambda seen: f"attempts: {len(seen.attempts)}", "4 attempts",
          lambda seen: len(seen.attempts) == 4, hops=3),
)
