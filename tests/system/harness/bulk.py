"""Moving many bytes, and watching what they cost."""

import contextlib
import random
import time

from support.waiting import wait_until

from .sidecar import SANITIZED

BLOCK = random.Random(0).randbytes(1 << 20)


def noise(size):
    """Bytes in which a lost, repeated or misplaced piece shows."""
    return random.Random(size).randbytes(size)


class Flood:
    """Sends a block again and again, and counts."""

    def __init__(self, count, block=BLOCK):
        self.count, self.block, self.sent = count, block, 0

    def __call__(self, wire, _=None):
        while self.sent < self.count:
            wire.send(self.block)
            self.sent += 1

    def wait_until_held_up(self):
        def stands_still():
            before = self.sent
            time.sleep(0.2)
            return self.sent == before
        wait_until(stands_still, "back-pressure")
        assert self.sent < self.count, "everything was taken although nobody reads"


@contextlib.contextmanager
def memory_grows_less_than(limit, sidecar):
    before = sidecar.resident_bytes()
    yield
    # A sanitizer's own bookkeeping grows with every byte touched.
    assert SANITIZED or sidecar.peak_resident_bytes() - before < limit
