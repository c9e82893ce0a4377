"""retryd as the soak runs it: TLS to its clients and to one endpoint, plain HTTP to the other."""

import os
import signal
import socket
import struct
import tempfile
from pathlib import Path

from harness import BINARY, PATIENCE, Sidecar, addresses
from harness.observed import Admin
from harness.preloading import build_library, preloading
from harness.tls import Certificates

from . import settings


class Rig:
    def __init__(self, cleanup):
        self._cleanup = cleanup
        self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="retryd-")))
        certificates = Certificates(self._folder)
        self.client_tls = certificates.client()
        self.endpoints = [(self._reserve(), certificates.server()), (self._reserve(), None)]
        self.admin = Admin(self._reserve())
        self._urls = [addresses.url_of(address, bool(tls)) for address, tls in self.endpoints]
        self.sidecar = self._start(self._reserve(), {
            **settings.FIXED, **certificates.identity("listen", "server"),
            "upstream.ca_file": certificates.cert("ca"),
            "admin.address": addresses.spell(self.admin.address)})
        cleanup.enter_context(self.sidecar)
        self.sidecar.wait_for_stderr("listening on")

    def write_settings(self, edition):
        """None writes a file that does not load. retryd may be reading the last one still."""
        draft = self._folder / "draft.ini"
        draft.write_text(settings.BROKEN_FILE if edition is None
                         else settings.settings_file(edition, self._urls))
        os.replace(draft, self._folder / "retryd.ini")

    def reload(self, edition):
        self.write_settings(edition)
        self.sidecar.signal(signal.SIGHUP)

    def heap_bytes(self):
        self._gauge.send(b"?")
        return struct.unpack("N", self._gauge.recv(struct.calcsize("N")))[0]

    def _reserve(self):
        return self._cleanup.enter_context(addresses.reserve("127.0.0.1")).getsockname()

    def _start(self, address, flags):
        self.write_settings(0)
        command = [BINARY, "-c", self._folder / "retryd.ini", "--listen", addresses.spell(address),
                   *(word for key, value in flags.items() for word in ("--set", f"{key}={value}"))]
        gauge = build_library(Path(__file__).with_name("heap_gauge.c"), self._folder)
        self._gauge, stdin = map(self._cleanup.enter_context, socket.socketpair())
        self._gauge.settimeout(PATIENCE)
        return Sidecar(command, preloading(gauge), address, self._folder, stdin=stdin)
