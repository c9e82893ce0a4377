"""A FIN that comes well after the request means that the client has left."""

import contextlib
import time

import pytest
from harness.transports import (
    LATE, assert_ends, first_log_line, impatient, over, send_with_fin, soon)

from harness import KIB, close, echo, pause, reply, request_bytes, sequence, stall, unfinished
from harness.outages import by_target

pytest_plugins = ["harness.transports"]


def leave_late(client):
    time.sleep(LATE)
    client.close()


@pytest.mark.parametrize("max_replay", ["64MiB", "1KiB"], ids=["held", "streamed"])
def test_it_cancels_a_slow_post(start_pair, max_replay):
    sidecar, service = start_pair({"limits.max_replay": max_replay})
    service.plays(stall())
    client = sidecar.connect().send_request("POST", "/", b"x" * 4 * KIB)
    request = service.wait_for(1)
    if sidecar.tls:
        # A close with the session tickets unread would be a reset.
        client.socket.settimeout(0.1)
        with pytest.raises(TimeoutError):
            client.read_some()
    leave_late(client)
    assert_ends(request.connection)
    line = first_log_line(sidecar)
    assert (line["status"], line["stop"], line.get("cut", False)) == (0, "client_closed", False)
    sidecar.admin.when("connections", 0, side="client")
    sidecar.admin.when("held_bytes", 0)


@pytest.mark.parametrize("count", [1, 3], ids=["alone", "pipelined"])
def test_it_gets_no_response(sidecar, upstream, count):
    upstream.plays(stall())
    client = impatient(sidecar)
    client.send(request_bytes() * count)
    upstream.wait_for(1)
    time.sleep(LATE)
    client.half_close()
    with contextlib.suppress(ConnectionResetError):
        assert client.has_ended()
    assert_ends(upstream.connections[0])
    assert len(upstream.received) == 1


@pytest.mark.parametrize("start", [unfinished(b"a"), reply(200, b"a", {"Content-Length": 1 << 20})],
                         ids=["chunks", "length"])
def test_it_cancels_a_response_that_has_gone_quiet(start_pair, start):
    sidecar, service = start_pair()
    service.plays(sequence(start, stall()))
    client = sidecar.connect().send_request()
    assert next(client.body_pieces(client.read_head())) == b"a"
    leave_late(client)
    assert_ends(service.connections[0])
    line = first_log_line(sidecar)
    assert (line["status"], line.get("stop"), line["cut"]) == (200, "client_closed", True)


@over("tls")
def test_close_notify_counts_as_one(start_pair):
    sidecar, service = start_pair()
    service.plays(stall())
    client = sidecar.connect().send_request()
    service.wait_for(1)
    time.sleep(LATE)
    client.socket.setblocking(False)
    with contextlib.suppress(OSError):
        client.socket.unwrap()
    assert_ends(service.connections[0])
    assert first_log_line(sidecar)["stop"] == "client_closed"


def test_it_cancels_a_hedge_too(start_sidecar, upstream):
    upstream.plays(stall())
    client = start_sidecar({"hedge.after": "10ms"}).connect().send_request()
    upstream.wait_for(2)
    leave_late(client)
    for connection in upstream.connections:
        assert_ends(connection)


def test_it_frees_the_token_of_a_retry(start_observed, upstream):
    upstream.plays(reply(503))
    sidecar = start_observed({"backoff.jitter": "none", "backoff.base": "20s"})
    tokens = sidecar.admin.metrics().sum("budget_tokens")
    client = sidecar.connect().send_request()
    sidecar.admin.when("budget_tokens", tokens - 1)
    leave_late(client)
    line = first_log_line(sidecar)
    assert (line["status"], line["stop"]) == (0, "client_closed")
    sidecar.admin.when("budget_tokens", tokens)


@over("tcp", "unix", "workers")
@pytest.mark.parametrize("max_replay", ["64MiB", "1KiB"], ids=["held", "unread"])
def test_it_ends_the_wait_for_a_restart(start_pair, max_replay):
    sidecar, service = start_pair({"limits.max_replay": max_replay, "breaker.max_wait": "20s"})
    service.close()
    client = sidecar.connect().send_request("POST", "/abandoned", b"x" * 32 * KIB)
    sidecar.admin.when("waiting_requests", 1)
    leave_late(client)
    line = first_log_line(sidecar)
    assert (line["status"], line["stop"]) == (0, "client_closed")
    sidecar.admin.when("waiting_requests", 0)
    service.open()
    assert sidecar.get("/next").status == 200
    assert service.targets == ["/next"]


def test_clients_that_give_up_on_a_hung_path_leave_room_for_the_others(start_sidecar, upstream):
    upstream.plays(by_target({"/hangs": stall()}))
    sidecar = start_sidecar({"limits.max_connections": 25})
    for _ in range(4):
        arrived = upstream.targets.count("/hangs")
        clients = [sidecar.connect().send_request("GET", "/hangs") for _ in range(10)]
        assert sidecar.get("/healthy").status == 200
        soon(lambda: upstream.targets.count("/hangs") == arrived + 10, "the requests to arrive")
        time.sleep(LATE)
        for client in clients:
            client.close()


@over("tcp", "workers")
@pytest.mark.parametrize("max_replay", ["64MiB", "1KiB"], ids=["held", "streamed"])
def test_a_fin_with_the_last_byte_of_a_slow_upload_is_a_half_close(start_pair, max_replay):
    sidecar, service = start_pair({"limits.max_replay": max_replay})
    service.plays(sequence(pause(LATE), echo()))
    client, request = sidecar.connect(), request_bytes("POST", "/", b"x" * 4 * KIB)
    client.send(request[:-1])
    time.sleep(LATE)
    assert send_with_fin(client, request[-1:]).read_response().body == b"x" * 4 * KIB


def test_a_tunnel_keeps_its_half_close(sidecar, upstream):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    upstream.plays(sequence(reply(101, b"", upgrade), stall(), pause(LATE),
                            lambda connection, _: connection.send("last words"), close()))
    client = sidecar.connect()
    assert client.get("/", upgrade).status == 101
    time.sleep(LATE)
    client.half_close()
    assert client.read_to_end() == b"last words"
