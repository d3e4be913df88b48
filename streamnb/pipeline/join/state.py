"""What the joiner remembers, and how that is written to its state topic."""

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import TypeAlias

import msgspec
from msgspec import Struct, field

from streamnb.log import Message, Partition, Record
from streamnb.model.input.labels import Label
from streamnb.pipeline.formats import decode_by_key

_CHANGES, _PROGRESS = b"changes/1", b"progress/1"
_PIECE_BYTES = 256 << 10


class Timeline(IntEnum):
    """Which watermark closes a case's window."""

    DATED_EVENT = 0  # The latest time that any event carried.
    UNDATED_EVENT = 1  # The time of day, up to which labels have been read.
    EARLY_LABEL = 2  # The time of day, up to which events have been read.


class Case(Struct, array_like=True, gc=False):
    """All that is known of one id: its event, its label, and what the learner was told."""

    timeline: Timeline
    since: float  # When its window opened.
    row: bytes = b""  # The first event, as JSON. Empty while a label is early.
    served: bytes = b""
    label: Label | None = None  # The last label. With a source, None is a retraction.
    label_source: tuple[int, int] | None = None  # Its partition and timestamp.
    learnt: Label | None = None  # The label that the learner has been given and still has.
    examples_partition: int | None = None
    answer: bytes = b""  # The prediction that was served, until a label has judged it.
    serial: int = 0  # The number of its latest example. 0 if that had none.
    author: str = ""  # Of the last label.


class Counts(Struct):
    joined: int = 0
    relabelled: int = 0
    retracted: int = 0
    defaulted: int = 0
    expired: int = 0
    unmatched: int = 0
    pending: int = 0  # Events whose window is open now.
    early: int = 0  # Labels that wait for their event now.
    repeated: int = 0  # Events that had an earlier one's id, but another row.
    outranked: int = 0
    forgotten: int = 0  # Events and early labels of tenants that were forgotten.

    @property
    def released(self) -> int:
        return self.joined + self.relabelled + self.retracted + self.defaulted


class Progress(Struct):
    """How far one partition has come. It ends each transaction."""

    pending_topic_id: str
    partitions: int
    offset: int | None = None
    window_seconds: float = 7 * 86_400.0
    latest_event_time: float = 0.0
    counts: Counts = field(default_factory=Counts)


Changes: TypeAlias = dict[bytes, Case | None]  # By id. None: it is forgotten.

_decode_changes = msgspec.msgpack.Decoder(list[tuple[bytes, Case | None]]).decode
_DECODERS: dict[bytes, Callable[[bytes], Changes | Progress]] = {
    _CHANGES: lambda value: dict(_decode_changes(value)),
    _PROGRESS: msgspec.json.Decoder(Progress).decode,
}


def as_messages(
    changes: Changes, progress: Progress, partition: Partition, max_bytes: int
) -> list[Message]:
    """Each case is written whole, so that nothing before its last change is needed again."""
    entries = [(_CHANGES, piece) for piece in _pieces(changes, min(max_bytes // 2, _PIECE_BYTES))]
    entries.append((_PROGRESS, msgspec.json.encode(progress)))
    topic, number = partition
    return [Message(topic, value, key, partition=number) for key, value in entries]


def read_state(record: Record, topic: str) -> Changes | Progress:
    return decode_by_key(record, topic, _DECODERS)


def _pieces(changes: Changes, most_bytes: int) -> Iterator[bytes]:
    piece: list[msgspec.Raw] = []
    size = 0
    for change in map(msgspec.msgpack.encode, changes.items()):
        if piece and size + len(change) > most_bytes:
            yield msgspec.msgpack.encode(piece)
            piece, size = [], 0
        piece.append(msgspec.Raw(change))
        size += len(change)
    if piece:
        yield msgspec.msgpack.encode(piece)
