"""A grpcio server that prints each call's number as the call begins to run.

It listens once a line comes on stdin, so that Python's start does not lengthen an outage, and
stops gracefully when stdin ends.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

from support.addresses import LOOPBACK

SERVICE, METHOD = "drill.Orders", "Place"
WORK_SECONDS = 0.05  # longer than the gap between calls, so that a stop always finds some running
THREADS, GRACE_SECONDS = 64, 2


def place(number, _context):
    os.write(sys.stdout.fileno(), number + b"\n")
    time.sleep(WORK_SECONDS)
    return number


def main(port):
    server = grpc.server(ThreadPoolExecutor(THREADS), [grpc.method_handlers_generic_handler(
        SERVICE, {METHOD: grpc.unary_unary_rpc_method_handler(place)})])
    if sys.stdin.readline():
        server.add_insecure_port(f"{LOOPBACK}:{port}")
        server.start()
        sys.stdin.read()
        server.stop(GRACE_SECONDS).wait()


if __name__ == "__main__":
    main(sys.argv[1])
