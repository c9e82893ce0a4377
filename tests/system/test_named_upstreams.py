"""Several upstreams behind one sidecar: which gets a request, and in what form."""

import pytest

from harness import echo, reply, sequence, stall, unfinished
from harness.legs import host_of, named, respond
from harness.observed import logged
from harness.programs import run
from harness.tls import common_name

pytest_plugins = ["harness.legs"]

STRIPPED = "path = /api\nstrip_path = on"


def test_a_host_wins_over_a_path(start_sidecar, legs):
    routes = {"path": "path = /billing", "exact": "host = api.example.test",
              "wild": "host = *.example.test", "port": "host = api.example.test:8443",
              "both": "host = api.example.test\npath = /v2"}
    services = {name: legs.start_service().plays(respond(200, body=name.encode()))
                for name in [*routes, "default"]}
    sidecar = start_sidecar({"upstream.protocol": legs.protocol}, to=services["default"],
                            ini="".join(named(name, services[name], routes[name])
                                        for name in routes))
    expected = {("other.test", "/billing/1"): b"path", ("other.test", "/billings"): b"default",
                ("api.example.test", "/billing"): b"exact", ("API.Example.TEST:81", "/"): b"exact",
                ("api.example.test:8443", "/"): b"port", ("api.example.test", "/v2/a"): b"both",
                ("a.b.example.test", "/billing"): b"wild", ("example.test", "/"): b"default",
                ("badexample.test", "/"): b"default"}
    assert {(host, path): legs.get(sidecar, path, host=host).body
            for host, path in expected} == expected


def test_a_prefix_is_stripped_from_every_attempt(start_sidecar, legs):
    service = legs.start_service().plays(respond(503), respond(200))
    sidecar = start_sidecar(to=None, ini=named("api", service, STRIPPED + "\nbackoff.base = 4ms",
                                               f"protocol = {legs.protocol}"))
    for target in "/api/v1?a=/api", "/api", "/api?a", "/api/", "/%61pi/a%20b", "/api/api":
        assert legs.get(sidecar, target).status == 200
    assert service.targets == ["/v1?a=/api", "/v1?a=/api", "/", "/?a", "/", "/a%20b", "/api"]


def test_without_a_default_url_the_rest_gets_404(start_sidecar, legs, upstream):
    sidecar = start_sidecar(to=None, ini=named("api", upstream))
    response = legs.get(sidecar, "/other")
    assert (response.status, response.error) == (404, "destination_not_found")
    assert b"no route" in response.body and not upstream.received
    assert logged(sidecar, 1)[0]["error"] == "no_route"
    with legs.connect(sidecar) as client:
        assert [client.get(target).status for target in ("/other", "/api")] == [404, 200]


def test_readings_that_pick_different_upstreams_get_400(start_sidecar, start_upstream, upstream):
    api = start_upstream()
    sidecar = start_sidecar(ini=named("api", api, STRIPPED))
    targets = ["/api/../other", "/other/../api/a", "/api%2Fa", "/api/%2e%2e/other", "/api/../api/a"]
    assert [sidecar.get(target).status for target in targets] == [400] * len(targets)
    assert {line["error"] for line in logged(sidecar, len(targets))} == {"ambiguous_target"}
    assert not api.received and not upstream.received
    assert (sidecar.get("/api/a%2Fb").status, api.targets) == (200, ["/a%2Fb"])


def test_it_is_no_open_proxy(start_sidecar, start_upstream, upstream):
    api, stranger = start_upstream(), start_upstream()
    sidecar = start_sidecar(ini=named("api", api, "host = api.example.test"))
    for target in stranger.url + "/", "http://other.test/":
        assert sidecar.get(target, {"Host": "api.example.test"}).status == 421
    assert logged(sidecar, 2)[0]["error"] == "misdirected"
    assert not (api.received or stranger.connections or upstream.received)
    assert sidecar.get(sidecar.url + "/own").status == 200
    assert sidecar.get("http://api.example.test/a", {"Host": "other.test"}).status == 200
    assert (len(upstream.received), len(api.received)) == (1, 1)


def test_curl_with_http_proxy_reaches_tls_and_follows_a_redirect(start_sidecar, start_upstream,
                                                                 certificates):
    api = start_upstream(tls=certificates.server())
    api.plays(reply(503), reply(302, fields={"Location": api.url + "/new?a"}), echo())
    sidecar = start_sidecar(to=None, ini=named(
        "api", api, "host = api.example.test\nbackoff.base = 4ms",
        f"ca_file = {certificates.cert('ca')}\nconnect_timeout = 10s"))
    assert run("env", f"http_proxy={sidecar.url}", "curl", "-sS", "--location", "--write-out",
               " %{url_effective}", "http://api.example.test/old"
               ) == b"/new?a http://api.example.test/new?a"
    assert api.targets == ["/old", "/old", "/new?a"]
    assert {host_of(request) for request in api.received} == {f"127.0.0.1:{api.port}"}
    assert not any(request.field("Proxy-Connection") for request in api.received)


