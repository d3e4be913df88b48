"""Arrays that are made ahead for a deep copy of a model.

On a virtual machine, writing to new memory can take ten times as long as writing to it again.
"""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, TypeAlias, TypeVar

import numpy as np

from streamnb.model.jit import Structs

Spares: TypeAlias = list[Structs]
Copied = TypeVar("Copied")

_SPARES = "spares"


def spares_like(tables: Iterable[tuple[Structs, ...]]) -> Spares:
    """Copying touches just the memory that is in use.

    Another thread may change the tables meanwhile, since what the spares hold is never read.
    """
    return [array for table in tables for array in deepcopy(table)]


def deep_copy(original: Copied, spares: Spares) -> Copied:
    """It takes those of the spares that still fit."""
    memo: dict[Any, Any] = {_SPARES: spares}
    return deepcopy(original, memo)


def copy_of(array: Structs, memo: dict[Any, Any], used: int | None = None) -> Structs:
    """An array of the same size, with a copy of the part that is `used`. `memo` is deepcopy's."""
    spares = memo.get(_SPARES, [])
    for place, spare in enumerate(spares):
        if (spare.shape, spare.dtype) == (array.shape, array.dtype):
            return filled(spares.pop(place), array[:used])
    return filled(np.empty_like(array), array[:used])


def filled(array: Structs, start: Structs) -> Structs:
    # Copying bytes is faster, because NumPy copies structs one field at a time.
    array[: len(start)].view(np.uint8)[:] = start.view(np.uint8)
    return array
