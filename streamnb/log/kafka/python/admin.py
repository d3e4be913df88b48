"""Topics, offsets and groups."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from kafka import KafkaAdminClient, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource, MemberToRemove

from streamnb.log import rules
from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Partition, Resource, Survey
from streamnb.log.kafka.admin import OffsetQuery, TopicAdmin
from streamnb.log.kafka.errors import NotYet, too_few_brokers
from streamnb.log.kafka.python.errors import raise_for, translated
from streamnb.log.kafka.python.internals import requests
from streamnb.log.kafka.python.internals.network import open_client
from streamnb.log.kafka.python.survey import Surveyor
from streamnb.log.kafka.rules import RETRY_PAUSE
from streamnb.log.kafka.topics import TOPIC_SETTINGS, TopicMetadata
from streamnb.log.kafka.watchdog import within

T = TypeVar("T")

_OFFSET_SPECS: dict[OffsetQuery, int] = {
    "earliest": OffsetSpec.EARLIEST,
    "latest": OffsetSpec.LATEST,
}


class KafkaPythonAdmin(TopicAdmin):
    def __init__(self, address: KafkaAddress) -> None:
        super().__init__(address)
        with translated(address, "connect to"):
            self._client = open_client(KafkaAdminClient, address)

    def committed(self, group: str) -> dict[Partition, int]:
        offsets = self._retry(
            f"list the offsets of group {group} on", lambda: self._client.list_group_offsets(group)
        )[group]
        return {Partition(*key): each.offset for key, each in offsets.items() if each.offset >= 0}

    def has_members(self, group: str) -> bool:
        def has_members() -> bool:
            description = self._client.describe_groups([group])[group]
            if code := re.match(r"\[Error (-?\d+)\]", description["error"] or ""):
                with suppress(errors.GroupIdNotFoundError):
                    raise_for(int(code[1]))
            return bool(description["members"])

        return self._retry(f"describe group {group} on", has_members)

    def delete_group(self, group: str) -> None:
        def delete() -> None:
            outcome = self._client.delete_groups([group])[group]
            if outcome == "NonEmptyGroupError":
                raise rules.group_in_use(group)
            if outcome not in ("OK", "GroupIdNotFoundError"):
                raise getattr(errors, outcome, errors.KafkaError)()

        self._retry(f"delete group {group} on", delete)

    def remove_member(self, group: str, member_id: str) -> None:
        """If this fails, the broker drops the member when its session ends."""
        with suppress(Exception):
            self._retry(
                f"leave group {group} on",
                lambda: self._client.remove_group_members(group, [MemberToRemove(member_id)]),
                self._address.timeouts.close,
            )

    def survey(
        self, resources: list[Resource], new_topics: Mapping[str, bool], replicas: int | None = None
    ) -> Survey:
        return Surveyor(self._client, self._address.timeouts, self._retry).survey(
            resources, new_topics, replicas
        )

    def close(self) -> None:
        requests.close(self._client, self._address.timeouts.close)

    def _retry(self, action: str, call: Callable[[], T], seconds: float | None = None) -> T:
        seconds = seconds or self._address.timeouts.answer
        deadline = time.monotonic() + seconds

        def repeat() -> T:
            while True:
                try:
                    return call()
                except (errors.RetriableError, NotYet):
                    if time.monotonic() + 2 * RETRY_PAUSE > deadline:
                        raise
                requests.forget_coordinators(self._client)
                time.sleep(RETRY_PAUSE)

        with translated(self._address, action):
            return within(seconds, repeat)

    def _fetch_metadata(self, name: str) -> TopicMetadata | None:
        (metadata,) = self._client.describe_topics([name])
        if metadata["error_code"] == errors.UnknownTopicOrPartitionError.errno:
            return None
        raise_for(metadata["error_code"])
        has_leader = [partition["leader_id"] >= 0 for partition in metadata["partitions"]]
        replicas = min((len(each["replica_nodes"]) for each in metadata["partitions"]), default=1)
        topic_id = str(metadata.get("topic_id"))
        return TopicMetadata(topic_id, len(has_leader), all(has_leader), replicas)

    def _settings(self, name: str) -> dict[str, str] | None:
        resource = ConfigResource("topic", name, list(TOPIC_SETTINGS))
        result = requests.describe_configs(self._client, resource)
        if result.error_code == errors.TopicAuthorizationFailedError.errno:
            return None
        raise_for(result.error_code, result.error_message)
        return {each.name: each.value for each in result.configs if each.value is not None}

    def _create_topic(
        self, name: str, partitions: int, replicas: int, settings: Mapping[str, str]
    ) -> None:
        topic = {"num_partitions": partitions, "replication_factor": replicas, "configs": settings}
        (result,) = self._client.create_topics({name: topic}, raise_errors=False)["topics"]
        with suppress(errors.TopicAlreadyExistsError):
            raise_for(result["error_code"], result.get("error_message"))

    def _create_partitions(self, name: str, total: int) -> None:
        (result,) = self._client.create_partitions({name: total}, raise_errors=False).results
        if result.error_code == errors.InvalidReplicationFactorError.errno:
            raise too_few_brokers()
        with suppress(errors.InvalidPartitionsError):
            raise_for(result.error_code, result.error_message)

    def _delete_topic(self, name: str) -> None:
        (result,) = self._client.delete_topics([name], raise_errors=False)["topics"]
        with suppress(errors.UnknownTopicOrPartitionError):
            raise_for(result["error_code"], result.get("error_message"))

    def _list_offsets(
        self, partitions: list[Partition], query: OffsetQuery
    ) -> dict[Partition, int]:
        spec = _OFFSET_SPECS.get(query, query)
        found = self._client.list_partition_offsets({TopicPartition(*p): spec for p in partitions})
        return {Partition(*partition): each.offset for partition, each in found.items()}

    def _delete_records(self, partition: Partition, before: int) -> bool:
        with suppress(errors.OffsetOutOfRangeError):
            self._client.delete_records({TopicPartition(*partition): before})
            return True
        return False
