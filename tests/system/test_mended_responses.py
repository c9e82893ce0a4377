"""Faults that a proxy may mend (RFC 9110, RFC 9112) cost the service only its connection."""

import pytest
from harness.transports import impatient

from harness import raw, reply

LENGTH = "Content-Length: 5\r\n"
CHUNKS = "5\r\nhello\r\n0\r\n"
FIELD_FAULTS = {
    "space before the colon": "X : a b\r\n",
    "tabs before the colon": "X\t \t: a b\r\n",
    "folded": "X: a\r\n b\r\n",
    "folded with a tab": "X: a\r\n\tb\r\n",
    "folded at a bare LF": "X: a\n b\n",
    "folded before the value": "X:\r\n a b\r\n",
    "bare LF": "X: a b\n",
    "white space before the first field": " Y: dropped\r\n\tZ: too\r\nX: a b\r\n",
    **{f"{byte!r} in a value": f"X: a{byte}b\r\n" for byte in "\r\0\x01\x0b\x1f\x7f"},
}
LENGTH_FAULTS = {
    "space before its colon": "Content-Length : 5\r\n\r\nhello",
    "twice": f"{LENGTH * 2}\r\nhello",
    "a list": "Content-Length: 5, 5,5\r\n\r\nhello",
    "before chunked": f"Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n{CHUNKS}\r\n",
    "after chunked": f"Transfer-Encoding: chunked\r\nContent-Length: 99\r\n\r\n{CHUNKS}\r\n",
}


@pytest.fixture
def mended(sidecar, upstream):
    """What a client gets for those bytes, at the first attempt."""
    def relay(data, connections=2):
        upstream.plays(raw(data), reply(200, b"next"))
        client = impatient(sidecar)
        response = client.get()
        assert (response.attempts, response.error) == (1, None)
        assert client.get().body == b"next"
        assert len(upstream.connections) == connections
        return response
    return relay


@pytest.mark.parametrize("name", FIELD_FAULTS)
def test_a_field(mended, name):
    response = mended(f"HTTP/1.1 200 OK\r\n{FIELD_FAULTS[name]}{LENGTH}\r\nhello")
    assert response.fields[:2] == [("X", "a b"), ("Content-Length", "5")]
    assert response.body == b"hello"


@pytest.mark.parametrize("name", FIELD_FAULTS)
def test_a_trailer(mended, name):
    response = mended("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
                      f"{CHUNKS}{FIELD_FAULTS[name]}\r\n")
    assert (response.body, response.trailers) == (b"hello", [("X", "a b")])


@pytest.mark.parametrize("gap", ["\r", "\r\n ", "\n "])
def test_what_hides_in_a_value_stays_in_it(mended, gap):
    response = mended(f"HTTP/1.1 200 OK\r\nX: a{gap}Content-Length: 0\r\n{LENGTH}\r\nhello")
    assert (response.field("X"), response.body) == ("a Content-Length: 0", b"hello")


@pytest.mark.parametrize("name", LENGTH_FAULTS)
def test_a_length(mended, name):
    response = mended(f"HTTP/1.1 200 OK\r\n{LENGTH_FAULTS[name]}")
    assert response.body == b"hello" and response.number("Content-Length") in (5, None)


@pytest.mark.parametrize("line, reason", [
    ("HTTP/1.1 200 O\0K", "O K"), ("HTTP/1.1 200 O\rK", "O K"), ("HTTP/1.1 200 O\x7fK", "O K"),
    ("HTTP/1.1 200", ""), ("HTTP/1.1  200 OK", "OK"), ("HTTP/1.1\t200\tOK", "OK"),
    ("\r\nHTTP/1.1 200 OK", "OK"), ("\n\r\nHTTP/1.1 200 OK", "OK")], ids=ascii)
def test_a_status_line(mended, line, reason):
    """A line that only lacks its reason is common, and cannot be read in two ways."""
    response = mended(f"{line}\r\n{LENGTH}\r\nhello", 1 if line == "HTTP/1.1 200" else 2)
    assert (response.status, response.reason, response.body) == (200, reason, b"hello")


@pytest.mark.parametrize("field", ["Content-Length: 5", "Transfer-Encoding: chunked"])
class TestFramingWhereNoBodyCanBe:
    def test_on_204(self, mended, field):
        response = mended(f"HTTP/1.1 204 No Content\r\n{field}\r\n\r\n")
        assert (response.status, response.fields) == (204, [("Retryd-Attempts", "1")])

    def test_on_103(self, mended, field):
        response = mended(f"HTTP/1.1 103 Hints\r\nLink: </a>\r\n{field}\r\n\r\n"
                          f"HTTP/1.1 200 OK\r\n{LENGTH}\r\nhello")
        assert [each.fields for each in response.interim] == [[("Link", "</a>")]]
        assert response.body == b"hello"


def test_a_failure_is_mended_before_it_is_kept(start_sidecar, upstream):
    upstream.plays(raw(f"HTTP/1.1 503 Busy\r\nX : a\r\n{LENGTH}\r\nhello"), raw("junk\r\n\r\n"))
    response = start_sidecar({"retry.max_attempts": 2}).get()
    assert (response.status, response.field("X"), response.body) == (503, "a", b"hello")


def test_a_head_is_mended_when_it_comes_a_byte_at_a_time(sidecar, upstream):
    data = f"\r\nHTTP/1.1 200 OK\nX : a\r\n b\r\n{LENGTH * 2}\r\nhello"
    upstream.plays(lambda connection, _: connection.send_slowly(data))
    response = sidecar.post()
    assert (response.status, response.field("X"), response.body) == (200, "a b", b"hello")
