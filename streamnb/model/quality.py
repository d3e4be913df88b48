"""How good a run of predictions was."""

from collections.abc import Sequence

import numpy as np

from streamnb.model.jit import Floats
from streamnb.model.labels import Label, canonical, map_distinct

_CONFIDENCE_BINS = 10
# A class that had not been seen yet had probability 0, which would make the loss infinite.
_LOWEST_PROBABILITY = 1e-15


class Quality:
    def __init__(self) -> None:
        self._scored = 0
        self._loss = 0.0
        self._right = np.zeros(_CONFIDENCE_BINS)
        self._confidence = np.zeros(_CONFIDENCE_BINS)

    def add(self, probabilities: Floats, columns: Sequence[Label], truths: Sequence[Label]) -> None:
        """Rows of zeros, which were scored before any example, are left out."""
        if not probabilities.size:
            return
        column_of = {canonical(label): column for column, label in enumerate(columns)}
        truth = np.array(map_distinct(lambda label: column_of[canonical(label)], truths))
        was_scored = probabilities.any(axis=1)
        probabilities, truth = probabilities[was_scored], truth[was_scored]
        confidence = probabilities.max(axis=1)
        bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(np.int64)
        self._scored += len(truth)
        self._right += np.bincount(bins, probabilities.argmax(axis=1) == truth, _CONFIDENCE_BINS)
        self._confidence += np.bincount(bins, confidence, _CONFIDENCE_BINS)
        of_truth = probabilities[np.arange(len(truth)), truth]
        self._loss -= np.log(np.maximum(of_truth, _LOWEST_PROBABILITY)).sum()

    def figures(self) -> dict[str, float | None]:
        """The calibration error is the mean gap between confidence and accuracy, over ten bins."""
        totals = {
            "accuracy": self._right.sum(),
            "log_loss": self._loss,
            "calibration_error": abs(self._right - self._confidence).sum(),
        }
        return {n: float(v / self._scored) if self._scored else None for n, v in totals.items()}
