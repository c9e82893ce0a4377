"""Choosing HTTP/2 on each leg, and what changes when a message crosses between the versions."""

import pytest

from harness import (CHUNKED, KIB, LAST_CHUNK, Cut, addresses, chunk, chunked, close, early, echo,
                     raw, reply, response_bytes, sequence, stall, unfinished)
from harness.bulk import noise
from harness.http2 import OK, UNAVAILABLE, answer, answer_with_body, grpc_answer, hang_up, rst
from harness.observed import logged
from harness.programs import SCRIPTS, serve
from support.http2 import ENABLE_CONNECT, PREFACE, Error, Frame, Reset, request_fields

pytest_plugins = ["harness.http2"]


def test_both_versions_share_a_port(sidecar, upstream, connect):
    upstream.plays(echo())
    assert connect(sidecar).post("/", b"two").body == b"two"
    assert sidecar.post("/", b"one").body == b"one"
    assert {request.version for request in upstream.received} == {"HTTP/1.1"}


def test_a_preface_may_come_a_byte_at_a_time(sidecar):
    client = sidecar.connect()
    client.send_slowly(PREFACE + b"\0\0\0\4\0\0\0\0\0")
    assert client.read(9)[3] == Frame.SETTINGS


def test_a_method_that_starts_like_the_preface_is_http_1(sidecar, upstream):
    client = sidecar.connect()
    client.send_slowly("PRINT / HTTP/1.1\r\nHost: a\r\n\r\n")
    assert (client.read_response().status, upstream.received[0].method) == (200, "PRINT")


def test_with_http2_off_the_preface_is_refused(start_sidecar, upstream):
    client = start_sidecar({"listen.http2": "off"}).connect()
    client.send(PREFACE)
    assert client.read_response().status in (400, 505)
    assert not upstream.received


@pytest.mark.parametrize("transport", ["tls", "unix"])
def test_other_transports_on_both_legs(start_http2, start_service, start_sidecar, certificates,
                                       connect, tmp_path_factory, transport):
    if transport == "tls":
        service = start_service(tls=certificates.server())
        sidecar = start_sidecar({"upstream.protocol": "http2", "upstream.connect_timeout": "10s",
                                 "upstream.ca_file": certificates.cert("ca"),
                                 **certificates.identity("listen", "server")}, to=service)
        sidecar.tls = certificates.client()
    else:
        service = start_service(unix=True)
        sidecar = start_http2(to=service, address=str(tmp_path_factory.mktemp("unix") / "retryd"))
    service.plays(answer(503), answer_with_body())
    response = connect(sidecar).put("/", noise(300 * KIB))
    assert (response.attempts, response.body) == (2, noise(300 * KIB))
    assert service.received[0].pseudo[":scheme"] == ("https" if transport == "tls" else "http")


@pytest.mark.parametrize("method, kind, is_grpc", [
    ("POST", "application/grpc", True), ("POST", "application/grpc+proto", True),
    ("POST", "application/grpc;v=1", True), ("POST", "application/grpc-web", False),
    ("POST", "application/json", False), ("PUT", "application/grpc", False)])
def test_auto_sends_only_grpc_as_http_2(start_grpc, service, method, kind, is_grpc):
    service.plays(grpc_answer(b"a"))
    sidecar = start_grpc({"retry.max_attempts": 1})
    response = sidecar.client.request(method, "/a.B/C", b"\0\0\0\0\0", {"content-type": kind})
    assert (response.grpc_status == OK, len(service.received)) == (is_grpc, is_grpc)


def test_protocol_http1_holds_for_grpc_too(start_sidecar, upstream, connect):
    upstream.plays(chunked(b"\0\0\0\0\0", fields={"Content-Type": "application/grpc"},
                           trailers={"grpc-status": 0}))
    assert connect(start_sidecar({"upstream.protocol": "http1"})).call().grpc_status == OK


