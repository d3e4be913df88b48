"""The plan of `undo`."""

from datetime import UTC, datetime
from typing import NamedTuple

from streamnb.errors import InputError, SettingsError
from streamnb.log import Record, Span
from streamnb.model.changes.undo import check_can_take_back
from streamnb.pipeline.changes.history import History
from streamnb.pipeline.changes.plan import Plan
from streamnb.pipeline.changes.taking_back import SAMPLE_ROWS, TakingBack
from streamnb.pipeline.changes.target import Target
from streamnb.pipeline.clock import SYSTEM_CLOCK
from streamnb.pipeline.deserializer import Deserializer
from streamnb.pipeline.intake import Preprocess
from streamnb.records.decoding import Row
from streamnb.records.selection import Selection

_MOST_CLASSES_NAMED = 5


class Filter(NamedTuple):
    """Times are those of the records, in epoch milliseconds. `until` is not included."""

    since: int | None = None
    until: int | None = None
    where: str | None = None

    def __str__(self) -> str:
        times = ("since", self.since), ("until", self.until)
        parts = [f"{word} {_shown(at)}" for word, at in times if at is not None]
        return ", ".join([*parts, f"where {self.where}"] if self.where else parts)


class _Chooser:
    def __init__(self, chosen: Filter, deserializer: Deserializer) -> None:
        self.failures = 0  # Rows on which the expression failed.
        self._filter, self._deserializer, self._selection = chosen, deserializer, None
        if chosen.where:
            try:
                Selection(chosen.where)
            except SettingsError as error:
                raise SettingsError(str(error).replace("--select", "--where")) from None
            self._selection = Selection(f"!(!({chosen.where})) && @")

    def __call__(self, record: Record, row: Row) -> bool:
        since, until, _ = self._filter
        if record.timestamp_ms < (since or 0) or (
            until is not None and record.timestamp_ms >= until
        ):
            return False
        if self._selection is None:
            return True
        try:
            kept = self._selection.row_of(
                row, lambda: self._deserializer.key(record), record.headers
            )
        except InputError:
            self.failures += 1
            return False
        return kept is not None


def plan_undo(target: Target, chosen: Filter, preprocess: Preprocess | None) -> Plan:
    plan, stream = Plan("undo"), target.stream
    copy = target.on_every_partition(target.require_model())
    check_can_take_back(copy.stored.header.settings)
    is_chosen = _Chooser(chosen, Deserializer(stream.registry, SYSTEM_CLOCK, lambda: None))
    taking = TakingBack(copy, History(target.log, stream, preprocess))
    firsts = target.log.offsets_at(stream.topic("examples"), chosen.since or 0)
    may_have_expired, is_changed = False, False
    for partition, first in sorted(firsts.items()):
        if (span := target.spans.get(number := partition.number)) is None:
            continue
        ledger = copy.ledgers[number]
        may_have_expired |= first == span.start > (ledger.first or 0)
        # Earlier records matter only as a sample, unless an earlier undo has touched their events.
        start = min(first, copy.sources[number].offset - SAMPLE_ROWS)
        start = span.start if ledger.erasures else max(span.start, start)
        if erasure := taking.scan(number, Span(start, span.end), is_chosen, plan.id):
            ledger.erasures.append(erasure)
            is_changed = True
    if is_changed:
        plan.new = copy.holding(taking.finish())
        plan.summary = f"{taking.taken.total() + taking.unlearnt:,} example(s) {chosen}"
    else:
        plan.notes.append(f"No example on {stream.topic('examples')} is left to undo.")
    if is_changed and not (taking.taken or taking.brought_back or taking.unlearnt):
        plan.notes.append("No example that matches is counted now. They will be marked as undone.")
    plan.notes += notes_on(taking)
    if taking.dead_letters and any(c.command in ("promote", "restore") for c in target.changes):
        plan.notes.append(
            f"{taking.dead_letters:,} that match have dead letters, and are left. If an earlier "
            "model refused them and this one learnt them, they stay counted."
        )
    if plan.new and not plan.new.stored.header.examples:
        plan.notes.append("The model will then have learnt nothing.")
    if taking.undone_before:
        plan.notes.append(f"{taking.undone_before:,} that match were undone before.")
    elif chosen.where and not is_changed and not {"'", "`"} & set(chosen.where):
        plan.notes.append("In --where, text takes single quotes, and a number takes backticks.")
    if is_chosen.failures:
        plan.notes.append(f"--where failed on {is_chosen.failures:,} example(s), which stay.")
    if may_have_expired:
        plan.notes.append("The topic's oldest records have expired. Those examples stay counted.")
    return plan


def notes_on(taking: TakingBack) -> list[str]:
    notes = []
    if taken := taking.taken:
        named = [f"{n:,} of {label!r}" for label, n in taken.most_common(_MOST_CLASSES_NAMED)]
        named += ["and more"] if len(taken) > _MOST_CLASSES_NAMED else []
        notes.append(f"This will take back {taken.total():,} example(s): {', '.join(named)}.")
    if taking.brought_back:
        notes.append(f"{taking.brought_back:,} corrected event(s) get their earlier labels back.")
    if taking.unlearnt:
        notes.append(f"{taking.unlearnt:,} example(s) that are not yet learnt will be skipped.")
    if taking.has_left_some:
        notes.append(
            "Examples that were learnt with another --select or --preprocess stay as they are. To "
            "undo those, give the options that they were learnt with."
        )
    return notes


def _shown(timestamp_ms: int) -> str:
    return f"{datetime.fromtimestamp(timestamp_ms / 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"
