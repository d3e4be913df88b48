"""A member of a consumer group, with one transactional producer for each partition it owns."""

import time
from collections.abc import Sequence
from typing import Any

from kafka import TopicPartition

from streamnb.log import kafka_rules
from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Assignment, Batch, Message, Partition
from streamnb.log.kafka_python.admin import Admin
from streamnb.log.kafka_python.errors import translated
from streamnb.log.kafka_python.fetching import Fetching
from streamnb.log.kafka_python.membership import Joined, Membership
from streamnb.log.kafka_python.network import milliseconds
from streamnb.log.kafka_python.producer import Producer
from streamnb.log.routing import route
from streamnb.log.rules import not_owner

_JOIN_WAIT = 0.25  # Between looks at the connection.


class KafkaMember:
    def __init__(
        self, address: KafkaAddress, admin: Admin, group: str, topics: Sequence[str]
    ) -> None:
        self._address = address
        self._admin = admin
        self._group = group
        self._action = f"read {', '.join(topics)} as group {group} from"
        self._producers: dict[Partition, Producer] = {}
        self._generation: Any = None  # None until the caller has been told of an assignment.
        self.is_closed = False
        with translated(address, self._action):
            self._fetching = Fetching(
                address,
                group_id=group,
                session_timeout_ms=milliseconds(kafka_rules.SESSION_TIMEOUT),
                heartbeat_interval_ms=milliseconds(kafka_rules.HEARTBEAT_INTERVAL),
                max_poll_interval_ms=milliseconds(kafka_rules.POLL_INTERVAL_LIMIT),
            )
            self._membership = Membership(self._fetching.consumer)
            try:
                self._fetching.consumer.subscribe(list(topics))
                # A leader that knows no partitions yet would assign none.
                self._fetching.await_metadata([Partition(topic, 0) for topic in topics])
            except BaseException:
                self.close()
                raise

    def poll(self, timeout: float) -> list[Batch] | Assignment:
        deadline = time.monotonic() + timeout
        with translated(self._address, self._action):
            while True:
                self._fetching.check_connection()
                if self._must_join():
                    if joined := self._membership.join(min(_until(deadline), _JOIN_WAIT)):
                        return self._take_over(joined)
                elif batches := self._fetching.take():
                    return batches
                elif remaining := _until(deadline):
                    self._fetching.wait(remaining)
                    continue
                if not _until(deadline):
                    return []

    def seek(self, partition: Partition, offset: int) -> None:
        if partition not in self._producers:
            raise not_owner(self._group, partition)
        if self._membership.is_settled():  # Otherwise an assignment comes before any record.
            self._fetching.seek(partition, offset)

    def commit(self, partition: Partition, offset: int, messages: Sequence[Message]) -> None:
        producer = self._producers.get(partition)
        if producer is None or self._generation is None:
            raise not_owner(self._group, partition)
        routed = route(messages, self._admin.require)
        with translated(self._address, f"commit {partition.topic} for group {self._group} on"):
            try:
                producer.commit(routed, partition, offset, self._generation)
            except BaseException:
                del self._producers[partition]
                producer.abort()
                producer.close()
                raise

    def close(self) -> None:
        if self.is_closed:
            return
        self.is_closed = True
        self._close_producers()
        self._fetching.close()
        # Not on the consumer's own connection, where it would queue behind an unfinished join.
        if member_id := self._membership.member_id:
            self._admin.remove_member(self._group, member_id)

    def _must_join(self) -> bool:
        is_settled = self._membership.is_settled()
        return not is_settled or self._generation is None or self._fetching.vanished() is not None

    def _take_over(self, joined: Joined) -> Assignment:
        self._close_producers()
        self._fetching.start_over(joined.partitions)
        for partition in joined.partitions:
            transactional_id = kafka_rules.transactional_id(self._group, partition)
            self._producers[partition] = Producer(self._address, self._admin, transactional_id)
        for producer in self._producers.values():
            producer.await_fencing()
        # Only now are the offsets final. Under read_committed the broker gives stable ones.
        offsets = self._fetching.consumer._coordinator.fetch_committed_offsets(
            [TopicPartition(*partition) for partition in joined.partitions],
            milliseconds(kafka_rules.ANSWER_TIMEOUT),
        )
        self._generation = joined.generation
        return Assignment(
            {each: offsets[each].offset if each in offsets else None for each in joined.partitions}
        )

    def _close_producers(self) -> None:
        self._generation = None
        while self._producers:
            self._producers.popitem()[1].close()


def _until(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.0)
