"""The classes that a row allows, which are compared by their canonical text."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.errors import InputError, RefusalKind
from streamnb.model.input.flatten import plain
from streamnb.model.input.labels import Label, canonical, checked_label
from streamnb.model.input.limits import shown

Allowed: TypeAlias = frozenset[str] | None  # None allows every class.

_SEPARATORS = re.compile("[,;|]")
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^,\s][^,]*)""")
_LONGEST_CACHED = 4096


def allowed_by(value: Any) -> Allowed:
    """The classes in a list, or in text such as a CSV cell holds. A missing value allows all.

    >>> sorted(allowed_by(["cards", 7.0])), allowed_by("")
    (['7', 'cards'], None)
    >>> {"cards", "loans"} < allowed_by("cards | loans")
    True
    """
    try:
        if type(value) is list and set(map(type, value)) <= {str}:
            return frozenset(value)
        value = value if isinstance(value, Label | Collection | None) else plain(value)
        if isinstance(value, str):
            return (_in_short_text if len(value) <= _LONGEST_CACHED else _in_text)(value)
        if value is None or (isinstance(value, float) and value != value):
            return None
        if not isinstance(value, Mapping | bytes):
            return _texts(value if isinstance(value, Collection) else [value])
    except (InputError, TypeError, ValueError):
        pass
    raise InputError(
        f"the allowed classes are {shown(value)}, not a list of labels", kind=RefusalKind.BAD_FIELD
    )


def _in_text(text: str) -> Allowed:
    """A label can itself have a separator in it, so the whole text counts as one too."""
    if not (stripped := text.strip()):
        return None
    if stripped[0] + stripped[-1] in ("[]", "{}", "()"):
        with suppress(msgspec.DecodeError):
            return _texts(msgspec.json.decode(stripped, type=list[Label])) | {text}
        parts = _items(stripped[1:-1])
    else:
        parts = [part.strip() for part in _SEPARATORS.split(stripped)]
    return frozenset([text, *parts])


def _items(text: str) -> list[str]:
    """The items of a list as Python, NumPy or PostgreSQL writes it. NumPy writes no commas."""
    items = [(one or other or bare).strip() for one, other, bare in _ITEM.findall(text)]
    return items if any(mark in text for mark in ",'\"") else [*items, *text.split()]


_in_short_text = lru_cache(maxsize=4096)(_in_text)


def _texts(labels: Collection[Any]) -> frozenset[str]:
    return frozenset(canonical(checked_label(label)) for label in labels)


def as_mask(among: Sequence[Allowed] | NDArray[Any], labels: Sequence[Label]) -> NDArray[np.bool_]:
    """For each row, which of the labels it allows."""
    column_of = {canonical(label): column for column, label in enumerate(labels)}
    place_of: dict[Allowed, int] = {}
    places = [place_of.setdefault(allowed, len(place_of)) for allowed in among]
    masks = np.zeros((len(place_of), len(labels)), np.bool_)
    for mask, allowed in zip(masks, place_of, strict=True):
        texts = column_of if allowed is None else filter(column_of.__contains__, allowed)
        mask[list(map(column_of.__getitem__, texts))] = True
    return masks[places]
