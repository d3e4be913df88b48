"""Who is in a group, told by file locks, which the system releases however a process ends.

The locks are SQLite's own, on an empty database for each group. They work wherever SQLite does,
and between threads too. Every member holds a shared lock, and the owner the one reserved lock.
"""

import hashlib
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from streamnb.log.interface import Interrupted
from streamnb.log.sqlite.errors import is_busy, translated

_PROBES = 3


class GroupLock:
    def __init__(self, log_path: Path, group: str) -> None:
        self._path = _lock_path(log_path, group)
        try:
            self._path.parent.mkdir(exist_ok=True)
        except OSError as error:
            raise Interrupted(f"Cannot create {self._path.parent}: {error.strerror}.") from error
        with translated(self._path):
            self._presence = _open(self._path)
            self._presence.execute("BEGIN")
            self._presence.execute("SELECT count(*) FROM sqlite_master").fetchall()
            self._ownership = _open(self._path)
            self._ownership.execute("PRAGMA journal_mode = OFF")
            self._ownership.execute("PRAGMA busy_timeout = 0")

    def try_to_own(self) -> bool:
        with translated(self._path):
            return self._ownership.in_transaction or _try(self._ownership, "BEGIN IMMEDIATE")

    def release(self) -> None:
        for connection in (self._ownership, self._presence):
            with suppress(sqlite3.Error):
                connection.close()


def has_members(log_path: Path, group: str) -> bool:
    path = _lock_path(log_path, group)
    if not path.exists():
        return False
    with translated(path), closing(_open(path)) as probe:
        probe.execute("PRAGMA journal_mode = OFF")
        probe.execute("PRAGMA busy_timeout = 0")
        for _ in range(_PROBES):  # The lock may be held, for a moment, by another probe.
            if _try(probe, "BEGIN EXCLUSIVE"):
                return False
            time.sleep(0.005)
    return True


def _lock_path(log_path: Path, group: str) -> Path:
    name = hashlib.sha256(group.encode()).hexdigest()[:32]
    return log_path.with_name(f"{log_path.name}-locks") / name


def _open(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, isolation_level=None, check_same_thread=False)


def _try(connection: sqlite3.Connection, begin: str) -> bool:
    try:
        connection.execute(begin)
    except sqlite3.Error as error:
        if is_busy(error):
            return False
        raise
    return True
