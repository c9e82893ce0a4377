"""A connection to the service that may be out of step, or logged in, stays with its client."""

import socket
import sys
import time

import pytest
from harness.transports import assert_ends, impatient, over, soon, tcp_sockets

from harness import (CHUNKED, KIB, LAST_CHUNK, addresses, chunk, close, echo, in_parallel, reply,
                     request_bytes, sequence)
from harness.programs import SCRIPTS, serve
from support.messages import Request
from support.waiting import PATIENCE
from support.wire import Wire

pytest_plugins = ["harness.transports"]

ONE_POOL = {"listen.workers": 1}
TIME_WAIT = 6
BODIES = {"held": (b"body", []), "chunks": (chunk(b"body") + LAST_CHUNK, [CHUNKED]),
          "streamed": (b"x" * 8 * KIB, [])}
each_reuse = pytest.mark.parametrize("reuse", [None, "always"], ids=["safe", "always"])


@pytest.fixture
def python_service(cleanup, free_port):
    def start(server_class):
        port = free_port()
        return addresses.url_of(
            serve(cleanup, port, sys.executable, SCRIPTS / "python_service.py", server_class, port))
    return start


@pytest.mark.parametrize("leaves", [False, True], ids=["stays", "leaves"])
@pytest.mark.parametrize("body", [request_bytes("GET", "/slow"), b"GET /theirs HTTP/1.1\r\nX: "],
                         ids=["a request", "half of one"])
def test_a_body_left_unread_harms_no_other_client(start_sidecar, python_service, body, leaves):
    sidecar = start_sidecar(ONE_POOL, to=python_service("ThreadingHTTPServer"))
    first = sidecar.connect()
    assert first.post("/unread", body).status == 200
    if leaves:
        first.close()
    assert sidecar.get("/mine", {"Cookie": "b"}).body == b"/mine b"


@pytest.mark.parametrize("kind", BODIES)
def test_after_a_body_a_connection_serves_only_its_client_and_ends_with_it(start_pair, kind):
    sidecar, service = start_pair({"limits.max_replay": "4KiB"})
    owner = sidecar.connect()
    assert [owner.put("/", *BODIES[kind]).status, owner.get().status] == [200, 200]
    [owned] = service.connections
    assert {sidecar.get().status for _ in range(8)} == {200}
    assert owned not in [request.connection for request in service.received[2:]]
    owner.close()
    assert_ends(owned)


@pytest.mark.parametrize("leave", ["close", "reset", "Connection: close"])
def test_a_shared_connection_that_takes_a_body_is_shared_no_more(start_sidecar, upstream, leave):
    sidecar = start_sidecar(ONE_POOL)
    sidecar.get()
    client = sidecar.connect()
    client.put("/", b"body", {"Connection": "close"} if leave == "Connection: close" else {})
    if leave != "Connection: close":
        getattr(client, leave)()
    assert_ends(upstream.received[1].connection)


def test_keep_alive_clients_each_keep_their_connection(start_sidecar, upstream):
    sidecar = start_sidecar()
    clients = [sidecar.connect() for _ in range(3)]
    for _ in range(10):
        for number, client in enumerate(clients):
            assert client.put(f"/{number}", b"body").status == 200
    assert len({(each.target, each.connection) for each in upstream.received}) == 3
    assert len(upstream.connections) == 3


def test_a_clients_own_connection_is_watched_for_closing(start_observed, upstream):
    sidecar = start_observed()
    client = sidecar.connect()
    client.post("/", b"first")
    upstream.hang_up()
    sidecar.admin.when("connections", 0, side="upstream")
    response = client.post("/", b"second")
    assert (response.status, response.attempts) == (200, 1)


def test_a_connection_for_each_post_uses_up_no_ports(sidecar, upstream):
    def waiting():
        return {each.port for each in tcp_sockets()
                if (each.peer_port, each.state) == (upstream.port, TIME_WAIT)}

    before = waiting()
    assert {sidecar.post("/", b"body").status for _ in range(50)} == {200}
    assert len(upstream.connections) == 50
    for connection in upstream.connections:
        assert_ends(connection)
    assert [connection.error for connection in upstream.connections] == [None] * 50
    soon(lambda: waiting() <= before, "no socket in TIME_WAIT")


