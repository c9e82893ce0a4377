"""TLS from clients to retryd, and HTTP with TLS on both legs."""

import contextlib
import os
import signal
import socket
import ssl
import subprocess
import time

import pytest

from harness import (KIB, LAST_CHUNK, MIB, PATIENCE, Gate, chunk, close, echo, raw, reply,
                     request_bytes, response_bytes, sequence, wait_until)
from harness.bulk import memory_grows_less_than
from harness.outages import numbered
from harness.tls import VERSIONS
from harness.tls_records import RecordWriter

pytest_plugins = ["harness.tls"]

STREAM_HEAD = response_bytes(200, fields={"Transfer-Encoding": "chunked"})
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}


@pytest.fixture
def mutual(certificates):
    return {"listen.client_ca_file": certificates.cert("ca")}


@pytest.fixture
def service(start_upstream, certificates):
    return start_upstream(tls=certificates.server())


@pytest.fixture
def start_both(start_serving, service, certificates):
    return lambda settings=None: start_serving(
        {"upstream.ca_file": certificates.cert("ca"), **(settings or {})}, to=service)


def run(*command, text=""):
    return subprocess.run(list(map(str, command)), input=text, capture_output=True, text=True,
                          timeout=PATIENCE)


def read_until_close_notify(client):
    """Raises SSLError if the connection ends without one."""
    client.socket.suppress_ragged_eofs = False
    return client.read_to_end()


@pytest.mark.parametrize("options", [["--tls-max", "1.2"], ["--tlsv1.3"], ["--http1.0"]])
def test_curl_with_a_client_certificate(start_serving, upstream, certificates, mutual, options):
    upstream.plays(reply(503), reply(200, b"hello"))
    result = run("curl", "-sS", "--noproxy", "*", *options, "--cacert", certificates.cert("ca"),
                 "--cert", certificates.cert("client"), "--key", certificates.key("client"),
                 f"https://127.0.0.1:{start_serving(mutual).port}/")
    assert (result.stdout, result.stderr) == ("hello", "")
    assert upstream.received[0].field("X-Forwarded-Proto") == "https"


def test_the_chain_is_sent(start_serving, certificates):
    assert start_serving(certificates.identity("listen", "chained")).get().status == 200


def test_tls_on_a_unix_socket(start_serving, tmp_path_factory):
    assert start_serving(address=str(tmp_path_factory.mktemp("unix") / "tls")).get().status == 200


@pytest.mark.parametrize("http2, offer, choice", [
    (None, ["h2", "http/1.1"], "h2"), (None, ["http/1.1", "h2"], "h2"),
    (None, ["http/1.1"], "http/1.1"), ("off", ["h2", "http/1.1"], "http/1.1")])
def test_alpn_chooses_http_2_where_it_may(start_serving, http2, offer, choice):
    sidecar = start_serving({"listen.http2": http2})
    sidecar.tls.set_alpn_protocols(offer)
    assert sidecar.connect().socket.selected_alpn_protocol() == choice


@VERSIONS
@pytest.mark.parametrize("name", [None, "stranger", "expired"])
def test_a_client_without_a_trusted_certificate_is_refused(start_serving, upstream, certificates,
                                                           mutual, version, name):
    sidecar = start_serving(mutual)
    sidecar.tls = certificates.client(name, version)
    with pytest.raises((ssl.SSLError, ConnectionError)):
        sidecar.get()
    assert upstream.received == []
    sidecar.tls = certificates.client("client", version)
    assert sidecar.get().status == 200


@VERSIONS
@pytest.mark.parametrize("name", [None, "client"])
def test_sessions_resume_at_any_worker(start_serving, certificates, mutual, version, name):
    sidecar = start_serving({"listen.workers": 3, **(mutual if name else {})})
    sidecar.tls = certificates.client(name, version)
    session, resumed = None, []
    for _ in range(6):
        client = sidecar.connect(session=session)
        assert client.get().status == 200
        session = client.socket.session
        resumed.append(client.socket.session_reused)
    assert resumed == [False] + [True] * 5


