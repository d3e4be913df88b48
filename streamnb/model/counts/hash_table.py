"""A hash table from (group, text) to a short run of cells, one for each class that has a count.

Memory and scoring time follow the counts that are not zero, not keys times classes. A kernel that
runs out of room notes what it wanted and gives up; Python calls `grown` and tries again.
"""

import secrets
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from streamnb.model.jit import Bytes, Floats, Structs, inline, upkeep_kernel
from streamnb.model.numba_internals import prefetch
from streamnb.model.numba_references import by_reference
from streamnb.model.spares import copy_of, filled

MISSING = -1
FULL = -2

# Text is read eight bytes at a time, so every text array ends in this many spare bytes.
PADDING = 8

# The first column of a cell.
CLASS = 0

_KEY = np.dtype(
    [
        ("text_start", "u4"),
        ("text_length", "u4"),
        ("group", "u4"),
        ("first_cell", "u4"),
        ("cell_count", "u2"),
        ("cell_room", "u2"),
    ]
)
_USAGE = np.dtype(
    [
        (name, "i8")
        for name in ("keys", "text", "cells", "wanted_keys", "wanted_text", "wanted_cells")
    ]
    + [("live_keys", "i8"), ("live_cells", "i8"), ("seed", "u8")]
    + [("own_fields", "i8")]  # In the fields' table, how many of the live keys are tenants'.
)
_LOW_HALF = uint64(0xFFFFFFFF)
_HALF = uint64(32)
MIXER = uint64(0x9E3779B97F4A7C15)
HIGH_BITS = uint64(0x8080808080808080)  # Of each byte of a word.


@by_reference
class HashTable(NamedTuple):
    # A slot is 32 bits of the hash, then the key's number plus 1. At least half are empty.
    slots: NDArray[np.uint64]
    keys: Structs
    text: Bytes
    cells: Floats
    usage: Structs

    def __deepcopy__(self, memo: dict[Any, Any]) -> "HashTable":
        """It touches only what is used, as a learner waits for this before a large snapshot."""
        usage = self.usage[0]
        keys = copy_of(self.keys, memo, usage["keys"])
        text = copy_of(self.text, memo, usage["text"])
        cells = copy_of(self.cells, memo, usage["cells"])
        return HashTable(copy_of(self.slots, memo), keys, text, cells, self.usage.copy())


def empty_table(cell_width: int) -> HashTable:
    usage = np.zeros(1, _USAGE)
    # A secret seed, so that no input can be crafted to collide.
    usage["seed"] = secrets.randbits(64)
    return HashTable(
        np.zeros(128, np.uint64),
        np.empty(64, _KEY),
        np.empty(1024, np.uint8),
        np.empty((64, cell_width)),
        usage,
    )


def grown(table: HashTable) -> HashTable:
    """The table with the room that was wanted. The old one must not be used again."""
    usage = table.usage[0]
    keys = enlarged(table.keys, usage["keys"], usage["wanted_keys"])
    text = enlarged(table.text, usage["text"], usage["wanted_text"])
    cells = enlarged(table.cells, usage["cells"], usage["wanted_cells"])
    slots = table.slots
    if len(slots) < 2 * len(keys):
        slots = np.zeros(2 * len(keys), np.uint64)
        _move_slots(table.slots, slots)
    return HashTable(slots, keys, text, cells, table.usage)


def key_text(table: HashTable, key: int) -> str:
    start, length = table.keys[key][["text_start", "text_length"]].item()
    return table.text[start : start + length].tobytes().decode(errors="backslashreplace")


def enlarged(array: Structs, used: int, wanted: int) -> Structs:
    if wanted <= len(array):
        return array
    if wanted > 2**32:
        raise MemoryError("The model has outgrown its tables (4 GiB of key text, or 2^32 counts).")
    room = 1 << int(wanted - 1).bit_length()
    return filled(np.empty((room, *array.shape[1:]), array.dtype), array[:used])


@upkeep_kernel
def _move_slots(old: NDArray[np.uint64], new: NDArray[np.uint64]) -> None:
    mask = uint64(len(new) - 1)
    for slot in old:
        if slot:
            at = (slot >> _HALF) & mask
            while new[at]:
                at = (at + uint64(1)) & mask
            new[at] = slot


@inline
def word_at(text: Bytes, start: int, remaining: int) -> np.uint64:
    """Up to eight bytes as one number. The loop compiles to a single load."""
    word = uint64(0)
    for byte in range(8):
        word |= uint64(text[uint64(start + byte)]) << uint64(8 * byte)
    return word & (~uint64(0) >> uint64(64 - 8 * min(remaining, 8)))


@inline
def hash_of(table: HashTable, group: int, text: Bytes, start: int, length: int) -> np.uint64:
    mixed: np.uint64 = (table.usage[0]["seed"] ^ (uint64(group) << _HALF) ^ uint64(length)) * MIXER
    done = 0
    while done < length:
        mixed = (mixed ^ word_at(text, start + done, length - done)) * MIXER
        mixed ^= mixed >> _HALF
        done += 8
    return (mixed * MIXER) >> _HALF


@inline
def same_text(one: Bytes, one_start: int, other: Bytes, other_start: int, length: int) -> bool:
    done = 0
    while done < length:
        left = length - done
        if word_at(one, one_start + done, left) != word_at(other, other_start + done, left):
            return False
        done += 8
    return True


@inline
def prefetch_slot(table: HashTable, hashed: np.uint64) -> None:
    prefetch(table.slots, hashed & uint64(len(table.slots) - 1))


