"""Sends requests through retryd while the service resets, stalls, truncates and restarts, clients
vanish, settings reload and retryd drains. Exits with 1 if a promise was broken."""

import argparse
import asyncio
import contextlib
import gc
import sys

from .lateness import Lateness
from .ledger import Ledger
from .play import Play
from .rig import Rig
from .script import Script


def parse_options():
    parser = argparse.ArgumentParser(prog="tests/soak/run", description=__doc__,
                                     formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--requests", type=int, default=1_000_000, help="at least 5000")
    parser.add_argument("--seconds", type=float, default=float("inf"),
                        help="begin no more requests after this long, and judge those that ran")
    parser.add_argument("--clients", type=int, default=48, help="requests in flight at once")
    parser.add_argument("--seed", type=int, default=1, help="fixes every request and fault")
    options = parser.parse_args()
    if options.requests < 5000 or not 1 <= options.clients <= 1000:
        parser.error("it takes at least 5000 requests, and 1 to 1000 clients")
    return options


async def soak(options):
    script = Script(options.seed, options.requests)
    with contextlib.ExitStack() as cleanup:
        rig = Rig(cleanup)
        ledger = Ledger(script, options.clients, Lateness(rig.sidecars))
        await Play(rig, script, ledger, options.clients).run(options.seconds)
    return ledger


gc.set_threshold(50_000)
outcome = asyncio.run(soak(parse_options()))
print(outcome.report())
sys.exit(1 if outcome.breaches else 0)
