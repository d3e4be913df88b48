"""Writing, with or without a transaction."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Message, Partition
from streamnb.log.kafka import rules
from streamnb.log.kafka.adapters import Routed
from streamnb.log.kafka.confluent.clients import close_quietly, open_client
from streamnb.log.kafka.confluent.errors import retrying
from streamnb.log.kafka.errors import NotYet
from streamnb.log.kafka.rules import milliseconds
from streamnb.log.kafka.topics import TopicCache
from streamnb.log.kafka.watchdog import within
from streamnb.log.routing import split

_RECORD_FRAMING_BYTES = 32
_OVERRUN_SECONDS = 0.5  # The client gets this long to report its own timeout, which says more.
# The queue must take the largest message that any topic does.
_QUEUE_BYTES = 65 << 20

# What messages fail with when something else has failed first.
_CONSEQUENCES = (
    KafkaError._PURGE_QUEUE,
    KafkaError._PURGE_INFLIGHT,
    KafkaError._STATE,
    KafkaError._FATAL,
)


class Producer:
    # The broker refuses a transaction's first request until the previous transaction has ended.
    # librdkafka repeats a request for offsets after our short backoff, but a write after 20 ms.
    registers_offsets_first = True

    def __init__(
        self,
        address: KafkaAddress,
        cache: TopicCache,
        transactional_id: str | None = None,
        transaction_seconds: float = rules.TRANSACTION_TIMEOUT,
    ) -> None:
        self._address, self._cache = address, cache
        self._is_transactional = transactional_id is not None
        self._partition_counts: dict[str, int] = {}
        self._failures: list[KafkaError] = []
        failures = self._failures
        settings = {
            "enable.idempotence": True,
            "batch.size": rules.BATCH_BYTES,
            "linger.ms": 20,  # It only fills batches: flushing does not wait for it.
            "message.max.bytes": _QUEUE_BYTES,
            "queue.buffering.max.kbytes": _QUEUE_BYTES >> 10,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _message: failures.append(error),
        }
        if transactional_id is not None:
            settings["transactional.id"] = transactional_id
            settings["transaction.timeout.ms"] = milliseconds(transaction_seconds)
        self._client = open_client(confluent_kafka.Producer, address, settings)

    def init_transactions(self, partition: Partition) -> None:
        # With no connection yet, the client would try again only after half a second.
        # The first answer comes over the bootstrap connection, which is then dropped.
        for _ in range(2):
            self._retry("list_topics", partition.topic)
        self._retry("init_transactions")

    def begin_transaction(self) -> None:
        self._client.begin_transaction()

    def send_offsets(self, offsets: Mapping[Partition, int], group_metadata: Any) -> None:
        entries = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
        self._retry("send_offsets_to_transaction", entries, group_metadata)

    def commit_transaction(self) -> None:
        self._retry("commit_transaction")

    def write(self, routed: Routed) -> None:
        try:
            self._write(routed)
        except KafkaException as error:
            if self._is_transactional and error.args[0].code() in _CONSEQUENCES:
                self._client.begin_transaction()  # This fails with the original cause.
            raise

    def abort(self) -> None:
        with suppress(Exception):
            self._call("abort_transaction", (), self._address.timeouts.close)

    def close(self) -> None:
        # The client's own `close` would flush, abort, and warn on stderr if that failed.
        def drop() -> None:
            self._client.purge()
            del self._client

        close_quietly(drop, self._address.timeouts.close)

    def _retry(self, method: str, *arguments: object) -> None:
        retrying(partial(self._call, method, arguments), self._address.timeouts.answer)

    def _call(self, method: str, arguments: tuple[object, ...], seconds: float) -> Any:
        """The client can ignore the timeout when a coordinator restarts (its issue 5456).

        The method goes by name, so that no traceback holds the client: dropping the last
        reference to it can block.
        """
        return within(
            seconds + _OVERRUN_SECONDS, lambda: getattr(self._client, method)(*arguments, seconds)
        )

    def _write(self, routed: Routed) -> None:
        for partition in routed:
            if partition.number >= self._partition_counts.get(partition.topic, 0):
                retrying(partial(self._look_up, partition), self._address.timeouts.answer)
        for partition, messages in routed.items():
            limit = self._cache.require(partition.topic).max_message_bytes
            if limit >= rules.BATCH_BYTES:
                self._enqueue(partition, messages)
                continue
            # The client has one batch size for all topics. Only a flush ends a batch sooner.
            for run in split(messages, limit // 2, limit // 2 // _RECORD_FRAMING_BYTES + 1):
                self._enqueue(partition, run)
                self._flush()
        self._flush()

    def _look_up(self, partition: Partition, seconds: float) -> None:
        """Refresh the client's metadata. It refuses a partition that it has not heard of."""
        topic = self._call("list_topics", (partition.topic,), seconds).topics[partition.topic]
        if topic.error is not None:
            raise KafkaException(topic.error)
        if partition.number >= len(topic.partitions):
            raise NotYet(f"partition {partition.number} of {partition.topic} is not listed")
        self._partition_counts[partition.topic] = len(topic.partitions)

    def _enqueue(self, partition: Partition, messages: Iterable[Message]) -> None:
        produce, (topic, number) = self._client.produce, partition
        for message in messages:
            try:
                if message.headers:
                    produce(topic, message.value, message.key, number, headers=[*message.headers])
                else:
                    produce(topic, message.value, message.key, number)
            except BufferError:
                self._flush()
                self._enqueue(partition, [message])
            except KafkaException:
                self._raise_failure()
                raise

    def _flush(self) -> None:
        waiting = len(self._client)
        while (left := self._client.flush(self._address.timeouts.answer)) and not self._failures:
            if left >= waiting:
                raise TimeoutError
            waiting = left
        self._raise_failure()

    def _raise_failure(self) -> None:
        """Raise the cause, if a delivery failed. Later messages fail only because of it."""
        self._client.poll(0)
        if self._failures:
            raise KafkaException(
                min(self._failures, key=lambda error: error.code() in _CONSEQUENCES)
            )