def test_a_service_without_http_2_gets_an_error_that_names_the_setting(start_http2, cleanup,
                                                                       free_port):
    port = free_port()
    address = serve(cleanup, port, "gunicorn", "--bind", f"127.0.0.1:{port}", "--pythonpath",
                    SCRIPTS, "--graceful-timeout", 0, "wsgi_service:describe")
    client = start_http2({"upstream.connect_timeout": "10s"}, to=addresses.url_of(address)).client
    response, call = client.get(), client.call()
    assert response.status == 502 and b"upstream.protocol" in response.body
    assert call.grpc_status == UNAVAILABLE and "upstream.protocol" in call.field("grpc-message")


def test_a_service_with_only_http_2_gets_that_error_too(start_sidecar, service):
    response = start_sidecar(to=service).get()
    assert response.status == 502 and b"upstream.protocol" in response.body


@pytest.mark.parametrize("protocols", [["http/1.1"], None], ids=["other ALPN", "no ALPN"])
def test_so_does_a_tls_service_that_does_not_choose_it(start_trusting, start_upstream,
                                                       certificates, protocols):
    service = start_upstream(tls=certificates.server())
    if protocols:
        service.tls.set_alpn_protocols(protocols)
    response = start_trusting(service, {"upstream.protocol": "http2"}).get()
    assert response.status == 502 and b"upstream.protocol" in response.body
    assert not service.received


def test_a_request_towards_http_1(sidecar, upstream, connect):
    connect(sidecar).get("/a?b", [(":authority", "shop.test:81"), ("cookie", "a=1"), ("x-a", "1"),
                                  ("cookie", "b=2"), ("host", "shop.test:81"), ("x-a", "2")])
    request, = upstream.received
    assert (request.target, request.field("Host")) == ("/a?b", "shop.test:81")
    assert (request.values("Cookie"), request.values("X-A")) == (["a=1; b=2"], ["1", "2"])
    assert not request.is_chunked


def test_host_may_stand_in_for_authority(sidecar, upstream, connect):
    assert connect(sidecar).get("/", {":authority": None, "host": "shop.test"}).status == 200
    assert upstream.received[0].field("Host") == "shop.test"


@pytest.mark.parametrize("max_replay", ["1MiB", "0B"], ids=["held", "streamed"])
@pytest.mark.parametrize("fields", [{}, {"content-length": 5}], ids=["no length", "length"])
def test_trailers_towards_http_1_come_in_chunks(start_sidecar, upstream, connect, max_replay,
                                                fields):
    stream = connect(start_sidecar({"limits.max_replay": max_replay})).new_stream()
    stream.send_message(request_fields("PUT", "/", fields), b"hello", [("x-sum", "1")])
    assert stream.read_whole().status == 200
    request, = upstream.received
    assert request.body == b"hello"
    if max_replay != "0B" or not fields:  # a head that has gone with a length cannot be recalled
        assert request.trailers == [("x-sum", "1")]


@pytest.mark.parametrize("ending", ["too long", "reset"])
def test_a_body_never_looks_whole_before_its_stream_has_ended(start_sidecar, upstream, connect,
                                                              ending):
    client = connect(start_sidecar({"limits.max_replay": "0B"}))
    stream = client.start("POST", "/", b"hello", {"content-length": 5}, end=False)
    request = upstream.wait_for()
    assert stream.is_silent()
    if ending == "reset":
        stream.reset()
    else:
        stream.send(b"!", end=True)
    request.connection.wait_for_end()
    assert not request.complete


BAD_HEADS = {
    "another host": {"host": "other.test"}, "no host": {":authority": None},
    "user in authority": {":authority": "a@b"}, "space in path": {":path": "/a HTTP/1.1"},
    "no slash under another scheme": {":scheme": "x", ":path": "http://b/"},
    "fragment": {":path": "/once#x"},
    "empty path": {":path": ""}, "space in method": {":method": "GET /x"},
    "line break": {"x-a": "1\r\nx-b: 2"}, "NUL": {"x-a": "1\0"}, "capital": {"X-A": "1"},
    "colon in name": {"x:a": "1"}, "chunked": {"transfer-encoding": "chunked"},
    "connection": {"connection": "close"}, "te": {"te": "gzip"},
    "length without body": {"content-length": 5}, "signed length": {"content-length": "+0"},
    "CONNECT": {":method": "CONNECT", ":scheme": None, ":path": None},
    "RFC 8441": {":method": "CONNECT", ":protocol": "websocket"},
}


