"""Waiting for what must happen, and doing things at the same time."""

import threading
import time
from concurrent.futures import Future

# Seconds. Only a failing test waits this long, so it can be generous to a loaded machine.
PATIENCE = 20


def wait_until(condition, what="the condition", patience=PATIENCE, interval=0.005):
    """Polls until condition() is true, and returns its value."""
    give_up = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < give_up, f"waited {patience} s in vain for {what}"
        time.sleep(interval)
    return value


def in_background(function, *args, **kwargs):
    """Calls function on a thread. The future's result() returns or raises what it did."""
    future = Future()

    def run():
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def in_parallel(count, function):
    """Returns [function(0), function(1), ...], all called at once."""
    futures = [in_background(function, index) for index in range(count)]
    return [future.result() for future in futures]
