"""Writing, with or without a transaction.

Two things go below KafkaProducer's public calls. Records are queued as whole batches, since
`send` refuses a null header value or a record of nulls, and spends most of its time on a future
for each record. And each step of a transaction is awaited here, since its own have no time limit.
"""

import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.producer.producer_batch import ProducerBatch
from kafka.record import MemoryRecordsBuilder

from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Message, Partition
from streamnb.log.kafka import rules
from streamnb.log.kafka.adapters import Routed
from streamnb.log.kafka.python.internals.network import open_client
from streamnb.log.kafka.python.internals.packing import pack
from streamnb.log.kafka.rules import milliseconds
from streamnb.log.kafka.topics import TopicCache


class Producer:
    registers_offsets_first = False

    def __init__(
        self,
        address: KafkaAddress,
        cache: TopicCache,
        transactional_id: str | None = None,
        transaction_seconds: float = rules.TRANSACTION_TIMEOUT,
    ) -> None:
        self._address, self._cache = address, cache
        self._client = open_client(
            KafkaProducer,
            address,
            transactional_id=transactional_id,
            enable_idempotence=True,
            transaction_timeout_ms=milliseconds(transaction_seconds),
            max_request_size=rules.BYTES_IN_FLIGHT,
            metrics_enabled=False,
        )
        self._transactions = self._client._transaction_manager

    def init_transactions(self, partition: Partition) -> None:
        self._await(self._transactions.initialize_transactions())

    def begin_transaction(self) -> None:
        self._client.begin_transaction()

    def send_offsets(self, offsets: Mapping[Partition, int], group_metadata: Any) -> None:
        entries = {TopicPartition(*p): OffsetAndMetadata(n, "", -1) for p, n in offsets.items()}
        self._await(self._transactions.send_offsets_to_transaction(entries, group_metadata))

    def commit_transaction(self) -> None:
        self._await(self._transactions.begin_commit())

    def write(self, routed: Routed) -> None:
        for topic in {partition.topic for partition in routed}:
            self._client._sender.add_topic(topic)
        if self._transactions.is_transactional():
            with self._transactions._lock:  # So that one request registers them all.
                for each in routed:
                    self._transactions.maybe_add_partition_to_transaction(TopicPartition(*each))
        in_flight: deque[tuple[ProducerBatch, int]] = deque()
        bytes_in_flight = 0
        for partition, messages in routed.items():
            for records in self._pack(partition.topic, messages):
                size = records.size_in_bytes()
                in_flight.append((self._enqueue(TopicPartition(*partition), records), size))
                bytes_in_flight += size
                # Small batches are held back, so that they share one request to each broker.
                if bytes_in_flight > rules.BATCH_BYTES // 2:
                    self._client._sender.wakeup()
                while bytes_in_flight > rules.BYTES_IN_FLIGHT:
                    batch, size = in_flight.popleft()
                    _await_batch(batch, self._address.timeouts.answer)
                    bytes_in_flight -= size
        self._client._sender.wakeup()
        for batch, _ in in_flight:
            _await_batch(batch, self._address.timeouts.answer)

    def abort(self) -> None:
        with suppress(Exception):
            self._await(self._transactions.begin_abort(), self._address.timeouts.close)

    def close(self) -> None:
        self._client._sender.force_close()
        self._client._closed = True  # Otherwise `close` and the finalizer would try to flush.
        self._client.close()

    def _pack(self, topic: str, messages: Sequence[Message]) -> Iterator[MemoryRecordsBuilder]:
        limit = min(rules.BATCH_BYTES, self._cache.require(topic).max_message_bytes)
        codec = self._client.config["compression_attrs"]
        return pack(messages, limit, codec, time.time_ns() // 1_000_000)

    def _enqueue(self, partition: TopicPartition, records: MemoryRecordsBuilder) -> ProducerBatch:
        batch = ProducerBatch(partition, records)
        accumulator = self._client._accumulator
        with accumulator._tp_lock(partition):
            accumulator._batches[partition].append(batch)
            accumulator._incomplete.add(batch)
        return batch

    def _await(self, step: Any, seconds: float | None = None) -> None:
        self._client._sender.wakeup()
        if not step.wait(milliseconds(seconds or self._address.timeouts.answer)):
            raise TimeoutError


def _await_batch(batch: ProducerBatch, seconds: float) -> None:
    if not batch.produce_future.wait(seconds):
        raise TimeoutError
    _offset, _timestamp, error_of_record = batch.produce_future.value
    if error_of_record is not None:
        raise error_of_record(0)
