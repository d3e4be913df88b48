"""Keeping a live model up to date with the model topic."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from streamnb.log import NO_TOPIC_IDS, Batch, Interrupted, Log, OffsetGone, Reader, Topic
from streamnb.pipeline.clock import SYSTEM_CLOCK, Clock
from streamnb.pipeline.model_topic.live_model import LiveModel
from streamnb.pipeline.model_topic.shard import Replaced
from streamnb.pipeline.reading import existing_spans, first_records
from streamnb.pipeline.stream import Stream

logger = logging.getLogger(__name__)

# A dead learner's open transaction hides the end of its shard until another learner takes over.
_PATIENCE_SECONDS = 3.0
_LONGEST_POLL_SECONDS = 1.0
_RECORDS_PER_BEAT = 200


class Outdated(Interrupted):
    """The model cannot be kept fresh any more. It is still whole, and `catch_up` builds another."""


class Follower(LiveModel):
    def __init__(
        self,
        log: Log,
        topic: str,
        description: Topic,
        *,
        keep_shards: bool = False,
        clock: Clock = SYSTEM_CLOCK,
        while_waiting: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(topic, description.id, keep_shards=keep_shards)
        self._log, self._clock, self._while_waiting = log, clock, while_waiting
        self._written_here: Collection[int] | None = None
        self._reader: Reader | None = None
        self.is_outdated = False
        self._is_reconnected = False

    def connect(self, log: Log) -> None:
        """Go on over this connection, with `catch_up`. The model and the positions are kept."""
        if log is not self._log:
            self._log, self._reader, self._is_reconnected = log, None, True

    def go_on_from(self, earlier: LiveModel) -> None:
        """Keep what it has read, unless the topic may have been deleted and made again since."""
        if earlier.topic_id == self.topic_id and self.topic_id not in NO_TOPIC_IDS:
            self.take_over(earlier)
            self._is_reconnected = True

    def catch_up(self, written_here: Collection[int] | None = None) -> None:
        """Read every shard to where it ends now.

        A learner names the shards that it is about to write. It waits for the ends of those however
        long that takes, and then stops reading them. With None, every shard is waited for.
        """
        self._written_here, had_model, epoch = written_here, self.model is not None, self.epoch
        if self._is_reconnected and not self._is_still_on_topic():
            self.is_outdated, self.epoch = True, 0
        self._is_reconnected = is_rebuilt = False
        while True:
            if self.is_outdated:
                self.forget()
                self.is_outdated, is_rebuilt = False, True
            try:
                self._read_to_end()
                break
            except Replaced as later:
                self.is_outdated, self.epoch = True, later.epoch
            except OffsetGone:
                self.is_outdated = True
        if is_rebuilt and had_model:
            self._tell_of_rebuild(epoch)

    def poll(self, timeout: float = 0) -> None:
        """Take what has arrived, or what arrives first. The time is limited, as more may come."""
        deadline = self._clock.monotonic() + _LONGEST_POLL_SECONDS
        with self._noticing_outdated():
            while self._read(timeout) and self._clock.monotonic() < deadline:
                timeout = 0

    def notice_partitions(self, partitions: int) -> None:
        if partitions > len(self.shards):
            with self._noticing_outdated():
                self._read_to_end()

    def stop_reading(self) -> None:
        self._open(())

    def read_all(self, batches: list[Batch]) -> None:
        for batch in batches:
            self.read(batch)
        if batches and self.model:
            self.model.drop_faded()

    def _is_still_on_topic(self) -> bool:
        """A broker that lost records gives their offsets to new ones, which have later times."""
        known = {each.partition: each.last_read for each in self.shards.values() if each.last_read}
        offsets = {partition: offset for partition, (offset, _) in known.items()}
        spans = existing_spans(self._log, self.topic)
        if not all(p in spans and spans[p].start <= at < spans[p].end for p, at in offsets.items()):
            return False
        firsts = first_records(self._log, offsets, self._while_waiting) if known else {}
        return known == {p: (first.offset, first.timestamp_ms) for p, first in firsts.items()}

    def _read_to_end(self) -> None:
        spans = existing_spans(self._log, self.topic)
        for partition, span in sorted(spans.items()):
            self.add_shard(partition.number, span.start)
        ends = {partition.number: span.end for partition, span in spans.items()}
        essential = ends if self._written_here is None else self._written_here
        self._open(ends)
        last_progress, has_warned = self._clock.monotonic(), False
        while behind := [n for n, end in ends.items() if self.shards[n].position < end]:
            self._while_waiting()
            if self._read(0.2, holds=True):
                last_progress = self._clock.monotonic()
            elif self._clock.monotonic() - last_progress > _PATIENCE_SECONDS:
                # A new epoch is whole only once every partition shows it.
                if not any(
                    n in essential or (self.epoch and not self.shards[n].sequence) for n in behind
                ):
                    break
                if not has_warned:
                    logger.warning("%s has an open transaction; waiting.", self.shards[behind[0]])
                    has_warned = True
        self._add_held()
        for number in ends.keys() - behind:
            self.shards[number].check_whole()
        if self._written_here:
            self._open(ends.keys() - self._written_here)

    def _open(self, numbers: Collection[int]) -> None:
        if self._reader:
            self._reader.close()
        shards = [self.shards[number] for number in numbers]
        positions = {shard.partition: shard.position for shard in shards}
        self._reader = self._log.read(positions) if positions else None

    def _read(self, timeout: float, holds: bool = False) -> bool:
        """A shard that has not begun `holds` its records, so as to begin at its last snapshot."""
        batches = self._reader.poll(timeout) if self._reader else []
        ready = []
        for batch in batches:
            shard = self.shards[batch.partition.number]
            if batch.records:
                shard.last_read = batch.records[-1].offset, batch.records[-1].timestamp_ms
            if shard.held or (holds and not shard.sequence):
                for record in batch.records:
                    shard.hold(record, self.epoch)
                shard.position = batch.end
            else:
                ready.append(batch)
        self.read_all(ready)
        if not holds:
            self._add_held()
        return bool(batches)

    def _add_held(self) -> None:
        for shard in self.shards.values():
            while held := shard.held:
                self._while_waiting()
                records = [held.popleft() for _ in range(min(len(held), _RECORDS_PER_BEAT))]
                self.read_all([Batch(shard.partition, records, shard.position)])

    @contextmanager
    def _noticing_outdated(self) -> Iterator[None]:
        try:
            yield
        except (Replaced, OffsetGone):
            self.is_outdated = True
            raise Outdated(f"The model on {self.topic} has been replaced or trimmed.") from None

    def _tell_of_rebuild(self, epoch_before: int) -> None:
        if self.epoch > epoch_before and self.changes:
            logger.info("Now using the model that streamnb %s made.", self.changes[-1].command)
        else:
            logger.warning(
                "Records of %s were lost, or were deleted before they were read; rebuilding.",
                self.topic,
            )


def read_live_model(log: Log, stream: Stream) -> Follower | None:
    """All that is committed now, without waiting long for a transaction that is still open."""
    topic = stream.topic("model")
    if (description := log.describe(topic)) is None:
        return None
    follower = Follower(log, topic, description)
    follower.catch_up(written_here=())
    return follower
