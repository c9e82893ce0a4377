"""gRPC, frame by frame: what is a failure, what commits, and what retryd says by itself."""

import collections
import time

import pytest

from harness import KIB, Gate, early, pause, sequence
from harness.bulk import noise
from harness.http2 import (ABORTED, DEADLINE_EXCEEDED, GRPC_HEAD, INTERNAL, NOT_FOUND, OK, READ,
                           RESOURCE_EXHAUSTED, UNAVAILABLE, WRITE, answer, go_away_below,
                           grpc_answer, grpc_end, grpc_head, hang_up, mirror, rst, silence,
                           trailers_only)
from harness.observed import logged
from harness.outages import by_attempt
from support.http2 import GRPC, Error, Frame, grpc_message

pytest_plugins = ["harness.http2"]

FINE, DOWN = grpc_answer(b"fine"), trailers_only(UNAVAILABLE)
MIRROR = early(grpc_head(), mirror, grpc_end())
PUSHBACK = "grpc-retry-pushback-ms"
SECONDS = {"H": 3600, "M": 60, "S": 1, "m": 1e-3, "u": 1e-6, "n": 1e-9}


def outcome(response):
    return response.grpc_status, response.attempts, response.stop


def timeout_of(request):
    value = request.field("grpc-timeout")
    assert len(value) <= 9
    return int(value[:-1]) * SECONDS[value[-1]]


def test_a_call_passes_through(start_grpc, service):
    service.plays(sequence(grpc_head(b"a", b"b"), grpc_end(OK, {"x-cost-bin": "AAE"})))
    response = start_grpc().client.call(fields={"x-key-bin": "AAI", "grpc-encoding": "gzip"})
    assert response.body == grpc_message(b"a") + grpc_message(b"b")
    assert response.trailers == [("grpc-status", "0"), ("x-cost-bin", "AAE")]
    request, = service.received
    assert request.body == grpc_message(b"ask")
    assert [request.field(name) for name in ("te", "x-key-bin", "grpc-encoding")] == [
        "trailers", "AAI", "gzip"]
    assert [request.field(name) for name in (
        "grpc-timeout", "retryd-deadline-ms", "grpc-previous-rpc-attempts")] == [None] * 3


def test_a_call_with_no_message_ends_with_data(start_grpc, service):
    service.plays(FINE)
    client = start_grpc().client
    assert client.request("POST", WRITE, b"", GRPC).grpc_status == OK
    assert service.received[0].stream.frames[:2] == [Frame.HEADERS, Frame.DATA]


@pytest.mark.parametrize("target, status, attempts", [
    (WRITE, NOT_FOUND, 1), (WRITE, UNAVAILABLE, 1), (READ, UNAVAILABLE, 4)])
def test_trailers_only_stays_one_frame(start_grpc, service, target, status, attempts):
    service.plays(trailers_only(status, {"grpc-message": "no%20luck"}))
    stream = start_grpc().client.start_call(target)
    response = stream.read_whole()
    assert (response.grpc_status, response.attempts) == (status, attempts)
    assert (stream.frames, response.field("grpc-message")) == ([Frame.HEADERS], "no%20luck")


def test_health_reflection_and_routes_are_repeatable(start_grpc, service):
    service.plays(by_attempt(DOWN, FINE))
    client = start_grpc().client
    for target in (READ, "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch",
                   "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
                   "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"):
        assert outcome(client.call(target)) == (OK, 2, None), target
    for target in WRITE, "/grpc.health.v1.HealthRecords/Delete":
        assert outcome(client.call(target)) == (UNAVAILABLE, 1, "not_idempotent"), target


def test_headers_and_then_unavailable_is_retried(start_grpc, service):
    service.plays(grpc_answer(status=UNAVAILABLE), FINE)
    response = start_grpc().client.call(READ)
    assert (outcome(response), response.body) == ((OK, 2, None), grpc_message(b"fine"))


