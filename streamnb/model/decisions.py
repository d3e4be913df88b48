"""From probabilities to a label, or to none."""

import logging
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from streamnb.errors import InputError, SettingsError
from streamnb.model.input.labels import Label, canonical, checked_label
from streamnb.model.jit import Floats, Ints

ABSTAIN = -1
NO_SUCH_CLASS = "There is a threshold for %a, but no such class."


class Rule:
    """The most probable class wins, unless the rule says otherwise.

    A class with a threshold is chosen when, and only when, it reaches that; of several, the one
    that passes it by the largest factor. Any other class needs `min_confidence`.
    """

    def __init__(
        self, thresholds: Mapping[Any, float] | None = None, min_confidence: float = 0.0
    ) -> None:
        try:
            given = (thresholds or {}).items()
            self.thresholds = {canonical(checked_label(label)): p for label, p in given}
        except InputError as error:
            raise SettingsError(f"In a threshold, {error}.") from None
        for label, threshold in self.thresholds.items():
            if not (isinstance(threshold, Real) and 0 < float(threshold) <= 1):
                raise SettingsError(
                    f"The threshold of {label!r} is {threshold!r}. Use a number above 0, up to 1."
                )
        if not 0 <= min_confidence <= 1:
            raise SettingsError(f"The least confidence is {min_confidence}. Use 0 to 1.")
        self.min_confidence = min_confidence

    def columns(self, probabilities: Floats, labels: Sequence[Label]) -> Ints:
        """The chosen column of each row, or ABSTAIN, as for a row of zeros."""
        if not labels:
            return np.full(len(probabilities), ABSTAIN)
        if not (self.thresholds or self.min_confidence):
            best = probabilities.argmax(axis=1)
            return np.where((best == 0) & (probabilities[:, 0] == 0), ABSTAIN, best)
        thresholds = np.array([self.thresholds.get(canonical(label), np.inf) for label in labels])
        margins = probabilities / thresholds
        others = np.where(np.isinf(thresholds) & (probabilities > 0), probabilities, -1.0)
        fallback = np.where(
            others.max(axis=1) >= self.min_confidence, others.argmax(axis=1), ABSTAIN
        )
        return np.where(margins.max(axis=1) >= 1, margins.argmax(axis=1), fallback)

    def unknown(self, labels: Sequence[Label]) -> set[str]:
        """The labels that have a threshold, but are none of these."""
        return self.thresholds.keys() - map(canonical, labels)

    def warn_of_unknown(self, labels: Sequence[Label]) -> None:
        for label in self.unknown(labels):
            logging.getLogger(__name__).warning(NO_SUCH_CLASS, label)

    def labels(self, probabilities: Floats, labels: Sequence[Label]) -> list[Label | None]:
        choices = [*labels, None]
        return [choices[column] for column in self.columns(probabilities, labels).tolist()]
