"""What the client gets when every attempt has failed."""

import pytest

from harness import (KIB, LAST_CHUNK, MIB, Gate, chunked, close, raw, reply, reset,
                     response_bytes, sequence, stall, unfinished)

JSON = b'{"error": "overloaded"}'
DESCRIBING_THE_BODY = {"Content-Type": "text/html", "Content-Encoding": "gzip", "ETag": '"a"',
                       "Content-Digest": "sha-256=:AA==:"}


def test_the_client_gets_the_status_fields_and_body_of_the_service(sidecar, upstream):
    upstream.plays(reply(503, JSON, {"Content-Type": "application/json"}, reason="Very Busy"))
    response = sidecar.get()
    assert (response.status, response.reason, response.body) == (503, "Very Busy", JSON)
    assert response.field("Content-Type") == "application/json"
    assert (response.attempts, response.stop, response.error) == (4, "attempts", None)


def test_of_several_real_responses_the_last_one_counts(sidecar, upstream):
    upstream.plays(reply(500, b"first", {"X-First": "1"}), reset(),
                   reply(503, b"third", {"X-Third": "3"}), raw(b"junk\r\n\r\n"))
    response = sidecar.get()
    assert (response.status, response.body, response.attempts) == (503, b"third", 4)
    assert (response.field("X-First"), response.field("X-Third")) == (None, "3")
    assert (response.stop, response.error) == ("attempts", None)


def test_a_real_response_outranks_a_timeout(start_sidecar, upstream):
    upstream.plays(reply(500, JSON), stall())
    response = start_sidecar({"retry.deadline": "1s"}).get()
    assert (response.status, response.body, response.stop) == (500, JSON, "deadline")


def test_a_cut_response_is_not_a_real_one(sidecar, upstream):
    upstream.plays(reply(500, b"whole"),
                   sequence(raw(response_bytes(503, b"cut short")[:-3]), close()), reset())
    response = sidecar.get()
    assert (response.status, response.body) == (500, b"whole")


@pytest.mark.parametrize("method, status", [
    ("GET", 500), ("HEAD", 500), ("OPTIONS", 500), ("TRACE", 500), ("QUERY", 500),
    ("PUT", 502), ("DELETE", 502)])
def test_an_earlier_no_is_withheld_from_a_write_that_went_unanswered(sidecar, upstream, method,
                                                                     status):
    upstream.plays(reply(500), reset())
    response = sidecar.request(method)
    assert (response.status, response.attempts, response.stop) == (status, 4, "attempts")


def test_a_write_cut_by_the_deadline_gets_504_despite_an_earlier_no(start_sidecar, upstream):
    upstream.plays(reply(500), stall())
    response = start_sidecar({"retry.deadline": "1s"}).put("/", b"new")
    assert (response.status, response.stop) == (504, "deadline")


def test_a_write_whose_last_attempt_was_never_sent_gets_the_earlier_no(start_sidecar, upstream):
    upstream.plays(sequence(lambda *_: upstream.close(keep_connections=True),
                            reply(500, JSON, {"Connection": "close"})))
    response = start_sidecar({"breaker.failures": "off"}).put("/", b"new")
    assert (response.status, response.body, response.attempts) == (500, JSON, 4)


def failure_framed_by(framing, body, fields=()):
    if framing == "length":
        return reply(503, body, fields)
    if framing == "chunks":
        return chunked(body[:100], body[100:], status=503, fields=fields)
    head = "".join(f"{name}: {value}\r\n" for name, value in dict(fields).items())
    return sequence(raw(f"HTTP/1.1 503 Busy\r\n{head}\r\n".encode() + body), close())


@pytest.mark.parametrize("framing", ["length", "chunks", "close"])
class TestSizeOfAFailure:
    def test_1_mib_is_kept_for_later(self, sidecar, upstream, framing):
        body = b"x" * MIB
        upstream.plays(failure_framed_by(framing, body, DESCRIBING_THE_BODY), reset())
        response = sidecar.get()
        assert (response.status, response.body) == (503, body)
        assert response.field("Content-Encoding") == "gzip"

    def test_a_larger_one_is_relayed_whole_and_not_retried(self, sidecar, upstream, framing):
        body = b"x" * (MIB + 1)
        upstream.plays(failure_framed_by(framing, body, DESCRIBING_THE_BODY), reset())
        response = sidecar.get()
        assert (response.status, response.attempts, response.stop) == (503, 1, "too_large")
        assert response.body == body
        assert {name: response.field(name) for name in DESCRIBING_THE_BODY} == DESCRIBING_THE_BODY

    def test_the_last_one_is_relayed_whole(self, sidecar, upstream, framing):
        body = b"x" * 300 * KIB
        upstream.plays(failure_framed_by(framing, body))
        response = sidecar.get()
        assert (response.body, response.attempts, response.stop) == (body, 4, "attempts")


def test_a_failure_that_will_not_be_retried_streams(sidecar, upstream):
    gate = Gate()
    upstream.plays(sequence(unfinished(b"first", status=503),
                            gate, raw(LAST_CHUNK)))
    client = sidecar.connect().send_request("POST", "/", b"")
    response = client.read_head()
    pieces = client.body_pieces(response)
    assert (response.status, response.stop, next(pieces)) == (503, "not_idempotent", b"first")
    gate.release()
    assert list(pieces) == []


def test_a_kept_answer_to_head_keeps_its_length_and_gains_no_body(sidecar, upstream):
    upstream.plays(reply(503, b"x" * 1234), reset(), reset(), reset(), reply(200, b"next"))
    client = sidecar.connect()
    response = client.request("HEAD")
    assert (response.status, response.number("Content-Length")) == (503, 1234)
    assert client.get().body == b"next"


def test_a_503_of_the_service_leaves_the_client_connected(sidecar, upstream):
    upstream.plays(reply(503), reply(200))
    client = sidecar.connect()
    assert [client.post().status, client.post().status] == [503, 200]
