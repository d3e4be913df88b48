"""What is known of a Kafka cluster's topics, so that not every write has to ask."""

import time
from abc import ABC, abstractmethod

from streamnb.log import kafka_rules, rules
from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Partition, Topic


class KnownTopics(ABC):
    def __init__(self, address: KafkaAddress) -> None:
        self._address = address
        self._known: dict[str, tuple[Topic, float]] = {}

    @abstractmethod
    def _describe(self, name: str) -> Topic | None:
        """Ask the broker."""

    def describe(self, name: str) -> Topic | None:
        self._known.pop(name, None)
        topic = self._describe(name)
        if topic is not None:
            self._known[name] = topic, time.monotonic() + kafka_rules.METADATA_AGE
        return topic

    def require(self, name: str, partitions: int = 1) -> Topic:
        """Describe a topic that must exist, from memory if that is fresh and has the partitions."""
        topic, expires = self._known.get(name, (None, 0.0))
        if topic is None or topic.partitions < partitions or time.monotonic() > expires:
            topic = self.describe(name)
        if topic is None:
            raise rules.no_such_topic(name)
        return topic

    def require_partition(self, partition: Partition) -> None:
        partitions = self.require(partition.topic, partition.number + 1).partitions
        if not 0 <= partition.number < partitions:
            raise rules.no_such_partition(partition, partitions)
