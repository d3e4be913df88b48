"""The learner: examples in, deltas out."""

import logging
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from copy import copy
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace

from streamnb.errors import SettingsError
from streamnb.log import Assignment, Batch, Partition, same_topic_id
from streamnb.model.changes.renaming import with_renames
from streamnb.model.format.schema import Source
from streamnb.model.format.stored import Stored, with_removed
from streamnb.model.formulas.runs import MOST_CREDIT, is_skewed
from streamnb.model.relay import Relay
from streamnb.model.settings import Roles, Settings, differences
from streamnb.model.state import Examples, ModelState
from streamnb.pipeline.example_reader import Reading, read_plain, read_with_history, reading_of
from streamnb.pipeline.headers import is_joined
from streamnb.pipeline.intake import Intake, Preprocess
from streamnb.pipeline.join.examples import Resets
from streamnb.pipeline.metrics.reports import Details
from streamnb.pipeline.model_topic.follower import Follower
from streamnb.pipeline.model_topic.ledger import Ledger
from streamnb.pipeline.model_topic.roles import inherited
from streamnb.pipeline.model_topic.shard import Shard
from streamnb.pipeline.model_topic.writer import BYTES_AT_ONCE, ModelWriter
from streamnb.pipeline.service import Outcome, Tally
from streamnb.pipeline.stream import Stream
from streamnb.pipeline.task import Connection, Task, cut_batch
from streamnb.pipeline.update import learn_into_delta, less_examples
from streamnb.records.look_alikes import LookAlikes

logger = logging.getLogger(__name__)

# How many rows a learner takes between two looks at the others' work: a share of the model's.
_LEAST_ROWS_APART, _MOST_SHARE_APART = 250, 0.05


class LearnerOptions(Struct, frozen=True):
    """Only what the user gave. The rest comes from the stored model, or else is the default."""

    settings: Mapping[str, Any] = {}
    roles: Mapping[str, Any] = {}
    preprocess: Preprocess | None = None
    seed: Stored | None = None  # Counts to start from. Its settings must agree with those above.
    # A small shard is not worth a snapshot until its deltas come to this much.
    min_snapshot_gap_bytes: int = 1 << 20
    # What a challenger takes from its champion. Unlike the options, they need not agree later.
    inherited_settings: Mapping[str, Any] = {}
    inherited_roles: Mapping[str, Any] = {}

    @property
    def to_begin_with(self) -> dict[str, Any]:
        """The settings of a new model, apart from defaults."""
        base = asdict(self.seed.header.settings) if self.seed else self.inherited_settings
        return {**base, **self.settings}


def partitions_problem(
    settings: Settings, stream: Stream, partitions: int, is_begun: bool
) -> str | None:
    """Why a model cannot learn from this many partitions, and what to do, if it cannot."""
    if not settings.depends_on_order or partitions == 1:
        return None
    topic = stream.topic("examples")
    problem = (
        "Adaptive mode, and a half-life in examples, need the examples in one sequence, but "
        f"{topic} has {partitions} partitions."
    )
    if not is_begun:
        return (
            f"{problem} Use a topic with one, or a half-life in event time, such as --half-life 7d."
        )
    # These override what the user's other options, or streamnb.toml, would make of the new name.
    own_topic = " --examples-topic NEW.examples" if stream.is_given("examples") else ""
    other_mode = " --mode weighted" if settings.mode == "adaptive" else ""
    return (
        f"{problem} Move to a new name, with your other options as they are. To keep the model: "
        f"streamnb export FILE --name {stream.name}, and then streamnb up --name NEW --partitions 1"
        f"{own_topic} --seed-model FILE, and send examples to NEW.examples. Or begin a model that "
        f"can use every partition: streamnb up --name NEW --examples-topic {topic}{other_mode} "
        "--half-life 7d. Either way, events go to NEW.events unless you give --events-topic."
    )


