"""Lets the proxies take turns at a workload, and prints how they compare."""

import statistics
from contextlib import ExitStack

from peers.command import print_heading, print_row
from support.process import Failure

from .rounds import against_cells, against_headings, figure, in_rounds, ratios_to_retryd

PEERS = ("nginx", "HAProxy")


def check_job(rig, workload, server):
    """Before anything is timed: the whole response arrives, and the origin is told who asked."""
    if workload.to_sink:
        return
    tls = workload.job.client_tls
    size = len(rig.fetch(server.port, workload.path, tls))
    if size != workload.response_bytes:
        raise Failure(f"{server.name} gave {size} bytes, not {workload.response_bytes}")
    forwarded = rig.fetch(server.port, "/forwarded", tls).decode()
    if server.name != "relay" and forwarded != f"127.0.0.1 {'https' if tls else 'http'}":
        raise Failure(f"{server.name} sent X-Forwarded-For and -Proto as '{forwarded}'")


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
                check_job(rig, workload, server)
            count = min(rounds_per_start, options.rounds - done)
            for name, turns in in_rounds(count, servers, turn).items():
                rounds[name] += turns
    return rounds


def comparison(samples, target):
    """The cells that compare retryd with the peers. Over 1, retryd is ahead."""
    peers = [name for name in PEERS if name in samples]
    if "retryd" not in samples or not peers:
        return ["", "", ""]
    ratios = {name: ratios_to_retryd(samples, name) for name in peers}
    by_round = min(ratios.values(), key=statistics.median)
    ratio = statistics.median(by_round)
    return [f"{statistics.median(ratios['HAProxy']):.2f}" if "HAProxy" in peers else "",
            f"**{ratio:.2f}** ({min(by_round):.2f} to {max(by_round):.2f})",
            f"{target:.1f}: {'met' if ratio >= target else 'missed'}"]


def has_peers(proxies):
    return any(proxy.name in PEERS for proxy in proxies)


def print_workload(workload, proxies, rounds):
    for kind in dict.fromkeys(kind for turns in rounds.values() for kind in turns[0]):
        samples = {name: [turn[kind] for turn in turns] for name, turns in rounds.items()}
        print_row([workload.title if kind == "cpu" else f"{workload.title} at {kind}",
                   *(figure(statistics.median(samples[proxy.name])) if proxy.name in samples else ""
                     for proxy in proxies),
                   *against_cells(samples),
                   *(comparison(samples, workload.target) if has_peers(proxies) else [])])


def print_table(rig, workloads, proxies, options):
    print(f"\nMicroseconds of proxy CPU for each request (of delay, for latency): the median of "
          f"{options.rounds} rounds of {options.seconds:g} s.")
    peer_headings = ["HAProxy / retryd", "better peer / retryd (range of rounds)", "target"]
    print_heading(["workload", *(proxy.name for proxy in proxies), *against_headings(options),
                   *(peer_headings if has_peers(proxies) else [])])
    for workload in workloads:
        able = [proxy for proxy in proxies if workload.has_floor or proxy.name != "relay"]
        print_workload(workload, proxies, take_turns(rig, workload, able, options))
    print()
    for workload in workloads:
        if workload.note:
            print(f"- {workload.title}: {workload.note}.")
