"""The rules of the join: what an event, a label and the end of a window do to an id's case."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import msgspec

from streamnb.model.input.labels import Label, canonical
from streamnb.pipeline.join.pending import PendingEvent, PendingLabel
from streamnb.pipeline.join.priority import Priority
from streamnb.pipeline.join.state import Case, Changes, Counts, Timeline


class Release(NamedTuple):
    """One record for the examples topic."""

    key: bytes
    case: Case
    label: Label | None
    old_label: Label | None
    served: bytes
    serial: int
    old_serial: int


class JoinStep:
    """The work of one transaction. It changes the cases and the counts that it is given."""

    def __init__(
        self, cases: dict[bytes, Case], counts: Counts, default: Label | None, priority: Priority
    ) -> None:
        self.changes: Changes = {}
        self.releases: list[Release] = []
        self.awaited = 0  # Answers that began to wait.
        self.answers: list[bytes] = []  # Those that got their first label, which is in `truths`.
        self.truths: list[Label] = []
        self.judged: list[bytes] = []  # Their keys.
        self.repeated: list[bytes] = []  # The keys of events that were left out for their id.
        self._cases, self._counts, self._default = cases, counts, default
        self._priority = priority

    def add_event(self, key: bytes, event: PendingEvent) -> None:
        early = self._cases.get(key)
        if early and early.row:
            # The first event wins. The same one again is a retry, and loses nothing.
            if early.row != bytes(event.row) and _row(early.row) != _row(event.row):
                self._counts.repeated += 1
                self.repeated.append(key)
            return
        timeline = Timeline.DATED_EVENT if event.is_dated else Timeline.UNDATED_EVENT
        case = Case(timeline, event.time, bytes(event.row), event.served, answer=event.answer)
        self.awaited += bool(event.answer)
        self._counts.pending += 1
        if early:
            case.label, case.label_source = early.label, early.label_source
            case.author = early.author
            self._counts.early -= 1
        self._update(key, case)

    def add_label(self, key: bytes, label: PendingLabel, arrived: float) -> None:
        case = self._cases.get(key)
        if case is None:
            case = Case(Timeline.EARLY_LABEL, arrived)
            self._counts.early += 1
        lead = self._priority.rank(label.author) - self._priority.rank(case.author)
        self._counts.outranked += lead < 0
        if lead < 0 or (lead == 0 and _is_outdated(label, case)):
            return
        case.label, case.label_source = label.label, (label.partition, label.timestamp_ms)
        case.author = label.author
        self._update(key, case)

    def forget(self, prefix: bytes, stored: Iterable[tuple[bytes, Case]], last_serial: int) -> None:
        """Drop a tenant's cases: those in the store, and those that this step has changed."""
        own = [(k, case) for k, case in self.changes.items() if case and k.startswith(prefix)]
        known = set(self.changes)
        for key, case in chain(own, (each for each in stored if each[0] not in known)):
            self._cases.pop(key, None)
            self.changes[key] = None
            self._counts.forgotten += 1
            self._counts.pending -= bool(case.row)
            self._counts.early -= not case.row
            if case.learnt is not None and case.serial > last_serial:
                self._counts.retracted += 1
                self._release(key, case, None)

    def close_window(self, key: bytes) -> None:
        case, counts = self._cases[key], self._counts
        self.changes[key] = None
        if not case.row:
            counts.early -= 1
            counts.unmatched += 1
            return
        counts.pending -= 1
        if case.label_source:
            self._bring_learner_up_to_date(key, case)
        elif self._default is None:
            counts.expired += 1
        else:
            counts.defaulted += 1
            self._release(key, case, self._default)

    def _update(self, key: bytes, case: Case) -> None:
        self._cases[key] = self.changes[key] = case
        # With a default label, a real one also waits for the end of its window. Otherwise the
        # model's most recent examples would all be of the real labels' classes.
        is_held = self._default is not None and case.learnt is None
        if case.row and not is_held:
            self._bring_learner_up_to_date(key, case)

    def _bring_learner_up_to_date(self, key: bytes, case: Case) -> None:
        if _text(case.label) == _text(case.learnt):
            return
        if case.learnt is None:
            self._counts.joined += 1
        elif case.label is None:
            self._counts.retracted += 1
        else:
            self._counts.relabelled += 1
        self._release(key, case, case.label)

    def _release(self, key: bytes, case: Case, label: Label | None) -> None:
        old_serial, case.serial = case.serial, self._counts.released
        self.releases.append(
            Release(key, case, label, case.learnt, case.served, case.serial, old_serial)
        )
        if case.answer and label is not None:
            self.answers.append(case.answer)
            self.truths.append(label)
            self.judged.append(key)
            case.answer = b""
        case.learnt, case.served = label, b""  # The served scores are tuned on once.


def _is_outdated(label: PendingLabel, case: Case) -> bool:
    """Labels of one partition come in order. Across partitions, the later timestamp wins."""
    if case.label_source is None:
        return False
    partition, timestamp_ms = case.label_source
    return label.partition != partition and label.timestamp_ms < timestamp_ms


def _text(label: Label | None) -> str | None:
    return None if label is None else canonical(label)


def _row(text: bytes | msgspec.Raw) -> object:
    return msgspec.json.decode(text)
