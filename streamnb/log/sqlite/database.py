"""Opening the file, and transactions on it."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from streamnb.log.interface import LogError
from streamnb.log.sqlite.errors import is_busy, not_a_log, translated
from streamnb.log.sqlite.schema import APPLICATION_ID, FORMAT_VERSION, SCHEMA

_IDLE_WAL_BYTES = 16 << 20


class Database:
    def __init__(self, path: Path, busy_seconds: float) -> None:
        self._busy_seconds = busy_seconds
        self.path = path.resolve()
        if not self.path.parent.is_dir():
            raise LogError(
                f"Cannot open the log {self.path}: there is no folder {self.path.parent}. "
                "Create it, or name another file."
            )
        self._lock = threading.RLock()
        with translated(self.path):
            self._sql = sqlite3.connect(
                self.path, timeout=busy_seconds, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._transaction("BEGIN IMMEDIATE")

    def revision(self) -> tuple[int, int]:
        """A cheap value that changes when any process writes."""
        with self._lock, translated(self.path):
            return self._sql.execute("PRAGMA data_version").fetchone()[0], self._sql.total_changes

    def close(self) -> None:
        with self._lock, suppress(sqlite3.Error):
            self._sql.close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._lock, translated(self.path):
            if self._sql.in_transaction:  # An override keeps its own open between calls.
                yield self._sql
                return
            try:
                self._sql.execute(begin)
                yield self._sql
                self._sql.commit()
            finally:
                self._sql.rollback()

    def _prepare(self) -> None:
        # Look before changing anything: the file may belong to another program.
        with self.reading():
            is_new = self._check_format()
        with translated(self.path):
            self._switch_to_wal()
            self._sql.execute("PRAGMA synchronous = FULL")
            self._sql.execute("PRAGMA foreign_keys = ON")
            self._sql.execute("PRAGMA secure_delete = FAST")  # Some builds rewrite freed pages.
            self._sql.execute(f"PRAGMA journal_size_limit = {_IDLE_WAL_BYTES}")
        if is_new:
            with self.writing() as sql:
                if self._check_format():  # Another process may have been quicker.
                    for statement in SCHEMA:
                        sql.execute(statement)

    def _check_format(self) -> bool:
        """Refuse a file that this release cannot use, and say whether it is still empty."""
        (application,) = self._sql.execute("PRAGMA application_id").fetchone()
        (version,) = self._sql.execute("PRAGMA user_version").fetchone()
        (tables,) = self._sql.execute("SELECT count(*) FROM sqlite_master").fetchone()
        if application == version == tables == 0:
            return True
        if application != APPLICATION_ID:
            raise not_a_log(self.path)
        if version > FORMAT_VERSION:
            raise LogError(
                f"The log {self.path} has format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade streamnb."
            )
        return False

    def _switch_to_wal(self) -> None:
        # SQLite does not wait for this lock, and services that start together compete for it.
        deadline = time.monotonic() + self._busy_seconds
        while True:
            try:
                self._sql.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.Error as error:
                if not is_busy(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
