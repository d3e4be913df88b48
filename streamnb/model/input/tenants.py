"""The tenant of a row, which is compared by its canonical text."""

import math
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from streamnb.errors import InputError, RefusalKind
from streamnb.model.input.labels import canonical
from streamnb.model.input.limits import MAX_NAME_LENGTH, shown
from streamnb.model.input.surrogates import well_formed

_JSON_TYPES = {str, int, float, bool, dict, list, type(None)}


def tenant_of(row: Mapping[Any, Any], field: str) -> str | None:
    """The tenant's text, or None if the row has none. A dotted name reaches into objects.

    >>> [tenant_of({"org": {"id": value}}, "org.id") for value in (7, 7.0, "7", "007", "")]
    ['7', '7', '7', '007', None]
    """
    value = row.get(field)
    if value is None and "." in field:
        value = _nested(row, field)
    elif value is None and field.isdecimal():  # A frame's columns can be named by numbers.
        value = row.get(int(field))
    if type(value) is str and len(value) <= MAX_NAME_LENGTH and value.isascii():
        return value or None
    value = _as_json(value)
    if value is None or (type(value) is float and not math.isfinite(value)):
        return None
    if type(value) in (str, int, float, bool):
        with suppress(ValueError):  # Python refuses to print an integer of thousands of digits.
            if len(text := well_formed(canonical(value))) <= MAX_NAME_LENGTH:
                return text or None
    raise InputError(
        f'the tenant in "{field}" is {shown(value)}, not one number or text of up to '
        f"{MAX_NAME_LENGTH:,} characters",
        kind=RefusalKind.BAD_FIELD,
    )


def _nested(row: Mapping[Any, Any], field: str) -> Any:
    """The value under this dotted name. On the way, a list that could hold it is given as it is."""
    dot = -1
    while (dot := field.find(".", dot + 1)) >= 0:
        inner, rest = _as_json(row.get(field[:dot])), field[dot + 1 :]
        if type(inner) is list and inner:
            return inner
        if type(inner) is dict:
            value = inner.get(rest)
            if value is not None or (value := _nested(inner, rest)) is not None:
                return value
    return None


def _as_json(value: Any) -> Any:
    if type(value) in _JSON_TYPES:
        return value
    # As floats, two long ids could become one.
    if isinstance(value, Decimal) and value.is_finite() and 0 < value.adjusted() < MAX_NAME_LENGTH:
        return int(value) if value == int(value) else float(value)
    from streamnb.model.input.flatten import plain  # That module loads Numba.

    with suppress(TypeError, ValueError, OverflowError):
        while type(value) not in _JSON_TYPES:
            value = plain(value)
    return value
