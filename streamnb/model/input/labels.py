"""Labels, which are compared by their canonical text."""

import math
import reprlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count
from typing import Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.errors import InputError, RefusalKind
from streamnb.model.input.limits import MAX_CLASSES, MAX_LABEL_LENGTH, shown
from streamnb.model.input.surrogates import well_formed

Label: TypeAlias = bool | int | float | str

# A label that came in several types is given back in the earliest of these.
_PRECEDENCE = (bool, int, float, str)
_HASHED_BY_VALUE = (*_PRECEDENCE, np.number, np.bool_)
_ONLY = np.zeros(1, np.int64)


def canonical(value: Label) -> str:
    """The text by which labels and categories are compared.

    >>> [canonical(value) for value in (1, 1.0, "1", True, 0.5)]
    ['1', '1', '1', 'true', '0.5']
    """
    if type(value) is str:
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def checked_label(value: Any) -> Label:
    """The label as a plain JSON scalar."""
    if type(value) is bool or (type(value) is str and 0 < len(value) < 100 and value.isascii()):
        return value
    try:
        plain = value.item() if isinstance(value, np.generic) else value
        plain = str.__str__(plain) if isinstance(plain, str) else msgspec.to_builtins(plain)
        plain = well_formed(plain) if isinstance(plain, str) else plain
        usable = isinstance(plain, _PRECEDENCE) and not isinstance(value, bytes | bytearray)
        usable = usable and (not isinstance(plain, float) or math.isfinite(plain))
        text = canonical(plain) if usable else ""
    except (TypeError, ValueError, RecursionError):
        text = ""
    if not text:
        is_several = isinstance(value, Collection) and not isinstance(value, str | bytes)
        remedy = "; give one label for each row, with no list around it" if is_several else ""
        raise InputError(
            f"the label is {shown(value)}, not text, a number or a Boolean{remedy}",
            kind=RefusalKind.BAD_LABEL,
        )
    if len(text) > MAX_LABEL_LENGTH:
        raise InputError(
            f"the label has {len(text):,} characters, over {MAX_LABEL_LENGTH:,}",
            kind=RefusalKind.BAD_LABEL,
        )
    label: Label = plain
    return label


class Labels:
    """A column of checked labels, held so that work is done once for each distinct one."""

    def __init__(self, distinct: list[Label], codes: NDArray[np.int64]) -> None:
        self.distinct, self.codes = distinct, codes

    @classmethod
    def checked(cls, values: Sequence[Any]) -> "Labels":
        if len(values) == 1:
            return cls([checked_label(values[0])], _ONLY)
        types = set(map(type, values))
        keys: Sequence[Any] = values
        # Across types, equal values such as 1 and True are different labels.
        is_mixed = len(types) != 1 or not issubclass(types.pop(), _HASHED_BY_VALUE)
        if is_mixed:
            keys = [(type(label), label) for label in map(checked_label, values)]
        code_of: dict[Any, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(code_of.__getitem__, keys), np.int64, len(keys))
        return cls([key[1] if is_mixed else checked_label(key) for key in code_of], codes)

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[Label]:
        return map(self.distinct.__getitem__, self.codes.tolist())

    def only(self, is_kept: NDArray[np.bool_] | NDArray[np.int64]) -> "Labels":
        return Labels.checked(list(map(self.distinct.__getitem__, self.codes[is_kept].tolist())))

    def mapped(self, function: Callable[[Label], int]) -> NDArray[np.int64]:
        if self.codes is _ONLY:
            return np.array([function(self.distinct[0])], np.int64)
        return np.array(list(map(function, self.distinct)), np.int64)[self.codes]


class Classes:
    """The labels seen so far, numbered in order of arrival."""

    def __init__(self) -> None:
        self.labels: list[Label] = []
        self._numbers: dict[str, int] = {}

    def number_of(self, label: Label) -> int | None:
        return self._numbers.get(canonical(label))

    def add(self, label: Label) -> int:
        """The label's class index. A new label gets the next one."""
        number = self._numbers.setdefault(canonical(label), len(self.labels))
        if number == len(self.labels):
            self.labels.append(label)
        elif _outranks(label, self.labels[number]):
            self.labels[number] = label
        return number

    def including(self, labels: Labels) -> tuple["Classes", NDArray[np.int64]]:
        """These classes, or a copy if the labels would change them, and each label's index."""
        try:
            return self, labels.mapped(self._unchanged_number)
        except KeyError:
            more = Classes()
            more.labels, more._numbers = self.labels.copy(), self._numbers.copy()
            return more, labels.mapped(more.add)

    def _unchanged_number(self, label: Label) -> int:
        number = self._numbers[canonical(label)]
        if type(label) is not type(known := self.labels[number]) and _outranks(label, known):
            raise KeyError(label)
        return number

    def past_limit(self, labels: Labels) -> set[str]:
        """The canonical text of the labels that would not fit, if all were added in order."""
        if len(self.labels) + len(labels.distinct) <= MAX_CLASSES:
            return set()
        texts = dict.fromkeys(map(canonical, labels.distinct))
        new = [text for text in texts if text not in self._numbers]
        return set(new[max(0, MAX_CLASSES - len(self.labels)) :])


def _outranks(label: Label, other: Label) -> bool:
    return _PRECEDENCE.index(type(label)) < _PRECEDENCE.index(type(other))


def too_many_classes(label: Label) -> InputError:
    return InputError(
        f"the label {reprlib.repr(label)} would pass the limit of {MAX_CLASSES:,} classes; "
        "is the label field really an id?",
        kind=RefusalKind.TOO_MANY_CLASSES,
        advice="--label probably names an id. Promote a --challenger that has the right one.",
    )


def as_dict_keys(labels: Sequence[Label]) -> list[Label]:
    """Python holds `True == 1`, so beside such a number a Boolean goes by its canonical text."""
    numbers = {label for label in labels if not isinstance(label, bool)}
    return [
        canonical(label) if isinstance(label, bool) and label in numbers else label
        for label in labels
    ]
