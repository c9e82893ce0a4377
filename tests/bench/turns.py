"""Lets the proxies take turns at a workload, and prints how they compare."""

import statistics
from contextlib import ExitStack

from peers.command import print_heading, print_row
from support.process import Failure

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


def take_turns(rig, workload, servers, options):
    """The figures of each round, by the servers' keys. Each round starts with another server."""
    rounds, order = {key: [] for key in servers}, list(servers)
    for _ in range(options.rounds):
        for key in order:
            try:
                rounds[key].append(workload.load(rig, workload, servers[key], options.seconds))
            except (Failure, OSError) as failure:
                servers[key].check_running()
                raise Failure(f"{servers[key].name}, {workload.title}: {failure}") from failure
        order.append(order.pop(0))
    return rounds


def measure(rig, workload, proxies, options):
    with ExitStack() as stack:
        servers = {proxy.name: stack.enter_context(rig.running(proxy, workload.job,
                                                               workload.to_sink))
                   for proxy in proxies if workload.has_floor or proxy.name != "relay"}
        for server in servers.values():
            check_job(rig, workload, server)
        return take_turns(rig, workload, servers, options)


def figure(value):
    return f"{value:,.1f}" if value < 1000 else f"{value:,.0f}"


def comparison(samples, target):
    """The cells that compare retryd with the peers. Over 1, retryd is ahead."""
    peers = [name for name in PEERS if name in samples]
    if "retryd" not in samples or not peers:
        return ["", "", ""]
    # The machine's speed drifts, so only figures of the same round are divided.
    ratios = {name: [theirs / ours for theirs, ours in zip(samples[name], samples["retryd"])]
              for name in peers}
    by_round = min(ratios.values(), key=statistics.median)
    ratio = statistics.median(by_round)
    return [f"{statistics.median(ratios['HAProxy']):.2f}" if "HAProxy" in peers else "",
            f"**{ratio:.2f}** ({min(by_round):.2f} to {max(by_round):.2f})",
            f"{target:.1f}: {'met' if ratio >= target else 'missed'}"]


def print_workload(workload, proxies, rounds):
    for kind in dict.fromkeys(kind for turns in rounds.values() for kind in turns[0]):
        samples = {name: [turn[kind] for turn in turns] for name, turns in rounds.items()}
        print_row([workload.title if kind == "cpu" else f"{workload.title} at {kind}",
                   *(figure(statistics.median(samples[proxy.name])) if proxy.name in samples else ""
                     for proxy in proxies),
                   *comparison(samples, workload.target)])


def print_table(rig, workloads, proxies, options):
    print(f"\nMicroseconds of proxy CPU for each request (of delay, for latency): the median of "
          f"{options.rounds} rounds of {options.seconds:g} s.")
    print_heading(["workload", *(proxy.name for proxy in proxies), "HAProxy / retryd",
                   "better peer / retryd (range of rounds)", "target"])
    for workload in workloads:
        print_workload(workload, proxies, measure(rig, workload, proxies, options))
    print()
    for workload in workloads:
        if workload.note:
            print(f"- {workload.title}: {workload.note}.")
