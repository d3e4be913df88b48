"""The weights of examples."""

from numbers import Real
from typing import Any

from streamnb.errors import InputError
from streamnb.model.labels import shown
from streamnb.model.limits import MAX_WEIGHT


def checked_weight(value: Any) -> float:
    is_number = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if not (is_number and 0 <= value <= MAX_WEIGHT):
        raise InputError(f"the weight is {shown(value)}, not a number from 0 to {MAX_WEIGHT:g}")
    return float(value)
