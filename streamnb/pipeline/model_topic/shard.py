"""What is known of one partition of the model topic."""

import dataclasses
from collections import deque
from dataclasses import dataclass, field

from msgspec import UNSET
from msgspec.structs import replace

from streamnb.errors import ModelFormatError
from streamnb.log import Partition, Record
from streamnb.model.format import container
from streamnb.model.format.schema import Source, Tuning
from streamnb.model.format.stored import Stored, with_removed
from streamnb.model.spares import Spares, deep_copy
from streamnb.model.state import ModelState
from streamnb.pipeline.model_topic.entries import DELTA, EPOCH, SNAPSHOT, Assembler, Piece, piece_of
from streamnb.pipeline.model_topic.ledger import Ledger

START_OVER = (
    "Put a saved model in its place with streamnb restore FILE, or else start over with streamnb "
    "reset."
)


class Replaced(Exception):
    """The topic has an entry of a later epoch."""

    def __init__(self, epoch: int) -> None:
        self.epoch = epoch


@dataclass
class Shard:
    """The counts of one partition of examples. The model is the sum of its shards."""

    partition: Partition
    position: int  # The offset from which to read on.
    has_lost_start: bool  # Delta 1 is gone, so there has to be a snapshot.
    last_read: tuple[int, int] | None = None  # That record's offset and timestamp.
    counts: ModelState | None = None  # Only learners keep these, to write snapshots.
    owed: ModelState | None = None  # Likewise: what it has taken back that shard 0 may hold.
    sequence: int = 0
    examples: int = 0
    tuning: Tuning = field(default_factory=Tuning)
    source: Source | None = None  # Without its ledger.
    ledger: Ledger = field(default_factory=Ledger)
    stale_until: int = 0  # The records before this offset are of earlier epochs.
    snapshot_offset: int | None = None  # At or before the latest snapshot's first piece.
    bytes_since_snapshot: int = 0
    last_delta_bytes: int = 0
    held: deque[Record] = field(default_factory=deque)  # Before `position`, but not yet added.
    _assembler: Assembler = field(default_factory=Assembler)
    _snapshot_begun: int | None = None  # The offset of the latest first piece of a snapshot.
    _held_until: int = 0  # The highest sequence that is held.
    _needless_until: int = 0  # The offset at which the latest whole snapshot that is held begins.

    def __str__(self) -> str:
        return f"Partition {self.partition.number} of {self.partition.topic}"

    def hold(self, record: Record, epoch: int) -> None:
        """Keep the next record for later, and drop those that a whole snapshot makes needless."""
        if (piece := self._piece_in(epoch, record)) is None:
            return
        self.held.append(record)
        is_last = piece.index + 1 == piece.count
        if piece.kind == SNAPSHOT and piece.index == 0:
            self._snapshot_begun = record.offset
        if piece.kind == SNAPSHOT and is_last:
            self._needless_until = self._snapshot_begun or 0
        # A snapshot is older than the deltas between its pieces, until those have come again.
        self._held_until = max(self._held_until, piece.sequence)
        if is_last and piece.sequence == self._held_until and not self.sequence:
            while self.held[0].offset < self._needless_until:
                self.held.popleft()

    def read(self, record: Record, epoch: int) -> Stored | None:
        """Take the next record, and return the counts that it adds to the shard, if any."""
        if (piece := self._piece_in(epoch, record)) is None:
            return None
        if piece.kind == SNAPSHOT:
            self._note_piece(piece, record)
        is_next = piece.kind == DELTA and piece.sequence == self.sequence + 1
        is_start = piece.kind == SNAPSHOT and self.sequence == 0
        if not (is_next or is_start):
            if self.sequence and piece.sequence > self.sequence:
                raise ModelFormatError(
                    f"{self} is damaged: {piece.kind} {piece.sequence} follows delta "
                    f"{self.sequence}. {START_OVER}"
                )
            self.has_lost_start |= self.sequence == 0
            return None
        if (entry := self._assembler.add(piece, record.value or b"")) is None:
            return None
        try:
            stored = container.decode(entry.data, f"{self}, {entry.kind} {entry.sequence},")
        except ModelFormatError as error:
            is_damage = "damaged" in str(error)
            raise ModelFormatError(f"{error} {START_OVER}") if is_damage else error from None
        self.advance(entry.sequence, stored, len(entry.data) if is_next else 0)
        return stored

    def advance(self, sequence: int, stored: Stored, delta_bytes: int) -> None:
        self.sequence = sequence
        header = stored.header
        self.examples += header.examples - (0 if header.is_owed else header.retracted)
        self.tuning = header.tuning
        self.source = source = next(iter(header.sources), None)
        if source and source.ledger:
            self.ledger.update(Ledger.of(source))
            self.source = replace(source, ledger=UNSET)
        # Delta 1 is the whole shard, so after a large seed no snapshot is due.
        self.last_delta_bytes = delta_bytes if sequence > 1 else 0
        self.bytes_since_snapshot += self.last_delta_bytes

    def keep(self, counts: ModelState, stored: Stored) -> None:
        """Add an entry to the shard's own counts. What they may lack is kept as a debt."""
        if not stored.header.is_owed:
            counts.add(stored)
            return
        counts.add(without_removed(stored))
        self.owed = self.owed or counts.blank()
        header = replace(stored.header, examples=stored.header.retracted, retracted=0)
        for dump in stored.removed:  # A model with several shards has one half-life.
            self.owed.add(Stored(header, dump))
            header = replace(header, examples=0)

    def as_snapshot(self) -> Stored:
        assert self.counts is not None
        sources = [self.ledger.put_in(self.source)] if self.source else []
        if self.owed is None:
            return self.counts.stored(tuning=self.tuning, sources=sources)
        self.owed.clock = self.counts.clock
        own = self.counts.stored(tuning=self.tuning, sources=sources, is_owed=True)
        owed = self.owed.stored()
        return with_removed(own, owed.header.classes, [owed.dump], owed.header.examples)

    def frozen(self, spares: Spares) -> "Shard":
        """A copy of which another thread can make a snapshot."""
        counts, owed, ledger = deep_copy((self.counts, self.owed, self.ledger), spares)
        return dataclasses.replace(self, counts=counts, owed=owed, ledger=ledger)

    def check_whole(self) -> None:
        """Refuse a shard that has been read to its end, and gave neither delta 1 nor a snapshot."""
        if self.sequence == 0 and self.has_lost_start:
            raise ModelFormatError(
                f"{self} has lost records, and holds no whole snapshot. {START_OVER}"
            )

    def _note_piece(self, piece: Piece, record: Record) -> None:
        """The pieces of a snapshot that was never finished count towards the next."""
        self.bytes_since_snapshot += len(record.value or b"")
        if piece.index == 0:
            self._snapshot_begun = record.offset
        if piece.index + 1 == piece.count:
            self.snapshot_offset, self.bytes_since_snapshot = self._snapshot_begun, 0

    def _piece_in(self, epoch: int, record: Record) -> Piece | None:
        piece = piece_of(record, str(self))
        if piece.epoch > epoch:
            raise Replaced(piece.epoch)
        if piece.epoch == epoch and piece.kind != EPOCH:
            return piece
        self.stale_until = record.offset + 1
        return None


def without_removed(stored: Stored) -> Stored:
    return stored._replace(header=replace(stored.header, retracted=0), removed=())
