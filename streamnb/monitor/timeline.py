"""The totals as they were at earlier times: finely for the last minutes, coarsely for a month."""

import math
from collections import deque
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from streamnb.analysis.scores import PackedScores, Scores, ScoreSum
from streamnb.monitor.totals import Totals, fold


class Period(NamedTuple):
    step: int  # The length of a step, in seconds.
    steps: int
    title: str


PERIODS = {
    "2m": Period(2, 60, "2 minutes"),
    "15m": Period(15, 60, "15 minutes"),
    "3h": Period(180, 60, "3 hours"),
    "24h": Period(1800, 48, "24 hours"),
    "31d": Period(43_200, 62, "31 days"),
}
_FINER = {coarse: fine for fine, coarse in pairwise(PERIODS)}
_FEW_STEPS = 12
_CELLS_OF_A_STEP, _CELLS_OF_A_PERIOD = 30_000, 100_000


@dataclass
class Moment:
    """The totals at the start of a step. Steps in which nothing happened have no moment."""

    time: int
    before: Totals
    lag: dict[str, int] = field(default_factory=dict)  # Each service's highest lag in the step.
    # Scores lose detail as they add up, so each step has its own. They are packed when it is over.
    scores: dict[str, ScoreSum | PackedScores] = field(default_factory=dict)

    def packed_scores(self) -> dict[str, PackedScores]:
        return {source: _packed(own) for source, own in self.scores.items()}


class Step(NamedTuple):
    start: float
    seconds: float
    change: Totals
    lag: dict[str, int]


class Timeline:
    def __init__(self) -> None:
        self.totals = Totals()
        self.moments = {name: deque[Moment](maxlen=p.steps + 1) for name, p in PERIODS.items()}
        self.began: float | None = None

    def advance(self, time: float) -> None:
        """Call this before adding to the totals. Time never goes back."""
        if self.began is None:
            self.began = time
        for name, moments in self.moments.items():
            start = int(time) - int(time) % PERIODS[name].step
            if not moments or moments[-1].time < start:
                if moments:
                    moments[-1].scores = dict(moments[-1].packed_scores())
                moments.append(Moment(start, self.totals.copy()))

    def add_scores(self, source: str, scores: Scores, now: float) -> None:
        for period, moments in self.moments.items():
            if len(scores.keys) and moments[-1].time >= self.start_of(period, now):
                own = moments[-1].scores.get(source)
                if not isinstance(own, ScoreSum):
                    own = ScoreSum(_CELLS_OF_A_STEP, [Scores.unpacked(own)] if own else [])
                    moments[-1].scores[source] = own
                own.add(scores)

    def fold(self, indices: list[int]) -> None:
        earlier = (moment.before for moments in self.moments.values() for moment in moments)
        fold([self.totals, *earlier], indices)

    def note_lag(self, time: float, lag: dict[str, int]) -> None:
        if self.began is not None:
            self.advance(time)
            for moments in self.moments.values():
                highest = moments[-1].lag
                highest.update({name: max(n, highest.get(name, 0)) for name, n in lag.items()})

    def start_of(self, period: str, now: float) -> int:
        step, steps, _ = PERIODS[period]
        return (int(now) // step - steps) * step

    def change(self, period: str, now: float) -> Totals:
        moments = self._within(period, now)
        return self.totals.since(moments[0].before if moments else self.totals)

    def scores(self, source: str, period: str, now: float) -> Scores | None:
        parts = [moment.scores.get(source) for moment in self._within(period, now)]
        finished = _added(tuple(own for own in parts if isinstance(own, PackedScores)))
        totals = finished, *(own.total() for own in parts if isinstance(own, ScoreSum))
        return ScoreSum(_CELLS_OF_A_PERIOD, filter(None, totals)).total()

    def chart_steps(self, period: str, now: float) -> list[Step]:
        """A history of only a few steps is shown in shorter ones, as far back as those reach."""
        steps = self.steps(period, now)
        if not 0 < len(steps) < _FEW_STEPS or (finer := _FINER.get(period)) is None:
            return steps
        if (reach := self.start_of(finer, now)) <= steps[0].start:
            return self.chart_steps(finer, now)
        both = math.lcm(PERIODS[period].step, PERIODS[finer].step)
        edge = math.ceil(reach / both) * both
        later = [step for step in self.steps(finer, now) if step.start >= edge]
        return [step for step in steps if step.start < edge] + later

    def steps(self, period: str, now: float) -> list[Step]:
        """Every step of the period since reports began, the unfinished last one included."""
        if self.began is None:
            return []
        step, moments = PERIODS[period].step, self._within(period, now)
        known = {
            moment.time: (after.before.since(moment.before), moment.lag)
            for moment, after in pairwise([*moments, Moment(0, self.totals)])
        }
        first = max(self.start_of(period, now), int(self.began) // step * step)
        steps = []
        for start in range(first, int(now) + 1, step):
            since = max(start, self.began)
            seconds = max(1.0, min(start + step, now) - since)
            steps.append(Step(since, seconds, *known.get(start, (Totals(), {}))))
        return steps

    def _within(self, period: str, now: float) -> list[Moment]:
        start = self.start_of(period, now)
        return [moment for moment in self.moments[period] if moment.time >= start]


def _packed(scores: ScoreSum | PackedScores) -> PackedScores:
    if isinstance(scores, PackedScores):
        return scores
    total = scores.total()
    assert total
    return total.packed()


@lru_cache(2 * len(PERIODS))
def _added(parts: tuple[PackedScores, ...]) -> Scores | None:
    """The page asks every second, but the finished steps of a period seldom change."""
    return ScoreSum(_CELLS_OF_A_PERIOD, map(Scores.unpacked, parts)).total()
