"""What each kind of value accepts, where values come from, and how they bear on each other."""

import pytest

from harness.checking import UPSTREAM, check, check_file, only_error, values_of


@pytest.mark.parametrize("name, typed, printed", [
    ("listen.address", "*:80", ":80"),
    ("listen.address", "[0:0::1]:080", "[::1]:80"),
    ("listen.address", "LocalHost:80", "localhost:80"),
    ("listen.address", "UNIX:///run/A.sock", "unix:/run/A.sock"),
    ("listen.address", "unix:////a", "unix:/a"),
    ("listen.workers", "Auto", "auto"),
    ("upstream.url", "HTTP://App_1/", "http://app_1:80"),
    ("upstream.url", '"https://[::1]", "unix:a b",', "https://[::1]:443, unix:a b"),
    ("retry.statuses", "!505 !501 500-599", "5xx, !501, !505"),
    ("retry.statuses", "504,429, 502-503, 503", "429, 502, 503, 504"),
    ("retry.statuses", "None", ""),
    ("retry.methods", "purge put Get, GET m-search query", "GET, PUT, QUERY, M-SEARCH, PURGE"),
    ("retry.methods", "", ""),
    ("retry.idempotency_key", "Yes", "on"),
    ("log.access", "false", "off"),
    ("budget.ratio", "12.50 %", "12.5%"),
    ("budget.min_per_second", "0.5", "0.5"),
    ("hedge.after", "P99.90", "p99.9"),
    ("hedge.after", "0.05s", "50ms"),
    ("limits.max_replay", "1024k", "1MiB"),
])
def test_equal_values_print_the_same(name, typed, printed):
    assert values_of(check(f"{name}={typed}"))[name] == printed
    assert values_of(check(f"{name}={printed}"))[name] == printed


@pytest.mark.parametrize("assignment, cause", [
    ("listen.address=8080", "expected host:port"),
    ("listen.address=off", "expected host:port"),
    ("listen.address=[::1]", "expected host:port"),
    ("listen.address=http://a:80", "expected host:port"),
    ("listen.address=::1:80", "in brackets"),
    ("listen.address=[::g]:80", "not an IPv6 address"),
    ("listen.address=127.1:80", "not an IPv4 address"),
    ("listen.address=a:65536", "from 0 to 65535"),
    ("listen.address=unix:", "needs the path"),
    ("listen.address=unix:" + "x" * 108, "at most 107 bytes"),
    ("listen.workers=0", "from 1 to 256; or write auto"),
    ("upstream.url=localhost:3000", "starts with a scheme"),
    ("upstream.url=ftp://a", "starts with a scheme"),
    ("upstream.url=http://a/v1", "cannot have a path or query (/v1)"),
    ("upstream.url=http://a?x", "cannot have a path or query"),
    ("upstream.url=http://:80", "needs a host"),
    ("upstream.url=http://a:0", "from 1 to 65535"),
    ("upstream.url=http://a:", "from 1 to 65535"),
    ("upstream.url=http://" + "a" * 254, "at most 253 bytes"),
    ("upstream.url=http://a http://b", "commas between"),
    ('upstream.url="unix:a" "unix:b"', "commas between"),
    ("upstream.url=http://a, http://A:80", "listed twice"),
    ("upstream.url=" + ",".join(f"http://h{n}" for n in range(65)), "more than 64 endpoints"),
    ("upstream.server_name=a.test:443", "not a host name"),
    ("retry.max_attempts=0", "from 1 to 1000"),
    ("retry.max_attempts=4294967297", "from 1 to 1000"),
    ("retry.max_attempts=2.5", "whole number"),
    ("retry.deadline=-1s", "from 1ms to 24h"),
    ("retry.deadline=off", "expected a duration"),
    ("retry.deadline=1,5s", "ambiguous"),
    ("retry.statuses=5x", "not a status"),
    ("retry.statuses=504-502", "not a status"),
    ("retry.statuses=600", "from 200 to 599"),
    ("retry.statuses=!503", "as in 5xx, !501"),
    ("retry.rejected=200", "from 400 to 599"),
    ("retry.methods=*", "not a method"),
    ("retry.methods=all", "not a method"),
    ("retry.methods=" + " ".join(f"M{n}" for n in range(65)), "more than 64 methods"),
    ("retry.idempotency_key=maybe", "on or off"),
    ("backoff.jitter=half", "full, equal, decorrelated, none"),
    ("breaker.max_wait=0", "needs a unit"),
    ("budget.ratio=0.2", "as in 20%"),
    ("hedge.after=p100", "from p1 to p99.99"),
    ("hedge.after=95", "percentile such as p95"),
    ("route.a.path=pay", "starts with /"),
    ("route.a.path=/pay*", "* stands alone"),
    ("route.a.path=/pay?x=1", "without ? or #"),
    ("route.a.path=/users/{id}", "write *"),
    ("route.a.path=/a, /b", "one path"),
    ("route.a.path=" + "/a" * 33, "at most 32 segments"),
    ("route.a.path=/" + "a" * 256, "at most 255 bytes"),
    ("listen.key_file=a\n[log]", "line break"),
    ("retry.deadline", "takes section.key=value"),
    ("deadline=1s", "did you mean deadline in [retry]?"),
], ids=lambda text: text[:40])
def test_a_wrong_value_is_refused_with_its_cause(assignment, cause):
    assert cause in only_error(check(assignment))


