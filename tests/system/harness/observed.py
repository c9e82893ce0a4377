"""A sidecar as its operator sees it: admin port, access log and reloads."""

import collections
import contextlib
import json
import re
import signal
import threading

from support.client import Client
from support.waiting import in_background, wait_until

SAMPLE = re.compile(r"^retryd_(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Metrics:
    """One scrape. Names go without their prefix."""

    def __init__(self, page):
        self.page = page
        self.names = set(re.findall(r"^# TYPE retryd_(\w+)", page, re.MULTILINE))
        self.samples = [(name, dict(LABEL.findall(labels)), float(value))
                        for name, labels, value in SAMPLE.findall(page)]

    def sum(self, name, **wanted):
        assert name in self.names or name.rpartition("_")[0] in self.names, f"no metric {name}"
        return sum(value for each, labels, value in self.samples
                   if each == name and wanted.items() <= labels.items())

    def by(self, name, label):
        """The sums that are not zero, for each value of a label."""
        values = {labels[label] for each, labels, _ in self.samples if each == name}
        return {value: total for value in values if (total := self.sum(name, **{label: value}))}


class Admin:
    def __init__(self, address):
        self.address = address

    def request(self, method, target, *args):
        with Client(self.address) as client:
            return client.request(method, target, *args)

    def status(self, target):
        return self.request("GET", target).status

    def metrics(self):
        return Metrics(self.request("GET", "/metrics").body.decode())

    def when(self, name, value, **labels):
        """The first scrape in which a metric has that value."""
        def scrape():
            metrics = self.metrics()
            return metrics.sum(name, **labels) == value and metrics
        return wait_until(scrape, f"{name}{labels} to be {value}")


def parse_log(text):
    assert text == "" or text.endswith("\n"), f"torn line: {text[-200:]!r}"
    return [json.loads(line) for line in text.splitlines()]


def logged(sidecar, count):
    """The access log, once it has that many lines."""
    wait_until(lambda: sidecar.stdout.count("\n") >= count, f"{count} log lines")
    return parse_log(sidecar.stdout.rpartition("\n")[0] + "\n")


def reload(sidecar, ini=None):
    """Returns whether the reload took effect."""
    def counts():
        metrics = sidecar.admin.metrics()
        return metrics.sum("reloads_total"), metrics.sum("failed_reloads_total")
    good, bad = counts()
    if ini is not None:
        sidecar.ini.write_text(ini)
    sidecar.signal(signal.SIGHUP)
    wait_until(lambda: counts() != (good, bad), "the reload")
    return counts()[0] > good


@contextlib.contextmanager
def steady_load(sidecar, clients=4, most_each=20000):
    """Keep-alive clients PUT to an echoing upstream until the block ends. Yields their statuses."""
    statuses = collections.deque()
    done = threading.Event()

    def run(number):
        with sidecar.connect() as client:
            for turn in range(most_each):
                body = f"{number}-{turn}".encode()
                response = client.put("/load", body)
                assert response.body == body, response
                statuses.append(response.status)
                if done.wait(0.002):
                    return

    futures = [in_background(run, number) for number in range(clients)]
    try:
        yield statuses
    finally:
        done.set()
        for future in futures:
            future.result()
