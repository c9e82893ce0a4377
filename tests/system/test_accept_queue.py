"""A request that cannot be repeated is written only once the service has accepted."""

import contextlib
import os
import select
import socket
import subprocess
import time

import pytest
from harness.transports import PROMPTLY, soon, tcp_sockets

from harness import KIB, Wire, addresses, response_bytes
from harness.outages import Traffic
from harness.programs import ENVIRONMENT, SCRIPTS
from harness.upstream import Request, Upstream

BODY = b"x" * 4 * KIB


@pytest.fixture
def listen(cleanup):
    """A service that accepts nothing by itself."""
    def start(address):
        listener = cleanup.enter_context(addresses.socket_for(address))
        listener.settimeout(PROMPTLY)
        listener.bind(address)
        listener.listen(16)
        return listener
    return start


def wait_until_queued(listener):
    assert select.select([listener], [], [], PROMPTLY)[0], "retryd did not connect"
    time.sleep(0.2)


def serve_one(listener):
    """Answers the first connection that brings a request; the others are probes."""
    while True:
        with Wire(listener.accept()[0]) as wire:
            wire.socket.settimeout(PROMPTLY)
            if not wire.has_ended():
                request = wire.read_body(wire.read_head_of(Request))
                wire.send(response_bytes(200, b"", {"Connection": "close"}))
                return request


@pytest.mark.parametrize("host, settings, method, fields", [
    pytest.param("127.0.0.1", {}, "POST", {}, id="IPv4"),
    pytest.param("127.0.0.2", {}, "POST", {}, id="another local address"),
    pytest.param("::1", {}, "POST", {}, id="IPv6"),
    pytest.param("::ffff:127.0.0.1", {}, "POST", {}, id="IPv4 to an IPv6 socket"),
    pytest.param(None, {}, "POST", {}, id="unix"),
    pytest.param("127.0.0.1", {"listen.workers": 4}, "PATCH", {}, id="workers"),
    pytest.param("127.0.0.1", {}, "PUT", {"If-Match": "*"}, id="conditional"),
    pytest.param("127.0.0.1", {"limits.max_replay": "1KiB"}, "POST", {}, id="streamed POST"),
    pytest.param("127.0.0.1", {"limits.max_replay": "1KiB"}, "PUT", {}, id="streamed PUT"),
])
def test_it_survives_a_service_that_stops_with_it_in_the_queue(
        start_sidecar, listen, free_port, cleanup, tmp_path_factory, host, settings, method,
        fields):
    if host is None:
        bound = address = str(tmp_path_factory.mktemp("unix") / "service")
    else:
        bound = (host, free_port(host))
        address = (host.removeprefix("::ffff:"), bound[1])
    listener = listen(bound)
    client = start_sidecar(settings, to=addresses.url_of(address)).connect()
    client.send_request(method, "/", BODY, fields)
    wait_until_queued(listener)
    listener.close()
    if host is None:
        os.unlink(address)
    service = Upstream(address)
    cleanup.callback(service.close)
    assert client.read_response().status == 200
    assert [request.body for request in service.received] == [BODY]


def test_a_service_that_is_slow_to_accept_gets_it_once(start_sidecar, listen, free_port):
    address = ("127.0.0.1", free_port())
    listener = listen(address)
    client = start_sidecar(to=addresses.url_of(address)).connect().send_request("POST", "/", BODY)
    assert client.is_silent(1.3), "connect_timeout is for making the connection"
    assert serve_one(listener).body == BODY
    response = client.read_response()
    assert (response.status, response.attempts) == (200, 1)


def test_the_deadline_ends_the_wait_with_nothing_sent(start_sidecar, listen, free_port):
    address = ("127.0.0.1", free_port())
    listener = listen(address)
    sidecar = start_sidecar({"retry.deadline": "300ms"}, to=addresses.url_of(address))
    assert sidecar.post("/", BODY).status in (503, 504)
    with listener.accept()[0] as accepted, contextlib.suppress(ConnectionResetError):
        assert accepted.recv(1) == b""


def test_a_request_that_can_be_repeated_is_written_at_once(start_sidecar, listen, free_port):
    address = ("127.0.0.1", free_port())
    listen(address)
    start_sidecar(to=addresses.url_of(address)).connect().send_request("PUT", "/", BODY)
    soon(lambda: any(each.port == address[1] and each.unread > len(BODY) for each in tcp_sockets()),
         "the request to lie in the queue")


def test_so_is_a_post_to_a_service_that_accepts_only_after_data(start_sidecar, listen, free_port):
    address = ("127.0.0.1", free_port())
    listener = listen(address)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 60)
    client = start_sidecar(to=addresses.url_of(address)).connect().send_request("POST", "/", BODY)
    assert serve_one(listener).body == BODY
    assert client.read_response().status == 200


def test_a_graceful_restart_of_gunicorn_loses_no_post(start_sidecar, free_port, cleanup, tmp_path):
    def start_gunicorn():
        process = cleanup.enter_context(subprocess.Popen(
            ["gunicorn", "--bind", addresses.spell(address), "--workers", "2", "--chdir", tmp_path,
             "--pythonpath", SCRIPTS, "wsgi_orders:take"], env=ENVIRONMENT))
        cleanup.callback(process.terminate)
        return process

    address = ("127.0.0.1", free_port())
    sidecar = start_sidecar({"breaker.max_wait": "20s"}, to=addresses.url_of(address))
    gunicorn = start_gunicorn()
    with Traffic(sidecar, ["POST"] * 6) as traffic:
        traffic.wait_for_more(40)
        gunicorn.terminate()
        gunicorn.wait()
        start_gunicorn()
        traffic.wait_for_more(40)
    assert traffic.failures == {}
    assert sorted((tmp_path / "orders").read_text().split()) == sorted(traffic.responses)
