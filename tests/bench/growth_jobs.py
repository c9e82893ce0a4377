"""The jobs of the growth table. Each takes a Trial and a size, and gives a Cost."""

import math
import resource
import signal
import subprocess
from contextlib import contextmanager

from peers.server import pinned
from support.addresses import LOOPBACK
from support.messages import CHUNKED, LAST_CHUNK, chunk, request_bytes
from support.process import Failure, Process
from support.waiting import PATIENCE

from . import wire
from .trial import Cost

STREAMS_EACH = 100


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


def start_upstreams(trial, hosts, wrapper=()):
    """Each has a route, and as long as it needs to resolve its name."""
    return trial.start(wrapper=wrapper, settings=["upstream.connect_timeout=20s"], ini="".join(
        f"[upstream u{n}]\nurl = http://{host}:{trial.rig.port}\n"
        f"[route u{n}]\npath = /u{n}\nupstream = u{n}\n" for n, host in enumerate(hosts)))


def reload(trial):
    trial.server.process.send_signal(signal.SIGHUP)
    trial.server.wait_for_stderr("reloaded the settings")


def upstreams_loaded(trial, count):
    return start_upstreams(trial, [LOOPBACK] * count).cost()


def upstreams_reloaded(trial, count):
    start_upstreams(trial, [LOOPBACK] * count).begin()
    reload(trial)
    trial.traffic_seconds()  # by now the old settings are freed
    return trial.cost()


def reload_pause(trial, count):
    return start_upstreams(trial, [LOOPBACK] * count).traffic_cost_of(lambda: reload(trial))


def scrape_pause(trial, count):
    client = start_upstreams(trial, [LOOPBACK] * count).connect()
    for n in range(count):
        wire.checked(client.get(f"/u{n}"))
    trial.scrape()  # the first also takes its memory from the system
    return trial.traffic_cost_of(trial.scrape)


def names(trial, count):
    """The other threads' time would be the C library's, which searches the file for each name."""
    hosts = [f"u{n}.test" for n in range(count)]
    start_upstreams(trial, hosts, trial.resolving((LOOPBACK, host) for host in hosts))
    seconds = trial.traffic_seconds()
    wire.checked(trial.connect().get(f"/u{count - 1}"))
    return Cost(seconds, trial.cost().memory)


def addresses(trial, count):
    port, ips = trial.new_port(), [f"127.0.1.{n + 1}" for n in range(count)]
    trial.enter_context(trial.rig.sink(port, ips))
    trial.start(settings=[f"upstream.url=http://many.test:{port}"],
                wrapper=trial.resolving([(ip, "many.test") for ip in ips], all_lines=True))
    if trial.scrape().count(b"\nretryd_breaker_state{") != count:
        raise Failure(f"the name did not give {count} endpoints")
    trial.cost_of_sending(request_bytes(), 5 * count)  # opens the connections
    return trial.cost_of_sending(request_bytes(), 1000)


def start_in_an_outage(trial, settings=()):
    """Returns the port of a service that has answered once, and gone."""
    port = trial.new_port()
    with trial.rig.sink(port):
        trial.start(upstream=port, settings=settings).begin()
    return port


@contextmanager
def service_back(trial, port, waiting):
    trial.wait_for_waiting(waiting)
    with trial.rig.sink(port):
        yield


def waiting_requests(trial, count):
    port = start_in_an_outage(trial)
    clients = [trial.connect().send_request() for _ in range(count)]
    with service_back(trial, port, count):
        for client in clients:
            wire.checked(client.read_response())
        return trial.cost()


def waiting_streams(trial, count):
    port = start_in_an_outage(trial, ["limits.max_connections=20000"])
    load = trial.enter_context(Process("h2load", [
        "h2load", f"-n{count}", f"-c{math.ceil(count / STREAMS_EACH)}", f"-m{STREAMS_EACH}",
        f"http://{LOOPBACK}:{trial.server.port}/"], trial.folder))
    with service_back(trial, port, count):
        load.process.wait(PATIENCE)
        if f"status codes: {count} 2xx" not in load.stdout:
            raise Failure(f"h2load saw errors:\n{load.stdout}")
        return trial.cost()


def resumed_download(trial, mebibytes):
    trial.start().begin()
    wire.exchange(trial.connect(), request_bytes("GET", f"/cut/{mebibytes << 20}"))
    return trial.cost()


def simulated_endpoints(trial, count):
    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    command = [trial.retryd.path(), "simulate", "restart", "--set", f"scenario.endpoints={count}"]
    subprocess.run(pinned(command, trial.rig.cores[1:]), check=True, capture_output=True)
    return Cost(spent() - before)
