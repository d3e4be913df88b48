"""Writing, with or without a transaction."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streamnb.log import kafka_rules
from streamnb.log.address import KafkaAddress
from streamnb.log.confluent.admin import Admin
from streamnb.log.confluent.clients import close_quietly, milliseconds, open_client
from streamnb.log.confluent.errors import NotYet, retrying
from streamnb.log.interface import Message, Partition
from streamnb.log.routing import split

Routed = Mapping[Partition, Sequence[Message]]

_BATCH_BYTES = 512 << 10
_RECORD_FRAMING_BYTES = 32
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
    """After any error, close it: the client would carry the failed work into the next call."""

    def __init__(
        self, address: KafkaAddress, admin: Admin, transactional_id: str | None = None
    ) -> None:
        self._admin = admin
        self._partition_counts: dict[str, int] = {}
        self._failures: list[KafkaError] = []
        failures = self._failures
        settings = {
            "enable.idempotence": True,
            "batch.size": _BATCH_BYTES,
            "linger.ms": 20,  # It only fills batches: flushing does not wait for it.
            "message.max.bytes": _QUEUE_BYTES,
            "queue.buffering.max.kbytes": _QUEUE_BYTES >> 10,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _message: failures.append(error),
        }
        if transactional_id is not None:
            settings["transactional.id"] = transactional_id
            settings["transaction.timeout.ms"] = milliseconds(kafka_rules.TRANSACTION_TIMEOUT)
        self._client = open_client(confluent_kafka.Producer, address, settings)

    def fence(self, partition: Partition) -> None:
        """Return once earlier holders of the id are fenced, and their transactions settled."""
        # With no connection yet, the client would try again only after half a second.
        # The first answer comes over the bootstrap connection, which is then dropped.
        for _ in range(2):
            retrying(partial(self._client.list_topics, partition.topic))
        retrying(self._client.init_transactions)

    def commit(self, routed: Routed, partition: Partition, offset: int, generation: bytes) -> None:
        offsets = [TopicPartition(*partition, offset)]
        send_offsets = partial(self._client.send_offsets_to_transaction, offsets, generation)
        self._client.begin_transaction()
        if routed:
            # A transaction's first request is refused until the last transaction is settled.
            # The client repeats this one after our backoff, but a write after a fixed 20 ms.
            retrying(send_offsets)
            try:
                self.write(routed)
            except KafkaException as error:
                if error.args[0].code() in _CONSEQUENCES:
                    self._client.begin_transaction()  # It refuses, and gives the cause.
                raise
        retrying(send_offsets)
        self._end_transaction()

    def write(self, routed: Routed) -> None:
        """Return once the broker has acknowledged every message."""
        for partition in routed:
            if partition.number >= self._partition_counts.get(partition.topic, 0):
                retrying(partial(self._look_up, partition))
        for partition, messages in routed.items():
            limit = self._admin.require(partition.topic).max_message_bytes
            if limit >= _BATCH_BYTES:
                self._enqueue(partition, messages)
                continue
            # The client has one batch size for all topics. Only a flush ends a batch sooner.
            for run in split(messages, limit // 2, limit // 2 // _RECORD_FRAMING_BYTES + 1):
                self._enqueue(partition, run)
                self._flush()
        self._flush()

    def abort(self) -> None:
        """Try to spare readers the wait until an open transaction is fenced or times out."""
        with suppress(Exception):
            self._client.abort_transaction(kafka_rules.CLOSE_TIMEOUT)

    def close(self) -> None:
        # The client's own `close` would flush, abort, and warn on stderr if that failed.
        def drop() -> None:
            self._client.purge()
            del self._client

        close_quietly(drop)

    def _end_transaction(self) -> None:
        retrying(self._client.commit_transaction)

    def _look_up(self, partition: Partition, seconds: float) -> None:
        """Refresh the client's metadata. It refuses a partition that it has not heard of."""
        topic = self._client.list_topics(partition.topic, seconds).topics[partition.topic]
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
        while (left := self._client.flush(kafka_rules.ANSWER_TIMEOUT)) and not self._failures:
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
