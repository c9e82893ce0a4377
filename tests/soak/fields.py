"""HTTP/2's blocks of fields, fast enough for a million requests."""

import ctypes
import functools
import tempfile
import weakref
from pathlib import Path

from harness.preloading import build_library
from support.messages import Malformed

NGHTTP2 = ctypes.CDLL("libnghttp2.so.14", ctypes.RTLD_GLOBAL)
OUT = ctypes.create_string_buffer(4096)


@functools.cache
def decoding_function():
    with tempfile.TemporaryDirectory() as folder:
        library = ctypes.CDLL(build_library(Path(__file__).with_suffix(".c"), Path(folder)))
    library.decode.restype = ctypes.c_ssize_t
    library.decode.argtypes = [ctypes.c_void_p, *[ctypes.c_char_p, ctypes.c_size_t] * 2]
    return library.decode


def encode(fields):
    """Names and values are bytes, and under 127 of them."""
    return b"".join([b"\0%c%b%c%b" % (len(name), name, len(value), value)
                     for name, value in fields])


class Decoder:
    def __init__(self):
        self._inflater = ctypes.c_void_p()
        assert NGHTTP2.nghttp2_hd_inflate_new(ctypes.byref(self._inflater)) == 0
        weakref.finalize(self, NGHTTP2.nghttp2_hd_inflate_del, self._inflater)

    def decode(self, block):
        length = decoding_function()(self._inflater, block, len(block), OUT, len(OUT))
        if length < 0:
            raise Malformed("a block of fields does not decode")
        words = iter(OUT[:length].decode("latin-1").split("\0"))
        return list(zip(words, words))