class Learner:
    """The service. Partition n of the examples is learnt into shard n of the model."""

    def __init__(
        self,
        options: LearnerOptions,
        stream: Stream,
        intake: Intake,
        writer: ModelWriter,
        examples_topic_id: str,
        resets: Resets,
    ) -> None:
        self._options, self._stream, self._intake = options, stream, intake
        self._writer, self._live = writer, writer.live
        self._examples_topic_id = examples_topic_id
        self._resets = resets
        self._reading = reading_of(stream, options.preprocess)
        self._look_alikes, self._relay = LookAlikes(), Relay()
        self._agreed: tuple[Settings, Roles] | None = None
        self._has_warned_of_skew = self._has_warned_of_order = False
        self.share = 1.0  # This learner's share of the partitions.

    def process(self, batch: Batch) -> Outcome:
        model, shard = self._model(), self._live.shards[batch.partition.number]
        reading = self._read(batch, model, shard.ledger)
        batch, update, tracker = reading.batch, reading.update, reading.tracker
        # The whole model is tested on the batch, but each shard carries its own tuning.
        if shard.examples:
            model.tuning = shard.tuning
        if model.weights:
            model.weights.state["is_skewed"] = self._is_skewed(shard, model, update.added)
        delta, judged = learn_into_delta(model, update, self.share, self._relay)
        for examples in reading.partial:
            taken = less_examples(model.blank().stored(), model, examples)
            model.add(taken)
            delta = with_removed(delta, taken.header.classes, taken.removed, taken.header.retracted)
        if reading.is_owed and batch.partition.number:
            delta = delta.with_header(is_owed=True)
        source = self._source(batch, reading.patch)
        messages = self._writer.write_delta(delta, model, source)
        self._look_alikes.check(model.classes.labels)
        self._warn_if_wary(model)
        tally = Tally.of(batch, len(update.added.weights), len(tracker.refusals))
        if batch.end <= shard.ledger.reported:
            # The model before this one has had these examples, and reported on them.
            if why := next(iter(tracker.refusals.values()), None):
                logger.info(
                    "%d example(s) that were read again are refused: %s", tally.refused, why
                )
            return Outcome(Batch(batch.partition, [], batch.end), messages)
        return Outcome(batch, messages, tally, tracker.refusals, Details(judged=judged))

    def seed(self, start: Batch) -> Outcome:
        """Begin shard 0 with the seed model, if one was given and the shard is empty."""
        seed = self._options.seed
        if seed is None or start.partition.number != 0:
            return Outcome(start)
        if self._live.shards[0].sequence:
            logger.info("%s has a model already, so the seed is not added.", self._stream.name)
            return Outcome(start)
        if any(same_topic_id(s.topic_id, self._examples_topic_id) for s in seed.header.sources):
            logger.warning(
                "The seed model seems to have been learnt from %s. Those of its examples that are "
                "still there will count twice. To go on from where it stopped, start over and use "
                "streamnb restore in place of --seed-model.",
                start.partition.topic,
            )
        return Outcome(
            start, self._writer.write_seed(seed, self._model(), self._source(start, Ledger()))
        )

    def check_partitions(self, partitions: int) -> None:
        model = self._live.model
        settings = (
            model.settings if model else Settings.for_new_model(**self._options.to_begin_with)
        )
        if problem := partitions_problem(settings, self._stream, partitions, model is not None):
            raise SettingsError(problem)

    def check_agreement(self) -> None:
        """Refuse a live model that has other settings, or was learnt from another topic."""
        if (model := self._live.model) is None:
            return
        name = self._stream.name
        if self._agreed != (model.settings, model.roles):
            self._check_options(model)
            self._agreed = model.settings, model.roles
        for shard in self._live.shards.values():
            if shard.source and not same_topic_id(shard.source.topic_id, self._examples_topic_id):
                raise SettingsError(
                    f"The model {name} was learnt from another topic than "
                    f"{self._stream.topic('examples')}, or that was deleted and made again (its id "
                    f"was {shard.source.topic_id}, and is {self._examples_topic_id}). Check "
                    "--examples-topic. To keep the model and go on with this topic, run streamnb "
                    "export FILE, and then streamnb restore FILE. Or start over: streamnb reset."
                )

    def _check_options(self, model: ModelState) -> None:
        name, seed, changes = self._stream.name, self._options.seed, self._live.changes
        given = seed.header.settings.arguments if seed and not changes else {}
        if given and seed and model.settings.counts_like(seed.header.settings):
            del given["mode"]  # A robust seed does not stop a stream that began in weighted mode.
        given |= self._options.settings
        # A scorer can take up this option at any time, and so can the `up` that runs it.
        roles = {k: v for k, v in self._options.roles.items() if k != "classes_field"}
        replaced = {setting for change in changes for setting in change.replaced}
        outdated, differing = [], []
        for stored, own in (model.settings, given), (model.roles, roles):
            outdated += differences(stored, {k: v for k, v in own.items() if k in replaced})
            differing += differences(stored, {k: v for k, v in own.items() if k not in replaced})
        if differing:
            raise SettingsError(
                f"The model {name} was begun with other settings: {'; '.join(differing)}. Leave "
                "those options out to go on with it. streamnb alter changes its fields, its cap "
                "or a robust mode. For other settings, run streamnb up --challenger NAME with "
                "them, and then streamnb promote NAME; or start over with streamnb reset."
            )
        if outdated:
            logger.warning(
                "The model %s has been changed: %s. Those options are ignored, and can be removed.",
                *(name, "; ".join(outdated)),
            )

    def _is_skewed(self, shard: Shard, model: ModelState, added: Examples) -> bool:
        """Whether the partition has only some of the classes, as when the key is the label."""
        if (own := self._live.counts_of(shard)) is model:
            return False
        coming = np.bincount(
            model.class_numbers(added.labels), added.weights, len(model.classes.labels)
        )
        part = model.by_class_index(own.class_counts) + coming
        whole = model.by_class_index(model.class_counts) + coming
        skewed = is_skewed(part, whole, own.examples + len(added.weights))
        if skewed and not self._has_warned_of_skew:
            self._has_warned_of_skew = True
            logger.warning(
                "Partition %d of %s has a very different mix of classes from the rest, so no "
                "weights are learnt from it, and the model may answer as robust mode does. For "
                "better answers, key the examples by something that says little about the label.",
                *(shard.partition.number, self._stream.topic("examples")),
            )
        return skewed

    def _warn_if_wary(self, model: ModelState) -> None:
        is_told = self._has_warned_of_order or self._has_warned_of_skew
        if not is_told and model.weights and model.weights.credit < -MOST_CREDIT / 2:
            self._has_warned_of_order = True
            logger.warning(
                "Examples on %s came sorted by label. They are counted, but the model answers as "
                "robust mode does until about %d mixed ones have come. Shuffle a backfill first.",
                *(self._stream.topic("examples"), MOST_CREDIT),
            )

    def _read(self, batch: Batch, model: ModelState, ledger: Ledger) -> Reading:
        records, field = batch.records, self._options.roles.get("classes_field")
        if field and field != model.roles.classes_field:
            model = copy(model)
            model.roles = replace(model.roles, classes_field=field)
        has_joined = any(is_joined(record) for record in records if record.headers)
        if has_joined or (records and ledger.affects(records[0].offset)):
            name = self._stream.name
            return read_with_history(batch, self._intake, model, ledger, self._resets, name)
        return read_plain(batch, self._intake, model)

    def _model(self) -> ModelState:
        self.check_agreement()
        if model := self._live.model:
            return model
        settings = Settings.for_new_model(**self._options.to_begin_with)
        settings.warn_if_without_effect()
        return self._live.begin(
            settings, Roles(**{**self._options.inherited_roles, **self._options.roles})
        )

    def _source(self, batch: Batch, patch: Ledger) -> Source:
        """Where the shard stands after the batch, and where and how it began to read."""
        shard = self._live.shards[batch.partition.number]
        ledger = shard.ledger
        if shard.source is None:
            patch.first = batch.records[0].offset if batch.records else batch.end
        if self._reading != ledger.reading:
            patch.reading = self._reading
            if shard.source and ledger.reading is not None:
                ended = shard.source.offset, ledger.reading
                patch.earlier_readings = [*ledger.earlier_readings, ended]
        return patch.put_in(Source(self._examples_topic_id, batch.partition.number, batch.end))


