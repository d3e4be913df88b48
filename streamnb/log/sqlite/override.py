"""A transaction from outside a group, which fences the group's owner."""

import uuid
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from streamnb.log.interface import Interrupted, Message
from streamnb.log.sqlite import topics
from streamnb.log.sqlite.database import Database


class SqliteOverride:
    def __init__(self, database: Database, group: str) -> None:
        self._database, self._group = database, group
        self._claim = f"{group}:override", uuid.uuid4().hex
        self._transaction = ExitStack()
        with database.writing() as sql:
            sql.execute("REPLACE INTO owners VALUES (?, ?)", self._claim)

    def begin(self, messages: Sequence[Message]) -> None:
        self._transaction.enter_context(self._database.writing())
        with self._database.writing() as sql:
            ours = "DELETE FROM owners WHERE group_name = ? AND token = ?"
            if sql.execute(ours, self._claim).rowcount == 0:
                raise Interrupted(f"A later override of group {self._group} has fenced this one.")
            sql.execute("UPDATE owners SET token = '' WHERE group_name = ?", (self._group,))
            topics.append(sql, messages)

    def commit(self, messages: Sequence[Message]) -> None:
        with self._transaction, self._database.writing() as sql:
            topics.append(sql, messages)

    def close(self) -> None:
        # Only an error makes a transaction that is still open roll back.
        with suppress(Interrupted), self._transaction:
            raise Interrupted
