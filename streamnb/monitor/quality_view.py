"""The quality of one period of the monitor's history."""

from collections.abc import Sequence

import numpy as np

from streamnb.analysis.quality import Quality, share
from streamnb.analysis.ranking import Ranking
from streamnb.analysis.scores import Scores
from streamnb.monitor.classes import MAX_CLASSES
from streamnb.monitor.history import History
from streamnb.monitor.totals import Totals


class QualityView(Quality):
    """The smaller classes share the index MAX_CLASSES, which has no figures of its own."""

    def __init__(
        self, totals: Totals, source: str, names: Sequence[str], scores: Scores | None = None
    ) -> None:
        sums, bins, matrix = totals.judged(source, len(names))
        truth, column = matrix.nonzero()
        cells = np.array([truth, column - 1, matrix[truth, column]], np.int64)
        super().__init__(names, sums, bins, cells, scores)

    @classmethod
    def of_period(cls, history: History, source: str, period: str, now: float) -> "QualityView":
        timeline = history.timeline
        scores = timeline.scores(source, period, now)
        return cls(timeline.change(period, now), source, history.classes.names, scores)

    @property
    def seen_classes(self) -> list[int]:
        return sorted(super().seen_classes, key=lambda index: index >= MAX_CLASSES)

    @property
    def named_classes(self) -> list[int]:
        return [index for index in super().seen_classes if index < MAX_CLASSES]

    @property
    def commonest(self) -> int | None:
        named = self.actual[:MAX_CLASSES]
        return int(named.argmax()) if named.any() else None

    def baselines(self, part: Quality | None = None) -> dict[str, float | None]:
        """How this period's commonest class, and its class shares, do in it or in a part of it."""
        part, commonest, is_seen = part or self, self.commonest, self.actual > 0
        if commonest is None:
            return {"majority": None, "log_loss": None}
        loss = abs(part.actual[is_seen] @ np.log(self.actual[is_seen] / self.actual.sum()))
        has_all_shares = not is_seen[MAX_CLASSES:].any()
        return {
            "majority": share(part.actual[commonest], part.rows),
            "log_loss": share(loss, part.actual.sum()) if has_all_shares else None,
        }

    def precision(self, index: int) -> float | None:
        return super().precision(index) if index < MAX_CLASSES else None

    def recall(self, index: int) -> float | None:
        return super().recall(index) if index < MAX_CLASSES else None

    def f1(self, index: int) -> float | None:
        return super().f1(index) if index < MAX_CLASSES else None

    def ranking(self, index: int) -> Ranking | None:
        return super().ranking(index) if index < MAX_CLASSES else None
