"""Topics and their offsets."""

import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
    TopicDescription,
)

from streamnb.log import kafka_rules, rules
from streamnb.log.address import KafkaAddress
from streamnb.log.confluent.clients import Failures, close_quietly, open_client
from streamnb.log.confluent.errors import NO_SUCH_TOPIC, NotYet, allowing, retrying, translated
from streamnb.log.handshake import not_connected, refusal_among
from streamnb.log.interface import Partition, Span, Topic
from streamnb.log.kafka_topics import KnownTopics

T = TypeVar("T")

_EARLIEST, _LATEST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]


class Admin(KnownTopics):
    def __init__(self, address: KafkaAddress) -> None:
        super().__init__(address)
        failures = Failures()
        with translated(address, "connect to"):
            self._client = open_client(AdminClient, address, failures.settings)
            try:
                self._await_connection(failures.causes)
            except BaseException:
                self._disconnect()
                raise

    def create_topic(self, name: str, partitions: int, *, keep_forever: bool = False) -> None:
        rules.check_new_topic(name, partitions)
        settings = kafka_rules.KEEP_FOREVER if keep_forever else {}

        def create() -> None:
            if self._metadata(name) is None:  # Asking first needs no right to create.
                with allowing(KafkaError.TOPIC_ALREADY_EXISTS):
                    _call(self._client.create_topics, [NewTopic(name, partitions, config=settings)])
            self._check_usable(name, 1)

        self._ask(f"create {name} on", create)

    def grow_topic(self, name: str, partitions: int) -> None:
        def grow() -> None:
            if len(self._partitions(name)) < partitions:
                with allowing(KafkaError.INVALID_PARTITIONS):  # Another worker was quicker.
                    _call(self._client.create_partitions, [NewPartitions(name, partitions)])
            self._check_usable(name, partitions)

        self.require(name, partitions)
        self._ask(f"add partitions to {name} on", grow)

    def delete_topic(self, name: str) -> None:
        def delete() -> None:
            with allowing(*NO_SUCH_TOPIC):
                _call(self._client.delete_topics, [name])

        def check_gone() -> None:
            if id_of(self._metadata(name)) == old_id:
                raise NotYet("it is still listed")

        action = f"delete {name} on"
        if old_id := id_of(self._ask(action, lambda: self._metadata(name))):
            self._ask(action, delete)
            self._ask(action, check_gone)
        self._known.pop(name, None)

    def _describe(self, name: str) -> Topic | None:
        def describe() -> Topic | None:
            metadata = self._metadata(name)
            if metadata is None:
                return None
            return kafka_rules.topic_from_settings(
                str(id_of(metadata)), len(metadata.partitions), self._settings(name)
            )

        return self._ask(f"describe {name} on", describe)

    def request_metadata(self, name: str) -> Future[TopicDescription]:
        """Ask without waiting. `metadata_in` reads the answer."""
        self._client.poll(0)  # Reports of lost connections pile up until they are taken.
        return self._client.describe_topics(
            TopicCollection([name]), request_timeout=_request_seconds()
        )[name]

    def spans(self, topic: str) -> dict[Partition, Span]:
        def spans() -> dict[Partition, Span]:
            partitions = self._partitions(topic)
            starts = self._offsets(partitions, _EARLIEST)
            ends = self._offsets(partitions, _LATEST)
            return {each: Span(starts[each], ends[each]) for each in partitions}

        return self._ask(f"list the offsets of {topic} on", spans)

    def offsets_at(self, topic: str, timestamp_ms: int) -> dict[Partition, int]:
        def offsets() -> dict[Partition, int]:
            partitions = self._partitions(topic)
            ends = self._offsets(partitions, _LATEST)  # First, to skip no newcomer.
            found = self._offsets(partitions, OffsetSpec.for_timestamp(timestamp_ms))
            return {p: found[p] if found[p] >= 0 else ends[p] for p in partitions}

        return self._ask(f"list the offsets of {topic} on", offsets)

    def trim(self, partition: Partition, before: int) -> None:
        def trim() -> None:
            with allowing(KafkaError.OFFSET_OUT_OF_RANGE):
                _call(self._client.delete_records, [TopicPartition(*partition, before)])
                return
            raise rules.offset_gone(partition, before)

        self.require_partition(partition)
        if before < 0:  # Kafka would take -1 to mean everything.
            raise rules.offset_gone(partition, before)
        self._ask(f"delete records of {partition.topic} on", trim)

    def _await_connection(self, causes: Iterable[str]) -> None:
        """The client tries again whatever the cause, and tells that only to a callback."""
        answer = self._client.describe_cluster(request_timeout=kafka_rules.ANSWER_TIMEOUT)
        deadline = time.monotonic() + kafka_rules.CONNECT_TIMEOUT
        while not wait([answer], timeout=0.05).done:
            self._client.poll(0)
            if refusal := refusal_among(causes, self._address):
                raise refusal
            if time.monotonic() > deadline:
                raise not_connected(causes, self._address)
        answer.result()

    def _disconnect(self) -> None:
        close_quietly(lambda: self._client.__exit__(None, None, None))  # It has no close().

    def _ask(self, action: str, call: Callable[[], T]) -> T:
        with translated(self._address, action):
            return retrying(lambda _: call())

    def _metadata(self, name: str) -> TopicDescription | None:
        return metadata_in(self.request_metadata(name)) if rules.is_topic_name(name) else None

    def _partitions(self, name: str) -> list[Partition]:
        metadata = self._metadata(name)
        partitions = metadata.partitions if metadata else []
        if any(partition.leader is None for partition in partitions):
            raise NotYet(f"a partition of {name} has no leader")
        return [Partition(name, number) for number in range(len(partitions))]

    def _offsets(self, partitions: list[Partition], spec: OffsetSpec) -> dict[Partition, int]:
        if not partitions:
            return {}
        answers = self._client.list_offsets(
            {TopicPartition(*partition): spec for partition in partitions},
            # Otherwise the end would stop at an open transaction.
            isolation_level=IsolationLevel.READ_UNCOMMITTED,
            request_timeout=_request_seconds(),
        )
        return {Partition(p.topic, p.partition): _await(a).offset for p, a in answers.items()}

    def _check_usable(self, name: str, at_least: int) -> None:
        self._known.pop(name, None)
        partitions = self._partitions(name)
        if len(partitions) < at_least:
            raise NotYet("its partitions are not all listed")
        self._offsets(partitions, _LATEST)  # It fails until each leader is at work.

    def _settings(self, name: str) -> dict[str, str] | None:
        with allowing(KafkaError.TOPIC_AUTHORIZATION_FAILED):
            entries = _call(self._client.describe_configs, [ConfigResource("topic", name)])
            return {key: entry.value for key, entry in entries.items() if entry.value is not None}
        return None


def metadata_in(answer: Future[TopicDescription]) -> TopicDescription | None:
    """None if there is no such topic."""
    with allowing(*NO_SUCH_TOPIC):
        return _await(answer)
    return None


def id_of(metadata: TopicDescription | None) -> str | None:
    """Spelt as kafka-python spells it, since a model's id is derived from it."""
    if metadata is None:
        return None
    bits: Any = metadata.topic_id
    high, low = bits.get_most_significant_bits(), bits.get_least_significant_bits()
    return str(uuid.UUID(bytes=high.to_bytes(8, signed=True) + low.to_bytes(8, signed=True)))


def _call(method: Callable[..., Any], one_item: list[Any]) -> Any:
    (answer,) = method(one_item, request_timeout=_request_seconds()).values()
    return _await(answer)


def _await(answer: Future[T]) -> T:
    return answer.result(kafka_rules.ANSWER_TIMEOUT)


def _request_seconds() -> float:
    """Short enough that a request which is lost can be made again in time."""
    return kafka_rules.ANSWER_TIMEOUT / 2
