"""One partition's cases, in a SQLite file that is only ever a copy of the state topic."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import msgspec

from streamnb.log import NO_TOPIC_IDS, Interrupted
from streamnb.pipeline.join.state import Case, Changes, Progress, Timeline

_VERSION = 1
_SETTINGS = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA cache_size = -16384;
PRAGMA wal_autocheckpoint = 32768;
BEGIN EXCLUSIVE;
COMMIT;
"""
# `position` is an offset of the state topic, at or before the record that a row came from.
_EMPTY = f"""
BEGIN;
DROP TABLE IF EXISTS cases;
DROP TABLE IF EXISTS place;
CREATE TABLE cases (id BLOB UNIQUE, clock INTEGER, since REAL, position INTEGER, data BLOB);
CREATE INDEX by_age ON cases (clock, since);
CREATE TABLE place (topic_id TEXT PRIMARY KEY, position INTEGER, progress BLOB);
PRAGMA user_version = {_VERSION};
COMMIT;
"""
_IDS_PER_QUERY = 500
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Case).decode


class Store:
    def __init__(self, folder: Path, partition: int, topic_id: str) -> None:
        """Opens the partition's first file that is free. A frozen joiner may still hold one."""
        self._topic_id = topic_id
        folder.mkdir(parents=True, exist_ok=True)
        for copy in count():
            self._path = folder / f"{partition}-{copy}.db"
            with self._translated():
                if self._try_to_open():
                    break

    def place(self) -> tuple[int, Progress] | None:
        """Where to go on in the state topic, unless the file is new or is of another topic."""
        if self._topic_id in NO_TOPIC_IDS:
            return None  # The file could be from before a reset, and rebuilding it is always safe.
        with self._translated():
            if self._sql.execute("PRAGMA user_version").fetchone() != (_VERSION,):
                return None
            query = "SELECT position, progress FROM place WHERE topic_id = ?"
            found = self._sql.execute(query, (self._topic_id,)).fetchone()
        return (found[0], msgspec.json.decode(found[1], type=Progress)) if found else None

    def clear(self) -> None:
        with self._translated():
            self._sql.executescript(_EMPTY)

    def get(self, ids: Sequence[bytes]) -> dict[bytes, Case]:
        cases = {}
        with self._translated():
            for start in range(0, len(ids), _IDS_PER_QUERY):
                some = ids[start : start + _IDS_PER_QUERY]
                query = f"SELECT id, data FROM cases WHERE id IN ({','.join('?' * len(some))})"
                cases.update({id_: _decode(data) for id_, data in self._sql.execute(query, some)})
        return cases

    def starting_with(self, prefix: bytes) -> Iterator[tuple[bytes, Case]]:
        """No id has the byte FF after its prefix."""
        with self._translated():
            query = "SELECT id, data FROM cases WHERE id >= ? AND id < ?"
            for id_, data in self._sql.execute(query, (prefix, prefix + b"\xff")):
                yield id_, _decode(data)

    def oldest(self, timeline: Timeline, until: float, most_bytes: int) -> dict[bytes, Case]:
        cases = {}
        with self._translated():
            query = "SELECT id, data FROM cases WHERE clock = ? AND since <= ? ORDER BY since"
            rows = self._sql.execute(query, (int(timeline), until))
            for id_, data in rows:
                cases[id_] = _decode(data)
                if (most_bytes := most_bytes - len(data)) <= 0:
                    break
            rows.close()
        return cases

    def first_needed_position(self) -> int:
        """A changed case gets a new, higher rowid, so the first row was written longest ago."""
        with self._translated():
            found = self._sql.execute(
                """SELECT coalesce((SELECT position FROM cases ORDER BY rowid LIMIT 1),
                                   (SELECT position FROM place), 0)"""
            )
            return int(found.fetchone()[0])

    def write(self, changes: Sequence[tuple[int, Changes]], at: int, progress: Progress) -> None:
        """Each set of changes comes with its position. A restore will read on from `at`."""
        with self._translated(), self._sql as sql:
            for position, some in changes:
                gone = [(id_,) for id_, case in some.items() if case is None]
                kept = [
                    (id_, int(case.timeline), case.since, position, _encode(case))
                    for id_, case in some.items()
                    if case is not None
                ]
                sql.executemany("DELETE FROM cases WHERE id = ?", gone)
                sql.executemany("REPLACE INTO cases VALUES (?, ?, ?, ?, ?)", kept)
            place = self._topic_id, at, msgspec.json.encode(progress)
            sql.execute("REPLACE INTO place VALUES (?, ?, ?)", place)

    def close(self) -> None:
        self._sql.close()

    def _try_to_open(self) -> bool:
        self._sql = sqlite3.connect(self._path, timeout=0)
        try:
            self._sql.executescript(_SETTINGS)
        except sqlite3.Error as error:
            self._sql.close()
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            return False
        return True

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            remedy = "Check the space and the rights in --state-dir."
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                remedy = "It is deleted, and will be rebuilt."
                for suffix in "-wal", "":
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)
            raise Interrupted(f"Cannot use {self._path}: {error}. {remedy}") from None
