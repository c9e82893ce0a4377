"""What the benchmark's own clients and sink say, and how they move large bodies cheaply."""

import socket

from support.addresses import LOOPBACK
from support.client import Client
from support.process import Failure
from support.wire import Cut

BLOCK = bytes(1 << 20)
SCRATCH = bytearray(len(BLOCK))
CHUNKS, CHUNK_BYTES = 200, 64
MESSAGE = b"m" * 120
CLIENT_FRAME = bytes([0x82, 0x80 | len(MESSAGE)]) + bytes(4) + MESSAGE  # a mask of zeros
SERVER_FRAME = bytes([0x82, len(MESSAGE)]) + MESSAGE


def connect(port, tls=None):
    return Client((LOOPBACK, port), tls)


def checked(response, status=200):
    if response.status != status:
        raise Failure(f"an error response: {response}")
    return response


def discard_body(connection, message):
    """Returns its length. MSG_TRUNC drops bytes in the kernel, which spares this core."""
    if message.is_chunked:
        return sum(map(len, connection.body_pieces(message, merge=True)))
    length = message.number("Content-Length") or 0
    left = length - len(connection.unread)
    del connection.unread[:length]
    while left > 0:
        received = connection.socket.recv_into(SCRATCH, min(left, len(SCRATCH)), socket.MSG_TRUNC)
        if not received:
            raise Cut("closed before the end of a body")
        left -= received
    return length


def request_head(method, path, fields, body_bytes=0):
    length = (f"Content-Length: {body_bytes}",) if body_bytes else ()
    return "\r\n".join((f"{method} {path} HTTP/1.1", "Host: localhost", *fields, *length,
                        "", "")).encode()


def send_zeros(connection, count):
    for sent in range(0, count, len(BLOCK)):
        connection.send(memoryview(BLOCK)[:count - sent])


def exchange(connection, head, body_bytes=0, status=200):
    """Sends one request and reads the response, whose body's length it returns."""
    connection.send(head)
    send_zeros(connection, body_bytes)
    return discard_body(connection, checked(connection.read_head(), status))
