"""Administering Kafka topics. Each client supplies the single requests."""

import logging
import time
from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal, TypeVar

from streamnb.log import rules
from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Interrupted, LogError, Partition, Span, Topic
from streamnb.log.kafka.errors import NotYet
from streamnb.log.kafka.rules import BROKER_DEFAULT, METADATA_LAG
from streamnb.log.kafka.topics import (
    TopicCache,
    TopicMetadata,
    settings_to_try,
    topic_from_settings,
)
from streamnb.log.topic_ids import same_topic_id

logger = logging.getLogger(__name__)

T = TypeVar("T")

OffsetQuery = Literal["earliest", "latest"] | int  # A number is a timestamp in milliseconds.


# The topics last seen on each cluster. This outlives a connection, because a worker reconnects
# just when a broker has restarted and may be behind.
_SEEN: dict[tuple[str, ...], dict[str, TopicMetadata]] = {}
_SECONDS_BETWEEN_ASKS = 0.1


class TopicAdmin(TopicCache):
    def __init__(self, address: KafkaAddress) -> None:
        super().__init__(address)
        self._seen = _SEEN.setdefault(address.servers, {})

    def create_topic(
        self, name: str, partitions: int, *, keep_forever: bool = False, replicas: int | None = None
    ) -> None:
        rules.check_new_topic(name, partitions)

        def create(settings: Mapping[str, str]) -> None:
            if self._metadata(name) is None:  # An existing topic then needs no Create right.
                self._create_topic(name, partitions, replicas or BROKER_DEFAULT, settings)
            self._check_usable(name, 1)

        *preferred, plainest = settings_to_try(keep_forever)
        for settings in preferred:
            try:
                return self._retry(f"create {name} on", partial(create, settings))
            except Interrupted:
                raise
            except LogError as error:  # Services differ in the code with which they refuse.
                logger.debug("%s Trying again with fewer settings.", error)
        return self._retry(f"create {name} on", partial(create, plainest))

    def grow_topic(self, name: str, partitions: int) -> None:
        def grow() -> None:
            if len(self._partitions(name)) < partitions:
                self._create_partitions(name, partitions)
            self._check_usable(name, partitions)

        self.require(name, partitions)
        self._retry(f"add partitions to {name} on", grow)

    def delete_topic(self, name: str) -> None:
        def check_gone(topic_id: str) -> None:
            if (metadata := self._fetch_metadata(name)) and metadata.id == topic_id:
                raise NotYet("it is still listed")

        action = f"delete {name} on"
        if old := self._retry(action, lambda: self._metadata(name)):
            self._retry(action, lambda: self._delete_topic(name))
            self._retry(action, lambda: check_gone(old.id))
        self._seen.pop(name, None)
        self._known.pop(name, None)

    def spans(self, topic: str) -> dict[Partition, Span]:
        def spans() -> dict[Partition, Span]:
            partitions = self._partitions(topic)
            starts = self._offsets(partitions, "earliest")
            ends = self._offsets(partitions, "latest")
            return {each: Span(starts[each], ends[each]) for each in partitions}

        return self._retry(f"list the offsets of {topic} on", spans)

    def offsets_at(self, topic: str, timestamp_ms: int) -> dict[Partition, int]:
        def offsets() -> dict[Partition, int]:
            partitions = self._partitions(topic)
            # The ends come first, so that a record written between the two calls is not skipped.
            ends = self._offsets(partitions, "latest")
            found = self._offsets(partitions, timestamp_ms)
            return {p: found[p] if found[p] >= 0 else ends[p] for p in partitions}

        return self._retry(f"list the offsets of {topic} on", offsets)

    def trim(self, partition: Partition, before: int) -> None:
        self.require_partition(partition)
        action = f"delete records of {partition.topic} on"
        # Kafka would take -1 to mean every record.
        if before < 0 or not self._retry(action, lambda: self._delete_records(partition, before)):
            raise rules.offset_gone(partition, before)

    def topic_id(self, name: str) -> str | None:
        metadata = self._retry(f"describe {name} on", lambda: self._metadata(name))
        return metadata.id if metadata else None

    def _offsets(self, partitions: list[Partition], query: OffsetQuery) -> dict[Partition, int]:
        """While a leader changes, librdkafka can give -1001 for an offset, and no error."""
        offsets = self._list_offsets(partitions, query)
        least = 0 if isinstance(query, str) else -1  # For a time, -1 means that no record is later.
        if any(offset < least for offset in offsets.values()):
            raise NotYet("a partition's leader gave no offset")
        return offsets

    def _describe(self, name: str) -> Topic | None:
        def describe() -> Topic | None:
            if (metadata := self._metadata(name)) is None:
                return None
            return topic_from_settings(metadata, self._settings(name))

        return self._retry(f"describe {name} on", describe)

    def _metadata(self, name: str) -> TopicMetadata | None:
        """A reply that lacks a topic or partitions seen before may be stale, so it asks again."""
        if not rules.is_topic_name(name):
            return None
        metadata = self._fetch_metadata(name)
        deadline = time.monotonic() + min(METADATA_LAG, self._address.timeouts.answer / 4)
        while _has_less(metadata, self._seen.get(name)) and time.monotonic() < deadline:
            time.sleep(_SECONDS_BETWEEN_ASKS)
            metadata = self._fetch_metadata(name)
        if metadata is None:
            self._seen.pop(name, None)
        else:
            self._seen[name] = metadata
        return metadata

    def _partitions(self, name: str) -> list[Partition]:
        if (metadata := self._metadata(name)) is None:
            return []
        if not metadata.has_all_leaders:
            raise NotYet(f"a partition of {name} has no leader")
        return [Partition(name, number) for number in range(metadata.partitions)]

    def _check_usable(self, name: str, at_least: int) -> None:
        self._known.pop(name, None)
        partitions = self._partitions(name)
        if len(partitions) < at_least:
            raise NotYet("its partitions are not all listed")
        self._offsets(partitions, "latest")  # This fails until every leader is ready.

    @abstractmethod
    def _retry(self, action: str, call: Callable[[], T]) -> T:
        """Repeat `call` after retriable errors and `NotYet`, up to the answer timeout."""

    @abstractmethod
    def _fetch_metadata(self, name: str) -> TopicMetadata | None:
        """None if there is no such topic."""

    @abstractmethod
    def _settings(self, name: str) -> dict[str, str] | None:
        """None if this user may not see them."""

    @abstractmethod
    def _create_topic(
        self, name: str, partitions: int, replicas: int, settings: Mapping[str, str]
    ) -> None:
        """It is no error if another worker has just created it."""

    @abstractmethod
    def _create_partitions(self, name: str, total: int) -> None:
        """It is no error if another worker has just added them. Too few brokers are `NotYet`."""

    @abstractmethod
    def _delete_topic(self, name: str) -> None:
        """It is no error if the topic is already gone."""

    @abstractmethod
    def _list_offsets(
        self, partitions: list[Partition], query: OffsetQuery
    ) -> dict[Partition, int]:
        """The latest offset is the true end of the log, past any open transaction."""

    @abstractmethod
    def _delete_records(self, partition: Partition, before: int) -> bool:
        """False if the offset is out of range."""


def _has_less(now: TopicMetadata | None, before: TopicMetadata | None) -> bool:
    if before is None:
        return False
    return now is None or (same_topic_id(now.id, before.id) and now.partitions < before.partitions)
