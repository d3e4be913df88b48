"""Finding changes: in the error, which needs labels, and in what is predicted, which does not.

Each watch's whole state is its fields, so a monitor that restarts finds what it would have found.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from river.drift import ADWIN

from streamnb.model.jit import Floats

# ADWIN's own default of 0.002 would cry wolf a few times in a million rows.
_FALSE_ALARM_RATE = 1e-5
_ROWS_BETWEEN_LOOKS = 8
_MOST_ERRORS_KEPT = 1 << 15
_LEAST_FALL = 0.03
_ROWS_TO_RECOVER = 200

_WINDOW = 500  # Predictions.
_LEAST_SHIFT = 0.15  # The share of predictions that would have to move to undo it.
_LEAST_Z = 6.0
_LARGEST_REFERENCE = 20_000
_YOUNG_GROWTH = 1.5


class Change(NamedTuple):
    before: float
    after: float
    place: int = 0  # The class or bin whose share changed most.


class ErrorWatch(Struct, dict=True):
    """ADWIN on the run of right and wrong answers. A fall lasts until it is mostly made good."""

    errors: bytearray = field(default_factory=bytearray)  # Since the last change, one a byte.
    fall: Change | None = None  # Of accuracy.

    def __post_init__(self) -> None:
        self._restart()

    def add(self, errors: bytes) -> list[Change]:
        falls = []
        for error in errors:
            self.errors.append(error)
            self._adwin.update(error)
            if self._adwin.drift_detected:
                falls += self._changed()
            elif len(self.errors) == _MOST_ERRORS_KEPT:
                del self.errors[: _MOST_ERRORS_KEPT * 3 // 4]
                self._restart()
        if self.fall and len(self.errors) >= _ROWS_TO_RECOVER:
            accuracy = 1 - sum(self.errors[-_ROWS_TO_RECOVER:]) / _ROWS_TO_RECOVER
            if accuracy >= self.fall.before - min(0.05, (self.fall.before - self.fall.after) / 4):
                self.fall = None
        return falls

    def _changed(self) -> list[Change]:
        errors = np.array(self.errors, np.float64)
        # The change is where the rows before and after differ by the most standard errors.
        rows = np.arange(1, len(errors))
        gaps = np.cumsum(errors - errors.mean())[:-1] / np.sqrt(rows * rows[::-1])
        cut = 1 + int(abs(gaps).argmax())
        change = Change(1 - float(errors[:cut].mean()), 1 - float(errors[cut:].mean()))
        del self.errors[:cut]
        self._restart()
        if change.before - change.after < _LEAST_FALL:
            return []
        # A further slide is news only if it takes accuracy well below where it had fallen to.
        if self.fall and change.after > self.fall.after / 2 - _LEAST_FALL:
            return []
        self.fall = Change(max(change.before, self.fall.before if self.fall else 0), change.after)
        return [change]

    def _restart(self) -> None:
        self._adwin = ADWIN(_FALSE_ALARM_RATE, _ROWS_BETWEEN_LOOKS)
        for error in self.errors:
            self._adwin.update(error)


class ShiftWatch(Struct):
    """Compares each window of a histogram with those before it, by a chi-squared test."""

    reference: list[float] = []
    window: list[float] = []
    examples: int = 0  # Of the model that made the reference.

    def add(self, counts: Floats, examples: int) -> Change | None:
        window = counts + _padded(self.window, len(counts))
        if window.sum() < _WINDOW:
            self.window = window.tolist()
            return None
        reference, self.window = _padded(self.reference, len(counts)), []
        # A young model's answers change because it is learning, which is no news.
        is_new = not reference.any() or examples > _YOUNG_GROWTH * self.examples
        if not is_new and not _differ(reference, window):
            both = reference + window
            self.reference = (both * min(1, _LARGEST_REFERENCE / both.sum())).tolist()
            return None
        self.reference, self.examples = window.tolist(), examples
        if is_new:
            return None
        before, after = reference / reference.sum(), window / window.sum()
        place = int(abs(after - before).argmax())
        return Change(float(before[place]), float(after[place]), place)


def _differ(one: Floats, other: Floats) -> bool:
    seen = np.stack([one, other])[:, one + other > 0]
    shares = seen / seen.sum(axis=1, keepdims=True)
    if abs(shares[0] - shares[1]).sum() / 2 < _LEAST_SHIFT:
        return False
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
    freedom = seen.shape[1] - 1
    ratio, variance = ((seen - expected) ** 2 / expected).sum() / freedom, 2 / (9 * freedom)
    return bool((ratio ** (1 / 3) - 1 + variance) / variance**0.5 > _LEAST_Z)  # Wilson–Hilferty.


def _padded(counts: list[float], size: int) -> Floats:
    return np.array(counts + [0.0] * (size - len(counts)))
