"""Clients that are slow, deaf or too many, and running out of descriptors."""

import resource
import time
from pathlib import Path

import pytest
from harness import (KIB, MIB, in_background, raw, request_bytes, response_bytes, sequence,
                     wait_until)
from harness.bulk import Flood, memory_grows_less_than
from harness.limits import BYSTANDER, assert_others_are_served, to_all_but_bystanders
from harness.observed import reload

pytest_plugins = ["harness.limits", "harness.tls"]

CROWD = 50
# These limits bind the bystander too, which needs time on a loaded machine.
IMPATIENT = "1s"


def test_trickled_heads_get_408_however_steadily_they_drip(start_capped, upstream):
    sidecar = start_capped({"limits.head_timeout": IMPATIENT})
    with memory_grows_less_than(4 * MIB, sidecar):
        clients = [sidecar.connect() for _ in range(CROWD)]
        for client in clients:
            client.send("GET / HTTP/1.1\r\nX: ")
            in_background(client.send_slowly, "a" * 600, 0.1)
        assert_others_are_served(sidecar)
        responses = [client.read_response() for client in clients]
    assert {(each.status, b"head_timeout (1s)" in each.body) for each in responses} == {(408, True)}
    sidecar.admin.when("refusals_total", CROWD, error="head_timeout")
    assert upstream.targets == [BYSTANDER]


@pytest.mark.parametrize("max_replay", ["1MiB", "0B"], ids=["held", "streamed"])
def test_stalled_uploads_get_408_and_give_back_what_they_held(start_capped, upstream, max_replay):
    sidecar = start_capped({"limits.idle_timeout": IMPATIENT, "limits.max_replay": max_replay,
                            "upstream.connect_timeout": "20s"})
    with memory_grows_less_than(4 * MIB, sidecar):
        clients = [sidecar.connect().send_request("PUT", "/", b"start", {"Content-Length": MIB})
                   for _ in range(CROWD)]
        assert_others_are_served(sidecar)
        responses = [client.read_response() for client in clients]
    assert {(each.status, b"idle_timeout (1s)" in each.body) for each in responses} == {(408, True)}
    sidecar.admin.when("refusals_total", CROWD, error="upload_stalled")
    sidecar.admin.when("held_bytes", 0)
    assert [request.target for request in upstream.received if request.complete] == [BYSTANDER]


def test_clients_that_never_read_a_large_response_are_cut_and_counted(start_capped, upstream):
    count, head = 10, response_bytes(fields={"Content-Length": 1024 * MIB})
    upstream.plays(to_all_but_bystanders(
        sequence(raw(head), lambda connection, _: Flood(1024)(connection))))
    sidecar = start_capped({"limits.idle_timeout": IMPATIENT})
    with memory_grows_less_than(4 * MIB + count * 512 * KIB, sidecar):
        for _ in range(count):
            sidecar.connect().send_request()
        assert_others_are_served(sidecar)
        sidecar.admin.when("cut_responses_total", count)
    sidecar.admin.when("connections", 0, side="client")


def test_a_client_that_pipelines_and_never_reads_is_cut_and_counted(start_capped, upstream):
    count = 2000
    upstream.plays(to_all_but_bystanders(raw(response_bytes(200, b"a" * 60 * KIB))))
    sidecar = start_capped({"limits.idle_timeout": IMPATIENT})
    with memory_grows_less_than(4 * MIB, sidecar):
        in_background(sidecar.connect().send, request_bytes() * count)
        upstream.wait_for(1)
        assert_others_are_served(sidecar)
        sidecar.admin.when("connections", 0, side="client")
    assert len(upstream.received) < count / 2
    assert sidecar.admin.metrics().sum("cut_responses_total") == 1


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("secure", [False, True], ids=["plain", "tls"])
def test_clients_past_max_connections_get_503_and_the_others_stay(start_capped, certificates,
                                                                  workers, secure):
    sidecar = start_capped({"limits.max_connections": 5, "listen.workers": workers,
                            **(certificates.identity("listen", "server") if secure else {})})
    sidecar.tls = certificates.client() if secure else None
    admitted = [sidecar.connect() for _ in range(5)]
    sidecar.admin.when("connections", 5, side="client")
    with memory_grows_less_than(4 * MIB, sidecar):
        refusals = [sidecar.post("/", b"5 EUR") for _ in range(20)]
    assert {(each.status, each.error, each.field("Connection"), b"max_connections" in each.body)
            for each in refusals} == {(503, "connection_limit_reached", "close", True)}
    assert [client.get().status for client in admitted] == [200] * 5
    sidecar.admin.when("refusals_total", 20, error="max_connections")
    admitted.pop().close()
    sidecar.admin.when("connections", 4, side="client")
    assert_others_are_served(sidecar)


def test_lowering_max_connections_cuts_nobody(start_capped):
    sidecar = start_capped(ini="[limits]\nmax_connections = 5\n", settings={"listen.workers": 1})
    admitted = [sidecar.connect() for _ in range(4)]
    sidecar.admin.when("connections", 4, side="client")
    assert reload(sidecar, "[limits]\nmax_connections = 2\n")
    assert [client.get().status for client in admitted] == [200] * 4
    assert sidecar.get().error == "connection_limit_reached"


def test_the_soft_limit_on_descriptors_is_raised_to_the_hard_one(start_capped):
    sidecar = start_capped(caps=["--nofile=64:512"])
    assert resource.prlimit(sidecar.process.pid, resource.RLIMIT_NOFILE) == (512, 512)
    assert "\nFDSize:\t512\n" in Path(f"/proc/{sidecar.process.pid}/status").read_text()
    clients = [sidecar.connect() for _ in range(200)]
    assert [client.get().status for client in clients] == [200] * 200


@pytest.mark.parametrize("workers", [1, 4])
def test_out_of_descriptors_it_says_so_rests_and_recovers(start_capped, workers):
    sidecar = start_capped({"listen.workers": workers}, caps=["--nofile=64"])
    early = sidecar.connect()
    sidecar.admin.when("connections", 1, side="client")
    crowd = [sidecar.connect() for _ in range(100)]
    sidecar.wait_for_stderr("cannot accept a client")
    wait_until(lambda: sidecar.descriptors() == 64, "the last descriptor to be taken")
    scraping = in_background(sidecar.admin.status, "/healthz")
    cpu, began = sidecar.cpu_seconds(), time.monotonic()
    time.sleep(0.5)
    assert sidecar.cpu_seconds() - cpu < 0.2 * (time.monotonic() - began)
    response = early.post()
    assert (response.status, response.error) == (503, "connection_limit_reached")
    assert b"file descriptor" in response.body
    for client in crowd:
        client.close()
    assert scraping.result() == 200
    wait_until(lambda: sidecar.get().status == 200, "service to resume")
    metrics = sidecar.admin.metrics()
    assert metrics.sum("accept_pauses_total") > 0
    assert metrics.sum("own_responses_total", error="no_descriptors") > 0
    assert metrics.sum("breaker_state") == 0, "the service is not to blame"
    assert sidecar.stderr.count("\n") < 20
