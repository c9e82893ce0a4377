"""Socket activation and notifications. The test holds the socket, as systemd would."""

import os
import signal
import socket

import pytest

from harness import (LAST_CHUNK, PATIENCE, Client, Gate, addresses, chunk, raw, reply, sequence,
                     stall, unfinished, wait_until)
from harness.outages import Traffic, by_target

# The socket comes as stdin, since a shell cannot name a high descriptor.
ACTIVATE = ["sh", "-c", 'export LISTEN_PID=$$; exec "$@" 3<&0 </dev/null', "sh"]


@pytest.fixture(params=["tcp", "unix"])
def held(request, cleanup, tmp_path):
    address = str(tmp_path / "s") if request.param == "unix" else ("127.0.0.1", 0)
    sock = cleanup.enter_context(socket.socket(socket.AF_UNIX if request.param == "unix"
                                               else socket.AF_INET))
    sock.bind(address)
    sock.listen(1024)
    return sock


@pytest.fixture
def activate(start_sidecar):
    def start(sock, settings=None, count=1, **options):
        return start_sidecar(settings, address=sock.getsockname(), wrapper=ACTIVATE, stdin=sock,
                             env={"LISTEN_FDS": str(count)}, **options)
    return start


def test_a_restart_under_load_with_a_stream_open_stalls_nobody(activate, held, upstream):
    gate = Gate()
    upstream.plays(by_target({"/stream": sequence(unfinished(b"a"), gate,
                                                  raw(chunk(b"b") + LAST_CHUNK))}))
    settings = {"listen.workers": 3, "listen.drain_timeout": "10m"}
    old = activate(held, settings)
    stream = old.connect().send_request("GET", "/stream")
    head = stream.read_head()
    with Traffic(old, ["GET", "POST", "POST"]) as traffic:
        traffic.wait_for_more(20)
        old.signal(signal.SIGTERM)
        old.wait_for_stderr("draining")
        traffic.wait_for_more(20)
        gate.release()
        assert stream.read_body(head).body == b"ab"
        assert old.wait() == 0
        activate(held, settings)
        traffic.wait_for_more(20)
    assert not traffic.failures and "cut" not in old.stderr


def test_a_latecomer_outlives_the_stream_that_is_cut(activate, held, upstream):
    gate = Gate()
    upstream.plays(stall(), gate.then(reply(200)), reply(200))
    old = activate(held, {"listen.drain_timeout": "2s"})
    endless = old.connect().send_request()
    upstream.wait_for()
    old.signal(signal.SIGTERM)
    old.wait_for_stderr("draining")
    late = old.connect().send_request()
    gate.wait_for()
    with pytest.raises(ConnectionError):
        endless.read_response()
    gate.release()
    assert late.read_response().status == 200
    assert old.wait() == 0 and "cut 1 request" in old.stderr
    with Client(old.address) as queued:
        queued.send_request()
        activate(held)
        assert queued.read_response().status == 200


def test_the_socket_gets_the_options_of_retryds_own(activate, cleanup):
    sock = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    activate(sock)
    assert sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
    assert sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT) > 0
    assert sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 16).startswith(b"reno\0")


@pytest.mark.parametrize("count, cause", [(1, "Accept=no"), (2, "only one")])
def test_the_wrong_sockets_are_refused(activate, cleanup, count, cause):
    sidecar = activate(cleanup.enter_context(addresses.reserve("127.0.0.1")), count=count,
                       wait=False)
    assert sidecar.wait() == 1 and cause in sidecar.stderr


def test_sockets_meant_for_another_process_are_ignored(start_sidecar):
    assert start_sidecar(env={"LISTEN_PID": "1", "LISTEN_FDS": "1"}).get().status == 200


def test_systemds_own_tool_activates_it(start_sidecar, free_port):
    address = ("127.0.0.1", free_port())
    sidecar = start_sidecar(address=address, wait=False,
                            wrapper=["systemd-socket-activate", "-l", addresses.spell(address)])
    wait_until(sidecar.accepts, "the socket")
    assert sidecar.get().status == 200
    line = f"listening on {addresses.spell(address)}, from systemd"
    wait_until(lambda: line in sidecar.stderr, line)


@pytest.mark.parametrize("abstract", [False, True])
def test_it_reports_each_state(start_sidecar, cleanup, tmp_path, abstract):
    name = f"@notify-{os.getpid()}" if abstract else str(tmp_path / "notify")
    manager = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(name.replace("@", "\0"))
    manager.settimeout(PATIENCE)
    sidecar = start_sidecar(ini="", env={"NOTIFY_SOCKET": name}, wait=False)
    assert manager.recv(99) == b"READY=1" and sidecar.accepts()
    for text in "", "broken":
        sidecar.ini.write_text(text)
        sidecar.signal(signal.SIGHUP)
        assert [manager.recv(99), manager.recv(99)] == [b"RELOADING=1", b"READY=1"]
    sidecar.signal(signal.SIGTERM)
    assert manager.recv(99) == b"STOPPING=1"
