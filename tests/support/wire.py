"""HTTP/1 on a blocking socket."""

import select
import socket
import time

from . import addresses, reader
from .messages import to_bytes


class Cut(ConnectionError):
    """The peer closed the connection where more bytes were due."""


class Wire:
    """One end of a connection. A reset raises ConnectionResetError; an early close, Cut."""

    def __init__(self, sock):
        self.socket = sock
        self.unread = bytearray()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def send(self, data):
        self.socket.sendall(to_bytes(data))

    def send_slowly(self, data, seconds=0.001):
        """One byte at a time."""
        for byte in to_bytes(data):
            self.send(bytes([byte]))
            time.sleep(seconds)

    def half_close(self):
        self.socket.shutdown(socket.SHUT_WR)

    def close(self):
        self.socket.close()

    def reset(self):
        addresses.reset_on_close(self.socket)
        self.socket.close()

    def is_silent(self, seconds=0.1):
        """Whether neither a byte nor a close arrives in that time."""
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return not self.unread and not poller.poll(seconds * 1000)

    def has_ended(self):
        """Waits for the next byte or the peer's close, and tells which came."""
        return not self.unread and not self._receive()

    def read_some(self, limit=1 << 20):
        if self.has_ended():
            raise Cut()
        return reader.take(self.unread, limit)

    def read(self, size):
        return b"".join(self._fed(reader.counted_pieces(self.unread, size)))

    def read_to_end(self):
        return b"".join(self._pieces_until_close())

    def read_line(self):
        return self._await(reader.take_line)

    def read_fields(self):
        return self._await(reader.take_fields)

    def read_head_of(self, kind):
        """`kind` is Request or Response."""
        if self.has_ended():
            raise Cut()
        return self._await(reader.take_head, kind)

    def body_pieces(self, message, until_close=False, merge=False):
        """Yields the body as it arrives, without keeping it."""
        if until_close and not message.is_chunked and not message.values("Content-Length"):
            yield from self._pieces_until_close()
        yield from self._fed(reader.body_pieces(self.unread, message, merge))

    def read_body(self, message, until_close=False):
        """Fills message.body, with as much as came if the body is cut."""
        pieces = []
        try:
            for piece in self.body_pieces(message, until_close, merge=True):
                pieces.append(piece)
        finally:
            message.body = b"".join(pieces)
        return message

    def _receive(self):
        data = self.socket.recv(reader.RECEIVE_BYTES)
        self.unread += data
        return bool(data)

    def _await(self, take, *args):
        while (part := take(self.unread, *args)) is None:
            if not self._receive():
                raise Cut()
        return part

    def _fed(self, pieces):
        for piece in pieces:
            if piece is not None:
                yield piece
            elif not self._receive():
                raise Cut()

    def _pieces_until_close(self):
        while not self.has_ended():
            yield self.read_some()
