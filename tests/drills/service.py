"""The service of a drill: it follows the scenario's faults and notes each attempt that arrives."""

import random
import socket

from support.addresses import LOOPBACK
from support.link import Link
from support.messages import Request

READY_PATH = "/ready"


def response(status, closing=False):
    return b"HTTP/1.1 %b\r\nContent-Length: 2\r\n%b\r\n{}" % (
        status, b"Connection: close\r\n" if closing else b"")


class Service:
    def __init__(self, clock, scenario, port, seed):
        self.clock, self.scenario, self.port = clock, scenario, port
        self.random = random.Random(seed)
        self.attempts = []  # (time, the request's number)
        self.idle = set()  # the links with no request in flight
        self.free_at = 0
        self.listen()

    def begin(self):
        for fault in self.scenario.faults:
            if fault.kind == "refuse":
                self.clock.at(fault.start, self.stop_listening)
                self.clock.at(fault.end, self.listen)

    def listen(self):
        self.listener = socket.create_server((LOOPBACK, self.port), backlog=4096)
        self.clock.loop.add_reader(self.listener, self.accept)

    def accept(self):
        self.idle.add(Link(self.listener.accept()[0], Request, self))

    def stop_listening(self):
        self.clock.loop.remove_reader(self.listener)
        self.listener.close()
        self.listener = None
        while self.idle:
            self.idle.pop().close()

    def striking(self, kind, time):
        return next((fault for fault in self.scenario.faults if fault.kind == kind
                     and fault.covers(time) and self.random.random() < fault.share), None)

    def finish_time(self, now):
        """An attempt keeps its place in the queue even if its sender leaves."""
        start = max(now, self.free_at)
        if stall := self.striking("stall", start):
            start = stall.end
        if self.scenario.capacity:
            self.free_at = start + 1 / self.scenario.capacity
        slow = self.striking("slow", now)
        return start + (slow.latency if slow else self.scenario.latency)

    def on_head(self, link, request):
        """An attempt counts once it is whole."""

    def on_whole(self, link, request):
        self.idle.discard(link)
        if request.target == READY_PATH:
            return self.answer(link, b"200 OK")
        now = self.clock.now()
        self.attempts.append((now, int(request.target[1:])))
        error = self.striking("error", now)
        status = b"%d Error" % error.status if error else b"200 OK"
        self.clock.at(self.finish_time(now), self.answer, link, status)

    def answer(self, link, status):
        if not self.listener:
            link.send(response(status, closing=True), link.close)
        elif link.is_open:
            self.idle.add(link)
            link.send(response(status))

    def on_garbage(self, link, error):
        raise error

    def on_end(self, link):
        self.idle.discard(link)
