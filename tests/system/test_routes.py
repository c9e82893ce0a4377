"""Routes, and requests that an idempotency key makes repeatable."""

import pytest

from harness import reply, reset

BASE = "[backoff]\nbase = 1ms\n[breaker]\nfailures = off\n"
KEY = {"Idempotency-Key": "order-17"}

# A route is known by the number of attempts that it allows.
PATHS = {"/pay": 2, "/pay/refund": 3, "/*/_search": 4, "/logs/_search": 5, "/a/b/*": 6}
DEFAULT = 1
TARGETS = {
    "/": DEFAULT, "/payroll": DEFAULT, "/PAY": DEFAULT, "/x/pay": DEFAULT, "/x?/pay": DEFAULT,
    "/pay": 2, "/pay/": 2, "/pay/1": 2, "/pay?x=/refund": 2, "/pay/refunds": 2,
    "/pay/refund": 3, "/pay/refund/9": 3,
    "/books/_search": 4, "/books/_search/scroll": 4, "/_search": DEFAULT, "/x/y/_search": DEFAULT,
    "/logs/_search": 5, "/a/b/c": 6, "/a/b": DEFAULT,
    "/%70ay": 2, "/p%61y/re%66und": 3, "/pay%": DEFAULT, "/pay%00": DEFAULT, "/%2570ay": DEFAULT,
    "/pay/x/../1": 2, "/pay/refund/./1": 3, "/pay/1%2F2": 2, "/x/../y": DEFAULT,
}


@pytest.mark.parametrize("order", [list, reversed])
def test_the_longest_match_wins_and_the_target_is_untouched(start_sidecar, upstream, order):
    routes = "".join(f"[route r{count}]\npath = {path}\nmax_attempts = {count}\n"
                     for path, count in order(PATHS.items()))
    sidecar = start_sidecar({"retry.max_attempts": DEFAULT, "budget.ratio": "off"},
                            ini=BASE + routes)
    upstream.plays(reply(503))
    assert {target: sidecar.get(target).attempts for target in TARGETS} == TARGETS
    assert set(upstream.targets) == set(TARGETS)
    assert sidecar.get("http://service.test/pay/1").attempts == 2


def test_a_get_that_advances_a_cursor_is_sent_once(start_sidecar, upstream):
    sidecar = start_sidecar(ini=BASE + "[route scroll]\npath = /_search/scroll\nmax_attempts = 1\n")
    upstream.plays(reply(503))
    response = sidecar.get("/_search/scroll?id=7")
    assert (response.status, response.stop, len(upstream.received)) == (503, "attempts", 1)


def deliveries(start_sidecar, upstream, target):
    sidecar = start_sidecar(ini=BASE + "[route once]\npath = /once\nmax_attempts = 1\n")
    upstream.plays(reply(503))
    assert sidecar.get(target).status == 503
    assert set(upstream.targets) == {target}
    return len(upstream.received)


@pytest.mark.parametrize("target, count", [("/once;v=1", 1), ("/once#x", 1), ("/once%3Bv", 4)])
def test_parameters_and_a_fragment_are_ignored(start_sidecar, upstream, target, count):
    assert deliveries(start_sidecar, upstream, target) == count


@pytest.mark.parametrize("target", ["/once/..%2Fx", "/once/../x", "/once/%2e%2e/x", "/once/..;/x"])
def test_a_path_that_may_be_on_either_route_is_sent_once(start_sidecar, upstream, target):
    assert deliveries(start_sidecar, upstream, target) == 1


def test_a_route_with_parameters_is_refused(retryd):
    result = retryd("check", "--upstream", "http://127.0.0.1:1", "--set", "route.a.path=/a;v=1")
    assert result.returncode == 2
    assert "routes ignore ;parameters" in result.stderr


def test_unset_keys_are_inherited_and_a_list_is_replaced(start_sidecar, upstream):
    sidecar = start_sidecar({"retry.max_attempts": 3},
                            ini=BASE + "[route lock]\npath = /lock\nstatuses = 409\n")
    upstream.plays(reply(409))
    assert (sidecar.get("/lock").attempts, sidecar.get("/").attempts) == (3, 1)
    upstream.plays(reply(503))
    assert (sidecar.get("/lock").attempts, sidecar.get("/").attempts) == (1, 3)


def test_a_route_has_its_own_backoff_and_deadline(start_sidecar, upstream):
    sidecar = start_sidecar(ini=BASE + "[route slow]\npath = /slow\ndeadline = 10s\n"
                            "backoff.base = 20s\nbackoff.jitter = none\n")
    upstream.plays(reply(503))
    assert (sidecar.get("/slow").stop, sidecar.get("/").stop) == ("deadline", "attempts")
    assert upstream.received[0].number("Retryd-Deadline-Ms") <= 10_000


def test_routes_share_one_budget(start_sidecar, upstream):
    sidecar = start_sidecar({"budget.min_per_second": 1, "retry.max_attempts": 100},
                            ini=BASE + "[route a]\npath = /a\nbackoff.max = 1ms\n")
    upstream.plays(reply(503))
    responses = sidecar.get("/a"), sidecar.get("/")
    assert [(each.stop, each.attempts) for each in responses] == [("budget", 11), ("budget", 1)]


@pytest.mark.parametrize("failure", [reply(503), reset()], ids=["503", "reset"])
def test_a_key_makes_a_post_repeatable(start_sidecar, upstream, failure):
    sidecar = start_sidecar({"retry.idempotency_key": "on"})
    upstream.plays(failure, reply(201))
    assert sidecar.post("/charge", b"5 EUR", {"idempotency-key": "order-17"}).status == 201
    assert [(each.body, each.field("Idempotency-Key")) for each in upstream.received] == [
        (b"5 EUR", "order-17")] * 2


@pytest.mark.parametrize("setting, fields", [
    (None, KEY),
    ("on", {}),
    ("on", {"Idempotency-Key": ""}),
    ("on", {**KEY, "Connection": "Idempotency-Key"}),
], ids=["off by default", "no key", "empty key", "key not forwarded"])
def test_otherwise_a_post_is_sent_once(start_sidecar, upstream, setting, fields):
    upstream.plays(reply(503))
    response = start_sidecar({"retry.idempotency_key": setting}).post("/", b"5 EUR", fields)
    assert (response.stop, len(upstream.received)) == ("not_idempotent", 1)


def test_keys_count_only_on_their_route(start_sidecar, upstream):
    sidecar = start_sidecar(ini=BASE + "[route payments]\npath = /pay\nidempotency_key = on\n")
    upstream.plays(reply(503))
    assert [sidecar.post(target, b"", KEY).attempts
            for target in ("/pay/1", "/payroll", "/pay/../mail")] == [4, 1, 1]
