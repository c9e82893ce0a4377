"""The table of retryd's CPU time and memory for each job at a size, and 10 and 100 times that."""

import statistics

from peers.command import print_heading, print_row

from . import growth_jobs as jobs
from .rounds import against_cells, against_headings, count_of_rounds, in_rounds
from .trial import Trial

ROUNDS = 3
JOBS = [("a PUT, by KiB of body", jobs.body, 200),
        ("the same in chunks of 1 KiB", jobs.chunked_body, 200),
        ("a GET, by fields", jobs.fields, 20),
        ("starting, by routes", jobs.routes_loaded, 100),
        ("a GET, by routes", jobs.routes_matched, 100),
        ("starting, by named upstreams", jobs.upstreams_loaded, 100),
        ("a reload, by named upstreams", jobs.upstreams_reloaded, 100),
        ("the traffic thread's part of that", jobs.reload_pause, 100),
        ("a scrape, by named upstreams in use", jobs.scrape_pause, 10),
        ("the traffic thread's part of starting, by host names", jobs.names, 10),
        ("a GET, by addresses of one name", jobs.addresses, 2),
        ("a restart, by requests that wait", jobs.waiting_requests, 50),
        ("a restart, by HTTP/2 streams that wait", jobs.waiting_streams, 100),
        ("a download that is cut halfway, by MiB", jobs.resumed_download, 10),
        ("`retryd simulate restart`, by endpoints", jobs.simulated_endpoints, 2)]


def cells(rig, retryds, options, job, size):
    def once(retryd):
        with Trial(rig, retryd) as trial:
            return job(trial, size)

    def describe(costs):
        seconds, memory = zip(*costs)
        time = f"{float(f'{statistics.median(seconds) * 1000:.3g}'):,g} ms"
        return time if None in memory else f"{time}, {statistics.median(memory) / 2**20:.1f} MiB"

    results = in_rounds(count_of_rounds(options, ROUNDS), retryds, once)
    cpu = {name: [seconds for seconds, _ in costs] for name, costs in results.items()}
    return [*map(describe, results.values()), *against_cells(cpu)]


def print_table(rig, retryds, options):
    print_heading(["growth of CPU time and memory", "size", *(each.name for each in retryds),
                   *against_headings(options)])
    for title, job, usual in JOBS:
        for size in usual, 10 * usual, 100 * usual:
            print_row([title, f"{size:,}", *cells(rig, retryds, options, job, size)])
