"""The reader of HTTP/1. It is strict: whatever a sender must not write raises Malformed.

It does no I/O. Each function takes from the front of a bytearray, and gives None if more must
arrive first. wire.py feeds it from a blocking socket, and link.py from the event loop.
"""

import functools
import re

from .messages import TOKEN, Malformed, split_fields

FIELD_LINES = re.compile(rf"(?:{TOKEN}:[^\0\r\n]*\r\n)*".encode())
CHUNK_SIZE = re.compile("[0-9A-Fa-f]+")
RECEIVE_BYTES = 1 << 16  # with more, malloc would map a new buffer for each recv


def take(unread, size):
    data = bytes(unread[:size])
    del unread[:size]
    return data


def line_length(unread):
    """With its CRLF, or 0 if the line is not whole."""
    length = unread.find(b"\n") + 1
    if length and not unread.endswith(b"\r\n", 0, length):
        raise Malformed(f"a line ends in a bare LF: {take(unread, length)!r}")
    return length


def take_line(unread):
    length = line_length(unread)
    return take(unread, length)[:-2].decode("latin-1") if length else None


def take_through_fields(unread, start):
    """The text up to the blank line after the fields that begin at `start`."""
    end = FIELD_LINES.match(unread, start).end()
    if unread.startswith(b"\r\n", end):
        text = unread[:end].decode("latin-1")
        del unread[:end + 2]
        return text
    if (line_end := unread.find(b"\n", end)) >= 0:
        raise Malformed(f"malformed field line: {bytes(unread[end:line_end + 1])!r}")
    return None


def take_fields(unread):
    lines = take_through_fields(unread, 0)
    return None if lines is None else split_fields(lines)


def take_head(unread, kind):
    """`kind` is Request or Response."""
    length = line_length(unread)
    head = length and take_through_fields(unread, length)
    return kind(head) if head else None


def body_pieces(unread, message, merge=False):
    """Yields a body of stated length or in chunks, and None whenever more must arrive.

    With `merge`, a piece may span chunks, which is much faster if they are many and small.
    """
    if message.is_chunked:
        yield from chunked_pieces(unread, merge)
        message.trailers = yield from awaited(take_fields, unread)
    elif length := message.number("Content-Length"):
        yield from counted_pieces(unread, length)
    message.complete = True


def awaited(take_part, unread):
    while (part := take_part(unread)) is None:
        yield None
    return part


def counted_pieces(unread, size):
    while size:
        piece = take(unread, size)
        size -= len(piece)
        yield piece or None


def chunked_pieces(unread, merge):
    while True:
        line = yield from awaited(take_line, unread)
        if not CHUNK_SIZE.fullmatch(line):
            raise Malformed(f"malformed chunk size: {line!r}")
        if not (size := int(line, 16)):
            return
        yield from counted_pieces(unread, size)
        while len(unread) < 2:
            yield None
        if take(unread, 2) != b"\r\n":
            raise Malformed("a chunk runs past its size")
        if merge and unread.startswith(f"{line}\r\n".encode()):
            yield take_like_chunks(unread, line)


@functools.cache
def chunk_patterns(size_line):
    """For one chunk of that size, and for a run of them."""
    line, data = f"{size_line}\r\n".encode(), b".{%d}" % int(size_line, 16)
    return (re.compile(b"%b(%b)\r\n" % (line, data), re.DOTALL),
            re.compile(b"(?:%b%b\r\n)*" % (line, data), re.DOTALL))


def take_like_chunks(unread, size_line):
    """The data of the whole chunks of that size at the front, which may be none."""
    one, run = chunk_patterns(size_line)
    return b"".join(one.findall(take(unread, run.match(unread).end())))
