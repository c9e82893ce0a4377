"""The course of a soak: warm up, measure, let the weather loose, come to rest, measure again."""

import asyncio
import itertools
import signal
import sys
import time

from harness import KIB, PATIENCE

from .clients import Client, Team
from .script import FAULTS, KINDS, MANNERS, PAIRS, TWISTS, WARM_UP, Order
from .service import Endpoint

DOWN_SECONDS = 0.15
BLIP_SECONDS = 0.05
# Each worker keeps up to 1 MiB of spare blocks. This is 4 bytes for each request of a full run, and
# LeakSanitizer has no tolerance for what is lost outright.
HEAP_TOLERANCE = 4096 * KIB
PROGRESS_EVERY = 100_000
TEAM_SIZE = 8


class Play:
    def __init__(self, rig, script, ledger, clients):
        self._rig, self._script, self._ledger, self._clients = rig, script, ledger, clients
        self._sidecar = rig.sidecar
        self._loop = asyncio.get_running_loop()
        self._loop.set_exception_handler(self._on_error)
        self._endpoints = [Endpoint(*each, script, ledger) for each in rig.endpoints]
        self._restarts, self._drains = [], []
        # The second team of every four uses the spare.
        self._teams = [Team(rig, self._spare_if_serving if index % 4 == 1 else lambda: rig.sidecar)
                       for index in range(-(-clients // TEAM_SIZE))]
        self._sent = 0

    async def run(self, seconds):
        descriptors = self._sidecar.descriptors()
        await self._send(range(WARM_UP))
        heap = self._sidecar.is_running() and await self._heap_at_rest(descriptors)
        began, cpu, self._sent = time.monotonic(), self._sidecar.cpu_seconds(), 0
        await self._send(itertools.takewhile(lambda _: time.monotonic() < began + seconds,
                                             range(WARM_UP, self._script.total)))
        self._ledger.figures["requests"] = f"{self._sent:,} in {time.monotonic() - began:.0f} s"
        self._ledger.check_budget()
        if self._sidecar.is_running():
            cpu = self._sidecar.cpu_seconds() - cpu
            self._ledger.figures["CPU time"] = (f"retryd {cpu:.0f} s, "
                                                f"clients and service {time.process_time():.0f} s")
            await self._check_leftovers(descriptors, heap)
            self._check_chaos()
        for sidecar in self._rig.sidecars():
            self._stop(sidecar)

    def _stop(self, sidecar):
        try:
            sidecar.stop()
        except AssertionError as error:
            self._ledger.breach("exit", str(error)[-6000:])

    def _spare_if_serving(self):
        return self._rig.spare if self._rig.spare.drained_at is None else self._sidecar

    async def _drain_the_spare(self, by_command):
        spare = self._rig.spare
        spare.drained_at = time.monotonic()
        if by_command:
            command = self._rig.order_drain(spare)
            if not await soon(lambda: command.poll() is not None) or command.returncode != 0:
                self._ledger.breach("exit", f"retryd drain gave {command.returncode}")
        spare.signal(signal.SIGTERM)
        await soon(lambda: not spare.is_running())
        self._stop(spare)
        successor = self._rig.start_spare()
        await soon(lambda: "listening on" in successor.stderr)
        self._rig.spare = successor
        for team in self._teams[1::4]:
            team.move()

    def _on_error(self, _, context):
        self._ledger.breach("chaos", f"the soak itself failed: {context.get('exception')!r}")
        if self._sidecar.is_running():
            self._loop.default_exception_handler(context)

    async def _send(self, numbers):
        if not self._sidecar.is_running():
            return
        for endpoint in self._endpoints:
            endpoint.open()
        numbers = self._with_weather(numbers)
        clients = [Client(self._teams[index // TEAM_SIZE], self._script, self._ledger, numbers)
                   for index in range(self._clients)]
        while self._sidecar.is_running() and not all(each.done.done() for each in clients):
            await asyncio.sleep(0.1)
            for client in clients:
                client.give_up_if_overdue()
        await asyncio.gather(*self._drains)
        for team in self._teams:
            team.move()

    def _with_weather(self, numbers):
        for number in numbers:
            spell = self._script.spell_of(number)
            if spell not in self._ledger.spell_began:
                # A run that has failed goes on only until it has met each weather.
                if self._ledger.breaches and spell > self._script.round_length:
                    return
                self._ledger.spell_began[spell] = time.monotonic()
                self._loop.call_soon(self._begin_spell, spell)
            self._sent += 1
            if self._sent % PROGRESS_EVERY == 0:
                print(time.strftime("%X"), f"{self._sent:,} requests", file=sys.stderr)
            yield number

    def _begin_spell(self, spell):
        weather = self._script.weathers[spell]
        self._ledger.events[f"weather: {weather}"] += 1
        if weather != "calm":
            self._rig.reload(None if weather == "failed reload" else spell)
        if weather == "drain" and all(each.done() for each in self._drains):
            self._drains.append(asyncio.create_task(self._drain_the_spare(len(self._drains) % 2)))
        if weather == "blip":
            for endpoint in self._endpoints:
                endpoint.fails_until = time.monotonic() + BLIP_SECONDS
        dying = {"restart of one": self._endpoints[spell % 2::2],
                 "restart of both": self._endpoints}
        for endpoint in dying.get(weather, []):
            endpoint.die()
            self._restarts.append(self._loop.call_later(DOWN_SECONDS, endpoint.open))

    async def _heap_at_rest(self, descriptors):
        """With the first settings in force, and no connection on either side."""
        for restart in self._restarts:
            restart.cancel()
        for endpoint in self._endpoints:
            endpoint.die()
        reloads = self._rig.admin.metrics().sum("reloads_total")
        self._rig.reload(0)
        await soon(lambda: self._rig.admin.metrics().sum("reloads_total") > reloads)
        await soon(lambda: self._sidecar.descriptors() == descriptors)
        return self._rig.heap_bytes()

    async def _check_leftovers(self, descriptors, heap):
        await self._heap_at_rest(descriptors)
        if not await soon(lambda: self._sidecar.descriptors() == descriptors, patience=1):
            self._ledger.breach("descriptors", "some are still open")
        self._ledger.figures["descriptors"] = f"{descriptors}, then {self._sidecar.descriptors()}"
        if not await soon(lambda: self._rig.heap_bytes() <= heap + HEAP_TOLERANCE):
            self._ledger.breach("memory", f"the heap grew by over {HEAP_TOLERANCE // KIB} KiB")
        self._ledger.figures["heap in use"] = (f"{heap // KIB:,} KiB, then "
                                               f"{self._rig.heap_bytes() // KIB:,} KiB")
        metrics = self._rig.admin.metrics()
        for gauge in "held_bytes", "waiting_requests", "connections":
            if metrics.sum(gauge) != 0:
                self._ledger.breach("memory", f"retryd_{gauge} is {metrics.sum(gauge):.0f} at rest")

    def _check_chaos(self):
        """A soak that never pushed on a promise would keep it for nothing."""
        metrics, events = self._rig.admin.metrics(), self._ledger.events
        for facts, count in self._ledger.wholes.items():
            events[f"whole: {Order(0, *facts).flavour}"] += count
        for name in "retries", "hedges", "saved", "reloads", "failed_reloads":
            events[f"retryd: {name}"] = int(metrics.sum(f"{name}_total"))
        for reason in "budget", "not_idempotent":
            events[f"retryd: stops for {reason}"] = int(metrics.sum("stops_total", reason=reason))
        expected = {*events, *(f"service: {fault}" for fault in FAULTS),
                    *(f"client: {manner}" for manner in MANNERS if manner != "stay"),
                    "client: got a resumed download whole"}
        if self._sent >= PROGRESS_EVERY:
            expected |= {f"service: {twist}" for twist in TWISTS if twist != "none"}
        expected |= {f"whole: {Order(0, *Order.facts(kind, pair, b'')).flavour}"
                     for kind in KINDS for pair in PAIRS}
        for event in sorted(expected):
            if not events[event]:
                self._ledger.breach("chaos", f"this never happened: {event}")
        if self._ledger.wholes.total() < self._sent / 2:
            self._ledger.breach("chaos", "under half of the requests succeeded")


async def soon(condition, patience=PATIENCE):
    give_up = time.monotonic() + patience
    while not (holds := condition()) and time.monotonic() < give_up:
        await asyncio.sleep(0.02)
    return holds
