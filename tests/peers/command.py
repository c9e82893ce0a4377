"""What the benchmark and the drills share as commands: options, tables and the way they end."""

import argparse
import os
import platform
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path


def some_of(choices):
    """An option's type: names with commas between them, giving the choices of those names."""
    by_name = {choice.name.lower(): choice for choice in choices}

    def parse(text):
        names = dict.fromkeys(text.lower().replace(",", " ").split())
        if not names or names.keys() - by_name.keys():
            raise argparse.ArgumentTypeError(f"choose from {', '.join(by_name)}")
        return [by_name[name] for name in names]
    return parse


def between(least, most, kind=float):
    def number(text):
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return kind(text)
    return number


def names(choices):
    return ", ".join(choice.name.lower() for choice in choices)


def print_row(cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(cells):
    print()
    print_row(cells)
    print_row(["---"] * len(cells))


def describe_machine(proxies):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    kernel = ".".join(platform.release().split(".")[:2])
    return (f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, Linux {kernel}; "
            + ", ".join(proxy.title() for proxy in proxies) + ".")


def run(main):
    """Exits with what `main` returns. SIGTERM unwinds like Ctrl-C, so no server is left behind."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        sys.exit(main())
    except (AssertionError, OSError, subprocess.CalledProcessError) as failure:
        sys.exit(f"failed: {failure}")
    except KeyboardInterrupt:
        sys.exit("interrupted")
