"""A scripted HTTP/2 service, and clients. A test module names this in pytest_plugins.

A step is a function of (stream, request). Gate, sequence, early, pause, by_attempt and by_target
work as they do for HTTP/1.
"""

import contextlib
import threading
import time

import pytest

from support import http2
from support.http2 import Error, grpc_message
from support.messages import to_pairs

from .steps import sequence
from .upstream import Upstream

pytest_plugins = ["harness.limits", "harness.tls"]

OK, DEADLINE_EXCEEDED, NOT_FOUND, RESOURCE_EXHAUSTED = 0, 4, 5, 8
ABORTED, INTERNAL, UNAVAILABLE = 10, 13, 14
GRPC_HEAD = [(":status", 200), ("content-type", "application/grpc")]
READ, WRITE = "/test.Service/Read", "/test.Service/Write"
# Settings under which READ is repeatable.
READ_ROUTE = f"[backoff]\nbase = 4ms\n[route read]\npath = {READ}\nmethods = POST\n"


def answer(status=200, body=b"", fields=(), trailers=(), end=True):
    return lambda stream, _: stream.send_message(
        [(":status", status), *to_pairs(fields)], body, trailers, end)


def answer_with_body():
    return lambda stream, request: answer(200, bytes(request.body))(stream, request)


def grpc_head(*messages):
    """Leaves the call open."""
    return lambda stream, _: stream.send_message(
        GRPC_HEAD, b"".join(map(grpc_message, messages)), end=False)


def grpc_end(status=OK, fields=()):
    return lambda stream, _: stream.send_head([("grpc-status", status), *to_pairs(fields)], True)


def grpc_answer(*messages, status=OK):
    """In one write, so that no load on the machine comes between the head and the trailers."""
    def step(stream, _):
        data = b"".join(map(grpc_message, messages))
        stream.connection.send(
            http2.head_frames(stream.id, http2.literal_block(GRPC_HEAD), False)
            + (http2.frame(http2.Frame.DATA, 0, stream.id, data) if data else b"")
            + http2.head_frames(stream.id, http2.literal_block({"grpc-status": status}), True))
    return step


def trailers_only(status, fields=()):
    return lambda stream, _: stream.send_head(
        [*GRPC_HEAD, ("grpc-status", status), *to_pairs(fields)], True)


def mirror(stream, request):
    """Sends the body back as it comes."""
    while not request.complete or stream.sent < len(request.body):
        stream.wait(lambda: request.complete or stream.sent < len(request.body), "more")
        stream.send(bytes(request.body[stream.sent:]))


def rst(code=Error.INTERNAL_ERROR):
    return lambda stream, _: stream.reset(code)


def go_away_below():
    """Disowns the stream."""
    return lambda stream, _: stream.connection.go_away(max(0, stream.id - 2))


def hang_up():
    return lambda stream, _: stream.connection.hang_up()


def silence():
    return sequence()


class Service(Upstream):
    """.sessions has the HTTP/2 side of each connection, and each request has its .stream."""

    def __init__(self, address, tls=None):
        self.settings, self.sessions, self.errors = {}, [], []
        self.before_settings = lambda: None
        if tls:
            tls.set_alpn_protocols(["h2"])
        super().__init__(address, tls)
        self.plays(answer())

    def _serve(self, connection):
        with contextlib.suppress(OSError):
            if self.tls:
                connection.socket = self.tls.wrap_socket(connection.socket, server_side=True)
            session = http2.Connection(connection.socket, self._begin)
            self.sessions.append(session)
            self.before_settings()
            session.send_settings(self.settings)
            session.read_until_end()
            if session.error and session.streams:  # else it was HTTP/1, which some tests send
                self.errors.append(session.error)
        connection.close()
        connection.ended = True

    def _begin(self, stream):
        request = stream.message
        request.stream, request.connection, request.at = stream, stream.connection, time.monotonic()
        with self._lock:
            step = self._script.pop(0) if len(self._script) > 1 else self._script[0]
            self.received.append(request)
        stream.reads = getattr(step, "reads", True)
        threading.Thread(target=self._play, args=(step, stream), daemon=True).start()

    @staticmethod
    def _play(step, stream):
        with contextlib.suppress(OSError, ValueError):  # ValueError: the socket is closed
            if not getattr(step, "before_body", False):
                stream.read_whole()
            step(stream, stream.message)


def unread(*steps):
    """Runs as soon as the head is in, and gives no window for the body."""
    step = sequence(*steps)
    step.before_body, step.reads = True, False
    return step


@pytest.fixture
def start_service(cleanup, free_port, tmp_path_factory):
    def start(*, unix=False, tls=None):
        address = (str(tmp_path_factory.mktemp("unix") / "service") if unix
                   else ("127.0.0.1", free_port()))
        service = Service(address, tls)

        def close():
            service.close()
            assert not service.errors
        cleanup.callback(close)
        return service
    return start


@pytest.fixture
def service(start_service):
    return start_service()


@pytest.fixture
def connect(cleanup):
    """connect(sidecar) gives an HTTP/2 client, which leaves before the sidecar is stopped."""
    return lambda sidecar, settings=None: cleanup.enter_context(
        http2.Client(sidecar.address, sidecar.tls, settings))


@pytest.fixture
def start_http2(start_capped, service, connect):
    """A capped sidecar that speaks HTTP/2 to `service`, with an HTTP/2 client at .client."""
    def start(settings=None, **options):
        sidecar = start_capped({"upstream.protocol": "http2", **(settings or {})},
                               **{"to": service, **options})
        sidecar.client = connect(sidecar)
        return sidecar
    return start


@pytest.fixture
def start_grpc(start_http2):
    """Like start_http2, with the default protocol and a route that makes READ repeatable."""
    return lambda settings=None, route="", **options: start_http2(
        {"upstream.protocol": None, **(settings or {})}, ini=READ_ROUTE + route, **options)
