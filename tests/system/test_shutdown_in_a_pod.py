"""The end of a pod: its preStop hook, and SIGTERM under load and as PID 1."""

import os
import signal
import threading
from pathlib import Path

import pytest

from harness import Cut, Gate, echo, in_background, pause, reply, sequence, wait_until
from harness.observed import parse_log
from harness.starting import as_pid_1, wrapped_pid


def test_sigterm_under_load_loses_nothing_in_flight(start_sidecar, upstream):
    """Half the requests need a retry, so the signal finds some in flight and some backing off."""
    def play(connection, request):
        fails = request.attempt == 1 and request.body[-1] % 2
        sequence(pause(0.01), reply(503) if fails else echo())(connection, request)

    def work(number):
        try:
            with sidecar.connect() as client:
                for turn in range(1000):
                    body = f"{number}-{turn}".encode()
                    response = client.put("/", body)
                    answers[body] = (response.status, response.body)
        except (ConnectionError, Cut):
            pass

    upstream.plays(play)
    sidecar = start_sidecar({"budget.ratio": "off", "breaker.failures": "off", "log.access": "all",
                             "backoff.base": "30ms"})
    answers = {}
    clients = [in_background(work, number) for number in range(16)]
    wait_until(lambda: len(answers) >= 100, "the load")
    sidecar.signal(signal.SIGTERM)
    assert sidecar.wait() == 0
    for client in clients:
        client.result()
    assert answers == {request.body: (200, request.body) for request in upstream.received}
    assert len(parse_log(sidecar.stdout)) == len(answers)


def test_a_pod_leaves_under_keep_alive_load_and_no_request_fails(start_sidecar, start_upstream,
                                                                 retryd):
    """As with kube-proxy, only new connections follow `routed`. The service has no sleep here."""
    def work(number):
        client = routed.connect()
        for turn in range(5000):
            if done.wait(0.005):
                return
            response = client.post("/", f"{number}-{turn}".encode())
            statuses.append(response.status)
            if response.field("Connection") == "close":
                client.close()
                client = routed.connect()

    services = [start_upstream(), start_upstream()]
    leaving, staying = (start_sidecar(to=service) for service in services)
    routed, statuses, done = leaving, [], threading.Event()
    idle = leaving.connect()
    idle.get()
    clients = [in_background(work, number) for number in range(6)]
    try:
        services[0].wait_for(60)
        routed = staying
        assert retryd("drain", *leaving.process.args[1:]).returncode == 0
        assert not idle.is_silent(0.001) and idle.has_ended()
        services[0].close()
        services[1].wait_for(len(services[1].received) + 60)
        leaving.signal(signal.SIGTERM)
        assert leaving.wait() == 0
    finally:
        done.set()
    for client in clients:
        client.result()
    assert set(statuses) == {200}
    assert len(statuses) + 1 == sum(len(service.received) for service in services)


def test_what_the_drain_cuts_is_logged(start_sidecar, upstream, cleanup):
    gate = Gate()
    cleanup.callback(gate.release)
    upstream.plays(gate)
    sidecar = start_sidecar({"listen.drain_timeout": "50ms"})
    sidecar.connect().send_request("GET", "/slow")
    gate.wait_for()
    sidecar.signal(signal.SIGTERM)
    assert sidecar.wait() == 0
    assert [(line["path"], line["status"]) for line in parse_log(sidecar.stdout)] == [("/slow", 0)]


@pytest.mark.parametrize("second_signal", [False, True])
def test_as_pid_1_it_reloads_and_drains(start_observed, upstream, second_signal):
    """The kernel drops a signal for which PID 1 has no handler, even one that it raises itself."""
    gate = Gate()
    upstream.plays(gate.then(reply(200)))
    sidecar = start_observed(wrapper=as_pid_1())
    pid = wrapped_pid(sidecar)
    assert f"NSpid:\t{pid}\t1\n" in Path(f"/proc/{pid}/status").read_text()
    os.kill(pid, signal.SIGHUP)
    sidecar.admin.when("reloads_total", 1)
    client = sidecar.connect().send_request()
    gate.wait_for()
    os.kill(pid, signal.SIGTERM)
    sidecar.admin.when("draining", 1)
    if second_signal:
        os.kill(pid, signal.SIGINT)
        assert sidecar.wait() in (0, 1)
        gate.release()
    else:
        gate.release()
        assert client.read_response().status == 200
        assert sidecar.wait() == 0
