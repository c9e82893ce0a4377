"""Host names, against a name server that the test runs."""

import contextlib
import signal
import time

import pytest

from harness import reply, wait_until
from harness.dns import AAAA, REFUSED, SERVFAIL, SILENCE, A, NameServer, private_resolver
from harness.observed import logged, reload
from harness.outages import Traffic, catch_up, send_all, statuses

NAME = "service.test"
HERE, THERE = "127.0.0.1", "127.0.0.2"
KUBERNETES = "search shop.svc.cluster.test svc.cluster.test cluster.test\noptions ndots:5\n"
IMPATIENT = {"breaker.max_wait": "100ms"}
NO_POOL = {"Connection": "close"}


@pytest.fixture
def dns():
    with contextlib.closing(NameServer()) as server:
        server.names[NAME] = [HERE]
        yield server


@pytest.fixture
def start_named(start_observed, upstream, dns, tmp_path):
    def start(settings=None, *, host=NAME, port=upstream.port, rules="", hosts="", **options):
        (tmp_path / "resolv.conf").write_text(
            dns.line + "search .\noptions timeout:1 attempts:2\n" + rules)
        (tmp_path / "hosts").write_text(hosts)
        return start_observed({"breaker.max_wait": "15s", **(settings or {})},
                              wrapper=private_resolver(tmp_path),
                              **{"to": f"http://{host}:{port}", **options})
    return start


@pytest.fixture
def elsewhere(start_upstream, upstream):
    return start_upstream(host=THERE, port=upstream.port).plays(reply(200, b"there"))


def endpoints(sidecar):
    return {labels["address"] for name, labels, _ in sidecar.admin.metrics().samples
            if name == "breaker_state"}


def test_a_name_is_asked_for_only_while_it_is_in_use(start_named, dns, upstream):
    upstream.plays(reply(200, fields=NO_POOL))
    start = time.monotonic()
    sidecar = start_named(rules="options timeout:9\n")
    assert [sidecar.get().status for _ in range(20)] == [200] * 20
    assert len(dns.asked()) <= 1 + (time.monotonic() - start) / 5
    time.sleep(5.5)  # the last use earns one more look-up
    rested = len(dns.asked())
    time.sleep(5.5)
    assert len(dns.asked()) == rested
    assert sidecar.get().status == 200
    wait_until(lambda: len(dns.asked()) > rested, "a look-up", patience=4)


def test_an_ip_address_needs_no_look_up(start_named, dns):
    assert start_named(host=HERE).get().status == 200
    assert dns.questions == []


def test_the_hosts_file_needs_no_name_server(start_named, dns):
    assert start_named(hosts=f"{HERE} alias {NAME}\n").get().status == 200
    assert dns.questions == []


@pytest.mark.parametrize("hosts", ["", "::1 localhost\n127.0.0.1 localhost\n"])
@pytest.mark.parametrize("ip", ["127.0.0.1", "::1"])
def test_localhost_has_both_families(start_named, start_upstream, hosts, ip):
    service = start_upstream(host=ip)
    response = start_named(host="localhost", port=service.port, hosts=hosts).post()
    assert (response.status, response.attempts) == (200, 1)


@pytest.mark.parametrize("ip", [HERE, "::1"])
def test_the_other_family_is_a_fallback_and_no_endpoint(start_named, start_upstream, dns, ip):
    dns.names[NAME] = [HERE, "::1"]
    sidecar = start_named(port=start_upstream(host=ip).port)
    response = sidecar.post()
    assert (response.status, response.attempts, len(endpoints(sidecar))) == (200, 1, 1)


def test_each_address_is_an_endpoint(start_named, start_upstream, dns, upstream, elsewhere):
    services = [upstream.plays(reply(503)), elsewhere,
                start_upstream(host="127.0.0.3", port=upstream.port)]
    dns.names[NAME] = [each.address[0] for each in services]
    sidecar = start_named({"log.access": "all"})
    assert [sidecar.get().status for _ in range(60)] == [200] * 60
    tried = {attempt["endpoint"] for line in logged(sidecar, 60) for attempt in line["attempts"]}
    assert tried == endpoints(sidecar) == {each.url for each in services}


def test_an_address_that_two_urls_lead_to_is_one_endpoint(start_named, dns, upstream, elsewhere):
    dns.names[NAME] = [HERE, THERE]
    services = [each.plays(reply(503)) for each in (upstream, elsewhere)]
    sidecar = start_named({"retry.max_attempts": 2, "breaker.failures": "off"},
                          to=[upstream, f"http://{NAME}:{upstream.port}"])
    targets = [f"/{number}" for number in range(12)]
    assert statuses(send_all(sidecar, targets)) == [503] * 12
    assert [sorted(each.targets) for each in services] == [sorted(targets)] * 2


