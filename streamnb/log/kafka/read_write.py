"""Reading and writing on Kafka, for either client."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from streamnb.log.interface import Batch, Member, Message, Override, Partition, Reader
from streamnb.log.kafka.adapters import Client, Producer
from streamnb.log.kafka.member import KafkaMember
from streamnb.log.kafka.override import KafkaOverride
from streamnb.log.kafka.replication import explaining_refusals
from streamnb.log.kafka.rules import TRANSACTION_TIMEOUT
from streamnb.log.kafka.topics import TopicCache
from streamnb.log.kafka.watchdog import waits
from streamnb.log.routing import route


class KafkaReader:
    def __init__(self, client: Client, positions: Mapping[Partition, int]) -> None:
        self._client = client
        self._action = f"read {', '.join(sorted({topic for topic, _ in positions}))} from"
        self.is_closed = False
        with client.translated(self._action):
            self._consumer = client.partition_consumer(positions)

    def poll(self, timeout: float) -> list[Batch]:
        with self._client.translated(self._action):
            for seconds in waits(timeout):
                if batches := self._consumer.poll(seconds):
                    return batches
        return []

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._consumer.close()


_Consumer = TypeVar("_Consumer", KafkaReader, KafkaMember)


class KafkaReadWrite:
    def __init__(self, client: Client, cache: TopicCache) -> None:
        self._library = client
        self._cache = cache
        self._producer: Producer | None = None
        self._consumers: list[KafkaReader | KafkaMember] = []

    def append(self, messages: Sequence[Message]) -> None:
        routed = route(messages, self._cache.require)
        if not routed:
            return
        topics = ", ".join(sorted({topic for topic, _ in routed}))
        with (
            explaining_refusals(self._cache, routed),
            self._library.translated(f"write to {topics} on"),
        ):
            self._producer = self._producer or self._library.producer(None, TRANSACTION_TIMEOUT)
            try:
                self._producer.write(routed)
            except BaseException:
                self._close_producer()
                raise

    def read(self, positions: Mapping[Partition, int]) -> Reader:
        for partition in positions:
            self._cache.require_partition(partition)
        return self._track(KafkaReader(self._library, positions))

    def join(self, group: str, topics: Sequence[str]) -> Member:
        for topic in topics:
            self._cache.require(topic)
        return self._track(KafkaMember(self._library, self._cache, group, topics))

    def override(self, group: str, partitions: Sequence[Partition], seconds: float) -> Override:
        return KafkaOverride(self._library, self._cache, group, partitions, seconds)

    def _track(self, consumer: _Consumer) -> _Consumer:
        self._consumers = [each for each in self._consumers if not each.is_closed]
        self._consumers.append(consumer)
        return consumer

    def _close_clients(self) -> None:
        for consumer in self._consumers:
            consumer.close()
        self._close_producer()

    def _close_producer(self) -> None:
        if self._producer is not None:
            self._producer.close()
            self._producer = None
