"""The `Log` interface on Kafka, through confluent-kafka."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from streamnb.log.confluent.admin import Admin
from streamnb.log.confluent.errors import translated
from streamnb.log.confluent.groups import group_admin
from streamnb.log.confluent.member import ConfluentMember
from streamnb.log.confluent.producer import Producer
from streamnb.log.confluent.reader import ConfluentReader
from streamnb.log.interface import Partition, Resource, Survey
from streamnb.log.kafka_log import ReadingAndWriting


class ConfluentLog(ReadingAndWriting, Admin):
    """The admin calls, and with them reading and writing."""

    def delete_topic(self, name: str) -> None:
        self._close_producer()  # It would take a new topic of that name for the old one.
        super().delete_topic(name)

    def committed(self, group: str) -> dict[Partition, int]:
        with group_admin(self._address) as admin:
            return admin.committed(group)

    def has_members(self, group: str) -> bool:
        with group_admin(self._address) as admin:
            return admin.has_members(group)

    def delete_group(self, group: str) -> None:
        with group_admin(self._address) as admin:
            admin.delete_group(group)

    def survey(self, resources: list[Resource], new_topics: Mapping[str, bool]) -> Survey:
        with group_admin(self._address) as admin:  # librdkafka cannot send what this takes.
            return admin.survey(resources, new_topics)

    def close(self) -> None:
        self._close_clients()
        self._disconnect()

    def _translated(self, action: str) -> AbstractContextManager[None]:
        return translated(self._address, action)

    def _new_producer(self) -> Producer:
        return Producer(self._address, self)

    def _new_reader(self, positions: Mapping[Partition, int]) -> ConfluentReader:
        return ConfluentReader(self._address, self, positions)

    def _new_member(self, group: str, topics: Sequence[str]) -> ConfluentMember:
        return ConfluentMember(self._address, self, group, topics)
