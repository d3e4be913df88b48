"""A row's patterns: its tiles, which see between fields, and its grams, which see inside words."""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from streamnb.model.counts.hash_table import cells_of, is_live
from streamnb.model.counts.tables import COUNT, Tables
from streamnb.model.jit import Ints, Struct, Structs, inline
from streamnb.model.numba_references import by_reference
from streamnb.model.weights.table import WeightTable

TILES = 64
WIDEST_TILE = 6
# Grams come from the start of each text. A row of many texts shares the second limit among them.
GRAM_CHARACTERS, GRAM_CHARACTERS_IN_ROW = 256, 2048
MOST_GRAMS = 3 * GRAM_CHARACTERS_IN_ROW
# A string is a category once it has been seen this often, unless it has more tokens than this.
CATEGORY_ROWS, CATEGORY_TOKENS = 5.0, 8

PLANS = 16
# One field of one tile. `feature` is its place in the row, and the rest is drawn from its hash.
_MEMBER = np.dtype(
    [
        *((name, "i8") for name in ("tile", "feature", "way")),
        *((name, "u8") for name in ("rank", "salt")),
        *((name, "f8") for name in ("phase", "shift", "bins_per_unit")),
    ]
)
WAYS = 3  # Of finding a member's bin.
CATEGORICAL, LOGARITHMIC, LINEAR = range(WAYS)
_PATTERN = np.dtype([(name, "i4") for name in ("slot", "feature", "first", "length")])
_ROW = np.dtype(
    [
        *((name, "i8") for name in ("tiles", "grams", "known_grams", "known", "known_tokens")),
        *((name, "i8") for name in ("tiled_features", "plan", "cells")),
        # The slot of the tenant's weight, or 0 if it has no rows, and how many values it has had.
        *((name, "i8") for name in ("tenant_slot", "known_own")),
        ("stamp", "u8"),
    ]
)


@by_reference
class Patterns(NamedTuple):
    """Scratch arrays. All models share them, as what outlives a call depends on no model."""

    row: Structs  # One element: the sizes of the row that is being scored.
    found: Structs  # Its tiles, and then its grams. `first` and `length` give each one's cells.
    seen: NDArray[np.uint64]  # A set of one text's grams. Entries with an old stamp are free.
    signatures: NDArray[np.uint64]  # Of the fields for which each plan was made.
    plans: Structs  # By plan, tile and member.
    lists: Structs  # The same members by plan and way, so that no loop has to choose a way.
    lengths: Ints  # Of each list.
    hashes: NDArray[np.uint64]  # Of the row's tiles.


@by_reference
class Weights(NamedTuple):
    """All that a kernel needs for weighted mode, beside the counts."""

    table: WeightTable
    patterns: Patterns


def new_patterns() -> Patterns:
    return Patterns(
        np.zeros(1, _ROW),
        np.zeros(TILES + MOST_GRAMS, _PATTERN),
        np.zeros(8 * GRAM_CHARACTERS, np.uint64),
        np.zeros(PLANS, np.uint64),
        np.zeros((PLANS, TILES, WIDEST_TILE), _MEMBER),
        np.zeros((PLANS, WAYS, TILES * WIDEST_TILE), _MEMBER),
        np.zeros((PLANS, WAYS), np.int64),
        np.zeros(TILES, np.uint64),
    )


PATTERNS = new_patterns()


@inline
def is_category(tables: Tables, feature: Struct) -> bool:
    """Whether a string is short and common. Its last token or pair stands for the whole."""
    if not (
        0 < feature["tokens"] <= CATEGORY_TOKENS and is_live(tables.values, feature["last_key"])
    ):
        return False
    rows = 0.0
    for cell in cells_of(tables.values, feature["last_key"]):
        rows += tables.values.cells[uint64(cell), COUNT]
    return bool(rows * tables.state[0]["scale"] >= CATEGORY_ROWS)
