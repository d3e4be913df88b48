"""Finds workers that are in their group but get nothing done, as when a process is frozen."""

import time
from collections.abc import Mapping

from streamnb.log import Log, Partition
from streamnb.pipeline.stream import INPUT_OF, SERVICES, Stream


class Stalls:
    """It looks at each partition, since one frozen worker among several only slows the total."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        # Since when each service has had records waiting after the same offset of a partition.
        self._since: dict[tuple[str, Partition, int], float] = {}

    def poll(self, log: Log, lag: Mapping[str, int]) -> None:
        """`lag` is that of the services that run. The joiner's includes the router's."""
        waiting = []
        for part, role in INPUT_OF.items():
            service, topic = part if part in SERVICES else "joiner", self._stream.topic(role)
            if lag.get(service):
                committed = log.committed(self._stream.group(part))
                for partition, span in log.spans(topic).items():
                    if (offset := committed.get(partition, span.start)) < span.end:
                        waiting.append((service, partition, offset))
        now = time.monotonic()
        self._since = {key: self._since.get(key, now) for key in waiting}

    def seconds(self, service: str) -> float:
        """For how long one of its partitions has not moved, although records wait there."""
        now = time.monotonic()
        return now - min((at for key, at in self._since.items() if key[0] == service), default=now)
