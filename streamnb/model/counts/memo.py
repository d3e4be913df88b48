"""Remembers the short values of a batch, since a table's columns repeat theirs from row to row.

A field and value that come again, byte for byte, need no tokenising and no lookups. While the
counts stand still they need no formula either. Numbers that differ still share their bins, whose
keys are remembered too. The memo lasts for one call to a kernel.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from streamnb.model.counts.hash_table import MISSING, MIXER, same_text, word_at
from streamnb.model.jit import Bytes, Floats, Ints, Struct, Structs, inline
from streamnb.model.numba_references import by_reference

# Of a field's name and value together, as they are packed.
LONGEST_REMEMBERED = 64
# A smaller batch repeats too little.
LEAST_ROWS = 16

_ENTRIES, _SLOT_BITS, _BINS_BITS = 2048, 14, 12
_KEYS, _EVIDENCE = 8 * _ENTRIES, 32 * _ENTRIES
_ENTRY = np.dtype(
    [
        # Where the field was first seen in the packed rows, and its place in `keys`.
        *((name, "i8") for name in ("start", "first", "last")),
        *((name, "i8") for name in ("field", "is_category", "tokens", "last_key")),
        ("known", "i8"),  # How many values gave evidence, or MISSING until that is remembered.
        *((name, "u8") for name in ("hash", "id")),
        ("binned", "f8"),
    ]
)
_KEY = np.dtype([("key", "i8"), ("count", "f8")])
_BINS = np.dtype([("stamp", "i8"), ("name", "u8"), ("keys", "i8", 3)])
_USAGE = np.dtype([(name, "i8") for name in ("entries", "keys", "most_entries", "stamp")])


@by_reference
class Memo(NamedTuple):
    slots: NDArray[np.uint16]  # By hash, the latest entry. It may be from an earlier call.
    entries: Structs
    keys: Structs
    evidence: Floats  # By entry and class.
    bins: Structs  # By a hash of the field and the finest bin. Those with an old stamp are free.
    usage: Structs  # One element.


def new_memo() -> Memo:
    return Memo(
        np.empty(1 << _SLOT_BITS, np.uint16),
        np.empty(_ENTRIES, _ENTRY),
        np.empty(_KEYS, _KEY),
        np.empty(_EVIDENCE),
        np.zeros(1 << _BINS_BITS, _BINS),
        np.zeros(1, _USAGE),
    )


MEMO = new_memo()


@inline
def clear(memo: Memo, classes: int) -> None:
    usage = memo.usage[0]
    usage["stamp"] += 1
    usage["entries"] = usage["keys"] = 0
    usage["most_entries"] = min(_ENTRIES, _EVIDENCE // max(classes, 1))


@inline
def is_full(memo: Memo) -> bool:
    """A byte has at most two keys."""
    usage = memo.usage[0]
    has_no_keys = usage["keys"] + 2 * LONGEST_REMEMBERED > _KEYS
    return bool(usage["entries"] >= usage["most_entries"] or has_no_keys)


@inline
def make_room(memo: Memo) -> None:
    """Call it between rows, whose features point at entries."""
    if is_full(memo):
        memo.usage[0]["entries"] = memo.usage[0]["keys"] = 0


@inline
def bins_named(memo: Memo, name: np.uint64) -> Struct:
    """The one place for the keys of these bins. It may hold those of others."""
    return memo.bins[name * MIXER >> uint64(64 - _BINS_BITS)]


@inline
def span_hash(packed: Bytes, start: int, end: int) -> np.uint64:
    """It needs no secret, since a collision only loses an entry."""
    hashed = uint64(0)
    while start < end:
        hashed = (hashed ^ hashed >> uint64(32) ^ word_at(packed, start, end - start)) * MIXER
        start += 8
    return hashed


@inline
def entry_of(memo: Memo, packed: Bytes, start: int, end: int, hashed: np.uint64) -> int:
    """The entry for these bytes, or MISSING. Packed items spell their own lengths."""
    number = memo.slots[hashed >> uint64(64 - _SLOT_BITS)] + 0
    if number < memo.usage[0]["entries"]:
        entry = memo.entries[uint64(number)]
        if entry["hash"] == hashed and same_text(
            packed, entry["start"], packed, start, end - start
        ):
            return int(number)
    return MISSING


@inline
def recall(memo: Memo, number: int, feature: Struct, keys: Ints, counts: Floats) -> int:
    """Fill in the feature and append its keys, as `look_up` did. Return where they end."""
    entry, end = memo.entries[uint64(number)], feature["first"]
    feature["field"], feature["is_category"] = entry["field"], entry["is_category"]
    feature["tokens"], feature["last_key"] = entry["tokens"], entry["last_key"]
    feature["id"], feature["binned"] = entry["id"], entry["binned"]
    for place in range(entry["first"], entry["last"]):
        key = memo.keys[uint64(place)]
        keys[uint64(end)], counts[uint64(end)] = key["key"], key["count"]
        end += 1
    return int(end)


@inline
def remember(
    memo: Memo, start: int, hashed: np.uint64, feature: Struct, keys: Ints, counts: Floats
) -> int:
    """Return the feature's new entry. The memo must not be full."""
    usage = memo.usage[0]
    number, end = usage["entries"], usage["keys"]
    entry = memo.entries[uint64(number)]
    entry["start"], entry["hash"], entry["known"], entry["first"] = start, hashed, MISSING, end
    entry["field"], entry["is_category"] = feature["field"], feature["is_category"]
    entry["tokens"], entry["last_key"] = feature["tokens"], feature["last_key"]
    entry["id"], entry["binned"] = feature["id"], feature["binned"]
    for place in range(feature["first"], feature["last"]):
        key = memo.keys[uint64(end)]
        key["key"], key["count"] = keys[uint64(place)], counts[uint64(place)]
        end += 1
    entry["last"] = usage["keys"] = end
    memo.slots[hashed >> uint64(64 - _SLOT_BITS)], usage["entries"] = number, number + 1
    return int(number)


@inline
def recall_evidence(memo: Memo, feature: Struct, classes: int, out: Floats) -> int:
    """Write the feature's evidence and return how many values gave it, or else return MISSING."""
    if feature["entry"] == MISSING:
        return MISSING
    known: int = memo.entries[uint64(feature["entry"])]["known"]
    for c in range(0 if known == MISSING else classes):
        out[c] = memo.evidence[uint64(feature["entry"] * classes + c)]
    return known


@inline
def remember_evidence(
    memo: Memo, feature: Struct, classes: int, evidence: Floats, known: int
) -> None:
    if feature["entry"] != MISSING:
        memo.entries[uint64(feature["entry"])]["known"] = known
        for c in range(classes):
            memo.evidence[uint64(feature["entry"] * classes + c)] = evidence[c]
