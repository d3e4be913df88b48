"""What a user wants of a class, and the threshold that gives it."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from streamnb.analysis.ranking import Cut, Ranking


@dataclass(frozen=True)
class Precision:
    least: float

    def __str__(self) -> str:
        return f"precision {self.least:g}"

    def choose(self, ranking: Ranking) -> int | None:
        """The most recall, and then the fewest rows."""
        caught = np.where(ranking.precisions >= self.least, ranking.caught, 0)
        return int(caught.argmax()) if caught.any() else None


@dataclass(frozen=True)
class Recall:
    least: float

    def __str__(self) -> str:
        return f"recall {self.least:g}"

    def choose(self, ranking: Ranking) -> int | None:
        """The most precision, and then the most recall."""
        is_enough = ranking.caught / ranking.positives >= self.least
        precisions = np.where(is_enough, ranking.precisions, 0)
        return len(precisions) - 1 - int(precisions[::-1].argmax()) if is_enough.any() else None


@dataclass(frozen=True)
class Cost:
    false_alarm: float
    miss: float

    def __str__(self) -> str:
        return f"cost {self.false_alarm:g},{self.miss:g}"

    def choose(self, ranking: Ranking) -> int | None:
        return int(self.totals(ranking).argmin())

    def totals(self, ranking: Ranking) -> Any:
        false_alarms, misses = ranking.flagged - ranking.caught, ranking.positives - ranking.caught
        return self.false_alarm * false_alarms + self.miss * misses


Target: TypeAlias = Precision | Recall | Cost


def threshold_for(target: Target, ranking: Ranking | None) -> dict[str, Any]:
    """An entry of `thresholds` in `evaluate --json`. It has nulls if no threshold will do."""
    index = target.choose(ranking) if ranking and ranking.positives else None
    if ranking is None or index is None:
        return {"target": str(target)} | dict.fromkeys(Cut._fields)
    cost = {"cost": float(target.totals(ranking)[index])} if isinstance(target, Cost) else {}
    return {"target": str(target)} | ranking.cut(index)._asdict() | cost
