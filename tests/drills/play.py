"""Plays scenarios through proxies, several at once, each with its own ports and driver process."""

import asyncio
import fcntl
import gc
import multiprocessing
import os
import resource
import signal
from contextlib import ExitStack
from dataclasses import dataclass

from peers.job import Job
from peers.proxies import Proxy
from peers.server import START_SECONDS
from support.addresses import LOOPBACK, reserved_port
from support.client import Client
from support.process import Failure
from support.waiting import wait_until

from .outcome import Outcome, percentile
from .scenario import Scenario
from .service import READY_PATH, Service
from .traffic import Traffic

PATIENCE_SECONDS = 35  # past every proxy's own limit of 30 s
DESCRIPTORS = 32768
STAGGER_SECONDS = 2  # so that the bursts of plays side by side do not coincide


@dataclass(frozen=True)
class Play:
    scenario: Scenario
    proxy: Proxy
    job: Job
    hops: int
    repeat: int = 0  # added to the seed


class Clock:
    """Seconds since the play began. It notes how late each of its timers fires."""

    def __init__(self):
        self.loop = asyncio.get_running_loop()
        self.zero = None
        self.lateness = []

    def begin(self):
        self.zero = self.loop.time()

    def now(self):
        return self.loop.time() - self.zero

    def at(self, when, action, *arguments):
        self.loop.call_at(self.zero + when, self.fire, when, action, arguments)

    def fire(self, when, action, arguments):
        self.lateness.append(self.now() - when)
        action(*arguments)


def wait_until_routing(port):
    """Traefik listens before it has read its routes."""
    def is_routing():
        with Client((LOOPBACK, port)) as client:
            return client.get(READY_PATH).status == 200
    wait_until(is_routing, "a proxy to reach the healthy service", START_SECONDS, interval=0.1)


async def drive(scenario, proxy_port, service_port, seed, delay):
    clock = Clock()
    broken = clock.loop.create_future()
    clock.loop.set_exception_handler(lambda _, context: broken.done() or broken.set_result(context))
    service = Service(clock, scenario, service_port, seed)
    traffic = Traffic(clock, scenario, proxy_port)
    await asyncio.to_thread(wait_until_routing, proxy_port)
    await asyncio.sleep(delay)
    clock.begin()
    service.begin()
    traffic.begin()
    await asyncio.wait([traffic.finished, broken], timeout=scenario.duration + PATIENCE_SECONDS,
                       return_when=asyncio.FIRST_COMPLETED)
    if broken.done():
        raise Failure(f"the driver broke: {broken.result()}")
    return Outcome(scenario, traffic.requests, service.attempts, max(clock.lateness),
                   percentile(clock.lateness, 0.99))


def run_driver(*arguments):
    return asyncio.run(drive(*arguments))


def prepare_driver():
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # a collection would make it late
    # So would each doubling of its table of descriptors, once it has a second thread.
    highest = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], DESCRIPTORS) - 1
    os.close(fcntl.fcntl(0, fcntl.F_DUPFD, highest))


def start_proxies(play, stack):
    """Returns the first proxy's port and the service's."""
    port = service_port = stack.enter_context(reserved_port())
    for _ in range(play.hops):
        port = stack.enter_context(play.proxy.running(play.job, port)).port
    return port, service_port


def play_together(plays, seed):
    with ExitStack() as stack:
        work = [(play.scenario, *start_proxies(play, stack), seed + play.repeat,
                 STAGGER_SECONDS * n / len(plays)) for n, play in enumerate(plays)]
        with multiprocessing.Pool(len(plays), prepare_driver) as pool:
            return pool.starmap(run_driver, work, chunksize=1)


def batches(plays, total_rate):
    """Plays of like length go together, so that few wait for a long one."""
    batch = []
    for play in sorted(plays, key=lambda play: (play.scenario.rate, -play.scenario.duration)):
        if batch and sum(each.scenario.rate for each in (*batch, play)) > total_rate:
            yield batch
            batch = []
        batch.append(play)
    yield batch


def play_all(plays, total_rate, seed):
    """The outcome of each play, by play."""
    return {play: outcome for batch in batches(dict.fromkeys(plays), total_rate)
            for play, outcome in zip(batch, play_together(batch, seed))}
