"""What each client library must supply for reading and writing.

An adapter raises its library's own errors, or TimeoutError. The caller translates them.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from streamnb.log.interface import Batch, Message, Partition
from streamnb.log.timeouts import Timeouts

Routed = Mapping[Partition, Sequence[Message]]


class Generation(NamedTuple):
    """The outcome of one join of a group."""

    partitions: list[Partition]
    # This is captured at the join. Later, an expelled consumer would report generation -1, and
    # brokers accept a commit with that.
    group_metadata: Any


class Producer(Protocol):
    """After any error, close it: the client would carry the failed work into the next call."""

    registers_offsets_first: bool  # Whether a transaction starts sooner if it opens with offsets.

    def write(self, routed: Routed) -> None:
        """Return once the broker has acknowledged every message."""

    def init_transactions(self, partition: Partition) -> None:
        """Fence earlier holders of this partition's id, and wait for their transactions to end."""

    def begin_transaction(self) -> None: ...

    def send_offsets(self, offsets: Mapping[Partition, int], group_metadata: Any) -> None: ...

    def commit_transaction(self) -> None: ...

    def abort(self) -> None:
        """Try to spare readers the wait until the transaction times out. Never raises."""

    def close(self) -> None: ...


class PartitionConsumer(Protocol):
    """Reads given partitions outside any group."""

    def poll(self, seconds: float) -> list[Batch]:
        """Wait at most this long. It may return early with nothing."""

    def close(self) -> None: ...


class GroupConsumer(Protocol):
    """Takes part in a group under the eager protocol, and fetches only after `seek`."""

    def has_lost_topic(self) -> bool:
        """Whether a topic was deleted or made again, which the group may not notice."""

    def poll(self, seconds: float, current: Generation | None) -> list[Batch] | Generation:
        """Return records while `current` holds, and otherwise the next generation.

        Wait at most this long. It may return early with nothing.
        """

    def read_on(self) -> list[Batch]:
        """Return the records that have arrived, and never begin to join again."""

    def holds(self, generation: Generation) -> bool:
        """Take part in the group without waiting, and tell whether this join still holds."""

    def reset(self, partitions: list[Partition]) -> None:
        """Forget all positions and fetched records, to start on these partitions."""

    def committed(self, partitions: list[Partition], seconds: float) -> dict[Partition, int | None]:
        """The group's offsets, once no open transaction would change them. Or raise `NotYet`."""

    def seek(self, partition: Partition, offset: int) -> None: ...

    def close(self) -> None:
        """Leave the group at once. Never raises."""


class Client(NamedTuple):
    """One library, set up for one cluster."""

    timeouts: Timeouts
    # This turns the library's errors into `LogError`. Its argument follows the word "Cannot".
    translated: Callable[[str], AbstractContextManager[None]]
    # It takes the transactional id, if any, and the seconds that a transaction may last.
    producer: Callable[[str | None, float], Producer]
    partition_consumer: Callable[[Mapping[Partition, int]], PartitionConsumer]
    group_consumer: Callable[[str, Sequence[str]], GroupConsumer]  # It takes a group and topics.
