"""Named upstreams and hosts in the settings, and warnings of settings that cannot take effect."""

import pytest

from harness.checking import check, check_file, only_error, values_of
from harness.planning import report, simulate

API = ("upstream.api.url=https://a.test", "route.r.host=a.test", "route.r.upstream=api")


def test_a_named_upstream_inherits_all_but_its_identity_and_the_print_loads_again(tmp_path):
    checked = check(*API, "upstream.url=https://b.test", "upstream.server_name=b",
                    "upstream.connect_timeout=2s", "budget.window=1m", "breaker.failures=3",
                    "Upstream.API.breaker.failures=5", "limits.idle_timeout=1m")
    values = values_of(checked)
    expected = {"url": "https://a.test:443", "server_name": "", "connect_timeout": "2s",
                "host_header": "auto", "budget.window": "1m", "breaker.failures": "5"}
    assert {key: values[f"upstream api.{key}"] for key in expected} == expected
    assert (values["breaker.failures"], values["route r.idle_timeout"]) == ("3", "1m")
    assert values_of(check_file(tmp_path, checked.stdout, args=())) == values


@pytest.mark.parametrize("assignments, complaint", [
    ("route.r.upstream=apo", "apo names no [upstream NAME] section; did you mean api?"),
    ("upstream.api.url=", "[upstream api] needs a url"),
    ("upstream.api.url=http://localhost:8080", "api.url = http://localhost:8080 is retryd"),
    ("upstream.api.cert_file=a.pem", "upstream.api.cert_file needs its own upstream.key_file"),
    ("upstream.api.ratio=5%", "in an upstream; did you mean budget.ratio?"),
    ("upstream.api.deadline=1s", "deadline in [retry] holds for a route"),
    ("upstream.budget.ratio=5%", "did you mean ratio in [budget]?"),
    ("upstream.default.url=http://a", "cannot name an upstream"),
    ("route.s.path=/s", "[route s] leads to [upstream], which has no url"),
    ("route.s.host=A.test. route.s.upstream=api", "the same host and path as [route r]"),
    ("route.r.host=https://a.test", "without a scheme"),
    ("route.r.host=a.*.test", "* stands only at the start"),
    ("route.r.host=*.", "name is missing"),
    ("route.r.host=", "needs a path or a host"),
    ("route.r.upstream=default", "upstream.url is required"),
])
def test_a_mistake_is_named(assignments, complaint):
    assert complaint in only_error(check(*API, *assignments.split(), args=()))


@pytest.mark.parametrize("assignments, warning", [
    ("upstream.spare.url=http://b.test", "[upstream spare] has no effect"),
    ("upstream.api.url=http://a.test upstream.api.server_name=a", "api.server_name has no effect"),
    ("route.r.strip_path=on", "no path to strip"),
    ("retry.attempt_timeout=1m", "attempt_timeout = 1m has no effect"),
    ("route.r.hedge.after=30s", "hedge.after = 30s has no effect"),
    ("hedge.after=2s retry.attempt_timeout=1s", "ends the attempt first"),
    ("hedge.after=p95 retry.max_attempts=1", "max_attempts is 1"),
    ("retry.idempotency_key=on retry.max_attempts=1", "max_attempts is 1"),
    ("retry.max_attempts=9 retry.deadline=10ms", "no time for a retry"),
    ("upstream.connect_timeout=1m", "connect_timeout = 1m has no effect"),
    ("upstream.api.breaker.max_wait=1m retry.deadline=2m route.r.deadline=9s", "api.breaker.max_w"),
    ("breaker.max_wait=1s breaker.failures=off", "breaker.failures is off"),
    ("budget.ratio=off budget.window=1m", "budget.ratio is off"),
    ("limits.max_streams=9 listen.http2=off", "listen.http2 is off"),
    ("limits.max_streams=20000", "max_connections"),
])
def test_a_setting_that_cannot_take_effect_gets_one_warning(assignments, warning):
    checked = check(*API, *assignments.split())
    assert (checked.status, len(checked.errors)) == (0, 1), checked.stderr
    assert "warning: " in checked.stderr and warning in checked.stderr


@pytest.mark.parametrize("assignments", [
    "retry.deadline=10ms limits.max_connections=5 budget.ratio=off breaker.failures=off",
    "retry.attempt_timeout=10s hedge.after=5s breaker.max_wait=20s route.r.deadline=1s",
    "retry.attempt_timeout=1m breaker.max_wait=1m route.r.deadline=2m",
    "route.r.attempt_timeout=1m upstream.api.protocol=http2",
])
def test_a_default_or_a_setting_that_some_route_needs_gets_none(tmp_path, assignments):
    checked = check(*API, *assignments.split())
    assert values_of(check_file(tmp_path, checked.stdout)) == values_of(checked)


def test_a_thousand_upstreams_and_ten_thousand_routes_load_with_no_default(tmp_path):
    text = "".join(f"[upstream u{n}]\nurl = http://127.0.0.1:{n + 1}\n" for n in range(1000))
    text += "".join(f"[route r{n}]\nhost = h{n}.test\nupstream = u{n % 1000}\n"
                    for n in range(10000))
    values = values_of(check_file(tmp_path, text, args=()))
    assert (values["route r9999.upstream"], values["upstream.url"]) == ("u999", "")


def test_the_planning_commands_follow_a_route_to_its_upstream():
    settings = dict(each.split("=") for each in API) | {"upstream.api.breaker.max_wait": "0s"}
    assert simulate("restart", settings)["failed"] == 0
    assert simulate("restart", settings | {"scenario.host": "A.test:80"})["failed"] > 100
    runs = report("delays", settings=settings)["runs"]
    assert [run["upstream"] for run in runs] == ["default", "api"]
