"""What system tests are written with. The fixtures are in conftest.py."""

from support import addresses
from support.client import Client
from support.messages import Request, Response, request_bytes
from support.waiting import PATIENCE, in_background, in_parallel, wait_until

from .sidecar import BINARY, SANITIZED, SOURCE_ROOT, WORKERS, Sidecar
from .steps import (Gate, chunked, close, early, echo, pause, raw, reply, reset, response_bytes,
                    sequence, stall, unfinished)
from .upstream import Upstream
from .wire import CHUNKED, LAST_CHUNK, Cut, Wire, chunk

KIB = 1024
MIB = 1024 * KIB

__all__ = [
    "BINARY", "CHUNKED", "KIB", "LAST_CHUNK", "MIB", "PATIENCE", "SANITIZED", "SOURCE_ROOT",
    "WORKERS", "Client", "Cut", "Gate", "Request", "Response", "Sidecar", "Upstream", "Wire",
    "addresses", "chunk", "chunked", "close", "early", "echo", "in_background", "in_parallel",
    "pause", "raw", "reply", "request_bytes", "reset", "response_bytes", "sequence", "stall",
    "unfinished", "wait_until",
]
