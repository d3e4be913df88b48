"""Where the naive assumption fails: categorical fields that depend on each other within a class."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np

from streamnb.model.input.checker import RowChecker
from streamnb.model.input.labels import Label, canonical
from streamnb.model.jit import Ints
from streamnb.model.settings import Kind, Settings

# The work grows with rows times the square of fields, so only the first of each are used.
MOST_ROWS, MOST_FIELDS = 50_000, 60
# A field with more distinct values than this is not treated as categorical.
_MOST_STRINGS, _MOST_NUMBERS = 1000, 10


class Dependence:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._checker = settings, RowChecker(settings)
        self._labels: list[str] = []
        self._columns: dict[str, dict[int, str | float] | None] = {}
        self._values: dict[str, set[str | float]] = {}

    def add(self, rows: Iterable[dict[str, Any]], labels: Iterable[Label]) -> None:
        """The rows must be ones that the model accepts."""
        for row, label in zip(rows, labels, strict=True):
            if len(self._labels) == MOST_ROWS:
                return
            for name, value in self._checker.flat(row).items():
                if not isinstance(value, dict) and value == value and name != self._settings.tenant:
                    self._add_value(name, value)
            self._labels.append(canonical(label))

    def _add_value(self, name: str, value: str | float) -> None:
        column, values = self._columns.setdefault(name, {}), self._values.setdefault(name, set())
        if column is not None:
            column[len(self._labels)] = value
            values.add(value)
            most = _MOST_STRINGS if isinstance(value, str) else _MOST_NUMBERS
            if len(values) > most or self._settings.kind_of(name) in (Kind.TEXT, Kind.NUMBER):
                self._columns[name] = None

    def strongest(self, top: int) -> list[dict[str, Any]]:
        """Rank pairs by their conditional mutual information I(A; B | class), in bits.

        The bias that a finite sample gives is subtracted (the Miller–Madow correction).
        """
        rows = range(len(self._labels))
        # A value that hardly repeats, such as an id, would seem to determine every other field.
        most = max(_MOST_NUMBERS, len(rows) // 5)
        columns = [
            (name, column)
            for name, column in self._columns.items()
            if column and len(self._values[name]) <= most
        ]
        coded = {name: _codes(map(column.get, rows)) for name, column in columns[:MOST_FIELDS]}
        labels = _codes(self._labels)
        with_class = {name: _pair_codes(labels, codes) for name, codes in coded.items()}
        pairs = []
        for one, other in combinations(coded, 2):
            parts = (
                with_class[one],
                with_class[other],
                _pair_codes(with_class[one], coded[other]),
                labels,
            )
            nats = np.dot([_entropy(part) for part in parts], (1, 1, -1, -1))
            degrees_of_freedom = np.dot(
                *(_values_by_class(with_class[n], labels) - 1 for n in (one, other))
            )
            bits = float((nats - degrees_of_freedom / (2 * len(rows))) / np.log(2))
            if bits > 1e-9:
                pairs.append((bits, [one, other]))
        return [
            {"fields": names, "bits": bits} for bits, names in sorted(pairs, reverse=True)[:top]
        ]


def _codes(values: Iterable[object]) -> Ints:
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], np.int64)


def _pair_codes(one: Ints, other: Ints) -> Ints:
    return np.unique(one * (other.max() + 1) + other, return_inverse=True)[1]


def _entropy(codes: Ints) -> float:
    shares = np.bincount(codes) / len(codes)
    return float(-shares @ np.log(shares))


def _values_by_class(with_class: Ints, labels: Ints) -> Ints:
    class_of = np.zeros(with_class.max() + 1, np.int64)
    class_of[with_class] = labels
    return np.bincount(class_of)
