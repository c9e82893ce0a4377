"""One retryd for one job of the growth table, and what it spends."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from peers.job import Job
from peers.server import serving
from support.addresses import LOOPBACK, reserved_port
from support.private_etc import private_etc
from support.waiting import wait_until

from . import wire


class Cost(NamedTuple):
    seconds: float
    memory: int | None = None


class Trial(ExitStack):
    """A new retryd, and what it has spent since begin(), or else since its start."""

    def __init__(self, rig, retryd):
        super().__init__()
        self.rig, self.retryd = rig, retryd
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="retryd-")))
        self._cpu = self._memory = 0

    def new_port(self):
        return self.enter_context(reserved_port())

    def start(self, routes=0, upstream=None, settings=(), ini="", wrapper=()):
        port, self.admin_port = self.new_port(), self.new_port()
        job = Job(routes=routes,
                  settings=(f"admin.address={LOOPBACK}:{self.admin_port}", *settings))
        self.retryd.configure(job, self.folder, port, upstream or self.rig.sink_port)
        with (self.folder / "retryd.ini").open("a") as file:
            file.write(ini)
        command = [*wrapper, *self.retryd.command(self.retryd.run_arguments, job)]
        self.server = self.enter_context(
            serving(self.retryd.name, command, self.folder, port, self.rig.cores[1:]))
        self.server.wait_for_stderr("listening on")
        return self

    def resolving(self, hosts, all_lines=False):
        """A wrapper under which names come from these (address, name) pairs, and no name server."""
        (self.folder / "hosts").write_text("".join(f"{ip} {name}\n" for ip, name in hosts))
        (self.folder / "nsswitch.conf").write_text("hosts: files\n")
        return [*private_etc(self.folder, ["hosts", "nsswitch.conf"]),
                "env", f"RESOLV_MULTI={'on' if all_lines else 'off'}"]

    def connect(self):
        return self.enter_context(wire.connect(self.server.port))

    def scrape(self):
        return self.rig.fetch(self.admin_port, "/metrics")

    def wait_for_waiting(self, count):
        gauge = b'\nretryd_waiting_requests{upstream="default"} %d\n' % count
        wait_until(lambda: gauge in self.scrape(), f"{count} to wait")

    def begin(self):
        self.rig.fetch(self.server.port, "/")
        self._cpu, self._memory = self.server.cpu_seconds(), self.server.resident_bytes()

    def cost(self, repeats=1):
        return Cost((self.server.cpu_seconds() - self._cpu) / repeats,
                    self.server.peak_resident_bytes() - self._memory)

    def cost_of_sending(self, request, repeats):
        self.begin()
        client = self.connect()
        for _ in range(repeats):
            wire.exchange(client, request)
        return self.cost(repeats)

    def traffic_seconds(self):
        """The CPU time of the thread that serves clients, once it has done what was due."""
        self.rig.fetch(self.admin_port, "/healthz")
        pid = self.server.process.pid
        return int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]) / 1e9

    def traffic_cost_of(self, action):
        before = self.traffic_seconds()
        action()
        return Cost(self.traffic_seconds() - before)
