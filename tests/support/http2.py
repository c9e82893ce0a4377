"""HTTP/2 in raw frames, for both ends. It sends what it is given, and is strict about what comes.

A connection has one thread that reads. Any thread may send, or wait for what has been read.
"""

import contextlib
import enum
import select
import socket
import ssl
import struct
import threading

import hpack

from . import addresses, messages
from .client import Requester
from .messages import Malformed, to_bytes, to_pairs
from .waiting import PATIENCE
from .wire import Cut

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
Frame = enum.IntEnum("Frame", "DATA HEADERS PRIORITY RST_STREAM SETTINGS PUSH_PROMISE PING GOAWAY "
                     "WINDOW_UPDATE CONTINUATION", start=0)
Error = enum.IntEnum("Error", "NO_ERROR PROTOCOL_ERROR INTERNAL_ERROR FLOW_CONTROL_ERROR "
                     "SETTINGS_TIMEOUT STREAM_CLOSED FRAME_SIZE_ERROR REFUSED_STREAM CANCEL "
                     "COMPRESSION_ERROR CONNECT_ERROR ENHANCE_YOUR_CALM", start=0)
END_STREAM, ACK, END_HEADERS = 1, 1, 4
MAX_STREAMS, INITIAL_WINDOW, ENABLE_CONNECT = 3, 4, 8
FIRST_WINDOW, MAX_FRAME, LARGEST = 65535, 16384, 2**31 - 1
HOP_BY_HOP = {"connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"}
GRPC = {"content-type": "application/grpc", "te": "trailers"}


def frame(kind, flags=0, stream_id=0, payload=b""):
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream_id) + payload


def number_frame(kind, stream_id, *numbers):
    """RST_STREAM, WINDOW_UPDATE or GOAWAY."""
    return frame(kind, 0, stream_id, struct.pack(f">{len(numbers)}I", *numbers))


def head_frames(stream_id, block, end):
    starts = range(0, len(block) or 1, MAX_FRAME)
    return b"".join(
        frame(Frame.CONTINUATION if start else Frame.HEADERS,
              END_HEADERS * (start == starts[-1]) | END_STREAM * (end and not start),
              stream_id, block[start:start + MAX_FRAME]) for start in starts)


def literal_block(fields):
    """Leaves HPACK's table alone, so that a block may be sent in any order and any number of times.
    """
    def string(text):
        data = to_bytes(text if isinstance(text, bytes) else str(text))
        return bytes(hpack.hpack.encode_integer(len(data), 7)) + data
    return b"".join(b"\0" + string(name) + string(value) for name, value in to_pairs(fields))


def request_fields(method="GET", target="/", fields=()):
    """A pseudo-field among `fields` replaces the usual one, or with None removes it."""
    pseudo = {":method": method, ":scheme": "http", ":authority": "service.test", ":path": target}
    pseudo.update(field for field in to_pairs(fields) if field[0] in pseudo)
    return [*(field for field in pseudo.items() if field[1] is not None),
            *(field for field in to_pairs(fields) if field[0] not in pseudo)]


def grpc_message(data):
    return struct.pack(">BI", 0, len(data)) + data


class Message(messages.Message):
    """It grows as its frames come."""

    def __init__(self, fields):
        self.pseudo = {name: value for name, value in fields if name.startswith(":")}
        self.fields, self.trailers = fields[len(self.pseudo):], []
        self._by_name = dict(self.fields)
        self._has_repeats = len(self._by_name) < len(self.fields)
        self.body = bytearray()

    def __repr__(self):
        return f"<{self.pseudo} {self.fields} {bytes(self.body[:200])!r} {self.trailers}>"


class Request(Message, messages.Request):
    def __init__(self, fields):
        super().__init__(fields)
        self.method, self.target = self.pseudo[":method"], self.pseudo[":path"]


class Response(Message, messages.Response):
    def __init__(self, fields):
        super().__init__(fields)
        self.status = int(self.pseudo[":status"])

    @property
    def grpc_status(self):
        value = dict(self.trailers or self.fields).get("grpc-status")
        return value and int(value)


class Reset(ConnectionError):
    """The peer reset the stream where more was due."""


