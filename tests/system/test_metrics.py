"""The counters against what clients and the service saw, and against Prometheus itself."""

import json
import re
import subprocess
import urllib.parse
from collections import Counter
from pathlib import Path

import pytest

from harness import (SANITIZED, SOURCE_ROOT, Client, Cut, Gate, addresses, close, in_parallel, raw,
                     reply, reset, sequence, stall, wait_until)


def by_target(connection, request):
    """/503/reset/200 plays those for attempts 1, 2 and 3; the last repeats."""
    words = request.target.split("/")[1:]
    word = words[min(request.attempt, len(words)) - 1]
    (reset() if word == "reset" else reply(int(word)))(connection, request)


def promtool(*args, page=None):
    result = subprocess.run(["promtool", *args], input=page, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_counters_add_up(start_observed, upstream):
    upstream.plays(by_target)
    sidecar = start_observed({"breaker.failures": "off", "budget.ratio": "off"})
    kinds = [("GET", "/200"), ("GET", "/404"), ("GET", "/503/200"), ("PUT", "/reset/500/201"),
             ("GET", "/503"), ("POST", "/503"), ("POST", "/reset")]
    batches = in_parallel(6, lambda _: [sidecar.request(*kind) for kind in kinds * 2])
    responses = [response for batch in batches for response in batch]

    metrics = sidecar.admin.when("requests_total", len(responses))
    assert metrics.by("requests_total", "status") == Counter(str(r.status) for r in responses)
    assert metrics.by("stops_total", "reason") == Counter(r.stop for r in responses if r.stop)
    assert metrics.sum("attempts_total") == len(upstream.received)
    assert metrics.sum("attempts_total") == sum(r.attempts for r in responses)
    assert metrics.by("retries_total", "cause") == {"503": 48, "500": 12, "connection_closed": 12}
    assert metrics.by("saved_total", "by") == {"retry": 24}
    assert metrics.by("own_responses_total", "error") == {"connection_closed": 12}
    assert metrics.sum("request_duration_seconds_count") == len(responses)
    promtool("check", "metrics", page=metrics.page)


def test_a_new_process_has_a_valid_page_with_every_stop_reason(start_observed):
    metrics = start_observed().admin.metrics()
    promtool("check", "metrics", page=metrics.page)
    assert 'retryd_stops_total{route="default",upstream="default",reason="budget"} 0\n' in (
        metrics.page)
    assert metrics.sum("budget_tokens") == 100


def test_no_label_comes_from_a_client(start_observed):
    sidecar = start_observed(ini="[route pay]\npath = /pay\n")
    sidecar.request("SECRET", "/pay/secret?secret", None, {"Host": "secret"})
    sidecar.get("/secret")
    metrics = sidecar.admin.when("requests_total", 2)
    assert metrics.by("requests_total", "route") == {"pay": 1, "default": 1}
    assert "secret" not in metrics.page.lower()


def test_an_outage_shows_and_so_does_the_request_that_waited_it_out(start_observed, upstream):
    upstream.close()
    sidecar = start_observed({"breaker.max_wait": "20s"})
    client = sidecar.connect().send_request("POST", "/", b"x" * 100000)
    metrics = sidecar.admin.when("waiting_requests", 1)
    assert metrics.by("breaker_state", "address") == {upstream.url: 2}
    assert metrics.sum("held_bytes") >= 100000
    upstream.open()
    assert client.read_response().status == 200
    metrics = sidecar.admin.when("saved_total", 1, by="wait")
    assert [metrics.sum(name) for name in ("attempts_total", "retries_total")] == [1, 0]
    assert [metrics.sum(name) for name in ("breaker_state", "waiting_requests")] == [0, 0]
    sidecar.admin.when("held_bytes", 0)


def test_retries_spend_tokens(start_observed, upstream):
    upstream.plays(reply(503))
    sidecar = start_observed({"budget.min_per_second": 1, "budget.window": "60s"})
    assert sidecar.get().attempts == 4
    assert sidecar.admin.metrics().sum("budget_tokens") == 57


def test_a_hedge_that_wins(start_observed, upstream):
    upstream.plays(lambda connection, request: (stall() if request.attempt == 1 else reply(200))(
        connection, request))
    sidecar = start_observed({"hedge.after": "20ms"})
    assert sidecar.get().status == 200
    metrics = sidecar.admin.when("hedges_won_total", 1)
    assert [metrics.sum(f"{name}_total") for name in ("hedges", "attempts", "retries")] == [1, 2, 0]


def test_a_refusal_and_a_cut_response(start_observed, upstream):
    gate = Gate()
    upstream.plays(sequence(raw(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n"),
                            gate, close()))
    sidecar = start_observed()
    assert sidecar.get("/", {"Bad Name": "1"}).status == 400
    client = sidecar.connect().send_request()
    head = client.read_head()
    gate.release()
    with pytest.raises((Cut, ConnectionError)):
        client.read_body(head, until_close=True)
    metrics = sidecar.admin.when("requests_total", 2)
    assert metrics.by("refusals_total", "error") == {"bad_field": 1}
    assert metrics.sum("cut_responses_total") == 1


def test_connections_and_a_client_that_left(start_observed, upstream):
    upstream.plays(stall())
    sidecar = start_observed()
    busy, idle = sidecar.connect().send_request(), sidecar.connect()
    upstream.wait_for()
    metrics = sidecar.admin.when("connections", 2, side="client")
    assert metrics.sum("connections", side="upstream") == 1
    busy.reset()
    idle.reset()
    sidecar.admin.when("connections", 0)
    metrics = sidecar.admin.when("requests_total", 1, status="0")
    assert metrics.sum("attempts_total") == 1


@pytest.mark.skipif(SANITIZED, reason="runs once, on the plain build")
def test_the_alert_rules_pass_their_tests():
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_failures_count_from_zero_on_every_route(start_observed, upstream):
    upstream.plays(by_target)
    sidecar = start_observed(ini="[route pay]\npath = /500\n")
    assert [value for name, labels, value in sidecar.admin.metrics().samples
            if name == "results_total" and labels["route"] == "pay"] == [0, 0, 0]
    for _ in range(3):
        assert (sidecar.get("/200").status, sidecar.post("/500").status) == (200, 500)
    metrics = sidecar.admin.when("results_total", 6)
    assert metrics.by("results_total", "result") == {"served": 3, "failed": 3}


@pytest.fixture
def start_prometheus(free_port, cleanup, tmp_path):
    """Scrapes a sidecar, and gives a function from a query to its values."""
    def start(sidecar):
        (tmp_path / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "500ms"},
            "rule_files": [str(SOURCE_ROOT / "etc/alerts.yml")],
            "scrape_configs": [{"job_name": "retryd", "static_configs": [
                {"targets": [addresses.spell(sidecar.admin.address)]}]}]}))
        address = ("127.0.0.1", free_port())
        prometheus = cleanup.enter_context(subprocess.Popen(
            ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
             f"--web.listen-address={addresses.spell(address)}"], cwd=tmp_path))
        cleanup.callback(prometheus.kill)
        wait_until(lambda: addresses.accepts(address), "Prometheus", patience=60)

        def query(expression):
            with Client(address) as client:
                response = client.get("/api/v1/query?query=" + urllib.parse.quote(expression))
            assert response.status in (200, 503), response.body
            found = json.loads(response.body)["data"]["result"] if response.status == 200 else []
            return [float(series["value"][1]) for series in found]
        wait_until(lambda: query("up == 1"), "a scrape", patience=60, interval=0.1)
        return query
    return start


