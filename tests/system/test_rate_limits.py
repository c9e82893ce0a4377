"""What outside APIs say about retrying, and the pause that a route's requests share."""

import pytest

from harness import Gate, reply
from harness.legs import named, respond
from harness.outages import by_target, numbered
from harness.programs import SCRIPTS, run

pytest_plugins = ["harness.legs"]

PAUSING = "[retry]\nrejected = 429\n[route api]\npath = /api\nshared_pause = on\n"


def limited(seconds):
    return reply(429, fields={"Retry-After": seconds})


@pytest.mark.parametrize("legs", ["1-1", "2-2"], indirect=True)
@pytest.mark.parametrize("fields", [
    {"retry-after-ms": 250}, {"retry-after-ms": "250.5"}, {"Retry-After": "0.25"},
    {"Retry-After": 3600, "retry-after-ms": 250}, {"retry-after-ms": "soon", "Retry-After": "0.25"},
], ids=str)
def test_a_wait_of_less_than_a_second(start_sidecar, legs, fields):
    service = legs.start_service().plays(respond(429, fields), respond(200))
    sidecar = start_sidecar({"retry.rejected": 429, "upstream.protocol": legs.protocol}, to=service)
    assert legs.get(sidecar).status == 200
    first, second = service.received
    assert second.at - first.at >= 0.245


def test_milliseconds_past_the_deadline_are_relayed_at_once(sidecar, upstream):
    for value in "3600000", "9" * 25, "9" * 25 + ".9":
        upstream.plays(reply(503, fields={"retry-after-ms": value, "Retry-After": 0}))
        response = sidecar.get()
        assert (response.stop, response.field("retry-after-ms")) == ("retry_after", value)


@pytest.mark.parametrize("name", ["X-Should-Retry", "Stripe-Should-Retry"])
def test_should_retry_true_makes_an_error_a_failure(start_sidecar, upstream, name):
    sidecar = start_sidecar({"retry.idempotency_key": "on"})
    for status, fields, attempts in (409, {"Idempotency-Key": "a"}, 2), (409, {}, 1), (
            200, {"Idempotency-Key": "b"}, 1):
        upstream.plays(reply(status, fields={name: "true"}), reply(201))
        assert sidecar.post("/", b"5 EUR", fields).attempts == attempts


def test_the_openai_sdk_does_not_multiply_the_attempts(start_sidecar, upstream):
    slow_down = reply(429, b"{}", {"retry-after-ms": 20, "X-Should-Retry": "true"})
    done = reply(200, b'{"id": "done"}', {"Content-Type": "application/json"})
    upstream.plays(slow_down, slow_down, done, slow_down)
    sidecar = start_sidecar(to=None, ini=named(
        "openai", upstream, "path = /openai\nstrip_path = on\nrejected = 429\nbackoff.base = 4ms"))
    output = run("node", SCRIPTS / "openai_client.js", sidecar.url, "/openai/brief", "/openai/long")
    assert output.split() == [b"done", b"RateLimitError"]
    assert upstream.targets == ["/brief/chat/completions"] * 3 + ["/long/chat/completions"] * 4


def test_a_shared_pause_holds_the_route_and_one_goes_first(start_observed, upstream):
    gate = Gate()
    upstream.plays(limited(2), by_target({"/other": reply(200)}, gate.then(reply(200))))
    sidecar = start_observed(ini=PAUSING)
    assert sidecar.get("/api", {"Retryd-Deadline-Ms": 1900}).stop == "retry_after"
    others = [sidecar.connect().send_request("POST", "/api" + each, b"a") for each in numbered(8)]
    sidecar.admin.when("waiting_requests", 8)
    assert sidecar.get("/other").status == 200
    gate.wait_for(1)
    assert others[0].is_silent(0.2) and gate.arrived == 1
    gate.release()
    assert [client.read_response().attempts for client in others] == [1] * 8
    limit, _, *later = upstream.received
    assert len(later) == 8 and later[0].at - limit.at >= 1.99


def test_a_request_that_cannot_wait_out_the_pause_gets_one_try(start_sidecar, upstream):
    upstream.plays(limited(3600))
    sidecar = start_sidecar(ini=PAUSING)
    assert [sidecar.get("/api").status for _ in range(2)] == [429, 429]
    assert len(upstream.received) == 2


def test_by_default_no_pause_is_shared(start_sidecar, upstream):
    upstream.plays(limited(20), reply(200))
    sidecar = start_sidecar({"retry.rejected": 429})
    first = sidecar.connect().send_request("GET", "/")
    upstream.wait_for(1)
    assert first.is_silent() and sidecar.get().status == 200 and first.is_silent(0)
