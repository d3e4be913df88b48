"""Everything that the monitor keeps from the workers' reports, in bounded memory."""

from collections import Counter

import numpy as np
from msgspec import Struct, field

from streamnb.analysis.judging import BINS, Judgement, Predicted
from streamnb.analysis.scores import Scores, class_ids
from streamnb.model.decisions import ABSTAIN
from streamnb.monitor.classes import MAX_CLASSES, ClassNames
from streamnb.monitor.falls import Fall, FallDetector, Limits
from streamnb.monitor.inputs import Inputs
from streamnb.monitor.shifts import Shift, ShiftDetector
from streamnb.monitor.tenants import StoredTenants, TenantHistory
from streamnb.monitor.timeline import Timeline
from streamnb.monitor.totals import SERVED, SOURCE_OF, SOURCES, TESTED, Totals
from streamnb.pipeline.metrics.refusals import LATEST_REFUSALS
from streamnb.pipeline.metrics.reports import REPLAY, SERVER, Report, Serving, Setup
from streamnb.pipeline.stream import INPUT_OF

DRIFT_KINDS = ("error", "classes", "confidence")
OF_ACCURACY = Limits(least_fall=0.03, least_rows=100)
OF_RECALL = Limits(least_fall=0.1, least_rows=32)

_LATEST_PREDICTIONS = 20
_LETTERS_OF_A_KIND = 3
_MOST_DRIFTS = 200
_SHIFT_SECONDS = 900.0  # A shift is active at least this long. Further ones then count as the same.


class Drift(Struct):
    time: float  # When it began.
    kind: str  # One of DRIFT_KINDS, or "recall".
    source: str | None  # For a fall, SERVED or TESTED.
    subject: str  # What `before` and `after` are shares of.
    before: float
    after: float
    examples: int  # How many examples had been learnt when it was found.


class Prediction(Struct):
    time: float
    id: str | None
    label: str | None
    confidence: float | None


class DeadLetter(Struct):
    time: float
    service: str
    partition: int
    offset: int
    reason: str
    value: str
    kind: str = ""


class Falls(Struct):
    accuracy: FallDetector = field(default_factory=FallDetector)
    recall: dict[str, FallDetector] = {}


class Notes(Struct):
    """The parts of the history that are not sums. The field names are a stored format."""

    position: int = 0  # The next offset to read in the metrics topic.
    has_gap: bool = False  # Whether some reports were deleted before they were read.
    scorers: dict[int, Serving] = {}  # The keys are partitions of the events topic.
    setup: Setup = field(default_factory=Setup)  # That of the latest scorer to report.
    expired: dict[int, int] = {}  # By partition of the pending topic.
    predictions: list[Prediction] = []
    letters: list[DeadLetter] = []
    drifts: list[Drift] = []
    falls: dict[str, Falls] = field(default_factory=lambda: {own: Falls() for own in SOURCES})
    shifts: dict[str, ShiftDetector] = field(
        default_factory=lambda: {kind: ShiftDetector() for kind in DRIFT_KINDS[1:]}
    )
    inputs: Inputs = field(default_factory=Inputs)


