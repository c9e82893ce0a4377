"""Signals that come while retryd is still starting."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from harness import reply, wait_until
from harness.dns import SILENCE, NameServer, private_resolver
from harness.starting import as_pid_1, pipe_writer

STOPS = pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])


@pytest.fixture
def settings_pipe(tmp_path):
    os.mkfifo(tmp_path / "retryd.ini")
    return tmp_path / "retryd.ini"


def test_sighup_reloads_once_it_has_started(start_sidecar, upstream, settings_pipe):
    upstream.plays(reply(503))
    sidecar = start_sidecar(args=["-c", settings_pipe], wait=False)
    with pipe_writer(settings_pipe) as pipe:
        settings_pipe.unlink()
        settings_pipe.write_text("[retry]\nmax_attempts = 2\n")
        sidecar.signal(signal.SIGHUP)
        pipe.write("[retry]\nmax_attempts = 1\n")
    sidecar.wait_for_stderr("reloaded the settings")
    wait_until(lambda: sidecar.get().attempts == 2, "two attempts")


@STOPS
def test_a_stop_does_not_wait_for_the_settings(start_sidecar, settings_pipe, number):
    sidecar = start_sidecar(args=["-c", settings_pipe], wait=False)
    with pipe_writer(settings_pipe):
        sidecar.signal(number)
        assert sidecar.wait() == 0


def test_nor_is_it_lost_on_pid_1(start_sidecar, settings_pipe):
    sidecar = start_sidecar(args=["-c", settings_pipe], wait=False, wrapper=as_pid_1())
    with pipe_writer(settings_pipe):
        parent = sidecar.process.pid
        os.kill(int(Path(f"/proc/{parent}/task/{parent}/children").read_text()), signal.SIGTERM)
        assert sidecar.wait() == 0


@STOPS
def test_a_stop_serves_those_who_have_connected_and_waits_for_no_name(start_sidecar, cleanup,
                                                                      tmp_path, number):
    dns = cleanup.enter_context(contextlib.closing(NameServer()))
    dns.faults["slow.test"] = SILENCE
    (tmp_path / "resolv.conf").write_text(dns.line + "search .\noptions timeout:30\n")
    (tmp_path / "hosts").write_text("")
    sidecar = start_sidecar(
        ini="[upstream slow]\nurl = http://slow.test\nconnect_timeout = 60s\n"
            "[route slow]\npath = /slow\nupstream = slow\n",
        wrapper=private_resolver(tmp_path), wait=False)
    wait_until(lambda: dns.questions, "a look-up")
    client = sidecar.connect().send_request("POST")
    assert "listening on" not in sidecar.stderr
    sidecar.signal(number)
    assert client.read_response().status == 200
    client.close()
    assert sidecar.wait() == 0
