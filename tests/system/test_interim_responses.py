"""Expect: 100-continue, and 1xx responses."""

import pytest

from harness import CHUNKED, KIB, LAST_CHUNK, Gate, chunk, echo, raw, reply, sequence

HINT = reply(103, b"", {"Link": "</a.css>; rel=preload"})


@pytest.mark.parametrize("max_replay, framing", [
    ("64MiB", ("Content-Length", 4 * KIB)), ("64MiB", CHUNKED), ("1KiB", CHUNKED),
], ids=["held length", "held chunks", "streamed chunks"])
def test_retryd_answers_expect_itself(start_sidecar, upstream, max_replay, framing):
    upstream.plays(echo())
    client = start_sidecar({"limits.max_replay": max_replay}).connect()
    client.send_request("PUT", "/", b"", [("expect", "100-Continue"), framing])
    assert client.read_head().status == 100
    body = b"x" * 4 * KIB
    client.send(chunk(body) + LAST_CHUNK if framing == CHUNKED else body)
    response = client.read_response()
    assert (response.body, response.interim) == (body, [])
    assert upstream.received[0].field("Expect") is None


def test_a_client_need_not_wait_for_100(sidecar, upstream):
    upstream.plays(reply(503), echo())
    response = sidecar.put("/", b"eager", {"Expect": "100-continue"})
    assert (response.body, response.attempts) == (b"eager", 2)
    assert [each.status for each in response.interim] in ([], [100])


def test_100_does_not_cut_into_an_earlier_response(sidecar, upstream):
    gate = Gate()
    upstream.plays(gate.then(echo()))
    client = sidecar.connect().send_request("GET", "/first")
    client.send_request("PUT", "/", b"", {"Expect": "100-continue", "Content-Length": 2})
    assert client.is_silent()
    gate.release()
    assert client.read_response().body == b"/first"
    assert client.read_head().status == 100
    client.send("hi")
    assert client.read_response().body == b"hi"


def test_an_http_1_0_client_gets_no_1xx(sidecar, upstream):
    upstream.plays(sequence(HINT, echo()))
    client = sidecar.connect()
    client.send_request("PUT", "/", b"", {"Expect": "100-continue", "Content-Length": 2},
                        "HTTP/1.0")
    assert client.is_silent()
    client.send("hi")
    response = client.read_response()
    assert (response.body, response.interim) == (b"hi", [])


def test_103_is_relayed_before_the_answer_exists(sidecar, upstream):
    gate = Gate()
    upstream.plays(sequence(HINT, gate, reply(200, b"page")))
    client = sidecar.connect().send_request()
    hint = client.read_head()
    assert (hint.status, hint.fields) == (103, [("Link", "</a.css>; rel=preload")])
    gate.release()
    response = client.read_response()
    assert (response.body, response.field("Link")) == (b"page", None)


@pytest.mark.parametrize("status", [100, 102, 103, 199])
def test_a_1xx_is_never_the_answer(sidecar, upstream, status):
    upstream.plays(sequence(raw(f"HTTP/1.1 {status} Wait\r\n\r\n" * 2), echo()))
    client = sidecar.connect()
    assert [client.get("/1").body, client.get("/2").body] == [b"/1", b"/2"]
    assert len(upstream.connections) == 1


def test_a_failure_after_103_is_still_retried(sidecar, upstream):
    upstream.plays(sequence(HINT, reply(503)), reply(200))
    response = sidecar.get()
    assert (response.status, response.attempts) == (200, 2)
