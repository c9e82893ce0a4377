"""Stalls that TCP's own timers would add."""

import socket
import time

import pytest

from harness import CHUNKED, LAST_CHUNK, chunk, raw, request_bytes, sequence
from harness.http2 import answer
from harness.steps import response_bytes

pytest_plugins = ["harness.http2"]

DELAYED_ACK = 0.04
BODY = b"late"
FRAMED = {"head": [BODY], "body": [BODY], "chunks": [chunk(BODY) + LAST_CHUNK, [CHUNKED]]}


def use_nagle(wire):
    wire.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 0)


def quickest_of_later(exchange):
    """A new connection acknowledges at once. After that, every try would take DELAYED_ACK."""
    times = []
    for _ in range(40):
        began = time.monotonic()
        exchange()
        times.append(time.monotonic() - began)
    return min(times[20:])


def in_two_writes(message, part):
    """The second write has the end of the head, or of the body."""
    at = message.index(b"\r\n") if part == "head" else message.index(BODY)
    return message[:at], message[at:]


@pytest.mark.parametrize("part", ["head", "body", "chunks"])
def test_a_service_that_answers_in_two_writes_is_not_kept_waiting(sidecar, upstream, part):
    message = response_bytes(200, *FRAMED[part])
    upstream.plays(sequence(lambda connection, _: use_nagle(connection),
                            *map(raw, in_two_writes(message, part))))
    client = sidecar.connect()

    def exchange():
        assert client.get().body == BODY

    assert quickest_of_later(exchange) < DELAYED_ACK * 0.9
    assert len(upstream.connections) == 1


@pytest.mark.parametrize("part", ["head", "body", "chunks"])
def test_nor_is_such_a_client(sidecar, upstream, part):
    client = sidecar.connect()
    use_nagle(client)

    def exchange():
        for data in in_two_writes(request_bytes("PUT", "/", *FRAMED[part]), part):
            client.send(data)
        assert client.read_response().status == 200

    assert quickest_of_later(exchange) < DELAYED_ACK * 0.9
    assert upstream.received[-1].body == BODY


def test_nor_is_an_http2_service_that_gives_a_length(start_http2, service):
    service.plays(sequence(lambda stream, _: use_nagle(stream.connection),
                           answer(200, BODY, {"content-length": len(BODY)})))
    client = start_http2().client

    def exchange():
        assert client.get().body == BODY

    assert quickest_of_later(exchange) < DELAYED_ACK * 0.9
