"""Requests reach the service as the client wrote them."""

import pytest

from harness import CHUNKED, KIB, LAST_CHUNK, chunk, echo, reply, request_bytes

METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "TRACE", "PATCH", "PROPFIND", "PURGE",
           "QUERY", "M-SEARCH", "get", "connect", "X", "!#$%&'*+-.^_`|~09", "LONG" * 100]
TARGETS = ["/", "//", "//a/b", "//a/%2F..?q={x}|[1]&&", "/a/../b/./c", "/a?", "/?a=b?c=//d",
           "/%", "/%zz%00", "/a;b=c", "/a\\b", "/\"<>^`", "/caf\xc3\xa9", "/\xff", "/_", "/:@",
           "///:x", "/a?u=http://b/", "/" + "x" * 60 * KIB]
HIDDEN_REQUEST = request_bytes("GET", "/hidden")


def test_any_method_passes_without_a_body(sidecar, upstream):
    client = sidecar.connect()
    assert {client.request(method).status for method in METHODS} == {200}
    assert [request.method for request in upstream.received] == METHODS
    assert not any(each.field("Content-Length") or each.is_chunked for each in upstream.received)


@pytest.mark.parametrize("body, fields", [(HIDDEN_REQUEST, []),
                                          (chunk(HIDDEN_REQUEST) + LAST_CHUNK, [CHUNKED])],
                         ids=["length", "chunks"])
def test_any_method_passes_with_a_body_which_is_never_a_request(sidecar, upstream, body, fields):
    client = sidecar.connect()
    assert {client.request(method, "/", body, fields).status for method in METHODS} == {200}
    assert [(request.method, request.body) for request in upstream.received] == [
        (method, HIDDEN_REQUEST) for method in METHODS]


def test_a_length_of_zero_is_kept(sidecar, upstream):
    sidecar.post("/", b"")
    assert upstream.received[0].field("Content-Length") == "0"


def test_a_length_may_have_leading_zeros(sidecar, upstream):
    sidecar.post("/", b"0123456789", {"Content-Length": "010"})
    assert upstream.received[0].body == b"0123456789"


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: ascii(target[:20]))
def test_the_target_passes_byte_for_byte(sidecar, upstream, target):
    assert sidecar.get(target).status == 200
    assert upstream.targets == [target]


def test_options_may_ask_about_the_whole_server(sidecar, upstream):
    assert sidecar.request("OPTIONS", "*").status == 200
    assert upstream.targets == ["*"]


def test_an_absolute_target_goes_to_the_upstream_and_nowhere_else(sidecar, upstream,
                                                                  start_upstream):
    bystander = start_upstream()
    targets = [f"{bystander.url}/a?b", bystander.url, f"HTTPS://127.0.0.1:{bystander.port}/"]
    for target in targets:
        assert sidecar.get(target, {"Host": f"127.0.0.1:{bystander.port}"}).status == 200
    assert (upstream.targets, bystander.connections) == (targets, [])


def test_an_absolute_target_cannot_override_the_host_of_the_upstream(start_sidecar, upstream):
    sidecar = start_sidecar({"upstream.host_header": "upstream"})
    assert sidecar.get("http://other.test/a?b", {"Host": "other.test"}).status == 421
    for rest in ("/a?b", "", "?b"):
        sidecar.get(upstream.url + rest, {"Host": "other.test"})
    assert upstream.targets == ["/a?b", "/", "/?b"]
    assert {request.field("Host") for request in upstream.received} == {
        f"127.0.0.1:{upstream.port}"}


def test_every_valid_form_of_host_passes(sidecar, upstream):
    hosts = ["a", "A.Test.", "a.test:8080", "192.0.2.1:80", "[2001:db8::1]:80", "my_service", ""]
    assert [sidecar.get("/", {"Host": host}).status for host in hosts] == [200] * len(hosts)
    assert [request.field("Host") for request in upstream.received] == hosts


@pytest.mark.parametrize("body", [
    b"3\r\nabc\r\nA\r\n0123456789\r\n0\r\n\r\n",
    b"003\r\nabc\r\n0a\r\n0123456789\r\n000\r\n\r\n",
    b'3;a\r\nabc\r\na;b=c;d="e;\\" f"\r\n0123456789\r\n0;last\r\n\r\n',
    b"3 ; a = b\r\nabc\r\na\r\n0123456789\r\n0\r\n\r\n",
], ids=["plain", "zeros", "extensions", "spaced extension"])
def test_a_held_chunked_body_is_forwarded_with_its_length(sidecar, upstream, body):
    assert sidecar.post("/", body, {"transfer-encoding": "Chunked"}).status == 200
    request, = upstream.received
    assert (request.body, request.number("Content-Length")) == (b"abc0123456789", 13)


def test_an_empty_chunked_body_passes(sidecar, upstream):
    assert sidecar.post("/", LAST_CHUNK, [CHUNKED]).status == 200
    assert upstream.received[0].number("Content-Length") == 0


@pytest.mark.parametrize("data", [b"abc", b""])
def test_trailers_reach_every_attempt_as_trailers(sidecar, upstream, data):
    upstream.plays(reply(503), reply(200))
    body = (chunk(data) if data else b"") + b"0\r\nX-Sum: 1\r\nx-sum: 2\r\n\r\n"
    assert sidecar.put("/", body, [CHUNKED, ("Trailer", "X-Sum")]).attempts == 2
    for request in upstream.received:
        assert (request.body, request.trailers) == (data, [("X-Sum", "1"), ("x-sum", "2")])
        assert request.field("X-Sum") is None


def test_a_request_may_arrive_a_byte_at_a_time(sidecar, upstream):
    upstream.plays(echo())
    client = sidecar.connect()
    client.send_slowly(request_bytes("POST", "/", b"2;a=b\r\nhi\r\n0\r\nA: b\r\n\r\n", [CHUNKED]))
    assert client.read_response().body == b"hi"


def test_an_empty_line_before_a_request_is_ignored(sidecar, upstream):
    client = sidecar.connect()
    client.send(request_bytes("POST", "/1", b"a") + b"\r\n" + request_bytes("GET", "/2"))
    assert [client.read_response().status for _ in range(2)] == [200, 200]
    assert upstream.targets == ["/1", "/2"]
