"""Unusual ways for retryd to start, or to read its settings."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from support.waiting import wait_until


def pipe_writer(path):
    """The other end of a named pipe, once retryd reads it."""
    def opened():
        with contextlib.suppress(OSError):
            return os.fdopen(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "w")
    return wait_until(opened, "retryd to open its settings")


def as_pid_1():
    """A wrapper. The kernel drops the signals for which such a process has no handler."""
    wrapper = ["unshare", "--map-root-user", "--pid", "--mount-proc", "--kill-child"]
    if subprocess.run([*wrapper, "true"]).returncode:
        pytest.skip("this machine allows no PID namespace")
    return wrapper


def wrapped_pid(sidecar):
    """Of the retryd under as_pid_1(), as it is seen from outside."""
    parent = sidecar.process.pid
    return int(Path(f"/proc/{parent}/task/{parent}/children").read_text())
