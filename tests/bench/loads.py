"""Ways to load a proxy for one turn. Each returns its figures in microseconds, by name."""

import itertools
import json
import os
import signal
import statistics
import subprocess
import time
from contextlib import ExitStack, contextmanager

from support.addresses import LOOPBACK
from support.process import Failure
from support.waiting import wait_until

from . import wire
from .rig import HERE

UPGRADE = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13",
           "Sec-WebSocket-Key: cmV0cnlkIGJlbmNobWFyaw==")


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


def start_wrk(rig, workload, server, most_seconds):
    scheme = "https" if workload.job.client_tls else "http"
    command = ["wrk", "-t1", f"-c{workload.connections}", f"-d{most_seconds}", "--timeout", "30",
               "-s", HERE / "report.lua", *(f"-H{field}" for field in workload.fields),
               f"{scheme}://{LOOPBACK}:{server.port}{workload.path}",
               "--", workload.method, str(workload.body_bytes)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True,
                            env=dict(os.environ, OPENSSL_CONF=rig.openssl_conf))


def wait_for_requests(rig, count):
    """A slow machine may still be opening connections. Each look is a request too."""
    before, looks = rig.origin_requests(), itertools.count(1)
    wait_until(lambda: rig.origin_requests() - before - next(looks) >= count, f"{count} requests")


def flood(rig, workload, server, seconds):
    """wrk, measured over a stretch that leaves out the opening and closing of its connections."""
    settling = 0.1 + workload.connections / 5000
    with start_wrk(rig, workload, server, int(settling + seconds) + 10) as wrk:
        try:
            time.sleep(settling)
            wait_for_requests(rig, 2 * workload.connections)
            attempts, cpu = -rig.origin_requests(), -server.cpu_seconds()
            time.sleep(seconds)
            attempts += rig.origin_requests() - 1
            cpu += server.cpu_seconds()
        finally:
            wrk.send_signal(signal.SIGINT)
        output = wrk.communicate()[0]
    if wrk.returncode or not attempts or any(json.loads(output.splitlines()[-1]).values()):
        raise Failure(f"wrk saw errors or no responses:\n{output}")
    requests = attempts * workload.success_share
    if workload.job.access_log:
        check_log(server, requests)
    return {"cpu": cpu / requests * 1e6}


def check_log(server, requests):
    """A proxy that drops lines must not look cheaper for it."""
    log = server.path_of("stdout")
    lines = log.read_bytes().count(b"\n")
    os.truncate(log, 0)
    if lines < requests:
        raise Failure(f"{lines} lines were logged for more than {requests:.0f} requests")


def cpu_of_each(action, server, seconds):
    """Runs the action once to warm up, then whole times until the turn is over."""
    action()
    count, cpu, end = 0, server.cpu_seconds(), time.monotonic() + seconds
    while not count or time.monotonic() < end:
        action()
        count += 1
    return (server.cpu_seconds() - cpu) / count * 1e6


def transfers(_rig, workload, server, seconds):
    """Whole transfers, one at a time: wrk would stop in the middle of one."""
    head = wire.request_head(workload.method, workload.path, workload.fields, workload.body_bytes)
    with wire.connect(server.port) as connection:
        return {"cpu": cpu_of_each(lambda: wire.exchange(connection, head, workload.body_bytes),
                                   server, seconds)}


def handshakes(rig, workload, server, seconds):
    """Full ones: unlike wrk, this client resumes no session."""
    context = rig.client_tls()
    head = wire.request_head(workload.method, workload.path, workload.fields)

    def visit():
        with wire.connect(server.port, context) as connection:
            wire.exchange(connection, head)

    return {"cpu": cpu_of_each(visit, server, seconds)}


def cpu_in_step(connections, message, read_answer, server, seconds):
    """CPU for each message, when all connections send one and then all read their answers."""
    def step():
        for connection in connections:
            connection.socket.sendall(message)
        for connection in connections:
            read_answer(connection)

    return {"cpu": cpu_of_each(step, server, seconds) / len(connections)}


@contextmanager
def connected(workload, server):
    with ExitStack() as stack:
        yield [stack.enter_context(wire.connect(server.port)) for _ in range(workload.connections)]


def read_echo(connection):
    if connection.socket.recv(4096) != wire.SERVER_FRAME:
        raise Failure("a WebSocket message came back changed")


def echoes(_rig, workload, server, seconds):
    with connected(workload, server) as connections:
        for connection in connections:
            wire.exchange(connection, wire.request_head("GET", "/", UPGRADE), status=101)
        return cpu_in_step(connections, wire.CLIENT_FRAME, read_echo, server, seconds)


def read_chunks(connection):
    response = wire.checked(connection.read_head())
    if wire.discard_body(connection, response) != wire.CHUNKS * wire.CHUNK_BYTES:
        raise Failure("a chunked response came back at another length")


def chunked_responses(_rig, workload, server, seconds):
    head = wire.request_head(workload.method, workload.path, workload.fields)
    with connected(workload, server) as connections:
        return cpu_in_step(connections, head, read_chunks, server, seconds)


def round_trip_percentiles(workload, port, seconds):
    head = wire.request_head(workload.method, workload.path, workload.fields)
    times = []
    with wire.connect(port) as connection:
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end or len(times) < 100:
            wire.exchange(connection, head)
            times.append((time.perf_counter() - start) * 1e6)
    return statistics.quantiles(times, n=100)


def added_latency(rig, workload, server, seconds):
    direct = round_trip_percentiles(workload, rig.port, seconds / 4)
    proxied = round_trip_percentiles(workload, server.port, seconds)
    return {f"p{rank}": proxied[rank - 1] - direct[rank - 1] for rank in (50, 99)}
