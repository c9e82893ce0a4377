"""A channel carries a request and its response: an HTTP/1 connection, or an HTTP/2 stream.

Its owner hears of it as that of a Link does. Fields are pairs of bytes, with the pseudo-fields
first in both versions.
"""

import struct

from support import http2
from support.http2 import ACK, END_HEADERS, END_STREAM, FIRST_WINDOW, MAX_FRAME, Error, Frame, frame
from support.link import Link
from support.messages import LAST_CHUNK, Malformed, chunk

from .fields import Decoder, encode

CHUNK = 9000
FRAME_HEAD = struct.Struct(">IBI")
DATA, HEADERS = int(Frame.DATA), int(Frame.HEADERS)


class Http1(Link):
    _is_chunked = False
    _head = b""

    def begin(self, fields, length):
        """The head goes with the first write. A length of None is not declared."""
        if fields[0][0] == b":status":
            start, rest = b"HTTP/1.1 %b Soak\r\n" % fields[0][1], fields[1:]
        else:
            method, _, host, path = (value for _, value in fields[:4])
            start, rest = b"%b %b HTTP/1.1\r\nHost: %b\r\n" % (method, path, host), fields[4:]
        self._is_chunked = length is None
        self._head = start + b"".join([b"%b: %b\r\n" % field for field in rest]) + (
            b"Transfer-Encoding: chunked\r\n\r\n" if length is None
            else b"Content-Length: %d\r\n\r\n" % length)

    def write(self, data, ends, then=None, _trailers=()):
        if self._is_chunked:
            data = b"".join([chunk(data[at:at + CHUNK]) for at in range(0, len(data), CHUNK)]
                            + [LAST_CHUNK] * ends)
        head, self._head = self._head, b""
        self.send(head + data, then)

    def cut_head(self, then):
        self.send(self._head[:len(self._head) // 2], then)


class Stream:
    def __init__(self, connection, stream_id, owner):
        self.connection, self.id, self.owner = connection, stream_id, owner
        self.message, self.window, self.unacknowledged = None, FIRST_WINDOW, 0
        self._head = self._unsent = b""
        self._ends = self._has_sent_end = self._has_length = False
        self._then, self._trailers = None, ()
        connection.streams[stream_id] = self

    def begin(self, fields, length):
        self._has_length = length is not None
        self._head = encode([*fields, (b"content-length", b"%d" % length)] if self._has_length
                            else fields)

    def write(self, data, ends, then=None, trailers=()):
        if self.id not in self.connection.streams:
            return
        self._unsent += data
        self._ends, self._then, self._trailers = ends, then, trailers
        if self._head:
            self._has_sent_end = ends and not data and not trailers
            self._send(HEADERS, END_HEADERS | self._has_sent_end, self._head)
            self._head = b""
        self.push()

    def push(self):
        """Sends as much as the windows allow."""
        connection = self.connection
        while self._unsent:
            size = min(len(self._unsent), self.window, connection.window, MAX_FRAME)
            if size <= 0:
                return
            self.window -= size
            connection.window -= size
            piece, self._unsent = self._unsent[:size], self._unsent[size:]
            self._has_sent_end = self._ends and not self._unsent and not self._trailers
            self._send(DATA, self._has_sent_end, piece)
        if self._ends and not self._has_sent_end:
            self._has_sent_end = True
            self._send(*((HEADERS, END_HEADERS | END_STREAM, encode(self._trailers))
                         if self._trailers else (DATA, END_STREAM, b"")))
        if self._then:
            connection.when_flushed.append(self._then)
            self._then = None
        self.forget_if_over()

    def forget_if_over(self):
        if self._has_sent_end and self.message and self.message.complete:
            self.connection.forget(self)

    def reset(self, code=Error.CANCEL):
        if self.id in self.connection.streams:
            self.connection.queue(http2.number_frame(Frame.RST_STREAM, self.id, code))
            self.connection.forget(self)

    def close(self):
        """The most innocent way to leave a message unfinished."""
        if self._has_length and not self._has_sent_end:
            self.write(b"", True)
        else:
            self.reset(Error.NO_ERROR)

    def _send(self, kind, flags, payload):
        self.connection.queue(frame(kind, flags, self.id, payload))


class Http2(Link):
    """A service's end has `owner_for(stream, request)`, which may give None to ignore a stream.

    The owner of a client's stream also has on_unprocessed(stream), for one above a GOAWAY.
    """

    def __init__(self, sock, owner_for=None, max_streams=100):
        super().__init__(sock, http2.Request if owner_for else http2.Response, self)
        self.streams, self.when_flushed = {}, []
        self.window = FIRST_WINDOW
        self.last_id, self.is_going_away = -1, False
        self._owner_for, self._decoder = owner_for, Decoder()
        self._preface = http2.PREFACE if owner_for else b""
        self._queued, self._unacknowledged = [], 0
        self.queue((b"" if owner_for else http2.PREFACE)
                   + frame(Frame.SETTINGS, 0, 0, struct.pack(">HI", http2.MAX_STREAMS, max_streams))
                   + http2.number_frame(Frame.WINDOW_UPDATE, 0, 16 * FIRST_WINDOW))

    def new_stream(self, owner):
        self.last_id += 2
        return Stream(self, self.last_id, owner)

    def go_away(self, last_id):
        self.is_going_away = True
        self.queue(http2.number_frame(Frame.GOAWAY, 0, last_id, Error.NO_ERROR))

    def forget(self, stream):
        self.streams.pop(stream.id, None)
        if self.is_going_away and not self.streams and not self._owner_for:
            self.close()

    def queue(self, data):
        if not self._queued:
            self._loop.call_soon(self._send_queued)
        self._queued.append(data)

    def _send_queued(self):
        data, self._queued = b"".join(self._queued), []
        self.send(data, self._on_flushed)

    def _on_flushed(self):
        if not self._queued:
            due, self.when_flushed = self.when_flushed, []
            for then in due:
                then()

    def on_end(self, _link):
        for stream in self._take_streams():
            stream.owner.on_end(stream)

    def on_garbage(self, _link, error):
        if not self.streams:
            raise error
        for stream in self._take_streams():
            stream.owner.on_garbage(stream, error)

    def _take_streams(self, above=0):
        return [self.streams.pop(each) for each in list(self.streams) if each > above]

    def _parse(self):
        data, at = bytes(self._unread), len(self._preface)
        if len(data) < at:
            return
        if not data.startswith(self._preface):
            raise Malformed("no preface")
        self._preface = b""
        del self._unread[:at]
        while self.is_open and len(data) - at >= 9:
            size_and_kind, flags, stream_id = FRAME_HEAD.unpack_from(data, at)
            if (end := at + 9 + (size_and_kind >> 8)) > len(data):
                break
            del self._unread[:end - at]
            kind, payload, at = size_and_kind & 0xFF, data[at + 9:end], end
            if kind == HEADERS:
                self._take_fields(stream_id, flags, self._decoder.decode(payload))
            elif kind == DATA:
                self._take_data(self.streams.get(stream_id), flags, payload)
            elif stream_id:
                self._take_for_stream(self.streams.get(stream_id), kind, payload)
            else:
                self._take_for_connection(kind, flags, payload)

    def _take_fields(self, stream_id, flags, fields):
        stream = self.streams.get(stream_id)
        if stream and stream.message:
            stream.message.trailers = fields
        elif stream:
            stream.message = self._kind(fields)
            stream.owner.on_head(stream, stream.message)
        elif self._owner_for and stream_id > self.last_id:
            self.last_id, stream = stream_id, Stream(self, stream_id, None)
            stream.message = self._kind(fields)
            stream.owner = self._owner_for(stream, stream.message)
            if stream.owner is None:
                return self.forget(stream)
            stream.owner.on_head(stream, stream.message)
        if flags & END_STREAM and stream_id in self.streams:
            self._finish(stream)

    def _take_data(self, stream, flags, payload):
        self._unacknowledged = self._acknowledge(0, self._unacknowledged + len(payload))
        if stream:
            stream.message.body += payload
            if flags & END_STREAM:
                return self._finish(stream)
            stream.unacknowledged = self._acknowledge(stream.id,
                                                      stream.unacknowledged + len(payload))

    def _acknowledge(self, stream_id, size):
        """Returns what is still to be given back as window."""
        if size < FIRST_WINDOW // 2:
            return size
        self.queue(http2.number_frame(Frame.WINDOW_UPDATE, stream_id, size))
        return 0

    def _finish(self, stream):
        message = stream.message
        if message.number("Content-Length") not in (None, len(message.body)):
            raise Malformed(f"a body of {len(message.body)} bytes ended under {message.fields}")
        message.complete = True
        stream.forget_if_over()
        stream.owner.on_whole(stream, message)

    def _take_for_stream(self, stream, kind, payload):
        if stream and kind == Frame.WINDOW_UPDATE:
            stream.window += int.from_bytes(payload)
            stream.push()
        elif stream and kind == Frame.RST_STREAM:
            self.forget(stream)
            stream.owner.on_end(stream)

    def _take_for_connection(self, kind, flags, payload):
        if kind in (Frame.SETTINGS, Frame.PING) and not flags & ACK:
            self.queue(frame(kind, ACK, 0, payload if kind == Frame.PING else b""))
        if kind == Frame.SETTINGS:
            window = dict(struct.iter_unpack(">HI", payload)).get(http2.INITIAL_WINDOW)
            assert window in (None, FIRST_WINDOW), "the soak knows only the usual first window"
        elif kind == Frame.WINDOW_UPDATE:
            was_blocked = self.window <= 0
            self.window += int.from_bytes(payload)
            for stream in list(self.streams.values()) * was_blocked:
                stream.push()
        elif kind == Frame.GOAWAY and not self._owner_for:
            self.is_going_away = True
            for stream in self._take_streams(above=int.from_bytes(payload[:4])):
                stream.owner.on_unprocessed(stream)
            if not self.streams:
                self.close()