def dashboard_queries():
    panels = json.loads((SOURCE_ROOT / "etc/dashboard.json").read_text())["panels"]
    return [re.sub(r"\$(job|instance)", ".+", target["expr"]).replace("$__rate_interval", "5m")
            for panel in panels for target in panel["targets"]]


@pytest.mark.skipif(SANITIZED, reason="runs once, on the plain build")
def test_every_query_of_the_dashboard_shows_a_drill(start_observed, upstream, start_prometheus):
    sidecar = start_observed({"budget.ratio": "0%", "budget.min_per_second": 0.03,
                              "budget.window": "5m", "breaker.max_wait": "1m"},
                             ini="[retry]\ndeadline = 2m\n[backoff]\nbase = 4ms\n"
                                 "[route slow]\npath = /slow\nhedge.after = 10ms\n")
    upstream.plays(reply(503), reply(200))
    assert sidecar.get("/200").attempts == 2
    assert sidecar.get("/slow").status == 200
    query = start_prometheus(sidecar)
    upstream.plays(stall(), reply(200))
    assert sidecar.get("/slow").attempts > 1
    upstream.plays(by_target)
    assert sidecar.get("/503/200").status == 200

    def wait_for_a_value(expression):
        wait_until(lambda: any(value > 0 for value in query(expression)), expression, interval=0.1)

    [tokens] = [each for each in dashboard_queries() if "budget_tokens" in each]
    wait_for_a_value(tokens)
    wait_until(lambda: sidecar.get("/503").stop == "budget", "the budget to run out")
    upstream.close()
    sidecar.connect().send_request("POST", "/200", b"")
    for expression in set(dashboard_queries()) - {tokens}:
        wait_for_a_value(expression)
