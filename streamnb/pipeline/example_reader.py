"""A batch of the examples topic as what it adds to the model, and what it takes back."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamnb.analysis.tenants import tenants_in
from streamnb.errors import InputError
from streamnb.log import Batch, Record
from streamnb.model.input.encoded_rows import EncodedRows
from streamnb.model.state import Examples, ModelState
from streamnb.pipeline.example_times import time_of_example
from streamnb.pipeline.headers import is_joined
from streamnb.pipeline.intake import Intake, Preprocess
from streamnb.pipeline.join.examples import Joined, Resets
from streamnb.pipeline.model_topic.ledger import Counted, Ledger
from streamnb.pipeline.stream import Stream
from streamnb.pipeline.update import Update
from streamnb.records.decoding import Row
from streamnb.records.examples import take_examples
from streamnb.records.packing.roles import can_be_ready, ready_examples
from streamnb.records.tracker import Refusals, RowTracker, without


class Reading(NamedTuple):
    batch: Batch  # As the intake took it.
    update: Update
    tracker: RowTracker
    patch: Ledger  # What the batch changes in the ledger.
    partial: Sequence[Examples] = ()  # More to take back, of which some fields are not counted.
    is_owed: bool = False  # Whether shard 0 may hold some of what is taken back.


class Placed(NamedTuple):
    """An example, with its label in its row."""

    record: Record
    row: Row
    position: int


def reading_of(stream: Stream, preprocess: Preprocess | None) -> str:
    """A digest of how records become rows. It is empty if they are taken as they are."""
    name = getattr(preprocess, "__name__", "function") if preprocess else ""
    steps = "".join(stream.selections.get("examples", "").split()), name
    return hashlib.sha256(ascii(steps).encode()).hexdigest()[:8] if any(steps) else ""


def read_plain(batch: Batch, intake: Intake, model: ModelState) -> Reading:
    needs_rows = model.settings.tenant or not can_be_ready(model)
    batch, rows, tracker = intake.rows_of(batch, packs=not needs_rows)
    ready = ready_examples(rows, model) if isinstance(rows, EncodedRows) else None
    if ready and not model.classes.past_limit(ready.examples.labels):
        return Reading(batch, Update(ready.examples), tracker, Ledger())
    update = _adding(list(rows), model, tracker, time_of_example(batch.records, model))
    return Reading(batch, update, tracker, Ledger())


def read_with_history(
    batch: Batch, intake: Intake, model: ModelState, ledger: Ledger, resets: Resets, name: str
) -> Reading:
    """Read examples that may replace earlier ones, or that a command has taken out.

    No cut may lie inside the batch. `name` is the stream's.
    """
    resets.skip_earlier(batch)
    batch, rows, tracker = intake.rows_of(batch, trusts_joiner=True)
    records, label_field, cases = batch.records, model.roles.label, Cases(ledger)
    old: dict[int, Placed] = {}  # As they were learnt before, by index in the batch.
    refusals: Refusals = {}
    skipped = set()  # By index.
    for position, (index, row) in enumerate(zip(tracker.indexes, rows, strict=True)):
        record, label = records[index], row.get(label_field)
        is_undone = ledger.is_undone(record)
        if is_joined(record):
            try:
                old_label, old_position = cases.replace(record, is_undone)
            except InputError as error:
                refusals[position] = error
                continue
            old_row = row | {label_field: old_label} if old_label is not None else None
            if old_row and not is_undone and ledger.holds(old_row, old_position, model):
                old[index] = Placed(record, old_row, old_position)
            is_undone |= label is None and Joined(record).old_label is not None  # A retraction.
        if is_undone or not ledger.holds(row, record.offset, model):
            skipped.add(index)
    tracker.refuse(refusals)
    rows = without(rows, refusals)
    left_out = {position for position, index in enumerate(tracker.indexes) if index in skipped}
    tracker.skip(left_out)
    view = ledger.as_of(records[0].offset if records else batch.end, model)
    update = _adding(without(rows, left_out), view, tracker, _time_of(records, model))
    served = [
        Joined(records[index]).served_to(name) if is_joined(records[index]) else None
        for index in tracker.indexes
    ]

    old = {index: placed for index, placed in old.items() if index not in tracker.refusals}
    removed, partial, indexes = None, [], list(old)
    for is_whole, examples, own in in_groups(list(old.values()), model, [ledger] * len(old)):
        unlearnt = {indexes[n]: why for n, why in own.refusals.items()}
        tracker.refusals |= {index: why for index, why in unlearnt.items() if index in skipped}
        if len(examples.weights) and is_whole:
            removed = examples
        elif len(examples.weights):
            partial.append(examples)
    is_owed = any(placed.position < ledger.base for placed in old.values())
    update = update._replace(served=served, removed=removed)
    return Reading(batch, update, tracker, cases.patch, partial, is_owed)


def in_groups(
    placed: Sequence[Placed], model: ModelState, ledgers: Sequence[Ledger]
) -> Iterator[tuple[bool, Examples, RowTracker]]:
    """The examples, grouped by the fields that they have lost, and whether that is none.

    Each has its partition's ledger. The rows are changed, and trackers index `placed`.
    """
    groups = defaultdict(list)
    for place, (each, ledger) in enumerate(zip(placed, ledgers, strict=True)):
        groups[tuple(e.change for e in ledger.field_erasures(each.position))].append(place)
    time_of = _time_of([each.record for each in placed], model)
    for lost, places in groups.items():
        tracker, view = RowTracker(0), ledgers[places[0]].as_of(placed[places[0]].position, model)
        tracker.indexes = places
        rows = [placed[place].row for place in places]
        yield not lost, take_examples(rows, view, tracker, time_of), tracker


class Cases:
    """Follows what each joined event is counted as, through records in their order."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._cuts = ledger, ledger.cuts
        self._changed: dict[str, Counted | None] = {}
        self._marks: dict[str, int] = {}

    @property
    def patch(self) -> Ledger:
        counted_as = {case: now for case, now in self._changed.items() if now}
        settled = [case for case, now in self._changed.items() if not now]
        return Ledger(marks=self._marks, counted_as=counted_as, settled=settled)

    def replace(self, record: Record, is_undone: bool) -> Counted:
        """What the event was counted as before this record. An undone one leaves it so."""
        joined, ledger = Joined(record), self._ledger
        serials = joined.serials if self._cuts else None
        for cut in self._cuts if serials else ():
            assert serials
            if cut <= record.offset and (name := f"{cut} {serials.joiner}") not in ledger.marks:
                ledger.marks[name] = self._marks[name] = serials.own
        label = joined.old_label
        before = label, 0 if label is None else ledger.old_position(record, serials, self._cuts)
        if is_undone or self._changed or ledger.counted_as:
            case = joined.case
            known = self._changed.get(case, ledger.counted_as.get(case))
            before = known or before
            if is_undone or known:
                self._changed[case] = before if is_undone else None
        return before


def _adding(
    rows: Sequence[Row],
    model: ModelState,
    tracker: RowTracker,
    time_of: Callable[[int, Row], float],
) -> Update:
    tenants, given = tenants_in(rows, model.settings), tracker.indexes
    examples = take_examples(rows, model, tracker, time_of)
    if tenants is not None and len(tracker.indexes) < len(given):
        tenants = tenants[np.isin(given, tracker.indexes)]
    return Update(examples, tenants=tenants)


def _time_of(records: list[Record], model: ModelState) -> Callable[[int, Row], float]:
    plain_time_of = time_of_example(records, model)

    def time_of(index: int, row: Row) -> float:
        record = records[index]
        return Joined(record).seconds if is_joined(record) else plain_time_of(index, row)

    return time_of