@over("tcp", "tls", "unix")
@pytest.mark.parametrize("kind", BODIES)
def test_reuse_always_shares_a_connection_after_a_body(start_pair, kind):
    sidecar, service = start_pair({"upstream.reuse": "always", "limits.max_replay": "4KiB"})
    assert sidecar.put("/", *BODIES[kind]).status == 200
    assert sidecar.get().status == 200
    assert len(service.connections) == 1


def log_in_by_connection(connection, request):
    """A challenge must be met on the connection that got it, which is then logged in."""
    token = (request.field("Authorization") or "").partition(" ")[2]
    if token == "ticket" or (token == "proof" and getattr(connection, "challenged", False)):
        connection.logged_in = True
    connection.challenged = token == "hello"
    is_allowed = getattr(connection, "logged_in", False) and request.target != "/forbidden"
    reply(200 if is_allowed else 401)(connection, request)


@each_reuse
@pytest.mark.parametrize("scheme", ["Negotiate", "ntlm"])
@pytest.mark.parametrize("target, status", [("/forbidden", 401), ("/", 200)])
def test_a_login_serves_nobody_else(start_sidecar, upstream, reuse, scheme, target, status):
    upstream.plays(log_in_by_connection)
    sidecar = start_sidecar({**ONE_POOL, "upstream.reuse": reuse})
    user = sidecar.connect()
    assert user.get(target, {"Authorization": f"{scheme} ticket"}).status == status
    assert user.get().status == 200
    assert sidecar.get().status == 401
    user.close()
    assert_ends(upstream.connections[0])
    assert sidecar.get().status == 401


@pytest.mark.parametrize("method, body", [("GET", None), ("POST", b"body")])
def test_ntlm_handshakes_that_cross_both_work(start_pair, method, body):
    sidecar, service = start_pair()
    service.plays(log_in_by_connection)
    users = [sidecar.connect(), sidecar.connect()]
    for token, status in ("hello", 401), ("proof", 200):
        for user in users:
            response = user.request(method, "/", body, {"Authorization": f"NTLM {token}"})
            assert response.status == status
        assert sidecar.get().status == 401
    assert [user.get().status for user in users] == [200, 200]


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("method, body", [("POST", b"body"), ("GET", None)])
def test_idle_connections_do_not_starve_a_service_that_takes_one_at_a_time(
        start_sidecar, python_service, workers, method, body):
    sidecar = start_sidecar({"listen.workers": workers, "retry.deadline": "5s"},
                            to=python_service("HTTPServer"))
    clients = [sidecar.connect() for _ in range(3)]
    responses = in_parallel(3, lambda number: clients[number].request(method, f"/{number}", body))
    assert [each.body for each in responses] == [b"/0 None", b"/1 None", b"/2 None"]


def test_nor_does_one_that_has_long_been_idle(start_sidecar, python_service):
    sidecar = start_sidecar(ONE_POOL, to=python_service("HTTPServer"))
    assert sidecar.get().status == 200
    time.sleep(1.1)
    assert impatient(sidecar).post("/", b"body").status == 200


def test_a_service_that_was_only_slow_to_accept_keeps_its_connections(start_sidecar, cleanup):
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.settimeout(PATIENCE)
    sidecar = start_sidecar(ONE_POOL, to=addresses.url_of(listener.getsockname()))
    clients = [sidecar.connect().send_request() for _ in range(8)]
    time.sleep(0.2)
    accepted = [cleanup.enter_context(Wire(listener.accept()[0])) for _ in clients]
    for connection in accepted:
        connection.read_head_of(Request)
    for connection in accepted:
        connection.send("HTTP/1.1 204 Done\r\n\r\n")
    assert [client.read_response().status for client in clients] == [204] * 8
    assert sum(connection.is_silent(0.01) for connection in accepted) == 8


TIMED_OUT = sequence(reply(408, b"", {"Connection": "close"}), close())


@pytest.mark.parametrize("first_body", [None, b"body"], ids=["shared", "own"])
def test_408_and_a_close_on_a_reused_connection_mean_that_it_was_stale(start_pair, first_body):
    sidecar, service = start_pair()
    service.plays(reply(200), TIMED_OUT, echo())
    client = sidecar.connect()
    client.put("/", first_body)
    response = client.get("/mine")
    assert (response.status, response.body, response.attempts) == (200, b"/mine", 2)


def test_408_on_a_new_connection_is_an_answer(sidecar, upstream):
    upstream.plays(TIMED_OUT, reply(200))
    response = sidecar.get()
    assert (response.status, response.attempts) == (408, 1)
