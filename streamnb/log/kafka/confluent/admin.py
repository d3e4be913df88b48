"""Topics, offsets and groups."""

import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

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

from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Partition, Resource, Survey
from streamnb.log.kafka.admin import OffsetQuery, TopicAdmin
from streamnb.log.kafka.confluent.clients import Failures, close_quietly, open_client
from streamnb.log.kafka.confluent.errors import (
    NO_SUCH_TOPIC,
    allowing,
    retrying,
    translated,
)
from streamnb.log.kafka.errors import too_few_brokers
from streamnb.log.kafka.security.handshake import not_connected, refusal_among
from streamnb.log.kafka.topics import TopicMetadata

if TYPE_CHECKING:
    from streamnb.log.kafka.python.admin import KafkaPythonAdmin

T = TypeVar("T")

_OFFSET_SPECS = {"earliest": OffsetSpec.earliest(), "latest": OffsetSpec.latest()}  # type: ignore[no-untyped-call]


class ConfluentAdmin(TopicAdmin):
    def __init__(self, address: KafkaAddress) -> None:
        super().__init__(address)
        # It is short enough that a lost request can be repeated within the answer timeout.
        self._request_timeout = address.timeouts.answer / 2
        failures = Failures()
        with translated(address, "connect to"):
            self._client = open_client(AdminClient, address, failures.settings)
            try:
                self._await_connection(failures.causes)
            except BaseException:
                ConfluentAdmin.close(self)
                raise

    def committed(self, group: str) -> dict[Partition, int]:
        return self._groups.committed(group)

    def has_members(self, group: str) -> bool:
        return self._groups.has_members(group)

    def delete_group(self, group: str) -> None:
        self._groups.delete_group(group)

    def survey(
        self, resources: list[Resource], new_topics: Mapping[str, bool], replicas: int | None = None
    ) -> Survey:
        # librdkafka lacks these requests.
        return self._groups.survey(resources, new_topics, replicas)

    def request_metadata(self, name: str) -> Future[TopicDescription]:
        """Ask without waiting. `metadata_in` reads the answer."""
        self._client.poll(0)  # Reports of lost connections pile up until they are taken.
        return self._client.describe_topics(
            TopicCollection([name]), request_timeout=self._request_timeout
        )[name]

    def metadata_in(self, answer: Future[TopicDescription]) -> TopicMetadata | None:
        """None if there is no such topic."""
        with allowing(*NO_SUCH_TOPIC):
            topic = answer.result(self._address.timeouts.answer)
            has_leader = [partition.leader is not None for partition in topic.partitions]
            replicas = min((len(each.replicas) for each in topic.partitions), default=1)
            topic_id = _topic_id(topic.topic_id)
            return TopicMetadata(topic_id, len(has_leader), all(has_leader), replicas)
        return None

    def close(self) -> None:
        # AdminClient has no `close`.
        close_quietly(lambda: self._client.__exit__(None, None, None), self._address.timeouts.close)
        if "_groups" in vars(self):
            self._groups.close()

    @cached_property
    def _groups(self) -> "KafkaPythonAdmin":
        """It stays open, because the monitor asks every second and logging in is slow."""
        return group_admin(self._address)

    def _await_connection(self, causes: Iterable[str]) -> None:
        """The client tries again whatever the cause, and tells that only to a callback."""
        answer = self._client.describe_cluster(request_timeout=self._address.timeouts.answer)
        deadline = time.monotonic() + self._address.timeouts.connect
        while not wait([answer], timeout=0.05).done:
            self._client.poll(0)
            if refusal := refusal_among(causes, self._address):
                raise refusal
            if time.monotonic() > deadline:
                raise not_connected(causes, self._address)
        answer.result()

    def _retry(self, action: str, call: Callable[[], T]) -> T:
        with translated(self._address, action):
            return retrying(lambda _: call(), self._address.timeouts.answer)

    def _fetch_metadata(self, name: str) -> TopicMetadata | None:
        return self.metadata_in(self.request_metadata(name))

    def _settings(self, name: str) -> dict[str, str] | None:
        with allowing(KafkaError.TOPIC_AUTHORIZATION_FAILED):
            entries = self._request(self._client.describe_configs, ConfigResource("topic", name))
            return {key: entry.value for key, entry in entries.items() if entry.value is not None}
        return None

    def _create_topic(
        self, name: str, partitions: int, replicas: int, settings: Mapping[str, str]
    ) -> None:
        with allowing(KafkaError.TOPIC_ALREADY_EXISTS):
            self._request(
                self._client.create_topics,
                NewTopic(name, partitions, replicas, config=dict(settings)),
            )

    def _create_partitions(self, name: str, total: int) -> None:
        with allowing(KafkaError.INVALID_REPLICATION_FACTOR):
            with allowing(KafkaError.INVALID_PARTITIONS):
                self._request(self._client.create_partitions, NewPartitions(name, total))
            return
        raise too_few_brokers()

    def _delete_topic(self, name: str) -> None:
        with allowing(*NO_SUCH_TOPIC):
            self._request(self._client.delete_topics, name)

    def _list_offsets(
        self, partitions: list[Partition], query: OffsetQuery
    ) -> dict[Partition, int]:
        if not partitions:
            return {}
        spec = _OFFSET_SPECS[query] if isinstance(query, str) else OffsetSpec.for_timestamp(query)
        answers = self._client.list_offsets(
            {TopicPartition(*partition): spec for partition in partitions},
            isolation_level=IsolationLevel.READ_UNCOMMITTED,
            request_timeout=self._request_timeout,
        )
        return {
            Partition(each.topic, each.partition): answer.result(
                self._address.timeouts.answer
            ).offset
            for each, answer in answers.items()
        }

    def _delete_records(self, partition: Partition, before: int) -> bool:
        with allowing(KafkaError.OFFSET_OUT_OF_RANGE):
            self._request(self._client.delete_records, TopicPartition(*partition, before))
            return True
        return False

    def _request(self, method: Callable[..., Any], item: Any) -> Any:
        (answer,) = method([item], request_timeout=self._request_timeout).values()
        return answer.result(self._address.timeouts.answer)


def group_admin(address: KafkaAddress) -> "KafkaPythonAdmin":
    """Calls about a group from outside it go through kafka-python.

    librdkafka 2.16's own stop answering after a broker has restarted, and can abort the whole
    process (`Assertion eonce->refcnt > 0`) when the group's coordinator goes away.
    """
    from streamnb.log.kafka.python.admin import KafkaPythonAdmin  # It is slow to import.

    return KafkaPythonAdmin(address)


def _topic_id(bits: Any) -> str:
    """The id as kafka-python spells it, since a model's id is derived from it."""
    high, low = bits.get_most_significant_bits(), bits.get_least_significant_bits()
    return str(uuid.UUID(bytes=high.to_bytes(8, signed=True) + low.to_bytes(8, signed=True)))
