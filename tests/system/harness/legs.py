"""One test for each pair of HTTP versions. A test module names this in pytest_plugins."""

import contextlib
import time
from dataclasses import dataclass

import pytest

from support import http2
from support.messages import to_pairs

from .steps import response_bytes

pytest_plugins = ["harness.http2"]


def send(peer, status, fields=(), body=b"", end=True):
    """A response in either version, from a step. Over HTTP/1 the fields frame the body."""
    fields = to_pairs(fields)
    if isinstance(peer, http2.Stream):
        peer.send_message([(":status", status), *((name.lower(), value) for name, value in fields)],
                          body, end=end)
    else:
        peer.send(response_bytes(status, body, fields))


def respond(*args, **kwargs):
    return lambda peer, _: send(peer, *args, **kwargs)


def cut(peer):
    if isinstance(peer, http2.Stream):
        time.sleep(0.002)  # or retryd may meet the reset before it has relayed anything
        peer.reset(http2.Error.INTERNAL_ERROR)
    else:
        peer.close()


@dataclass
class Legs:
    """`protocol` is the value of upstream.protocol that suits what start_service() gives."""

    client_version: int
    protocol: str
    start_service: object

    @contextlib.contextmanager
    def connect(self, sidecar):
        with (sidecar.connect() if self.client_version == 1
              else http2.Client(sidecar.address, sidecar.tls)) as client:
            yield client

    def get(self, sidecar, target="/", fields=None, host="service.test"):
        """The response, with as much of its body as came. .complete tells whether it was cut."""
        fields = {name.lower(): value for name, value in (fields or {}).items()}
        with self.connect(sidecar) as client:
            if self.client_version == 1:
                response = client.send_request(
                    "GET", target, None, {"Host": host, **fields}).read_head()
                with contextlib.suppress(ConnectionError):
                    client.read_body(response)
                return response
            stream = client.start("GET", target, None, {":authority": host, **fields})
            with contextlib.suppress(http2.Reset):
                stream.read_whole()
            return stream.read_head()


@pytest.fixture(params=["1-1", "1-2", "2-1", "2-2"])
def legs(request, start_upstream, start_service):
    client, service = request.param.split("-")
    return Legs(int(client), f"http{service}", start_upstream if service == "1" else start_service)


def host_of(request):
    return getattr(request, "pseudo", {}).get(":authority") or request.field("Host")


def named(name, service, route=None, rules=""):
    """An upstream with a route of the same name, by default for /NAME."""
    return (f"[upstream {name}]\nurl = {service.url}\n{rules}\n"
            f"[route {name}]\nupstream = {name}\n{route or f'path = /{name}'}\n")
