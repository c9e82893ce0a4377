"""Generated requests and responses, split at random bytes, arrive equal to what was sent."""

import random
import string
import time

import pytest

from harness import CHUNKED, KIB, in_background, request_bytes, response_bytes
from harness.http2 import answer
from harness.wire import field_block
from support.http2 import request_fields

pytest_plugins = ["harness.http2"]

EXCHANGES = 40
TOKEN_CHARACTERS = string.ascii_letters + string.digits + "!#$%&'*+-.^_`|~"
VISIBLE_CHARACTERS = "".join(map(chr, [*range(0x21, 0x7F), *range(0x80, 0x100)]))
SIZES = [0, 1, 20, 4 * KIB, 16 * KIB, 64 * KIB, 200 * KIB]


class Generator(random.Random):
    def text(self, characters, longest):
        return "".join(self.choices(characters, k=self.randint(1, longest)))

    def fields(self, most):
        names = ["X-" + self.text(TOKEN_CHARACTERS, 12) for _ in range(most)]
        return [(self.choice(names), self.text(VISIBLE_CHARACTERS + " \t", 200).strip(" \t"))
                for _ in range(self.randint(0, most))]

    def split(self, data):
        """Cuts fall mostly near the two ends, where the syntax is."""
        cuts = [self.randint(0, len(data)) for _ in range(3)]
        cuts += [self.randint(0, min(300, len(data))) for _ in range(self.randint(0, 4))]
        cuts += [max(0, len(data) - self.randint(1, 12)) for _ in range(self.randint(0, 2))]
        cuts = sorted({0, *cuts, len(data)})
        return [data[start:end] for start, end in zip(cuts, cuts[1:])]

    def content(self, allowed=True):
        """Returns what must arrive, (fields, body, trailers), then the fields and body to send."""
        fields = self.fields(12)
        if not allowed:
            return (fields, b"", []), fields, b""
        body = self.randbytes(max(0, self.choice(SIZES) + self.randint(-2, 2)))
        if self.random() < 0.5:
            return (fields, body, []), fields, body
        trailers = self.fields(2)
        extension = self.choice([b"", b";a", b';a="b c"'])
        chunks = b"".join(b"%X%s\r\n%s\r\n" % (len(piece), extension, piece)
                          for piece in self.split(body))
        return (fields, body, trailers), [*fields, CHUNKED], (
            chunks + b"0\r\n" + field_block(trailers))


class Exchange:
    def __init__(self, generator):
        self.method = generator.choice(["GET", "HEAD", "POST", "PUT", "QUERY",
                                        "X" + generator.text(TOKEN_CHARACTERS, 10)])
        self.target = "/" + generator.text(VISIBLE_CHARACTERS.replace("#", ""), 100)
        self.request_content, fields, body = generator.content(generator.random() < 0.7)
        self.request = generator.split(request_bytes(self.method, self.target, body, fields))
        self.status = generator.choice([200, 200, 201, 204, 206, 304, 404, 429, 501])
        self.reason = generator.text(VISIBLE_CHARACTERS, 20)
        has_body = self.method != "HEAD" and self.status not in (204, 304)
        self.response_content, fields, body = generator.content(has_body)
        hints = response_bytes(103) * generator.choice([0, 0, 0, 1, 2])
        self.response = generator.split(
            hints + response_bytes(self.status, body, fields, self.reason))
        can_be_retried = self.method in ("GET", "PUT") and len(self.request_content[1]) < 32 * KIB
        self.failures = generator.randint(0, 1) if can_be_retried else 0


def send_pieces(wire, pieces):
    for piece in pieces:
        wire.send(piece)
        time.sleep(0.0003)


def content_of(message):
    generated = [field for field in message.fields
                 if field[0].lower().startswith("x-")
                 and not field[0].lower().startswith("x-forwarded-")]
    return generated, message.body, message.trailers


