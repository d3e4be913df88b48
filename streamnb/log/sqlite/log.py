"""The `Log` interface on one SQLite file."""

from collections.abc import Mapping, Sequence

from streamnb.log.address import SqliteAddress
from streamnb.log.interface import Member, Message, Override, Partition, Reader
from streamnb.log.sqlite import topics
from streamnb.log.sqlite.admin import SqliteAdmin
from streamnb.log.sqlite.database import Database
from streamnb.log.sqlite.member import SqliteMember
from streamnb.log.sqlite.override import SqliteOverride
from streamnb.log.sqlite.reader import SqliteReader
from streamnb.log.sqlite.retention import Retention
from streamnb.log.sqlite.topics import require


class SqliteReadWrite:
    def __init__(self, database: Database, retention: Retention) -> None:
        self._database = database
        self._retention = retention
        self._members: set[SqliteMember] = set()

    def append(self, messages: Sequence[Message]) -> None:
        self._retention.sweep_if_due()
        with self._database.writing() as sql:
            topics.append(sql, messages)

    def read(self, positions: Mapping[Partition, int]) -> Reader:
        reader = SqliteReader(self._database)
        with self._database.reading() as sql:
            for partition, offset in positions.items():
                partition_id, _ = topics.locate(sql, partition)
                reader.seek(partition, partition_id, offset)
        return reader

    def join(self, group: str, topics: Sequence[str]) -> Member:
        with self._database.reading() as sql:
            for name in topics:
                require(sql, name)
        member = SqliteMember(self._database, self._retention, group, topics)
        self._members.add(member)
        return member

    def override(self, group: str, partitions: Sequence[Partition], seconds: float) -> Override:
        return SqliteOverride(self._database, group)


class SqliteLog(SqliteReadWrite, SqliteAdmin):
    def __init__(self, address: SqliteAddress) -> None:
        database = Database(address.path, address.timeouts.busy)
        SqliteAdmin.__init__(self, database)
        SqliteReadWrite.__init__(
            self, database, Retention(database, address.timeouts.retention_sweep)
        )
        if address.retention_ms is not None:
            # It is kept in the file, or a process that left it out would delete by the default.
            with self._database.writing() as sql:
                sql.execute("UPDATE settings SET retention_ms = ?", (address.retention_ms,))

    def close(self) -> None:
        for member in self._members:
            member.close()
        self._database.close()
