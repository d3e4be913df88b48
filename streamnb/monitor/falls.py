"""Finds lasting falls in a rate of hits, such as accuracy, a class's recall or a field's presence.

Evidence is a log likelihood ratio, and the same amount raises a fall and ends it. A detector's
fields are its whole state and are saved, so a restart does not change what it finds.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

from streamnb.model.jit import Floats

# Chance gives this much about once in a hundred million looks.
ENOUGH_EVIDENCE = 16.0

_ROWS_BETWEEN_LOOKS = 100
_SURPRISING_Z = 2.5  # Rows that stray by this many standard errors get a look at once.
_BUCKET_SHARE = 1 / 8  # A bucket has at most this share of the rows that came after it.
_LEAST_BLOCK, _MOST_BLOCKS = 8, 64
_LATEST_ROWS = 500
_WIDEST_MARGIN = 0.1  # Beyond the least fall.


class Limits(NamedTuple):
    least_fall: float
    least_rows: int  # Before a change. A quarter as many must follow it.
    most_kept: float = 1.0  # The share of the earlier rate that may be left after a fall.


class Bucket(Struct, array_like=True):
    rows: int
    hits: int
    time: float  # When its first row came.

    @property
    def rate(self) -> float:
        return self.hits / self.rows


class Fall(Struct):
    began: float
    found: float
    before: float
    after: float
    usual: Bucket  # The rows before the first of the falls that are not yet regained.
    low: float | None = None  # The rate from which it has risen since, if it has.


class FallDetector(Struct, omit_defaults=True):
    """Compares the rows before and after each point since the last change."""

    buckets: list[Bucket] = []
    rows: int = 0
    hits: int = 0
    new_rows: int = 0  # Since the last look.
    new_hits: int = 0
    fall: Fall | None = None  # The latest, until the usual rate is regained.
    regained: tuple[Fall, float] | None = None  # The last fall that ended, and when it did.

    @property
    def level(self) -> float | None:
        """The rate in the latest rows since the last change."""
        rows = hits = 0
        for bucket in reversed(self.buckets):
            rows, hits = rows + bucket.rows, hits + bucket.hits
            if rows >= _LATEST_ROWS:
                break
        return hits / rows if rows else None

    def add_each(self, hits: bytes, time: float, limits: Limits) -> list[Fall]:
        """Add rows in order, one byte for each, which is 1 for a hit and else 0."""
        size = max(_LEAST_BLOCK, -(-len(hits) // _MOST_BLOCKS))
        # The last run of like rows is kept apart, as a sudden change would begin there.
        edges = sorted({*range(0, len(hits), size), len(hits.rstrip(hits[-1:])), len(hits)})
        blocks = ((end - start, hits.count(1, start, end)) for start, end in pairwise(edges))
        return [fall for block in blocks if (fall := self.add(*block, time, limits))]

    def add(self, rows: int, hits: int, time: float, limits: Limits) -> Fall | None:
        """Returns a fall that these rows have shown."""
        if not rows:
            return None
        self.rows, self.hits = self.rows + rows, self.hits + hits
        fall = None
        if self.hits in (0, self.rows):
            self.buckets = [
                Bucket(self.rows, self.hits, self.buckets[0].time if self.buckets else time)
            ]
        else:
            self.buckets.append(Bucket(rows, hits, time))
            self.new_rows, self.new_hits = self.new_rows + rows, self.new_hits + hits
            rate = self.hits / self.rows
            error = math.sqrt(self.new_rows * rate * (1 - rate))
            is_surprising = abs(self.new_hits - self.new_rows * rate) > _SURPRISING_Z * error
            if is_surprising or self.new_rows >= _ROWS_BETWEEN_LOOKS:
                fall = self._look(time, limits)
        if self.fall and self.fall.low is None and self.rows <= _LATEST_ROWS:
            self.fall.after = min(self.fall.after, self.hits / self.rows)
        if self.fall and self._is_regained(self.fall, limits):
            # The usual rows stay the standard, so that a relapse is seen at once.
            self.regained = self.fall, time
            self._keep([self.fall.usual, *self.buckets])
            self.fall = None
        return fall

    def _look(self, time: float, limits: Limits) -> Fall | None:
        if self.new_rows >= _ROWS_BETWEEN_LOOKS:
            self._keep(_compacted(self.buckets))
        if len(self.buckets) < 2:
            return None
        rows, hits = np.cumsum([(own.rows, own.hits) for own in self.buckets[:-1]], axis=0).T
        later_rows, later_hits = self.rows - rows, self.hits - hits
        before, after = hits / rows, later_hits / later_rows
        strength = evidence(rows, hits, later_rows, later_hits)
        if strength.max() < ENOUGH_EVIDENCE:
            return None

        def best(is_candidate: NDArray[np.bool_], least_later_rows: float) -> int | None:
            place = int((own := strength * is_candidate).argmax())
            is_sure = own[place] > ENOUGH_EVIDENCE and later_rows[place] >= least_later_rows
            return place if is_sure else None

        gap, least_later_rows = before - after, limits.least_rows / 4
        is_lower = (gap >= limits.least_fall) & (after <= limits.most_kept * before)
        place = best(is_lower & (rows >= limits.least_rows), least_later_rows)
        if place is not None:
            error = math.sqrt(after[place] * (1 - after[place]) / later_rows[place])
            if gap[place] - 2 * error >= limits.least_fall:
                return self._fell(place, float(before[place]), float(after[place]), time)
        # A short good spell must not become the standard from which all else is a fall.
        least_later_rows = _LEAST_BLOCK if self.fall else 10 * limits.least_rows
        if (place := best(gap <= -limits.least_fall / 3, least_later_rows)) is not None:
            self._keep(self.buckets[place + 1 :])
            if self.fall:
                self.fall.low = float(before[place])
        return None

    def _fell(self, place: int, before: float, after: float, time: float) -> Fall | None:
        """The fall came after the bucket at this place."""
        rows, hits, start = self.rows, self.hits, self.buckets[0].time
        self._keep(self.buckets[place + 1 :])
        if self.fall and self.fall.low is None and (place == 0):
            # The last fall began within a bucket, and so looked smaller than it is.
            self.fall.after = after
            return None
        usual = self.fall.usual if self.fall else Bucket(rows - self.rows, hits - self.hits, start)
        self.fall = Fall(self.buckets[0].time, time, before, after, usual)
        return self.fall

    def _is_regained(self, fall: Fall, limits: Limits) -> bool:
        """Whether the rate since the last change is near the usual one, and surely not low."""
        rate, usual = self.hits / self.rows, fall.usual.rate
        usual -= math.sqrt(usual * (1 - usual) / fall.usual.rows)
        if rate < usual - limits.least_fall:
            return False
        # Proving the last few points of a deep fall would take very many rows.
        depth = usual - (fall.after if fall.low is None else fall.low)
        margin = min(depth / 4, _WIDEST_MARGIN + limits.least_fall)
        low = max(usual - max(limits.least_fall, margin), usual / 2)
        at_low = self.hits * math.log(low) + (self.rows - self.hits) * math.log1p(-low)
        return rate > low and float(_likelihood(self.rows, self.hits)) - at_low > ENOUGH_EVIDENCE

    def _keep(self, buckets: list[Bucket]) -> None:
        self.buckets, self.new_rows, self.new_hits = buckets, 0, 0
        self.rows, self.hits = sum(b.rows for b in buckets), sum(b.hits for b in buckets)


def evidence(
    rows: ArrayLike, hits: ArrayLike, other_rows: ArrayLike, other_hits: ArrayLike
) -> Floats:
    """The log likelihood ratio of two rates against one."""
    together = _likelihood(np.add(rows, other_rows), np.add(hits, other_hits))
    return _likelihood(rows, hits) + _likelihood(other_rows, other_hits) - together


def _likelihood(rows: ArrayLike, hits: ArrayLike) -> Floats:
    counts = np.array([hits, np.subtract(rows, hits), rows], np.float64)
    of_hits, of_misses, of_rows = counts * np.log(np.maximum(counts, 1))
    likelihood: Floats = of_hits + of_misses - of_rows
    return likelihood


def _compacted(buckets: list[Bucket]) -> list[Bucket]:
    """Older rows share larger buckets, so their number grows with the logarithm of the rows."""
    kept, later_rows = [buckets[-1]], 0
    for bucket in reversed(buckets[:-1]):
        last = kept[-1]
        if bucket.rows + last.rows <= _BUCKET_SHARE * later_rows:
            kept[-1] = Bucket(bucket.rows + last.rows, bucket.hits + last.hits, bucket.time)
        else:
            kept.append(bucket)
            later_rows += last.rows
    return kept[::-1]
