"""An endpoint of a service, which does to each attempt what the script says."""

import asyncio
import collections
import contextlib
import time

from support import addresses
from support.http2 import Error
from support.messages import Request

from .channels import Http1, Http2
from .messages import GRPC_TYPE, body_of, id_of, labels
from .settings import ATTEMPT_TIMEOUT

KEPT_MOST = 64 * 1024
MAX_STREAMS = 12  # few, so that retryd has to open more connections


class Endpoint:
    def __init__(self, address, tls, is_http2, script, ledger):
        self.script, self.ledger, self.is_http2 = script, ledger, is_http2
        self.fails_until = 0
        self._address, self._tls = address, tls
        self._listener, self._links = None, []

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
        for link in self._links:
            self.drop(link, link.reset)

    def drop(self, link, how):
        """Whatever the connection carried lately may not have been read yet."""
        if link.is_open:
            self.ledger.may_be_cut.update(link.carried)
            if self.is_http2:
                self.ledger.may_be_cut.update(id_of(each.message) for each in link.streams.values())
            how()

    def _accept(self):
        self._links = [link for link in self._links if link.is_open]
        with contextlib.suppress(OSError):
            while True:
                sock = self._listener.accept()[0]
                if self._tls:
                    sock = self._tls.wrap_socket(sock, True, do_handshake_on_connect=False)
                link = (Http2(sock, self._visit_for, MAX_STREAMS) if self.is_http2
                        else Http1(sock, Request, Visit(self)))
                link.carried = collections.deque(maxlen=4 * MAX_STREAMS if self.is_http2 else 1)
                self._links.append(link)

    def _visit_for(self, stream, request):
        """A request above a GOAWAY has not arrived, so that even a POST may come again."""
        link, number = stream.connection, id_of(request)
        if (not link.is_going_away and self.script.fault(number, request.attempt) == "go away"
                and number not in self.ledger.turned_away):
            self.ledger.events["service: go away"] += 1
            link.go_away(max(0, stream.id - 2))
        if link.is_going_away:
            self.ledger.turned_away.add(number)
            return None
        return Visit(self)


class Visit:
    """One channel from retryd."""

    def __init__(self, endpoint):
        self._endpoint, self._script, self._ledger = endpoint, endpoint.script, endpoint.ledger
        self._owed = None

    def on_head(self, channel, request):
        self._pay()  # a service answers in order, so a connection that was reused too soon shows
        self._channel = channel
        self._link = channel.connection if self._endpoint.is_http2 else channel
        self._order = self._script.order(id_of(request))
        self._link.carried.append(self._order.number)
        self._ledger.arrived(self._order, request, self._endpoint.is_http2)

    def on_whole(self, _channel, request):
        order = self._order
        self._ledger.received(order, request)
        fault = self._script.fault(order.number, request.attempt)
        if time.monotonic() < self._endpoint.fails_until:
            fault = "503"
        if fault == "503":
            self._ledger.events["service: 503"] += 1
            return self._fail(request.attempt)
        if order.is_download and fault == "answer":
            fault, body = self._begin_download(request)
        else:
            body = self._begin(b"200", request.attempt)
        if fault in ("answer", "go away"):
            return self._send(body)
        self._ledger.events[f"service: {fault}"] += 1
        self._misbehave(fault, body)

    def on_garbage(self, _channel, error):
        self._ledger.breach("body", f"the service got a malformed request: {error}")

    def on_end(self, _channel):
        self._owed = None

    def _begin(self, status, attempt, fields=()):
        """Returns the body."""
        number, is_grpc = self._order.number, self._order.is_grpc
        size = self._script.size(number, attempt)
        is_unsized = is_grpc or self._script.is_chunked(number, attempt)
        if status != b"200" and (is_unsized or size > KEPT_MOST):
            fields = [(b"soak-may-lose-body", b"yes")]
        self._channel.begin([(b":status", status), *labels(number, size), *fields,
                             *[GRPC_TYPE] * is_grpc], None if is_unsized else size)
        return body_of(number, size, is_grpc=is_grpc)

    def _fail(self, attempt):
        if not self._order.is_grpc:
            return self._channel.write(self._begin(b"503", attempt), True)
        ending, is_trailers_only = self._ending(b"14"), self._order.number % 2
        self._begin(b"200", attempt, ending if is_trailers_only else ())
        self._channel.write(b"", True, None, () if is_trailers_only else ending)

    def _ending(self, status):
        return [(b"grpc-status", status), (b"soak-ending", b"%d" % self._order.number)]

    def _begin_download(self, request):
        """Returns the fault and the body. Each arrival may find a new version."""
        number = self._order.number
        turn, size = self._ledger.arrivals[number], self._script.download_size(number)
        start = int((request.field("Range") or "bytes=0-").removeprefix("bytes=").split("-")[0])
        twist = self._script.twist(number, turn) if start else "none"
        if twist != "none":
            self._ledger.events[f"service: {twist}"] += 1
        version = self._ledger.versions[number] = (self._ledger.versions.get(number, 0)
                                                   + twist.startswith("new version"))
        tag = f'"{version}"'
        if request.field("If-Range") != tag and twist != "new version, If-Range ignored":
            start = 0
        if start and twist == "wrong range":
            start -= 1
        fields = [(b":status", b"206" if start else b"200"), *labels(number, size),
                  (b"etag", tag.encode())]
        if start:
            fields.append((b"content-range", b"bytes %d-%d/%d" % (start, size - 1, size)))
        self._channel.begin(fields, size - start)
        return (self._script.download_fault(number, turn) if turn < 4 else "answer",
                body_of(number, size, version)[start:])

    def _send(self, data, ends=True, then=None, is_first=True):
        if is_first:
            self._ledger.succeeded(self._endpoint.is_http2)
        self._link.carried.append(self._order.number)
        self._channel.write(data, ends, then, self._ending(b"0") if self._order.is_grpc else ())

    def _pay(self):
        owed, self._owed = self._owed, None
        if owed:
            self._send(owed[0], is_first=owed[1])

    def _misbehave(self, fault, body):
        later = asyncio.get_running_loop().call_later
        channel, link, number = self._channel, self._link, self._order.number
        delay = ATTEMPT_TIMEOUT * (0.5, 1.5)[number % 2]
        half = len(body) // 2 - number % 2  # for gRPC, between two messages or within one
        match fault:
            case "reset" if channel is not link:
                channel.reset((Error.INTERNAL_ERROR, Error.REFUSED_STREAM)[number % 2])
            case "truncate the head" if channel is link:
                channel.cut_head(self._close)
            case "reset" | "truncate the head":
                self._close(link.reset)
            case "close":
                self._close()
            case "stall" | "answer late":
                self._owed = body, True
                if fault == "answer late":
                    later(delay, self._pay)
            case "stall in mid-body":
                self._send(body[:half], False)
                self._owed = body[half:], False
                later(delay, self._pay)
            case "truncate the body" | "reset in mid-body":
                self._ledger.may_be_cut.add(number)
                self._send(body[:half], False, channel.reset if "reset" in fault else channel.close)
            case "close after answering" if channel is link:
                # If the next request is there already, this close is a reset.
                self._send(body, then=self._close)
            case "close after answering":
                self._send(body)
                if not link.is_going_away:
                    link.go_away(link.last_id)

    def _close(self, how=None):
        self._endpoint.drop(self._link, how or self._link.close)
