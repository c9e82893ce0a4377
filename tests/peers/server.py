"""Servers on loopback, each in a folder of its own and on chosen cores."""

import os
from contextlib import contextmanager

from support.addresses import LOOPBACK
from support.process import Process

START_SECONDS = 30


def pinned(command, cores):
    return ["taskset", "-c", ",".join(map(str, cores)), *command] if cores else command


@contextmanager
def serving(name, command, folder, port, cores=None):
    """Gives a Process that listens on its `port`."""
    # Caddy keeps state under the home folder, and RETRYD_ variables would change the job.
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    with Process(name, pinned(command, cores), folder, cwd=folder, env=environment) as server:
        server.port = port
        # The benchmark times this wait.
        server.wait_until_listening((LOOPBACK, port), patience=START_SECONDS, interval=0.0002)
        yield server