def test_a_session_resumes_without_tickets(start_serving, certificates):
    sidecar = start_serving()
    sidecar.tls = certificates.client(version=ssl.TLSVersion.TLSv1_2)
    sidecar.tls.options |= ssl.OP_NO_TICKET
    first = sidecar.connect()
    first.get("/", {"Connection": "close"})
    read_until_close_notify(first)
    assert sidecar.connect(session=first.socket.session).socket.session_reused


def test_tls_1_1_is_refused_even_where_the_system_allows_it(start_serving, lax_system):
    result = run("openssl", "s_client", "-tls1_1", "-cipher", "DEFAULT@SECLEVEL=0",
                 "-connect", f"127.0.0.1:{start_serving(env=lax_system).port}")
    assert "alert protocol version" in result.stderr


def test_renegotiation_is_refused(start_serving):
    command = ["openssl", "s_client", "-tls1_2", "-connect", f"127.0.0.1:{start_serving().port}"]
    assert "no renegotiation" in run(*command, text="R\n").stderr


def test_plain_http_at_the_tls_port_is_not_served(start_serving, upstream):
    sidecar = start_serving()
    with contextlib.suppress(ConnectionResetError):
        assert b"200" not in sidecar.connect(tls=None).send_request().read_to_end()
    assert (sidecar.get().status, len(upstream.received)) == (200, 1)


def test_a_stalled_handshake_is_closed(start_serving):
    client = start_serving({"limits.head_timeout": "200ms"}).connect(tls=None)
    client.send(b"\x16\x03\x01")
    assert b"HTTP" not in client.read_to_end()


def test_a_client_that_never_says_hello_does_not_hold_up_a_drain(start_serving):
    sidecar = start_serving({"limits.head_timeout": "10m", "listen.drain_timeout": "10m"})
    sidecar.connect(tls=None)
    sidecar.signal(signal.SIGTERM)
    assert sidecar.wait() == 0


def test_abandoned_handshakes_leave_nothing_open(start_serving):
    sidecar = start_serving({"listen.workers": 1})
    idle = sidecar.descriptors()
    for start in [b"", b"\x16", b"\x16\x03\x01\x02\x00\x01", b"\xff" * 64] * 5:
        with sidecar.connect(tls=None) as client:
            client.send(start)
    assert sidecar.get().status == 200
    wait_until(lambda: sidecar.descriptors() <= idle + 1, "all but the pooled connection to close")


@pytest.mark.parametrize("count, size", [(3, 1), (200, 1), (8, 10 * KIB)])
def test_pipelined_requests(start_both, service, count, size):
    service.plays(echo())
    bodies = [target.encode() * size for target in numbered(count)]
    client = start_both().connect()
    client.send(b"".join(request_bytes("PUT", "/", body) for body in bodies))
    assert [client.read_response().body for _ in bodies] == bodies


def test_a_request_in_many_records(start_both, service):
    service.plays(echo())
    client = start_both().connect()
    for byte in request_bytes("PUT", "/", b"slowly"):
        client.send(bytes([byte]))
    assert client.read_response().body == b"slowly"


@VERSIONS
def test_a_large_body_is_retried_and_comes_back_whole(start_both, service, certificates, version):
    service.tls = certificates.server(version=version)
    service.plays(reply(503), echo())
    body = os.urandom(8 * MIB + 1)
    response = start_both().connect(tls=certificates.client(version=version)).put("/", body)
    assert (response.attempts, response.body == body) == (2, True)


def test_a_body_too_large_to_hold_streams_to_a_slow_reader(start_both, service):
    service.plays(echo())
    body = os.urandom(8 * MIB)
    client = start_both({"limits.max_replay": "64KiB"}).connect()
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 256 * KIB)
    client.send_request("POST", "/", body)
    head = client.read_head()
    time.sleep(0.2)  # so that retryd's writes block, and must be taken up again
    assert client.read_body(head).body == body


