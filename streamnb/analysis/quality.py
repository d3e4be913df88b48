"""Every figure of quality, for `evaluate`, its report, the page and Prometheus alike."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from streamnb.analysis.judging import BINS, Judgement, Tested
from streamnb.analysis.ranking import Ranking
from streamnb.analysis.scores import Scores, ScoreSum, class_ids
from streamnb.analysis.targets import Target, threshold_for
from streamnb.analysis.tenants import Tenants, TenantTable
from streamnb.model.decisions import ABSTAIN, Rule
from streamnb.model.input.labels import Label, Labels
from streamnb.model.jit import Floats, Ints

# The monitor's saved history holds the arrays of `as_arrays`, so their layout is a stored format.
SUMS_SHAPE, BINS_SHAPE = (4,), (3, BINS)

_MOST_CELLS = 500_000
_FEW_ROWS = 10
_RANKING_FIGURES = "roc_auc", "average_precision", "expected", "calibration_error"


def as_arrays(judged: Judgement) -> tuple[Floats, Floats]:
    """The `sums` and the `bins` of a judgement. Those of several judgements add up."""
    sums = judged.rows, judged.answered, judged.right, judged.loss
    bins = judged.bin_rows, judged.bin_right, judged.bin_confidence
    return np.array(sums, np.float64), np.array(bins, np.float64)


class Quality:
    """The figures of a run of predictions. A figure is None if there are no rows to give it.

    Args:
        names: The classes.
        sums: The sum of the judgements' `sums`. See `as_arrays`.
        bins: The sum of their `bins`.
        confusion: Shape (3, cells). The true class, the predicted class or ABSTAIN, and the
            number of rows. It is sparse, because there may be thousands of classes.
        scores: The sum of their scores, without which there are no rankings.
    """

    def __init__(
        self,
        names: Sequence[str],
        sums: Floats,
        bins: Floats,
        confusion: Ints,
        scores: Scores | None = None,
    ) -> None:
        self.names, self._bins, self.confusion, self._scores = list(names), bins, confusion, scores
        self.ranked = scores.rows if scores else 0
        self._sums = sums
        self.rows, self.answered, self.right = map(int, sums[:3])
        truth, chosen, rows = confusion
        is_answered, is_right = chosen != ABSTAIN, chosen == truth
        # These have one number of rows for each class.
        self.actual = np.bincount(truth, rows, len(names))
        self.predicted = np.bincount(chosen[is_answered], rows[is_answered], len(names))
        self.true_positives = np.bincount(truth[is_right], rows[is_right], len(names))

    def since(self, earlier: "Quality", names: Sequence[str]) -> "Quality":
        """What came after `earlier`, without rankings. The names of both begin `names`."""
        confusion = np.hstack([self.confusion, earlier.confusion * [[1], [1], [-1]]])
        sums, bins = self._sums - earlier._sums, self._bins - earlier._bins
        return Quality(names, sums, bins, confusion)

    @property
    def accuracy(self) -> float | None:
        """Rows on which the rule abstained are left out."""
        return share(self.right, self.answered)

    @property
    def top_accuracy(self) -> float | None:
        """The accuracy of the most probable class, whatever the rule chose."""
        return share(self._bins[1].sum(), self.rows)

    @property
    def log_loss(self) -> float | None:
        # The monitor subtracts one sum from another, and rounding can leave it below zero.
        return share(max(self._sums[3], 0), self.rows)

    @property
    def calibration_error(self) -> float | None:
        """The gap between accuracy and confidence in each bin, averaged over the rows."""
        _, right, confidence = self._bins
        return share(abs(right - confidence).sum(), self.rows)

    @property
    def seen_classes(self) -> list[int]:
        """The indices of the classes that were true or predicted in some row, in order of name."""
        seen = np.flatnonzero(self.actual + self.predicted).tolist()
        return sorted(seen, key=self.names.__getitem__)

    def rarest(self, indices: Sequence[int]) -> int | None:
        """The smallest of these classes, passing over any whose few rows would be noise."""
        sizes = self.actual
        with_rows = (index for index in indices if sizes[index])
        return min(with_rows, key=lambda n: (sizes[n] < _FEW_ROWS, sizes[n]), default=None)

    def precision(self, index: int) -> float | None:
        return share(self.true_positives[index], self.predicted[index])

    def recall(self, index: int) -> float | None:
        """A row on which the rule abstained counts as missed."""
        return share(self.true_positives[index], self.actual[index])

    def f1(self, index: int) -> float | None:
        return share(2 * self.true_positives[index], self.actual[index] + self.predicted[index])

    def ranking(self, index: int) -> Ranking | None:
        ids = self._class_ids
        # The rare classes that share an id cannot be told apart.
        if self._scores is None or np.count_nonzero(ids == ids[index]) > 1:
            return None
        cells = self._scores.cells(int(ids[index]))
        return Ranking(cells) if cells else None

    @cached_property
    def _class_ids(self) -> Ints:
        return class_ids(self.names)

    def of_class(self, index: int) -> dict[str, Any]:
        ranking = self.ranking(index)
        return {
            "examples": int(self.actual[index]),
            "precision": self.precision(index),
            "recall": self.recall(index),
            "f1": self.f1(index),
        } | {name: ranking and getattr(ranking, name) for name in _RANKING_FIGURES}

    def reliability(self) -> list[dict[str, Any]]:
        """The accuracy and the mean confidence of each bin that has rows."""
        return [
            {"rows": int(rows), "accuracy": share(right, rows), "confidence": share(sure, rows)}
            for rows, right, sure in self._bins.T
            if rows
        ]

    def figures(self) -> dict[str, Any]:
        """The figures as `evaluate --json` prints them."""
        names = self.names
        cells = [(names[t], names[p], n) for t, p, n in self.confusion.T.tolist() if p != ABSTAIN]
        confusion: dict[str, dict[str, int]] = {}
        for truth, chosen, rows in sorted(cells, key=str):
            confusion.setdefault(truth, {})[chosen] = rows
        rarest = self.rarest(self.seen_classes)
        return {
            "accuracy": self.accuracy,
            "log_loss": self.log_loss,
            "calibration_error": self.calibration_error,
            "abstained": share(self.rows - self.answered, self.rows),
            "classes": {names[index]: self.of_class(index) for index in self.seen_classes},
            "rarest_class": None if rarest is None else names[rarest],
            "confusion": confusion,
        }


class QualitySums:
    """Judges batches of predictions, and adds up the judgements.

    >>> sums = QualitySums()
    >>> sums.add(np.array([[0.9, 0.1], [0.6, 0.4]]), ["a", "b"], Labels.checked(["a", "b"]))
    >>> sums.quality().accuracy
    0.5
    """

    def __init__(self, rule: Rule | None = None, targets: Mapping[str, Target] = {}) -> None:
        self._rule, self.targets = rule or Rule(), targets
        self._sums, self._bins = np.zeros(SUMS_SHAPE), np.zeros(BINS_SHAPE)
        self._index_of: dict[str, int] = {}
        self._confusion: Counter[tuple[int, int]] = Counter()
        self._scores = ScoreSum(_MOST_CELLS)
        # These classes have cells of their own, so that many others cannot blur their thresholds.
        self._target_scores = ScoreSum(_MOST_CELLS)
        self.tenants = TenantTable()

    def add(
        self,
        probabilities: Floats,
        columns: Sequence[Label],
        truths: Labels,
        tenants: Tenants | None = None,
    ) -> None:
        chosen = self._rule.columns(probabilities, columns)
        if (tested := Tested.of(probabilities, columns, truths, chosen, tenants)) is None:
            return
        unseen = [name for name in self.targets if name not in tested.names]
        scores = tested._replace(names=tested.names + unseen).scores(shift=0)
        self._scores.add(scores)
        if self.targets:
            self._target_scores.add(scores.only(class_ids(self.targets)))
        judged = tested.judgement(exact=True)
        sums, bins = as_arrays(judged)
        self._sums, self._bins = self._sums + sums, self._bins + bins
        if judged.tenants:
            self.tenants.add(judged.tenants, seen=self._sums[0])
        indices = [self._index_of.setdefault(name, len(self._index_of)) for name in judged.classes]
        indices.append(ABSTAIN)  # ABSTAIN is -1, so it looks up this last entry.
        for truth, predicted, rows in judged.confusion:
            self._confusion[indices[truth], indices[predicted]] += rows

    def quality(self) -> Quality:
        return self._quality(self._scores.total())

    def thresholds(self) -> dict[str, dict[str, Any]]:
        quality, index_of = self._quality(self._target_scores.total()), self._index_of
        return {
            name: threshold_for(
                target, quality.ranking(index_of[name]) if name in index_of else None
            )
            for name, target in self.targets.items()
        }

    def so_far(self) -> Quality:
        """The figures without the rankings, which is quick."""
        return self._quality(None)

    def _quality(self, scores: Scores | None) -> Quality:
        cells = [(*pair, rows) for pair, rows in self._confusion.items()]
        confusion = np.array(cells, np.int64).reshape(-1, 3).T
        return Quality(list(self._index_of), self._sums, self._bins, confusion, scores)


def share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
