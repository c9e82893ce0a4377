"""max_buffered, and memory after a burst."""

import zlib

import pytest
from harness import (CHUNKED, KIB, LAST_CHUNK, MIB, SANITIZED, Gate, chunk, in_background, reply,
                     request_bytes, reset, wait_until)
from harness.bulk import memory_grows_less_than, noise
from harness.limits import assert_others_are_served, to_all_but_bystanders
from harness.outages import by_attempt, by_target, statuses

pytest_plugins = ["harness.limits"]

WAITS_LONG = {"breaker.max_wait": "1m", "retry.deadline": "1m"}


def upload(body, is_chunked):
    if is_chunked:
        return request_bytes("PUT", "/", chunk(body) + LAST_CHUNK, [CHUNKED])
    return request_bytes("PUT", "/", body)


def refuse_with_checksum(connection, request):
    reply(503, str(zlib.crc32(request.body)))(connection, request)


def held_bytes(sidecar):
    return sidecar.admin.metrics().sum("held_bytes")


@pytest.mark.parametrize("is_chunked", [False, True], ids=["length", "chunked"])
def test_many_uploads_stay_within_max_buffered_and_small_ones_keep_their_retries(
        start_capped, upstream, is_chunked):
    """48 MiB against a limit of 8, and none of it complete while the small request runs."""
    limit, count, body = 8 * MIB, 24, noise(2 * MIB)
    sidecar = start_capped({"limits.max_buffered": "8MiB", "retry.max_attempts": 2,
                            "breaker.failures": "off"})
    upstream.plays(by_target({"/small": by_attempt(reply(503), reply(200))},
                             otherwise=refuse_with_checksum))
    data = upload(body, is_chunked)
    with memory_grows_less_than(limit + 8 * MIB, sidecar):
        clients = [sidecar.connect() for _ in range(count)]
        for sending in [in_background(client.send, data[:-10]) for client in clients]:
            sending.result()
        upstream.wait_for(count - limit // len(body))
        wait_until(lambda: held_bytes(sidecar) <= limit * 0.9, "streams to let go of their starts")
        small = sidecar.put("/small", noise(16 * KIB))
        for client in clients:
            client.send(data[-10:])
        responses = [client.read_response() for client in clients]
    assert (small.status, small.attempts) == (200, 2)
    assert {response.body for response in responses} == {b"%d" % zlib.crc32(body)}
    outcomes = [(response.stop, response.attempts) for response in responses]
    streamed = outcomes.count(("too_large", 1))
    assert streamed + outcomes.count(("attempts", 2)) == count
    assert streamed >= count - limit // len(body)
    sidecar.admin.when("stops_total", streamed, reason="too_large")
    sidecar.admin.when("held_bytes", 0)


def test_an_upload_counts_while_it_arrives_and_no_longer_once_its_client_has_left(
        start_capped, upstream):
    sidecar = start_capped({"limits.max_buffered": "4MiB"})
    upstream.plays(by_attempt(reply(503), reply(200)))
    arriving = sidecar.connect()
    arriving.send(upload(noise(2 * MIB), False)[:-1])
    wait_until(lambda: held_bytes(sidecar) >= 2 * MIB, "the upload to count")
    assert sidecar.put("/", noise(2 * MIB)).stop == "too_large"
    arriving.reset()
    sidecar.admin.when("held_bytes", 0)
    assert sidecar.put("/", noise(2 * MIB)).status == 200


def test_responses_that_are_kept_for_later_count(start_capped, upstream):
    limit, count, body = MIB, 40, noise(60 * KIB)
    gate = Gate()
    upstream.plays(to_all_but_bystanders(by_attempt(reply(503, body), gate.then(reset()))))
    sidecar = start_capped({"limits.max_buffered": "1MiB", "retry.max_attempts": 2,
                            "breaker.failures": "off"})
    clients = []
    for number in range(count):
        clients.append(sidecar.connect().send_request())
        wait_until(lambda: gate.arrived + sum(not each.is_silent(0) for each in clients) > number,
                   "a retry or an answer")
    assert limit * 3 / 4 <= held_bytes(sidecar) <= limit
    assert_others_are_served(sidecar)
    gate.release()
    responses = [client.read_response() for client in clients]
    assert {(response.status, response.body) for response in responses} == {(503, body)}
    assert {(each.stop, each.attempts) for each in responses} == {("attempts", 2), ("too_large", 1)}
    assert gate.arrived * len(body) <= limit
    sidecar.admin.when("held_bytes", 0)


def test_requests_that_wait_count_and_those_past_the_limit_wait_unread(start_capped, upstream):
    limit, count, body = 2 * MIB, 100, noise(256 * KIB)
    upstream.close()
    sidecar = start_capped({**WAITS_LONG, "limits.max_buffered": "2MiB"})
    data = upload(body, False)
    # Their bodies come to 25 MiB.
    with memory_grows_less_than(limit + count * 128 * KIB, sidecar):
        clients = [sidecar.connect() for _ in range(count)]
        sendings = [in_background(client.send, data) for client in clients]
        metrics = sidecar.admin.when("waiting_requests", count)
    assert limit / 2 <= metrics.sum("held_bytes") <= limit
    upstream.open()
    assert statuses(clients) == [200] * count
    assert [sending.result() for sending in sendings] == [None] * count
    assert [request.body == body for request in upstream.received] == [True] * count


def test_the_heads_of_requests_that_wait_count(start_capped, upstream):
    count, fields = 50, {"Cookie": "a" * 30 * KIB}
    upstream.close()
    sidecar = start_capped(WAITS_LONG)
    clients = [sidecar.connect().send_request(fields=fields) for _ in range(count)]
    assert sidecar.admin.when("waiting_requests", count).sum("held_bytes") >= count * 30 * KIB
    for client in clients:
        client.reset()
    sidecar.admin.when("held_bytes", 0)


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("count, size", [(16, 2 * MIB), (300, 100 * KIB)], ids=["large", "many"])
def test_memory_goes_back_after_a_burst(start_capped, upstream, workers, count, size):
    gate = Gate()
    sidecar = start_capped({"listen.workers": workers, "upstream.connect_timeout": "20s"})
    assert_others_are_served(sidecar)
    before, data = sidecar.resident_bytes(), upload(noise(size), False)
    upstream.plays(gate.then(reply(200)))
    clients = [sidecar.connect() for _ in range(count)]
    for client in clients:
        client.send(data)
    gate.wait_for(count)
    assert held_bytes(sidecar) >= count * size
    assert SANITIZED or sidecar.resident_bytes() > before + 24 * MIB
    gate.release()
    assert statuses(clients) == [200] * count
    sidecar.admin.when("held_bytes", 0)
    wait_until(lambda: SANITIZED or sidecar.resident_bytes() < before + 4 * MIB,
               "memory to go back")
