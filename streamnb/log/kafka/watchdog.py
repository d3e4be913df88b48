"""Time limits for calls that have none."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from streamnb.background import in_background

T = TypeVar("T")


def within(seconds: float, call: Callable[[], T]) -> T:
    """Return the result of `call`, or raise TimeoutError and leave it running in its thread."""
    return in_background("kafka-call", call).result(seconds)


def waits(timeout: float) -> Iterator[float]:
    """Yield the seconds that are left, again and again. The last value is always 0."""
    deadline = time.monotonic() + timeout
    while (seconds := deadline - time.monotonic()) > 0:
        yield seconds
    yield 0.0


class StallDetector:
    """Finds that a value that should keep changing has not changed for too long.

    A long gap between two checks counts as one second, because the process was frozen or busy
    and could not have received an answer.
    """

    _LONGEST_STEP = 1.0

    def __init__(self, seconds: float) -> None:
        self._limit = seconds
        self._value: object = None
        self._seconds = 0.0
        self._checked_at = time.monotonic()

    def check(self, value: object) -> None:
        if self.is_stalled(value):
            raise TimeoutError

    def is_stalled(self, value: object) -> bool:
        now = time.monotonic()
        step = min(now - self._checked_at, self._LONGEST_STEP)
        self._seconds = self._seconds + step if value == self._value else 0.0
        self._value, self._checked_at = value, now
        return self._seconds > self._limit