class History:
    def __init__(self) -> None:
        self.timeline, self.classes, self.notes = Timeline(), ClassNames(), Notes()
        self.tenants = TenantHistory(StoredTenants())

    @property
    def totals(self) -> Totals:
        return self.timeline.totals

    @property
    def late_labels(self) -> dict[str, int]:
        """What has become of the predictions that were kept for a label."""
        awaited, labelled = (self.totals.count(f"joiner.{n}") for n in ("awaited", "labelled"))
        expired = sum(self.notes.expired.values())
        waiting = max(0, awaited - labelled - expired)
        return {"awaited": awaited, "labelled": labelled, "expired": expired, "waiting": waiting}

    def add(self, report: Report, now: float) -> None:
        if report.service not in (*INPUT_OF, SERVER, REPLAY):
            return
        time, notes = min(report.time, now), self.notes  # A worker's clock may be fast.
        source, judged, serving = SOURCE_OF.get(report.service), report.judged, report.serving
        # This comes first, so that a damaged report is refused whole.
        scores = Scores.unpacked(judged.scores) if judged and judged.scores else None
        self.timeline.advance(time)
        self._count_classes(report)
        self.totals.add(report, self.classes)
        if serving:
            notes.scorers.update(dict.fromkeys(serving.partitions, serving))
            notes.setup = serving.setup or Setup()
        if report.expired:
            notes.expired[report.partition] = report.expired
        if report.refusals:
            self._add_letters(time, report)
        for sample in report.samples:
            notes.inputs.add(sample, time)
        if report.predicted:
            self._add_predictions(time, report.predicted, serving.examples if serving else 0)
        if judged and source:
            self._find_falls(time, source, judged)
            if judged.tenants:
                self.tenants.tables[source].add(judged.tenants, time)
        if scores and source:
            named = scores.only(class_ids(self.classes.names[:MAX_CLASSES]))
            self.timeline.add_scores(source, named, now)

    def source(self, now: float) -> str:
        """Which quality to show: that of served predictions if any, else test-then-train."""
        for totals in self.timeline.change("24h", now), self.totals:
            for source in SOURCES:
                if totals.rows(source):
                    return source
        return TESTED

    def shifted(self, now: float) -> dict[str, Drift]:
        """The latest shift of each kind, if it still holds."""
        latest = {own.kind: own for own in self.notes.drifts if own.kind in self.notes.shifts}
        return {
            kind: drift
            for kind, drift in latest.items()
            if now - drift.time < _SHIFT_SECONDS or self.notes.shifts[kind].holds
        }

    def drifting(self, now: float) -> set[str]:
        """Those of DRIFT_KINDS that hold."""
        has_fallen = any(own.accuracy.fall for own in self.notes.falls.values())
        return {*self.shifted(now), *(["error"] if has_fallen else [])}

    def _count_classes(self, report: Report) -> None:
        rows = Counter(report.predicted.classes if report.predicted else {})
        if judged := report.judged:
            for truth, chosen, count in judged.confusion:
                rows[judged.classes[truth]] += count
                if chosen not in (truth, ABSTAIN):
                    rows[judged.classes[chosen]] += count
        if changed := self.classes.count(rows):
            self.timeline.fold(changed)
            self.notes.shifts["classes"].fold(changed)
            named = self.classes.names[:MAX_CLASSES]
            for falls in self.notes.falls.values():
                falls.recall = {name: falls.recall[name] for name in named if name in falls.recall}

    def _add_letters(self, time: float, report: Report) -> None:
        """Keep the latest, and a few of each kind, so that a flood of one kind hides no other."""
        where = time, report.service, report.partition
        new = [DeadLetter(*where, r.offset, r.reason, r.value, r.kind) for r in report.refusals]
        kept, kinds = [], Counter[tuple[str, str]]()
        for place, letter in enumerate(reversed(self.notes.letters + new)):
            kinds[kind := (letter.service, letter.kind)] += 1
            if place < LATEST_REFUSALS or kinds[kind] <= _LETTERS_OF_A_KIND:
                kept.append(letter)
        self.notes.letters = kept[: 10 * LATEST_REFUSALS][::-1]

    def _add_predictions(self, time: float, predicted: Predicted, examples: int) -> None:
        notes = self.notes
        latest = [Prediction(time, own.id, own.label, own.confidence) for own in predicted.latest]
        notes.predictions = (notes.predictions + latest)[-_LATEST_PREDICTIONS:]
        indices = np.array(list(map(self.classes.index_of, predicted.classes)), np.int64)
        counts = np.bincount(indices, list(predicted.classes.values()), len(self.classes.names))
        if shift := notes.shifts["classes"].add(counts.astype(float), examples, time):
            self._note_shift("classes", self.classes.names[shift.category], shift)
        bins = np.array(predicted.bin_rows, float)
        if shift := notes.shifts["confidence"].add(bins, examples, time):
            low = 100 * shift.category // BINS
            self._note_shift("confidence", f"{low}–{low + 100 // BINS}%", shift)

    def _find_falls(self, time: float, source: str, judged: Judgement) -> None:
        falls = self.notes.falls[source]
        errors = np.unpackbits(np.frombuffer(judged.errors, np.uint8))[: judged.answered]
        for fall in falls.accuracy.add_each((1 - errors).tobytes(), time, OF_ACCURACY):
            self._note_fall("error", source, "accuracy", fall)
        rows, hits = Counter[str](), Counter[str]()
        for truth, chosen, count in judged.confusion:
            rows[judged.classes[truth]] += count
            hits[judged.classes[truth]] += count * (truth == chosen)
        for name, count in rows.items():
            if self.classes.index_of(name) < MAX_CLASSES:
                detector = falls.recall.setdefault(name, FallDetector())
                found = detector.add(count, hits[name], time, OF_RECALL)
                # When accuracy falls, so do many classes' recalls, which would fill the list.
                if found and not falls.accuracy.fall:
                    self._note_fall("recall", source, name, found)

    def _note_fall(self, kind: str, source: str, subject: str, fall: Fall) -> None:
        # With late labels the learner sees the same fall as the joiner.
        other = self.notes.falls[SERVED if source == TESTED else TESTED].accuracy.fall
        is_told = (
            other is not None and abs(other.before - fall.before) < (fall.before - fall.after) / 2
        )
        examples = self.totals.count("learner.used")
        drift = Drift(fall.began, kind, source, subject, fall.before, fall.after, examples)
        self._note(drift, is_counted=not is_told)

    def _note_shift(self, kind: str, subject: str, shift: Shift) -> None:
        drifts, examples = self.notes.drifts, self.totals.count("learner.used")
        if not any(own.kind == kind and shift.began - own.time < _SHIFT_SECONDS for own in drifts):
            self._note(Drift(shift.began, kind, None, subject, shift.before, shift.after, examples))

    def _note(self, drift: Drift, is_counted: bool = True) -> None:
        self.notes.drifts = [*self.notes.drifts, drift][-_MOST_DRIFTS:]
        self.totals.add_count(f"drift.{drift.kind}", is_counted)
