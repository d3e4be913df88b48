"""Time limits for calls that have none."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def within(seconds: float, call: Callable[[], T]) -> T:
    """Return what `call` does, or raise TimeoutError and leave it to a thread that nobody joins."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="streamnb-kafka-call", daemon=True).start()
    return outcome.result(seconds)


class Silence:
    """Tells when a value that should keep changing has stood still for too long.

    Only time spent watching counts. A process that was frozen or busy has not been listening.
    """

    _LONGEST_STEP = 1.0

    def __init__(self, seconds: float) -> None:
        self._limit = seconds
        self._value: object = None
        self._seconds = 0.0
        self._checked_at = time.monotonic()

    def check(self, value: object) -> None:
        now = time.monotonic()
        step = min(now - self._checked_at, self._LONGEST_STEP)
        self._seconds = self._seconds + step if value == self._value else 0.0
        self._value, self._checked_at = value, now
        if self._seconds > self._limit:
            raise TimeoutError
