"""Histograms of each class's probability, in the rows that are of the class and in the others.

They add up, and grow coarser to stay within a number of cells. A cell's edges are exact floats, so
the counts at or above an edge are exactly what that threshold would flag.

Cells follow the bits of min(p, 1 − p), which makes them about equally wide in log odds. They are
twice as wide beyond odds of 2⁴ either way, twice again beyond 2⁸, beyond 2¹⁶, and so on.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Annotated, NamedTuple
from zlib import crc32

import numpy as np
import zstandard
from msgspec import Meta, Struct

from streamnb.errors import InputError
from streamnb.model.jit import Floats, Ints

# A key is the class's column, then one bit for whether the row is of the class, then its position.
_POSITION_BITS = 46
_POSITION = (1 << _POSITION_BITS) - 1
_COLUMN_SHIFT = _POSITION_BITS + 1
_DROPPED_BITS = 17  # Of a float's mantissa, to make room for the column.
_HALF = int(np.float64(0.5).view(np.int64))
_MIDDLE = 1 << 62
_ZONE_SHIFT, _ZONES = 37, 512  # A zone is four doublings of the odds.
# A shift is how many low bits of a position are dropped. With 35, a cell doubles the odds.
_COARSE, _COARSEST = 31, 36
_MOST_PARTS = 64
_MOST_PACKED_CELLS = 1 << 20


class PackedScores(Struct, array_like=True, frozen=True):
    """`Scores` as they are stored."""

    rows: Annotated[int, Meta(ge=0, le=1 << 50)]
    complete_rows: Annotated[int, Meta(ge=0, le=1 << 50)]
    shift: Annotated[int, Meta(ge=0, le=_COARSEST)]
    classes: bytes  # Little-endian u4.
    cells: bytes  # Zstandard of the keys' differences and the counts, as i8, in planes of bytes.


class Cells(NamedTuple):
    """One class's histogram, from the highest probabilities down. Empty cells are left out."""

    lowest: Floats  # The least probability that belongs in each cell.
    highest: Floats  # No probability in the cell is above this.
    positives: Ints
    negatives: Ints
    is_coarse: bool  # Whether the rows that share a cell are likelier to differ than to be tied.


class Scores(NamedTuple):
    rows: int
    complete_rows: int  # Those in which any class that is not listed had probability 0.
    shift: int
    classes: Ints  # The `class_id` of each column.
    keys: Ints  # In order.
    counts: Ints

    @classmethod
    def of(cls, probabilities: Floats, classes: Ints, truths: Ints, shift: int) -> "Scores":
        """`truths` are indices into `classes`. Classes past the last column had probability 0."""
        rows, columns = probabilities.shape
        if columns < len(classes):
            probabilities = np.pad(probabilities, ((0, 0), (0, len(classes) - columns)))
        if len(classes) > 3 and (tallied := _tallied(probabilities, truths, shift)):
            return cls(rows, rows, shift, classes, *tallied)
        keys = _positions(probabilities)
        keys |= np.arange(len(classes)) << _COLUMN_SHIFT
        keys[np.arange(rows), truths] |= 1 << _POSITION_BITS
        keys, counts = np.unique(_rounded(keys.ravel(), shift), return_counts=True)
        return cls(rows, rows, shift, classes, keys, counts)

    @classmethod
    def unpacked(cls, packed: PackedScores) -> "Scores":
        try:
            if not 0 <= zstandard.frame_content_size(packed.cells) <= 16 * _MOST_PACKED_CELLS:
                raise ValueError("too many cells")
            planes = np.frombuffer(zstandard.decompress(packed.cells), np.uint8).reshape(8, -1)
            steps, counts = planes.T.copy().view("<i8").reshape(2, -1)
            classes, keys = np.frombuffer(packed.classes, "<u4").astype(np.int64), steps.cumsum()
            if min(steps.min(), counts.min(), keys.min()) < 0:
                raise ValueError("a cell is negative")
            if keys[-1] >> _COLUMN_SHIFT >= len(classes):
                raise ValueError("a class is not listed")
        except (ValueError, zstandard.ZstdError) as error:
            raise InputError(f"its scores are damaged ({error})") from None
        return cls(packed.rows, packed.complete_rows, packed.shift, classes, keys, counts)

    def packed(self) -> PackedScores:
        numbers = np.concatenate([self.keys, self.counts]).astype("<i8", copy=False)
        numbers[1 : len(self.keys)] -= self.keys[:-1]
        cells = zstandard.compress(numbers.view(np.uint8).reshape(-1, 8).T.tobytes(), 1)
        classes = self.classes.astype("<u4").tobytes()
        return PackedScores(self.rows, self.complete_rows, self.shift, classes, cells)

    def only(self, classes: Ints) -> "Scores":
        is_kept = np.isin(self.classes, classes)
        if is_kept.all():
            return self
        kept = is_kept[self.keys >> _COLUMN_SHIFT]
        keys = _in_columns(self.keys[kept], np.cumsum(is_kept) - 1)
        return Scores(self.rows, 0, self.shift, self.classes[is_kept], keys, self.counts[kept])

    def cells(self, class_id: int) -> Cells | None:
        if not len(columns := np.flatnonzero(self.classes == class_id)):
            return None
        own = slice(*self.keys.searchsorted((columns[0] + np.arange(2)) << _COLUMN_SHIFT))
        keys, counts = self.keys[own], self.counts[own]
        positions, cell = np.unique(keys & _POSITION, return_inverse=True)
        by_truth = np.zeros((2, len(positions)), np.int64)
        by_truth[keys >> _POSITION_BITS & 1, cell] = counts
        ends = positions - _masks(self.shift)[positions >> _ZONE_SHIFT]
        edges = _probabilities(positions)[::-1], _probabilities(ends)[::-1]
        return Cells(*edges, by_truth[1, ::-1], by_truth[0, ::-1], self.shift >= _COARSE)


