"""How well one class's probability ranks the rows, and what each threshold on it would do."""

from decimal import ROUND_FLOOR, Context, Decimal
from typing import Any, NamedTuple

import numpy as np

from streamnb.analysis.scores import Cells
from streamnb.model.jit import Floats

_RELIABILITY_BINS = 10


class Cut(NamedTuple):
    """What follows from flagging the rows in which the class's probability reaches a threshold."""

    threshold: float
    flagged: int
    precision: float | None
    recall: float | None


class Ranking:
    """Rows that share a cell count as tied. The arrays have one entry for each threshold."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self.positives, self.negatives = int(cells.positives.sum()), int(cells.negatives.sum())
        self._rows = cells.positives + cells.negatives
        self._expected = self._rows * (cells.lowest + cells.highest) / 2
        # A threshold must be above 0. One of 1 flags nothing, unless some row was certain.
        usable = cells.lowest > 0
        first = int((cells.lowest[:1] == 1).any())
        self.caught = np.append(0, cells.positives[usable]).cumsum()[first:]
        self.flagged = np.append(0, self._rows[usable]).cumsum()[first:]
        self._upper = np.append(1.0, cells.lowest[usable])[first:]
        self._lower = np.append(cells.highest, 0.0)[first:]

    @property
    def roc_auc(self) -> float | None:
        """The chance that a row of the class ranks above a row that is not."""
        if not (self.positives and self.negatives):
            return None
        cells = self._cells
        above = np.cumsum(cells.positives) - cells.positives / 2
        return float(above @ cells.negatives / self.positives / self.negatives)

    @property
    def average_precision(self) -> float | None:
        """The mean precision at the rows of the class. Guessing gets the class's share."""
        if not self.positives:
            return None
        cells = self._cells
        caught, flagged = np.cumsum(cells.positives), np.cumsum(self._rows)
        # Counting a wide cell as one tie would understate the figure, so its middle is taken.
        # But a cell with many of the rows so far, or at either end, is likely to be a real tie.
        is_spread = cells.is_coarse & (4 * self._rows <= flagged) & (cells.lowest % 1 > 0)
        later_caught, later_rows = is_spread * (np.array([cells.positives, self._rows]) - 1) / 2
        precisions = (caught - later_caught) / (flagged - later_rows)
        return float(precisions @ cells.positives / self.positives)

    @property
    def expected(self) -> float:
        """How many rows of the class its probabilities foretold."""
        return float(self._expected.sum())

    @property
    def calibration_error(self) -> float | None:
        """The largest gap between expected and actual rows over any range of probabilities.

        It is a share of the class's own rows, expected or actual, whichever are more. So it is 0.9
        for a model that is wrong tenfold, however rare the class. This is Kuiper's statistic.
        """
        if not self.positives:
            return None
        gaps = np.append(0.0, np.cumsum(self._cells.positives - self._expected))
        return float(np.ptp(gaps) / max(self.positives, self.expected))

    def reliability(self) -> list[dict[str, Any]]:
        """Bins by both probability and rows of the class, each with its mean and its share."""
        weights = self._cells.positives + self._expected
        before = (np.cumsum(weights) - weights / 2) / (weights.sum() or 1)
        before = (before + 1 - self._cells.lowest / (self._cells.lowest[0] or 1)) / 2
        bins = np.minimum(before * _RELIABILITY_BINS, _RELIABILITY_BINS - 1).astype(np.int64)
        sums = (
            np.bincount(bins, own) for own in (self._rows, self._expected, self._cells.positives)
        )
        return [
            {"rows": int(rows), "confidence": expected / rows, "accuracy": actual / rows}
            for rows, expected, actual in zip(*(own.tolist() for own in sums), strict=True)
            if rows
        ]

    @property
    def precisions(self) -> Floats:
        precisions: Floats = self.caught / np.maximum(self.flagged, 1)
        return precisions

    def cut(self, index: int) -> Cut:
        caught, flagged = int(self.caught[index]), int(self.flagged[index])
        return Cut(
            _shortest_between(float(self._lower[index]), float(self._upper[index])),
            flagged,
            caught / flagged if flagged else None,
            caught / self.positives if self.positives else None,
        )

    def curve(self, points: int) -> list[Cut]:
        """At most this many cuts, from the lowest threshold up, spread by its value and effect."""
        path = self.caught / max(self.positives, 1) - 2 * self._upper
        path = path + np.log1p(self.flagged) / np.log(2 + self.flagged[-1])
        chosen = np.unique(path.searchsorted(np.linspace(path[0], path[-1], points)))
        return [self.cut(index) for index in chosen[::-1].tolist()]


def _shortest_between(lower: float, upper: float) -> float:
    """The number with the fewest digits that is above `lower` and at most `upper`, or `upper`."""
    for digits in range(1, 17):
        number = float(Context(digits, ROUND_FLOOR).plus(Decimal(upper)))
        if number > lower:
            return number
    return upper
