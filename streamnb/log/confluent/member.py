"""A member of a consumer group, with one transactional producer for each partition it owns."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from streamnb.log import kafka_rules
from streamnb.log.address import KafkaAddress
from streamnb.log.confluent.admin import Admin
from streamnb.log.confluent.errors import translated
from streamnb.log.confluent.fetching import Fetching
from streamnb.log.confluent.membership import Joined, Membership
from streamnb.log.confluent.producer import Producer
from streamnb.log.confluent.topic_watch import TopicWatch
from streamnb.log.interface import Assignment, Batch, Message, Partition
from streamnb.log.routing import route
from streamnb.log.rules import not_owner, offset_gone

_JOIN_WAIT = 0.05  # A rebalance does not end the wait, so it is short.
_FENCING_THREADS = 16


class ConfluentMember:
    def __init__(
        self, address: KafkaAddress, admin: Admin, group: str, topics: Sequence[str]
    ) -> None:
        self._address = address
        self._admin = admin
        self._group = group
        self._action = f"read {', '.join(topics)} as group {group} from"
        self._told: Joined | None = None  # The join that the caller knows of.
        self._producers: dict[Partition, Producer] = {}
        self._positions: dict[Partition, int] = {}
        self._fetching: Fetching | None = None
        self.is_closed = False
        with translated(address, self._action):
            self._watch = TopicWatch(admin, topics)
            self._membership = Membership(address, group, topics)

    def poll(self, timeout: float) -> list[Batch] | Assignment:
        deadline = time.monotonic() + timeout
        with translated(self._address, self._action):
            while True:
                if self._watch.changes():  # The group may not have noticed.
                    self._give_up()
                joined = self._membership.poll(0)
                remaining = max(deadline - time.monotonic(), 0.0)
                if joined is None:
                    self._membership.poll(min(remaining, _JOIN_WAIT))
                elif joined is not self._told:
                    return self._take_over(joined)
                elif batches := self._take(remaining):
                    return batches
                if time.monotonic() >= deadline:
                    return []

    def seek(self, partition: Partition, offset: int) -> None:
        if partition not in self._producers:
            raise not_owner(self._group, partition)
        if offset < 0:
            raise offset_gone(partition, offset)
        self._stop_fetching()
        self._positions[partition] = offset

    def commit(self, partition: Partition, offset: int, messages: Sequence[Message]) -> None:
        producer = self._producers.get(partition)
        if producer is None or self._told is None:
            raise not_owner(self._group, partition)
        routed = route(messages, self._admin.require)
        with translated(self._address, f"commit {partition.topic} for group {self._group} on"):
            try:
                producer.commit(routed, partition, offset, self._told.generation)
            except BaseException:
                del self._producers[partition]
                producer.abort()
                producer.close()
                raise

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._membership.close()
            self._give_up()

    def _take(self, seconds: float) -> list[Batch]:
        self._fetching = self._fetching or Fetching(self._address, self._positions)
        return self._fetching.take(seconds)

    def _take_over(self, joined: Joined) -> Assignment:
        self._give_up()
        with ThreadPoolExecutor(_FENCING_THREADS) as pool:
            list(pool.map(self._fence, joined.partitions))
        # Only now are the offsets final.
        offsets = self._membership.settled_offsets(joined.partitions)
        self._told = joined
        return Assignment(offsets)

    def _fence(self, partition: Partition) -> None:
        # Side by side, since with a token callback the library sleeps a second in each new client.
        transactional_id = kafka_rules.transactional_id(self._group, partition)
        self._producers[partition] = Producer(self._address, self._admin, transactional_id)
        self._producers[partition].fence(partition)

    def _give_up(self) -> None:
        self._told = None
        self._stop_fetching()
        self._positions = {}
        while self._producers:
            self._producers.popitem()[1].close()

    def _stop_fetching(self) -> None:
        if self._fetching is not None:
            self._positions = self._fetching.positions
            self._fetching.close()
            self._fetching = None
