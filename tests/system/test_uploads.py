"""Request bodies: held and replayed up to max_replay, streamed beyond it."""

import pytest

from harness import (CHUNKED, KIB, LAST_CHUNK, MIB, Gate, chunk, close, early, echo, in_background,
                     raw, reply, request_bytes, reset, stall)
from harness.bulk import BLOCK, Flood, memory_grows_less_than, noise

SMALL_REPLAY = {"limits.max_replay": "64KiB"}
each_framing = pytest.mark.parametrize("framing", ["length", "chunks"])


def upload(framing, body, method="PUT"):
    if framing == "length":
        return request_bytes(method, "/", body)
    pieces = (body[start:start + 50_000] for start in range(0, len(body), 50_000))
    return request_bytes(method, "/", b"".join(map(chunk, pieces)) + LAST_CHUNK, [CHUNKED])


def exchange(client, request):
    """Reads while it sends, as a client must if the answer may come early."""
    in_background(client.send, request)
    return client.read_response()


@each_framing
@pytest.mark.parametrize("size", [1, 100 * KIB, 20 * MIB])
def test_every_attempt_carries_the_same_body(sidecar, upstream, framing, size):
    body = noise(size)
    upstream.plays(reply(503), reset(), reply(200))
    response = exchange(sidecar.connect(), upload(framing, body))
    assert (response.status, response.attempts) == (200, 3)
    assert [request.body == body for request in upstream.received] == [True] * 3


@pytest.mark.parametrize("failure", [early(reset()), early(reply(503), stall())],
                         ids=["reset", "503"])
def test_an_attempt_that_fails_in_mid_upload_is_replayed_from_the_start(sidecar, upstream, failure):
    upstream.plays(failure, reply(200))
    assert sidecar.put("/", noise(16 * MIB)).status == 200
    assert upstream.received[1].body == noise(16 * MIB)


def test_a_post_that_fails_in_mid_upload_is_not_repeated(sidecar, upstream):
    upstream.plays(early(reset()), reply(200))
    response = sidecar.post("/", noise(16 * MIB))
    assert (response.status, response.stop, len(upstream.received)) == (502, "not_idempotent", 1)


def test_a_held_body_is_whole_before_the_first_attempt(sidecar, upstream):
    request = upload("length", noise(MIB))
    client = sidecar.connect()
    client.send(request[:-1])
    assert client.is_silent()
    assert upstream.received == []
    client.send(request[-1:])
    assert client.read_response().status == 200


@each_framing
@pytest.mark.parametrize("size, outcome", [(64 * KIB, (200, 2, None)),
                                           (64 * KIB + 1, (503, 1, "too_large"))])
def test_max_replay_is_the_largest_body_that_is_retried(start_sidecar, upstream, framing, size,
                                                        outcome):
    upstream.plays(reply(503), reply(200))
    response = exchange(start_sidecar(SMALL_REPLAY).connect(), upload(framing, noise(size)))
    assert (response.status, response.attempts, response.stop) == outcome
    assert upstream.received[0].body == noise(size)


@each_framing
def test_a_streamed_body_arrives_whole_and_both_connections_stay(start_sidecar, upstream, framing):
    upstream.plays(echo())
    client = start_sidecar(SMALL_REPLAY).connect()
    for size in (3 * MIB, 5):
        assert exchange(client, upload(framing, noise(size))).body == noise(size)
    assert len(upstream.connections) == 1


def test_a_streamed_body_keeps_its_trailers(start_sidecar, upstream):
    start_sidecar(SMALL_REPLAY).put("/", chunk(BLOCK) + b"0\r\nX-Sum: 1\r\n\r\n", [CHUNKED])
    assert upstream.received[0].trailers == [("X-Sum", "1")]


@each_framing
@pytest.mark.parametrize("breaker", ["10", "off"])
def test_a_streamed_body_of_which_no_byte_went_is_tried_again(start_sidecar, upstream, framing,
                                                              breaker):
    sidecar = start_sidecar({**SMALL_REPLAY, "breaker.failures": breaker,
                             "retry.max_attempts": 100})
    upstream.close()
    client = sidecar.connect()
    in_background(client.send, upload(framing, noise(MIB), "POST"))
    assert client.is_silent()
    upstream.open()
    assert client.read_response().status == 200
    assert [request.body == noise(MIB) for request in upstream.received] == [True]


@pytest.mark.parametrize("framing, block, end, settings", [
    (("Content-Length", 1024 * MIB), BLOCK, b"", {}),
    (CHUNKED, chunk(BLOCK), LAST_CHUNK, SMALL_REPLAY),
], ids=["length", "chunks"])
def test_1_gib_to_a_slow_service_costs_under_4_mib(start_sidecar, upstream, framing, block, end,
                                                   settings):
    def count(connection, request):
        reply(200, b"%d" % sum(map(len, connection.body_pieces(request))))(connection, request)

    gate, flood = Gate(), Flood(1024, block)
    upstream.plays(early(gate, count))
    sidecar = start_sidecar(settings)
    with memory_grows_less_than(4 * MIB, sidecar):
        client = sidecar.connect().send_request("PUT", "/", b"", [framing])
        sending = in_background(flood, client)
        flood.wait_until_held_up()
        gate.release()
        sending.result()
        client.send(end)
        assert int(client.read_response().body) == 1024 * MIB


