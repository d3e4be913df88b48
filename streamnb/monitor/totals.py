"""Running sums of reports. What happened in a period is the difference of two of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from streamnb.analysis.judging import Judgement
from streamnb.analysis.quality import BINS_SHAPE, SUMS_SHAPE, as_arrays
from streamnb.errors import RefusalKind
from streamnb.model.decisions import ABSTAIN
from streamnb.model.jit import Floats
from streamnb.monitor.classes import ClassNames, folded
from streamnb.pipeline.metrics.reports import REPLAY, Report
from streamnb.pipeline.stream import INPUT_OF

# The sources of quality: served predictions against late labels, and the learner's own tests.
SERVED, TESTED = SOURCES = "served", "test_then_train"
SOURCE_OF = {"joiner": SERVED, REPLAY: SERVED, "learner": TESTED}


@dataclass
class Totals:
    """Named counters and arrays. The names are a stored format.

    An array is replaced and never changed in place, so copies of the totals can share it.

    SOURCE.sums       rows, answered, right, loss
    SOURCE.bins       rows, right and confidence, by bin of confidence
    SOURCE.confusion  by true class, then by predicted class; column 0 counts abstentions
    predicted.classes, predicted.bins
    """

    counts: dict[str, int] = field(default_factory=dict)
    arrays: dict[str, Floats] = field(default_factory=dict)

    def copy(self) -> "Totals":
        return Totals(dict(self.counts), dict(self.arrays))

    def count(self, name: str) -> int:
        return self.counts.get(name, 0)

    def array(self, name: str, *shape: int) -> Floats:
        padded = np.zeros(shape)
        if (own := self.arrays.get(name)) is not None:
            padded[tuple(map(slice, own.shape))] = own
        return padded

    def since(self, earlier: "Totals") -> "Totals":
        return Totals(
            {name: count - earlier.count(name) for name, count in self.counts.items()},
            {name: own - earlier.array(name, *own.shape) for name, own in self.arrays.items()},
        )

    def refused(self) -> dict[tuple[str, str], int]:
        """The number of dead letters for each service and kind of reason."""
        pairs = ((service, kind) for service in INPUT_OF for kind in map(str, RefusalKind))
        return {pair: self.count("{}.refused.{}".format(*pair)) for pair in pairs}

    def add(self, report: Report, classes: ClassNames) -> None:
        for name in "used", "skipped", "awaited", "labelled":
            self.add_count(f"{report.service}.{name}", getattr(report, name))
        for kind, count in report.refused.items():
            known = kind if kind in list(RefusalKind) else "other"
            self.add_count(f"{report.service}.refused.{known}", count)
            self.add_count("refused", count)
        if report.judged and report.service in SOURCE_OF:
            self._add_judgement(SOURCE_OF[report.service], report.judged, classes)
        if predicted := report.predicted:
            indices = np.array(list(map(classes.index_of, predicted.classes)), np.int64)
            counts = list(predicted.classes.values())
            self._add("predicted.classes", np.bincount(indices, counts, len(classes.names)))
            self._add("predicted.bins", np.array(predicted.bin_rows))
            self.add_count("predicted.scored", scored := sum(predicted.bin_rows))
            self.add_count("predicted.abstained", predicted.abstained)
            self.add_count("predicted.without_model", max(0, report.used - scored))

    def judged(self, source: str, classes: int) -> tuple[Floats, Floats, Floats]:
        """The sums, the bins and the confusion matrix of a source."""
        return (
            self.array(f"{source}.sums", *SUMS_SHAPE),
            self.array(f"{source}.bins", *BINS_SHAPE),
            self.array(f"{source}.confusion", classes, classes + 1),
        )

    def rows(self, source: str) -> int:
        """How many the source has judged."""
        return int(self.array(f"{source}.sums", *SUMS_SHAPE)[0])

    def _add_judgement(self, source: str, judged: Judgement, classes: ClassNames) -> None:
        sums, bins = as_arrays(judged)
        self._add(f"{source}.sums", sums)
        self._add(f"{source}.bins", bins)
        if judged.confusion:
            # ABSTAIN is -1, so it looks up the last entry here and is counted in column 0.
            indices = np.array([*map(classes.index_of, judged.classes), ABSTAIN])
            truth, chosen, counts = np.array(judged.confusion).T
            name, size = f"{source}.confusion", len(classes.names)
            confusion = self.array(name, size, size + 1)
            np.add.at(confusion, (indices[truth], indices[chosen] + 1), counts)
            self.arrays[name] = confusion

    def add_count(self, name: str, count: int) -> None:
        if count:
            self.counts[name] = self.count(name) + count

    def _add(self, name: str, amounts: np.ndarray) -> None:
        self.arrays[name] = self.array(name, *amounts.shape) + amounts


def fold(every: Iterable[Totals], indices: list[int]) -> None:
    """Count the classes that had these indices among the other classes."""
    done: dict[int, tuple[Floats, Floats]] = {}  # The old array is kept, so its id stays its own.
    for totals in every:
        for name, array in totals.arrays.items():
            if id(array) not in done:
                done[id(array)] = array, _folded(name, array, indices)
            totals.arrays[name] = done[id(array)][1]


def _folded(name: str, array: Floats, indices: list[int]) -> Floats:
    if name.endswith(".confusion"):
        rows = folded(array, indices)
        return np.column_stack([rows[:, 0], folded(rows[:, 1:].T, indices).T])
    return folded(array, indices) if name.endswith(".classes") else array
