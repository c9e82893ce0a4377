"""How late a busy machine makes the soak itself, and retryd. Only that excuses a late answer."""

import asyncio
import collections
import contextlib
import os
import time
from pathlib import Path

TICK = 0.02
KEPT_TICKS = 3000
TAKING_IN = 0.1  # how long after it is sent a request may still be waiting for retryd's thread


def stolen_seconds():
    """For each core, how long the host of a virtual machine has kept it from running."""
    rows = map(str.split, Path("/proc/stat").read_text().splitlines()[1:])
    return [int(row[8]) / os.sysconf("SC_CLK_TCK") for row in rows if row[0].startswith("cpu")]


class Lateness:
    """`sidecars()` gives the processes that serve now."""

    def __init__(self, sidecars):
        self._sidecars = sidecars
        self._ticks = collections.deque(maxlen=KEPT_TICKS)
        self._waited, self._stolen, self._at = {}, stolen_seconds(), time.monotonic()
        self._tick()

    def excuse(self, sent_at, due_at):
        """Seconds. The soak may be a turn of its loop late at each end, and so may retryd."""
        self._sample()
        ticks = [tick for tick in self._ticks if tick[1] > sent_at]
        return (2 * max(ended - began - TICK for began, ended, _ in [*ticks, (0, TICK, 0)])
                + sum(waited for began, ended, waited in ticks
                      if began < sent_at + TAKING_IN or ended > due_at))

    def _tick(self):
        self._sample()
        asyncio.get_running_loop().call_later(TICK, self._tick)

    def _sample(self):
        """Notes the longest wait of a thread of retryd for a core, or of a core for its host."""
        waited = {}
        for sidecar in self._sidecars():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                for thread in Path(f"/proc/{sidecar.process.pid}/task").iterdir():
                    waited[thread.name] = int((thread / "schedstat").read_bytes().split()[1]) / 1e9
        longest = max((total - self._waited.get(thread, total) for thread, total in waited.items()),
                      default=0)
        stolen = stolen_seconds()
        longest = max(longest, *(now - before for now, before in zip(stolen, self._stolen)))
        began, self._at, self._waited, self._stolen = self._at, time.monotonic(), waited, stolen
        self._ticks.append((began, self._at, longest))
