"""Finds shifts in the predicted classes and in confidence, which needs no labels.

A detector's fields are its whole state and are saved, so a restart does not change what it finds.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from streamnb.model.jit import Floats
from streamnb.monitor.classes import folded

_WINDOW_ROWS = 500
_LEAST_SHIFT = 0.15  # The total variation distance between the two histograms.
_LEAST_Z = 6.0
_LARGEST_REFERENCE = 20_000
_YOUNG_GROWTH = 1.5
_EXAMPLES_TO_VOUCH = 5000  # If a shift did harm, so many labels would show a fall.


class Shift(NamedTuple):
    began: float
    before: float
    after: float
    category: int  # The class or bin whose share changed most.


class ShiftDetector(Struct):
    """Compares each window of a histogram with those before it, by a chi-squared test."""

    reference: list[float] = []
    window: list[float] = []
    examples: int = 0  # How many examples the model had learnt when the reference was taken.
    began: float = 0.0  # When the window did.
    usual: list[float] = []  # The reference from before a shift that still holds.

    @property
    def holds(self) -> bool:
        """A shift holds until the predictions are as they were, or enough labels have come."""
        return bool(self.usual)

    def add(self, counts: Floats, examples: int, time: float) -> Shift | None:
        if not any(self.window):
            self.began = time
        window = counts + _padded(self.window, len(counts))
        if window.sum() < _WINDOW_ROWS:
            self.window = window.tolist()
            return None
        reference, self.window = _padded(self.reference, len(counts)), []
        # A young model's predictions change because it is learning, which is not drift.
        is_new = not reference.any() or examples > _YOUNG_GROWTH * self.examples
        if self.holds and _is_like(usual := _padded(self.usual, len(counts)), window):
            reference, self.usual = usual, []
        if is_new or examples > self.examples + _EXAMPLES_TO_VOUCH:
            self.usual = []
        if not is_new and not _differ(reference, window):
            both = reference + window
            self.reference = (both * min(1, _LARGEST_REFERENCE / both.sum())).tolist()
            return None
        self.reference, self.examples = window.tolist(), examples
        if is_new:
            return None
        self.usual = self.usual or reference.tolist()
        before, after = reference / reference.sum(), window / window.sum()
        category = int(abs(after - before).argmax())
        return Shift(self.began, float(before[category]), float(after[category]), category)

    def fold(self, indices: list[int]) -> None:
        self.reference, self.window, self.usual = (
            folded(np.array(own), indices).tolist() if own else []
            for own in (self.reference, self.window, self.usual)
        )


def _is_like(usual: Floats, window: Floats) -> bool:
    """Whether they are within half of the least shift, beside what chance adds to a distance."""
    shares, rows = usual / usual.sum(), window.sum()
    by_chance = np.sqrt(shares * (1 - shares) / (2 * np.pi * rows)).sum()
    return bool(abs(shares - window / rows).sum() / 2 < _LEAST_SHIFT / 2 + by_chance)


def _differ(one: Floats, other: Floats) -> bool:
    seen = np.stack([one, other])[:, one + other > 0]
    shares = seen / seen.sum(axis=1, keepdims=True)
    if abs(shares[0] - shares[1]).sum() / 2 < _LEAST_SHIFT:
        return False
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
    freedom = seen.shape[1] - 1
    ratio, variance = ((seen - expected) ** 2 / expected).sum() / freedom, 2 / (9 * freedom)
    # The Wilson–Hilferty transformation turns chi-squared into a z score.
    return bool((ratio ** (1 / 3) - 1 + variance) / variance**0.5 > _LEAST_Z)


def _padded(counts: list[float], size: int) -> Floats:
    return np.array(counts + [0.0] * (size - len(counts)))
