"""Other people's programs, as clients and as services."""

import os
import subprocess
from pathlib import Path

from . import addresses
from .waiting import PATIENCE, wait_until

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


def serve(cleanup, port, *command):
    """Runs a server until the test ends, and returns its address once it listens."""
    process = subprocess.Popen(list(map(str, command)), env=ENVIRONMENT, stdin=subprocess.DEVNULL)
    cleanup.callback(process.wait)
    cleanup.callback(process.terminate)
    address = ("127.0.0.1", port)
    wait_until(lambda: process.poll() is not None or addresses.accepts(address), command[0])
    assert process.poll() is None, f"{command[0]} exited"
    return address