def test_each_event_of_a_stream_arrives_as_it_is_sent(start_both, service):
    gate = Gate()
    service.plays(sequence(raw(STREAM_HEAD + chunk(b"one")), gate, raw(chunk(b"two")), gate,
                           raw(LAST_CHUNK)))
    client = start_both().connect().send_request()
    events = client.body_pieces(client.read_head())
    for expected in b"one", b"two", None:
        assert next(events, None) == expected
        gate.release(1)


def test_a_tunnel_carries_bytes_both_ways(start_both, service):
    def mirror(connection, _):
        while not connection.has_ended():
            connection.send(connection.read_some())

    service.plays(sequence(reply(101, fields=UPGRADE), mirror))
    client = start_both().connect()
    assert client.get("/", UPGRADE).status == 101
    for size in 1, 16 * KIB, 16 * KIB + 1, 100 * KIB:
        data = os.urandom(size)
        client.send(data)
        assert client.read(size) == data
    client.close()
    service.connections[0].wait_for_end()


def test_a_response_that_the_close_delimits_ends_with_close_notify(start_serving, upstream):
    upstream.plays(raw(STREAM_HEAD + chunk(b"whole") + LAST_CHUNK))
    client = start_serving().connect().send_request(version="HTTP/1.0")
    assert read_until_close_notify(client).endswith(b"\r\n\r\nwhole")


def test_one_that_is_cut_ends_without(start_serving, upstream):
    gate = Gate()
    upstream.plays(sequence(raw(STREAM_HEAD + chunk(b"half")), gate, close()))
    client = start_serving().connect().send_request(version="HTTP/1.0")
    client.read_head()
    gate.release()
    with pytest.raises((ssl.SSLError, ConnectionResetError)):
        read_until_close_notify(client)


def test_half_a_second_handshake_does_not_stop_the_clock(start_serving, certificates, tmp_path):
    sidecar = start_serving({"limits.idle_timeout": "300ms"})
    with RecordWriter(sidecar.address, certificates, tmp_path) as client:
        client.send(client.handshake_record(b"\1\0\0\x40" + b"half a ClientHello"))
        client.read_to_end()


def test_refusals_to_renegotiate_do_not_pile_up_for_a_client_that_never_reads(
        start_serving, certificates, tmp_path):
    sidecar = start_serving()
    empty_hellos = b"\1\0\0\0" * 4096
    with memory_grows_less_than(4 * MIB, sidecar):
        with RecordWriter(sidecar.address, certificates, tmp_path) as client:
            with pytest.raises(ConnectionError):
                for _ in range(1024):
                    client.send(client.handshake_record(empty_hellos))
    assert sidecar.get().status == 200


def test_a_handshake_outlives_the_settings_that_it_began_under(start_serving):
    sidecar = start_serving({"listen.workers": 1}, ini="")
    sidecar.signal(signal.SIGHUP)  # the first settings are never freed
    sidecar.wait_for_stderr("reloaded the settings")
    sidecar.tls.set_alpn_protocols(["h2", "http/1.1"])
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    secure = sidecar.tls.wrap_bio(incoming, outgoing, server_hostname="localhost")
    with pytest.raises(ssl.SSLWantReadError):
        secure.do_handshake()
    with socket.create_connection(sidecar.address, PATIENCE) as plain:
        plain.sendall(outgoing.read(10))
        time.sleep(0.1)
        sidecar.signal(signal.SIGHUP)
        sidecar.wait_for_stderr("reloaded the settings", 2)
        time.sleep(0.1)
        plain.sendall(outgoing.read())
        while secure.version() is None:
            assert incoming.write(plain.recv(64 * KIB))
            with contextlib.suppress(ssl.SSLWantReadError):
                secure.do_handshake()
    assert secure.selected_alpn_protocol() == "h2"
