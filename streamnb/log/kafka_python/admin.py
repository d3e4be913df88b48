"""Topics, offsets and groups."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from kafka import KafkaAdminClient, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource, MemberToRemove

from streamnb.log import kafka_rules, rules
from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Partition, Span, Topic
from streamnb.log.kafka_python.errors import raise_for, translated
from streamnb.log.kafka_python.network import disconnect, open_client
from streamnb.log.kafka_topics import KnownTopics
from streamnb.log.watchdog import within

T = TypeVar("T")

_RETRY_SECONDS = 0.025


class Admin(KnownTopics):
    def __init__(self, address: KafkaAddress) -> None:
        super().__init__(address)
        with translated(address, "connect to"):
            self._client = open_client(KafkaAdminClient, address)

    def create_topic(self, name: str, partitions: int, *, keep_forever: bool = False) -> None:
        rules.check_new_topic(name, partitions)
        settings = kafka_rules.KEEP_FOREVER if keep_forever else {}

        def create() -> None:
            if self._metadata(name) is None:  # Asking first needs no right to create.
                request = {name: {"num_partitions": partitions, "configs": settings}}
                (result,) = self._client.create_topics(request, raise_errors=False)["topics"]
                with suppress(errors.TopicAlreadyExistsError):
                    raise_for(result["error_code"], result.get("error_message"))
            self._check_usable(name, 1)

        self._ask(f"create {name} on", create)

    def grow_topic(self, name: str, partitions: int) -> None:
        def grow() -> None:
            if len(self._partitions(name)) < partitions:
                response = self._client.create_partitions({name: partitions}, raise_errors=False)
                (result,) = response.results
                with suppress(errors.InvalidPartitionsError):  # Another worker was quicker.
                    raise_for(result.error_code, result.error_message)
            self._check_usable(name, partitions)

        self.require(name, partitions)
        self._ask(f"add partitions to {name} on", grow)

    def delete_topic(self, name: str) -> None:
        def delete() -> None:
            (result,) = self._client.delete_topics([name], raise_errors=False)["topics"]
            with suppress(errors.UnknownTopicOrPartitionError):
                raise_for(result["error_code"], result.get("error_message"))

        def check_gone() -> None:
            now = self._metadata(name)
            if now is not None and now.get("topic_id") == old.get("topic_id"):
                raise errors.StaleMetadata

        action = f"delete {name} on"
        if old := self._ask(action, lambda: self._metadata(name)) or {}:
            self._ask(action, delete)
            self._ask(action, check_gone)
        self._known.pop(name, None)

    def _describe(self, name: str) -> Topic | None:
        def describe() -> Topic | None:
            metadata = self._metadata(name)
            if metadata is None:
                return None
            return kafka_rules.topic_from_settings(
                str(metadata.get("topic_id")), len(metadata["partitions"]), self._settings(name)
            )

        return self._ask(f"describe {name} on", describe)

    def spans(self, topic: str) -> dict[Partition, Span]:
        def spans() -> dict[Partition, Span]:
            partitions = self._partitions(topic)
            starts = self._offsets(partitions, OffsetSpec.EARLIEST)
            ends = self._offsets(partitions, OffsetSpec.LATEST)
            return {Partition(*each): Span(starts[each], ends[each]) for each in partitions}

        return self._ask(f"list the offsets of {topic} on", spans)

    def offsets_at(self, topic: str, timestamp_ms: int) -> dict[Partition, int]:
        def offsets() -> dict[Partition, int]:
            partitions = self._partitions(topic)
            ends = self._offsets(partitions, OffsetSpec.LATEST)  # First, to skip no newcomer.
            found = self._offsets(partitions, timestamp_ms)
            return {Partition(*p): found[p] if found[p] >= 0 else ends[p] for p in partitions}

        return self._ask(f"list the offsets of {topic} on", offsets)

    def trim(self, partition: Partition, before: int) -> None:
        def trim() -> None:
            try:
                self._client.delete_records({TopicPartition(*partition): before})
            except errors.OffsetOutOfRangeError as error:
                raise rules.offset_gone(partition, before) from error

        self.require_partition(partition)
        if before < 0:  # Kafka would take -1 to mean everything.
            raise rules.offset_gone(partition, before)
        self._ask(f"delete records of {partition.topic} on", trim)

    def committed(self, group: str) -> dict[Partition, int]:
        offsets = self._ask(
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

        return self._ask(f"describe group {group} on", has_members)

    def delete_group(self, group: str) -> None:
        def delete() -> None:
            outcome = self._client.delete_groups([group])[group]
            if outcome == "NonEmptyGroupError":
                raise rules.group_in_use(group)
            if outcome not in ("OK", "GroupIdNotFoundError"):
                raise getattr(errors, outcome, errors.KafkaError)()

        self._ask(f"delete group {group} on", delete)

    def remove_member(self, group: str, member_id: str) -> None:
        """If this fails, the broker drops the member when its session ends."""
        with suppress(Exception):
            self._ask(
                f"leave group {group} on",
                lambda: self._client.remove_group_members(group, [MemberToRemove(member_id)]),
                kafka_rules.CLOSE_TIMEOUT,
            )

    def close(self) -> None:
        disconnect(self._client._client)

    def _ask(self, action: str, call: Callable[[], T], seconds: float | None = None) -> T:
        """Repeat `call` while it fails in a way that may pass."""
        seconds = seconds or kafka_rules.ANSWER_TIMEOUT
        deadline = time.monotonic() + seconds

        def repeat() -> T:
            while True:
                try:
                    return call()
                except errors.RetriableError:
                    if time.monotonic() + 2 * _RETRY_SECONDS > deadline:
                        raise
                # The client never forgets these, though they move when a broker fails.
                self._client._controller_id = None
                self._client._manager.cluster._coordinators.clear()
                time.sleep(_RETRY_SECONDS)

        with translated(self._address, action):
            return within(seconds, repeat)

    def _metadata(self, name: str) -> dict[str, Any] | None:
        if not rules.is_topic_name(name):
            return None
        metadata: dict[str, Any] = self._client.describe_topics([name])[0]
        if metadata["error_code"] == errors.UnknownTopicOrPartitionError.errno:
            return None
        raise_for(metadata["error_code"])
        return metadata

    def _partitions(self, name: str) -> list[TopicPartition]:
        metadata = self._metadata(name)
        partitions = metadata["partitions"] if metadata else []
        if any(partition["leader_id"] < 0 for partition in partitions):
            raise errors.LeaderNotAvailableError(name)
        return [TopicPartition(name, number) for number in range(len(partitions))]

    def _offsets(self, partitions: list[TopicPartition], spec: int) -> dict[TopicPartition, int]:
        # This reads uncommitted. A consumer's end offset would stop at an open transaction.
        found = self._client.list_partition_offsets(dict.fromkeys(partitions, spec))
        return {partition: each.offset for partition, each in found.items()}

    def _check_usable(self, name: str, at_least: int) -> None:
        self._known.pop(name, None)
        partitions = self._partitions(name)
        if len(partitions) < at_least:
            raise errors.StaleMetadata
        self._offsets(partitions, OffsetSpec.LATEST)  # It fails until each leader is at work.

    def _settings(self, name: str) -> dict[str, str] | None:
        # describe_configs drops the error code, and a refusal would look like no retention.
        resource = ConfigResource("topic", name, list(kafka_rules.TOPIC_SETTINGS))
        manager = self._client._manager
        response = manager.run(manager.send, self._client._describe_configs_request([resource]))
        (result,) = response.results
        if result.error_code == errors.TopicAuthorizationFailedError.errno:
            return None
        raise_for(result.error_code, result.error_message)
        return {each.name: each.value for each in result.configs if each.value is not None}
