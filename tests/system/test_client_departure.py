"""A client that half-closes at once is still answered; one that resets takes its work with it."""

import contextlib
import time

import pytest
from harness.transports import LATE, send_with_fin

from harness import (CHUNKED, KIB, MIB, Gate, chunk, echo, reply, request_bytes, sequence, stall,
                     unfinished, wait_until)

LONG_DELAY = {"backoff.jitter": "none", "backoff.base": "10m", "backoff.max": "10m",
              "retry.deadline": "1h"}


@pytest.mark.parametrize("size", [5, 2 * MIB])
def test_a_client_that_half_closes_gets_its_whole_answer(sidecar, upstream, size):
    upstream.plays(echo())
    client = send_with_fin(sidecar.connect(), request_bytes("POST", "/", b"x" * size))
    assert client.read_response().body == b"x" * size
    assert client.has_ended()


def test_after_a_fin_the_attempt_in_flight_is_the_last(sidecar, upstream):
    gate = Gate()
    upstream.plays(gate.then(reply(503, b"busy")), reply(200))
    client = send_with_fin(sidecar.connect())
    gate.wait_for()
    assert client.is_silent(0.2)
    gate.release()
    response = client.read_response()
    assert (response.status, response.body, response.stop) == (503, b"busy", "client_closed")
    assert len(upstream.received) == 1


def test_a_fin_ends_the_wait_for_a_retry(start_sidecar, upstream):
    upstream.plays(reply(503, b"busy"))
    client = start_sidecar(LONG_DELAY).connect().send_request()
    upstream.wait_for(1)
    assert client.is_silent(LATE)
    client.half_close()
    with contextlib.suppress(ConnectionResetError):
        assert client.has_ended()
    assert len(upstream.received) == 1


@pytest.mark.parametrize("before", ["nothing", "a FIN", "more requests than are buffered"])
def test_a_reset_cancels_the_attempt_and_nothing_spins_until_then(start_sidecar, upstream, before):
    upstream.plays(stall())
    sidecar = start_sidecar({"retry.deadline": "1h"})
    client = sidecar.connect()
    if before == "a FIN":
        send_with_fin(client)
    else:
        client.send_request()
    request = upstream.wait_for(1)
    if before == "more requests than are buffered":
        client.socket.setblocking(False)
        client.socket.send(request_bytes() * 100_000)
    cpu = sidecar.cpu_seconds()
    assert client.is_silent(0.4)
    assert sidecar.cpu_seconds() - cpu < 0.1
    client.reset()
    request.connection.wait_for_end()
    assert len(upstream.received) == 1


def test_a_reset_cancels_the_retry(start_sidecar, upstream):
    upstream.plays(reply(503))
    sidecar = start_sidecar({"backoff.jitter": "none", "backoff.base": "800ms"})
    client = sidecar.connect().send_request()
    upstream.wait_for(1)
    client.reset()
    time.sleep(1)
    assert len(upstream.received) == 1


@pytest.mark.parametrize("leave", ["close", "reset"])
def test_a_client_that_leaves_a_stream_ends_it(sidecar, upstream, leave):
    def forever(connection, _):
        while True:
            connection.send(chunk(b"x" * KIB))
            time.sleep(0.01)

    upstream.plays(sequence(unfinished(), forever))
    client = sidecar.connect().send_request()
    client.read_head()
    getattr(client, leave)()
    upstream.received[0].connection.wait_for_end()


@pytest.mark.parametrize("leave", ["close", "reset"])
def test_clients_that_leave_at_any_byte_leave_nothing_behind(sidecar, upstream, leave):
    upstream.plays(reply(200, b"", {"Connection": "close"}))
    idle = sidecar.descriptors()
    request = request_bytes("PUT", "/", b"3\r\nabc\r\n0\r\nA: b\r\n\r\n",
                            [CHUNKED])
    for length in range(len(request)):
        client = sidecar.connect()
        client.send(request[:length])
        getattr(client, leave)()
    assert sidecar.get("/after").status == 200
    wait_until(lambda: sidecar.descriptors() <= idle, "descriptors to be closed")
    assert upstream.targets == ["/after"]
