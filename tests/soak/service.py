"""An endpoint of the service, which does to each attempt what the script says."""

import asyncio
import contextlib
import time

from support import addresses
from support.link import Link
from support.messages import Request

from .messages import compose, id_of
from .settings import ATTEMPT_TIMEOUT

KEPT_MOST = 64 * 1024


class Endpoint:
    def __init__(self, address, tls, script, ledger):
        self.script, self.ledger = script, ledger
        self.visits = set()
        self.fails_until = 0
        self._address, self._tls = address, tls
        self._listener = None

    def open(self):
        if self._listener is None:
            self._listener = addresses.socket_for(self._address)
            self._listener.bind(self._address)
            self._listener.listen(4096)
            self._listener.setblocking(False)
            asyncio.get_running_loop().add_reader(self._listener, self._accept)

    def die(self):
        if self._listener is not None:
            asyncio.get_running_loop().remove_reader(self._listener)
            self._listener.close()
            self._listener = None
        for visit in list(self.visits):
            visit.reset()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                sock = self._listener.accept()[0]
                if self._tls:
                    sock = self._tls.wrap_socket(sock, True, do_handshake_on_connect=False)
                self.visits.add(Visit(self, sock))


class Visit:
    """One connection from retryd."""

    def __init__(self, endpoint, sock):
        self._endpoint, self._script, self._ledger = endpoint, endpoint.script, endpoint.ledger
        self._link = Link(sock, Request, self)
        self._number = None
        self._owed = b""

    def on_head(self, _link, request):
        self._pay()  # a service answers in order, so a connection that was reused too soon shows
        self._number = id_of(request)
        self._ledger.arrived(request)

    def on_whole(self, _link, request):
        self._ledger.received(request)
        attempt = request.attempt
        fault = self._script.fault(self._number, attempt)
        if time.monotonic() < self._endpoint.fails_until:
            fault = "503"
        head, body = self._response(attempt, fails=fault == "503")
        if fault != "answer":
            self._ledger.events[f"service: {fault}"] += 1
        if fault in ("answer", "503"):
            self._send(head + body, is_success=fault == "answer")
        else:
            self._misbehave(fault, head, body)

    def on_garbage(self, _link, error):
        self._ledger.breach("body", f"the service got a malformed request: {error}")
        self.on_end(self._link)

    def on_end(self, _link):
        self._endpoint.visits.discard(self)

    def close(self):
        self._link.close()
        self.on_end(self._link)

    def reset(self):
        self._ledger.may_be_cut.add(self._number)
        self._link.reset()
        self.on_end(self._link)

    def _response(self, attempt, fails):
        size = self._script.size(self._number, attempt)
        is_chunked = self._script.is_chunked(self._number, attempt)
        first_lines = b"HTTP/1.1 503 No" if fails else b"HTTP/1.1 200 OK"
        if fails and (is_chunked or size > KEPT_MOST):
            first_lines += b"\r\nSoak-May-Lose-Body: yes"
        return compose(first_lines, self._number, size, is_chunked)

    def _send(self, data, then=None, is_success=True):
        if is_success:
            self._ledger.succeeded()
        self._link.send(data, then)

    def _pay(self):
        owed, self._owed = self._owed, b""
        if owed:
            self._send(owed, is_success=owed.startswith(b"HTTP/"))

    def _misbehave(self, fault, head, body):
        later = asyncio.get_running_loop().call_later
        delay = ATTEMPT_TIMEOUT * (0.5, 1.5)[self._number % 2]
        half = len(body) // 2
        match fault:
            case "reset":
                self.reset()
            case "close":
                self.close()
            case "stall":
                self._owed = head + body
            case "answer late":
                self._owed = head + body
                later(delay, self._pay)
            case "stall in mid-body":
                self._send(head + body[:half])
                self._owed = body[half:]
                later(delay, self._pay)
            case "truncate the head":
                self._link.send(head[:len(head) // 2], self.close)
            case "truncate the body" | "reset in mid-body":
                self._ledger.may_be_cut.add(self._number)
                self._send(head + body[:half], self.reset if "reset" in fault else self.close)
            case "close after answering":
                # If the next request is there already, this close is a reset.
                self._send(head + body, self.close)
