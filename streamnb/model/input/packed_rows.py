"""Rows as the kernels read them: one MessagePack array of flat maps.

msgspec packs a list of dicts in C, many times faster than Python could walk it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import MISSING, PADDING, HashTable, find
from streamnb.model.input.limits import MAX_FIELDS, MAX_NAME_LENGTH, MAX_NUMBER, MAX_TOKENS
from streamnb.model.input.numbers import LONGEST_SPELLING
from streamnb.model.input.tokens import Characters, may_be_number, needs_folding
from streamnb.model.jit import Bytes, Ints, inline, row_kernel
from streamnb.model.numba_references import by_reference
from streamnb.model.settings import Kind

EMPTY, NUMBER, STRING, MAP, ARRAY, OTHER = range(6)
# `index_rows` gives the first if all rows need `flatten`, and the second if only some values do.
IRREGULAR, SOME_IRREGULAR = -1, -2

# This follows the packed bytes, so that a Boolean can point at its text as a string does.
TRAILER = b"truefalse" + bytes(PADDING)
_TRAILER_LENGTH = len(TRAILER)
_EXACT_INTEGERS = 2.0**53


@by_reference
class Rows(NamedTuple):
    packed: Bytes
    starts: Ints
    # Cell n holds the kind and origin of field n, and the two halves of its id if it was renamed.
    declared: HashTable  # Empty if no field is declared.
    characters: Characters  # The model's tokenizer's.


class Item(NamedTuple):
    type: int
    number: float
    start: int
    length: int  # Bytes of a string, or entries of a map or array, which follow it.
    after: int


@inline
def _big_endian(packed: Bytes, at: int, length: int) -> np.uint64:
    """It reads eight bytes in a single load, whatever the length, so it needs PADDING."""
    value = uint64(0)
    for byte in range(8):
        value = value << uint64(8) | uint64(packed[uint64(at + byte)])
    return value >> uint64(64 - 8 * length)


@inline
def read_item(packed: Bytes, at: int) -> Item:
    """The item at `at`. Null, NaN, infinity and the empty string are all EMPTY."""
    tag = packed[uint64(at)] + 0
    at += 1
    if 0xA0 < tag <= 0xBF:
        return Item(STRING, 0.0, at, tag - 0xA0, at + tag - 0xA0)
    if 0xD9 <= tag <= 0xDB:
        width = 1 << (tag - 0xD9)
        length = int(np.int64(_big_endian(packed, at, width)))
        return Item(STRING if length else EMPTY, 0.0, at + width, length, at + width + length)
    if tag == 0xCB:
        number = float(uint64(_big_endian(packed, at, 8)).view(np.float64))
        return Item(NUMBER if math.isfinite(number) else EMPTY, number, 0, 0, at + 8)
    if tag <= 0x7F or tag >= 0xE0:
        return Item(NUMBER, float(np.int8(tag)), 0, 0, at)
    if tag <= 0x9F:
        return Item(MAP if tag <= 0x8F else ARRAY, 0.0, 0, tag & 0x0F, at)
    if 0xCC <= tag <= 0xD3:
        width = 1 << (tag & 3)
        bits, unused = _big_endian(packed, at, width), 64 - 8 * width
        number = float(bits) if tag <= 0xCF else float(np.int64(bits) << unused >> unused)
        return Item(NUMBER, number, 0, 0, at + width)
    if 0xDC <= tag <= 0xDF:
        width = 2 << (tag & 1)
        length = int(np.int64(_big_endian(packed, at, width)))
        return Item(ARRAY if tag <= 0xDD else MAP, 0.0, 0, length, at + width)
    if tag == 0xC3:
        return Item(STRING, 0.0, len(packed) - _TRAILER_LENGTH, 4, at)
    if tag == 0xC2:
        return Item(STRING, 0.0, len(packed) - _TRAILER_LENGTH + 4, 5, at)
    return Item(EMPTY if (tag == 0xC0) | (tag == 0xA0) else OTHER, 0.0, at, 0, at)


@inline
def end_of_value(packed: Bytes, at: int) -> int:
    items = 1
    while items:
        item = read_item(packed, at)
        items += item.length * (2 * (item.type == MAP) + (item.type == ARRAY)) - 1
        at = item.after
    return at


@inline
def declaration(rows: Rows, name: Item) -> tuple[int, float, np.uint64]:
    """The field's kind, origin, and id or 0. The kind is MISSING if Python has yet to find it."""
    if rows.declared.usage[0]["keys"] == 0:
        return Kind.UNDECLARED.value, 0.0, uint64(0)
    key = find(rows.declared, 0, rows.packed, name.start, name.length, False)
    if key == MISSING:
        return MISSING, 0.0, uint64(0)
    cells = rows.declared.cells
    field_id = uint64(cells[key, 2]) << uint64(32) | uint64(cells[key, 3])
    return int(cells[key, 0]), cells[key, 1], field_id


