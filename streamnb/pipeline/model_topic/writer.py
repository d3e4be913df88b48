"""Writing shards: the writer numbers deltas, evicts, takes snapshots and deletes old records."""

import logging
import math
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial

from msgspec import UNSET

from streamnb.background import in_background
from streamnb.log import Log, LogError, Message, Partition
from streamnb.model.format import container
from streamnb.model.format.schema import Source
from streamnb.model.format.stored import Stored, with_removed, with_weights
from streamnb.model.spares import Spares, spares_like
from streamnb.model.state import ModelState
from streamnb.pipeline.clock import SYSTEM_CLOCK, Clock
from streamnb.pipeline.model_topic.entries import DELTA, SNAPSHOT, Entry, cut
from streamnb.pipeline.model_topic.live_model import LiveModel
from streamnb.pipeline.model_topic.shard import Shard
from streamnb.pipeline.model_topic.snapshot import PendingSnapshot

logger = logging.getLogger(__name__)

# Just before a trim, the topic holds three snapshots and the two gaps between them. With gaps of
# this share of the shard, that is 4.5 times the shard.
GAP_SHARE = 0.75
# While it waits for other learners to evict, a learner looks for keys of its own only so often.
_SECONDS_BETWEEN_LOOKS, _MOST_TIME_ON_LOOKS = 1.0, 0.1
_SECONDS_BETWEEN_WARNINGS = 60.0
# A snapshot of a smaller shard goes into one transaction, and so does this much of an idle one's.
BYTES_AT_ONCE = 4 << 20
# The learner waits for a snapshot once the deltas that it has to repeat are this share of the gap.
_MOST_REPEATED_SHARE = 0.1
# Memory for a large shard's copy is made ready this many deltas ahead, which take a second or more.
# One large delta must not bring that far forward, so only this share of the gap may be left.
_DELTAS_AHEAD, _MOST_SHARE_AHEAD = 100, 0.1


