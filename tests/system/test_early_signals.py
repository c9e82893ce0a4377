"""Signals that come while retryd is still starting."""

import os
import signal

import pytest

from harness import reply, wait_until
from harness.starting import as_pid_1, pipe_writer, wrapped_pid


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


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_does_not_wait_for_the_settings(start_sidecar, settings_pipe, number):
    sidecar = start_sidecar(args=["-c", settings_pipe], wait=False)
    with pipe_writer(settings_pipe):
        sidecar.signal(number)
        assert sidecar.wait() == 0


def test_nor_is_it_lost_on_pid_1(start_sidecar, settings_pipe):
    sidecar = start_sidecar(args=["-c", settings_pipe], wait=False, wrapper=as_pid_1())
    with pipe_writer(settings_pipe):
        os.kill(wrapped_pid(sidecar), signal.SIGTERM)
        assert sidecar.wait() == 0
