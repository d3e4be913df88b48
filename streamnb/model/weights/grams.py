"""Grams: the distinct runs of 2, 3 and 4 characters of a text, with a mark at each end."""

import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import MIXER
from streamnb.model.format.schema import PATTERN_SLOTS
from streamnb.model.input.packed_rows import Rows
from streamnb.model.input.tokens import read_character
from streamnb.model.jit import Struct, inline, subroutine
from streamnb.model.weights.patterns import Patterns
from streamnb.model.weights.slots import slot_in

# The marks are past the last code point, so no text has them.
_START, _END = 0x110000, 0x110001
_SLOT_BITS, _SLOT_MASK = uint64(24), uint64(2**24 - 1)


@subroutine
def append_grams(
    patterns: Patterns,
    end: int,
    rows: Rows,
    feature: Struct,
    place: int,
    limit: int,
) -> int:
    """Append the grams of the feature's first `limit` characters, and return the new `end`."""
    patterns.row[0]["stamp"] += uint64(1)
    stamp, field = patterns.row[0]["stamp"] << _SLOT_BITS, feature["id"]
    at, stop = feature["text_start"], feature["text_start"] + feature["text_length"]
    # These are the hashes of the runs of one, two and three that end at the last character.
    one, two, three = _extended(field, _START), uint64(0), uint64(0)
    for length in range(2, limit + 2):
        code = _END
        if at < stop:
            _, code, at = read_character(rows.characters, rows.packed, at)
        four, three, two = _extended(three, code), _extended(two, code), _extended(one, code)
        one = _extended(field, code)
        end = _append(patterns, end, stamp, two, place)
        if length >= 3:
            end = _append(patterns, end, stamp, three, place)
        if length >= 4:
            end = _append(patterns, end, stamp, four, place)
        if code == _END:
            break
    return end


@inline
def _extended(hashed: np.uint64, code: int) -> np.uint64:
    hashed = (hashed + uint64(code)) * MIXER
    result: np.uint64 = hashed ^ hashed >> uint64(32)
    return result


@inline
def _append(patterns: Patterns, end: int, stamp: np.uint64, hashed: np.uint64, place: int) -> int:
    slot, mask = slot_in(PATTERN_SLOTS, hashed), uint64(len(patterns.seen) - 1)
    at, marked = uint64(slot) & mask, stamp | uint64(slot)
    # Another gram of this text differs only in its slot. One comparison is easier to predict.
    while (patterns.seen[at] ^ marked) - uint64(1) < _SLOT_MASK:
        at = (at + uint64(1)) & mask
    is_new = patterns.seen[at] != marked
    patterns.seen[at] = marked
    patterns.found[uint64(end)]["slot"], patterns.found[uint64(end)]["feature"] = slot, place
    return end + int(is_new)
