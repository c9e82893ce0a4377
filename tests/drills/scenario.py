"""What happens in one play: the traffic, the service and its faults. Times are in seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    kind: str  # error, slow, stall, or refuse (the port closes; work in hand is finished)
    start: float
    length: float
    share: float = 1  # of attempts, for error and slow
    latency: float = 0  # for slow
    status: int = 503  # for error

    @property
    def end(self):
        return self.start + self.length

    def covers(self, time):
        return self.start <= time < self.end


@dataclass(frozen=True)
class Scenario:
    rate: float
    duration: float
    faults: tuple
    post_share: float = 0
    latency: float = 0.005
    capacity: float = 0  # requests a second, first in, first out; 0 for no limit

    @property
    def fault_start(self):
        return min(fault.start for fault in self.faults)

    @property
    def fault_end(self):
        return max(fault.end for fault in self.faults)
