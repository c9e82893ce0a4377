"""retryd as the soak runs it: TLS to its clients, and two upstreams, one for each version of HTTP.
Each has one endpoint with TLS and one without.

One process lives through the run, so that a leak adds up. A spare beside it serves some of the
clients, and is drained and replaced."""

import os
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

from harness import BINARY, PATIENCE, Sidecar, addresses
from harness.observed import Admin
from harness.preloading import build_library, preloading
from harness.sidecar import environment
from harness.tls import Certificates

from . import settings


class Rig:
    def __init__(self, cleanup):
        self._cleanup = cleanup
        self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="retryd-")))
        certificates = Certificates(self._folder)
        self.client_tls = {name: speaking(name, certificates.client())
                           for name in ("http/1.1", "h2")}
        self.endpoints = [(self._reserve(), tls, name == "h2") for name in self.client_tls
                          for tls in (speaking(name, certificates.server()), None)]
        self.admin = Admin(self._reserve())
        self._urls = [addresses.url_of(address, bool(tls)) for address, tls, _ in self.endpoints]
        self._ca_file = certificates.cert("ca")
        self._flags = {**settings.FIXED, **certificates.identity("listen", "server"),
                       "upstream.ca_file": self._ca_file}
        self.write_settings(0)
        shutil.copy(self._folder / "retryd.ini", self._folder / "spare.ini")
        gauge = build_library(Path(__file__).with_name("heap_gauge.c"), self._folder)
        self._gauge, stdin = map(cleanup.enter_context, socket.socketpair())
        self._gauge.settimeout(PATIENCE)
        self.sidecar = self._start("retryd.ini",
                                   {"admin.address": addresses.spell(self.admin.address)},
                                   preloading(gauge), stdin=stdin)
        self.spare = self.start_spare()
        for sidecar in self.sidecars():
            sidecar.wait_for_stderr("listening on")

    def sidecars(self):
        return self.sidecar, self.spare

    def start_spare(self):
        return self._start("spare.ini", {}, {})

    def order_drain(self, sidecar):
        """Starts `retryd drain`."""
        return self._cleanup.enter_context(subprocess.Popen(
            [BINARY, "drain", *sidecar.process.args[1:]], env=environment(),
            stdout=subprocess.DEVNULL))

    def write_settings(self, edition):
        """None writes a file that does not load. retryd may be reading the last one still."""
        draft = self._folder / "draft.ini"
        draft.write_text(settings.BROKEN_FILE if edition is None
                         else settings.settings_file(edition, self._urls[:2], self._urls[2:],
                                                     self._ca_file))
        os.replace(draft, self._folder / "retryd.ini")

    def reload(self, edition):
        self.write_settings(edition)
        self.sidecar.signal(signal.SIGHUP)

    def heap_bytes(self):
        self._gauge.send(b"?")
        return struct.unpack("N", self._gauge.recv(struct.calcsize("N")))[0]

    def _reserve(self):
        return self._cleanup.enter_context(addresses.reserve("127.0.0.1")).getsockname()

    def _start(self, file, flags, env, **options):
        address = self._reserve()
        command = [BINARY, "-c", self._folder / file, "--listen", addresses.spell(address),
                   *(word for key, value in (self._flags | flags).items()
                     for word in ("--set", f"{key}={value}"))]
        sidecar = Sidecar(command, env, address, Path(tempfile.mkdtemp(dir=self._folder)),
                          **options)
        sidecar.drained_at = None
        return self._cleanup.enter_context(sidecar)


def speaking(protocol, context):
    context.set_alpn_protocols([protocol])
    return context
