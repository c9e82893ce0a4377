"""Restarts a gRPC server under steady calls that must not run twice, and prints a Markdown table.

Server and client are grpcio, at its defaults. Run nothing else meanwhile. The status is 1 if retryd
misses a target.
"""

import argparse
import asyncio
import itertools
import multiprocessing
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

import grpc

from peers import command
from peers.http2 import Http2Job, for_http2
from peers.proxies import HAPROXY, NGINX, RETRYD, Proxy, located
from peers.server import START_SECONDS
from support.addresses import LOOPBACK, reserved_port
from support.process import Failure, Process

from . import grpc_server
from .play import PATIENCE_SECONDS, STAGGER_SECONDS, Clock, prepare_driver
from .traffic import Request

DIRECT = Proxy("direct", "")
PROXIES = (RETRYD, HAPROXY, NGINX, DIRECT)
RATE = 50
STOP_AT, SECONDS_AFTER = 3, 6


@dataclass(frozen=True)
class Case:
    is_killed: bool
    length: float

    @property
    def back_at(self):
        return STOP_AT + self.length

    def title(self):
        return f"{'SIGKILL' if self.is_killed else 'graceful stop'}, down {self.length:g} s"

    def target(self):
        return f"{'only calls in flight fail' if self.is_killed else 'none fails'}; none runs twice"


CASES = tuple(itertools.starmap(Case, itertools.product((False, True), (3, 12))))


@dataclass
class Outcome:
    case: Case
    calls: list
    runs: Counter  # by the call's number
    stopping: tuple  # when the stop began, and when the server had ended
    worst_lateness: float

    def was_in_flight(self, call):
        return call.start < self.stopping[1] and call.end > self.stopping[0]

    def failures(self):
        return [call for call in self.calls if call.failed]

    def ran_twice(self):
        return sum(count > 1 for count in self.runs.values())

    def is_met(self):
        return not self.ran_twice() and all(self.case.is_killed and self.was_in_flight(call)
                                            for call in self.failures())

    def summary(self):
        in_flight = sum(map(self.was_in_flight, self.failures()))
        return (f"{len(self.failures())} of {len(self.calls)} fail"
                + (f" ({in_flight} in flight)" if self.case.is_killed else "")
                + f"; {self.ran_twice()} twice")

    def check(self):
        """That the play was the one intended, and the server's record is whole."""
        if any(call.failed and call.end < STOP_AT for call in self.calls):
            raise Failure(f"{self.case.title()}: calls failed before the stop")
        if not any(map(self.was_in_flight, self.calls)):
            raise Failure(f"{self.case.title()}: the stop met no call")
        if any(not call.failed and not self.runs[n] for n, call in enumerate(self.calls)):
            raise Failure(f"{self.case.title()}: a call succeeded that never ran")


class Server(Process):
    def __init__(self, name, folder, port):
        super().__init__(name, [sys.executable, "-m", grpc_server.__name__, port], folder,
                         stdin=subprocess.PIPE, bufsize=0)

    def listen(self):
        self.check_running()
        self.process.stdin.write(b"\n")

    def stop(self, is_killed):
        if is_killed:
            self.process.kill()
        self.process.stdin.close()
        self.process.wait()


async def until(clock, when):
    due = asyncio.Event()
    clock.at(when, due.set)
    await due.wait()


async def make_call(clock, method, number):
    await until(clock, (number + 0.5) / RATE)
    call, message = Request(clock.now(), is_post=True), b"%d" % number
    try:
        if await method(message, timeout=PATIENCE_SECONDS) != message:
            raise Failure(f"call {number} got the answer to another")
        call.failed = False
    except grpc.RpcError:
        pass
    call.end = clock.now()
    return call


async def restart(clock, case, old, new):
    await until(clock, STOP_AT)
    began = clock.now()
    await asyncio.to_thread(old.stop, case.is_killed)
    stopping = began, clock.now()
    await until(clock, case.back_at)
    new.listen()
    return stopping


async def drive(case, port, servers, delay):
    async with grpc.aio.insecure_channel(f"{LOOPBACK}:{port}",
                                         [("grpc.enable_http_proxy", 0)]) as channel:
        method = channel.unary_unary(f"/{grpc_server.SERVICE}/{grpc_server.METHOD}")
        await asyncio.sleep(delay)
        clock = Clock()
        clock.begin()
        numbers = range(round(RATE * (case.back_at + SECONDS_AFTER)))
        stopping, *calls = await asyncio.gather(
            restart(clock, case, *servers), *(make_call(clock, method, n) for n in numbers))
    runs = Counter(int(number) for server in servers for number in server.stdout.split())
    return Outcome(case, calls, runs, stopping, max(clock.lateness))


def play(case, port, service_port, delay):
    with (tempfile.TemporaryDirectory(prefix="retryd-") as folder,
          Server("old", folder, service_port) as old, Server("new", folder, service_port) as new):
        old.listen()
        old.wait_until_listening((LOOPBACK, service_port), patience=START_SECONDS, interval=0.1)
        outcome = asyncio.run(drive(case, port, (old, new), delay))
        new.check_running()
    outcome.check()
    return outcome


def start_proxy(proxy, stack):
    """Returns the port to call and the service's."""
    service_port = stack.enter_context(reserved_port())
    if proxy is DIRECT:
        return service_port, service_port
    running = for_http2(proxy).running(Http2Job(), service_port)
    return stack.enter_context(running).port, service_port


def play_together(plays):
    """The outcome of each (case, proxy)."""
    with ExitStack() as stack:
        work = [(case, *start_proxy(proxy, stack), STAGGER_SECONDS * (1 + n / len(plays)))
                for n, (case, proxy) in enumerate(plays)]
        with multiprocessing.Pool(len(plays), prepare_driver) as pool:
            return dict(zip(plays, pool.starmap(play, work, chunksize=1)))


def print_table(proxies, outcomes):
    """Returns whether retryd met every target."""
    judged = [proxy for proxy in proxies if proxy.is_retryd]
    command.print_heading([f"gRPC, {RATE} calls a second", *(proxy.name for proxy in proxies),
                           *(["retryd's target", "result"] if judged else [])])
    all_met = True
    for case in CASES:
        met = all(outcomes[case, proxy].is_met() for proxy in judged)
        command.print_row([case.title(), *(outcomes[case, proxy].summary() for proxy in proxies),
                           *([case.target(), "met" if met else "**missed**"] if judged else [])])
        all_met &= met
    lateness = max(outcome.worst_lateness for outcome in outcomes.values())
    print(f"\nThe driver was at most {lateness * 1000:.0f} ms late.")
    return all_met


def main():
    parser = argparse.ArgumentParser(prog="tests/drills/run grpc", description=__doc__)
    parser.add_argument("-p", "--proxies", type=command.some_of(PROXIES), default=PROXIES,
                        metavar="A,B", help=f"of {command.names(PROXIES)} (default: all)")
    parser.add_argument("-b", "--binary", help="the retryd to drill (default: build one)")
    options = parser.parse_args()
    proxies = located([proxy for proxy in options.proxies if proxy is not DIRECT], options.binary)
    print(command.describe_machine(proxies), f"grpcio {grpc.__version__}.", flush=True)
    proxies += [DIRECT] if DIRECT in options.proxies else []
    outcomes = play_together(list(itertools.product(CASES, proxies)))
    return 0 if print_table(proxies, outcomes) else 1


if __name__ == "__main__":
    command.run(main)
