"""The rows of the benchmark's table."""

from dataclasses import dataclass, field, replace
from typing import Callable

from peers.http2 import Http2Job
from peers.job import Job

from . import http2, loads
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
BEST = "best peer"
TO_HTTP2 = Http2Job(settings=("upstream.protocol=http2",))


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    # A peer's figure over retryd's, at least.
    targets: dict = field(default_factory=lambda: {BEST: 1})
    job: Job = Job()
    load: Callable = loads.flood
    check: Callable = loads.check_job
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


@dataclass(frozen=True)
class Http2Workload(Workload):
    job: Job = TO_HTTP2
    load: Callable = http2.flood
    check: Callable = http2.check_job
    connections: int = 16
    streams: int = 16  # on each connection
    is_grpc: bool = False
    messages: int = 0  # that each open stream sends at once


LARGE = Job(large_bodies=True)
SMALL_GET = Workload("get", "1 KiB GET, 64 connections", {BEST: 1.15})
WORKLOADS = (
    SMALL_GET,
    Workload("256k", "256 KiB response", {BEST: 1.2}, LARGE, path="/files/medium",
             response_bytes=FILE_BYTES["medium"]),
    Workload("download", "100 MiB download", {BEST: 1.2}, LARGE, loads.transfers,
             path="/files/large", response_bytes=FILE_BYTES["large"],
             note="HAProxy splices large bodies, so it can cost less than the relay, which copies"),
    Workload("post", "8 KiB POST", {BEST: 1.05}, method="POST", path="/orders",
             body_bytes=8 << 10),
    Workload("put", "4 MiB PUT", {"nginx": 1.2}, LARGE, loads.transfers, method="PUT",
             body_bytes=4 << 20, to_sink=True,
             note="retryd and nginx hold the body for a retry; HAProxy splices it and cannot"),
    Workload("upload", "1 GiB streamed upload", job=Job(large_bodies=True, streamed_upload=True),
             load=loads.transfers, method="PUT", body_bytes=1 << 30, to_sink=True),
    Workload("connect", "a new connection for each request",
             fields=(*ORDINARY_FIELDS, "Connection: close"),
             note="the relay has no pool, so it also connects to the origin each time"),
    Workload("post-connect", "a new connection for each 8 KiB POST", method="POST", path="/orders",
             body_bytes=8 << 10, fields=(*ORDINARY_FIELDS, "Connection: close")),
    Workload("fields", "40 fields with 4 KiB of cookies", {BEST: 1.05}, fields=MANY_FIELDS),
    Workload("chunks", f"{CHUNKS} chunks of {CHUNK_BYTES} bytes", path="/chunks",
             load=loads.chunked_responses, to_sink=True),
    Workload("websocket", "WebSocket echo, each message", job=Job(websocket=True),
             load=loads.echoes, to_sink=True),
    Workload("tls-in", "TLS from clients", job=Job(client_tls=True), has_floor=False),
    Workload("tls-handshake", "a full TLS handshake for each request", job=Job(client_tls=True),
             load=loads.handshakes, has_floor=False),
    Workload("tls-resume", "a resumed TLS session for each request", job=Job(client_tls=True),
             fields=(*ORDINARY_FIELDS, "Connection: close"), has_floor=False),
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


def http2_rows(name, title, job, over_haproxy, note=""):
    return (
        Http2Workload(name, f"{title}, 1 KiB, 16 × 16", {"HAProxy": over_haproxy, "nghttpx": 1},
                      job, note=note),
        Http2Workload(f"{name}-single", f"{title}, 1 KiB, 1 × 1", job=job, connections=1,
                      streams=1),
        Http2Workload(f"{name}-256k", f"{title}, 256 KiB, 16 × 4", streams=4,
                      job=replace(job, large_bodies=True, large_http2_bodies=job.upstream_http2),
                      path="/files/medium", response_bytes=FILE_BYTES["medium"]),
    )


HTTP2_WORKLOADS = (
    *http2_rows("h2", "HTTP/2 to HTTP/2", TO_HTTP2, 1.5,
                note="connections × streams; nginx speaks HTTP/2 to a service only through "
                     "`grpc_pass`, with a connection for each request in flight, and nghttpx "
                     "has no retry policy"),
    *http2_rows("h2-h1", "HTTP/2 to HTTP/1.1", Http2Job(upstream_http2=False), 1.3),
    Http2Workload("grpc", "unary gRPC, 1 KiB each way, 16 × 16", {"HAProxy": 1.3, "nghttpx": 1},
                  path="/bench.Echo/Unary", fields=(*ORDINARY_FIELDS, *http2.CALL_FIELDS),
                  response_bytes=len(http2.CALL_BODY), is_grpc=True),
    *(Http2Workload(name, f"gRPC echo of 64 bytes, 1 × 16, {messages} at once, each message",
                    path="/bench.Echo/Stream", load=http2.echoes, check=loads.check_job,
                    to_sink=True, messages=messages)
      for name, messages in (("grpc-stream", 1), ("grpc-burst", 20))),
)
