"""Open-loop clients: each request starts on time, whatever became of the ones before it."""

import socket
from dataclasses import dataclass

from support.addresses import LOOPBACK
from support.link import Link
from support.messages import Response

GET = b"GET /%d HTTP/1.1\r\nHost: service\r\n\r\n"
POST = b"POST /%d HTTP/1.1\r\nHost: service\r\nContent-Length: 5\r\n\r\n5 EUR"


@dataclass(slots=True)
class Request:
    start: float  # when it was due, so that the driver's own delay is never hidden
    is_post: bool
    end: float = float("inf")
    failed: bool = True


class Traffic:
    def __init__(self, clock, scenario, port):
        self.clock, self.port = clock, port
        share = scenario.post_share
        self.requests = [Request((n + 0.5) / scenario.rate, int((n + 1) * share) > int(n * share))
                         for n in range(max(1, round(scenario.rate * scenario.duration)))]
        self.sent, self.unanswered = 0, len(self.requests)
        self.idle = {}  # a set that keeps its order
        self.in_flight = {}  # requests, by link
        self.finished = clock.loop.create_future()

    def begin(self):
        self.clock.at(self.requests[0].start, self.send_due)

    def send_due(self):
        now = self.clock.now()
        while self.sent < len(self.requests) and self.requests[self.sent].start <= now:
            link = self.idle.popitem()[0] if self.idle else self.connect()
            request = self.in_flight[link] = self.requests[self.sent]
            link.send((POST if request.is_post else GET) % self.sent)
            self.sent += 1
        if self.sent < len(self.requests):
            self.clock.at(self.requests[self.sent].start, self.send_due)

    def connect(self):
        connection = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        connection.connect_ex((LOOPBACK, self.port))
        return Link(connection, Response, self)

    def settle(self, link, failed):
        request = self.in_flight.pop(link)
        request.end, request.failed = self.clock.now(), failed
        self.unanswered -= 1
        if not self.unanswered:
            self.finished.set_result(None)

    def on_head(self, link, response):
        """A request ends with its response's last byte."""

    def on_whole(self, link, response):
        self.settle(link, failed=response.status != 200)
        if "close" in map(str.lower, response.values("Connection")):
            link.close()
        else:
            self.idle[link] = None

    def on_garbage(self, link, error):
        raise error

    def on_end(self, link):
        self.idle.pop(link, None)
        if link in self.in_flight:
            self.settle(link, failed=True)