def test_a_declared_length_costs_nothing_until_it_is_sent(sidecar):
    with memory_grows_less_than(4 * MIB, sidecar):
        for _ in range(3):
            client = sidecar.connect()
            client.send_request("PUT", "/", b"", {"Content-Length": 60 * MIB,
                                                  "Expect": "100-continue"})
            assert client.read_head().status == 100


@each_framing
@pytest.mark.parametrize("leave", ["half_close", "close", "reset"])
def test_the_service_sees_an_error_if_the_client_leaves(start_sidecar, upstream, framing, leave):
    client = start_sidecar(SMALL_REPLAY).connect()
    client.send(upload(framing, noise(MIB))[:-len(LAST_CHUNK)])
    request = upstream.wait_for(1)
    getattr(client, leave)()
    request.connection.wait_for_end()
    assert not request.complete and len(upstream.received) == 1


def test_a_bad_chunk_in_a_streamed_body_never_completes_it(start_sidecar, upstream):
    client = start_sidecar(SMALL_REPLAY).connect().send_request("PUT", "/", chunk(BLOCK), [CHUNKED])
    request = upstream.wait_for(1)
    client.send(b"junk\r\n" + LAST_CHUNK + request_bytes())
    assert client.read_response().status == 400
    request.connection.wait_for_end()
    assert not request.complete and len(upstream.received) == 1


def test_a_bad_chunk_after_the_response_has_begun_ends_the_upload_too(start_sidecar, upstream):
    upstream.plays(early(reply(200, chunk(b"begun"), [CHUNKED])))
    client = start_sidecar(SMALL_REPLAY).connect().send_request("PUT", "/", chunk(BLOCK), [CHUNKED])
    assert b" 200 " in client.read_some()
    client.send(b"junk\r\n" + LAST_CHUNK)
    [request] = upstream.received
    request.connection.wait_for_end()
    assert not request.complete and not client.read_to_end().endswith(LAST_CHUNK)


@pytest.mark.parametrize("settings", [{}, SMALL_REPLAY], ids=["held", "streamed"])
class TestEarlyAnswer:
    @pytest.mark.parametrize("status", [413, 401])
    @pytest.mark.parametrize("then", ["stops reading", "reads on", "closes"])
    def test_it_is_relayed_once_and_the_connection_dropped(self, start_sidecar, upstream, settings,
                                                           status, then):
        gate = Gate()
        afterwards = {"stops reading": gate, "reads on": stall(), "closes": close()}[then]
        upstream.plays(early(reply(status, b"no"), afterwards), reply(200))
        sidecar = start_sidecar({**settings, "listen.workers": 1})
        response = exchange(sidecar.connect(), upload("length", noise(16 * MIB)))
        assert (response.status, response.body, response.attempts) == (status, b"no", 1)
        gate.release()
        assert sidecar.get().attempts == 1
        assert len(upstream.received) == len(upstream.connections) == 2

    def test_a_client_that_reads_only_after_sending_gets_it(self, start_sidecar, upstream,
                                                            settings):
        upstream.plays(early(reply(413), stall()))
        assert start_sidecar(settings).put("/", noise(16 * MIB)).status == 413

    def test_the_rest_of_the_body_is_never_read_as_requests(self, start_sidecar, upstream,
                                                            settings):
        upstream.plays(early(reply(413), stall()))
        client = start_sidecar(settings).connect()
        client.send(upload("length", request_bytes("GET", "/hidden") * 100_000))
        client.half_close()
        assert client.read_response().status == 413
        assert client.has_ended()
        assert upstream.targets == ["/"]


def test_a_service_may_answer_while_it_reads(start_sidecar, upstream):
    def mirror(connection, request):
        for piece in connection.body_pieces(request):
            connection.send(chunk(piece))
        connection.send(LAST_CHUNK)

    upstream.plays(early(reply(200, b"", [CHUNKED]), mirror))
    for settings in ({}, SMALL_REPLAY):
        client = start_sidecar(settings).connect()
        assert exchange(client, upload("length", noise(16 * MIB))).body == noise(16 * MIB)


def test_an_answer_that_a_broken_upload_cuts_short_does_not_look_whole(start_sidecar, upstream):
    upstream.plays(early(raw("HTTP/1.1 200 OK\r\n\r\nso far"), stall(), close()))
    client = start_sidecar(SMALL_REPLAY).connect()
    client.send(upload("length", noise(100 * KIB))[:-1])
    response = client.read_head()
    client.half_close()
    with pytest.raises(ConnectionError):
        client.read_body(response)


@pytest.mark.parametrize("settings", [{}, SMALL_REPLAY], ids=["held", "streamed"])
def test_a_client_that_stalls_gets_408(start_sidecar, upstream, settings):
    client = start_sidecar({**settings, "limits.idle_timeout": "400ms"}).connect()
    client.send(upload("length", noise(100 * KIB))[:-1])
    response = client.read_response()
    assert response.status == 408 and b"idle_timeout" in response.body
    assert not any(request.complete for request in upstream.received)


def test_a_service_that_stalls_a_streamed_body_gets_the_blame(start_sidecar, upstream):
    gate = Gate()
    upstream.plays(early(gate, close()))
    client = start_sidecar({"limits.idle_timeout": "400ms"}).connect()
    client.send_request("PUT", "/", b"", {"Content-Length": 1024 * MIB})
    in_background(Flood(1024), client)
    response = client.read_response()
    gate.release()
    assert response.status == 504 and b"idle_timeout" in response.body
