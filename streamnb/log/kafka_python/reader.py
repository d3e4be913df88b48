"""Following partitions outside any group."""

import time
from collections.abc import Mapping

from kafka import TopicPartition

from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Batch, Partition
from streamnb.log.kafka_python.errors import translated
from streamnb.log.kafka_python.fetching import Fetching
from streamnb.log.rules import offset_gone


class KafkaReader:
    def __init__(self, address: KafkaAddress, positions: Mapping[Partition, int]) -> None:
        self._address = address
        self._action = f"read {', '.join(sorted({topic for topic, _ in positions}))} from"
        self.is_closed = False
        with translated(address, self._action):
            self._fetching = Fetching(address)
            try:
                self._fetching.consumer.assign([TopicPartition(*each) for each in positions])
                self._fetching.await_metadata(positions)
                self._fetching.start_over(positions)
                for partition, offset in positions.items():
                    self._fetching.seek(partition, offset)
            except BaseException:
                self.close()
                raise

    def poll(self, timeout: float) -> list[Batch]:
        deadline = time.monotonic() + timeout
        with translated(self._address, self._action):
            while True:
                self._fetching.check_connection()
                if position := self._fetching.vanished():
                    raise offset_gone(*position)
                batches = self._fetching.take()
                remaining = deadline - time.monotonic()
                if batches or remaining <= 0:
                    return batches
                self._fetching.wait(remaining)

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._fetching.close()
