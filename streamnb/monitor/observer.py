"""The two threads that read a stream for the monitor, and an embedded log's file under them."""

import time
from pathlib import Path

from streamnb.log.address import SqliteAddress, parse_address
from streamnb.monitor.model_view import ModelView
from streamnb.monitor.watcher import Watcher
from streamnb.pipeline.stream import Stream

_GRACE_SECONDS = 10
_SECONDS_BETWEEN_SWEEPS = 2.0


class Observer:
    """An open file can still be read after it is deleted, so the threads would never notice."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.watcher, self.model = Watcher(stream), ModelView(stream)
        address = parse_address(stream.broker)
        self._path = address.path.resolve() if isinstance(address, SqliteAddress) else None
        self._identity: tuple[int, int] | None = None
        self.is_deleted, self._next_sweep = False, 0.0

    @property
    def problem(self) -> str | None:
        """Why the stream cannot be read, if it cannot."""
        if not self.is_deleted:
            return self.watcher.problem
        return (
            f"The log {self._path} has been deleted, and the figures are the last known. Restart "
            "the workers, which still have the deleted file open."
        )

    def start(self) -> None:
        self.watcher.start()
        self.model.start()

    def tend(self) -> None:
        self._watch_file()
        if self.watcher.has_caught_up and time.monotonic() > self._next_sweep:
            with self.watcher.lock:
                history, now = self.watcher.history, time.time()
                history.tenants.tend(self.model.forgotten, history.timeline.began or now, now)
            self._next_sweep = time.monotonic() + _SECONDS_BETWEEN_SWEEPS

    def _watch_file(self) -> None:
        """Notice that the file has gone, and start afresh once there is another."""
        if self._path is None:
            return
        identity = _identity_of(self._path)
        self._identity = self._identity or identity
        self.is_deleted = identity != self._identity
        if self.is_deleted and identity:
            self.stop()
            self.watcher, self.model = Watcher(self.stream), ModelView(self.stream)
            self._identity, self.is_deleted = identity, False
            self.start()

    def stop(self) -> None:
        self.watcher.stopping.set()
        self.model.stopping.set()
        self.watcher.join(_GRACE_SECONDS)  # It saves the history.
        self.model.join(2)


def _identity_of(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