class LearnerTask(Task):
    name = "learner"
    service: Learner
    works_ahead = True

    def __init__(self, options: LearnerOptions, connection: Connection) -> None:
        super().__init__(connection)
        self._follower = Follower(
            self.log,
            self.stream.topic("model"),
            self.model_topic,
            keep_shards=True,
            clock=self.clock,
            while_waiting=self.while_waiting,
        )
        self._writer = ModelWriter(
            self._follower,
            self.model_topic.max_message_bytes,
            options.min_snapshot_gap_bytes,
            self.clock,
        )
        stream, intake = self.stream, self.intake(options.preprocess)
        resets = Resets.of(self.log, stream)
        if stream.champion:
            settings, roles = inherited(self.log, stream.champion)
            options = replace(options, inherited_settings=settings, inherited_roles=roles)
            if options.seed and (renames := settings.get("renames")):
                options = replace(options, seed=with_renames(options.seed, renames)[0])
        self.service = Learner(options, stream, intake, self._writer, self.input_topic.id, resets)
        self._model_ends: list[int] = []
        self._may_be_fenced = False
        self._resting: set[int] = set()  # Shards with a snapshot under way, and no batch in hand.

    def prepare(self) -> bool:
        self._follower.catch_up(written_here=())
        return True

    def restore(self, assignment: Assignment) -> dict[Partition, int | None]:
        numbers = [partition.number for partition in assignment.committed]
        partitions = max(self.input_topic.partitions, max(numbers, default=0) + 1)
        self.log.grow_topic(self.stream.topic("model"), partitions)
        self._writer.drop_snapshots()  # Another learner may have written to those shards.
        self._follower.catch_up(written_here=numbers)
        self.service.check_agreement()
        self.service.check_partitions(partitions)
        self.service.share = len(numbers) / partitions
        for shard in map(self._follower.shards.__getitem__, numbers):
            if shard.stale_until:  # The command that replaced the model did not live to do this.
                self._writer.trims[shard.partition], shard.stale_until = shard.stale_until, 0
        # The offset stored with the counts is the truth. The group's can expire or be moved.
        sources = {p: self._follower.shards[p.number].source for p in assignment.committed}
        return {p: source.offset if source else None for p, source in sources.items()}

    def on_resume(self, start: Batch) -> Outcome:
        return self.service.seed(start)

    def refresh(self) -> None:
        self._follower.poll()
        self._resting = set(self._writer.snapshots)

    def split(self, batch: Batch) -> Iterator[Batch]:
        """No part has records from both sides of a change."""
        ledger = self._follower.shards[batch.partition.number].ledger
        for offset in sorted({*ledger.cuts, ledger.reported}):
            size = bisect_left(batch.records, offset, key=attrgetter("offset"))
            if size and offset < batch.end:
                yield from self._in_rounds(Batch(batch.partition, batch.records[:size], offset))
                batch = Batch(batch.partition, batch.records[size:], batch.end)
        yield from self._in_rounds(batch)

    def _in_rounds(self, batch: Batch) -> Iterator[Batch]:
        """Learners of a young model exchange their weights often, or they would drift apart."""
        while self.service.share < 1:
            model = self._follower.model
            size = max(_LEAST_ROWS_APART, int(_MOST_SHARE_APART * model.examples) if model else 0)
            if (model and not model.weights) or len(batch.records) <= size:
                break
            first, batch = cut_batch(batch, size)
            yield first
        yield batch

    def process(self, batch: Batch) -> Outcome:
        self._may_be_fenced = False  # The batch's commit will tell.
        self._resting.discard(batch.partition.number)
        # A snapshot is of the shard as it was before the batch, so it goes ahead of the delta.
        snapshot = self._writer.write_snapshot_if_due(self.log, batch.partition.number)
        outcome = self.service.process(batch)
        outcome.messages[:0] = snapshot
        return outcome

    def punctuate(self, positions: Mapping[Partition, int]) -> list[Outcome]:
        """Evict, as others' work can pass the cap, and go on with idle shards' snapshots."""
        writer = self._writer
        messages = writer.write_evictions([partition.number for partition in positions])
        # One step for each poll, so that an example that comes meanwhile does not wait long.
        resting, self._resting = self._resting - messages.keys(), set()
        for number in resting:
            if (snapshot := writer.snapshots.get(number)) and snapshot.is_ready:
                messages[number] = writer.go_on_with_snapshot(self.log, number, BYTES_AT_ONCE)
        self.has_work_due = bool(writer.snapshots)
        if self._may_be_fenced and positions:
            self._may_be_fenced = False
            messages.setdefault(min(positions).number, [])
        return [
            Outcome(Batch(partition, [], position), messages[partition.number])
            for partition, position in positions.items()
            if partition.number in messages
        ]

    def after_commit(self) -> None:
        self._writer.trim(self.log)

    def check_topics(self) -> None:
        super().check_topics()
        if self._follower.shards:
            self._follower.notice_partitions(self.model_topic.partitions)
        # A learner does not read its own shards, so only a commit tells it that they were replaced.
        ends = [span.end for span in self.log.spans(self.stream.topic("model")).values()]
        self._may_be_fenced, self._model_ends = ends != self._model_ends, ends