def is_refused(stream):
    try:
        return stream.read_whole().status in (400, 501)
    except Reset:
        return stream.reset_code == Error.PROTOCOL_ERROR


def test_a_bad_head_ends_only_its_stream(sidecar, upstream, connect):
    client = connect(sidecar)
    assert [name for name, fields in BAD_HEADS.items()
            if not is_refused(client.start("GET", "/", None, fields))] == []
    assert not upstream.received
    assert client.get().status == 200
    assert not client.peer_settings.get(ENABLE_CONNECT)


def test_trailers_cannot_frame_or_redirect_a_request(sidecar, upstream, connect):
    client = connect(sidecar)
    for name in "host", "content-length", ":path":
        stream = client.new_stream().send_message(request_fields("PUT"), b"a", [(name, "1")])
        assert is_refused(stream) or upstream.received[-1].trailers == [], name


def test_a_request_towards_http_2(start_http2, service):
    start_http2().post("/a?b", chunk(b"hi") + b"0\r\nX-Sum: 1\r\n\r\n", [
        ("Host", "shop.test"), CHUNKED, ("Connection", "keep-alive, X-Hop"), ("X-Hop", "1"),
        ("Keep-Alive", "timeout=5"), ("Proxy-Connection", "close"), ("TE", "gzip, trailers"),
        ("X-Note", "a\x01b\x7fc\td")])
    request, = service.received
    assert request.pseudo == {":method": "POST", ":scheme": "http", ":authority": "shop.test",
                              ":path": "/a?b"}
    assert [request.field(name) for name in ("host", "x-hop", "x-note")] == [None, None, "a b c\td"]
    assert request.field("te") in (None, "trailers")
    assert (request.body, request.trailers) == (b"hi", [("x-sum", "1")])


def test_a_response_towards_http_2(sidecar, upstream, connect):
    upstream.plays(sequence(raw(response_bytes(103, b"", {"Link": "</a>"})), chunked(
        b"a", b"b", trailers={"X-Sum": "1\x012"},
        fields=[("Connection", "X-Hop"), ("X-Hop", "1"), ("Keep-Alive", "timeout=5"),
                ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("X-Note", "a\x01b")])))
    stream = connect(sidecar).start()
    response = stream.read_whole()
    assert [(each.status, each.field("link")) for each in stream.interim] == [(103, "</a>")]
    assert (response.field("x-hop"), response.field("x-note")) == (None, "a b")
    assert response.values("set-cookie") == ["a=1", "b=2"]
    assert (response.body, response.trailers) == (b"ab", [("x-sum", "1 2")])


@pytest.mark.parametrize("place", ["{}a", "a{}b", "a{}", "{}"])
def test_no_control_byte_of_a_response_reaches_http_2(sidecar, upstream, connect, place):
    """One in each response, since any one has the whole head mended."""
    client = connect(sidecar)
    for byte in set(map(chr, [*range(0x20), 0x7F])) - set("\t\n"):
        fields = {"X-Note": place.format(byte)}
        upstream.plays(sequence(raw(response_bytes(103, b"", fields)),
                                chunked(b"a", fields=fields, trailers=fields)))
        stream = client.start()
        response = stream.read_whole()
        values = [stream.interim[0].field("x-note"), response.field("x-note"),
                  dict(response.trailers)["x-note"]]
        assert values == [place.format(" ").strip()] * 3, repr(byte)


@pytest.mark.parametrize("method, status", [("HEAD", 200), ("GET", 304)])
def test_head_and_304_keep_their_length(sidecar, upstream, start_http2, service, connect, method,
                                        status):
    upstream.plays(reply(status, b"", {"Content-Length": 7}))
    service.plays(answer(status, b"", {"content-length": 7}))
    towards_http2 = start_http2()
    for client in connect(sidecar), towards_http2.client, towards_http2:
        response = client.request(method, "/")
        assert (response.status, response.number("content-length"), response.body) == (
            status, 7, b"")