def test_a_post_passes_over_addresses_that_refuse(start_named, dns, elsewhere, upstream):
    upstream.close()
    dns.names[NAME] = [HERE, THERE, "127.0.0.3"]
    sidecar = start_named()
    assert [sidecar.post().body for _ in range(6)] == [b"there"] * 6


def test_forty_addresses_are_not_passed_over_for_a_later_domain(start_named, start_upstream, dns,
                                                                upstream):
    services = [start_upstream(host=f"127.0.1.{last}", port=upstream.port) for last in range(1, 41)]
    dns.names.update({"api.a.test": [each.address[0] for each in services], "api.b.test": [HERE]})
    sidecar = start_named(host="api", rules="search a.test b.test\n")
    assert (sidecar.get().status, upstream.received) == (200, [])
    assert endpoints(sidecar) == {each.url for each in services}


def test_a_name_with_only_an_ipv6_address(start_named, start_upstream, dns):
    dns.names[NAME] = ["::1"]
    assert start_named(port=start_upstream(host="::1").port).get().status == 200


def first_seen(names):
    return list(dict.fromkeys(names))


@pytest.mark.parametrize("host, rules, asked", [
    ("api", KUBERNETES, ["api.shop.svc.cluster.test"]),
    ("api.pay", KUBERNETES, ["api.pay.shop.svc.cluster.test", "api.pay.svc.cluster.test"]),
    ("api.test", "options ndots:5\nsearch a.test\n", ["api.test.a.test", "api.test"]),
    ("api.test.", KUBERNETES, ["api.test"]),
    ("api.pay", "search a.test\n", ["api.pay", "api.pay.a.test"]),
])
def test_search_domains(start_named, dns, host, rules, asked):
    dns.names[asked[-1]] = [HERE]
    assert start_named(host=host, rules=rules).get().status == 200
    assert first_seen(dns.asked()) == asked


def test_the_search_passes_over_a_domain_that_fails_late(start_named, dns):
    dns.faults["service.broken.test"], dns.delays["service.broken.test"] = SERVFAIL, 0.7
    sidecar = start_named(host="service",
                          rules="search broken.test test\noptions ndots:5 timeout:9\n")
    assert sidecar.get().status == 200


def test_a_slow_name_does_not_hold_up_another(start_named, dns, upstream):
    dns.faults["hung.test"] = SILENCE
    sidecar = start_named(to=[f"http://{host}:{upstream.port}" for host in ("hung.test", NAME)],
                          rules="options timeout:30\n")
    assert sidecar.get().status == 200


def test_a_change_to_resolv_conf_is_followed(start_named, dns, tmp_path):
    sidecar = start_named(host="service")
    clients = send_all(sidecar, ["/"])
    sidecar.wait_for_stderr("cannot resolve service")
    (tmp_path / "resolv.conf").write_text(dns.line + "search test\n")
    assert statuses(clients) == [200]


def test_an_alias_that_moves_is_followed(start_named, dns, elsewhere):
    """The old address still answers, and its own TTL is an hour."""
    dns.names.update({NAME: "blue.test", "blue.test": [HERE], "green.test": [THERE]})
    sidecar = start_named()
    with Traffic(sidecar, ["GET", "POST"], gap=0.05) as traffic:
        traffic.wait_for_more(4)
        dns.names[NAME] = "green.test"
        elsewhere.wait_for(4)
    assert traffic.failures == {}
    wait_until(lambda: endpoints(sidecar) == {elsewhere.url}, "the old endpoint to go")


def test_a_move_is_followed_after_a_failed_connection(start_named, dns, upstream, elsewhere):
    sidecar = start_named()
    assert sidecar.get().body == b""
    dns.names[NAME] = [THERE]
    upstream.close()
    assert sidecar.get().body == b"there"


def test_failed_probes_do_not_flood_the_name_server(start_named, dns, upstream):
    upstream.close()
    start = time.monotonic()
    send_all(start_named(), ["/"] * 20)
    wait_until(lambda: len(dns.asked()) >= 3, "three look-ups")
    assert time.monotonic() - start >= 0.95


@pytest.mark.parametrize("faults", [{NAME: SERVFAIL}, {NAME: REFUSED}, {NAME: SILENCE},
                                    {A: SERVFAIL}], ids=["failing", "refusing", "silent", "only A"])
def test_the_last_addresses_serve_while_dns_is_down(start_named, dns, upstream, faults):
    sidecar = start_named()
    assert sidecar.get().status == 200
    dns.faults = faults
    upstream.close()  # brings the next look-up forward
    clients = send_all(sidecar, ["/"])
    sidecar.wait_for_stderr("keeping its last addresses")
    upstream.open()
    assert statuses(clients) == [200]
    assert sidecar.stderr.count("cannot resolve") == 1


