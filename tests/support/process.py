"""A child process: its output, its end, and what it uses."""

import os
import re
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from . import addresses
from .waiting import PATIENCE, wait_until


class Failure(AssertionError):
    """The run cannot give a true result."""


class Process:
    """Killed at the end of a `with` block. Its output goes to files in `folder`, if there is one.

    Other keywords go to subprocess.Popen.
    """

    def __init__(self, name, command, folder=None, **options):
        self.name, self.folder = name, folder and Path(folder)
        with ExitStack() as files:
            streams = {stream: files.enter_context(self.path_of(stream).open("wb"))
                       for stream in ("stdout", "stderr") if folder}
            self.process = subprocess.Popen(list(map(str, command)),
                                            **{"stdin": subprocess.DEVNULL, **streams, **options})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def path_of(self, stream):
        return self.folder / f"{self.name}.{stream}"

    @property
    def stdout(self):
        return self.path_of("stdout").read_text(errors="replace")

    @property
    def stderr(self):
        return self.path_of("stderr").read_text(errors="replace")

    def is_running(self):
        return self.process.poll() is None

    def check_running(self):
        if not self.is_running():
            raise Failure(f"{self.name} ended with status {self.process.returncode}\n"
                          + (self.stderr if self.folder else ""))

    def wait_until_listening(self, address, **options):
        """Takes the options of wait_until."""
        def listens():
            self.check_running()
            return addresses.accepts(address)
        wait_until(listens, f"{self.name} to listen", **options)

    def wait_for_stderr(self, text, count=1):
        def said():
            if not self.is_running() and self.stderr.count(text) < count:
                self.check_running()
            return self.stderr.count(text) >= count
        wait_until(said, f"{text!r} on stderr")

    def terminate(self):
        """Gives it time to end children of its own."""
        with self:
            self.process.terminate()
            self.process.wait(PATIENCE)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def cpu_seconds(self):
        """User and system time of all threads, from the scheduler's nanosecond count."""
        process_clock = (~self.process.pid << 3) | 2  # what clock_getcpuclockid(3) gives
        return time.clock_gettime(process_clock)

    def resident_bytes(self):
        """From the kernel's running count, as the peak is."""
        return self._memory("status", "VmRSS")

    def peak_resident_bytes(self):
        return self._memory("status", "VmHWM")

    def exact_resident_bytes(self):
        """From the page tables, which takes longer."""
        return self._memory("smaps_rollup", "Rss")

    def _memory(self, file, name):
        text = Path(f"/proc/{self.process.pid}/{file}").read_text()
        return int(re.search(rf"^{name}:\s*(\d+) kB", text, re.MULTILINE)[1]) * 1024
