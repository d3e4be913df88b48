"""Waiting for a condition, never for a length of time."""

import time


def wait_for(condition, timeout=30.0, interval=0.02):
    """Call `condition` until it gives something truthy, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            name = getattr(condition, "__qualname__", condition)
            raise AssertionError(f"{name} still gave {value!r} after {timeout} s")
        time.sleep(interval)
    return value
