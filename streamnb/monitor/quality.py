"""Figures of quality from sums, as the page and the report show them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamnb.model.jit import Floats
from streamnb.monitor.totals import MAX_CLASSES, Totals
from streamnb.pipeline.metrics.reports import BINS


class Quality:
    def __init__(self, totals: Totals, source: str, names: Sequence[str]) -> None:
        self.rows, self._answered, self._right, self._loss = totals.array(f"{source}.sums", 4)
        self._bins = totals.array(f"{source}.bins", 3, BINS)
        self._confusion = totals.array(f"{source}.confusion", len(names), len(names) + 1)
        self._names = names[:]
        self._actual, self._predicted = self._confusion.sum(1), self._confusion.sum(0)[1:]

    @property
    def accuracy(self) -> float | None:
        return _share(self._right, self._answered)

    @property
    def log_loss(self) -> float | None:
        return _share(max(self._loss, 0), self.rows)

    @property
    def calibration_error(self) -> float | None:
        return _share(abs(self._bins[1] - self._bins[2]).sum(), self.rows)

    @property
    def commonest(self) -> int | None:
        named = self._actual[:MAX_CLASSES]
        return int(named.argmax()) if named.any() else None

    def baseline(self, place: int | None) -> float | None:
        """The accuracy of always answering with this class."""
        return None if place is None else _share(self._actual[place], self.rows)

    def of_class(self, place: int) -> dict[str, Any]:
        """The classes that share the last place are not told apart, so they have no shares."""
        hits, is_named = self._confusion[place, place + 1], place < MAX_CLASSES
        return {
            "name": self._names[place],
            "rows": int(self._actual[place]),
            "precision": _share(hits, self._predicted[place] * is_named),
            "recall": _share(hits, self._actual[place] * is_named),
        }

    @property
    def places(self) -> list[int]:
        """Of the classes that occur, in order of name."""
        seen = np.flatnonzero(self._actual + self._predicted).tolist()
        return sorted(seen, key=lambda place: (place >= MAX_CLASSES, self._names[place]))

    def view(self, steps: Sequence["Quality"]) -> dict[str, Any]:
        places, commonest = self.places, self.commonest
        rows, right, confidence = self._bins
        return {
            "judged": int(self.rows),
            "abstained": int(self.rows - self._answered),
            "accuracy": self.accuracy,
            "baseline": self.baseline(commonest),
            "commonest": None if commonest is None else self._names[commonest],
            "log_loss": self.log_loss,
            "calibration_error": self.calibration_error,
            "classes": [self.of_class(place) for place in places],
            "confusion": self._confusion[:, 1:][places][:, places].astype(np.int64).tolist(),
            "reliability": [
                {"rows": int(n), "accuracy": _share(hits, n), "confidence": _share(sure, n)}
                for n, hits, sure in zip(rows, right, confidence, strict=True)
                if n
            ],
            "series": {
                "judged": [int(step.rows) for step in steps],
                "accuracy": [step.accuracy for step in steps],
                "baseline": [step.baseline(commonest) for step in steps],
                "log_loss": [step.log_loss for step in steps],
                "precision": _by_class([(s._hits, s._predicted) for s in steps], places),
                "recall": _by_class([(s._hits, s._actual) for s in steps], places),
            },
        }

    @property
    def _hits(self) -> Floats:
        return np.diagonal(self._confusion, 1)


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _by_class(steps: list[tuple[Floats, Floats]], places: list[int]) -> list[list[float]]:
    """For each class, a share at each step. NaN, which becomes null, where there is none."""
    if not steps:
        return [[] for _ in places]
    parts, wholes = np.array(steps).transpose(1, 2, 0)
    wholes[MAX_CLASSES:] = 0
    shares = np.divide(parts, wholes, out=np.full(parts.shape, np.nan), where=wholes > 0)
    listed: list[list[float]] = shares[places].round(3).tolist()
    return listed