class ModelWriter:
    """Each method returns the messages to commit, and advances the live model as if they were."""

    def __init__(
        self,
        live: LiveModel,
        max_message_bytes: int,
        min_gap_bytes: int,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self.live = live
        self._max_message_bytes, self._min_gap_bytes = max_message_bytes, min_gap_bytes
        self._clock = clock
        self._next_eviction = self._next_warning = -math.inf
        self._unreported_keys = 0
        self.trims: dict[Partition, int] = {}  # The offsets before which records can go.
        self.snapshots: dict[int, PendingSnapshot] = {}  # By shard.
        self._spares: dict[int, Future[Spares]] = {}  # For one shard at a time, to save memory.

    def drop_snapshots(self) -> None:
        self.snapshots.clear()
        self._spares.clear()

    def write_seed(self, seed: Stored, model: ModelState, source: Source) -> list[Message]:
        """Write counts that the model does not hold yet, as the shard's first delta."""
        shard = self.live.shards[source.partition]
        seed = seed.with_header(roles=model.roles, settings=model.settings, replaced_by=UNSET)
        messages = self._write_next(shard, seed, source)
        self.live.add(shard, seed.with_header(id=self.live.id))
        return messages

    def write_delta(self, delta: Stored, model: ModelState, source: Source) -> list[Message]:
        """Write what the model has just learnt from one partition, up to `source`."""
        shard = self.live.shards[source.partition]
        if (counts := self.live.counts_of(shard)) is not model:
            shard.keep(counts, delta)
        return self._write_next(shard, delta, source)

    def write_evictions(self, numbers: Sequence[int]) -> dict[int, list[Message]]:
        """If the whole model is over its cap, take its rarest keys out of these shards.

        Every learner does the same for its own shards, and none evicts from another's.
        """
        model, now = self.live.model, self._clock.monotonic()
        if model is None or not model.is_over_cap or now < self._next_eviction:
            return {}
        model.drop_faded()
        shards = [self.live.shards[n] for n in numbers if self.live.shards[n].source]
        counts, keys_before = [self.live.counts_of(shard) for shard in shards], model.keys
        messages = {}
        lost = model.evict_from(counts), model.evict_weights_from(counts)
        for shard, own, evicted, weights in zip(shards, counts, *lost, strict=True):
            if (evicted or len(weights)) and shard.source:
                delta, labels = own.blank().stored(tuning=shard.tuning), own.classes.labels
                delta = with_weights(with_removed(delta, labels, evicted), labels, weights)
                if own is not model:
                    model.add(delta)
                messages[shard.partition.number] = self._write_next(shard, delta, shard.source)
        if model.is_over_cap:
            # The other keys are in other learners' shards. Each look reads the whole model.
            took = self._clock.monotonic() - now
            self._next_eviction = now + max(_SECONDS_BETWEEN_LOOKS, took / _MOST_TIME_ON_LOOKS)
        self._warn_of_eviction(keys_before - model.keys, model.settings.max_keys)
        return messages

    def write_snapshot_if_due(self, log: Log, number: int) -> list[Message]:
        """Begin a snapshot or go on with one. What it returns goes ahead of the next delta."""
        shard = self.live.shards[number]
        if shard.counts is None or not shard.bytes_since_snapshot:
            return []
        gap = max(int((size := shard.counts.stored_bytes) * GAP_SHARE), self._min_gap_bytes)
        if (snapshot := self.snapshots.get(number)) is None:
            # It is overdue if earlier learners never lived to finish theirs.
            is_gradual = size > BYTES_AT_ONCE and shard.bytes_since_snapshot < gap + size
            is_gradual &= shard.last_delta_bytes < _MOST_REPEATED_SHARE * gap
            if shard.last_delta_bytes <= (left := gap - shard.bytes_since_snapshot):
                near = min(_DELTAS_AHEAD * shard.last_delta_bytes, _MOST_SHARE_AHEAD * gap)
                if is_gradual and left < near and not self._spares:
                    make = partial(spares_like, shard.counts.large_tables)
                    self._spares[number] = in_background("spares", make)
                return []  # One more delta like the last still fits in the gap.
            snapshot = self.snapshots[number] = self._begin_snapshot(shard, is_gradual)
            if not is_gradual:
                return self.go_on_with_snapshot(log, number, math.inf)
        if (room := _MOST_REPEATED_SHARE * gap - snapshot.delta_bytes) <= 0:
            return self.go_on_with_snapshot(log, number, math.inf)
        if not snapshot.is_ready:
            return []
        # At this pace the last piece goes out before the learner would have to wait.
        pace = snapshot.bytes_left * shard.last_delta_bytes / room
        return self.go_on_with_snapshot(log, number, pace)

    def go_on_with_snapshot(self, log: Log, number: int, least_bytes: float) -> list[Message]:
        shard, snapshot = self.live.shards[number], self.snapshots[number]
        if snapshot.offset is None:
            # The owner has no need of its earlier records, which may be gone when it reads again.
            snapshot.offset = shard.position = log.spans(self.live.topic)[shard.partition].end
        messages = snapshot.take(least_bytes)
        if snapshot.is_finished:
            del self.snapshots[number]
            # The previous snapshot stays, for the followers that are in the middle of reading it.
            if shard.snapshot_offset is not None:
                self.trims[shard.partition] = shard.snapshot_offset
            shard.snapshot_offset = snapshot.offset
            shard.bytes_since_snapshot = 2 * snapshot.delta_bytes
        return messages

    def trim(self, log: Log) -> None:
        """Delete the records that snapshots have replaced. Call it only after their commit."""
        while self.trims:
            partition, before = self.trims.popitem()
            try:
                log.trim(partition, before)
            except LogError as error:
                logger.warning("Old records of %s were not deleted: %s", partition.topic, error)

    def _begin_snapshot(self, shard: Shard, is_gradual: bool) -> PendingSnapshot:
        changes = self.live.changes if shard.partition.number == 0 else []
        model_id, epoch = self.live.id, self.live.epoch
        spares = self._spares.pop(shard.partition.number, None)
        if is_gradual:  # Otherwise the learner waits for it.
            shard = shard.frozen(spares.result() if spares and not spares.exception() else [])

        def make_pieces() -> list[Message]:
            stored = shard.as_snapshot().with_header(changes=changes or UNSET)
            entry = entry_of(SNAPSHOT, shard.sequence, stored, model_id, epoch)
            return cut(entry, shard.partition, self._max_message_bytes)

        return PendingSnapshot(make_pieces)

    def _warn_of_eviction(self, keys: int, max_keys: int) -> None:
        self._unreported_keys += keys
        if self._unreported_keys and (now := self._clock.monotonic()) > self._next_warning:
            logger.warning(
                "The model has reached --max-keys (%s), so %s of its rarest keys were evicted.",
                *(f"{max_keys:,}", f"{self._unreported_keys:,}"),
            )
            self._unreported_keys, self._next_warning = 0, now + _SECONDS_BETWEEN_WARNINGS

    def _write_next(self, shard: Shard, delta: Stored, source: Source) -> list[Message]:
        sequence = shard.sequence + 1
        delta = delta.with_header(sources=[source])
        entry = entry_of(DELTA, sequence, delta, self.live.id, self.live.epoch)
        shard.advance(sequence, delta, len(entry.data))
        messages = cut(entry, shard.partition, self._max_message_bytes)
        if snapshot := self.snapshots.get(shard.partition.number):
            snapshot.note_delta(messages)
        return messages


def entry_of(kind: str, sequence: int, stored: Stored, model_id: str, epoch: int) -> Entry:
    stored = stored.with_header(id=model_id, version=sequence, epoch=epoch or UNSET)
    return Entry(kind, sequence, container.encode(stored), epoch)