def test_expect_100_continue(sidecar, upstream, connect):
    upstream.plays(echo())
    stream = connect(sidecar).start("PUT", "/", None,
                                    {"expect": "100-continue", "content-length": 2}, end=False)
    stream.wait(lambda: stream.interim, "100 Continue")
    assert stream.send(b"hi", end=True).read_whole().body == b"hi"


def test_an_upgrade_takes_http_1_whatever_the_protocol(start_sidecar, upstream):
    offer = {"Connection": "Upgrade", "Upgrade": "websocket"}
    upstream.plays(sequence(raw(response_bytes(101, b"", offer)), stall()))
    assert start_sidecar({"upstream.protocol": "http2"}).get("/", offer).status == 101


def test_a_cut_http_1_response_resets_its_stream(sidecar, upstream, connect):
    upstream.plays(sequence(unfinished(b"half"), close()), reply(200))
    client = connect(sidecar)
    stream = client.start("POST")
    assert stream.wait_for_reset() == Error.INTERNAL_ERROR
    assert not (stream.message and stream.message.complete)
    assert client.get().status == 200


@pytest.mark.parametrize("ending", [rst(), rst(Error.NO_ERROR), rst(Error.REFUSED_STREAM),
                                    hang_up()], ids=["error", "no error", "refused", "closed"])
def test_a_cut_http_2_response_never_looks_whole(start_http2, service, ending):
    service.plays(answer(200, b"half", end=False))
    sidecar = start_http2({"retry.rejected": "refused_stream"})
    stream = sidecar.client.start()
    stream.read_body(4)
    ending(service.received[0].stream, None)
    assert (stream.wait_for_reset(), stream.message.complete) == (Error.INTERNAL_ERROR, False)

    client = sidecar.connect().send_request()
    response = client.read_head()
    ending(service.received[1].stream, None)
    with pytest.raises((Cut, ConnectionResetError)):
        client.read_body(response)
    assert len(service.received) == 2


@pytest.mark.parametrize("step", [
    answer(99), answer(101), answer(1000), answer("2x0"), answer(200, b"", {"x-a": "1\r\nx-b: 2"}),
    answer(200, b"", {"transfer-encoding": "chunked"}), answer(200, b"", {"content-length": 3}),
    answer(200, b"", {"x-a": "a" * 3000}),
], ids=["99", "101", "1000", "2x0", "line break", "chunked", "short", "over max_head"])
def test_a_bad_response_is_a_failure(start_http2, service, step):
    service.plays(step, step, answer())
    sidecar = start_http2({"limits.max_head": "2KiB"})
    assert sidecar.post().status == 502
    assert sidecar.get().attempts == 2


def test_an_early_answer_is_whole_and_then_the_upload_is_stopped(start_http2, service):
    service.plays(early(answer(413, b"too much"), rst(Error.NO_ERROR)))
    sidecar = start_http2({"limits.max_replay": "0B"})
    stream = sidecar.client.start("POST", "/", b"start", end=False)
    assert stream.wait_for_reset() == Error.NO_ERROR
    assert (stream.message.status, stream.message.body, stream.message.complete) == (
        413, b"too much", True)
    response = sidecar.post("/", chunk(b"start") + LAST_CHUNK, [CHUNKED])
    assert (response.status, response.body) == (413, b"too much")


def test_an_upload_that_breaks_after_the_answer_began_resets_its_stream(start_http2, service):
    service.plays(early(answer(200, b"begun", end=False)))
    client = start_http2().connect()
    response = client.send_request("POST", "/", chunk(b"start"), [CHUNKED]).read_head()
    client.send(b"no chunk\r\n")
    with pytest.raises(ConnectionError):
        client.read_body(response)
    request = service.received[0]
    assert request.stream.wait_for_reset() == Error.CANCEL
    assert (request.body, request.complete) == (b"start", False)


def test_the_log_and_the_metrics_tell_the_protocol(start_http2):
    sidecar = start_http2({"log.access": "all"})
    sidecar.client.get("/two")
    sidecar.get("/one")
    assert {line["path"]: line.get("protocol") for line in logged(sidecar, 2)} == {
        "/two": "http2", "/one": None}
    metrics = sidecar.admin.when("protocol_requests_total", 2)
    assert metrics.sum("protocol_requests_total", protocol="http2") == 1
