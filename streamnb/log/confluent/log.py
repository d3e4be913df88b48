"""The `Log` interface on Kafka, through confluent-kafka."""

from collections.abc import Mapping, Sequence

from streamnb.log.address import KafkaAddress
from streamnb.log.confluent.admin import Admin
from streamnb.log.confluent.errors import translated
from streamnb.log.confluent.groups import group_admin
from streamnb.log.confluent.member import ConfluentMember
from streamnb.log.confluent.producer import Producer
from streamnb.log.confluent.reader import ConfluentReader
from streamnb.log.interface import Member, Message, Partition, Reader
from streamnb.log.routing import route


class ConfluentLog(Admin):
    """The admin calls, and with them reading and writing."""

    def __init__(self, address: KafkaAddress) -> None:
        super().__init__(address)
        self._producer: Producer | None = None
        self._consumers: list[ConfluentReader | ConfluentMember] = []

    def delete_topic(self, name: str) -> None:
        self._close_producer()  # It would take a new topic of that name for the old one.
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
        reader = ConfluentReader(self._address, self, positions)
        self._track(reader)
        return reader

    def join(self, group: str, topics: Sequence[str]) -> Member:
        for topic in topics:
            self.require(topic)
        member = ConfluentMember(self._address, self, group, topics)
        self._track(member)
        return member

    def committed(self, group: str) -> dict[Partition, int]:
        with group_admin(self._address) as admin:
            return admin.committed(group)

    def has_members(self, group: str) -> bool:
        with group_admin(self._address) as admin:
            return admin.has_members(group)

    def delete_group(self, group: str) -> None:
        with group_admin(self._address) as admin:
            admin.delete_group(group)

    def close(self) -> None:
        for consumer in self._consumers:
            consumer.close()
        self._close_producer()
        self._disconnect()

    def _track(self, consumer: ConfluentReader | ConfluentMember) -> None:
        self._consumers = [each for each in self._consumers if not each.is_closed] + [consumer]

    def _close_producer(self) -> None:
        if self._producer is not None:
            self._producer.close()
            self._producer = None