@pytest.mark.parametrize("seed", range(8))
def test_what_arrives_is_what_was_sent(start_sidecar, upstream, seed):
    generator = Generator(seed)
    exchanges = [Exchange(generator) for _ in range(EXCHANGES)]
    failure = generator.split(response_bytes(503, b"busy"))
    answers = [pieces for each in exchanges
               for pieces in [failure] * each.failures + [each.response]]
    upstream.plays(lambda connection, _: send_pieces(connection, answers.pop(0)))
    client = start_sidecar({"limits.max_replay": "32KiB" if seed % 2 else None}).connect()

    in_background(send_pieces, client, [piece for each in exchanges for piece in each.request])
    for exchange in exchanges:
        response = client.read_response(exchange.method)
        assert (response.status, response.reason) == (exchange.status, exchange.reason)
        assert content_of(response) == exchange.response_content
        assert response.attempts == 1 + exchange.failures

    assert [(each.method, each.target, content_of(each)) for each in upstream.received] == [
        (each.method, each.target, each.request_content)
        for each in exchanges for _ in range(1 + each.failures)]


def in_lower_case(content):
    fields, body, trailers = content
    return ([(name.lower(), value) for name, value in fields], body,
            [(name.lower(), value) for name, value in trailers])


def send_in_frames(generator, stream, head, content):
    """A body without trailers may state its length, and may end with an empty frame."""
    fields, body, trailers = in_lower_case(content)
    if body and not trailers and generator.random() < 0.5:
        fields.append(("content-length", len(body)))
    pieces = generator.split(body) + [b""] * (bool(body) and generator.random() < 0.3)
    stream.send_head(head + fields, end=not pieces and not trailers)
    for number, piece in enumerate(pieces, 1):
        stream.send(piece, end=number == len(pieces) and not trailers)
    return stream.send_head(trailers, end=True) if trailers else stream


def http1_script(exchange, _):
    failure = [response_bytes(503, b"busy")]
    return [lambda connection, _, pieces=pieces: send_pieces(connection, pieces)
            for pieces in [failure] * exchange.failures + [exchange.response]]


def http2_script(exchange, generator):
    return [answer(503, b"busy")] * exchange.failures + [lambda stream, _: send_in_frames(
        generator, stream, [(":status", exchange.status)], exchange.response_content)]


def ask_in_http1(client, exchange, _):
    send_pieces(client, exchange.request)
    return client.read_response(exchange.method)


def ask_in_http2(client, exchange, generator):
    head = request_fields(exchange.method, exchange.target)
    return send_in_frames(generator, client.new_stream(), head,
                          exchange.request_content).read_whole()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("asked, served", [("http1", "http2"), ("http2", "http1"),
                                           ("http2", "http2")])
def test_the_same_with_http_2_on_either_leg(start_sidecar, upstream, service, connect, asked,
                                            served, seed):
    generator = Generator(f"{asked} {served} {seed}")
    exchanges = [Exchange(generator) for _ in range(EXCHANGES)]
    target, script = (service, http2_script) if served == "http2" else (upstream, http1_script)
    target.plays(*(step for each in exchanges for step in script(each, Generator(seed))))
    sidecar = start_sidecar({"upstream.protocol": served,
                             "limits.max_replay": "32KiB" if seed % 2 else None}, to=target)
    client, ask = (connect(sidecar), ask_in_http2) if asked == "http2" else (
        sidecar.connect(), ask_in_http1)

    for exchange in exchanges:
        response = ask(client, exchange, generator)
        assert (response.status, response.attempts) == (exchange.status, 1 + exchange.failures)
        assert in_lower_case(content_of(response)) == in_lower_case(exchange.response_content)

    assert [(each.method, each.target, in_lower_case(content_of(each)))
            for each in target.received] == [
        (each.method, each.target, in_lower_case(each.request_content))
        for each in exchanges for _ in range(1 + each.failures)]
