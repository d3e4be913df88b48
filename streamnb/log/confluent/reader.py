"""Following partitions outside any group."""

import time
from collections.abc import Mapping

from streamnb.log.address import KafkaAddress
from streamnb.log.confluent.admin import Admin
from streamnb.log.confluent.errors import translated
from streamnb.log.confluent.fetching import Fetching
from streamnb.log.confluent.topic_watch import TopicWatch
from streamnb.log.interface import Batch, Partition
from streamnb.log.rules import offset_gone


class ConfluentReader:
    def __init__(
        self, address: KafkaAddress, admin: Admin, positions: Mapping[Partition, int]
    ) -> None:
        topics = sorted({topic for topic, _ in positions})
        self._address = address
        self._action = f"read {', '.join(topics)} from"
        self._vanished: set[str] = set()
        self.is_closed = False
        with translated(address, self._action):
            self._watch = TopicWatch(admin, topics)
            self._fetching = Fetching(address, positions)

    def poll(self, timeout: float) -> list[Batch]:
        deadline = time.monotonic() + timeout
        with translated(self._address, self._action):
            while True:
                self._check_topics()
                batches = self._fetching.take(max(deadline - time.monotonic(), 0.0))
                if batches or time.monotonic() >= deadline:
                    return batches

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._fetching.close()

    def _check_topics(self) -> None:
        self._vanished.update(self._watch.changes())
        for partition, offset in self._fetching.positions.items():
            if partition.topic in self._vanished:
                raise offset_gone(partition, offset)
