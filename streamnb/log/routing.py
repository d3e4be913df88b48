"""Which partition a message goes to. Every back end routes here, so that all agree."""

import itertools
import random
import struct
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter

from streamnb.log.interface import LogError, Message, Partition, Topic, oversized
from streamnb.log.rules import no_such_partition

_SEED = 0x9747B28C
_MIX = 0x5BD1E995
_MASK = 0xFFFFFFFF

# Keyless messages take turns. The random start spreads the writes of short-lived processes.
_turns = itertools.count(random.SystemRandom().randrange(1 << 16))


def murmur2(key: bytes) -> int:
    """32-bit MurmurHash2 with Kafka's seed, unsigned."""
    words, spare = divmod(len(key), 4)
    state = _SEED ^ len(key)
    for word in struct.unpack_from(f"<{words}I", key):
        word = word * _MIX & _MASK
        state = (state * _MIX ^ (word ^ word >> 24) * _MIX) & _MASK
    if spare:
        state = (state ^ int.from_bytes(key[-spare:], "little")) * _MIX & _MASK
    state = (state ^ state >> 13) * _MIX & _MASK
    return state ^ state >> 15


def partition_for_key(key: bytes, partitions: int) -> int:
    """The choice that Kafka's Java client makes."""
    return (murmur2(key) & 0x7FFFFFFF) % partitions


def route(
    messages: Sequence[Message], describe: Callable[[str, int], Topic]
) -> dict[Partition, list[Message]]:
    """Group messages by partition, in order, and refuse them all if one cannot be written.

    `describe(name, partitions)` is told how many partitions the messages rely on, so that it
    can tell when what it has cached is stale.
    """
    by_topic: dict[str, list[Message]] = {}
    for name, run in itertools.groupby(messages, attrgetter("topic")):
        by_topic.setdefault(name, []).extend(run)

    routed = {}
    for name, group in by_topic.items():
        named = {number or 0 for number in set(map(attrgetter("partition"), group))}
        topic = describe(name, max(named) + 1)
        for number in named:
            if not 0 <= number < topic.partitions:
                raise no_such_partition(Partition(name, number), topic.partitions)
        for place in oversized(group, topic.max_message_bytes):
            raise LogError(
                f"A message of {group[place].size:,} bytes is too large for {name}, "
                f"which takes up to {topic.max_message_bytes:,}."
            )
        for number, share in enumerate(_spread(group, topic.partitions)):
            if share:
                routed[Partition(name, number)] = share
    return routed


def split(
    messages: Sequence[Message], max_bytes: int, max_records: int
) -> Iterator[Sequence[Message]]:
    """Cut messages into runs within both limits. A larger message is a run of its own."""
    start = size = 0
    for index, message in enumerate(messages):
        added = message.size
        if index > start and (size + added > max_bytes or index - start == max_records):
            yield messages[start:index]
            start, size = index, 0
        size += added
    if messages:
        yield messages[start:]


def _spread(messages: list[Message], partitions: int) -> list[list[Message]]:
    if partitions == 1:
        return [messages]
    shares: list[list[Message]] = [[] for _ in range(partitions)]
    for message in messages:
        if message.partition is not None:
            number = message.partition
        elif message.key is not None:
            number = partition_for_key(message.key, partitions)
        else:
            number = next(_turns) % partitions
        shares[number].append(message)
    return shares
