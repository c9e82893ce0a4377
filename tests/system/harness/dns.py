"""A name server on loopback, and a private /etc that points retryd at it and at no other."""

import os
import socket
import socketserver
import struct
import threading

import pytest

from support.private_etc import private_etc

A, CNAME, AAAA = 1, 5, 28
SERVFAIL, NXDOMAIN, REFUSED = 2, 3, 5
SILENCE = "silence"
HEADER_SIZE, DATAGRAM_SIZE = 12, 512
ANSWER, TRUNCATED = 0x8180, 0x0200
HOUR = 3600


def read_question(packet):
    """Gives the name, the type, and where the question ends."""
    labels, at = [], HEADER_SIZE
    while length := packet[at]:
        labels.append(packet[at + 1:at + 1 + length].decode().lower())
        at += 1 + length
    return ".".join(labels), struct.unpack_from("!H", packet, at + 1)[0], at + 5


def spell(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


def record(name, kind, ttl, data):
    return spell(name) + struct.pack("!HHIH", kind, 1, ttl, len(data)) + data


class Datagram(socketserver.BaseRequestHandler):
    def handle(self):
        packet, sock = self.request
        if answer := self.server.answer(packet, DATAGRAM_SIZE):
            sock.sendto(answer, self.client_address)


class Stream(socketserver.StreamRequestHandler):
    def handle(self):
        while length := self.rfile.read(2):
            if answer := self.server.answer(self.rfile.read(int.from_bytes(length, "big")), 0xFFFF):
                self.wfile.write(struct.pack("!H", len(answer)) + answer)


class StreamServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True


class NameServer:
    """Answers by these, which a test may change at any time:

    .names    a name's addresses, which rotate from answer to answer, or the name it is an alias of
    .faults   for a name or a type, an error code or SILENCE
    .delays   for a name, the seconds before each answer
    """

    def __init__(self):
        self.names, self.faults, self.delays = {}, {}, {}
        self.questions = []
        self._closed = threading.Event()
        # resolv.conf cannot name a port, so each process takes an address of its own.
        ip = socket.inet_ntoa(struct.pack("!I", 0x7F800000 | os.getpid()))
        self.line = f"nameserver {ip}\n"
        try:
            self._servers = [socketserver.ThreadingUDPServer((ip, 53), Datagram),
                             StreamServer((ip, 53), Stream)]
        except PermissionError:
            pytest.skip("this user may not listen at port 53")
        for server in self._servers:
            server.answer = self._answer
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()

    def asked(self, kind=A):
        return [name for name, each in self.questions if each == kind]

    def close(self):
        self._closed.set()
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def _answer(self, packet, room):
        name, kind, end = read_question(packet)
        code = self.faults.get(name) or self.faults.get(kind) or NXDOMAIN * (name not in self.names)
        records = [] if code else self._records(name, kind)
        self.questions.append((name, kind))
        if code == SILENCE or self._closed.wait(self.delays.get(name, 0)):
            return None
        flags = ANSWER | code
        if end + sum(map(len, records)) > room:
            flags, records = flags | TRUNCATED, []
        header = packet[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0)
        return header + packet[HEADER_SIZE:end] + b"".join(records)

    def _records(self, name, kind):
        known = self.names[name]
        if isinstance(known, str):
            return [record(name, CNAME, 1, spell(known)), *self._records(known, kind)]
        family = socket.AF_INET6 if kind == AAAA else socket.AF_INET
        records = [record(name, kind, HOUR, socket.inet_pton(family, ip)) for ip in known
                   if (":" in ip) == (kind == AAAA)]
        turn = len(self.asked(kind)) % max(len(records), 1)
        return records[turn:] + records[:turn]


def private_resolver(folder):
    """A wrapper that puts the folder's resolv.conf and hosts in place."""
    (folder / "nsswitch.conf").write_text("hosts: files dns\n")
    return private_etc(folder, ["resolv.conf", "hosts", "nsswitch.conf"])