def test_two_authorities_and_one_upstream_down(start_observed, start_upstream, certificates):
    first = start_upstream(tls=certificates.server(mutual=True))
    first.plays(lambda connection, request: reply(200, common_name(connection.socket))(
        connection, request))
    second = start_upstream(tls=certificates.server("stranger"))
    ours, theirs = (f"ca_file = {certificates.cert(name)}\n" for name in ("ca", "other-ca"))
    identity = f"cert_file = {certificates.cert('client')}\nkey_file = {certificates.key('client')}"
    sidecar = start_observed({"upstream.connect_timeout": "10s"}, to=None, ini=(
        named("first", first, rules=ours + identity) + named("second", second, rules=theirs)
        + named("crossed", second, rules=ours) + named("bare", first, rules=ours)))
    assert (sidecar.get("/first").body, sidecar.get("/second").status) == (b"client", 200)
    # Neither may borrow the connection or the session that another has to the same address.
    assert sidecar.get("/crossed").error == "tls_certificate_error"
    assert sidecar.get("/bare").status == 502
    assert (first.targets, second.targets) == (["/first"], ["/second"])

    second.close()
    waiting = sidecar.connect().send_request("GET", "/second")
    sidecar.admin.when("waiting_requests", 1, upstream="second")
    assert [sidecar.get("/first").attempts for _ in range(5)] == [1] * 5
    second.open()
    assert waiting.read_response().status == 200


def test_own_fields_off(start_sidecar, legs):
    service = legs.start_service()
    sidecar = start_sidecar({"upstream.protocol": legs.protocol}, to=service,
                            ini=named("api", service, rules="own_fields = off"))
    legs.get(sidecar, "/api", {"Retryd-Attempt": 1, "Retryd-Deadline-Ms": 9000})
    legs.get(sidecar, "/")
    assert [sum(name.lower().startswith("retryd-") for name, _ in request.fields)
            for request in service.received] == [0, 2]


def test_a_route_has_its_own_idle_timeout(start_sidecar, upstream):
    upstream.plays(sequence(unfinished(b"a"), stall()))
    sidecar = start_sidecar(ini="[route brief]\npath = /brief\nidle_timeout = 200ms\n")
    other, brief = (sidecar.connect().send_request("GET", target) for target in ("/", "/brief"))
    assert next(other.body_pieces(other.read_head())) == b"a"
    with pytest.raises(ConnectionError):
        brief.read_response()
    other.unread.clear()
    assert other.is_silent()


def locations(legs, sidecar, service, given, target="/api/old"):
    service.plays(*(respond(302, {"Location": each}) for each in given))
    return {each: legs.get(sidecar, target, host="front.test:81").field("Location")
            for each in given}


@pytest.mark.parametrize("host_header", ["upstream", "client"])
def test_a_location_leads_back_through_the_prefix(start_sidecar, legs, upstream, host_header):
    service = legs.start_service()
    sidecar = start_sidecar(ini=named(
        "api", service, STRIPPED, f"protocol = {legs.protocol}\nhost_header = {host_header}"
    ) + "[route hole]\npath = /api/hole\n")
    own, back = f"127.0.0.1:{service.port}", "http://front.test:81/api"
    expected = {f"http://{own}/new?a#b": back + "/new?a#b", f"HTTP://{own}": back + "/",
                f"http://{own}?a": back + "/?a", f"//{own}/new": back + "/new",
                "/new": back + "/new"}
    if host_header == "client":
        expected["http://front.test:81/new"] = back + "/new"
    expected |= {each: each for each in [
        "new", "?a", "http://other.test/new", f"https://{own}/new", f"http://{own}0/new",
        f"http://{own}@other.test/", "//other.test/", "/hole/a", "/../other"]}
    assert locations(legs, sidecar, service, expected) == expected


def test_a_location_takes_the_scheme_of_the_client(start_serving, legs):
    service = legs.start_service()
    sidecar = start_serving(ini=named("api", service, STRIPPED, f"protocol = {legs.protocol}"))
    # A service that heeds X-Forwarded-Proto writes the second.
    given = ["http://front.test:81/new", "https://front.test:81/new"]
    assert set(locations(legs, sidecar, service, given).values()) == {
        "https://front.test:81/api/new"}


def test_a_location_is_left_where_nothing_was_changed(sidecar, upstream):
    upstream.plays(reply(302, fields={"Location": upstream.url + "/new"}))
    assert sidecar.get().field("Location") == upstream.url + "/new"


def test_metrics_and_logs_name_the_upstream(start_observed, start_upstream):
    sidecar = start_observed({"log.access": "all"}, ini=named("api", start_upstream()))
    sidecar.get("/api")
    sidecar.get("/")
    assert {line["path"]: line.get("upstream") for line in logged(sidecar, 2)} == {
        "/api": "api", "/": None}
    samples = sidecar.admin.when("requests_total", 2).samples
    assert {(labels["route"], labels["upstream"]) for _, labels, _ in samples
            if "route" in labels} == {("api", "api"), ("default", "default")}
    for metric in "breaker_state", "budget_tokens", "waiting_requests":
        assert {labels["upstream"] for name, labels, _ in samples if name == metric} == {
            "api", "default"}


def test_upstreams_share_the_systems_authorities_and_no_others(start_sidecar, start_upstream,
                                                               certificates):
    service = start_upstream(tls=certificates.server())
    sidecar = start_sidecar(to=None, env={"SSL_CERT_FILE": str(certificates.cert("ca"))}, ini=(
        named("own", service, rules=f"ca_file = {certificates.cert('other-ca')}")
        + named("first", service) + named("second", service, rules="server_name = service.test")
        + named("misnamed", service, rules="server_name = other.test")))
    assert [sidecar.get(f"/{name}").status for name in ("own", "first", "second", "misnamed")] == [
        502, 200, 200, 502]
