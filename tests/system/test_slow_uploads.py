"""Time limits are fair to an upload, and nothing waits for ever behind one."""

import contextlib
import socket
import time

import pytest
from harness.transports import impatient, over

from harness import (KIB, MIB, Gate, close, early, echo, in_background, reply, request_bytes,
                     response_bytes, sequence, stall)
from harness.bulk import noise
from harness.programs import run

pytest_plugins = ["harness.transports"]

held_and_streamed = pytest.mark.parametrize("max_replay", ["64MiB", "1KiB"],
                                            ids=["held", "streamed"])
STREAMED = {"limits.max_replay": "1KiB"}
BODY = noise(4 * KIB)
EXPECTING = request_bytes("PUT", "/", b"", {"Expect": "100-continue", "Content-Length": len(BODY)})


def read_at_10_mib_a_second(connection, request):
    # What lies in the service's own receive buffer has stopped moving, as far as anyone can see.
    connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 256 * KIB)
    began, count = time.monotonic(), 0
    for piece in connection.body_pieces(request):
        count += len(piece)
        time.sleep(max(0, began + count / (10 * MIB) - time.monotonic()))
    reply(200, str(count))(connection, request)


@pytest.mark.parametrize("start_pair, setting, max_replay", [
    ("tcp", "deadline", "64MiB"), ("tcp", "attempt_timeout", "64MiB"), ("tcp", "deadline", "1KiB"),
    ("tls", "deadline", "64MiB"), ("unix", "deadline", "64MiB")], indirect=["start_pair"])
def test_the_clock_stands_while_the_body_moves(start_pair, setting, max_replay):
    sidecar, service = start_pair({f"retry.{setting}": "1s", "limits.max_replay": max_replay})
    service.plays(early(read_at_10_mib_a_second))
    response = sidecar.put("/", bytes(16 * MIB))
    assert (response.status, response.attempts, response.body) == (200, 1, b"%d" % (16 * MIB))


def test_it_runs_while_a_held_body_does_not(start_sidecar, upstream, cleanup):
    gate = Gate()
    cleanup.callback(gate.release)
    upstream.plays(early(gate, close()))
    response = impatient(start_sidecar({"retry.deadline": "500ms"})).put("/", bytes(16 * MIB))
    assert (response.status, response.stop) == (504, "deadline")


@held_and_streamed
def test_no_request_waits_behind_an_upload_that_the_service_stopped_reading(
        start_sidecar, upstream, cleanup, max_replay):
    gate = Gate()
    cleanup.callback(gate.release)
    upstream.plays(early(reply(200, b"enough"), gate, close()), echo())
    client = start_sidecar({"limits.max_replay": max_replay}).connect()
    client.socket.settimeout(10)
    in_background(client.send,
                  request_bytes("POST", "/", bytes(16 * MIB)) + request_bytes("GET", "/next"))
    assert client.read_response().body == b"enough"
    with contextlib.suppress(ConnectionError):
        assert client.read_response().body == b"/next"


def send_with_urgent_byte(wire, data):
    """The receiver may take that byte as data or drop it."""
    wire.send(data[:len(data) // 2])
    time.sleep(0.1)
    wire.socket.send(b"x", socket.MSG_OOB)
    wire.send(data[len(data) // 2:])


@held_and_streamed
def test_an_urgent_byte_does_not_stop_an_upload(start_sidecar, upstream, max_replay):
    upstream.plays(echo())
    client = impatient(start_sidecar({"limits.max_replay": max_replay}))
    in_background(send_with_urgent_byte, client, request_bytes("PUT", "/", b"x" * MIB))
    assert client.read_response().body == b"x" * MIB


def test_nor_a_download(sidecar, upstream):
    data = response_bytes(200, b"x" * MIB)
    upstream.plays(lambda connection, _: send_with_urgent_byte(connection, data))
    assert impatient(sidecar).get().body == b"x" * MIB


def test_nor_a_tunnel(sidecar, upstream):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    upstream.plays(sequence(reply(101, b"", upgrade),
                            lambda connection, _: connection.send(connection.read(MIB)), stall()))
    client = impatient(sidecar)
    assert client.get("/", upgrade).status == 101
    in_background(send_with_urgent_byte, client, b"x" * MIB)
    assert client.read(MIB) == b"x" * MIB


def read_and_echo(connection, request):
    echo()(connection, connection.read_body(request))


class TestExpectOnABodyThatIsNotHeld:
    def test_the_service_may_refuse_it_first(self, start_pair):
        sidecar, service = start_pair(STREAMED)
        service.plays(early(reply(401), stall()))
        client = sidecar.connect()
        client.send(EXPECTING)
        assert client.read_head().status == 401
        assert service.received[0].field("Expect").lower() == "100-continue"

    def test_so_it_may_when_memory_is_what_lacks(self, start_sidecar, upstream):
        upstream.plays(early(reply(401), stall()))
        client = start_sidecar({"limits.max_buffered": "1MiB"}).connect()
        client.send_request("PUT", "/", b"", {"Expect": "100-continue", "Content-Length": 2 * MIB})
        assert client.read_head().status == 401

    def test_curl_then_uploads_nothing(self, sidecar, upstream, tmp_path):
        upstream.plays(early(reply(401), stall()))
        with open(tmp_path / "file", "wb") as file:
            file.truncate(70 * MIB)
        assert run("curl", "--silent", "--expect100-timeout", 20, "--upload-file", file.name,
                   "--write-out", "%{http_code} %{size_upload}", f"{sidecar.url}/") == b"401 0"

    def test_the_service_may_invite_it(self, start_pair):
        sidecar, service = start_pair(STREAMED)
        service.plays(early(reply(100), read_and_echo))
        client = sidecar.connect()
        client.send(EXPECTING)
        assert client.read_head().status == 100
        assert len(service.received) == 1
        client.send(BODY)
        response = client.read_response()
        assert (response.body, response.interim) == (BODY, [])

    @over("tcp", "tls")
    def test_after_a_second_of_silence_retryd_invites_it(self, start_pair):
        sidecar, service = start_pair(STREAMED)
        service.plays(echo())
        client, began = impatient(sidecar), time.monotonic()
        client.send(EXPECTING)
        assert client.read_head().status == 100
        assert time.monotonic() - began >= 0.9
        client.send(BODY)
        assert client.read_response().body == BODY

    def test_a_client_need_not_wait(self, start_sidecar, upstream):
        upstream.plays(echo())
        client = impatient(start_sidecar(STREAMED))
        client.send(EXPECTING + BODY)
        assert client.read_response().body == BODY
