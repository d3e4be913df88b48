"""The learner: examples in, deltas and snapshots out."""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from msgspec import Struct

from streamnb.errors import SettingsError
from streamnb.log import Assignment, Batch, Log, LogError, Message, Partition
from streamnb.model import container
from streamnb.model.settings import Roles, Settings, differences
from streamnb.model.state import ModelState
from streamnb.model.stored import Source
from streamnb.pipeline.entries import DELTA, SNAPSHOT, Entry, cut
from streamnb.pipeline.intake import Preprocess, rows_of
from streamnb.pipeline.service import Outcome, Service, Tally
from streamnb.pipeline.shard import START_OVER, Shard
from streamnb.pipeline.stream import Stream
from streamnb.records.examples import take_examples

logger = logging.getLogger(__name__)


class LearnerOptions(Struct, frozen=True):
    """Only what the user gave. The rest comes from the stored model, or else is the default."""

    settings: Mapping[str, Any] = {}
    roles: Mapping[str, Any] = {}
    preprocess: Preprocess | None = None
    # A small shard is not worth a snapshot until its deltas come to this much.
    min_snapshot_gap_bytes: int = 1 << 20


class Learner(Service):
    name = "learner"
    keeps_shards = True

    def __init__(
        self, options: LearnerOptions, stream: Stream, log: Log, while_waiting: Callable[[], None]
    ) -> None:
        super().__init__(stream, log, while_waiting)
        self._options = options

    def restore(self, assignment: Assignment) -> dict[Partition, int | None]:
        numbers = [partition.number for partition in assignment.committed]
        partitions = max(self.input_topic.partitions, max(numbers, default=0) + 1)
        self.log.grow_topic(self.stream.topic("model"), partitions)
        self.follower.catch_up(written_here=numbers)
        self._check_agreement()
        # The offset stored with the counts is the truth. The group's can expire or be moved.
        sources = {p: self.follower.shards[p.number].source for p in assignment.committed}
        return {p: source.offset if source else None for p, source in sources.items()}

    def process(self, batch: Batch) -> Outcome:
        model, shard = self._model(), self.follower.shards[batch.partition.number]
        rows, sieve = rows_of(batch, self._options.preprocess)
        examples = take_examples(rows, model, sieve)

        # The whole model is tested on the batch and tunes the shard's share of the tuning.
        if shard.examples:
            model.tuning = shard.tuning
        model.learn(*examples)
        added = ModelState(model.settings, model.roles)
        added.learn(*examples, tune=False)
        source = Source(self.input_topic.id, batch.partition.number, batch.end)
        sequence = shard.sequence + 1
        delta = added.stored(
            id=self.follower.id, version=sequence, tuning=model.tuning, sources=[source]
        )
        data = container.encode(delta)

        used, refused = len(examples.labels), len(sieve.refusals)
        outcome = Outcome([], Tally(used, refused, len(batch.records) - used - refused))
        if self._is_snapshot_due(shard, len(data)):
            self._add_snapshot(shard, outcome)
        outcome.messages += self._pieces(shard, Entry(DELTA, sequence, data))
        outcome.messages += self.dead_letters.for_batch(batch, sieve.refusals)
        shard.advance(sequence, delta, len(data))
        self.follower.add(shard, delta, is_in_model=True)
        return outcome

    def _model(self) -> ModelState:
        if self.follower.model is None:
            settings, roles = Settings(**self._options.settings), Roles(**self._options.roles)
            self.follower.model = ModelState(settings, roles)
        self._check_agreement()
        return self.follower.model

    def _check_agreement(self) -> None:
        if (model := self.follower.model) is None:
            return
        differing = differences(model.settings, dict(self._options.settings))
        differing += differences(model.roles, dict(self._options.roles))
        if differing:
            raise SettingsError(
                f"The model {self.stream.name} was begun with other settings: "
                f"{'; '.join(differing)}. Leave those options out to go on with it. {START_OVER}"
            )
        for shard in self.follower.shards.values():
            if shard.source and shard.source.topic_id != self.input_topic.id:
                raise SettingsError(
                    f"The model {self.stream.name} was learnt from another topic than "
                    f"{self.input}, or that was deleted and made again (its id was "
                    f"{shard.source.topic_id}, and is {self.input_topic.id}). {START_OVER}"
                )

    def _is_snapshot_due(self, shard: Shard, delta_bytes: int) -> bool:
        if shard.counts is None or not shard.bytes_since_snapshot:
            return False
        # Just before a trim the topic holds three snapshots and two gaps: 4.5 times the shard.
        gap = max(shard.counts.stored_bytes * 3 // 4, self._options.min_snapshot_gap_bytes)
        return shard.bytes_since_snapshot + delta_bytes > gap

    def _add_snapshot(self, shard: Shard, outcome: Outcome) -> None:
        """Snapshot the shard as it was before this batch, and drop what precedes the last one."""
        assert shard.counts is not None
        stored = shard.counts.stored(
            id=self.follower.id, version=shard.sequence, tuning=shard.tuning, sources=[shard.source]
        )
        entry = Entry(SNAPSHOT, shard.sequence, container.encode(stored))
        outcome.messages += self._pieces(shard, entry)
        if shard.snapshot_offset is not None:
            outcome.after_commit = partial(self._trim, shard.partition, shard.snapshot_offset)
        end = self.log.spans(shard.partition.topic)[shard.partition].end
        shard.snapshot_offset, shard.position, shard.bytes_since_snapshot = end, end, 0

    def _pieces(self, shard: Shard, entry: Entry) -> list[Message]:
        return cut(entry, shard.partition, self.model_topic.max_message_bytes)

    def _trim(self, partition: Partition, before: int) -> None:
        try:
            self.log.trim(partition, before)
        except LogError as error:
            logger.warning("Old records of %s were not deleted: %s", partition.topic, error)
