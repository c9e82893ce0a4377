"""The map: faults of many lengths at many rates, each with a target for the default settings.

Every cell is simulated; --live plays a sample against the proxy. The status is 1 if one misses.
"""

import argparse
import json
import subprocess
from dataclasses import dataclass
from typing import Callable

from peers import command
from peers.job import Job
from peers.proxies import RETRYD, located

from .play import Play, play_all
from .prediction import scenario_settings
from .scenario import Fault, Scenario

RATES = (0.5, 2, 20, 200, 2000)
START = 60
TRIALS = {0.5: 1000, 2: 200, 20: 20, 200: 2, 2000: 1}  # quiet rates need many
ROOMY = ("limits.max_connections=100000",)
SERVICES = {"5 ms": {}, "200 ms": {"latency": 0.2}, "1.5 × capacity": {"spare": 1.5}}

# What retryd 0.1.0 gives when that share of attempts fails for good, at each of RATES: the share of
# requests that fail, and the load in the worst 5 s.
BEFORE = {
    0.1: ((0.0002, 1.125), (0.0001, 1.131), (0.0002, 1.127), (0.0000, 1.126), (0.0001, 1.120)),
    0.3: ((0.0083, 1.450), (0.0084, 1.456), (0.0069, 1.455), (0.1392, 1.415), (0.1770, 1.398)),
    0.5: ((0.0611, 1.907), (0.0629, 1.919), (0.1789, 1.839), (0.4112, 1.492), (0.4325, 1.399)),
}

# Two restarts that together outlast the deadline, by length and gap: the share that may fail at
# each rate. No schedule under the peak limit loses less than 17% of the second kind, or about 1.5%
# of the first at the quietest rate.
PAST_THE_DEADLINE = {(15, 1): {0.5: 0.035},
                     (19, 1): dict(zip(RATES, (0.24, 0.21, 0.19, 0.19, 0.19)))}


@dataclass(frozen=True)
class Limit:
    figure: Callable  # of a run's figures
    most: float
    form: str

    def is_met(self, run):
        return self.figure(run) <= self.most

    def show(self, run):
        text = self.form.format(self.figure(run))
        return text if self.is_met(run) else f"**{text}**"


@dataclass(frozen=True)
class Cell:
    row: str
    scenario: Scenario
    limits: tuple
    arrivals: str = "random"

    def is_met(self, run):
        return all(limit.is_met(run) for limit in self.limits)

    def show(self, run):
        return "; ".join(limit.show(run) for limit in self.limits)


def failures(most):
    """All that fail, as a share of those that began during the faults."""
    return Limit(lambda run: run["failed"] / run["fault_requests"], most, "{:.2%}")


def worst_load(run):
    timeline = run["timeline"]
    width = round(5000 / timeline["bin_ms"])
    first, retries = timeline["first_attempts"], timeline["retries"]
    last = int(2 * START * 1000 / timeline["bin_ms"]) - width
    return max(1 + sum(retries[n:n + width]) / sum(first[n:n + width]) for n in range(last))


def closed_port(row, rate, faults, latency=Scenario.latency, spare=0, most=0.005):
    """Traffic goes on for as long again as the backlog can take."""
    scenario = Scenario(rate, faults[-1].end + faults[-1].length + 2, faults, post_share=0.5,
                        latency=latency, capacity=spare * rate)
    yield Cell(row, scenario, (failures(most),))
    if rate == 200:
        peak = Limit(lambda run: run["peak_50ms"], 45, "peak {:.0f}")
        yield Cell(row, scenario, (peak,), "even")


def restarts(rate):
    for name, service in SERVICES.items():
        for length in 2, 7, 15, 19:
            yield from closed_port(f"port closed for {length} s; {name}", rate,
                                   (Fault("refuse", START, length),), **service)
        for length, gap in (2, 1), (7, 1), (7, 4), (12, 1), (15, 1), (15, 4), (19, 1), (19, 10):
            faults = (Fault("refuse", START, length), Fault("refuse", START + length + gap, length))
            yield from closed_port(f"twice for {length} s, {gap} s apart; {name}", rate, faults,
                                   most=PAST_THE_DEADLINE.get((length, gap), {}).get(rate, 0.005),
                                   **service)


