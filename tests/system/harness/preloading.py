"""Libraries that are loaded into retryd ahead of the C library."""

import os
import subprocess
from pathlib import Path


def build_library(source, folder):
    library = folder / f"{source.stem}.so"
    subprocess.run(["gcc", "-std=c23", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source],
                   check=True)
    return library


def preloading(library, tsan_options=""):
    """The environment for it. AddressSanitizer would otherwise insist on coming first."""
    options = {"ASAN_OPTIONS": "verify_asan_link_order=0", "TSAN_OPTIONS": tsan_options}
    return {"LD_PRELOAD": str(library),
            **{name: f"{os.environ.get(name, '')}:{added}" for name, added in options.items()}}


def faking_time():
    """The environment that loads libfaketime, to which its FAKETIME variables are added."""
    return preloading(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")))
