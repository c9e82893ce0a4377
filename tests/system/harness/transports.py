"""The same test over each kind of connection. A test module names this in pytest_plugins."""

import collections
import socket
from pathlib import Path

import pytest

from . import request_bytes, wait_until
from .observed import logged

pytest_plugins = ["harness.tls"]

# Seconds for what must happen at once: generous to a loaded machine, yet far below any default.
PROMPTLY = 5
# Seconds after a request at which a FIN is no longer a half-close.
LATE = 0.3

TcpSocket = collections.namedtuple("TcpSocket", "port peer_port state unsent unread timer ticks")


@pytest.fixture(params=["tcp", "tls", "unix", "workers"])
def start_pair(request, start_observed, start_upstream, certificates, tmp_path_factory):
    """start_pair(settings) gives a sidecar and its service, with that transport on both legs."""
    def start(settings=None):
        kind, options = request.param, {}
        own = {"listen.workers": 4 if kind == "workers" else 1}
        if kind == "tls":
            own |= {"upstream.ca_file": certificates.cert("ca"), "upstream.connect_timeout": "10s",
                    **certificates.identity("listen", "server")}
        if kind == "unix":
            options["address"] = str(tmp_path_factory.mktemp("unix") / "retryd")
        service = start_upstream(unix=kind == "unix",
                                 tls=certificates.server() if kind == "tls" else None)
        sidecar = start_observed(own | (settings or {}), to=service, **options)
        sidecar.tls = certificates.client() if kind == "tls" else None
        return sidecar, service
    return start


def over(*transports):
    """Limits start_pair to some."""
    return pytest.mark.parametrize("start_pair", transports, indirect=True)


def soon(condition, what):
    return wait_until(condition, what, PROMPTLY)


def assert_ends(connection):
    soon(lambda: connection.ended, "the service's connection to end")


def first_log_line(sidecar):
    soon(lambda: sidecar.stdout, "a log line")
    return logged(sidecar, 1)[0]


def impatient(sidecar):
    """A client that gives up a read or a write after PROMPTLY."""
    client = sidecar.connect()
    client.socket.settimeout(PROMPTLY)
    return client


def send_with_fin(client, data=request_bytes()):
    """MSG_MORE puts the last bytes and the FIN in one segment, however slow the machine."""
    client.socket.sendall(data, socket.MSG_MORE)
    client.half_close()
    return client


def tcp_sockets():
    """Every IPv4 TCP socket on the machine, each once."""
    found = {}
    for line in Path("/proc/net/tcp").read_text().splitlines()[1:]:
        _, local, remote, state, queues, timer, *_ = line.split()
        numbers = [local[-4:], remote[-4:], state, *queues.split(":"), *timer.split(":")]
        found[local, remote] = TcpSocket(*(int(each, 16) for each in numbers))
    return list(found.values())


def connections_of(sidecar, service):
    """retryd's own ends of its established connections on both legs."""
    established = 1
    return [each for each in tcp_sockets() if each.state == established
            and (each.port == sidecar.port or each.peer_port == service.port)]