@pytest.mark.parametrize("messages", [[], [b"a"]], ids=["headers", "a message"])
def test_whatever_is_relayed_commits(start_grpc, service, messages):
    gate = Gate()
    service.plays(sequence(grpc_head(*messages), gate, grpc_end(UNAVAILABLE)), FINE)
    stream = start_grpc().client.start_call(READ)
    stream.read_head()
    gate.release()
    assert (stream.read_whole().grpc_status, len(service.received)) == (UNAVAILABLE, 1)


def test_a_route_chooses_which_codes_are_failures(start_grpc, service):
    client = start_grpc(route="grpc_statuses = aborted, internal\n").client
    for status, attempts in (ABORTED, 4), (INTERNAL, 4), (UNAVAILABLE, 1), (NOT_FOUND, 1):
        service.plays(trailers_only(status))
        assert client.call(READ).attempts == attempts


def test_a_rejected_code_lets_any_call_go_again(start_grpc, service):
    service.plays(trailers_only(RESOURCE_EXHAUSTED), FINE)
    assert outcome(start_grpc({"retry.rejected": "resource_exhausted"}).client.call()) == (
        OK, 2, None)


def test_without_a_grpc_status_the_http_status_decides(start_grpc, service):
    service.plays(answer(503), answer(404))
    response = start_grpc().client.call(READ)
    assert (response.status, response.attempts) == (404, 2)


@pytest.mark.parametrize("status, retries", [(OK, 2), (NOT_FOUND, 2), (RESOURCE_EXHAUSTED, 0)])
def test_what_earns_budget(start_grpc, service, status, retries):
    service.plays(*[trailers_only(status)] * 10, DOWN)
    client = start_grpc({"budget.min_per_second": 0, "budget.window": "10m"}).client
    for _ in range(10):
        client.call()
    response = client.call(READ)
    assert (outcome(response), response.field(PUSHBACK)) == (
        (UNAVAILABLE, 1 + retries, "budget"), "-1")


def test_unavailable_opens_the_breaker(start_grpc, service):
    service.plays(DOWN)
    sidecar = start_grpc({"breaker.failures": 3})
    for _ in range(3):
        sidecar.client.call()
    sidecar.admin.when("breaker_state", 1)


def test_a_call_waits_out_an_unreachable_service(start_grpc, service):
    service.close()
    service.plays(MIRROR)
    stream = start_grpc().client.start_call(end=False)
    assert stream.is_silent(0.3)
    service.open()
    assert stream.read_body(8) == grpc_message(b"ask")
    assert (stream.send(b"", end=True).read_whole().grpc_status, len(service.received)) == (OK, 1)


@pytest.mark.parametrize("target", [READ, WRITE])
def test_a_two_way_stream_flows_while_its_request_is_open(start_grpc, service, target):
    service.plays(MIRROR)
    stream = start_grpc().client.start_call(target, None, end=False)
    assert stream.read_head().status == 200
    sent = b""
    for size in 1, 0, 200 * KIB, 3:
        sent += grpc_message(noise(size))
        assert stream.send(grpc_message(noise(size))).read_body(len(sent)) == sent
    assert stream.send(b"", end=True).read_whole().grpc_status == OK


@pytest.mark.parametrize("target, failure", [(READ, DOWN), (WRITE, go_away_below())],
                         ids=["retry", "resend"])
def test_a_retry_replays_the_record_and_goes_on_live(start_grpc, service, target, failure):
    first, second = grpc_message(noise(100 * KIB)), grpc_message(b"live")
    service.plays(early(lambda stream, _: stream.read_body(len(first)), failure), MIRROR)
    stream = start_grpc().client.start_call(target, None, end=False).send(first)
    stream.read_body(len(first))
    response = stream.send(second, end=True).read_whole()
    assert (response.grpc_status, response.body) == (OK, first + second)


def test_a_call_that_outgrows_its_record_is_not_retried(start_grpc, service):
    service.plays(DOWN)
    response = start_grpc({"limits.max_replay": "1KiB"}).client.call(READ, noise(100 * KIB))
    assert outcome(response) == (UNAVAILABLE, 1, "too_large")


