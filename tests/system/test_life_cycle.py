"""Starting, failing to start, and draining on a signal."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import (LAST_CHUNK, MIB, Gate, addresses, chunk, echo, raw, reply, request_bytes,
                     sequence, stall, unfinished, wait_until)
from harness.starting import as_pid_1, wrapped_pid

LONG_DRAIN = {"listen.drain_timeout": "10m", "retry.deadline": "10m"}


def begin_drain(sidecar, number=signal.SIGTERM):
    sidecar.signal(number)
    wait_until(lambda: not sidecar.accepts(), "the listener to close")


def test_it_says_where_it_listens_and_keeps_stdout_clean(sidecar):
    assert sidecar.get().status == 200
    assert f"retryd: listening on 127.0.0.1:{sidecar.port}" in sidecar.stderr
    assert sidecar.stdout == ""


def test_it_starts_before_the_service_does(start_sidecar, upstream):
    upstream.close()
    sidecar = start_sidecar()
    upstream.open()
    assert sidecar.get().status == 200


def test_a_port_in_use_is_named_and_exits_1(retryd, upstream):
    taken = addresses.spell(upstream.address)
    result = retryd("--listen", taken, "--upstream", "http://127.0.0.1:1")
    assert result.returncode == 1
    assert taken in result.stderr and "in use" in result.stderr
    assert "listening" not in result.stderr


@pytest.mark.parametrize("workers", [1, 4])
def test_two_sidecars_cannot_share_a_port(start_sidecar, workers):
    first = start_sidecar({"listen.workers": workers})
    second = start_sidecar({"listen.workers": workers}, address=first.address, wait=False)
    assert second.wait() == 1
    assert "in use" in second.stderr


def test_it_restarts_on_the_same_port_at_once(start_sidecar):
    first = start_sidecar()
    first.get("/", {"Connection": "close"})
    first.stop()
    assert start_sidecar(address=first.address).get().status == 200


def test_a_wrong_setting_names_its_line_and_exits_2(start_sidecar):
    sidecar = start_sidecar(ini="[retry]\nmax_attempts = 0\n", wait=False)
    assert sidecar.wait() == 2
    assert f"{sidecar.ini}:2: " in sidecar.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_closes_idle_clients_and_finishes_the_rest(start_sidecar, upstream, number):
    sidecar = start_sidecar(LONG_DRAIN)
    gate = Gate()
    upstream.plays(reply(200), gate.then(echo()))
    silent, idle = sidecar.connect(), sidecar.connect()
    idle.get()
    busy = sidecar.connect().send_request("POST", "/", b"5 EUR")
    gate.wait_for()
    begin_drain(sidecar, number)
    assert idle.has_ended() and silent.has_ended()
    gate.release()
    response = busy.read_response()
    assert (response.body, response.field("Connection")) == (b"5 EUR", "close")
    assert busy.has_ended()
    assert sidecar.wait() == 0


def test_a_long_idle_client_still_gets_its_grace(sidecar):
    client = sidecar.connect()
    client.get()
    assert client.is_silent(0.6)
    sidecar.signal(signal.SIGTERM)
    sidecar.wait_for_stderr("draining")
    response = client.post("/", b"5 EUR")
    assert (response.status, response.field("Connection")) == (200, "close")


def test_retries_go_on_during_the_drain(sidecar, upstream):
    gate = Gate()
    upstream.plays(gate.then(reply(503)), reply(503), reply(200))
    client = sidecar.connect().send_request()
    gate.wait_for()
    begin_drain(sidecar)
    gate.release()
    response = client.read_response()
    assert (response.status, response.attempts) == (200, 3)


@pytest.mark.parametrize("sent", [10, -2], ids=["head", "body"])
def test_a_request_that_has_begun_is_finished(sidecar, upstream, sent):
    upstream.plays(echo())
    request = request_bytes("POST", "/", b"5 EUR")
    client = sidecar.connect()
    client.get()
    client.send(request[:sent])
    assert client.is_silent()
    begin_drain(sidecar)
    client.send(request[sent:])
    assert client.read_response().body == b"5 EUR"


def test_a_stream_is_finished_and_then_closed(start_sidecar, upstream):
    sidecar = start_sidecar(LONG_DRAIN)
    gate = Gate()
    upstream.plays(sequence(unfinished(b"a"),
                            gate, raw(chunk(b"b") + LAST_CHUNK)))
    client = sidecar.connect().send_request()
    response = client.read_head()
    begin_drain(sidecar)
    gate.release()
    assert client.read_body(response).body == b"ab"
    assert client.has_ended()
    client.close()
    assert sidecar.wait() == 0


def test_a_slow_reader_gets_the_end_of_its_response(sidecar, upstream):
    upstream.plays(reply(200, b"x" * 16 * MIB))
    client = sidecar.connect().send_request()
    response = client.read_head()
    begin_drain(sidecar)
    assert len(client.read_body(response).body) == 16 * MIB


def test_what_outlasts_drain_timeout_is_cut_and_counted(start_sidecar, upstream):
    sidecar = start_sidecar({"listen.drain_timeout": "200ms"})
    upstream.plays(stall())
    for _ in range(3):
        sidecar.connect().send_request()
    upstream.wait_for(3)
    began = time.monotonic()
    sidecar.signal(signal.SIGTERM)
    assert sidecar.wait() == 0
    assert time.monotonic() - began >= 0.19
    assert any("cut" in line and "3" in line.split() for line in sidecar.stderr.splitlines())


@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/1.0"])
def test_a_stream_cut_by_the_drain_does_not_look_complete(start_sidecar, upstream, version):
    sidecar = start_sidecar({"listen.drain_timeout": "50ms"})
    upstream.plays(sequence(unfinished(b"a"), stall()))
    client = sidecar.connect().send_request(version=version)
    response = client.read_head()
    sidecar.signal(signal.SIGTERM)
    with pytest.raises(ConnectionError):
        client.read_body(response, until_close=True)


def test_a_second_signal_exits_at_once(start_sidecar, upstream):
    sidecar = start_sidecar(LONG_DRAIN)
    upstream.plays(stall())
    sidecar.connect().send_request()
    upstream.wait_for(1)
    begin_drain(sidecar)
    sidecar.signal(signal.SIGINT)
    assert sidecar.wait() >= 0


def test_as_pid_1_it_obeys_sigterm(start_sidecar):
    sidecar = start_sidecar(wrapper=as_pid_1())
    assert sidecar.get().status == 200
    os.kill(wrapped_pid(sidecar), signal.SIGTERM)
    assert sidecar.wait() == 0


def test_automatic_workers_follow_the_cpus_that_it_may_use(start_sidecar):
    def threads(workers, cpus):
        sidecar = start_sidecar({"listen.workers": workers},
                                wrapper=["taskset", "--cpu-list", ",".join(map(str, cpus))])
        assert sidecar.get().status == 200
        return len(os.listdir(f"/proc/{sidecar.process.pid}/task"))

    cpus = sorted(os.sched_getaffinity(0))[:2]
    assert threads("auto", cpus[:1]) == threads(1, cpus) < threads(2, cpus)
    assert threads("auto", cpus) <= threads(2, cpus)


def test_no_thread_blocks_the_signals_of_a_fault(start_sidecar):
    """A blocked SIGSEGV kills the process before a sanitizer can report."""
    sidecar = start_sidecar({"listen.workers": 3, "log.access": "all"})
    sidecar.get()
    wait_until(lambda: sidecar.stdout, "the log's thread to write")
    faults = sum(1 << number - 1 for number in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE))
    masks = [int(re.search(r"SigBlk:\s*(\w+)", status.read_text())[1], 16)
             for status in Path(f"/proc/{sidecar.process.pid}/task").glob("*/status")]
    # ThreadSanitizer has a thread of its own, which blocks everything.
    assert sum(mask & faults == 0 for mask in masks) >= 4
