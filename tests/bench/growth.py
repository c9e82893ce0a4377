"""retryd's CPU time and memory for jobs of the usual size, and 10 and 100 times that."""

import statistics
from contextlib import ExitStack

from peers.command import print_heading, print_row
from peers.job import Job
from support.addresses import LOOPBACK, reserved_port
from support.messages import CHUNKED, LAST_CHUNK, chunk, request_bytes
from support.waiting import wait_until

from . import wire
from .rounds import against_cells, against_headings, count_of_rounds, in_rounds

ROUNDS = 3


class Trial(ExitStack):
    """A new retryd, and what it has spent since begin(), or else since its start."""

    def __init__(self, rig, retryd):
        super().__init__()
        self.rig, self._retryd = rig, retryd
        self._cpu = self._memory = 0

    def start(self, routes=0, upstream=None):
        self.admin_port = self.enter_context(reserved_port())
        job = Job(routes=routes, settings=(f"admin.address={LOOPBACK}:{self.admin_port}",))
        self.server = self.enter_context(
            self._retryd.running(job, upstream or self.rig.sink_port, self.rig.cores[1:]))
        self.server.wait_for_stderr("listening on")
        return self

    def connect(self):
        return self.enter_context(wire.connect(self.server.port))

    def begin(self):
        self.rig.fetch(self.server.port, "/")
        self._cpu, self._memory = self.server.cpu_seconds(), self.server.resident_bytes()

    def cost(self, repeats=1):
        return ((self.server.cpu_seconds() - self._cpu) / repeats,
                self.server.peak_resident_bytes() - self._memory)

    def cost_of_sending(self, request, repeats):
        self.begin()
        client = self.connect()
        for _ in range(repeats):
            wire.exchange(client, request)
        return self.cost(repeats)


def body(trial, kibibytes):
    return trial.start().cost_of_sending(request_bytes("PUT", "/", bytes(kibibytes << 10)), 10)


def chunked_body(trial, kibibytes):
    chunks = chunk(bytes(1024)) * kibibytes + LAST_CHUNK
    return trial.start().cost_of_sending(request_bytes("PUT", "/", chunks, [CHUNKED]), 10)


def fields(trial, count):
    request = request_bytes(fields={f"X-Field-{n}": "some value" for n in range(count)})
    return trial.start().cost_of_sending(request, 50)


def routes_loaded(trial, count):
    return trial.start(count).cost()


def routes_matched(trial, count):
    return trial.start(count).cost_of_sending(request_bytes("GET", f"/api/r{count - 1}/x"), 500)


def waiting(trial, count):
    rig, upstream = trial.rig, trial.enter_context(reserved_port())
    with rig.sink(upstream):
        trial.start(upstream=upstream).begin()
    clients = [trial.connect().send_request() for _ in range(count)]
    gauge = b"\nretryd_waiting_requests %d\n" % count
    wait_until(lambda: gauge in rig.fetch(trial.admin_port, "/metrics"), f"{count} to wait")
    with rig.sink(upstream):
        for client in clients:
            wire.checked(client.read_response())
        return trial.cost()


JOBS = [("a PUT, by KiB of body", body, 200),
        ("the same in chunks of 1 KiB", chunked_body, 200),
        ("a GET, by fields", fields, 20),
        ("starting, by routes", routes_loaded, 100),
        ("a GET, by routes", routes_matched, 100),
        ("a restart, by requests that wait", waiting, 50)]


def cells(rig, retryds, options, job, size):
    def once(retryd):
        with Trial(rig, retryd) as trial:
            return job(trial, size)

    def describe(costs):
        seconds, memory = map(statistics.median, zip(*costs))
        return f"{seconds * 1000:.3g} ms, {memory / (1 << 20):.1f} MiB"

    results = in_rounds(count_of_rounds(options, ROUNDS), retryds, once)
    cpu = {name: [seconds for seconds, _ in costs] for name, costs in results.items()}
    return [*map(describe, results.values()), *against_cells(cpu)]


def print_table(rig, retryds, options):
    print_heading(["growth of CPU time and memory", "size", *(each.name for each in retryds),
                   *against_headings(options)])
    for title, job, usual in JOBS:
        for size in usual, 10 * usual, 100 * usual:
            print_row([title, f"{size:,}", *cells(rig, retryds, options, job, size)])
