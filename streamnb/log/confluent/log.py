"""The `Log` interface on Kafka, through confluent-kafka."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING

from streamnb.log.confluent.admin import Admin
from streamnb.log.confluent.errors import translated
from streamnb.log.confluent.groups import group_admin
from streamnb.log.confluent.member import ConfluentMember
from streamnb.log.confluent.producer import Producer
from streamnb.log.confluent.reader import ConfluentReader
from streamnb.log.interface import Partition, Resource, Survey
from streamnb.log.kafka_log import ReadingAndWriting

if TYPE_CHECKING:
    from streamnb.log.kafka_python.survey import Surveyor


class ConfluentLog(ReadingAndWriting, Admin):
    """The admin calls, and with them reading and writing."""

    def delete_topic(self, name: str) -> None:
        self._close_producer()  # It would take a new topic of that name for the old one.
        super().delete_topic(name)

    def committed(self, group: str) -> dict[Partition, int]:
        return self._groups.committed(group)

    def has_members(self, group: str) -> bool:
        return self._groups.has_members(group)

    def delete_group(self, group: str) -> None:
        self._groups.delete_group(group)

    def survey(self, resources: list[Resource], new_topics: Mapping[str, bool]) -> Survey:
        return self._groups.survey(resources, new_topics)  # librdkafka cannot send what it takes.

    def close(self) -> None:
        self._close_clients()
        self._disconnect()
        if "_groups" in vars(self):
            self._groups.close()

    @cached_property
    def _groups(self) -> "Surveyor":
        """Kept open: the monitor asks every second, and a login is dear."""
        return group_admin(self._address)

    def _translated(self, action: str) -> AbstractContextManager[None]:
        return translated(self._address, action)

    def _new_producer(self) -> Producer:
        return Producer(self._address, self)

    def _new_reader(self, positions: Mapping[Partition, int]) -> ConfluentReader:
        return ConfluentReader(self._address, self, positions)

    def _new_member(self, group: str, topics: Sequence[str]) -> ConfluentMember:
        return ConfluentMember(self._address, self, group, topics)
