"""Messages whose fields say what their bodies must be."""

import random

from support.http2 import grpc_message

NOISE = random.Random(0).randbytes(1 << 20)
GRPC_TYPE = (b"content-type", b"application/grpc")


def body_of(number, size, version=0, is_grpc=False):
    """The versions of a download have one size, and differ throughout. A call has two messages."""
    start = (number + 31 * version) * 7919 % (len(NOISE) // 2)
    body = (b"%d:" % number + NOISE[start:start + size])[:size]
    return grpc_message(body[:size // 2]) + grpc_message(body[size // 2:]) if is_grpc else body


def labels(number, size):
    return [(b"soak-id", b"%d" % number), (b"soak-size", b"%d" % size)]


def id_of(message):
    """None if it has none."""
    value = message.field("soak-id")
    return value and int(value)


def is_grpc(message):
    return message.field("content-type") == "application/grpc"


def due_body(message):
    version = int((message.field("etag") or "0").strip('"'))
    return body_of(id_of(message), int(message.field("soak-size")), version, is_grpc(message))
