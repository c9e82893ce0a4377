"""Several endpoints, and Unix sockets on both legs."""

import os
import signal
import socket
import time

import pytest

from harness import MIB, echo, reply, stall, wait_until
from harness.outages import Traffic, by_target, send_all, statuses


@pytest.fixture
def pair(start_upstream):
    return [start_upstream(), start_upstream()]


@pytest.fixture
def socket_path(tmp_path_factory):
    return str(tmp_path_factory.mktemp("unix") / "retryd")


def test_equal_endpoints_get_equal_shares(start_sidecar, pair):
    client = start_sidecar(to=pair).connect()
    for _ in range(200):
        client.get()
    assert all(80 <= len(each.received) <= 120 for each in pair)


def test_a_retry_prefers_an_endpoint_not_yet_tried(start_sidecar, start_upstream):
    services = [start_upstream().plays(reply(503)) for _ in range(3)]
    sidecar = start_sidecar({"retry.max_attempts": 3, "breaker.failures": "off"}, to=services)
    targets = [f"/{number}" for number in range(12)]
    assert statuses(send_all(sidecar, targets)) == [503] * 12
    assert [sorted(each.targets) for each in services] == [sorted(targets)] * 3


def test_a_post_passes_over_a_closed_port(start_sidecar, pair):
    pair[0].close()
    sidecar = start_sidecar({"breaker.max_wait": "60s"}, to=pair)
    assert [sidecar.post().status for _ in range(6)] == [200] * 6
    assert len(pair[1].received) == 6


def test_a_sent_post_does_not_go_to_the_other_endpoint(start_sidecar, pair):
    for service in pair:
        service.plays(reply(503))
    assert start_sidecar(to=pair).post().stop == "not_idempotent"
    assert sum(len(each.received) for each in pair) == 1


@pytest.mark.parametrize("victim", [0, 1])
def test_killing_either_under_load_fails_nothing(start_sidecar, pair, victim):
    with Traffic(start_sidecar(to=pair), ["GET", "GET", "PUT", "DELETE"]) as traffic:
        traffic.wait_for_more(40)
        pair[victim].close()
        traffic.wait_for_more(100)
        served = len(pair[victim].received)
        pair[victim].open()
        pair[victim].wait_for(served + 20)
    assert traffic.failures == {}


def test_a_failing_endpoint_is_avoided_until_it_recovers(start_sidecar, pair):
    sick, _ = pair
    sick.plays(reply(503))
    sidecar = start_sidecar({"backoff.base": "50ms", "breaker.failures": 3,
                             "breaker.max_wait": "2s"},
                            to=pair)
    client = sidecar.connect()
    assert {client.get().status for _ in range(100)} == {200}
    assert len(sick.received) < 25
    served = len(sick.plays(reply(200)).received)
    wait_until(lambda: client.get() and len(sick.received) >= served + 10, "traffic to return")


def leave_after_a_while(sidecar):
    with sidecar.connect().send_request() as client:
        if client.is_silent(0.4):
            client.reset()


def ask_for_a_short_deadline(sidecar):
    sidecar.get("/", {"Retryd-Deadline-Ms": 400})


@pytest.mark.parametrize("ask", [leave_after_a_while, ask_for_a_short_deadline])
def test_a_hung_endpoint_gets_almost_nothing(start_sidecar, pair, ask):
    pair[0].plays(stall())
    sidecar = start_sidecar(to=pair)
    for _ in range(150):
        ask(sidecar)
    assert 3 <= len(pair[0].received) <= 7


def test_one_endpoints_retry_after_does_not_delay_a_retry_at_another(start_sidecar, pair):
    pair[0].plays(reply(503, fields={"Retry-After": 120}))
    sidecar = start_sidecar(to=pair)
    assert [sidecar.get().status for _ in range(6)] == [200] * 6
    assert pair[0].received


def test_endpoints_that_one_path_ejected_are_soon_back(start_sidecar, start_upstream):
    services = [start_upstream().plays(by_target({"/bug": reply(500)})) for _ in range(3)]
    client = start_sidecar(to=services).connect()
    assert {client.post("/bug").status for _ in range(60)} == {500}
    time.sleep(0.3)
    assert {client.get().status for _ in range(30)} == {200}
    assert all("/" in each.targets for each in services)


@pytest.mark.parametrize("first_back", [0, 1])
def test_when_all_are_down_requests_wait_for_any(start_sidecar, pair, first_back):
    for service in pair:
        service.close()
    clients = send_all(start_sidecar({"breaker.max_wait": "60s"}, to=pair), ["/"] * 6, "POST")
    assert clients[0].is_silent()
    pair[first_back].open()
    assert statuses(clients) == [200] * 6


def test_unix_sockets_on_both_legs(start_sidecar, start_upstream, socket_path):
    service = start_upstream(unix=True).plays(reply(503), echo())
    body = os.urandom(MIB)
    response = start_sidecar(to=service, address=socket_path).put("/", body)
    assert (response.status, response.attempts, response.body == body) == (200, 2, True)
    assert service.received[0].field("Host") == "service.test"


@pytest.mark.parametrize("left_behind", [False, True], ids=["file gone", "file left behind"])
def test_a_post_waits_for_a_unix_socket(start_sidecar, start_upstream, left_behind):
    service = start_upstream(unix=True)
    service.close()
    if left_behind:
        with socket.socket(socket.AF_UNIX) as stale:
            stale.bind(service.address)
    clients = send_all(start_sidecar({"breaker.max_wait": "60s"}, to=service), ["/"], "POST")
    assert clients[0].is_silent()
    if left_behind:
        os.unlink(service.address)
    service.open()
    assert (statuses(clients), len(service.received)) == ([200], 1)


def test_unix_and_tcp_endpoints_mix(start_sidecar, start_upstream):
    services = [start_upstream(unix=True), start_upstream()]
    client = start_sidecar(to=services).connect()
    assert [client.get().status for _ in range(4)] == [200] * 4
    assert [len(each.received) for each in services] == [2, 2]


def test_it_listens_again_where_it_crashed(start_sidecar, socket_path):
    crashed = start_sidecar(address=socket_path)
    crashed.signal(signal.SIGKILL)
    crashed.wait()
    assert start_sidecar(address=socket_path).get().status == 200


def test_it_does_not_take_a_live_socket(start_sidecar, socket_path):
    first = start_sidecar(address=socket_path)
    assert start_sidecar(address=socket_path, wait=False).wait() == 1
    assert first.get().status == 200


def test_it_does_not_replace_an_ordinary_file(start_sidecar, socket_path):
    with open(socket_path, "w") as file:
        file.write("precious")
    assert start_sidecar(address=socket_path, wait=False).wait() == 1
    with open(socket_path) as file:
        assert file.read() == "precious"
