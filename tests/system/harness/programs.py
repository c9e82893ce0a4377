"""Other people's programs, as clients and as services."""

import os
import subprocess
from pathlib import Path

from support.addresses import LOOPBACK
from support.process import Process
from support.waiting import PATIENCE

SCRIPTS = Path(__file__).resolve().parents[1] / "programs"
ENVIRONMENT = {
    "PATH": os.environ["PATH"] + ":/usr/sbin",
    "NODE_PATH": str(SCRIPTS.parents[2] / ".build/node/node_modules"),
    "PYTHONDONTWRITEBYTECODE": "1",
    "GIT_CONFIG_NOSYSTEM": "1",
}


def run(*command, **options):
    """Returns the program's output, and demands that it succeeds."""
    result = subprocess.run(list(map(str, command)), env=ENVIRONMENT, capture_output=True,
                            timeout=3 * PATIENCE, **options)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def serve(cleanup, port, *command, env=ENVIRONMENT, **options):
    """Runs a server until the test ends, and returns its address once it listens."""
    server = Process(command[0], command, env=env, **options)
    cleanup.callback(server.terminate)
    server.wait_until_listening((LOOPBACK, port))
    return LOOPBACK, port
