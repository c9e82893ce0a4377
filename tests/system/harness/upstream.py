"""A service that plays a script and records what it receives."""

import contextlib
import os
import socket
import threading
import time

from support import addresses
from support.messages import Request
from support.waiting import wait_until
from support.wire import Wire

from .steps import reply


class Connection(Wire):
    def __init__(self, sock):
        super().__init__(sock)
        self.at = time.monotonic()
        self.ended = False
        self.error = None

    def wait_for_end(self):
        wait_until(lambda: self.ended, "the upstream connection to end")

    def hang_up(self):
        """Closes from the test's thread, which wakes the thread that serves the connection."""
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)


class Upstream:
    """A request is in .received once its head is in; .complete tells that its body is, too."""

    def __init__(self, address, tls=None):
        self.address = address
        self.tls = tls
        self.url = addresses.url_of(address, secure=bool(tls))
        self.keep_alive = None  # seconds after which an idle connection is closed
        self.received = []
        self.connections = []
        self._script = [reply(200)]
        self._lock = threading.Lock()
        self._listener = self._acceptor = None
        self.open()

    @property
    def port(self):
        return self.address[1]

    @property
    def targets(self):
        return [request.target for request in self.received]

    def plays(self, *steps):
        """One step for each request from now on; the last one repeats."""
        with self._lock:
            self._script = list(steps)
        return self

    def wait_for(self, count=1):
        """Waits for that many request heads, and returns the last of them."""
        wait_until(lambda: len(self.received) >= count, f"{count} requests at the upstream")
        return self.received[count - 1]

    def open(self):
        self._listener = addresses.socket_for(self.address)
        self._listener.bind(self.address)
        self._listener.listen(1024)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self, keep_connections=False):
        """Refuses connections until open() is called."""
        if self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._acceptor.join()
            self._listener.close()
            self._listener = None
            if isinstance(self.address, str):
                os.unlink(self.address)
        if not keep_connections:
            self.hang_up()

    def hang_up(self):
        for connection in self.connections:
            connection.hang_up()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection = Connection(self._listener.accept()[0])
                self.connections.append(connection)
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection):
        try:
            if self.tls:
                connection.socket = self.tls.wrap_socket(connection.socket, server_side=True)
            while self._another_request_comes(connection):
                self._answer(connection)
        except OSError as error:
            connection.error = error
        finally:
            connection.close()
            connection.ended = True

    def _another_request_comes(self, connection):
        if connection.socket.fileno() < 0:
            return False
        if self.keep_alive and connection.is_silent(self.keep_alive):
            return False
        return not connection.has_ended()

    def _answer(self, connection):
        request = connection.read_head_of(Request)
        request.connection, request.at = connection, time.monotonic()
        with self._lock:
            step = self._script.pop(0) if len(self._script) > 1 else self._script[0]
            self.received.append(request)
        if not getattr(step, "before_body", False):
            connection.read_body(request)
        step(connection, request)
        if not request.complete:
            connection.read_body(request)
