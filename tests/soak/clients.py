"""A client that sends one request after another, in either version, and now and then vanishes."""

import asyncio
import time

from support import addresses
from support.messages import Response

from .channels import Http1, Http2
from .messages import GRPC_TYPE, body_of, labels
from .settings import DEADLINE

GRPC_FIELDS = [GRPC_TYPE, (b"te", b"trailers"), (b"grpc-timeout", b"%dm" % (DEADLINE * 1000))]
LAST_CALL = 0.1  # well within the time that a drain gives an idle connection


class Team:
    """Clients that share an HTTP/2 connection. `choose()` gives the sidecar to connect to."""

    def __init__(self, rig, choose):
        self.choose = choose
        self._rig, self._http2, self._http2_sidecar, self._sessions = rig, None, None, {}

    def connect(self, protocol):
        sidecar = self.choose()
        return sidecar, self._rig.client_tls[protocol].wrap_socket(
            addresses.connect(sidecar.address), server_hostname="localhost",
            do_handshake_on_connect=False, session=self._sessions.get((sidecar, protocol)))

    def keep_session(self, sidecar, link):
        self._sessions[sidecar, "http/1.1"] = link.tls_session()

    def new_stream(self, owner):
        if self._http2 is None or not self._http2.is_open or self._http2.is_going_away:
            self._http2_sidecar, sock = self.connect("h2")
            self._http2 = Http2(sock)
        return self._http2_sidecar, self._http2.new_stream(owner)

    def move(self):
        """Lets the connection end with its last stream."""
        if self._http2:
            self._http2.is_going_away = True
            if not self._http2.streams:
                self._http2.close()


class Client:
    """`done` ends when `numbers`, which all clients share, runs out."""

    def __init__(self, team, script, ledger, numbers):
        self._team, self._script, self._ledger, self._numbers = team, script, ledger, numbers
        self._loop = asyncio.get_running_loop()
        self._link = self._link_sidecar = self._channel = None
        self._is_new = True
        self.done = self._loop.create_future()
        self._go_on()

    def give_up_if_overdue(self):
        if not self.done.done() and self._ledger.is_hopeless(time.monotonic() - self._sent_at):
            self._ledger.breach("deadline", f"{self._order} is still not answered")
            self._leave(self._channel.reset)

    def on_head(self, channel, response):
        if self._is_new and channel is self._link:
            self._team.keep_session(self._sidecar, channel)
            self._is_new = False
        self._ledger.answered(self._order, response, self._sent_at)
        if self._manner == "vanish in mid-response":
            self._leave(channel.reset)

    def on_whole(self, channel, response):
        self._ledger.delivered(self._order, response, self._began_at)
        if channel is not self._link:
            channel.reset()  # if the answer came before the upload's end
        elif response.field("Connection") == "close":
            channel.close()
        self._go_on()

    def on_garbage(self, channel, error):
        self._ledger.breach("body", f"{self._order} got a malformed response: {error}")
        if channel is self._channel:
            self._go_on()

    def on_end(self, channel):
        if channel is not self._channel:
            return
        if channel.message is None and self._ledger.came_too_late(self._order, self._sidecar):
            return self._send()
        self._ledger.cut_off(self._order, channel.message, self._began_at)
        self._go_on()

    def on_unprocessed(self, _stream):
        self._ledger.turned_back(self._order)
        self._send()

    def _go_on(self):
        number = next(self._numbers, None)
        if number is None:
            self._channel = None
            if self._link:
                self._link.close()
            self.done.set_result(None)
            return
        self._order = self._script.order(number)
        self._send()

    def _take_link(self):
        if self._link and self._link_sidecar is not self._team.choose():
            drained_at = self._link_sidecar.drained_at
            if drained_at is None or time.monotonic() > drained_at + LAST_CALL:
                self._link.close()
        if self._link is None or not self._link.is_open:
            self._link_sidecar, sock = self._team.connect("http/1.1")
            self._link, self._is_new = Http1(sock, Response, self), True
        return self._link_sidecar, self._link

    def _begin(self):
        """Returns the body."""
        order, number = self._order, self._order.number
        self._sidecar, self._channel = (self._team.new_stream(self) if order.from_http2
                                        else self._take_link())
        size = 0 if order.method == b"GET" else self._script.size(number)
        body = body_of(number, size, is_grpc=order.is_grpc)
        is_unsized = order.is_grpc or size and self._script.is_chunked(number)
        self._channel.begin(
            [(b":method", order.method), (b":scheme", b"https"), (b":authority", order.host),
             (b":path", b"%b/%d" % (order.path, number)), *labels(number, size),
             *GRPC_FIELDS * order.is_grpc], None if is_unsized else len(body))
        return body

    def _send(self):
        body, channel = self._begin(), self._channel
        manner = self._manner = self._script.manner(self._order.number)
        self._sent_at = self._began_at = time.monotonic()
        if manner != "stay":
            self._ledger.events[f"client: {manner}"] += 1
        if manner in ("stay", "vanish in mid-response"):
            return channel.write(body, True, self._start_the_clock)
        order = self._order
        how = channel.close if manner == "close while waiting" else channel.reset
        is_cut = manner == "vanish in mid-upload" and bool(body)
        channel.write(body[:len(body) * 3 // 4] if is_cut else body, not is_cut,
                      lambda: self._loop.call_later(order.number % 4 * 0.002, self._leave_if_at,
                                                    channel, order, how))

    def _start_the_clock(self):
        self._sent_at = time.monotonic()

    def _leave_if_at(self, channel, order, how):
        if self._channel is channel and self._order is order:
            self._leave(how)

    def _leave(self, how):
        how()
        self._go_on()
