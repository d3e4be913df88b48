"""A transaction from outside a group, which fences the group's members."""

from collections.abc import Sequence

from streamnb.log.interface import Message, Partition
from streamnb.log.kafka.adapters import Client, Producer
from streamnb.log.kafka.fencing import fence
from streamnb.log.kafka.replication import explaining_refusals
from streamnb.log.kafka.rules import override_id
from streamnb.log.kafka.topics import TopicCache
from streamnb.log.routing import route


class KafkaOverride:
    def __init__(
        self,
        client: Client,
        cache: TopicCache,
        group: str,
        partitions: Sequence[Partition],
        seconds: float,
    ) -> None:
        self._client, self._cache = client, cache
        self._group, self._partitions = group, partitions
        self._action = f"override group {group} on"
        self._is_open = False
        with client.translated(self._action):
            self._producer: Producer = client.producer(override_id(group), seconds)
            try:
                self._producer.init_transactions(partitions[0])
            except BaseException:
                self._producer.close()
                raise

    def begin(self, messages: Sequence[Message]) -> None:
        with self._client.translated(self._action):
            self._producer.begin_transaction()
            self._is_open = True
        self._write(messages)
        with self._client.translated(self._action):
            fence(self._client, self._group, self._partitions)

    def commit(self, messages: Sequence[Message]) -> None:
        self._write(messages)
        with self._client.translated(self._action):
            self._producer.commit_transaction()
        self._is_open = False

    def close(self) -> None:
        if self._is_open:
            self._producer.abort()
        self._producer.close()

    def _write(self, messages: Sequence[Message]) -> None:
        routed = route(messages, self._cache.require)
        with explaining_refusals(self._cache, routed), self._client.translated(self._action):
            self._producer.write(routed)
