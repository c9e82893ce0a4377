"""Sets what `retryd simulate` predicts beside what the live drills gave."""

import json
import statistics
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from peers.command import print_heading, print_row

SIMULATED_TRIALS = 100
LIVE_REPEATS = 10


def milliseconds(seconds):
    return f"{round(seconds * 1000)}ms"


def spell(fault):
    return (f"{fault.kind} at {milliseconds(fault.start)} for {milliseconds(fault.length)}"
            + (f" share {fault.share:.0%}" if fault.share < 1 else "")
            + (f" status {fault.status}" if fault.kind == "error" else "")
            + (f" latency {milliseconds(fault.latency)}" if fault.latency else ""))


def scenario_settings(scenario, trials):
    keys = {"trials": trials, "rate": f"{scenario.rate:g}",
            "duration": milliseconds(scenario.duration), "posts": f"{scenario.post_share:.0%}",
            "latency": milliseconds(scenario.latency),
            "capacity": f"{scenario.capacity:g}" if scenario.capacity else "off",
            "faults": ", ".join(map(spell, scenario.faults))}
    return [f"scenario.{key}={value}" for key, value in keys.items()]


def scenario_file(scenario):
    settings = scenario_settings(scenario, SIMULATED_TRIALS)
    return "[scenario]\n" + "".join(each.removeprefix("scenario.") + "\n" for each in settings)


def repeats(play):
    """A count of rare random failures varies by more than the tolerance from play to play."""
    by_chance = any(fault.kind == "error" and fault.share < 1 for fault in play.scenario.faults)
    return [replace(play, repeat=n) for n in range(LIVE_REPEATS if by_chance else 1)]


def measure(outcomes):
    """The means of the live plays, under the simulator's keys."""
    counts = [{"failed": seen.failed(), "requests": len(seen.requests),
               "attempts": len(seen.attempts), "fault_requests": seen.fault_requests(),
               "fault_attempts": seen.fault_attempts()} for seen in outcomes]
    return {key: statistics.mean(each[key] for each in counts) for key in counts[0]}


def predict(play):
    with tempfile.TemporaryDirectory(prefix="retryd-") as folder:
        play.proxy.configure(play.job, folder, port=1, upstream=2)
        Path(folder, "drill.ini").write_text(scenario_file(play.scenario))
        command = play.proxy.command("simulate drill.ini -c retryd.ini --json", play.job)
        return json.loads(subprocess.check_output(command, cwd=folder))["runs"][0]


def agrees(live, predicted):
    return all(abs(predicted[key] - live[key]) <= max(3, 0.1 * live[key])
               for key in ("failed", "attempts", "fault_attempts"))


def cells(counts):
    return (f"{counts['failed']:.0f}", f"{counts['attempts'] / counts['requests']:.2f}",
            f"{counts['fault_attempts'] / max(1, counts['fault_requests']):.2f}")


def print_table(drills, columns, outcomes):
    """Returns whether every prediction held."""
    print_heading(["played with", "drill", "failed, live / simulated", "load",
                   "load during the fault", "within 10% or 3 requests"])
    all_agree = True
    for column in columns:
        for drill in drills:
            play = column.play(drill)
            seen = [outcomes[each] for each in repeats(play)]
            live, predicted = measure(seen), predict(play)
            agree = agrees(live, predicted)
            print_row([column.title(columns) if drill is drills[0] else "", drill.name,
                       *map(" / ".join, zip(cells(live), cells(predicted))),
                       ("yes" if agree else "**no**") + max(each.caveat() for each in seen)])
            all_agree &= agree
    return all_agree