class Stream:
    def __init__(self, connection, stream_id):
        self.connection, self.id = connection, stream_id
        self.message = self.reset_code = None
        self.interim, self.frames = [], []
        self.window = connection.peer_settings.get(INITIAL_WINDOW, FIRST_WINDOW)
        self.reads = True  # whether what comes is given back as window
        self.sent = 0

    def send_head(self, fields, end=False):
        self.connection.send(head_frames(self.id, literal_block(fields), end))
        return self

    def send(self, data, end=False):
        """Waits for window."""
        connection, rest = self.connection, memoryview(to_bytes(data))
        while True:
            with connection.changed:
                if rest:
                    self.wait(lambda: min(self.window, connection.window) > 0, "window")
                size = max(0, min(len(rest), self.window, connection.window, MAX_FRAME))
                self.window -= size
                connection.window -= size
            piece, rest = rest[:size], rest[size:]
            connection.send(frame(Frame.DATA, END_STREAM * (end and not rest), self.id, piece))
            self.sent += size
            if not rest:
                return self

    def send_message(self, fields, body=None, trailers=(), end=True):
        self.send_head(fields, end and not body and not trailers)
        if body:
            self.send(body, end and not trailers)
        return self.send_head(trailers, True) if trailers else self

    def reset(self, code=Error.CANCEL):
        self.connection.send(number_frame(Frame.RST_STREAM, self.id, code))

    def read_on(self):
        """Ends a stall that began with `reads = False` before any DATA."""
        with self.connection.changed:
            self.reads, owed = True, len(self.message.body)
        self.connection.send(number_frame(Frame.WINDOW_UPDATE, self.id, owed))

    def wait(self, condition, what):
        self.connection.wait(lambda: condition() or self.reset_code is not None, what)
        if not condition():
            raise Reset(Error(self.reset_code).name)

    def read_head(self):
        self.wait(lambda: self.message, "a head")
        return self.message

    def read_body(self, size):
        """The body so far, once it has that size."""
        self.wait(lambda: self.message and len(self.message.body) >= size, f"{size} bytes")
        return bytes(self.message.body)

    def read_whole(self):
        self.wait(lambda: self.message and self.message.complete, "the stream's end")
        return self.message

    def wait_for_reset(self):
        self.wait(lambda: self.reset_code is not None, "RST_STREAM")
        return self.reset_code

    def is_silent(self, seconds=0.1):
        with self.connection.changed:
            return not self.connection.changed.wait_for(lambda: self.frames, seconds)


