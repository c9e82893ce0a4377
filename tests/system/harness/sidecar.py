"""The retryd binary under test, as a process."""

import os
import re
import signal
import subprocess
from pathlib import Path

from support import addresses
from support.client import Client, Requester
from support.process import Process
from support.waiting import PATIENCE

SOURCE_ROOT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("RETRYD", SOURCE_ROOT / ".build/strict/retryd")).resolve()
WORKERS = int(os.environ.get("RETRYD_TEST_WORKERS", "1"))
SANITIZED = bool(re.search(rb"__[at]san_init", BINARY.read_bytes()))
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")


def environment(extra=None):
    """The tests' own, less whatever retryd would take for a setting."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("RETRYD")}
    return {**inherited, **(extra or {})}


def run_to_completion(*args, env=None, **options):
    result = subprocess.run([BINARY, *map(str, args)], env=environment(env), capture_output=True,
                            text=True, timeout=3 * PATIENCE, **options)
    assert result.returncode >= 0 and not SANITIZER_REPORT.search(result.stderr), result.stderr
    return result


class Sidecar(Process, Requester):
    """get, post, put and request each use a new connection; connect gives one to keep."""

    def __init__(self, command, env, address, folder, **popen_options):
        self.address = address
        self.url = addresses.url_of(address)
        self.ini = folder / "retryd.ini"
        self.tls = None  # the ssl.SSLContext with which to connect
        self._clients = []
        self._exit_was_seen = self._was_told_to_stop = False
        super().__init__("retryd", command, folder, env=environment(env), **popen_options)

    @property
    def port(self):
        return self.address[1]

    def connect(self, **options):
        client = Client(self.address, **{"tls": self.tls, **options})
        self._clients.append(client)
        return client

    def request(self, *args, **kwargs):
        with Client(self.address, self.tls) as client:
            return client.request(*args, **kwargs)

    def accepts(self):
        return addresses.accepts(self.address)

    def signal(self, number):
        self._was_told_to_stop |= number in (signal.SIGTERM, signal.SIGINT)
        self.process.send_signal(number)

    def wait(self):
        """Returns the exit status, which is then the test's to judge."""
        status = self.process.wait(PATIENCE)
        self._exit_was_seen = True
        return status

    def stop(self):
        """Demands exit 0 on SIGTERM, and no sanitizer report."""
        for client in self._clients:
            if client.socket.fileno() >= 0:
                client.reset()
        try:
            if not self._exit_was_seen:
                if not self._was_told_to_stop:
                    self.check_running()
                    self.signal(signal.SIGTERM)
                assert self.wait() == 0, f"exit {self.process.returncode}: {self.stderr}"
        finally:
            self.kill()
        assert not SANITIZER_REPORT.search(self.stderr), self.stderr
