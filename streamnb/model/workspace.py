"""Scratch arrays for the row in hand."""

from typing import NamedTuple

import numpy as np

from streamnb.model.jit import Bytes, Floats, Ints, Structs
from streamnb.model.table import PADDING
from streamnb.model.tokens import Characters, character_table

# One field of the row. Its tokens or bins are `keys[first:last]`.
_PART = np.dtype(
    [
        ("field", "i8"),
        ("is_number", "i8"),
        ("first", "i8"),
        ("last", "i8"),
        ("number", "f8"),
        ("binned", "f8"),  # The number less its field's origin.
    ]
)

# The rows of `Workspace.per_class`. The last three belong to whichever formula is running.
PRIOR, LOG_PRIOR, SCORE, PROBABILITY, EVIDENCE, FIRST, SECOND, THIRD = range(8)


class Workspace(NamedTuple):
    characters: Characters
    text: Bytes
    token_ends: Ints
    parts: Structs
    keys: Ints
    counts: Floats
    per_class: Floats


def _workspace(row_bytes: int, classes: int) -> Workspace:
    # Each byte can be a token, which brings a space and a pair with it.
    return Workspace(
        character_table(),
        np.empty(2 * row_bytes + 2 * PADDING, np.uint8),
        np.empty(row_bytes + 2, np.int64),
        np.empty(row_bytes // 2 + 1, _PART),
        np.empty(2 * row_bytes, np.int64),
        np.empty(2 * row_bytes),
        np.empty((THIRD + 1, classes)),
    )


_USUAL_ROW_BYTES, _USUAL_CLASSES = 1 << 16, 1 << 7
_usual = _workspace(_USUAL_ROW_BYTES, _USUAL_CLASSES)


def workspace_for(row_bytes: int, classes: int) -> Workspace:
    """Threads can share the usual one, since nothing in it outlives a call to a kernel."""
    if row_bytes <= _USUAL_ROW_BYTES and classes <= _USUAL_CLASSES:
        return _usual
    return _workspace(row_bytes, classes)