class Connection:
    """What the two ends share. `on_request(stream)` makes it a service's end."""

    def __init__(self, sock, on_request=None):
        self.socket, self.on_request = sock, on_request
        self.changed = threading.Condition()
        self.streams, self.peer_settings = {}, {}
        self.window = FIRST_WINDOW
        self.goaways = []  # (last id, code)
        self.pings = self.pongs = 0
        self.ended, self.error = False, None
        self.acknowledges_pings = True
        self._decoder = hpack.Decoder(max_header_list_size=1 << 24)
        self._sending, self._in_socket = threading.Lock(), threading.Lock()
        self._unread = bytearray()
        sock.setblocking(False)

    def send(self, data):
        rest = memoryview(data)
        with self._sending:
            while rest:
                rest = rest[self._when_ready(select.POLLOUT, PATIENCE, self.socket.send, rest):]

    def send_settings(self, settings=None, before=b""):
        payload = b"".join(struct.pack(">HI", *each) for each in (settings or {}).items())
        self.send(before + frame(Frame.SETTINGS, payload=payload)
                  + number_frame(Frame.WINDOW_UPDATE, 0, LARGEST // 2))

    def go_away(self, last_id, code=Error.NO_ERROR):
        self.send(number_frame(Frame.GOAWAY, 0, last_id, code))

    def catch_up(self):
        """Returns once the peer has read all that was sent before."""
        before = self.pongs
        self.send(frame(Frame.PING, payload=bytes(8)))
        self.wait(lambda: self.pongs > before, "the answer to a PING")

    def wait(self, condition, what):
        with self.changed:
            assert self.changed.wait_for(lambda: condition() or self.ended, PATIENCE), (
                f"waited in vain for {what}")
            if not condition():
                raise self.error or Cut(f"closed before {what}; GOAWAYs: {self.goaways}")

    def wait_for_goaway(self):
        self.wait(lambda: self.goaways, "GOAWAY")
        return self.goaways[-1]

    def wait_for_end(self):
        self.wait(lambda: self.ended, "the connection's end")

    def hang_up(self):
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)

    def read_until_end(self):
        try:
            if self.on_request and self._read(len(PREFACE)) != PREFACE:
                raise Malformed("no preface")
            while True:
                self._take(*self._read_frame())
        except OSError:
            pass
        except Exception as error:
            self.error = error
        finally:
            with self.changed:
                self.ended = True
                self.changed.notify_all()

    def _when_ready(self, event, seconds, operation, argument):
        """OpenSSL allows one thread at a time in a socket, so none may block there."""
        while True:
            with self._in_socket, contextlib.suppress(
                    BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                return operation(argument)
            poller = select.poll()
            poller.register(self.socket, event)
            if not poller.poll(seconds and seconds * 1000):
                raise TimeoutError("the peer does not read")

    def _read(self, size):
        while len(self._unread) < size:
            if not (data := self._when_ready(select.POLLIN, None, self.socket.recv, 1 << 16)):
                raise Cut()
            self._unread += data
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def _read_frame(self):
        size_and_kind, flags, stream_id = struct.unpack(">IBI", self._read(9))
        if size_and_kind >> 8 > MAX_FRAME:
            raise Malformed("a frame is too large, or this is not HTTP/2")
        return Frame(size_and_kind & 0xFF), flags, stream_id, self._read(size_and_kind >> 8)

    def _take(self, kind, flags, stream_id, payload):
        while kind == Frame.HEADERS and not flags & END_HEADERS:
            _, more_flags, _, more = self._read_frame()
            flags, payload = flags | more_flags, payload + more
        with self.changed:
            if stream_id:
                answer = self._take_for_stream(kind, flags, stream_id, payload)
            else:
                answer = self._take_for_connection(kind, flags, payload)
            self.changed.notify_all()
        if answer:
            with contextlib.suppress(OSError):  # a GOAWAY may still wait to be read
                self.send(answer)

    def _take_for_connection(self, kind, flags, payload):
        if kind == Frame.SETTINGS and not flags & ACK:
            before = self.peer_settings.get(INITIAL_WINDOW, FIRST_WINDOW)
            self.peer_settings.update(struct.iter_unpack(">HI", payload))
            for stream in self.streams.values():
                stream.window += self.peer_settings.get(INITIAL_WINDOW, FIRST_WINDOW) - before
            return frame(kind, ACK)
        if kind == Frame.PING and flags & ACK:
            self.pongs += 1
        elif kind == Frame.PING:
            self.pings += 1
            return self.acknowledges_pings and frame(kind, ACK, 0, payload)
        elif kind == Frame.GOAWAY:
            self.goaways.append(struct.unpack_from(">II", payload))
        elif kind == Frame.WINDOW_UPDATE:
            self.window += int.from_bytes(payload)

    def _take_for_stream(self, kind, flags, stream_id, payload):
        stream = self.streams.get(stream_id)
        if not stream:
            stream = self.streams[stream_id] = Stream(self, stream_id)
        if kind == Frame.WINDOW_UPDATE:
            stream.window += int.from_bytes(payload)
            return None
        stream.frames.append(kind)
        if kind == Frame.RST_STREAM:
            if stream.reset_code is None:
                stream.reset_code = int.from_bytes(payload)
            return None
        if kind == Frame.HEADERS:
            self._take_fields(stream, self._decode(payload))
        elif kind == Frame.DATA:
            stream.message.body += payload
        if flags & END_STREAM:
            stream.message.complete = True
        elif kind == Frame.DATA and payload and stream.reads:
            return number_frame(Frame.WINDOW_UPDATE, stream_id, len(payload))

    def _decode(self, block):
        fields = [(bytes(name).decode("latin-1"), bytes(value).decode("latin-1"))
                  for name, value in self._decoder.decode(block, raw=True)]
        if bad := [name for name, _ in fields if name != name.lower() or name in HOP_BY_HOP]:
            raise Malformed(f"no names for HTTP/2: {bad}")
        return fields

    def _take_fields(self, stream, fields):
        if stream.message:
            stream.message.trailers = fields
        elif self.on_request:
            stream.message = Request(fields)
            self.on_request(stream)
        elif (response := Response(fields)).status < 200:
            stream.interim.append(response)
        else:
            stream.message = response


class Client(Connection, Requester):
    def __init__(self, address, tls=None, settings=None):
        sock = addresses.connect(address)
        if tls:
            tls.set_alpn_protocols(["h2"])
            sock = tls.wrap_socket(sock, server_hostname="localhost")
        super().__init__(sock)
        self._ids = iter(range(1, LARGEST, 2))
        self.send_settings(settings, before=PREFACE)
        self._reader = threading.Thread(target=self.read_until_end, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.hang_up()
        self._reader.join()
        self.socket.close()

    def new_stream(self):
        """Streams must send their heads in the order in which they were made."""
        with self.changed:
            stream = Stream(self, next(self._ids))
            self.streams[stream.id] = stream
        return stream

    def start(self, method="GET", target="/", body=None, fields=(), *, end=True, reads=True):
        stream = self.new_stream()
        stream.reads = reads
        return stream.send_message(request_fields(method, target, fields), body, end=end)

    def request(self, *args):
        return self.start(*args).read_whole()

    def start_call(self, target="/test.Service/Write", message=b"ask", fields=None, **options):
        """A gRPC call; with a message of None it sends its head alone."""
        body = None if message is None else grpc_message(message)
        return self.start("POST", target, body, GRPC | (fields or {}), **options)

    def call(self, *args, **kwargs):
        return self.start_call(*args, **kwargs).read_whole()
