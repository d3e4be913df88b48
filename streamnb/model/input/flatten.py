"""Flattens any row into one that the kernels can read, or says why it cannot be used."""

import json
import math
import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import time
from decimal import Decimal
from enum import Enum, auto
from numbers import Real
from statistics import fmean
from typing import Any, TypeAlias

import msgspec
import numpy as np

from streamnb.errors import InputError, RefusalKind
from streamnb.model.input.folding import fold, words_in
from streamnb.model.input.labels import canonical
from streamnb.model.input.limits import (
    MAX_DEPTH,
    MAX_FIELDS,
    MAX_NAME_LENGTH,
    MAX_NUMBER,
    MAX_TOKENS,
    MAX_WEIGHT,
)
from streamnb.model.input.numbers import MISSING_MARKS, number_in
from streamnb.model.input.surrogates import well_formed
from streamnb.model.settings import Kind

FlatRow: TypeAlias = dict[str, str | float | dict[str, float]]

# Bare numbers declared as counts, such as river's BagOfWords gives, are the tokens of this field.
BAG = "*"

_CHECK_KIND = "Check --feature. To change a model's: streamnb alter --feature NAME=KIND."
_JSON_TYPES = {str, int, float, bool, dict, list, type(None)}


def plain(value: Any) -> Any:
    """A NumPy, pandas or other Python value as the JSON value that it stands for."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    # A long double's `tolist` gives a long double again.
    if isinstance(value, np.generic | np.ndarray) and not isinstance(value, np.inexact):
        return value.tolist()
    if isinstance(value, Real | Decimal):
        return float(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, bytes | bytearray | memoryview):
        raise TypeError
    # A flat row's time of day is written by msgspec, so a nested one must be as well.
    if hasattr(value, "isoformat") and type(value) is not time:
        return value.isoformat()
    return msgspec.to_builtins(value)


def flatten(row: Any, kind_of: Callable[[str], Kind], folds: bool = False) -> FlatRow:
    """Give nested fields dotted names, gather the items of lists, and fit values to their kinds.

    With `folds` that is by tokenizer 2's rules.
    """
    flattener = _Flattener(kind_of, folds)
    try:
        for name, value in as_dict(row).items():
            flattener.add(_name(name), value, depth=1, place=_Place.ALONE)
        flattener.add_gathered()
    except InputError:
        raise
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(
            f"the row has a value that cannot be read ({error})", kind=RefusalKind.OTHER
        ) from None
    return flattener.flat


def renamed(flat: FlatRow, present_name: Callable[[str], str]) -> FlatRow:
    """The row by present names. Where it has a field by two names, the present one wins."""
    present: FlatRow = {}
    for name, value in flat.items():
        if (new := present_name(name)) == name or new not in flat:
            present.setdefault(new, value)
    return present


def cross(flat: FlatRow, pairs: Sequence[tuple[str, str]]) -> None:
    """Replace each pair of fields by one category, in which a missing value counts as null."""
    for pair in pairs:
        texts: list[str | None] = []
        for name, value in zip(pair, map(flat.get, pair), strict=True):
            if isinstance(value, dict):
                raise InputError(
                    f'"{name}" is crossed, but holds a list', kind=RefusalKind.BAD_FIELD
                )
            texts.append(None if value is None or value != value else canonical(value))
        if any(texts):
            flat[",".join(pair)] = json.dumps(texts, ensure_ascii=False)
    for pair in pairs:
        for name in pair:
            flat.pop(name, None)


def as_dict(row: Any) -> dict[Any, Any]:
    """The row as a dict. A dataclass is accepted, because msgspec packs a flat one as a dict."""
    if type(row) is dict:
        return row
    if isinstance(row, tuple) and hasattr(row, "_fields"):
        return dict(zip(row._fields, row, strict=True))
    if isinstance(row, np.void) and row.dtype.names:
        return {name: row[name] for name in row.dtype.names}
    is_frame = hasattr(type(row), "columns")
    if hasattr(row, "keys") and not is_frame and not isinstance(row, Mapping):
        names = list(row.keys())  # A row of pandas or of a database, which iterates over values.
        if len(set(names)) < len(names):
            raise InputError("the row has two fields of one name", kind=RefusalKind.OTHER)
        return {name: row[name] for name in names}
    with suppress(TypeError):
        if type(fields := plain(row)) is dict:
            return fields
    if is_frame:
        remedy = "give a data frame to learn_many, predict_many or predict_proba_many"
    elif isinstance(row, Collection) and not isinstance(row, str | bytes):
        remedy = "name its values, as in dict(zip(names, row))"
    else:
        remedy = 'name the value, as in {"text": value}'
    given = f"a {type(row).__name__}" if is_frame or hasattr(row, "shape") else reprlib.repr(row)
    raise InputError(
        f"a row must be a dict of fields, not {given}; {remedy}", kind=RefusalKind.OTHER
    )


def _name(key: Any) -> str:
    if isinstance(key, tuple):  # An n-gram from river.
        key = " ".join(map(str, key))
    elif type(key) is not str and type(key) is not int:
        with suppress(TypeError):  # An enum or a date gets the name that msgspec would give it.
            key = text if type(text := plain(key)) is str else key
    return well_formed(str(key))


class _Place(Enum):
    ALONE = auto()
    IN_LIST = auto()
    IN_LISTED_OBJECT = auto()


class _Flattener:
    def __init__(self, kind_of: Callable[[str], Kind], folds: bool) -> None:
        self.flat: FlatRow = {}
        self._gathered: dict[str, list[str | float]] = {}
        self._kind_of, self._folds = kind_of, folds
        self._lower = fold if folds else str.lower
        self._values = 0

    def add(self, field: str, value: Any, depth: int, place: _Place) -> None:
        # Each nested field repeats its parents' names, so a long one would multiply the row.
        if len(field) > MAX_NAME_LENGTH:
            raise InputError(
                f"a field's name is longer than the limit of {MAX_NAME_LENGTH:,}",
                kind=RefusalKind.TOO_LARGE,
            )
        kind = self._kind_of(field)
        if kind is Kind.TENANT:  # `tenant_of` reads it.
            return
        self._count_value()
        try:
            while type(value) not in _JSON_TYPES:
                value = plain(value)
        except TypeError:
            if kind is Kind.IGNORE:
                return
            raise InputError(
                f'"{field}" holds a {type(value).__name__}, not JSON data',
                kind=RefusalKind.BAD_FIELD,
            ) from None
        value = well_formed(value) if type(value) is str else value
        if type(value) is dict or type(value) is list:
            self._add_nested(field, value, kind, depth, place)
        elif kind is Kind.IGNORE or value is None or value == "" or _is_not_finite(value):
            return
        elif place is _Place.ALONE:
            self._add_scalar(field, value, kind)
        else:
            self._add_listed(field, value, kind, place)

    def add_gathered(self) -> None:
        """A field's many strings become one text, and its many numbers their mean and extremes."""
        for field, values in self._gathered.items():
            kind = self._kind_of(field)
            numbers = [self._as_number(field, value, kind) for value in values]
            # One "N/A" must not turn the numbers beside it into text.
            words = [str(v).lower() for v, n in zip(values, numbers, strict=True) if n is None]
            if len(words) == len(values) or not MISSING_MARKS.issuperset(words):
                self._set(field, self._lower(" ".join(map(canonical, values))))
            elif finite := [n for n in numbers if n is not None and math.isfinite(n)]:
                self._set(field, fmean(finite))
                for name, pick in (("min", min), ("max", max)) if len(finite) > 1 else ():
                    if self._kind_of(f"{field}.{name}") in (Kind.UNDECLARED, Kind.NUMBER):
                        self._set(f"{field}.{name}", pick(finite))

    def _add_listed(self, field: str, value: str | float, kind: Kind, place: _Place) -> None:
        is_read = self._folds and kind is Kind.UNDECLARED
        if kind is Kind.NUMBER and not self._folds:
            raise InputError(
                f'"{field}" is declared a number, but holds a list',
                kind=RefusalKind.BAD_FIELD,
                advice=_CHECK_KIND,
            )
        if kind in (Kind.TEXT, Kind.NUMBER) or (is_read and place is _Place.IN_LISTED_OBJECT):
            self._gathered.setdefault(field, []).append(value)
        elif not is_read:
            self._add_token(field, canonical(value), 1.0)
        elif tag := fold(canonical(value)):
            for token in dict.fromkeys([tag, *words_in(tag)] if type(value) is str else [tag]):
                self._count_value()
                self._add_token(field, token, 1.0)

    def _add_nested(self, field: str, value: Any, kind: Kind, depth: int, place: _Place) -> None:
        if depth >= MAX_DEPTH:
            raise InputError(
                f"the row is nested deeper than the limit of {MAX_DEPTH} levels",
                kind=RefusalKind.TOO_LARGE,
            )
        if type(value) is list:
            listed = _Place.IN_LIST if place is _Place.ALONE else place
            for element in value if kind is not Kind.IGNORE or _has_nested(value) else ():
                self.add(field, element, depth + 1, listed)
        elif kind is Kind.COUNTS:
            for token, count in value.items():
                self._count_value()
                self._add_token(field, _name(token), count)
        else:
            within = place if place is _Place.ALONE else _Place.IN_LISTED_OBJECT
            for name, child in value.items():
                self.add(f"{field}.{_name(name)}", child, depth + 1, within)

    def _add_scalar(self, field: str, value: str | float, kind: Kind) -> None:
        if (number := self._as_number(field, value, kind)) is not None:
            if math.isfinite(number):
                self._set(field, number)
        elif kind is Kind.COUNTS and type(value) in (int, float):
            self._add_token(BAG, field, value)
        elif kind is Kind.CATEGORY or kind is Kind.COUNTS:
            self._set(field, canonical(value))
        else:
            self._set(field, self._lower(canonical(value)))

    def _as_number(self, field: str, value: str | float, kind: Kind) -> float | None:
        if kind is Kind.NUMBER or (kind is Kind.UNDECLARED and type(value) in (int, float)):
            return _number(field, value)
        if self._folds and kind is Kind.UNDECLARED and type(value) is str:
            number = number_in(value)
            # Past the limit it is likelier a code, such as 12e345.
            return number if number is not None and abs(number) <= MAX_NUMBER else None
        return None

    def _add_token(self, field: str, token: str, count: Any) -> None:
        if count is None or (isinstance(count, Real) and (_is_not_finite(count) or count == 0)):
            return
        if not isinstance(count, Real) or not 0 < count <= MAX_WEIGHT:  # type: ignore[operator]
            raise InputError(
                f'the count of {reprlib.repr(token)} in "{field}" is {reprlib.repr(count)}, '
                f"not a number from 0 to {MAX_WEIGHT:g}",
                kind=RefusalKind.BAD_FIELD,
            )
        counts = self.flat.get(field)
        if not isinstance(counts, dict):
            counts = {}
            self._set(field, counts)
        counts[token] = counts.get(token, 0.0) + float(count)

    def _set(self, field: str, value: str | float | dict[str, float]) -> None:
        if field in self.flat:
            raise InputError(f'the row has two fields named "{field}"', kind=RefusalKind.OTHER)
        if len(self.flat) == MAX_FIELDS:
            raise InputError(
                f"the row has more fields than the limit of {MAX_FIELDS:,}",
                kind=RefusalKind.TOO_LARGE,
            )
        self.flat[field] = value

    def _count_value(self) -> None:
        self._values += 1
        if self._values > MAX_TOKENS:
            raise InputError(
                f"the row has more values than the limit of {MAX_TOKENS:,}",
                kind=RefusalKind.TOO_LARGE,
            )


def _has_nested(values: list[Any]) -> bool:
    return any(isinstance(value, Mapping | list) for value in values)


def _is_not_finite(value: object) -> bool:
    return isinstance(value, float | np.floating) and not math.isfinite(value)


def _number(field: str, value: str | float) -> float:
    """It is not finite only if the value spells that, as "NaN" does."""
    try:
        number = float(value)
    except OverflowError:
        raise _past_limit(field, "an integer") from None
    except ValueError:
        if (spelt := number_in(str(value))) is None:
            raise InputError(
                f'"{field}" is declared a number, but is {reprlib.repr(value)}',
                kind=RefusalKind.BAD_FIELD,
                advice=_CHECK_KIND,
            ) from None
        number = spelt
    if MAX_NUMBER < abs(number) < math.inf:
        raise _past_limit(field, f"{number:g}")
    return number


def _past_limit(field: str, what: str) -> InputError:
    return InputError(
        f'"{field}" is {what}, past the limit of ±{MAX_NUMBER:g}', kind=RefusalKind.TOO_LARGE
    )
