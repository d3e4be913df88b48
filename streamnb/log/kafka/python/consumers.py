"""kafka-python's consumer, outside a group and inside one."""

from collections.abc import Mapping, Sequence

from kafka import TopicPartition

from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Batch, Partition
from streamnb.log.kafka.adapters import Generation
from streamnb.log.kafka.python.admin import KafkaPythonAdmin
from streamnb.log.kafka.python.internals.fetching import Fetcher
from streamnb.log.kafka.python.internals.membership import Membership
from streamnb.log.kafka.rules import HEARTBEAT_INTERVAL, POLL_INTERVAL_LIMIT, milliseconds
from streamnb.log.rules import offset_gone

_JOIN_WAIT = 0.25  # During a join, the connection is checked this often.


class PartitionConsumer:
    def __init__(self, address: KafkaAddress, positions: Mapping[Partition, int]) -> None:
        self._fetcher = Fetcher(address)
        try:
            self._fetcher.consumer.assign([TopicPartition(*each) for each in positions])
            self._fetcher.await_metadata(positions)
            self._fetcher.reset(positions)
            for partition, offset in positions.items():
                self._fetcher.seek(partition, offset)
        except BaseException:
            self.close()
            raise

    def poll(self, seconds: float) -> list[Batch]:
        self._fetcher.check_connection()
        if position := self._fetcher.lost_position():
            raise offset_gone(*position)
        return self._fetcher.poll(seconds)

    def close(self) -> None:
        self._fetcher.close()


class GroupConsumer:
    def __init__(
        self, address: KafkaAddress, admin: KafkaPythonAdmin, group: str, topics: Sequence[str]
    ) -> None:
        self._address, self._admin, self._group = address, admin, group
        self._fetcher = Fetcher(
            address,
            group_id=group,
            session_timeout_ms=milliseconds(address.timeouts.session),
            heartbeat_interval_ms=milliseconds(HEARTBEAT_INTERVAL),
            max_poll_interval_ms=milliseconds(POLL_INTERVAL_LIMIT),
        )
        self._membership = Membership(self._fetcher.consumer)
        try:
            self._fetcher.consumer.subscribe(list(topics))
            # A group leader that knows no partitions yet would assign none.
            self._fetcher.await_metadata([Partition(topic, 0) for topic in topics])
        except BaseException:
            self.close()
            raise

    def has_lost_topic(self) -> bool:
        return self._fetcher.lost_position() is not None

    def poll(self, seconds: float, current: Generation | None) -> list[Batch] | Generation:
        self._fetcher.check_connection()
        if self._membership.is_stable() and current is not None:
            return self._fetcher.poll(seconds)
        return self._membership.join(min(seconds, _JOIN_WAIT)) or []

    def read_on(self) -> list[Batch]:
        return self._fetcher.poll(0) if self._membership.is_stable() else []

    def holds(self, generation: Generation) -> bool:
        self._fetcher.check_connection()
        return self._membership.is_stable()

    def reset(self, partitions: list[Partition]) -> None:
        self._fetcher.reset(partitions)

    def committed(self, partitions: list[Partition], seconds: float) -> dict[Partition, int | None]:
        return self._membership.committed(partitions, seconds)

    def seek(self, partition: Partition, offset: int) -> None:
        if self._membership.is_stable():  # Otherwise a new assignment comes before any record.
            self._fetcher.seek(partition, offset)

    def close(self) -> None:
        self._fetcher.close()
        # On the consumer's own connection, the request would queue behind an unfinished join.
        if member_id := self._membership.member_id:
            self._admin.remove_member(self._group, member_id)