def test_only_a_repeatable_call_whose_request_has_ended_is_hedged(start_grpc, service):
    service.plays(by_attempt(early(silence()), FINE))
    client = start_grpc({"hedge.after": "50ms"}).client
    unhedged = [client.start_call(WRITE), client.start_call(READ, end=False)]
    service.wait_for(2)
    assert outcome(client.call(READ)) == (OK, 2, None)
    assert all(stream.is_silent() for stream in unhedged)
    assert len(service.received) == 4


def test_calls_on_one_connection_are_balanced_one_by_one(start_grpc, start_service):
    services = [start_service().plays(FINE) for _ in range(2)]
    client = start_grpc(to=services).client
    assert {client.call().grpc_status for _ in range(40)} == {OK}
    assert min(len(each.received) for each in services) >= 8


def test_a_silent_watch_outlives_deadline_and_idle_timeout_and_draws_no_ping(start_grpc, service):
    service.plays(sequence(pause(0.9), grpc_head(b"a"), pause(0.6), grpc_end()))
    client = start_grpc({"retry.deadline": "400ms", "limits.idle_timeout": "400ms"}).client
    assert outcome(client.call(READ)) == (OK, 1, None)
    assert (service.sessions[0].pings, client.pings) == (0, 0)


def test_deadline_ends_retrying(start_grpc, service):
    service.plays(sequence(pause(0.5), DOWN), FINE)
    assert outcome(start_grpc({"retry.deadline": "400ms"}).client.call(READ)) == (
        UNAVAILABLE, 1, "deadline")


def test_attempt_timeout_cuts_an_attempt(start_grpc, service):
    service.plays(silence(), FINE)
    assert outcome(start_grpc({"retry.attempt_timeout": "500ms"}).client.call(READ)) == (
        OK, 2, None)


def test_each_attempt_carries_the_time_left(start_grpc, service):
    service.plays(sequence(pause(0.3), DOWN), FINE)
    client = start_grpc().client
    assert client.call(READ, fields={"grpc-timeout": "40S"}).grpc_status == OK
    client.call(fields={"grpc-timeout": "99999999H"})
    first, second, longest = map(timeout_of, service.received)
    assert 30 < second <= 39.7 and second < first <= 40 and longest > 86400


@pytest.mark.parametrize("step", [silence(), grpc_head(b"a")], ids=["silent", "committed"])
def test_grpc_timeout_runs_out(start_grpc, service, step):
    service.plays(step)
    response = start_grpc().client.call(READ, fields={"grpc-timeout": "500m"})
    assert response.grpc_status == DEADLINE_EXCEEDED
    assert service.wait_for().stream.wait_for_reset() == Error.CANCEL


def test_grpc_timeout_runs_out_during_an_outage(start_grpc, service):
    service.close()
    response = start_grpc().client.call(fields={"grpc-timeout": "300m"})
    assert response.grpc_status == DEADLINE_EXCEEDED, response


def test_pushback_sets_the_delay(start_grpc, service):
    service.plays(trailers_only(UNAVAILABLE, {PUSHBACK: 300}), FINE)
    assert start_grpc().client.call(READ).grpc_status == OK
    assert service.received[1].at - service.received[0].at >= 0.3


@pytest.mark.parametrize("value", ["-1", "soon"])
def test_negative_or_junk_pushback_means_stop(start_grpc, service, value):
    service.plays(trailers_only(UNAVAILABLE, {PUSHBACK: value}), FINE)
    response = start_grpc().client.call(READ)
    assert (response.grpc_status, response.attempts, response.field(PUSHBACK)) == (
        UNAVAILABLE, 1, value)


@pytest.mark.parametrize("failure", [
    DOWN, trailers_only(UNAVAILABLE, {PUSHBACK: 1}), grpc_answer(status=UNAVAILABLE), rst(),
], ids=["trailers only", "own pushback", "trailers", "reset"])
def test_the_clients_retries_do_not_multiply(start_grpc, service, failure):
    service.plays(failure)
    client = start_grpc({"retry.max_attempts": 3}).client
    response = client.call(READ, fields={"grpc-previous-rpc-attempts": 2})
    last_block = response.trailers or response.fields
    assert [value for name, value in last_block if name == PUSHBACK] == ["-1"]
    assert [each.number("grpc-previous-rpc-attempts") for each in service.received] == [2, 3, 4]
    assert client.call(WRITE).field(PUSHBACK) != "-1"


