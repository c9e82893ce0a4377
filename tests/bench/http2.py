"""Loads a proxy with HTTP/2 requests or gRPC calls, and checks what comes back."""

import re
import subprocess

from support import http2
from support.addresses import LOOPBACK
from support.process import Failure
from support.waiting import PATIENCE

from . import loads, wire

CALL_BODY = http2.grpc_message(b"x" * 1024)
CALL_FIELDS = tuple(f"{name}: {value}" for name, value in http2.GRPC.items())
SMALL_MESSAGE = http2.grpc_message(b"m" * 64)
SUMMARY = re.compile(r"(?P<rate>[\d.]+) req/s.* (?P<whole>\d+) succeeded.* (?P<good>\d+) 2xx"
                     r".*\((?P<bytes>\d+)\) data", re.DOTALL)


def check_job(_rig, workload, server):
    """Before anything is timed, what h2load cannot see: content, trailers and the other leg."""
    with http2.Client((LOOPBACK, server.port)) as client:
        if workload.is_grpc:
            response = client.request("POST", workload.path, CALL_BODY, http2.GRPC)
            is_right = (response.body, response.grpc_status) == (CALL_BODY, 0)
        else:
            response = client.request("GET", workload.path)
            is_right = response.body == b"x" * workload.response_bytes
        if not is_right:
            raise Failure(f"{server.name} gave {response}")
        forwarded = wire.checked(client.request("GET", "/forwarded")).body.decode()
    if forwarded != "127.0.0.1 http":
        raise Failure(f"{server.name} sent X-Forwarded-For and -Proto as '{forwarded}'")


def send(rig, workload, server, count):
    """Returns requests a second. Each must reach the origin once, and its answer come whole."""
    command = ["h2load", f"-n{count}", f"-c{workload.connections}", f"-m{workload.streams}",
               f"-N{PATIENCE}", *(f"-H{field}" for field in workload.fields),
               f"http://{LOOPBACK}:{server.port}{workload.path}"]
    if workload.is_grpc:
        (rig.folder / "call").write_bytes(CALL_BODY)
        command.append("--data=call")
    before = rig.origin_requests()
    output = subprocess.check_output(command, cwd=rig.folder, text=True)
    attempts, seen = rig.origin_requests() - before - 1, SUMMARY.search(output)
    if not seen or (attempts, *map(int, seen.group("whole", "good", "bytes"))) != (
            count, count, count, count * workload.response_bytes):
        raise Failure(f"the origin saw {attempts} of {count} requests, and h2load:\n{output}")
    return float(seen["rate"])


def flood(rig, workload, server, seconds):
    """A short run warms the proxy up, and tells how many requests fill the turn."""
    least = max(200, 4 * workload.connections * workload.streams)
    count = max(least, round(send(rig, workload, server, least) * seconds))
    cpu = server.cpu_seconds()
    send(rig, workload, server, count)
    return {"cpu": (server.cpu_seconds() - cpu) / count * 1e6}


def echoes(_rig, workload, server, seconds):
    """CPU for each message there and back, when all streams send some and then wait for them."""
    with http2.Client((LOOPBACK, server.port),
                      settings={http2.INITIAL_WINDOW: http2.LARGEST}) as client:
        streams = [client.start_call(workload.path, None, end=False, reads=False)
                   for _ in range(workload.streams)]
        frames = b"".join(http2.frame(http2.Frame.DATA, 0, stream.id, SMALL_MESSAGE)
                          for stream in streams) * workload.messages
        echo = SMALL_MESSAGE * workload.messages

        def step():
            client.send(frames)
            for stream in streams:
                if stream.read_body(len(echo)) != echo:
                    raise Failure("a message came back changed")
                stream.message.body.clear()

        return {"cpu": loads.cpu_of_each(step, server, seconds) / len(streams) / workload.messages}
