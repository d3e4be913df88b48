"""Events to predictions, for the scorer and for `serve` alike."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import msgspec
import numpy as np
from msgspec import Struct

from streamnb.analysis.fields import Sample
from streamnb.analysis.judging import sum_up_predictions
from streamnb.log import Batch, Message, Record
from streamnb.model.format.stored import Stored
from streamnb.model.input.encoded_rows import EncodedRows
from streamnb.model.jit import Ints
from streamnb.model.settings import Roles, Settings
from streamnb.model.state import ModelState
from streamnb.model.threads import MOST_HELPERS, usable_cores
from streamnb.pipeline.intake import Intake, Preprocess
from streamnb.pipeline.items import MAX_ITEMS
from streamnb.pipeline.join.answers import pack_answers
from streamnb.pipeline.join.awaiting import PendingWriter
from streamnb.pipeline.metrics.reports import Setup
from streamnb.pipeline.metrics.sampler import FieldSampler
from streamnb.pipeline.service import Outcome, Tally
from streamnb.pipeline.stream import Stream
from streamnb.records.among import without_field
from streamnb.records.packing.answers import prediction_lines
from streamnb.records.packing.roles import scored_whole
from streamnb.records.predictions import (
    Answering,
    ModelStamp,
    Scored,
    predictions,
    rows_at_once,
    score,
)
from streamnb.records.silence import SilenceWatch
from streamnb.records.tracker import Refusals, RowTracker, without

logger = logging.getLogger(__name__)


class ScorerOptions(Struct, frozen=True):
    roles: dict[str, str] = {}  # Those in which events differ from the model's examples.
    preprocess: Preprocess | None = None
    answering: Answering = Answering()
    pinned: Stored | None = None  # A model to serve in place of the live one.
    awaits_labels: bool = False
    tenant: str | None = None  # The tenant field, until there is a model to name it.


class Live(Protocol):
    @property
    def model(self) -> ModelState | None: ...

    @property
    def stamp(self) -> ModelStamp: ...


class Predictions(NamedTuple):
    batch: Batch  # As the intake took it.
    events: list[Record]  # Those that were scored.
    values: list[bytes]  # The prediction of each.
    tracker: RowTracker
    roles: Roles
    scored: Scored
    chosen: Ints
    samples: list[Sample]


class Predictor:
    """With a `pending` writer, each scored event also goes to wait for its label."""

    def __init__(
        self,
        options: ScorerOptions,
        stream: Stream,
        intake: Intake,
        live: Live,
        pending: PendingWriter | None = None,
    ) -> None:
        self.pending = pending
        self._options, self._stream, self._intake, self._live = options, stream, intake, live
        pinned = options.pinned
        self._fallback = ModelState.restore(pinned) if pinned else ModelState(Settings())
        self._has_warned = self._has_checked_rule = False
        self._silence, self._sampler = SilenceWatch(), FieldSampler()
        self._threads = min(usable_cores(), MOST_HELPERS)
        rule = options.answering.rule
        self.setup = Setup(
            {label: float(threshold) for label, threshold in rule.thresholds.items()},
            rule.min_confidence,
            options.roles,
            stream.selections.get("events"),
            preprocesses=options.preprocess is not None,
            pinned=pinned is not None,
        )

    @property
    def model(self) -> ModelState:
        """With a pinned model the live one is never read, so it stays None."""
        return self._live.model or self._fallback

    @property
    def stamp(self) -> ModelStamp:
        if self._options.pinned is None:
            return self._live.stamp
        header = self._options.pinned.header
        return ModelStamp(header.id, header.version, header.examples)

    def predict(
        self,
        batch: Batch,
        sources_of: Callable[[list[Record]], Sequence[Struct]],
        source_at: Callable[[int], Struct] | None = None,
    ) -> Predictions:
        """`source_at` gives an event's source by its offset. With it, a backlog needs no dicts."""
        model, answering = self.model, self._options.answering
        roles = msgspec.structs.replace(model.roles, **self._options.roles)
        packs = bool(source_at) and not (self.pending or answering.keep or roles.classes_field)
        most_items = rows_at_once(model, MAX_ITEMS)
        batch, rows, tracker = self._intake.rows_of(batch, most_items, packs=packs)
        self._warn_once(model, has_rows=bool(rows))
        samples = self._sampler.add(rows, model, roles)
        if pending := self.pending:
            # The learner may not know that the field is no feature, so it never gets to see it.
            field = roles.classes_field
            pending.keep_rows(without_field(rows, field) if field else rows, tracker)
        whole = (
            scored_whole(rows, model, roles, self._threads)
            if isinstance(rows, EncodedRows)
            else None
        )
        scored = whole or score(list(rows), model, roles, tracker, answering.keep)
        self._silence.check(model, scored.features)
        chosen = answering.rule.columns(scored.probabilities, model.labels)
        if pending:
            pending.keep_scores(self._live.model, scored.features, tracker, answering)
            answers = pack_answers(scored.probabilities, model.labels, chosen, answering.top)
            pending.keep_answers(answers, tracker)
        events = [batch.records[index] for index in tracker.indexes]
        if whole and source_at and not (answering.explains or answering.top):
            offsets, rule = [event.offset for event in events], answering.rule
            lines = prediction_lines(scored, offsets, source_at, model.labels, self.stamp, rule)
            values = lines.split(b"\n")[:-1]
        else:
            values = predictions(scored, sources_of(events), model, self.stamp, answering)
        return Predictions(batch, events, values, tracker, roles, scored, chosen, samples)

    def outcome(self, made: Predictions, messages: list[Message], unsent: Refusals) -> Outcome:
        """What follows from the latest predictions. `unsent` has those that cannot be delivered."""
        model, batch, tracker, chosen = self.model, made.batch, made.tracker, made.chosen
        tracker.refuse(unsent)
        tally = Tally.of(batch, len(tracker.indexes), len(tracker.refusals))
        outcome = Outcome(batch, messages, tally, tracker.refusals)
        if self.pending:
            self.pending.add_to(outcome, tracker, made.roles, model.time_reader().latest)
        outcome.details.samples = made.samples
        if batch.records:
            kept = np.delete(np.arange(len(chosen)), list(unsent)) if unsent else slice(None)
            outcome.details.predicted = sum_up_predictions(
                made.scored.probabilities[kept],
                model.labels,
                chosen[kept],
                without(made.scored.ids, unsent),
            )
        return outcome

    def _warn_once(self, model: ModelState, has_rows: bool) -> None:
        if has_rows and not model.labels and not self._has_warned:
            self._has_warned = True
            logger.warning("%s has learnt nothing yet, so labels are null.", self._stream.name)
        if model.labels and not self._has_checked_rule:
            self._has_checked_rule = True
            self._options.answering.rule.warn_of_unknown(model.labels)
