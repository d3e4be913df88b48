"""Keeping a place in a group.

This consumer fetches nothing. Its partitions may be read only once the caller has restored its
state and said where to resume, and then another consumer does it.
"""

import struct
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaException, TopicPartition

from streamnb.log import kafka_rules
from streamnb.log.address import KafkaAddress
from streamnb.log.confluent.clients import close_quietly, milliseconds, open_client
from streamnb.log.confluent.errors import NO_SUCH_TOPIC, retrying
from streamnb.log.confluent.groups import group_admin
from streamnb.log.interface import Partition


class Joined(NamedTuple):
    partitions: list[Partition]
    # As it was at the join. An expelled consumer reports generation -1, which brokers accept.
    generation: bytes


class Membership:
    def __init__(self, address: KafkaAddress, group: str, topics: Sequence[str]) -> None:
        self._address, self._group = address, group
        self._joined: Joined | None = None
        settings = {
            "group.id": group,
            "group.protocol": "classic",
            "partition.assignment.strategy": "range",  # Eager, and kafka-python's first choice.
            "enable.auto.commit": False,
            "isolation.level": "read_committed",  # So the broker gives only stable offsets.
            "session.timeout.ms": milliseconds(kafka_rules.SESSION_TIMEOUT),
            "heartbeat.interval.ms": milliseconds(kafka_rules.HEARTBEAT_INTERVAL),
            "max.poll.interval.ms": milliseconds(kafka_rules.POLL_INTERVAL_LIMIT),
            "topic.metadata.refresh.interval.ms": milliseconds(kafka_rules.METADATA_AGE),
        }
        self._consumer = open_client(Consumer, address, settings)
        self._consumer.subscribe(list(topics), on_assign=self._on_assign, on_revoke=self._on_revoke)

    def poll(self, seconds: float) -> Joined | None:
        """The join that holds now, if any. Call it often: it is the sign of life."""
        event = self._consumer.poll(seconds)
        error = None if event is None else event.error()
        if error is not None and error.code() not in NO_SUCH_TOPIC:
            raise KafkaException(error)
        return self._joined

    def settled_offsets(self, partitions: list[Partition]) -> dict[Partition, int | None]:
        """The group's offsets, once no transaction is about to change them."""

        def fetch(seconds: float) -> dict[Partition, int | None]:
            found = self._consumer.committed([TopicPartition(*p) for p in partitions], seconds)
            for each in found:
                if each.error is not None and each.error.code() not in NO_SUCH_TOPIC:
                    raise KafkaException(each.error)
            return {
                Partition(each.topic, each.partition): each.offset if each.offset >= 0 else None
                for each in found
            }

        return retrying(fetch) if partitions else {}

    def close(self) -> None:
        member_id = self._consumer.memberid()

        def remove() -> None:
            with closing(group_admin(self._address)) as admin:
                admin.remove_member(self._group, member_id)

        # The consumer's own goodbye queues behind an unfinished join.
        if not close_quietly(self._consumer.close) and member_id:
            close_quietly(remove)

    def _on_assign(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        generation = consumer.consumer_group_metadata()  # First: after `assign` it can move on.
        consumer.assign([])
        partitions = sorted(Partition(each.topic, each.partition) for each in assigned)
        self._joined = Joined(partitions, generation) if _number(generation) >= 0 else None

    def _on_revoke(self, _consumer: Consumer, _revoked: list[TopicPartition]) -> None:
        self._joined = None


def _number(generation: bytes) -> int:
    """The client offers only its serialised form: a tag, a colon, and the number first."""
    return int(struct.unpack_from("=i", generation, generation.index(b":") + 1)[0])
