"""Bringing about outages, and watching them."""

import contextlib
import socket
import threading
import time

from support import addresses
from support.waiting import in_background, wait_until

from .steps import reply


def catch_up(sidecar):
    """Returns once a sidecar with one worker has read what was sent to it before."""
    for _ in range(2):
        with sidecar.connect() as client:
            client.send("not HTTP\r\n\r\n")
            assert client.read_response().status == 400


def send_all(sidecar, targets, method="GET", body=None):
    """Sends each on a connection of its own, and gives the clients, yet to read their answers."""
    clients = [sidecar.connect().send_request(method, target, body) for target in targets]
    catch_up(sidecar)
    return clients


def numbered(count):
    return [f"/{number}" for number in range(count)]


def statuses(clients):
    return [client.read_response().status for client in clients]


def timed(function, *args, **kwargs):
    """Gives the result and the seconds that it took."""
    start = time.monotonic()
    return function(*args, **kwargs), time.monotonic() - start


def by_target(steps, otherwise=reply(200)):
    return lambda connection, request: steps.get(request.target, otherwise)(connection, request)


def by_attempt(*steps):
    """The first step for each first attempt, and so on; the last one repeats."""
    return lambda connection, request: steps[min(request.attempt, len(steps)) - 1](
        connection, request)


@contextlib.contextmanager
def black_hole(address):
    """A port at which a connection is neither made nor refused, since its backlog is full."""
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(addresses.socket_for(address))
        listener.bind(address)
        listener.listen(0)
        for _ in range(4):
            filler = stack.enter_context(socket.socket())
            filler.setblocking(False)
            filler.connect_ex(address)
        yield


class Traffic:
    """Clients that each send request after request, every one to a target of its own."""

    MOST_FOR_EACH_CLIENT = 5000

    def __init__(self, sidecar, methods, gap=0.005):
        self.responses = {}
        self._ending = threading.Event()
        self._clients = [in_background(self._send, sidecar, method, index, gap)
                         for index, method in enumerate(methods)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._ending.set()
        for client in self._clients:
            client.result()

    @property
    def failures(self):
        return {target: each for target, each in self.responses.items() if each.status != 200}

    def wait_for_more(self, count):
        goal = len(self.responses) + count
        wait_until(lambda: len(self.responses) >= goal, f"{count} more responses")

    def _send(self, sidecar, method, index, gap):
        for number in range(self.MOST_FOR_EACH_CLIENT):
            target = f"/{method}/{index}/{number}"
            self.responses[target] = sidecar.request(method, target, target.encode())
            if self._ending.wait(gap):
                return
