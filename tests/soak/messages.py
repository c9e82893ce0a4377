"""Messages that carry an id and a checksum."""

import random
import zlib

NOISE = random.Random(0).randbytes(1 << 20)
CHUNK = 9000


def body_of(number, size):
    """Of two bodies with one id, the shorter is the start of the longer."""
    start = number * 7919 % (len(NOISE) // 2)
    return (b"%d:" % number + NOISE[start:start + size])[:size]


def compose(first_lines, number, size, is_chunked):
    """Gives the head and the framed body."""
    body = body_of(number, size)
    checksum = zlib.crc32(body, number)
    head = b"%s\r\nSoak-Id: %d\r\nSoak-Sum: %d\r\n" % (first_lines, number, checksum)
    if not is_chunked:
        return head + b"Content-Length: %d\r\n\r\n" % size, body
    pieces = [body[at:at + CHUNK] for at in range(0, size, CHUNK)] + [b""]
    return (head + b"Transfer-Encoding: chunked\r\n\r\n",
            b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces))


def id_of(message):
    """None if it has none."""
    return message.number("Soak-Id")


def matches_checksum(message):
    checksum = zlib.crc32(message.body, id_of(message))
    return checksum == message.number("Soak-Sum") and not message.trailers
