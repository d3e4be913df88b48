"""The part of the `Log` interface on Kafka that is the same for either client."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar

from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Member, Message, Partition, Reader
from streamnb.log.kafka_topics import KnownTopics
from streamnb.log.routing import route


class Writer(Protocol):
    def write(self, routed: Mapping[Partition, Sequence[Message]]) -> None: ...

    def close(self) -> None: ...


class _Closable(Protocol):
    is_closed: bool

    def close(self) -> None: ...


class ClosableReader(Reader, _Closable, Protocol): ...


class ClosableMember(Member, _Closable, Protocol): ...


_Consumer = TypeVar("_Consumer", bound=_Closable)


class ReadingAndWriting(KnownTopics):
    """A back end's log is this, and after it in the list of bases, its admin calls."""

    def __init__(self, address: KafkaAddress) -> None:
        super().__init__(address)
        self._producer: Writer | None = None
        self._consumers: list[_Closable] = []

    @abstractmethod
    def _translated(self, action: str) -> AbstractContextManager[None]: ...

    @abstractmethod
    def _new_producer(self) -> Writer: ...

    @abstractmethod
    def _new_reader(self, positions: Mapping[Partition, int]) -> ClosableReader: ...

    @abstractmethod
    def _new_member(self, group: str, topics: Sequence[str]) -> ClosableMember: ...

    def append(self, messages: Sequence[Message]) -> None:
        routed = route(messages, self.require)
        if not routed:
            return
        topics = ", ".join(sorted({topic for topic, _ in routed}))
        with self._translated(f"write to {topics} on"):
            self._producer = self._producer or self._new_producer()
            try:
                self._producer.write(routed)
            except BaseException:
                self._close_producer()
                raise

    def read(self, positions: Mapping[Partition, int]) -> Reader:
        for partition in positions:
            self.require_partition(partition)
        return self._track(self._new_reader(positions))

    def join(self, group: str, topics: Sequence[str]) -> Member:
        for topic in topics:
            self.require(topic)
        return self._track(self._new_member(group, topics))

    def _track(self, consumer: _Consumer) -> _Consumer:
        self._consumers = [each for each in self._consumers if not each.is_closed] + [consumer]
        return consumer

    def _close_clients(self) -> None:
        for consumer in self._consumers:
            consumer.close()
        self._close_producer()

    def _close_producer(self) -> None:
        if self._producer is not None:
            self._producer.close()
            self._producer = None
