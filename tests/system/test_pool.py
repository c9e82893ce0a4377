"""Keep-alive connections to the service. Each worker has its own pool, so these tests use one."""

import time

import pytest

from harness import (Gate, chunked, close, echo, in_background, in_parallel, reply, reset, sequence,
                     wait_until)

ONE_POOL = {"listen.workers": 1}
LONG_DELAY = {**ONE_POOL, "backoff.jitter": "none", "backoff.base": "10m", "backoff.max": "10m",
              "retry.deadline": "1h"}


@pytest.fixture
def sidecar(start_sidecar):
    return start_sidecar(ONE_POOL)


def fill_pool(sidecar, upstream, count):
    gate = Gate()
    upstream.plays(gate.then(reply(200)))
    requests = in_background(in_parallel, count, lambda _: sidecar.get())
    gate.wait_for(count)
    gate.release()
    requests.result()


def test_one_connection_serves_one_client_after_another(sidecar, upstream):
    upstream.plays(reply(200, b"a"), chunked(b"b"), reply(204), reply(404), reply(503), reply(200))
    assert [sidecar.get().status for _ in range(5)] == [200, 200, 204, 404, 200]
    assert len(upstream.connections) == 1


def test_a_client_that_asks_for_a_close_does_not_cost_the_pooled_connection(sidecar, upstream):
    sidecar.get("/", {"Connection": "close"})
    sidecar.request("GET", version="HTTP/1.0")
    sidecar.get()
    assert len(upstream.connections) == 1


def test_the_pool_grows_to_the_concurrency_and_stays(sidecar, upstream):
    fill_pool(sidecar, upstream, 20)
    fill_pool(sidecar, upstream, 20)
    assert len(upstream.connections) == 20


@pytest.mark.parametrize("answer", [reply(200, b"", {"Connection": "Close"}),
                                    reply(200, b"", {"Connection": "x-a, close"}),
                                    reply(200, version="HTTP/1.0")],
                         ids=["close", "in a list", "HTTP/1.0"])
def test_a_connection_that_the_service_means_to_close_is_not_reused(sidecar, upstream, answer):
    upstream.plays(answer)
    client = sidecar.connect()
    assert [client.post().status, client.post().status] == [200, 200]
    assert len(upstream.connections) == 2


def test_a_pooled_connection_is_watched_for_closing(sidecar, upstream):
    idle = sidecar.descriptors()
    sidecar.get()
    upstream.hang_up()
    wait_until(lambda: sidecar.descriptors() == idle, "the pooled connection to be closed")
    response = sidecar.post()
    assert (response.status, response.attempts) == (200, 1)


@pytest.mark.parametrize("failure", [close(), reset()], ids=["close", "reset"])
def test_a_stale_connection_is_replaced_at_once_by_a_new_one(start_sidecar, upstream, failure):
    sidecar = start_sidecar(LONG_DELAY)
    fill_pool(sidecar, upstream, 3)
    upstream.plays(failure, reply(200))
    response = sidecar.get()
    assert (response.status, response.attempts) == (200, 2)
    assert upstream.received[-1].connection is upstream.connections[3]


@pytest.mark.parametrize("settings, stop", [({"retry.max_attempts": 1}, "attempts"),
                                            ({"budget.min_per_second": 0}, "budget")])
def test_that_retry_still_costs_an_attempt_and_a_token(start_sidecar, upstream, settings, stop):
    sidecar = start_sidecar({**ONE_POOL, **settings})
    upstream.plays(reply(200), close(), reply(200))
    sidecar.get()
    response = sidecar.get()
    assert (response.status, response.stop) == (502, stop)


def test_the_failure_of_a_new_connection_waits_for_its_delay(start_sidecar, upstream):
    upstream.plays(close(), reply(200))
    client = start_sidecar(LONG_DELAY).connect().send_request()
    upstream.wait_for(1)
    assert client.is_silent(0.2)
    assert len(upstream.received) == 1


def test_a_post_sent_on_a_stale_connection_is_not_repeated(sidecar, upstream):
    upstream.plays(reply(200), close(), reply(200))
    sidecar.get()
    response = sidecar.post("/charge", b"5 EUR")
    assert (response.status, response.stop) == (502, "not_idempotent")
    assert upstream.targets == ["/", "/charge"]


def test_a_post_reuses_a_fresh_connection(sidecar, upstream):
    client = sidecar.connect()
    for _ in range(10):
        client.post()
    assert len(upstream.connections) < 5


@pytest.mark.parametrize("method, connections", [("GET", 1), ("POST", 2)])
def test_only_a_repeatable_request_takes_a_connection_idle_for_1_s(sidecar, upstream, method,
                                                                   connections):
    sidecar.get()
    time.sleep(1.1)
    assert sidecar.request(method).status == 200
    assert len(upstream.connections) == connections


def test_requests_that_come_as_the_service_closes_idle_connections_do_not_fail(sidecar, upstream):
    """The race at its worst: a connection idle for 2 s closes just as the next request arrives."""
    def close_if_idle(connection, request):
        earlier = [each.at for each in upstream.received[:-1] if each.connection is connection]
        step = close() if earlier and request.at - earlier[-1] >= 2 else echo()
        step(connection, request)

    upstream.plays(close_if_idle)
    assert sidecar.get().status == 200
    for method in ("GET", "POST"):
        time.sleep(2)
        assert sidecar.request(method).status == 200


def test_a_service_that_closes_after_every_answer_fails_no_get(start_sidecar, upstream):
    upstream.plays(sequence(echo(), close()))
    client = start_sidecar({"budget.ratio": "off"}).connect()
    for index in range(50):
        assert client.get(f"/{index}").body == f"/{index}".encode()


def test_every_address_of_a_name_is_tried(start_sidecar, upstream):
    """localhost is ::1 as well as 127.0.0.1 on most machines, and only the latter listens."""
    sidecar = start_sidecar({"retry.max_attempts": 1, "breaker.failures": "off"},
                            to=f"http://localhost:{upstream.port}")
    assert sidecar.post().status == 200


@pytest.mark.parametrize("method, body, status, connections", [
    ("POST", b"body", 200, 1), ("PUT", b"body", 201, 1), ("POST", b"", 400, 1),
    ("POST", b"body", 302, 2), ("POST", b"body", 400, 2), ("POST", b"body", 503, 2),
    *[(method, b"body", 200, 2) for method in ("GET", "HEAD", "DELETE", "OPTIONS", "TRACE")]])
def test_a_connection_on_which_a_body_may_lie_unread_is_not_reused(sidecar, upstream, method, body,
                                                                   status, connections):
    upstream.plays(reply(status), reply(200))
    client = sidecar.connect()
    assert client.request(method, "/", body).status == status
    assert client.get().attempts == 1
    assert len(upstream.connections) == connections


@pytest.mark.parametrize("credentials, status, connections", [
    ("NTLM dG9rZW4=", 200, 2), ("negotiate dG9rZW4=", 403, 2),
    ("NTLM dG9rZW4=", 401, 2), ("Bearer NTLM", 200, 1)])
def test_a_connection_that_one_client_logged_in_serves_no_other(sidecar, upstream, credentials,
                                                                status, connections):
    upstream.plays(reply(status), reply(200))
    assert sidecar.get("/", {"Authorization": credentials}).status == status
    assert sidecar.get().status == 200
    assert upstream.received[0].field("Authorization") == credentials
    assert len(upstream.connections) == connections
