"""A target that names a host goes to that host or nowhere."""

import pytest
from harness.transports import first_log_line, over

from harness import request_bytes
from harness.programs import run

pytest_plugins = ["harness.transports"]

REPLACED = {"upstream.host_header": "upstream"}


def test_a_key_for_another_host_never_reaches_the_upstream(start_trusting, start_upstream,
                                                           certificates):
    api, other = start_upstream(tls=certificates.server()), start_upstream()
    sidecar = start_trusting(api)
    status = run("curl", "--silent", "--output", "/dev/null", "--write-out", "%{http_code}",
                 "--proxy", sidecar.url, "--header", "Authorization: Bearer key", f"{other.url}/")
    assert (status, api.received, other.connections) == (b"421", [], [])
    assert first_log_line(sidecar)["error"] == "misdirected"


@pytest.mark.parametrize("target", [
    "http://other.test/", "HTTPS://other.test", "http://other.test:{own}/", "http://localhost/",
    "http://other.test:{service}/", "http://127.0.0.1:1/", "http://127.0.0.2:{own}/",
    "http://localhost.other.test:{own}/", "http://other.test/127.0.0.1:{service}"])
def test_where_host_is_replaced_any_other_authority_gets_421(start_sidecar, upstream, target):
    sidecar = start_sidecar(REPLACED)
    target = target.format(own=sidecar.port, service=upstream.port)
    assert sidecar.get(target, {"Host": f"127.0.0.1:{upstream.port}"}).status == 421
    assert upstream.received == []


def test_user_info_does_not_pass_for_the_host(start_sidecar, upstream):
    response = start_sidecar(REPLACED).get(f"http://127.0.0.1:{upstream.port}@other.test/")
    assert response.status in (400, 421) and upstream.received == []


def test_the_body_of_a_misdirected_request_is_never_a_request(start_sidecar, upstream):
    client = start_sidecar(REPLACED).connect()
    client.send_request("POST", "http://other.test/", request_bytes("GET", "/hidden"))
    client.half_close()
    assert client.read_response().status == 421
    assert client.has_ended() and upstream.received == []


@over("tcp", "tls")
def test_the_upstream_and_retryd_itself_may_be_named(start_pair):
    sidecar, service = start_pair(REPLACED)
    origins = [service.url, sidecar.url, f"http://localhost:{sidecar.port}",
               f"HTTP://LocalHost:{sidecar.port}"]
    assert [sidecar.get(f"{origin}/a?b").status for origin in origins] == [200] * 4
    assert {(each.target, each.field("Host")) for each in service.received} == {
        ("/a?b", f"127.0.0.1:{service.port}")}


@over("unix")
def test_on_a_unix_socket_retryd_is_named_localhost(start_pair):
    sidecar, service = start_pair(REPLACED)
    assert sidecar.get("http://localhost/a").status == 200
    assert sidecar.get("http://other.test/b").status == 421
    assert service.targets == ["/a"]


@pytest.mark.parametrize("target, host", [
    ("http://b/x", "b"), ("http://b:81?x", "b:81"), ("https://b.test", "b.test"),
    ("http://[2001:db8::1]:81/x", "[2001:db8::1]:81")])
def test_elsewhere_the_authority_becomes_host(sidecar, upstream, target, host):
    assert sidecar.get(target, {"Host": "a"}).status == 200
    client = sidecar.connect()
    client.send(f"GET {target} HTTP/1.0\r\n\r\n")
    assert client.read_response().status == 200
    assert [(each.target, each.field("Host")) for each in upstream.received] == [(target, host)] * 2
