"""librdkafka's consumer, outside a group and inside one."""

from collections.abc import Mapping, Sequence

from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Batch, Partition
from streamnb.log.kafka.adapters import Generation
from streamnb.log.kafka.confluent.admin import ConfluentAdmin
from streamnb.log.kafka.confluent.fetching import Fetcher
from streamnb.log.kafka.confluent.membership import Membership
from streamnb.log.kafka.confluent.topic_watch import TopicWatch
from streamnb.log.rules import offset_gone

_JOIN_WAIT = 0.05  # It is short, because the end of a rebalance does not interrupt it.


class PartitionConsumer:
    def __init__(
        self, address: KafkaAddress, admin: ConfluentAdmin, positions: Mapping[Partition, int]
    ) -> None:
        self._lost_topics: set[str] = set()
        self._watch = TopicWatch(admin, {topic for topic, _ in positions}, address.timeouts.answer)
        self._fetcher = Fetcher(address, positions)

    def poll(self, seconds: float) -> list[Batch]:
        self._lost_topics.update(self._watch.changes())
        for partition, offset in self._fetcher.positions.items():
            if partition.topic in self._lost_topics:
                raise offset_gone(partition, offset)
        return self._fetcher.poll(seconds)

    def close(self) -> None:
        self._fetcher.close()


class GroupConsumer:
    def __init__(
        self, address: KafkaAddress, admin: ConfluentAdmin, group: str, topics: Sequence[str]
    ) -> None:
        self._address = address
        self._positions: dict[Partition, int] = {}
        self._fetcher: Fetcher | None = None
        self._watch = TopicWatch(admin, topics, address.timeouts.answer)
        self._membership = Membership(address, group, topics)

    def has_lost_topic(self) -> bool:
        if changes := self._watch.changes():
            self._stop_fetching()
        return bool(changes)

    def poll(self, seconds: float, current: Generation | None) -> list[Batch] | Generation:
        generation = self._membership.poll(0)
        if generation is None:
            self._membership.poll(min(seconds, _JOIN_WAIT))
            return []
        if generation is not current:
            return generation
        self._fetcher = self._fetcher or Fetcher(self._address, self._positions)
        return self._fetcher.poll(seconds)

    def read_on(self) -> list[Batch]:
        return self._fetcher.poll(0) if self._fetcher else []

    def holds(self, generation: Generation) -> bool:
        return self._membership.poll(0) is generation

    def reset(self, partitions: list[Partition]) -> None:
        self._stop_fetching()
        self._positions = {}

    def committed(self, partitions: list[Partition], seconds: float) -> dict[Partition, int | None]:
        return self._membership.committed(partitions, seconds)

    def seek(self, partition: Partition, offset: int) -> None:
        if offset < 0:
            raise offset_gone(partition, offset)
        self._stop_fetching()
        self._positions[partition] = offset

    def close(self) -> None:
        self._membership.close()
        self._stop_fetching()

    def _stop_fetching(self) -> None:
        if self._fetcher is not None:
            self._positions = self._fetcher.positions
            self._fetcher.close()
            self._fetcher = None
