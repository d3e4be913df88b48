"""One member owns all of a group's partitions, and the others stand by."""

import time
import uuid
from collections.abc import Mapping, Sequence
from sqlite3 import Connection

from streamnb.log.interface import Assignment, Batch, Message, Partition
from streamnb.log.rules import check_commit, not_owner
from streamnb.log.sqlite import topics
from streamnb.log.sqlite.database import Database
from streamnb.log.sqlite.group_lock import GroupLock
from streamnb.log.sqlite.reader import SqliteReader
from streamnb.log.sqlite.retention import Retention

_STANDBY_SECONDS = 0.1


class SqliteMember:
    def __init__(
        self, database: Database, retention: Retention, group: str, topic_names: Sequence[str]
    ) -> None:
        self._database = database
        self._retention = retention
        self._group = group
        self._topic_names = list(topic_names)
        self._token = uuid.uuid4().hex
        self._reader = SqliteReader(database)
        self._lock = GroupLock(database.path, group)
        self._is_owner = False
        self._next_try = 0.0
        self._owned: dict[Partition, int] = {}  # The values are the partitions' row ids.
        self._is_announced = False
        self._checked_at: object = None

    def poll(self, timeout: float) -> list[Batch] | Assignment:
        return self._reader.wait(self._poll_once, timeout) or []

    def read_on(self) -> list[Batch]:
        return []  # A commit has no broker to wait for, so nothing is gained by working beside it.

    def keep_alive(self) -> bool:
        if not self._is_owner:
            return not self._try_to_own()
        with self._database.reading() as sql:
            return self._partitions(sql) == self._owned

    def seek(self, partition: Partition, offset: int) -> None:
        self._reader.seek(partition, self._id_of(partition), offset)

    def commit(self, offsets: Mapping[Partition, int], messages: Sequence[Message]) -> None:
        check_commit(self._group, offsets, messages, self._owned)
        with self._database.writing() as sql:
            for partition, offset in offsets.items():
                # The lock should make this certain, but someone may have removed its file.
                moved = sql.execute(
                    """UPDATE offsets SET committed = ? WHERE partition_id = ? AND group_name IN
                       (SELECT group_name FROM owners WHERE group_name = ? AND token = ?)""",
                    (offset, self._owned[partition], self._group, self._token),
                )
                if moved.rowcount == 0:
                    raise not_owner(self._group, partition)
            topics.append(sql, messages)

    def close(self) -> None:
        self._owned = {}
        self._reader.close()
        self._lock.release()

    def _id_of(self, partition: Partition) -> int:
        if partition not in self._owned:
            raise not_owner(self._group, partition)
        return self._owned[partition]

    def _poll_once(self) -> list[Batch] | Assignment:
        if not self._is_owner and not self._try_to_own():
            was_announced, self._is_announced = self._is_announced, True
            return [] if was_announced else Assignment({})
        self._retention.sweep_if_due()
        revision = self._database.revision()
        if revision != self._checked_at:
            with self._database.reading() as sql:
                has_changed = self._partitions(sql) != self._owned
            if has_changed or not self._is_announced:
                return self._assign()
            self._checked_at = revision
        return self._reader.fetch(revision)

    def _try_to_own(self) -> bool:
        if time.monotonic() >= self._next_try:
            self._next_try = time.monotonic() + _STANDBY_SECONDS
            self._is_owner = self._lock.try_to_own()
        return self._is_owner

    def _partitions(self, sql: Connection) -> dict[Partition, int]:
        return {
            Partition(name, number): partition_id
            for name in self._topic_names
            for number, partition_id in sql.execute(
                "SELECT number, id FROM partitions WHERE topic = ? ORDER BY number", (name,)
            )
        }

    def _assign(self) -> Assignment:
        committed = {}
        with self._database.writing() as sql:
            sql.execute("REPLACE INTO owners VALUES (?, ?)", (self._group, self._token))
            owned = self._partitions(sql)
            for partition, partition_id in owned.items():
                # From now on this row holds back retention, even before the first commit.
                key = partition_id, self._group
                sql.execute("INSERT OR IGNORE INTO offsets VALUES (?, ?, NULL)", key)
                (committed[partition],) = sql.execute(
                    "SELECT committed FROM offsets WHERE partition_id = ? AND group_name = ?", key
                ).fetchone()
        self._owned = owned
        self._is_announced = True
        self._reader.close()
        return Assignment(committed)