class ScoreSum:
    """Adds up scores. They are merged now and then, which is much quicker than one at a time."""

    def __init__(self, most_cells: int, parts: Iterable[Scores] = ()) -> None:
        self._most_cells, self._waiting_cells = most_cells, 0
        self._parts: list[Scores] = []
        for part in parts:
            self.add(part)

    def add(self, scores: Scores) -> None:
        self._parts.append(scores)
        self._waiting_cells += len(scores.keys)
        if self._waiting_cells > self._most_cells or len(self._parts) > _MOST_PARTS:
            self.total()

    def total(self) -> Scores | None:
        if not self._parts:
            return None
        if len(self._parts) > 1 or self._waiting_cells > self._most_cells:
            self._parts, self._waiting_cells = [_merged(self._parts, self._most_cells)], 0
        return self._parts[0]


def class_ids(names: Iterable[str]) -> Ints:
    """Classes go by the CRC-32 of their text, which is all that a served answer keeps of them."""
    return np.array([crc32(name.encode(errors="replace")) for name in names], np.int64)


def _tallied(probabilities: Floats, truths: Ints, shift: int) -> tuple[Ints, Ints] | None:
    """The keys and counts without sorting every probability, if their range is narrow enough.

    With many classes, nearly all are of a wrong class and below a half. Their leading bits are
    enough to place those, so they are counted in a table. The few others are placed one by one.
    """
    rows, columns = probabilities.shape
    slots = probabilities.view(np.int64) >> (dropped := _DROPPED_BITS + shift)
    least, half = int(slots.min()), _HALF >> dropped
    if (width := half - least + 1) > 2 * rows or width < 1:
        return None
    is_apart = slots >= half
    is_apart[np.arange(rows), truths] = True
    row, column = np.divmod(np.flatnonzero(is_apart), columns)
    apart = _positions(probabilities[row, column]) | column << _COLUMN_SHIFT
    apart |= (truths[row] == column).astype(np.int64) << _POSITION_BITS
    slots[row, column] = half  # This slot is then emptied.
    slots += np.arange(columns) * width - least
    table = np.bincount(slots.ravel("K"), minlength=columns * width)
    table[width - 1 :: width] = 0
    column, slot = np.divmod(used := np.flatnonzero(table), width)
    keys = _positions(((slot + least) << dropped).view(np.float64)) | column << _COLUMN_SHIFT
    return _summed(*_in_order([(keys, table[used]), (apart, np.ones_like(apart))]), shift)


def _merged(parts: Sequence[Scores], most_cells: int) -> Scores:
    classes = np.unique(np.concatenate([part.classes for part in parts]))
    complete_rows = sum(part.complete_rows for part in parts)
    at_zero, each = np.full(len(classes), complete_rows), []
    for part in parts:
        columns = classes.searchsorted(part.classes)
        at_zero[columns] -= part.complete_rows
        each.append((_in_columns(part.keys, columns), part.counts))
    unlisted = np.flatnonzero(at_zero)
    each.append((unlisted << _COLUMN_SHIFT | _positions(np.zeros(1)), at_zero[unlisted]))
    keys, counts = _in_order(each)
    for shift in range(max(part.shift for part in parts), _COARSEST + 1):
        keys, counts = _summed(keys, counts, shift)
        if len(keys) <= most_cells:
            break
    return Scores(sum(part.rows for part in parts), complete_rows, shift, classes, keys, counts)


def _in_order(parts: Sequence[tuple[Ints, Ints]]) -> tuple[Ints, Ints]:
    keys, counts = map(np.concatenate, zip(*parts, strict=True))
    order = keys.argsort(kind="stable")
    return keys[order], counts[order]


def _summed(keys: Ints, counts: Ints, shift: int) -> tuple[Ints, Ints]:
    keys = _rounded(keys, shift)
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[starts], np.add.reduceat(counts, starts)


def _in_columns(keys: Ints, columns: Ints) -> Ints:
    return keys & (1 << _COLUMN_SHIFT) - 1 | columns.take(keys >> _COLUMN_SHIFT) << _COLUMN_SHIFT


def _positions(probabilities: Floats) -> Ints:
    """Whole numbers in the same order as the probabilities."""
    tails = np.minimum(probabilities, np.abs(1 - probabilities)).view(np.int64)
    positions: Ints = tails + (_MIDDLE - _HALF)
    np.subtract(_MIDDLE + _HALF, tails, out=positions, where=probabilities >= 0.5)
    positions >>= _DROPPED_BITS
    return positions


def _probabilities(positions: Ints) -> Floats:
    offsets = (positions << _DROPPED_BITS) - _MIDDLE
    tails = np.maximum(_HALF - np.abs(offsets), 0).view(np.float64)
    probabilities: Floats = np.where(offsets < 0, tails, 1 - tails)
    return probabilities


def _rounded(keys: Ints, shift: int) -> Ints:
    return keys & _masks(shift).take(keys >> _ZONE_SHIFT & _ZONES - 1)


@cache
def _masks(shift: int) -> Ints:
    """For each zone, the bits of a key that are kept."""
    zones = range(-_ZONES // 2, _ZONES // 2)
    return np.array([-1 << shift + max(zone, ~zone).bit_length() for zone in zones], np.int64)
