"""The rows of the benchmark's table."""

from dataclasses import dataclass
from typing import Callable

from peers.job import Job

from . import loads
from .rig import FILE_BYTES
from .wire import CHUNK_BYTES, CHUNKS

ORDINARY_FIELDS = (
    "User-Agent: orders-service/4.2 (linux; amd64)",
    "Accept: application/json",
    "Accept-Encoding: gzip, deflate",
    "Authorization: Bearer " + "t" * 64,
    "X-Request-Id: 7d0c2f6e-51b4-4a39-9c1e-0b8f3a6d2e47",
    "Traceparent: 00-5b8aa5a2d2c872e8321cf37308d69df2-051581bf3cb55c13-01",
)
COOKIES = "Cookie: " + "; ".join(f"cookie{n:02}={'c' * 117}" for n in range(32))
# With Host, which the client adds, these are 40.
MANY_FIELDS = (*ORDINARY_FIELDS, COOKIES, *(f"X-Context-{n}: value-{n:014}" for n in range(32)))


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    target: float = 1.0  # the better peer's figure over retryd's, at least
    job: Job = Job()
    load: Callable = loads.flood
    connections: int = 64
    method: str = "GET"
    path: str = "/items/42"
    fields: tuple = ORDINARY_FIELDS
    body_bytes: int = 0
    response_bytes: int = 1024
    success_share: float = 1.0  # of the origin's answers
    to_sink: bool = False
    has_floor: bool = True  # false where copying bytes is not the job
    note: str = ""


LARGE = Job(large_bodies=True)
SMALL_GET = Workload("get", "1 KiB GET, 64 connections", 1.2)
WORKLOADS = (
    SMALL_GET,
    Workload("256k", "256 KiB response", 1.2, LARGE, path="/files/medium",
             response_bytes=FILE_BYTES["medium"]),
    Workload("download", "100 MiB download", 1.2, LARGE, loads.transfers, path="/files/large",
             response_bytes=FILE_BYTES["large"],
             note="HAProxy splices large bodies, so it can cost less than the relay, which copies"),
    Workload("post", "8 KiB POST", method="POST", path="/orders", body_bytes=8 << 10),
    Workload("put", "4 MiB PUT", job=LARGE, load=loads.transfers, method="PUT",
             body_bytes=4 << 20, to_sink=True,
             note="retryd and nginx hold the body for a retry; HAProxy splices it and cannot"),
    Workload("upload", "1 GiB streamed upload", job=Job(large_bodies=True, streamed_upload=True),
             load=loads.transfers, method="PUT", body_bytes=1 << 30, to_sink=True),
    Workload("connect", "a new connection for each request",
             fields=(*ORDINARY_FIELDS, "Connection: close"),
             note="the relay has no pool, so it also connects to the origin each time"),
    Workload("post-connect", "a new connection for each 8 KiB POST", method="POST", path="/orders",
             body_bytes=8 << 10, fields=(*ORDINARY_FIELDS, "Connection: close")),
    Workload("fields", "40 fields with 4 KiB of cookies", fields=MANY_FIELDS),
    Workload("chunks", f"{CHUNKS} chunks of {CHUNK_BYTES} bytes", path="/chunks",
             load=loads.chunked_responses, to_sink=True),
    Workload("websocket", "WebSocket echo, each message", job=Job(websocket=True),
             load=loads.echoes, to_sink=True),
    Workload("tls-in", "TLS from clients", job=Job(client_tls=True), has_floor=False),
    Workload("tls-out", "TLS to the upstream", job=Job(upstream_tls=True), has_floor=False),
    Workload("retries", "10% of attempts fail and are retried", path="/flaky", success_share=0.9,
             job=Job(attempts=10, settings=("backoff.base=1ms", "backoff.min=0ms")),
             has_floor=False,
             note="all may make 10 attempts, so that no request fails; nginx and HAProxy have no "
                  "backoff or budget, and retryd's backoff starts at 1 ms"),
    Workload("log", "full access log", job=Job(access_log=True), has_floor=False,
             note="a JSON line for each request, to a file; nginx buffers its lines"),
    Workload("routes", "100 routes", job=Job(routes=100), path="/api/r73/items/42",
             has_floor=False),
    Workload("latency", "1 connection: added latency", load=loads.added_latency),
    Workload("5000", "5,000 connections", connections=5000),
)
