"""HTTP/1 on the event loop. asyncio's own TLS transport would cost more than retryd does."""

import asyncio
import socket
import ssl

from . import addresses, reader
from .messages import Malformed

WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Link:
    """Reads messages of one `kind`, Request or Response, and tells its owner of them.

    The owner has on_head(link, message), on_whole(link, message), on_garbage(link, error) and
    on_end(link). The last two find the link closed; close() and reset() call neither.
    """

    def __init__(self, sock, kind, owner):
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.is_open = True
        self.message = None  # one whose body is still to come
        self._socket, self._kind, self._owner = sock, kind, owner
        self._pieces = None  # of that body
        self._unread, self._unsent = bytearray(), bytearray()
        self._when_flushed = None
        self._is_shaking_hands = isinstance(sock, ssl.SSLSocket)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(sock.fileno(), self._read)
        self._awaits_room = False
        if self._is_shaking_hands:
            self._loop.call_soon(self._read)

    def send(self, data, then=None):
        if self.is_open:
            self._unsent += data
            self._when_flushed = then
            if not self._is_shaking_hands:
                self._flush()

    def tls_session(self):
        return self._socket.session

    def close(self):
        if self.is_open:
            self.is_open = False
            self._watch_for_room(False)
            self._loop.remove_reader(self._socket.fileno())
            self._socket.close()

    def reset(self):
        if self.is_open:
            addresses.reset_on_close(self._socket)
            self.close()

    def _watch_for_room(self, wanted):
        if wanted and not self._awaits_room:
            self._loop.add_writer(self._socket.fileno(), self._flush)
        elif self._awaits_room and not wanted:
            self._loop.remove_writer(self._socket.fileno())
        self._awaits_room = wanted

    def _flush(self):
        try:
            while self._unsent:
                del self._unsent[:self._socket.send(self._unsent)]
        except WOULD_BLOCK:
            return self._watch_for_room(True)
        except OSError:
            self._unsent.clear()  # reading finds the end, after any answer that came before it
        self._watch_for_room(False)
        then, self._when_flushed = self._when_flushed, None
        if then:
            then()

    def _receive(self):
        if self._is_shaking_hands:
            self._socket.do_handshake()
            self._is_shaking_hands = False
            self._flush()
        return self._socket.recv(reader.RECEIVE_BYTES)

    def _read(self):
        while self.is_open:
            try:
                data = self._receive()
            except WOULD_BLOCK:
                return
            except OSError:
                data = b""
            if not data:
                return self._end(self._owner.on_end)
            self._unread += data
            try:
                self._parse()
            except Malformed as error:
                return self._end(self._owner.on_garbage, error)
            if len(data) < reader.RECEIVE_BYTES // 8:
                return

    def _end(self, tell, *args):
        if self.is_open:
            self.close()
            tell(self, *args)

    def _parse(self):
        while self.is_open and self._unread:
            if self.message is None:
                self.message = reader.take_head(self._unread, self._kind)
                if self.message is None:
                    return
                self._pieces = reader.body_pieces(self._unread, self.message, merge=True)
                self._owner.on_head(self, self.message)
            if not self.is_open:
                return
            for piece in self._pieces:
                if piece is None:
                    return
                self.message.body += piece
            message, self.message = self.message, None
            self._owner.on_whole(self, message)
