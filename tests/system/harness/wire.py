"""The parts of tests/support with which tests write and read raw HTTP."""

from support.messages import CHUNKED, LAST_CHUNK, chunk, field_block, to_bytes, to_pairs
from support.wire import Cut, Wire

__all__ = ["CHUNKED", "LAST_CHUNK", "Cut", "Wire", "chunk", "field_block", "to_bytes", "to_pairs"]
