"""The `Log` interface on Kafka."""

from collections.abc import Mapping, Sequence

from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Member, Message, Partition, Reader
from streamnb.log.kafka_python.admin import Admin
from streamnb.log.kafka_python.errors import translated
from streamnb.log.kafka_python.member import KafkaMember
from streamnb.log.kafka_python.producer import Producer
from streamnb.log.kafka_python.reader import KafkaReader
from streamnb.log.routing import route


class KafkaLog(Admin):
    """The admin calls, and with them reading and writing."""

    def __init__(self, address: KafkaAddress) -> None:
        super().__init__(address)
        self._producer: Producer | None = None
        self._consumers: list[KafkaReader | KafkaMember] = []

    def delete_topic(self, name: str) -> None:
        self._close_producer()  # It would go on asking where the topic is.
        super().delete_topic(name)

    def append(self, messages: Sequence[Message]) -> None:
        routed = route(messages, self.require)
        if not routed:
            return
        topics = ", ".join(sorted({topic for topic, _ in routed}))
        with translated(self._address, f"write to {topics} on"):
            self._producer = self._producer or Producer(self._address, self)
            try:
                self._producer.write(routed)
            except BaseException:
                self._close_producer()
                raise

    def read(self, positions: Mapping[Partition, int]) -> Reader:
        for partition in positions:
            self.require_partition(partition)
        reader = KafkaReader(self._address, positions)
        self._track(reader)
        return reader

    def join(self, group: str, topics: Sequence[str]) -> Member:
        for topic in topics:
            self.require(topic)
        member = KafkaMember(self._address, self, group, topics)
        self._track(member)
        return member

    def close(self) -> None:
        for consumer in self._consumers:
            consumer.close()
        self._close_producer()
        super().close()

    def _track(self, consumer: KafkaReader | KafkaMember) -> None:
        self._consumers = [each for each in self._consumers if not each.is_closed] + [consumer]

    def _close_producer(self) -> None:
        if self._producer is not None:
            self._producer.close()
            self._producer = None
