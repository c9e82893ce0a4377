"""The origin for what nginx cannot do cheaply: uploads, small chunks, cuts and echoes."""

import base64
import hashlib
import socketserver
import struct
import sys
import threading
from contextlib import suppress
from socket import IPPROTO_TCP, MSG_PEEK, MSG_WAITALL, TCP_NODELAY

from support import http2
from support.addresses import LOOPBACK
from support.messages import LAST_CHUNK, Request, chunk
from support.wire import Wire

from . import wire

WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
EMPTY = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
CHUNKED = (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
           + chunk(b"x" * wire.CHUNK_BYTES) * wire.CHUNKS + LAST_CHUNK)
GRPC_HEAD = http2.literal_block({":status": 200, "content-type": "application/grpc"})


def echo(connection, key):
    accept = base64.b64encode(hashlib.sha1(key.encode() + WEBSOCKET_GUID).digest())
    connection.send(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n"
                    b"Upgrade: websocket\r\nSec-WebSocket-Accept: %b\r\n\r\n" % accept)
    while connection.socket.recv(len(wire.CLIENT_FRAME), MSG_WAITALL) == wire.CLIENT_FRAME:
        connection.socket.sendall(wire.SERVER_FRAME)


def answer_to(frame):
    size_and_kind, flags, stream_id = struct.unpack_from(">IBI", frame)
    match size_and_kind & 0xFF:
        case http2.Frame.DATA:
            return frame
        case http2.Frame.HEADERS:
            return http2.head_frames(stream_id, GRPC_HEAD, False)
        case http2.Frame.SETTINGS if not flags & http2.ACK:
            return http2.frame(http2.Frame.SETTINGS, http2.ACK)
    return b""


def echo_calls(sock):
    """Sends each DATA frame back. The client waits for them, so no window ever binds."""
    sock.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
    sock.recv(len(http2.PREFACE), MSG_WAITALL)
    wide = http2.LARGEST // 2
    sock.sendall(http2.frame(http2.Frame.SETTINGS,
                             payload=struct.pack(">HI", http2.INITIAL_WINDOW, wide))
                 + http2.number_frame(http2.Frame.WINDOW_UPDATE, 0, wide))
    unread = bytearray()
    while data := sock.recv(1 << 16):
        unread += data
        answers = []
        while len(unread) >= (size := 9 + int.from_bytes(unread[:3])):
            answers.append(answer_to(unread[:size]))
            del unread[:size]
        sock.sendall(b"".join(answers))


def send_half(connection, request):
    """Of a file with as many bytes as the target says: the first half, or a range to the end."""
    size = int(request.target.rpartition("/")[2])
    start, end, status = 0, size // 2, "200 OK"
    if asked := request.field("Range"):
        start, end = int(asked.removeprefix("bytes=").partition("-")[0]), size
        status = f"206 Partial Content\r\nContent-Range: bytes {start}-{size - 1}/{size}"
    connection.send(f'HTTP/1.1 {status}\r\nETag: "1"\r\nContent-Length: {size - start}\r\n\r\n'
                    .encode())
    wire.send_zeros(connection, end - start)


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        connection = Wire(self.request)
        with suppress(ConnectionError):
            if self.request.recv(3, MSG_PEEK | MSG_WAITALL) == http2.PREFACE[:3]:
                return echo_calls(self.request)
            while True:
                request = connection.read_head_of(Request)
                if key := request.field("Sec-WebSocket-Key"):
                    return echo(connection, key)
                if request.target.startswith("/cut/"):
                    return send_half(connection, request)
                wire.discard_body(connection, request)
                connection.send(CHUNKED if request.target == "/chunks" else EMPTY)


class Sink(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    request_queue_size = 4096


if __name__ == "__main__":
    port, more_addresses = int(sys.argv[1]), sys.argv[2:]
    for ip in more_addresses:
        threading.Thread(target=Sink((ip, port), Handler).serve_forever, daemon=True).start()
    Sink((LOOPBACK, port), Handler).serve_forever()
