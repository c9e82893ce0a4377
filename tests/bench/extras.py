"""The smaller tables: workers, memory, growth, and the time that commands take."""

import signal
import statistics
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Callable

from peers.command import print_heading, print_row
from peers.job import Job
from peers.server import pinned, serving
from support.addresses import reserved_port
from support.process import Failure

from . import growth, wire
from .rounds import against_cells, against_headings, count_of_rounds, figure, in_rounds
from .turns import take_turns
from .workloads import SMALL_GET

IDLE_CLIENTS = 5000
REPEATS = 9
SCENARIOS = ("flaky", "outage", "blip", "restart", "overload", "tail", "herd", "contention")


def only_retryd(proxies):
    return [proxy for proxy in proxies if proxy.is_retryd]


def print_titles(title, proxies, options):
    print_heading([title, *(proxy.name for proxy in proxies), *against_headings(options)])


def print_medians(title, proxies, samples, form=figure):
    print_row([title, *(form(statistics.median(samples[proxy.name])) if proxy.name in samples
                        else "" for proxy in proxies), *against_cells(samples)])


def print_workers(rig, proxies, options):
    if retryds := only_retryd(proxies):
        print_titles("workers, free to use both cores: µs of CPU for each 1 KiB GET", retryds,
                     options)
        for count in 1, 2:
            workload = replace(SMALL_GET, job=Job(settings=(f"listen.workers={count}",)))
            rounds = take_turns(rig, workload, retryds, options, rig.cores)
            print_medians(count, retryds, {name: [turn["cpu"] for turn in turns]
                                           for name, turns in rounds.items()})


def print_growth(rig, proxies, options):
    if retryds := only_retryd(proxies):
        growth.print_table(rig, retryds, options)


def idle_mib(rig, proxy, job):
    with rig.running(proxy, job) as server:
        rig.fetch(server.port, "/", job.client_tls)
        return server.exact_resident_bytes() / (1 << 20)


def kib_for_each_idle_client(rig, proxy):
    with rig.running(proxy, Job()) as server, ExitStack() as stack:
        rig.fetch(server.port, "/")
        before = server.exact_resident_bytes()
        for _ in range(IDLE_CLIENTS):
            wire.exchange(stack.enter_context(wire.connect(server.port)),
                          wire.request_head("GET", "/", SMALL_GET.fields))
        return (server.exact_resident_bytes() - before) / IDLE_CLIENTS / 1024


def print_memory(rig, proxies, options):
    rows = {
        "idle after one request, MiB": lambda proxy: idle_mib(rig, proxy, Job()),
        "the same with TLS on both sides, MiB":
            lambda proxy: idle_mib(rig, proxy, Job(client_tls=True, upstream_tls=True)),
        f"each of {IDLE_CLIENTS:,} idle clients, KiB":
            lambda proxy: kib_for_each_idle_client(rig, proxy),
    }
    print_titles("resident memory", proxies, options)
    for title, measure in rows.items():
        samples = in_rounds(count_of_rounds(options, 1), proxies, measure)
        print_medians(title, proxies, samples, "{:.2f}".format)


def start_seconds(rig, proxy):
    with reserved_port() as port:
        proxy.configure(Job(), rig.folder, port, rig.port)
        command, start = proxy.command(proxy.run_arguments, Job()), time.perf_counter()
        with serving(proxy.name, command, rig.folder, port, rig.cores[1:]):
            rig.fetch(port, "/")
            return time.perf_counter() - start


def command_seconds(rig, proxy, arguments):
    with reserved_port() as port:
        proxy.configure(Job(), rig.folder, port, rig.port)
        command, start = proxy.command(arguments, Job()), time.perf_counter()
        subprocess.run(pinned(command, rig.cores[1:]), cwd=rig.folder, check=True,
                       capture_output=True)
        return time.perf_counter() - start


def reload_seconds(rig, retryd):
    with rig.running(retryd, Job()) as server:
        settings = server.folder / "retryd.ini"
        settings.write_text(settings.read_text().replace("x_forwarded = on", "x_forwarded = off"))
        start = time.perf_counter()
        server.process.send_signal(signal.SIGHUP)
        while rig.fetch(server.port, "/forwarded").strip():
            if time.perf_counter() > start + 10:
                raise Failure("retryd did not reload")
        return time.perf_counter() - start


def print_times(rig, proxies, options):
    def row(title, measure, measured, repeats=REPEATS):
        samples = in_rounds(count_of_rounds(options, repeats), measured, measure)
        print_medians(title, proxies, samples, lambda seconds: figure(1000 * seconds))

    print_titles("milliseconds", proxies, options)
    row("from start to the first response", lambda proxy: start_seconds(rig, proxy), proxies)
    row("checking the settings", lambda proxy: command_seconds(rig, proxy, proxy.check_arguments),
        proxies)
    if retryd := only_retryd(proxies):
        row("from SIGHUP to a response under the new settings",
            lambda proxy: reload_seconds(rig, proxy), retryd)
        for name in SCENARIOS:
            row(f"`retryd simulate {name}`",
                lambda proxy: command_seconds(rig, proxy, f"simulate {name}"), retryd, repeats=3)


@dataclass(frozen=True)
class Extra:
    name: str
    print_table: Callable


EXTRAS = (Extra("workers", print_workers), Extra("memory", print_memory),
          Extra("times", print_times), Extra("growth", print_growth))
