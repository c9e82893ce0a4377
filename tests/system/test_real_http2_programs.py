"""Real HTTP/2 and gRPC programs on both sides of retryd, in plain text and under TLS."""

import hashlib
import sys

import pytest

from harness import MIB, SANITIZED, addresses
from harness.bulk import noise
from harness.http2 import READ_ROUTE
from harness.programs import SCRIPTS, run, serve

pytest_plugins = ["harness.tls"]

GRPCIO = sys.executable, SCRIPTS / "grpc_peer.py"
GRPC_JS = "node", SCRIPTS / "grpc_peer.js"
NODE = "node", SCRIPTS / "http2_peer.js"
CALLS = ["unary 1 00ff 1048576", "join abc", "split a,b,c", "chat xxx", "cancel first yes",
         "deadline 4", "read done", "write 14 not yet: 100%", "missing 12"]


@pytest.fixture(params=[False, True], ids=["plain", "tls"])
def in_front_of(request, cleanup, free_port, start_sidecar, certificates):
    """in_front_of(program) starts it and a sidecar, and gives the sidecar's URL and its [CA]."""
    def start(program, settings=None):
        port, secure = free_port(), request.param
        identity = [certificates.cert("server"), certificates.key("server")] * secure
        address = serve(cleanup, port, *program, "serve", port, *identity)
        tls = {"upstream.ca_file": certificates.cert("ca"),
               **certificates.identity("listen", "server")} if secure else {}
        sidecar = start_sidecar({"upstream.connect_timeout": "10s", **tls, **(settings or {})},
                                to=addresses.url_of(address, secure), ini=READ_ROUTE)
        return (addresses.url_of(("localhost", sidecar.port), secure),
                [certificates.cert("ca")] * secure)
    return start


@pytest.mark.parametrize("client, server", [(GRPCIO, GRPC_JS), (GRPC_JS, GRPCIO)],
                         ids=["grpcio to grpc-js", "grpc-js to grpcio"])
def test_grpc(in_front_of, client, server):
    url, ca = in_front_of(server)
    assert run(*client, "call", url.partition("//")[2], *ca).decode().splitlines() == CALLS


def test_curl_node_and_h2load(in_front_of, tmp_path):
    url, ca = in_front_of(NODE, {"upstream.protocol": "http2"})
    (tmp_path / "file").write_bytes(noise(3 * MIB))
    digest = hashlib.sha256(noise(3 * MIB)).hexdigest()
    for option, version in ("--http2" if ca else "--http2-prior-knowledge", 2), ("--http1.1", 1.1):
        assert run("curl", "--silent", "--show-error", option, *(["--cacert", *ca] if ca else []),
                   "--upload-file", tmp_path / "file", "--write-out", " %{http_version}",
                   url).decode() == f"{digest} {version}"

    assert run(*NODE, "call", url, *ca) == b"50\n"

    count = 300 if SANITIZED else 2000
    report = run("h2load", f"--requests={count}", "--clients=4", "--max-concurrent-streams=16", url)
    assert f"{count} succeeded, 0 failed".encode() in report
    assert b"Application protocol: h2" in report
