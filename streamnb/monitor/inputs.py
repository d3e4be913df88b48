"""Follows each field of the events, and tells when one vanishes, appears or changes."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct, field

from streamnb.analysis.fields import ABSENT, MOST_FIELDS, TYPE_NAMES, FieldSample, Sample
from streamnb.model.renames import present_name
from streamnb.monitor.falls import ENOUGH_EVIDENCE, FallDetector, Limits, evidence

VANISHED, APPEARED, RETYPED, UNKNOWN = CHANGES = (
    *("field_vanished", "field_appeared", "field_changed_type", "field_values_unknown"),
)

_OF_PRESENCE = _OF_KNOWN = Limits(least_fall=0.1, least_rows=64, most_kept=0.6)
_OF_TYPE = _OF_PRESENCE._replace(most_kept=0.75)
_EXPECTED_SHARE = 0.5  # A field in this share of the examples is expected from the first event.
_EXPECTED_ROWS = 200  # What the model's word for that is worth.
_ROWS_TO_APPEAR = range(16, 2000)
_LONGEST_HABIT = 500  # Rows for which a field may be missing as a matter of course.
_RARE_SHARE = 0.01
_NEWS_SECONDS = 3600.0  # A change that does the model no harm is shown this long.
_ABSENT = FieldSample("", 0.0)


class FieldChange(NamedTuple):
    kind: str
    name: str
    began: float
    is_harmful: bool
    watch: "FieldWatch"


class FieldWatch(Struct, omit_defaults=True):
    first_seen: float
    rows_before: int  # The events that were sampled before then.
    usual_type: str = ""
    latest_type: str = ""
    learnt: float | None = 0.0
    relied_on: float | None = 0.0  # `learnt`, as it was when the field was last as usual.
    appeared_at: float | None = None  # When it was found to be new.
    was_learnt: bool = False  # Whether the model had it before any event did.
    gap: int = 0  # The rows for which it has been missing, or last was.
    habit: int = 0  # The longest of its short absences.
    presence: FallDetector = field(default_factory=FallDetector)
    typed: FallDetector = field(default_factory=FallDetector)  # Values of the usual type.
    known: FallDetector = field(default_factory=FallDetector)

    @property
    def type_name(self) -> str | None:
        return TYPE_NAMES.get(self.latest_type)

    @property
    def known_share(self) -> float | None:
        """How many of its latest values the model knows. It knows none of a field that it lacks."""
        return 0.0 if self.known.level is None and self.learnt == 0 else self.known.level

    @property
    def was_taken_back(self) -> bool:
        """Whether it appeared, and went again before the model came to rely on it."""
        if not (self.appeared_at and (fall := self.presence.fall)):
            return False
        return not self._is_relied_on or fall.began - self.appeared_at < _NEWS_SECONDS

    @property
    def _is_relied_on(self) -> bool:
        return self.learnt is None or bool(self.relied_on and self.learnt > self.relied_on / 2)

    def add(self, own: FieldSample, rows: int, time: float) -> None:
        self.learnt = own.learnt
        if not self.presence.fall:
            self.relied_on = own.learnt
        types = (own.types or ABSENT * rows) if self.presence.rows else own.types.lstrip(ABSENT)
        self.rows_before += rows - len(types)
        self._add_presence(_where(types, *TYPE_NAMES), time)
        if present := own.types.replace(ABSENT, ""):
            self._add_values(own, present, time)
        rows, hits = self.presence.rows, self.presence.hits
        if (
            self.appeared_at is None
            and not self.was_learnt
            and rows in _ROWS_TO_APPEAR
            and hits >= _OF_PRESENCE.least_fall * rows
            and evidence(self.rows_before, 0, rows, hits) > ENOUGH_EVIDENCE
        ):
            self.appeared_at = time

    def _add_presence(self, hits: bytes, time: float) -> None:
        """Kinds of event may come in runs. A field that came back must then stay away longer."""
        limits = _OF_PRESENCE._replace(least_rows=max(_OF_PRESENCE.least_rows, 8 * self.habit))
        self.presence.add_each(hits, time, limits)
        if (fall := self.presence.fall) and fall.low is None:
            self.gap = self.presence.rows
        elif self.gap <= _LONGEST_HABIT:
            self.habit = max(self.habit, self.gap)

    def _add_values(self, own: FieldSample, present: str, time: float) -> None:
        commonest = max(TYPE_NAMES, key=present.count)
        if not self.usual_type:
            self.usual_type = commonest
            if own.mistyped > own.looked_up / 2:
                self.usual_type = "t" if commonest == "n" else "n"
                self.typed.add(_EXPECTED_ROWS, _EXPECTED_ROWS, time, _OF_TYPE)
        self.typed.add_each(_where(present, self.usual_type), time, _OF_TYPE)
        if not self.typed.fall:
            self.latest_type = commonest
        elif others := present.replace(self.usual_type, ""):
            self.latest_type = max(TYPE_NAMES, key=others.count)
        if own.learnt == 0 and not own.looked_up:  # The model has lost the field, if it had it.
            self.known = FallDetector()
        self.known.add(own.looked_up, min(own.known, own.looked_up), time, _OF_KNOWN)

    def change(self, name: str, now: float) -> FieldChange | None:
        """The worst change that holds. One that does harm lasts until it is undone or learnt."""
        if fall := self.presence.fall:
            kind, is_harmful = VANISHED, self._is_relied_on
        elif fall := self.typed.fall:
            kind, is_harmful = RETYPED, self.known.level is not None and self.known.level < 0.5
            if self.known.fall and not (is_harmful or now - fall.found < _NEWS_SECONDS):
                kind, fall, is_harmful = UNKNOWN, self.known.fall, True
        elif fall := self.known.fall:
            kind, is_harmful = UNKNOWN, True
        elif self.appeared_at and now - self.appeared_at < _NEWS_SECONDS:
            return FieldChange(APPEARED, name, self.first_seen, False, self)
        else:
            return None
        if is_harmful or now - fall.found < _NEWS_SECONDS:
            return FieldChange(kind, name, fall.began, is_harmful, self)
        return None


class Inputs(Struct):
    rows: int = 0  # The events that were sampled.
    fields: dict[str, FieldWatch] = {}
    is_cut: bool = False  # Whether the latest events had fields that are not followed.
    ignored: list[str] = []  # As in the latest sample.

    def add(self, sample: Sample, time: float) -> None:
        self.is_cut = sample.is_cut
        if sample.renames:
            self._rename(sample.renames)
        if new := [name for name in sample.fields if name not in self.fields]:
            self._admit(new, sample, time)
        self.ignored = [name for name in sample.ignored if name not in sample.fields]
        for name in self.ignored:
            self.fields.pop(name, None)
        for name, watch in list(self.fields.items()):
            if name in sample.fields or not sample.is_cut:
                watch.add(sample.fields.get(name, _ABSENT), sample.rows, time)
            if watch.was_taken_back:
                del self.fields[name]
        self.rows += sample.rows

    def changes(self, now: float) -> Iterator[FieldChange]:
        own = {name: watch.change(name, now) for name, watch in self.fields.items()}
        gone = [change.began for change in own.values() if change and change.kind == VANISHED]
        for name, watch in self.fields.items():
            # A field that came as another went is probably its new name, so it is told with it.
            is_common = (watch.presence.level or 0) > 0.5
            is_new = watch.appeared_at or (is_common and (watch.was_learnt or watch.learnt == 0))
            if change := own[name]:
                yield change
            elif is_new and gone and watch.first_seen >= min(gone) and not watch.presence.fall:
                yield FieldChange(APPEARED, name, watch.first_seen, False, watch)

    def _rename(self, renames: dict[str, str]) -> None:
        """Once the model takes two names for one field, a move between them is no change."""
        for name in list(self.fields):
            if (present := present_name(renames, name)) != name:
                watch = self.fields.setdefault(present, self.fields.pop(name))
                watch.appeared_at, watch.rows_before = None, 0

    def _admit(self, names: list[str], sample: Sample, time: float) -> None:
        if len(self.fields) + len(names) > MOST_FIELDS:
            self.fields = {
                name: own
                for name, own in self.fields.items()
                if own.presence.fall or own.presence.hits >= _RARE_SHARE * own.presence.rows
            }
        for name in names:
            own = sample.fields[name]
            share = own.learnt or 0.0
            is_expected = share >= _EXPECTED_SHARE and sample.examples >= _OF_PRESENCE.least_rows
            if len(self.fields) >= MOST_FIELDS:
                self.is_cut = True
            elif own.types or is_expected:
                # A field that had no room, was ignored, or that the model expects, is no news.
                is_old = self.is_cut or name in self.ignored or (is_expected and not own.types)
                rows_before = 0 if is_old else self.rows
                watch = self.fields[name] = FieldWatch(time, rows_before, relied_on=own.learnt)
                watch.was_learnt = share > 0 and rows_before > 0
                if is_expected and not rows_before:
                    rows = min(_EXPECTED_ROWS, sample.examples)
                    watch.presence.add(rows, round(share * rows), time, _OF_PRESENCE)


def _where(types: str, *letters: str) -> bytes:
    return bytes(map(letters.__contains__, types))
