"""Measures proxy CPU for each request beside other proxies, and prints Markdown tables.

Run nothing else meanwhile. Any error response ends the run with status 1.
"""

import argparse
from dataclasses import replace

from peers import command
from peers.http2 import NGHTTPX, for_http2
from peers.proxies import HAPROXY, NGINX, RETRYD, located

from . import turns
from .extras import EXTRAS
from .rig import RELAY, Rig
from .rounds import BEFORE
from .workloads import HTTP2_WORKLOADS, WORKLOADS

ROUNDS, SECONDS = 7, 0.4
# Many short turns keep the two of a pair close in time.
ROUNDS_AGAINST, SECONDS_AGAINST = 30, 0.15


def parse_options():
    everything = (*WORKLOADS, *HTTP2_WORKLOADS, *EXTRAS)
    proxies = (RETRYD, NGINX, HAPROXY, NGHTTPX, RELAY)
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("-w", "--workloads", type=command.some_of(everything), default=everything,
                        metavar="A,B", help=f"of {command.names(everything)} (default: all)")
    parser.add_argument("-p", "--proxies", type=command.some_of(proxies), default=proxies,
                        metavar="A,B", help=f"of {command.names(proxies)} (default: all)")
    parser.add_argument("-r", "--rounds", type=command.between(1, 100, int),
                        help=f"turns for each proxy (default: {ROUNDS}, or {ROUNDS_AGAINST} with "
                             "--against)")
    parser.add_argument("-s", "--seconds", type=command.between(0.1, 60),
                        help=f"length of a turn (default: {SECONDS}, or {SECONDS_AGAINST} with "
                             "--against)")
    parser.add_argument("-b", "--binary", help="the retryd to measure (default: build one)")
    parser.add_argument("--against", metavar="BINARY",
                        help=f"a second retryd, '{BEFORE}', to compare with in the same rounds")
    options = parser.parse_args()
    if options.against and RETRYD not in options.proxies:
        parser.error("--against needs retryd among the proxies")
    options.rounds = options.rounds or (ROUNDS_AGAINST if options.against else ROUNDS)
    options.seconds = options.seconds or (SECONDS_AGAINST if options.against else SECONDS)
    return options


def chosen_proxies(options):
    """The two retryds are neighbours, so that their turns are too."""
    proxies = located([proxy for proxy in options.proxies if proxy is not RELAY], options.binary)
    if options.against:
        before = replace(located([RETRYD], options.against)[0], name=BEFORE)
        proxies.insert([proxy.name for proxy in proxies].index(RETRYD.name) + 1, before)
    return proxies


def main():
    options = parse_options()
    proxies = chosen_proxies(options)
    print(command.describe_machine(proxies))
    http1_proxies = [proxy for proxy in proxies if proxy is not NGHTTPX]
    with Rig() as rig:
        if workloads := [workload for workload in options.workloads if workload in WORKLOADS]:
            floor = [rig.built_relay()] if RELAY in options.proxies else []
            turns.print_table(rig, workloads, http1_proxies + floor, options)
        if workloads := [workload for workload in options.workloads if workload in HTTP2_WORKLOADS]:
            turns.print_table(rig, workloads, list(map(for_http2, proxies)), options)
        for extra in options.workloads:
            if extra in EXTRAS:
                extra.print_table(rig, http1_proxies, options)


command.run(main)
