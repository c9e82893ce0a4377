"""A body is whole, or visibly cut."""

import signal
import time

import pytest
from harness.transports import assert_ends, impatient, over

from harness import (KIB, LAST_CHUNK, MIB, Gate, chunk, chunked, close, in_background, in_parallel,
                     raw, reply, reset, sequence, stall, unfinished)
from harness.bulk import noise
from harness.outages import by_attempt

pytest_plugins = ["harness.transports"]


def test_failures_that_wait_for_the_breaker_keep_their_bodies(start_pair):
    sidecar, service = start_pair({"breaker.max_wait": "500ms"})
    body, gate = noise(100_000), Gate()
    service.plays(gate.then(reply(500, body)))
    responses = in_background(in_parallel, 10, lambda _: sidecar.get())
    gate.wait_for(10)
    gate.release()
    assert [(each.status, each.body == body) for each in responses.result()] == [(500, True)] * 10


@pytest.mark.parametrize("max_buffered, size", [(None, 2 * MIB), ("256KiB", 500 * KIB)])
def test_a_failure_that_cannot_be_kept_is_relayed_whole_and_not_retried(start_pair, max_buffered,
                                                                        size):
    sidecar, service = start_pair({"limits.max_buffered": max_buffered})
    body, trailers = noise(size), [("X-Sum", "1")]
    service.plays(chunked(body[:KIB], body[KIB:], status=503, trailers=trailers), reply(200))
    response = sidecar.get()
    assert (response.status, response.attempts, response.stop) == (503, 1, "too_large")
    assert (response.body == body, response.trailers) == (True, trailers)
    sidecar.admin.when("held_bytes", 0)


def test_a_kept_failure_keeps_its_trailers(sidecar, upstream):
    upstream.plays(chunked(noise(200 * KIB), status=503, trailers={"X-Sum": "1"}), reset())
    response = sidecar.get()
    assert (response.body == noise(200 * KIB), response.trailers) == (True, [("X-Sum", "1")])


def test_a_large_failure_that_is_cut_is_not_a_real_response(sidecar, upstream):
    upstream.plays(reply(500, b"whole"),
                   sequence(unfinished(noise(200 * KIB), status=503), close()), reset())
    response = sidecar.get()
    assert (response.status, response.body) == (500, b"whole")


@pytest.mark.parametrize("ending", ["ends", "is cut"])
def test_a_slow_failure_that_ends_up_as_the_answer_is_relayed_from_its_connection(
        start_sidecar, upstream, ending):
    gate = Gate()
    rest = raw(chunk(b"late") + LAST_CHUNK) if ending == "ends" else close()
    upstream.plays(by_attempt(sequence(unfinished(b"early ", status=503), gate, rest), reset()))
    client = impatient(start_sidecar({"retry.max_attempts": 2})).send_request()
    response = client.read_head()
    gate.release()
    assert (response.status, response.attempts, response.stop) == (503, 2, "attempts")
    if ending == "ends":
        assert client.read_body(response).body == b"early late"
    else:
        with pytest.raises(ConnectionError):
            client.read_body(response)


def test_a_slow_failure_is_let_go_once_a_later_response_outranks_it(start_sidecar, upstream):
    upstream.plays(sequence(unfinished(b"early", status=503), stall()), reply(500, b"later"))
    response = impatient(start_sidecar({"retry.max_attempts": 2})).get()
    assert (response.status, response.body) == (500, b"later")
    assert_ends(upstream.connections[0])


@over("tcp", "workers")
@pytest.mark.parametrize("start", [unfinished(b"half"), raw("HTTP/1.1 200 OK\r\n\r\nhalf")],
                         ids=["chunks", "close"])
def test_a_body_that_the_close_delimits_is_reset_when_retryd_is_killed(start_pair, start):
    sidecar, service = start_pair()
    service.plays(sequence(start, stall()))
    client = sidecar.connect().send_request(version="HTTP/1.0")
    client.read_head()
    assert client.read(4) == b"half"
    sidecar.signal(signal.SIGKILL)
    sidecar.wait()
    with pytest.raises(ConnectionResetError):
        client.read_to_end()


@pytest.mark.parametrize("size", [5, 100 * KIB, 4 * MIB])
def test_one_that_is_whole_ends_in_order_for_a_reader_that_is_late(sidecar, upstream, size):
    upstream.plays(chunked(noise(size)))
    client = sidecar.connect().send_request(version="HTTP/1.0")
    response = client.read_head()
    time.sleep(0.2)
    assert client.read_body(response, until_close=True).body == noise(size)