def test_a_password_in_a_url_is_refused_and_not_shown():
    error = only_error(check("upstream.url=https://user:secret@a.test"))
    assert "user info" in error and "secret" not in error


@pytest.mark.parametrize("assignments, error", [
    (["backoff.base=1m"], "backoff.base = 1m is above backoff.max = 30s (default)"),
    (["backoff.max=10ms"], "backoff.max = 10ms is below backoff.base = 200ms (default)"),
    (["backoff.min=1m"], "backoff.min = 1m is above backoff.max = 30s (default)"),
    (["backoff.base=1m", "route.a.path=/"], "backoff.base = 1m is above"),
    (["route.a.path=/", "route.a.backoff.base=1m"], "backoff.base = 1m is above"),
    (["backoff.base=1m", "backoff.max=2"], "needs a unit"),
    (["listen.cert_file=a"], "listen.cert_file needs listen.key_file"),
    (["listen.key_file=a"], "listen.key_file needs listen.cert_file"),
    (["listen.client_ca_file=a"], "listen.client_ca_file needs listen.cert_file"),
    (["upstream.url=https://a", "upstream.cert_file=a"], "needs upstream.key_file"),
    (["upstream.key_file=a"], "upstream.key_file needs upstream.cert_file"),
    (["admin.address=:8080"], "admin.address = :8080 is taken by listen.address"),
    (["upstream.url=http://localhost:8080"], "is retryd itself"),
    (["listen.address=:3000"], "is retryd itself"),
    (["upstream.url="], "upstream.url is required"),
])
def test_settings_that_contradict_give_one_error(assignments, error):
    assert error in only_error(check(*assignments))


@pytest.mark.parametrize("assignment, warning", [
    ("backoff.min=1s", "so early retries have no jitter"),
    ("upstream.server_name=a.test", "no upstream.url starts with https://"),
])
def test_a_likely_mistake_loads_with_a_warning(assignment, warning):
    checked = check(assignment)
    assert checked.status == 0 and "warning: " in checked.stderr and warning in checked.stderr


@pytest.mark.parametrize("assignments, general, of_route", [
    ([], "50ms", "50ms"),
    (["backoff.base=10ms"], "2500us", "2500us"),
    (["route.a.backoff.base=40ms"], "50ms", "10ms"),
    (["backoff.base=40ms", "route.a.backoff.base=1s"], "10ms", "50ms"),
    (["backoff.min=30ms", "route.a.backoff.base=40ms"], "30ms", "30ms"),
    (["backoff.base=100ms", "route.a.backoff.min=50ms"], "25ms", "50ms"),
])
def test_min_follows_a_small_base_unless_it_is_set(assignments, general, of_route):
    values = values_of(check("route.a.path=/a", *assignments))
    assert (values["backoff.min"], values["route a.backoff.min"]) == (general, of_route)


