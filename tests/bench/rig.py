"""What every measurement stands on: the cores, the origins, the certificate and the relay."""

import os
import ssl
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from peers.http2 import Http2Job
from peers.job import render
from peers.proxies import NGINX, Proxy
from peers.server import serving
from support.addresses import reserved_port
from support.process import Failure

from . import wire

HERE = Path(__file__).resolve().parent
CIPHER = "TLS_AES_128_GCM_SHA256"
FILE_BYTES = {"medium": 256 << 10, "large": 100 << 20}
RELAY = Proxy("relay", "relay", run_arguments="{port} {upstream}")


class Rig(ExitStack):
    """While it is open, this process and its children keep off the proxy's core."""

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.push(self)
            self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="retryd-")))
            self.split_cores()
            self.make_certificate()
            self.start_origin()
            self.sink_port = self.new_port()
            self.enter_context(self.sink(self.sink_port))
            on_failure.pop_all()
        return self

    def split_cores(self):
        self.cores = sorted(os.sched_getaffinity(0))[:2]
        if len(self.cores) < 2:
            raise Failure("the benchmark needs two cores")
        os.sched_setaffinity(0, self.cores[:1])

    def make_certificate(self):
        subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                       "-subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1 "
                       "-keyout key.pem -out cert.pem".split(),
                       cwd=self.folder, check=True, capture_output=True)
        (self.folder / "both.pem").write_text(
            "".join((self.folder / name).read_text() for name in ("cert.pem", "key.pem")))
        self.openssl_conf = render(HERE / "openssl.cnf", self.folder, {"cipher": CIPHER})

    def start_origin(self):
        (self.folder / "files").mkdir()
        for name, size in FILE_BYTES.items():
            (self.folder / "files" / name).write_bytes(b"x" * size)
        self.port, self.tls_port, self.http2_port = (self.new_port() for _ in range(3))
        render(HERE / "origin.conf", self.folder,
               {"port": self.port, "tls_port": self.tls_port, "http2_port": self.http2_port,
                "cipher": CIPHER, "kibibyte": "x" * 1024})
        command = [NGINX.path() or "nginx", "-p", ".", "-e", "stderr", "-c", "origin.conf"]
        self.enter_context(serving("origin", command, self.folder, self.port))
        self.counter = self.enter_context(wire.connect(self.port))

    def new_port(self):
        return self.enter_context(reserved_port())

    def sink(self, port, more_addresses=()):
        command = ["env", f"PYTHONPATH={HERE.parent}", sys.executable, "-m", "bench.sink", port,
                   *more_addresses]
        return serving(f"sink-{port}", command, self.folder, port)

    def built_relay(self):
        program = self.folder / "relay"
        subprocess.run(["gcc", "-std=c23", "-D_GNU_SOURCE", "-O2", "-o", program, HERE / "relay.c"],
                       check=True)
        return replace(RELAY, program=str(program))

    def origin_port(self, job):
        if isinstance(job, Http2Job) and job.upstream_http2:
            return self.http2_port
        return self.tls_port if job.upstream_tls else self.port

    def running(self, proxy, job, to_sink=False, cores=None):
        upstream = self.sink_port if to_sink else self.origin_port(job)
        return proxy.running(job, upstream, cores or self.cores[1:], self.folder)

    def client_tls(self):
        context = ssl.create_default_context(cafile=self.folder / "cert.pem")
        context.set_ecdh_curve("prime256v1")
        return context

    def fetch(self, port, path, tls=False):
        with wire.connect(port, self.client_tls() if tls else None) as client:
            return wire.checked(client.get(path)).body

    def origin_requests(self):
        return int(wire.checked(self.counter.get("/count")).body.splitlines()[2].split()[2])
