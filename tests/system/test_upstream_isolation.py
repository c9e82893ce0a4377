"""An upstream that is down takes nothing from the others, and a reload keeps each one's state."""

import pytest

from harness import KIB, Gate, echo, reply, wait_until
from harness.bulk import noise
from harness.legs import named
from harness.observed import logged, reload

pytest_plugins = ["harness.legs"]

FEW_TOKENS = ("[backoff]\nbase = 4ms\n[breaker]\nfailures = off\n"
              "[budget]\nratio = 0%\nmin_per_second = 1\nwindow = 5s\n")


@pytest.fixture
def bad(start_upstream):
    return start_upstream().plays(reply(503))


def spend_tokens(sidecar, target):
    wait_until(lambda: sidecar.get(target).stop == "budget", "the budget to run out")


def test_each_has_its_own_budget(start_sidecar, bad, upstream):
    sidecar = start_sidecar(ini=FEW_TOKENS + named("bad", bad))
    spend_tokens(sidecar, "/bad")
    upstream.plays(reply(503), reply(503), reply(503), reply(200))
    assert sidecar.get().status == 200


def test_routes_to_one_upstream_share_its_budget(start_sidecar, bad):
    sidecar = start_sidecar(ini=FEW_TOKENS + named("bad", bad)
                            + "[route also]\npath = /also\nupstream = bad\n")
    spend_tokens(sidecar, "/bad")
    assert sidecar.get("/also").stop == "budget"


def open_breakers(sidecar):
    return set(sidecar.admin.metrics().by("breaker_state", "upstream"))


def test_a_reload_keeps_a_budget_by_name(start_observed, bad):
    sidecar = start_observed(ini=FEW_TOKENS + named("bad", bad))
    spend_tokens(sidecar, "/bad")
    assert reload(sidecar, FEW_TOKENS + named("added", bad) + named("bad", bad))
    assert (sidecar.get("/bad").stop, sidecar.get("/added").stop) == ("budget", "attempts")


def test_a_reload_keeps_a_breaker_by_name(start_observed, bad):
    bad.close()
    rules = "breaker.failures = 1"
    sidecar = start_observed(ini=named("bad", bad, rules=rules))
    sidecar.get("/bad", {"Retryd-Deadline-Ms": 300})
    assert open_breakers(sidecar) == {"bad"}
    assert reload(sidecar, named("added", bad, rules=rules) + named("bad", bad, rules=rules))
    assert open_breakers(sidecar) == {"bad"}
    sidecar.wait_for_stderr("; upstream: bad")


def test_a_request_outlives_the_removal_of_its_upstream(start_observed, bad, upstream):
    bad.close()
    sidecar = start_observed(ini=named("bad", bad, rules="breaker.failures = 1"))
    client = sidecar.connect().send_request("GET", "/bad")
    sidecar.admin.when("waiting_requests", 1, upstream="bad")
    assert reload(sidecar, "")
    bad.plays(reply(200, b"back")).open()
    assert client.read_response().body == b"back"
    assert (sidecar.get("/bad").status, upstream.targets) == (200, ["/bad"])


@pytest.mark.parametrize("version", [1, 2])
def test_one_upstream_gets_half_of_the_slots(start_sidecar, bad, connect, version):
    gate = Gate()
    bad.plays(gate.then(reply(200)))
    sidecar = start_sidecar({"limits.max_connections": 20}, ini=named("bad", bad))
    multiplexed = connect(sidecar)
    for _ in range(2):  # the second round shows that the slots came back
        before, readers = gate.arrived, []
        for count in range(1, 11):
            readers.append(multiplexed.start("GET", "/bad").read_whole if version == 2
                           else sidecar.connect().send_request("GET", "/bad"))
            gate.wait_for(before + count)
        refused = multiplexed.get("/bad")
        assert (refused.status, refused.error) == (503, "connection_limit_reached")
        assert multiplexed.get("/").status == 200
        gate.release(10)
        for reader in readers:
            if version == 2:
                assert reader().status == 200
            else:
                with reader:
                    assert reader.read_response().status == 200
    assert logged(sidecar, 1)[0]["error"] == "upstream_full"


def test_a_lone_upstream_gets_all_of_the_slots(start_sidecar, bad, connect):
    gate = Gate()
    bad.plays(gate.then(reply(200)))
    client = connect(start_sidecar({"limits.max_connections": 20}, to=None, ini=named("bad", bad)))
    streams = [client.start("GET", "/bad") for _ in range(15)]
    gate.wait_for(15)
    gate.release()
    assert {stream.read_whole().status for stream in streams} == {200}


def test_one_upstream_gets_half_of_the_memory(start_observed, bad, upstream):
    gate, body = Gate(), noise(500 * KIB)
    bad.plays(gate.then(echo()))
    sidecar = start_observed({"limits.max_buffered": "4MiB"}, ini=named("bad", bad))
    clients = []
    for count in range(1, 11):
        clients.append(sidecar.connect().send_request("PUT", "/bad", body))
        gate.wait_for(count)
    upstream.plays(reply(503), echo())
    response = sidecar.put("/", body)
    assert (response.attempts, response.body) == (2, body)
    gate.release()
    assert all(client.read_response().body == body for client in clients)