@inline
def _is_flat(rows: Rows, name: Item, kind: int, value: Item) -> bool:
    """Whether the field keeps its name and its place in the row."""
    is_boolean = name.start >= len(rows.packed) - _TRAILER_LENGTH
    if name.type != STRING or is_boolean or name.length > MAX_NAME_LENGTH:
        return False
    is_token = kind == Kind.COUNTS.value and value.type == NUMBER
    return kind != MISSING and value.type < MAP and not is_token


@inline
def _is_ready(rows: Rows, kind: int, value: Item, reads_numbers: bool) -> bool:
    """Whether the kernels can count the value as it is."""
    if value.type == EMPTY or kind == Kind.IGNORE.value:
        return True
    if kind == Kind.TENANT.value:
        is_whole = value.number % 1.0 == 0.0 and abs(value.number) < _EXACT_INTEGERS
        return is_whole and value.length <= MAX_NAME_LENGTH
    is_undeclared = kind == Kind.UNDECLARED.value
    if value.type == NUMBER:
        return (is_undeclared or kind == Kind.NUMBER.value) and abs(value.number) <= MAX_NUMBER
    if not is_undeclared and kind != Kind.TEXT.value:
        return kind != Kind.NUMBER.value
    text = rows.characters, rows.packed, value.start, value.start + value.length
    is_short = value.length <= 4 * LONGEST_SPELLING
    if reads_numbers and is_undeclared and is_short and may_be_number(*text):
        return False
    return not needs_folding(*text)


@row_kernel
def index_rows(rows: Rows, reads_numbers: bool, flattened: bool) -> int:
    """Fill `rows.starts`, and return the bytes of the longest row, or else what is irregular.

    With SOME_IRREGULAR, the start of each row that needs `flatten` is IRREGULAR. Rows that
    `flatten` made are trusted. Only they hold maps, of token counts.
    """
    at = read_item(rows.packed, 0).after
    longest, are_all_ready = 0, True
    for row in range(len(rows.starts)):
        start, fields, is_ready = at, read_item(rows.packed, at), True
        if fields.type != MAP or fields.length > MAX_FIELDS:
            return IRREGULAR
        at = fields.after
        for _ in range(fields.length):
            name = read_item(rows.packed, at)
            if name.type > STRING:
                return IRREGULAR
            value = read_item(rows.packed, name.after)
            if not flattened:
                kind, _, _ = declaration(rows, name)
                if not _is_flat(rows, name, kind, value):
                    return IRREGULAR
                is_ready = is_ready and _is_ready(rows, kind, value, reads_numbers)
            at = value.after
            for _ in range(2 * value.length if value.type == MAP else 0):
                at = read_item(rows.packed, at).after
        rows.starts[row] = start if is_ready else IRREGULAR
        longest, are_all_ready = max(longest, at - start), are_all_ready and is_ready
    # A token takes at least a byte, so only a longer row can have too many.
    if not flattened and longest > MAX_TOKENS:
        return IRREGULAR
    return longest if are_all_ready else SOME_IRREGULAR
