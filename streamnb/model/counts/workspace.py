"""Scratch arrays for the row that is being scored or counted."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.counts.hash_table import PADDING
from streamnb.model.counts.memo import MEMO, Memo, new_memo
from streamnb.model.input.limits import MAX_FIELDS
from streamnb.model.jit import Bytes, Floats, Ints, Structs
from streamnb.model.numba_references import by_reference
from streamnb.model.settings import ADAPTIVE_HALF_LIVES
from streamnb.model.threads import scratch

# A feature is one field of the row, with its value. Its tokens or bins are `keys[first:last]`.
_FEATURE = np.dtype(
    [
        ("field", "i8"),
        ("is_number", "i8"),
        ("is_category", "i8"),
        ("is_own", "i8"),  # Whether its field and keys are a tenant's own.
        ("entry", "i8"),  # Its entry in the memo, or MISSING if its evidence must not be kept.
        ("first", "i8"),
        ("last", "i8"),
        ("number", "f8"),
        ("binned", "f8"),  # The number less its field's origin.
        # Where a string is in the packed row, its number of tokens, and its last token or pair.
        *((name, "i8") for name in ("text_start", "text_length", "tokens", "last_key")),
        # Weighted mode fills in the rest. `known` counts the values that gave evidence.
        *((name, "i8") for name in ("known", "is_tiled", "has_grams", "exponent")),
        # `id` is the hash of the field's first name. `look_up` leaves it 0 unless it was renamed.
        *((name, "u8") for name in ("id", "value_hash")),
        *((name, "f8") for name in ("phase", "in_units", "half_log")),
    ]
)

# The rows of `Workspace.per_class`. EVIDENCE is l_c, the log likelihood of one feature.
PRIOR, LOG_PRIOR, SCORE, PROBABILITY, EVIDENCE = range(5)
# These further rows are scratch space for the formula that is running.
CLASS_TOTAL, INVERSE_SMOOTHING, PRODUCT, TOKENS_SEEN, BIN_COUNT = range(5, 10)
# These are weighted mode's, and are named in its formulas.
BRACKET, TILE_EVIDENCE, GRAM_EVIDENCE, GRAM_SMOOTHING, WEIGHT_SUM, GRADIENT = range(10, 16)
# These are π', log π', R and Σ l'_j/√m' of the row's tenant, and then Σ w'_j·l'_j/√m'.
OWN_PRIOR, OWN_LOG_PRIOR, OWN_LIFT, OWN_EVIDENCE, OWN_BRACKET = range(16, 21)
SHARED_TERMS = 21  # This is S, the terms of z that have a u_w or a v.

# A score has at most this many terms, beside one for each feature.
WEIGHTED_TERMS = 3
# Weighted mode keeps this much evidence. Further features share one row, and take no step.
_MOST_EVIDENCE = 1 << 22

# While the counts stand still, each class's density for a number is worked out only once. A field
# has the slot `field % DENSITY_SLOTS`, and these are the rows of a slot.
DENSITY_SLOTS = 64
CENTRE, PRECISION, POWER, OFFSET = range(4)
_SLOT = np.dtype([("field", "i8"), ("deviation", "f8")])
_PLACE = np.dtype([("place", "u4"), ("slot", "u4")])


@by_reference
class Workspace(NamedTuple):
    text: Bytes
    token_ends: Ints
    features: Structs
    keys: Ints
    counts: Floats
    hashes: NDArray[np.uint64]
    places: Structs  # A hash set of the places in `keys`, to spot a repeated token.
    per_class: Floats
    terms: Floats  # What is added up to give each class its score: see `weigh_row`.
    slots: Structs
    densities: Floats
    memo: Memo


def shares_of(work: Workspace, copies: int) -> tuple[Workspace, ...]:
    """The workspace with features and keys of each copy's own, so that all can hold one row."""
    if copies == 1:
        return (work,)
    features, keys = len(work.features) // copies, len(work.keys) // copies
    return tuple(
        work._replace(
            features=work.features[copy * features :],
            keys=work.keys[copy * keys :],
            counts=work.counts[copy * keys :],
        )
        for copy in range(copies)
    )


def _workspace(row_bytes: int, classes: int, adaptive: bool) -> Workspace:
    copies = len(ADAPTIVE_HALF_LIVES) if adaptive else 1
    features = min(row_bytes // 2, 2 * MAX_FIELDS)  # A tenant has its own of each.
    kept = features if adaptive else min(features, _MOST_EVIDENCE // max(classes, 1))
    # Each byte can be a token, which brings a space and a pair with it.
    return Workspace(
        np.empty(2 * row_bytes + 2 * PADDING, np.uint8),
        np.empty(row_bytes + 2, np.int64),
        np.empty(copies * (features + 1), _FEATURE),
        np.empty(copies * 2 * row_bytes, np.int64),
        np.empty(copies * 2 * row_bytes),
        np.empty(2 * row_bytes, np.uint64),
        np.empty(1 << (3 * row_bytes).bit_length(), _PLACE),
        np.empty((SHARED_TERMS + 1, classes)),
        np.empty((WEIGHTED_TERMS + 1 + kept, classes)),
        np.empty(DENSITY_SLOTS, _SLOT),
        np.empty((DENSITY_SLOTS, OFFSET + 1, classes)),
        scratch(MEMO, new_memo),
    )


_USUAL_ROW_BYTES, _USUAL_CLASSES = 1 << 14, 104
_usual_workspace = partial(_workspace, _USUAL_ROW_BYTES, _USUAL_CLASSES, adaptive=True)
_shared = _usual_workspace()


def workspace_for(row_bytes: int, classes: int, adaptive: bool = False) -> Workspace:
    """The usual one can be used again, since nothing in it outlives a call to a kernel."""
    if row_bytes <= _USUAL_ROW_BYTES and classes <= _USUAL_CLASSES:
        return scratch(_shared, _usual_workspace)
    return _workspace(row_bytes, classes, adaptive)
