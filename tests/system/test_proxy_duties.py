"""Max-Forwards, Date, 426 and TCP keep-alive."""

import os
import time
from email.utils import format_datetime, parsedate_to_datetime

import pytest
from harness.transports import connections_of, over, soon

from harness import reply, request_bytes, reset, stall

pytest_plugins = ["harness.transports"]

KEEP_ALIVE_TIMER = 2


def assert_is_dated(response):
    date = response.field("Date")
    assert date is not None and format_datetime(parsedate_to_datetime(date), usegmt=True) == date
    assert abs(parsedate_to_datetime(date).timestamp() - time.time()) < 60


@pytest.mark.parametrize("method, target", [("TRACE", "/"), ("OPTIONS", "/"), ("OPTIONS", "*")])
def test_max_forwards_0_is_answered_here(sidecar, upstream, method, target):
    response = sidecar.request(method, target, None, {"max-forwards": 0})
    assert (response.status, upstream.received) == (200, [])
    assert_is_dated(response)


def test_the_answer_to_trace_reflects_the_head_without_credentials(sidecar):
    response = sidecar.request("TRACE", "/a?b", None, {
        "Max-Forwards": 0, "X-Note": "hello", "authorization": "secret", "Cookie": "secret"})
    assert response.field("Content-Type") == "message/http"
    assert response.body.startswith(b"TRACE /a?b HTTP/1.1\r\n")
    assert b"\r\nX-Note: hello\r\n" in response.body and b"secret" not in response.body


def test_the_body_of_a_request_that_is_answered_here_is_never_a_request(sidecar, upstream):
    client = sidecar.connect()
    client.send_request("OPTIONS", "/", request_bytes("GET", "/hidden"), {"Max-Forwards": 0})
    client.half_close()
    assert client.read_response().status == 200
    assert client.has_ended() and upstream.received == []


@pytest.mark.parametrize("method, given, sent", [
    ("TRACE", "1", "0"), ("OPTIONS", "10", "9"), ("GET", "0", "0"), ("PUT", "5", "5")])
def test_max_forwards_falls_by_one_however_many_attempts(sidecar, upstream, method, given, sent):
    upstream.plays(reply(503), reply(200))
    assert sidecar.request(method, "/", None, {"Max-Forwards": given}).attempts == 2
    assert [request.field("Max-Forwards") for request in upstream.received] == [sent] * 2


def test_a_huge_max_forwards_does_not_wrap_round(sidecar, upstream):
    assert sidecar.request("OPTIONS", "/", None, {"Max-Forwards": 1 << 64}).status == 200
    [request] = upstream.received
    assert 0 < request.number("Max-Forwards") <= 1 << 64


def test_own_responses_have_a_date_whatever_the_time_zone(start_sidecar, upstream):
    sidecar = start_sidecar({"breaker.failures": "off"}, env={"TZ": "XXX-9"})
    upstream.plays(reset(), stall())
    responses = [sidecar.post(), sidecar.get("/", {"Retryd-Deadline-Ms": 50}),
                 sidecar.get("/", {"Content-Length": "x"}), sidecar.request("CONNECT", "a:1")]
    upstream.close()
    responses.append(sidecar.get())
    assert [response.status for response in responses] == [502, 504, 400, 501, 503]
    for response in responses:
        assert_is_dated(response)


@pytest.mark.parametrize("dates", [[], ["Sun, 06 Nov 1994 08:49:37 GMT"]], ids=["none", "old"])
@pytest.mark.parametrize("status", [200, 503])
def test_the_date_of_the_service_is_left_alone(sidecar, upstream, status, dates):
    upstream.plays(reply(status, b"", [("Date", date) for date in dates]), reset())
    assert sidecar.get().values("Date") == dates


@pytest.mark.parametrize("fields, options", [({}, {"upgrade"}),
                                             ({"Connection": "close"}, {"upgrade", "close"})])
def test_426_keeps_its_offer(sidecar, upstream, fields, options):
    upstream.plays(reply(426, b"", {"Upgrade": "websocket", "Connection": "Upgrade"}))
    response = sidecar.get("/", fields)
    assert (response.status, response.field("Upgrade")) == (426, "websocket")
    assert set(" ".join(response.values("Connection")).lower().replace(",", " ").split()) == options


@over("tcp", "tls", "workers")
def test_both_legs_have_tcp_keep_alive(start_pair):
    def timed_legs():
        legs = [each for each in connections_of(sidecar, service) if each.timer == KEEP_ALIVE_TIMER]
        return len(legs) == 2 and legs

    sidecar, service = start_pair()
    assert sidecar.connect().get().status == 200
    for leg in soon(timed_legs, "a keep-alive timer on each leg"):
        assert 45 < leg.ticks / os.sysconf("SC_CLK_TCK") <= 61
