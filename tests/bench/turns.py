"""Lets the proxies take turns at a workload, and prints how they compare."""

import statistics
from contextlib import ExitStack

from peers.command import print_heading, print_row
from support.process import Failure

from .rounds import against_cells, against_headings, figure, in_rounds, ratios_to_retryd
from .workloads import BEST

PEERS = ("nginx", "HAProxy", "nghttpx")


def take_turns(rig, workload, proxies, options, cores=None):
    """The figures of each round, by the proxies' names."""
    def turn(server):
        try:
            return workload.load(rig, workload, server, options.seconds)
        except (AssertionError, OSError) as failure:
            server.check_running()
            raise Failure(f"{server.name}, {workload.title}: {failure}") from failure

    # A process keeps its luck with memory layout, which would pass for a difference of builds.
    rounds_per_start = 2 if options.against else options.rounds
    rounds = {proxy.name: [] for proxy in proxies}
    for done in range(0, options.rounds, rounds_per_start):
        with ExitStack() as stack:
            servers = [stack.enter_context(rig.running(each, workload.job, workload.to_sink, cores))
                       for each in proxies]
            for server in servers:
                workload.check(rig, workload, server)
            count = min(rounds_per_start, options.rounds - done)
            for name, turns in in_rounds(count, servers, turn).items():
                rounds[name] += turns
    return rounds


def verdict(peer, target, ratio):
    return f"{target:g} × {peer}: {'met' if ratio >= target else 'missed'} ({ratio:.2f})"


def comparison(samples, targets):
    """The cells that compare retryd with the peers. Over 1, retryd is ahead."""
    peers = [name for name in PEERS if name in samples]
    if "retryd" not in samples or not peers:
        return ["", "", ""]
    by_round = {name: ratios_to_retryd(samples, name) for name in peers}
    best = by_round[BEST] = min(by_round.values(), key=statistics.median)
    ratios = {name: statistics.median(each) for name, each in by_round.items()}
    return [f"{ratios['HAProxy']:.2f}" if "HAProxy" in peers else "",
            f"**{ratios[BEST]:.2f}** ({min(best):.2f} to {max(best):.2f})",
            "; ".join(verdict(peer, target, ratios[peer]) for peer, target in targets.items()
                      if peer in ratios)]


def has_peers(proxies):
    return any(proxy.name in PEERS for proxy in proxies)


def print_workload(workload, proxies, rounds):
    for kind in dict.fromkeys(kind for turns in rounds.values() for kind in turns[0]):
        samples = {name: [turn[kind] for turn in turns] for name, turns in rounds.items()}
        print_row([workload.title if kind == "cpu" else f"{workload.title} at {kind}",
                   *(figure(statistics.median(samples[proxy.name])) if proxy.name in samples else ""
                     for proxy in proxies),
                   *against_cells(samples),
                   *(comparison(samples, workload.targets) if has_peers(proxies) else [])])


def print_table(rig, workloads, proxies, options):
    print(f"\nMicroseconds of proxy CPU for each request (of delay, for latency): the median of "
          f"{options.rounds} rounds of {options.seconds:g} s.")
    peer_headings = ["HAProxy / retryd", "best peer / retryd (range of rounds)", "target"]
    print_heading(["workload", *(proxy.name for proxy in proxies), *against_headings(options),
                   *(peer_headings if has_peers(proxies) else [])])
    for workload in workloads:
        able = [proxy for proxy in proxies if workload.has_floor or proxy.name != "relay"]
        print_workload(workload, proxies, take_turns(rig, workload, able, options))
    print()
    for workload in workloads:
        if workload.note:
            print(f"- {workload.title}: {workload.note}.")