@inline
def likely_key(table: HashTable, hashed: np.uint64) -> np.uint64:
    """The key in the hash's first slot, or key 0. It is only a guess, for prefetching."""
    slot = table.slots[hashed & uint64(len(table.slots) - 1)]
    key: np.uint64 = max(slot & _LOW_HALF, uint64(1)) - uint64(1)
    return key


@inline
def find(table: HashTable, group: int, text: Bytes, start: int, length: int, insert: bool) -> int:
    """The key's number, or MISSING, or FULL when there is no room to insert it."""
    hashed = hash_of(table, group, text, start, length)
    return find_hashed(table, hashed, group, text, start, length, insert)


@inline
def find_hashed(
    table: HashTable,
    hashed: np.uint64,
    group: int,
    text: Bytes,
    start: int,
    length: int,
    insert: bool,
) -> int:
    usage = table.usage[0]
    mask = uint64(len(table.slots) - 1)
    at = hashed & mask
    while table.slots[at]:
        if table.slots[at] >> _HALF == hashed:
            found = (table.slots[at] & _LOW_HALF) - uint64(1)
            key = table.keys[found]
            if (
                key["group"] == group
                and key["text_length"] == length
                and same_text(table.text, key["text_start"], text, start, length)
            ):
                return np.int64(found)  # type: ignore[return-value]
        at = (at + uint64(1)) & mask
    if not insert:
        return MISSING

    number: int = usage["keys"]
    usage["wanted_keys"] = number + 1
    usage["wanted_text"] = usage["text"] + length + PADDING
    if usage["wanted_keys"] > len(table.keys) or usage["wanted_text"] > len(table.text):
        return FULL
    for byte in range(length):
        table.text[uint64(usage["text"] + byte)] = text[uint64(start + byte)]
    key = table.keys[number]
    key["text_start"], key["text_length"], key["group"] = usage["text"], length, group
    key["first_cell"] = key["cell_count"] = key["cell_room"] = 0
    table.slots[at] = hashed << _HALF | uint64(number + 1)
    usage["keys"] += 1
    usage["text"] += length
    return number


@inline
def is_key(table: HashTable, guess: int, group: int, text: Bytes, start: int, length: int) -> bool:
    """Whether `find` would give this number, which may be any."""
    if not 0 <= guess < table.usage[0]["keys"]:
        return False
    key = table.keys[uint64(guess)]
    is_alike = key["group"] == group and key["text_length"] == length
    return bool(is_alike and same_text(table.text, key["text_start"], text, start, length))


@inline
def cells_of(table: HashTable, key: int) -> range:
    entry = table.keys[uint64(key)]
    return range(entry["first_cell"], entry["first_cell"] + entry["cell_count"])


@inline
def is_live(table: HashTable, key: int) -> bool:
    """Whether the key has a count. Looking one up to learn it inserts it without any."""
    return key >= 0 and table.keys[uint64(key)]["cell_count"] > 0


@inline
def find_cell(table: HashTable, key: int, class_index: int) -> int:
    for cell in cells_of(table, key):
        if table.cells[uint64(cell), CLASS] == class_index:
            return np.int64(cell)  # type: ignore[return-value]
    return MISSING


@inline
def room_for_cells(table: HashTable, key: int, extra: int) -> int:
    """The size of the new run that the key needs for `extra` more cells, or 0 if they fit."""
    entry = table.keys[uint64(key)]
    if entry["cell_count"] + extra <= entry["cell_room"]:
        return 0
    room: int = min(max(entry["cell_count"] + extra, 2 * entry["cell_room"]), 0xFFFF)
    return room


@inline
def reserve_cells(table: HashTable, extra: int) -> bool:
    usage = table.usage[0]
    usage["wanted_cells"] = usage["cells"] + extra
    return bool(usage["wanted_cells"] <= len(table.cells))


@inline
def widen(table: HashTable, key: int, room: int) -> None:
    """Move the key's cells to a new run of this size, which must have been reserved."""
    usage, entry = table.usage[0], table.keys[key]
    for cell in range(entry["cell_count"]):
        for column in range(table.cells.shape[1]):
            table.cells[usage["cells"] + cell, column] = table.cells[
                entry["first_cell"] + cell, column
            ]
    entry["first_cell"], entry["cell_room"] = usage["cells"], room
    usage["cells"] += room


@inline
def new_cell(table: HashTable, key: int, class_index: int) -> int:
    """Add a cell of zeros. The room for it must have been reserved."""
    room = room_for_cells(table, key, 1)
    if room:
        widen(table, key, room)
    usage, entry = table.usage[0], table.keys[key]
    cell: int = np.int64(entry["first_cell"] + entry["cell_count"])  # type: ignore[assignment]
    for column in range(table.cells.shape[1]):
        table.cells[cell, column] = 0.0
    table.cells[cell, CLASS] = class_index
    entry["cell_count"] += 1
    usage["live_cells"] += 1
    usage["live_keys"] += entry["cell_count"] == 1
    return cell


@inline
def drop_cell(table: HashTable, key: int, cell: int) -> None:
    usage, entry = table.usage[0], table.keys[key]
    entry["cell_count"] -= 1
    for column in range(table.cells.shape[1]):
        table.cells[cell, column] = table.cells[entry["first_cell"] + entry["cell_count"], column]
    usage["live_cells"] -= 1
    usage["live_keys"] -= entry["cell_count"] == 0