def errors(rate):
    for length in 0.5, 1.5, 4, 8:
        is_quiet = rate < 20 if length < 4 else rate == 2
        yield Cell(f"503 for {length} s",
                   Scenario(rate, START + length + 25, (Fault("error", START, length),)),
                   (failures(0.05 if is_quiet else 0.01),))
    for status in 500, 503:
        load = Limit(lambda run: run["fault_load"], {0.5: 2, 2: 1.2}.get(rate, 1.05), "load {:.2f}")
        yield Cell(f"{status} for 60 s",
                   Scenario(rate, START + 60, (Fault("error", START, 60, status=status),)), (load,))
    for share, before in BEFORE.items():
        failed, load = before[RATES.index(rate)]
        limits = (failures(failed + 0.01), Limit(worst_load, load * 1.05, "load {:.2f}"))
        yield Cell(f"{share:.0%} of attempts fail",
                   Scenario(rate, START + 60, (Fault("error", START, 3600, share=share),)),
                   limits[:1] if rate < 20 else limits)


LONE = Cell("one lone request, always 503", Scenario(0.5, 2, (Fault("error", 0, 3600),)),
            (Limit(lambda run: run["p99_ms"] / 1000, 7, "{:.1f} s"),))
CELLS = (*(cell for rate in RATES for cell in (*restarts(rate), *errors(rate))), LONE)
LIVE_SAMPLE = {("port closed for 15 s; 5 ms", 2), ("port closed for 19 s; 200 ms", 200),
               ("port closed for 19 s; 1.5 × capacity", 200), ("503 for 8 s", 200),
               ("twice for 7 s, 1 s apart; 5 ms", 20), ("503 for 4 s", 2), ("503 for 60 s", 20)}


def simulate(binary, cell):
    scenario = cell.scenario
    settings = (*scenario_settings(scenario, TRIALS[scenario.rate]),
                f"scenario.arrivals={cell.arrivals}", *(ROOMY if scenario.rate > 200 else ()))
    arguments = [word for setting in settings for word in ("--set", setting)]
    output = subprocess.check_output([binary, "simulate", "/dev/null", "--json", *arguments])
    return json.loads(output)["runs"][0]


def print_simulated(binary):
    command.print_heading(["fault", *(f"{rate:,g} a second" for rate in RATES)])
    runs = {cell: simulate(binary, cell) for cell in CELLS}
    for row in dict.fromkeys(cell.row for cell in CELLS):
        command.print_row([row, *("; ".join(cell.show(run) for cell, run in runs.items()
                                            if (cell.row, cell.scenario.rate) == (row, rate))
                                  for rate in RATES)])
    return all(cell.is_met(run) for cell, run in runs.items())


def print_live(proxy):
    """The live driver spaces its requests evenly."""
    cells = [cell for cell in CELLS if (cell.row, cell.scenario.rate) in LIVE_SAMPLE]
    plays = {cell: Play(cell.scenario, proxy, Job(), hops=1) for cell in cells}
    outcomes = play_all(plays.values(), total_rate=1400, seed=1)
    command.print_heading(["fault", "a second", "live"])
    all_met = True
    for cell, play in plays.items():
        seen = outcomes[play]
        run = {"failed": seen.failed(), "fault_requests": seen.fault_requests(),
               "fault_load": seen.fault_load(), "peak_50ms": seen.peak()}
        command.print_row([cell.row, f"{cell.scenario.rate:g}", cell.show(run) + seen.caveat()])
        all_met &= cell.is_met(run) and seen.is_trusted()
    return all_met


def main():
    parser = argparse.ArgumentParser(prog="tests/drills/run map", description=__doc__)
    parser.add_argument("--live", action="store_true", help="play the sample, in about 2 minutes")
    parser.add_argument("-b", "--binary", help="the retryd to use (default: build one)")
    options = parser.parse_args()
    proxy, = located([RETRYD], options.binary)
    return 0 if (print_live(proxy) if options.live else print_simulated(proxy.path())) else 1


if __name__ == "__main__":
    command.run(main)
