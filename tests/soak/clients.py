"""A client that sends one request after another, and now and then vanishes."""

import asyncio
import time

from support import addresses
from support.link import Link
from support.messages import Response

from .messages import compose


class Client:
    """`done` ends when `numbers`, which all clients share, runs out."""

    def __init__(self, rig, script, ledger, numbers):
        self._rig, self._script, self._ledger, self._numbers = rig, script, ledger, numbers
        self._loop = asyncio.get_running_loop()
        self._link = self._session = None
        self._is_new = True
        self.done = self._loop.create_future()
        self._go_on()

    def give_up_if_overdue(self):
        if not self.done.done() and self._ledger.is_hopeless(time.monotonic() - self._sent_at):
            self._ledger.breach("deadline", f"request {self._number} is still not answered")
            self._leave(self._link.reset)

    def on_head(self, _link, response):
        if self._is_new:
            self._session, self._is_new = self._link.tls_session(), False
        self._ledger.answered(self._number, response, time.monotonic() - self._sent_at)
        if self._manner == "vanish in mid-response":
            self._leave(self._link.reset)

    def on_whole(self, _link, response):
        self._ledger.delivered(self._number, response)
        if response.field("Connection") == "close":
            self._link.close()
        self._go_on()

    def on_garbage(self, _link, error):
        self._ledger.breach("body", f"request {self._number} got a malformed response: {error}")
        self._go_on()

    def on_end(self, _link):
        self._ledger.cut_off(self._number, self._link.message)
        self._go_on()

    def _connect(self):
        sock = self._rig.client_tls.wrap_socket(
            addresses.connect(self._rig.sidecar.address), server_hostname="localhost",
            do_handshake_on_connect=False, session=self._session)
        self._link, self._is_new = Link(sock, Response, self), True

    def _go_on(self):
        self._number = next(self._numbers, None)
        if self._number is None:
            if self._link:
                self._link.close()
            self.done.set_result(None)
            return
        if self._link is None or not self._link.is_open:
            self._connect()
        self._send()

    def _request(self):
        script, number = self._script, self._number
        method = script.method(number)
        first_lines = b"%s %s/%d HTTP/1.1\r\nHost: soak" % (method, script.path(number), number)
        if method == b"GET":
            return compose(first_lines, number, 0, False)
        return compose(first_lines, number, script.size(number), script.is_chunked(number))

    def _send(self):
        data = b"".join(self._request())
        self._manner = self._script.manner(self._number)
        self._sent_at = time.monotonic()
        if self._manner == "stay":
            return self._link.send(data, self._start_the_clock)
        self._ledger.events[f"client: {self._manner}"] += 1
        if self._manner == "vanish in mid-response":
            return self._link.send(data, self._start_the_clock)
        if self._manner == "vanish in mid-upload":
            data = data[:len(data) * 3 // 4]
        self._link.send(data, self._leave_soon)

    def _start_the_clock(self):
        self._sent_at = time.monotonic()

    def _leave_soon(self):
        number = self._number
        how = self._link.close if self._manner == "close while waiting" else self._link.reset
        self._loop.call_later(number % 4 * 0.002,
                              lambda: self._number == number and self._leave(how))

    def _leave(self, how):
        how()
        self._go_on()
