"""What the upstream does with a request. A step is any function of (connection, request)."""

import threading
import time
from http.client import responses

from support.messages import CHUNKED, chunk, field_block, to_bytes, to_pairs
from support.waiting import PATIENCE, wait_until


def response_bytes(status=200, body=b"", fields=(), reason=None, version="HTTP/1.1"):
    """Adds Content-Length, unless the fields frame the body or the status has none."""
    fields = to_pairs(fields)
    framed = {name.lower() for name, _ in fields} & {"content-length", "transfer-encoding"}
    if not framed and status >= 200 and status not in (204, 304):
        fields.append(("Content-Length", len(body)))
    reason = responses.get(status, "Unknown") if reason is None else reason
    return to_bytes(f"{version} {status} {reason}\r\n") + field_block(fields) + to_bytes(body)


def reply(status=200, body=b"", fields=(), **options):
    """A whole response; to HEAD, its head."""
    data = response_bytes(status, body, fields, **options)

    def step(connection, request):
        connection.send(data[:len(data) - len(body)] if request.method == "HEAD" else data)
    return step


def chunked(*pieces, status=200, fields=(), trailers=()):
    body = b"".join(map(chunk, pieces)) + b"0\r\n" + field_block(trailers)
    return reply(status, body, to_pairs(fields) + [CHUNKED])


def unfinished(*pieces, status=200):
    """The head and first chunks of a chunked response."""
    return reply(status, b"".join(map(chunk, pieces)), [CHUNKED])


def echo():
    """200 with the request's body, or with its target if it has none."""
    return lambda connection, request: reply(200, request.body or request.target)(
        connection, request)


def raw(data):
    return lambda connection, _: connection.send(data)


def close():
    return lambda connection, _: connection.close()


def reset():
    return lambda connection, _: connection.reset()


def stall():
    """Says nothing more, until retryd closes the connection."""
    return lambda connection, _: connection.read_to_end()


def pause(seconds):
    return lambda *_: time.sleep(seconds)


def sequence(*steps):
    """Several steps for one request."""
    def step(connection, request):
        for each in steps:
            each(connection, request)
    return step


def early(*steps):
    """Runs as soon as the head is in. The body is read afterwards, unless a step has read it."""
    step = sequence(*steps)
    step.before_body = True
    return step


class Gate:
    """A step that holds each request until the test releases it."""

    def __init__(self):
        self._changed = threading.Condition()
        self._released = 0
        self.arrived = 0

    def __call__(self, *_):
        with self._changed:
            self.arrived += 1
            place = self.arrived
            if not self._changed.wait_for(lambda: self._released >= place, 3 * PATIENCE):
                raise TimeoutError("the gate was never released")

    def then(self, *steps):
        return sequence(self, *steps)

    def wait_for(self, count=1):
        wait_until(lambda: self.arrived >= count, f"{count} at the gate")

    def release(self, count=float("inf")):
        """Lets that many more through, oldest first; by default all, from now on."""
        with self._changed:
            self._released += count
            self._changed.notify_all()