def test_a_route_inherits_from_every_source_and_its_lists_replace(tmp_path):
    values = values_of(check_file(
        tmp_path, "[route a]\npath = /a\nmethods = POST\n[retry]\ndeadline = 1s\n",
        "hedge.after=p90", "route.A.retry.statuses=503", env={"RETRYD_BACKOFF_MAX": "2s"}))
    keys = ["methods", "statuses", "deadline", "backoff.max", "hedge.after"]
    assert [values[f"route a.{key}"] for key in keys] == ["POST", "503", "1s", "2s", "p90"]
    assert values["retry.statuses"] == "5xx, !501, !505"


def test_later_sources_win_and_each_origin_is_shown(tmp_path):
    checked = check_file(
        tmp_path, "[retry]\nmax_attempts = 2\ndeadline = 2s\nattempt_timeout = 2s\n",
        "retry.attempt_timeout=9s", "retry.attempt_timeout=4s",
        env={"RETRYD_RETRY_DEADLINE": "'3s'", "RETRYD_RETRY_ATTEMPT_TIMEOUT": "3s"})
    names = ["retry.rejected", "retry.max_attempts", "retry.deadline", "retry.attempt_timeout"]
    assert [(checked.values[name], checked.origins[name]) for name in names] == [
        ("", "default"), ("2", "a.ini:2"), ("3s", "RETRYD_RETRY_DEADLINE"), ("4s", "command line")]


def test_the_environment_names_the_file_unless_a_flag_does(tmp_path):
    (tmp_path / "b.ini").write_text("[retry]\ndeadline = 2s\n")
    env = {"RETRYD_CONFIG": str(tmp_path / "b.ini")}
    assert values_of(check(env=env))["retry.deadline"] == "2s"
    assert values_of(check_file(tmp_path, "", env=env))["retry.deadline"] == "30s"
    assert values_of(check(env={"RETRYD_CONFIG": ""}))["retry.deadline"] == "30s"


def test_variables_from_kubernetes_pass_in_silence():
    env = {f"RETRYD_{service}{name}": "tcp://10.0.0.1:80" for service in ("", "ADMIN_", "UPSTREAM_")
           for name in ("PORT", "SERVICE_HOST", "SERVICE_PORT", "PORT_80_TCP", "PORT_80_TCP_ADDR")}
    assert values_of(check(env=env)) == values_of(check())


@pytest.mark.parametrize("typed, meant", [
    ("RETRY_MAX_ATEMPTS", "RETRY_MAX_ATTEMPTS"), ("MAX_ATTEMPTS", "RETRY_MAX_ATTEMPTS"),
    ("UPSTREAM", "UPSTREAM_URL"), ("CONFG", "CONFIG"),
])
def test_a_misspelt_variable_gets_a_warning(typed, meant):
    checked = check(env={f"RETRYD_{typed}": "1"})
    assert (checked.status, checked.errors) == (0, [
        f"retryd: warning: RETRYD_{typed} names no setting; did you mean RETRYD_{meant}?"])


def test_what_check_prints_loads_again_and_is_a_fixed_point(tmp_path):
    first = check("backoff.base=10ms", "retry.methods=", "budget.ratio=off", "hedge.after=p99.5",
                  "listen.address=unix:it's ; here", 'admin.address=unix:"a" # b',
                  "route.a.path=/caf\u00e9/%20%25/*/a%3Bb", "route.a.rejected=4xx,!404",
                  "route.b.path=/", "route.b.backoff.base=1s")
    second = check_file(tmp_path, first.stdout, args=())
    assert values_of(second) == values_of(first)
    assert check_file(tmp_path, second.stdout, args=()).stdout == second.stdout


def test_the_name_of_a_file_cannot_add_a_line_to_the_output(tmp_path):
    (tmp_path / "a\n[b]").write_text("[retry]\ndeadline = 1s\n")
    checked = check(args=("-c", "a\n[b]", *UPSTREAM), cwd=tmp_path)
    assert checked.origins["retry.deadline"] == "a?[b]:2"
