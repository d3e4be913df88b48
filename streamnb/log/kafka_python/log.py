"""The `Log` interface on Kafka."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from streamnb.log.interface import Partition
from streamnb.log.kafka_log import ReadingAndWriting
from streamnb.log.kafka_python.errors import translated
from streamnb.log.kafka_python.member import KafkaMember
from streamnb.log.kafka_python.producer import Producer
from streamnb.log.kafka_python.reader import KafkaReader
from streamnb.log.kafka_python.survey import Surveyor


class KafkaLog(ReadingAndWriting, Surveyor):
    """The admin calls, and with them reading and writing."""

    def delete_topic(self, name: str) -> None:
        self._close_producer()  # It would go on asking where the topic is.
        super().delete_topic(name)

    def close(self) -> None:
        self._close_clients()
        super().close()

    def _translated(self, action: str) -> AbstractContextManager[None]:
        return translated(self._address, action)

    def _new_producer(self) -> Producer:
        return Producer(self._address, self)

    def _new_reader(self, positions: Mapping[Partition, int]) -> KafkaReader:
        return KafkaReader(self._address, positions)

    def _new_member(self, group: str, topics: Sequence[str]) -> KafkaMember:
        return KafkaMember(self._address, self, group, topics)
