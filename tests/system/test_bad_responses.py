"""A service that breaks HTTP fails the attempt and loses its connection. No client ever gets
another's response."""

import pytest

from harness import (KIB, MIB, Gate, chunked, echo, raw, reply, response_bytes, sequence, stall,
                     unfinished)
from harness.bulk import Flood, memory_grows_less_than

FORGED = response_bytes(200, b"forged")


def ok(fields, body="hello"):
    return f"HTTP/1.1 200 OK\r\n{fields}\r\n\r\n{body}"


MALFORMED = {
    "two lengths": ok("Content-Length: 5\r\nContent-Length: 4"),
    **{f"length {value!r}": ok(f"Content-Length: {value}")
       for value in ["", "5, 4", "+5", "-5", "0x5", "5 5", "9" * 25]},
    "length and identity": ok("Transfer-Encoding: identity\r\nContent-Length: 5"),
    "chunked twice": ok("Transfer-Encoding: chunked, chunked", "0\r\n\r\n"),
    "a coding nobody asked for": ok("Transfer-Encoding: gzip, chunked", "0\r\n\r\n"),
    "chunked in HTTP/1.0": ok("Transfer-Encoding: chunked", "0\r\n\r\n").replace("1.1", "1.0"),
    "a length behind a bare LF": ok("X: a\nContent-Length: 0\r\nContent-Length: 5"),
    "no colon": ok("Nothing\r\nContent-Length: 5"),
    "no name": ok(": a\r\nContent-Length: 5"),
    **{repr(line): f"{line}\r\nContent-Length: 0\r\n\r\n" for line in [
        "HTTP/1.1 20 OK", "HTTP/1.1 2000 OK", "HTTP/1.1 099 OK", "HTTP/1.1 abc OK", "HTTP/1.1",
        "HTTP/2.0 200 OK", "ICY 200 OK", "GET / HTTP/1.1"]},
}


@pytest.fixture
def sidecar(start_sidecar):
    """With one pool, so that a connection that was wrongly kept is the next one used."""
    return start_sidecar({"listen.workers": 1})


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_response_is_a_failed_attempt(sidecar, upstream, name):
    upstream.plays(raw(MALFORMED[name]), reply(200, b"good"))
    response = sidecar.get()
    assert (response.body, response.attempts, len(upstream.connections)) == (b"good", 2, 2)
    upstream.connections[0].wait_for_end()


@pytest.mark.parametrize("data", [ok("X: a\r\n b\r\nContent-Length: 5"),
                                  ok("X: a b\nContent-Length: 5")], ids=["folded", "bare LF"])
def test_lax_line_ends_are_mended_or_refused_but_never_passed_on(sidecar, upstream, data):
    upstream.plays(raw(data), reply(200, b"hello", {"X": "a b"}))
    response = sidecar.get()
    assert (response.field("X").split(), response.body) == (["a", "b"], b"hello")


@pytest.mark.parametrize("head", ["HTTP/1.1 200 OK\nX: a\nContent-Length: 5\n\n",
                                  "HTTP/1.1 200 OK\r\nX: a\nContent-Length: 5\r\n\r\n",
                                  "HTTP/1.1 200 OK\r\nX: a\r\nContent-Length: 5\n\n"])
def test_a_head_with_bare_lfs_is_mended_and_ends_its_connection(sidecar, upstream, head):
    upstream.plays(raw(head + "hello"))
    response = sidecar.post()
    assert (response.status, response.field("X"), response.body) == (200, "a", b"hello")
    assert sidecar.post().body == b"hello"
    assert len(upstream.connections) == 2


@pytest.mark.parametrize("method, answer", [
    ("GET", response_bytes(200, b"real")),
    ("GET", response_bytes(200, b"x" * 200 * KIB)),
    ("GET", response_bytes(200, b"0\r\n\r\n", {"Transfer-Encoding": "chunked"})),
    ("GET", response_bytes(204, b"", {"Content-Length": len(FORGED)})),
    ("GET", response_bytes(204, b"", {"Transfer-Encoding": "chunked"})),
    ("GET", response_bytes(304, b"", {"Content-Length": len(FORGED)})),
    ("HEAD", response_bytes(200, b"", {"Content-Length": len(FORGED)})),
], ids=["length", "streamed", "chunks", "204", "chunked 204", "304", "HEAD"])
def test_bytes_after_a_response_reach_nobody(sidecar, upstream, method, answer):
    upstream.plays(raw(answer + FORGED), echo())
    client = sidecar.connect()
    assert client.request(method).body != b"forged"
    upstream.connections[0].wait_for_end()
    assert client.get("/mine").body == b"/mine"


@pytest.mark.parametrize("unasked", [FORGED, response_bytes(408), b"x"], ids=["200", "408", "byte"])
def test_a_pooled_connection_that_speaks_is_dropped(sidecar, upstream, unasked):
    gate = Gate()
    upstream.plays(sequence(reply(200), gate, raw(unasked)), echo())
    sidecar.get()
    gate.release()
    upstream.connections[0].wait_for_end()
    response = sidecar.post("/", b"mine")
    assert (response.body, response.attempts) == (b"mine", 1)


def test_the_late_answer_to_a_client_that_left_reaches_nobody(sidecar, upstream):
    gate = Gate()
    upstream.plays(gate.then(echo()))
    gone = sidecar.connect().send_request("GET", "/secret")
    gate.wait_for(1)
    gone.reset()
    client = sidecar.connect().send_request("GET", "/mine")
    gate.wait_for(2)
    gate.release()
    assert client.read_response().body == b"/mine"


def test_the_unread_rest_of_a_large_failure_reaches_nobody(sidecar, upstream):
    upstream.plays(reply(503, FORGED * 20_000), echo())
    assert [sidecar.get(f"/{index}").body for index in range(3)] == [b"/0", b"/1", b"/2"]


def test_a_failure_whose_body_never_ends_does_not_prevent_the_retry(sidecar, upstream):
    upstream.plays(sequence(unfinished(b"so far", status=503), stall()), echo())
    assert sidecar.get("/mine").body == b"/mine"
    upstream.connections[0].wait_for_end()


@pytest.mark.parametrize("start, filler", [
    ("HTTP/1.1 200 ", b"x"), ("HTTP/1.1 200 OK\r\nX: ", b"x"), ("HTTP/1.1 200 OK\r\n", b"X: y\r\n"),
], ids=["reason", "value", "fields"])
def test_an_endless_head_is_cut_off(sidecar, upstream, start, filler):
    upstream.plays(sequence(raw(start), Flood(64, filler * MIB), stall()))
    with memory_grows_less_than(4 * MIB, sidecar):
        assert sidecar.post().error == "http_response_header_section_size"


def test_endless_trailers_are_cut_off(sidecar, upstream):
    gate = Gate()
    upstream.plays(sequence(raw(ok("Transfer-Encoding: chunked", "1\r\na\r\n")), gate,
                            raw("0\r\n"), Flood(64, b"X: y\r\n" * MIB), stall()))
    with memory_grows_less_than(4 * MIB, sidecar):
        client = sidecar.connect().send_request()
        response = client.read_head()
        gate.release()
        with pytest.raises(ConnectionError):
            client.read_body(response)


def test_connection_cannot_strip_the_framing_of_a_chunked_response(sidecar, upstream):
    upstream.plays(chunked(FORGED, fields={"Connection": "Transfer-Encoding"}), echo())
    client = sidecar.connect()
    assert [client.get().body, client.get("/mine").body] == [FORGED, b"/mine"]