@pytest.mark.parametrize("settings, fields, step, status", [
    ({}, {}, hang_up(), UNAVAILABLE),
    ({"breaker.failures": "off"}, {}, None, UNAVAILABLE),
    ({"retry.attempt_timeout": "200ms"}, {}, silence(), DEADLINE_EXCEEDED),
    ({"limits.max_head": "1KiB"}, {"x-large": "a" * 1100}, FINE, RESOURCE_EXHAUSTED),
    ({}, {"host": "other.test"}, FINE, INTERNAL),
], ids=["502", "503", "504", "431", "400"])
def test_own_errors_are_trailers_only(start_grpc, service, settings, fields, step, status):
    if step:
        service.plays(step)
    else:
        service.close()
    stream = start_grpc(settings).client.start_call(message=None, fields=fields)
    response = stream.read_whole()
    assert (response.status, response.grpc_status, stream.frames[0]) == (200, status, Frame.HEADERS)
    assert (response.body, response.trailers) == (b"", [])
    assert response.field("content-type") == "application/grpc"
    assert response.error and response.field("grpc-message").isprintable()


@pytest.mark.parametrize("loss", [hang_up(), rst()], ids=["closed", "reset"])
@pytest.mark.parametrize("missing", [0, 1, 6], ids=["between", "in a message", "in a prefix"])
def test_a_service_lost_after_commit(start_grpc, service, loss, missing):
    data = (grpc_message(b"one") + grpc_message(b"two"))[:16 - missing]
    service.plays(lambda stream, _: stream.send_message(GRPC_HEAD, data, end=False))
    stream = start_grpc().client.start_call(READ)
    stream.read_body(len(data))
    loss(service.received[0].stream, None)
    if missing:
        assert (stream.wait_for_reset(), stream.message.complete) == (Error.INTERNAL_ERROR, False)
    else:
        assert stream.read_whole().grpc_status == UNAVAILABLE
    assert len(service.received) == 1


@pytest.mark.parametrize("step", [grpc_answer(b"a", status=NOT_FOUND), trailers_only(NOT_FOUND)],
                         ids=["trailers", "trailers only"])
def test_an_early_answer_is_relayed_and_then_the_stream_is_reset(start_grpc, service, step):
    service.plays(early(step, rst(Error.NO_ERROR)))
    stream = start_grpc().client.start_call(end=False)
    assert stream.wait_for_reset() == Error.NO_ERROR
    assert stream.read_whole().grpc_status == NOT_FOUND


def test_idle_timeout_cuts_a_stream_that_flow_control_blocks(start_grpc, service):
    service.plays(grpc_head(noise(1024 * KIB)))
    started = time.monotonic()
    stream = start_grpc({"limits.idle_timeout": "400ms"}).client.start_call(reads=False)
    assert stream.wait_for_reset() not in (Error.NO_ERROR, Error.REFUSED_STREAM)
    assert time.monotonic() - started >= 0.4
    service.received[0].stream.wait_for_reset()


def test_the_log_and_the_metrics_tell_the_grpc_status(start_grpc, service):
    service.plays(DOWN, FINE, grpc_answer(b"a", status=NOT_FOUND), DOWN)
    sidecar = start_grpc({"log.access": "all"})
    for target in READ, WRITE, WRITE:
        sidecar.client.call(target)
    lines = logged(sidecar, 3)
    expected = ["ok", "not_found", "unavailable"]
    assert [line["grpc_status"] for line in lines] == expected
    assert (lines[0]["route"], lines[0]["attempts"][0]["outcome"]) == ("read", "grpc_unavailable")
    assert sidecar.admin.when("grpc_requests_total", 3).by(
        "grpc_requests_total", "grpc_status") == collections.Counter(expected)
