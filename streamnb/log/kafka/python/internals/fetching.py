"""Fetching records, for readers and members alike.

This drives the consumer's fetcher itself. `KafkaConsumer.poll` does not return when it has passed
only transaction markers, stalls a busy partition behind a long poll on idle ones, and keeps
silent about a broker that has gone.
"""

import threading
import time
from collections.abc import Collection
from typing import Any

from kafka import KafkaConsumer, TopicPartition, errors

from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Batch, Partition
from streamnb.log.kafka import rules
from streamnb.log.kafka.python.internals.network import disconnect, open_client
from streamnb.log.kafka.python.internals.unpacking import PartitionRecords
from streamnb.log.kafka.rules import milliseconds
from streamnb.log.kafka.topic_identity import TopicIdentity
from streamnb.log.kafka.watchdog import StallDetector
from streamnb.log.rules import POLL_BYTES, POLL_RECORDS, offset_gone

_LONGEST_WAIT = 0.25  # The group and the metadata are checked at least this often.
_RETRY_WAIT = 0.02


class Fetcher:
    def __init__(self, address: KafkaAddress, **config: Any) -> None:
        self._address = address
        self.consumer = open_client(
            KafkaConsumer,
            address,
            isolation_level="read_committed",
            auto_offset_reset="none",
            enable_auto_commit=False,
            enable_incremental_fetch_sessions=False,
            fetch_max_bytes=POLL_BYTES,
            max_partition_fetch_bytes=POLL_BYTES,
            receive_message_max_bytes=1 << 30,  # The broker sends a larger record all the same.
            metadata_max_age_ms=milliseconds(rules.METADATA_AGE),
            metrics_enabled=False,
            **config,
        )
        self._fetcher = self.consumer._fetcher
        self._fetcher.PartitionRecords = PartitionRecords
        self._cluster = self.consumer._cluster
        self._positions: dict[Partition, int] = {}
        self._topics: dict[str, TopicIdentity] = {}
        self._lost_topics: set[str] = set()
        self._answered = threading.Event()
        self._stall = StallDetector(self._address.timeouts.answer)

    def await_metadata(self, partitions: Collection[Partition]) -> None:
        deadline = time.monotonic() + self._address.timeouts.answer
        while any(
            self._cluster.leader_for_partition(TopicPartition(*p)) is None for p in partitions
        ):
            self.check_connection()
            if time.monotonic() > deadline:
                raise TimeoutError
            self._cluster.request_update()
            time.sleep(0.005)

    def reset(self, partitions: Collection[Partition]) -> None:
        """Forget all positions, and note which topics these partitions belong to now."""
        self._positions.clear()
        self._topics = {t: TopicIdentity(str(self._cluster.topic_id(t))) for t, _ in partitions}
        self._lost_topics.clear()

    def seek(self, partition: Partition, offset: int) -> None:
        if offset < 0:
            raise offset_gone(partition, offset)
        self.consumer.seek(TopicPartition(*partition), offset)
        self._positions[partition] = offset

    def check_connection(self) -> None:
        if self._cluster.unauthorized_topics:
            raise errors.TopicAuthorizationFailedError(*self._cluster.unauthorized_topics)
        self._stall.check(self._cluster._last_successful_refresh_ms)

    def lost_position(self) -> tuple[Partition, int] | None:
        """A position whose topic has been deleted, and perhaps made again."""
        replied_at = self._cluster._last_successful_refresh_ms / 1000
        for topic, identity in self._topics.items():
            is_listed = self._cluster.leader_for_partition(TopicPartition(topic, 0)) is not None
            topic_id = str(self._cluster.topic_id(topic)) if is_listed else None
            if identity.is_changed_by(topic_id, replied_at):
                self._lost_topics.add(topic)
        for partition, offset in self._positions.items():
            if partition.topic in self._lost_topics:
                return partition, offset
        return None

    def poll(self, seconds: float) -> list[Batch]:
        """Return what has arrived. If nothing has, wait for a fetch, which the next call reads."""
        batches = self._take()
        if not batches and seconds:
            is_idle = self._is_fetching() or not self._positions
            self._answered.wait(min(seconds, _LONGEST_WAIT if is_idle else _RETRY_WAIT))
        return batches

    def close(self) -> None:
        disconnect(self.consumer._client, self._address.timeouts.close)

    def _take(self) -> list[Batch]:
        """Return what has arrived, and ask for more."""
        if not (self._answered.is_set() or self._has_buffered()) and self._is_fetching():
            return []
        self._answered.clear()
        try:
            self._fetcher.maybe_validate_positions()
            self._fetcher.validate_offsets_if_needed()
            fetched, _ = self._fetcher.fetched_records(POLL_RECORDS)
        except errors.OffsetOutOfRangeError as error:
            key, offset = next(iter(error.args[0].items()))
            raise offset_gone(Partition(*key), offset) from error
        except errors.LogTruncationError as error:
            partition = Partition(*next(iter(error.divergent_offsets)))
            raise offset_gone(partition, self._positions[partition]) from error
        self.consumer._net.run(self._fetch_more)

        batches = []
        for partition, last_end in self._positions.items():
            end = self.consumer._subscription.assignment[partition].position.offset
            if end > last_end:
                batches.append(Batch(partition, fetched.get(partition, []), end))
                self._positions[partition] = end
        return batches

    def _is_fetching(self) -> bool:
        return bool(self._fetcher.in_flight_fetches())

    def _has_buffered(self) -> bool:
        return bool(self._fetcher._next_partition_records or self._fetcher._completed_fetches)

    async def _fetch_more(self) -> None:
        # A fetch leaves out the partitions that still have records here. The broker would hold
        # it for the idle ones, and no other could be sent until it came back.
        if not self._has_buffered():
            for fetch in await self._fetcher._send_fetches_async():
                fetch.add_both(lambda _: self._answered.set())
