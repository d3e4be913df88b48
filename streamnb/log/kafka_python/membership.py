"""Keeping a consumer in its group.

`KafkaConsumer.poll` joins only while it is being called. A join that ends between two polls is
thrown away, and one caused by new metadata never finishes if it outlasts a poll. So each join is
one task on the I/O thread, with no time limit, and polls only look at how it is doing.
"""

import threading
from typing import Any, NamedTuple

from kafka import KafkaConsumer

from streamnb.log.interface import Partition


class Joined(NamedTuple):
    partitions: list[Partition]
    # As it was at the join. An expelled consumer reports generation -1, which brokers accept.
    generation: Any


class Membership:
    def __init__(self, consumer: KafkaConsumer) -> None:
        self._consumer = consumer
        self._coordinator = consumer._coordinator
        self._join: Any = None
        self._join_ended = threading.Event()

    @property
    def member_id(self) -> str:
        return str(self._consumer.group_metadata().member_id)

    def is_settled(self) -> bool:
        """Whether the last join still holds. Call it often: it is the sign of life."""
        self._coordinator.poll_heartbeat()
        if self._join is not None:
            return False
        if self._coordinator.need_rejoin():
            self._coordinator.request_rejoin()  # So that it stays so if the metadata changes back.
            return False
        return True

    def join(self, seconds: float) -> Joined | None:
        """Start a join unless one is under way, and wait this long for it to end."""
        if self._join is None:
            self._join_ended.clear()
            self._join = self._consumer._manager.call_soon(self._join_group)
            self._join.add_both(lambda _: self._join_ended.set())
        if not self._join_ended.wait(seconds):
            return None
        join, self._join = self._join, None
        if join.failed():
            raise join.exception
        joined: Joined = join.value
        # If the group has moved on since, fencing would only hurt the partitions' new owners.
        if joined.generation.generation_id < 0 or self._coordinator.need_rejoin():
            self._coordinator.request_rejoin()
            return None
        return joined

    async def _join_group(self) -> Joined:
        self._coordinator.request_rejoin()  # This stays set until a join succeeds.
        while not await self._coordinator.ensure_active_group_async():
            pass
        partitions = sorted(Partition(*each) for each in self._consumer.assignment())
        return Joined(partitions, self._consumer.group_metadata())
