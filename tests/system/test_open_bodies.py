"""A body of unknown length that stays open goes to the service as it comes, and is recorded."""

import time

import pytest
from harness.transports import assert_ends, impatient, soon

from harness import CHUNKED, KIB, LAST_CHUNK, chunk, close, early, echo, reply, reset, stall
from harness.bulk import noise

pytest_plugins = ["harness.transports"]


def begin(sidecar, service, method, first=b"first "):
    client = impatient(sidecar).send_request(method, "/", chunk(first) if first else b"", [CHUNKED])
    assert_arrive(service, 1)
    return client


def assert_arrive(service, count):
    soon(lambda: len(service.received) >= count, f"{count} requests, while the body is open")


def mirror(connection, request):
    reply(200, b"", [CHUNKED])(connection, request)
    for piece in connection.body_pieces(request):
        connection.send(chunk(piece))
    connection.send(LAST_CHUNK)


def take_a_piece(connection, _):
    connection.read(int(connection.read_line(), 16) + len("\r\n"))


@pytest.mark.parametrize("method", ["POST", "PUT"])
def test_each_piece_arrives_before_the_next_is_sent(start_pair, method):
    sidecar, service = start_pair()
    service.plays(early(mirror))
    client = begin(sidecar, service, method, b"")
    pieces = client.body_pieces(client.read_head())
    for piece in b"a", b"b", b"c":
        client.send(chunk(piece))
        assert next(pieces) == piece
    client.send(b"0\r\nX-Sum: 1\r\n\r\n")
    assert list(pieces) == []
    assert service.received[0].trailers == [("X-Sum", "1")]
    sidecar.admin.when("held_bytes", 0)


@pytest.mark.parametrize("failure", [reset(), reply(503)], ids=["reset", "503"])
def test_a_retry_replays_the_record_and_goes_on_live(start_pair, failure):
    sidecar, service = start_pair()
    service.plays(*[early(take_a_piece, failure, stall())] * 2, early(mirror))
    client = begin(sidecar, service, "PUT", b"a")
    response = client.read_head()
    pieces = client.body_pieces(response)
    assert (response.status, response.attempts, next(pieces)) == (200, 3, b"a")
    client.send(chunk(b"b") + LAST_CHUNK)
    assert b"".join(pieces) == b"b"


@pytest.mark.parametrize("method, size, outcome", [
    ("PUT", 60 * KIB, (200, 2, None)), ("PUT", 65 * KIB, (503, 1, "too_large")),
    ("POST", KIB, (503, 1, "not_idempotent"))])
def test_it_is_repeated_only_if_it_may_be_and_fits_max_replay(start_sidecar, upstream, method, size,
                                                              outcome):
    upstream.plays(reply(503), reply(200))
    client = begin(start_sidecar({"limits.max_replay": "64KiB"}), upstream, method)
    client.send(chunk(noise(size)) + b"0\r\nX-Sum: 1\r\n\r\n")
    response = client.read_response()
    assert (response.status, response.attempts, response.stop) == outcome
    body = b"first " + noise(size)
    assert [(each.body == body, each.trailers) for each in upstream.received] == [
        (True, [("X-Sum", "1")])] * response.attempts


def test_a_post_that_fails_while_open_is_not_repeated(sidecar, upstream):
    upstream.plays(early(take_a_piece, close()), reply(200))
    response = begin(sidecar, upstream, "POST").read_response()
    assert (response.status, response.stop, len(upstream.received)) == (502, "not_idempotent", 1)


def test_it_waits_through_a_restart(start_observed, upstream):
    upstream.plays(echo()).close()
    sidecar = start_observed({"breaker.max_wait": "20s"})
    client = sidecar.connect().send_request("POST", "/", chunk(b"first "), [CHUNKED])
    soon(lambda: sidecar.admin.metrics().sum("waiting_requests"), "the request to wait")
    client.send(chunk(b"second "))
    upstream.open()
    assert_arrive(upstream, 1)
    client.send(chunk(b"third") + LAST_CHUNK)
    assert client.read_response().body == b"first second third"


@pytest.mark.parametrize("setting", ["deadline", "attempt_timeout"])
def test_it_may_stay_open_past_the_clock(start_sidecar, upstream, setting):
    upstream.plays(echo())
    client = begin(start_sidecar({f"retry.{setting}": "700ms"}), upstream, "POST")
    time.sleep(0.9)
    client.send(chunk(b"last") + LAST_CHUNK)
    assert client.read_response().body == b"first last"


@pytest.mark.parametrize("leave", ["close", "reset"])
def test_if_its_client_leaves_the_service_sees_it_cut(sidecar, upstream, leave):
    getattr(begin(sidecar, upstream, "PUT"), leave)()
    assert_ends(upstream.connections[0])
    assert [request.complete for request in upstream.received] == [False]


def test_a_body_of_known_length_is_still_held_first(sidecar, upstream):
    client = sidecar.connect().send_request("POST", "/", b"a", {"Content-Length": 2})
    assert client.is_silent(0.4) and upstream.received == []
    client.send(b"b")
    assert client.read_response().status == 200
