"""How good a run of predictions was."""

from collections import Counter, deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamnb.model.decisions import Rule
from streamnb.model.jit import Floats
from streamnb.model.labels import Label, Labels, canonical

_CONFIDENCE_BINS = 10
# A class that had not been seen yet had probability 0, which would make the loss infinite.
_LOWEST_PROBABILITY = 1e-15


class Quality:
    def __init__(self, rule: Rule | None = None) -> None:
        self._rule = rule or Rule()
        self._confusion: Counter[tuple[str, str | None]] = Counter()
        self._loss = 0.0
        self._gaps = np.zeros(_CONFIDENCE_BINS)

    def add(self, probabilities: Floats, columns: Sequence[Label], truths: Labels) -> None:
        """Rows of zeros, which were scored before any example, are left out."""
        was_scored = probabilities.any(axis=1)
        if not was_scored.any():
            return
        names: list[str | None] = [*map(canonical, columns), None]
        column_of = {name: column for column, name in enumerate(names)}
        truth = truths.mapped(lambda label: column_of.get(canonical(label), -1))[was_scored]
        probabilities, codes = probabilities[was_scored], truths.codes[was_scored]

        confidence = probabilities.max(axis=1)
        bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(np.int64)
        is_right = probabilities.argmax(axis=1) == truth
        self._gaps += np.bincount(bins, is_right - confidence, _CONFIDENCE_BINS)
        of_truth = np.where(truth >= 0, probabilities[np.arange(len(truth)), truth], 0.0)
        self._loss -= np.log(np.maximum(of_truth, _LOWEST_PROBABILITY)).sum()
        chosen = self._rule.columns(probabilities, columns)
        for (code, column), count in Counter(
            zip(codes.tolist(), chosen.tolist(), strict=True)
        ).items():
            self._confusion[canonical(truths.distinct[code]), names[column]] += count

    def figures(self) -> dict[str, Any]:
        """Accuracy is over the rows that got a label; recall counts the others as missed.

        The calibration error is the mean gap between confidence and accuracy, over ten bins.
        """
        actual: Counter[str] = Counter()
        predicted: Counter[str | None] = Counter()
        confusion: dict[str, dict[str, int]] = {}
        for (truth, chosen), count in sorted(self._confusion.items(), key=str):
            actual[truth] += count
            predicted[chosen] += count
            if chosen is not None:
                confusion.setdefault(truth, {})[chosen] = count
        scored, abstained = actual.total(), predicted.pop(None, 0)
        right = {
            name: self._confusion[name, name] for name in sorted({*actual, *map(str, predicted)})
        }
        return {
            "accuracy": _share(sum(right.values()), scored - abstained),
            "log_loss": _share(self._loss, scored),
            "calibration_error": _share(abs(self._gaps).sum(), scored),
            "abstained": _share(abstained, scored),
            "classes": {
                name: {
                    "examples": actual[name],
                    "precision": _share(hits, predicted[name]),
                    "recall": _share(hits, actual[name]),
                    "f1": _share(2 * hits, actual[name] + predicted[name]),
                }
                for name, hits in right.items()
            },
            "confusion": confusion,
        }


class Baselines:
    """The accuracy of the commonest label so far, and of the latest, with labels `delay` late."""

    def __init__(self, delay: int) -> None:
        self._delay = delay
        self._waiting: deque[str] = deque()
        self._counts: Counter[str] = Counter()
        self._commonest = self._latest = ""
        self._scored = self._majority_right = self._repeat_right = 0

    def add(self, truths: Labels) -> None:
        texts = list(map(canonical, truths.distinct))
        for truth in map(texts.__getitem__, truths.codes.tolist()):
            self._scored += bool(self._latest)
            self._majority_right += truth == self._commonest
            self._repeat_right += truth == self._latest
            self._waiting.append(truth)
            if len(self._waiting) > self._delay:
                self._latest = self._waiting.popleft()
                self._counts[self._latest] += 1
                if self._counts[self._latest] > self._counts[self._commonest]:
                    self._commonest = self._latest

    def figures(self) -> dict[str, float | None]:
        return {
            "majority": _share(self._majority_right, self._scored),
            "repeat_last": _share(self._repeat_right, self._scored),
        }


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
