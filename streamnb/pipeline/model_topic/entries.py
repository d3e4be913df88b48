"""The records of the model topic. Each delta or snapshot is a container, cut into pieces."""

from typing import NamedTuple

import msgspec

from streamnb.errors import ModelFormatError
from streamnb.log import Log, Message, Partition, Record
from streamnb.pipeline.reading import peek

DELTA = "delta"  # What one batch added. Sequence numbers count them from 1.
SNAPSHOT = "snapshot"  # The sum of the deltas up to its sequence number.
EPOCH = "epoch"  # It opens the transaction by which a command replaces the model. It has no value.

PIECE_BYTES = 512 * 1024


class Piece(msgspec.Struct, frozen=True, omit_defaults=True):
    """The key of a record."""

    kind: str
    sequence: int
    index: int
    count: int
    epoch: int = 0  # How many times the model had been replaced.


class Entry(NamedTuple):
    kind: str
    sequence: int
    data: bytes
    epoch: int = 0


_decode_piece = msgspec.json.Decoder(Piece).decode


def cut(entry: Entry, partition: Partition, max_message_bytes: int) -> list[Message]:
    size = min(PIECE_BYTES, max_message_bytes - 128)
    starts = range(0, len(entry.data), size)
    return [
        Message(
            partition.topic,
            entry.data[start : start + size],
            msgspec.json.encode(Piece(entry.kind, entry.sequence, index, len(starts), entry.epoch)),
            partition=partition.number,
        )
        for index, start in enumerate(starts)
    ]


def epoch_marker(epoch: int, partition: Partition) -> Message:
    key = msgspec.json.encode(Piece(EPOCH, 0, 0, 1, epoch))
    return Message(partition.topic, b"", key, partition=partition.number)


def piece_of(record: Record, where: str) -> Piece:
    try:
        piece = _decode_piece(record.key or b"")
    except (ValueError, RecursionError):
        raise ModelFormatError(
            f"{where} has a record at offset {record.offset} that is not part of a streamnb model. "
            "Give streamnb a topic of its own with --model-topic."
        ) from None
    if piece.kind not in (DELTA, SNAPSHOT, EPOCH):
        raise ModelFormatError(
            f"{where} holds a {piece.kind!r}, which this release does not know. Upgrade streamnb."
        )
    return piece


class Assembler:
    """Puts the pieces of one partition together again."""

    def __init__(self) -> None:
        self._expected: Piece | None = None
        self._parts: list[bytes] = []

    def add(self, piece: Piece, value: bytes) -> Entry | None:
        """The entry that this piece completes, if all the pieces before it came in order."""
        if piece.index == 0:
            self._parts = []
        elif piece != self._expected:
            return None
        self._parts.append(value)
        self._expected = msgspec.structs.replace(piece, index=piece.index + 1)
        if piece.index + 1 < piece.count:
            return None
        entry = Entry(piece.kind, piece.sequence, b"".join(self._parts), piece.epoch)
        self._expected, self._parts = None, []
        return entry


def latest_entries(log: Log, topic: str) -> list[Entry]:
    """A quick look at the live model's settings and fields, which does not read all of it."""
    assembler, where = Assembler(), f"Topic {topic}"
    entries = (assembler.add(piece_of(r, where), r.value or b"") for r in peek(log, topic))
    return [entry for entry in entries if entry and entry.kind != EPOCH]


def check_is_model_topic(log: Log, topic: str) -> None:
    for record in peek(log, topic):
        piece_of(record, f"Topic {topic}")