def test_the_addresses_of_a_deleted_name_are_dropped(start_named, dns):
    sidecar = start_named({**IMPATIENT, "upstream.connect_timeout": "9s"})
    assert sidecar.get().status == 200
    del dns.names[NAME]
    sidecar.wait_for_stderr(f"cannot resolve {NAME}: no such name")
    wait_until(lambda: sidecar.get().error == "dns_error", "dns_error")


@pytest.mark.parametrize("faults", [{}, {A: SILENCE, AAAA: SILENCE}], ids=["unknown", "silent"])
def test_a_name_that_does_not_resolve(start_named, dns, faults):
    dns.faults = faults
    sidecar = start_named({**IMPATIENT, "upstream.connect_timeout": "200ms"}, host="other.test")
    response = sidecar.post()
    assert (response.status, response.stop) == (503, "unavailable")
    assert b"other.test" not in response.body


def test_a_post_waits_for_a_name_to_appear(start_named, dns, upstream):
    sidecar = start_named(host="late.test")
    clients = send_all(sidecar, ["/pay"], "POST")
    sidecar.wait_for_stderr("cannot resolve late.test")
    dns.names["late.test"] = [HERE]
    assert (statuses(clients), upstream.targets) == ([200], ["/pay"])


def test_reloading_and_stopping_with_look_ups_in_flight(start_named, dns):
    dns.faults[NAME] = SILENCE
    sidecar = start_named(rules="options timeout:30\n")
    for _ in range(5):
        client, = send_all(sidecar, ["/"])
        wait_until(lambda: dns.questions, "a look-up")
        assert reload(sidecar)
        client.reset()
    catch_up(sidecar)
    sidecar.signal(signal.SIGTERM)
    assert sidecar.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_during_the_start_serves_its_clients_and_waits_for_no_name(start_named, dns,
                                                                          upstream, number):
    dns.faults[NAME] = SILENCE
    sidecar = start_named(to=upstream, rules="options timeout:30\n", wait=False,
                          ini=f"[upstream slow]\nurl = http://{NAME}\nconnect_timeout = 60s\n"
                              "[route slow]\npath = /slow\nupstream = slow\n")
    wait_until(lambda: dns.questions, "a look-up")
    client = sidecar.connect().send_request("POST")
    assert "listening on" not in sidecar.stderr
    sidecar.signal(number)
    assert client.read_response().status == 200
    client.close()
    assert sidecar.wait() == 0


def named_upstream(host, port, timeout, default_timeout):
    return (f"[upstream]\nconnect_timeout = {default_timeout}\n"
            f"[upstream api]\nurl = http://{host}:{port}\nconnect_timeout = {timeout}\n"
            "[route api]\npath = /\nupstream = api\n")


def test_a_start_and_a_reload_wait_for_a_name_by_its_own_upstreams_timeout(start_named, dns,
                                                                           upstream, elsewhere):
    dns.names["next.test"] = [THERE]
    dns.delays = {NAME: 0.3, "next.test": 0.3}
    sidecar = start_named(to=None, ini=named_upstream(NAME, upstream.port, "9s", "1ms"),
                          rules="options timeout:9\n")
    assert endpoints(sidecar) == {upstream.url}
    assert reload(sidecar, named_upstream("next.test", upstream.port, "9s", "1ms"))
    assert endpoints(sidecar) == {elsewhere.url}


def test_the_default_timeout_does_not_prolong_the_wait_for_another_upstreams_name(start_named, dns,
                                                                                  upstream):
    dns.faults = {A: SILENCE, AAAA: SILENCE}
    sidecar = start_named(to=None, ini=named_upstream(NAME, upstream.port, "1ms", "1h"),
                          rules="options timeout:30\n")
    assert reload(sidecar, named_upstream("next.test", upstream.port, "1ms", "1h"))
    assert "cannot resolve" not in sidecar.stderr


def test_answers_that_come_close_together_all_take_effect(start_named, dns, upstream):
    """With this many routes, a snapshot is followed by a rest in which more answers come."""
    addresses = {f"h{n}.test": f"127.0.1.{n}" for n in range(1, 11)}
    dns.names = {name: [ip] for name, ip in addresses.items()}
    dns.delays = {name: 0.02 * n for n, name in enumerate(addresses, 1)}
    sidecar = start_named({"upstream.connect_timeout": "1ms"}, rules="options timeout:9\n",
                          to=[f"http://{name}:{upstream.port}" for name in addresses],
                          ini="".join(f"[route r{n}]\npath = /r{n}\n" for n in range(1000)))
    wanted = {f"http://{ip}:{upstream.port}" for ip in addresses.values()}
    wait_until(lambda: endpoints(sidecar) == wanted, "every address", interval=0.2)
