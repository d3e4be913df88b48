"""Writes a table's columns as encoded rows, with no dict for a row.

Arrow's numbers, Booleans and strings are read from its buffers, with no object for a value either.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import PADDING
from streamnb.model.input.encoded_rows import EncodedRows
from streamnb.model.input.limits import MAX_FIELDS, MAX_NAME_LENGTH
from streamnb.model.input.packed_rows import end_of_value
from streamnb.model.input.writing import (
    FALSE,
    FLOAT,
    INTEGER,
    LONG_STRING,
    LONGEST_NUMBER,
    MAP_HEADER,
    NULL,
    copy,
    write_map_header,
    write_string_header,
    write_tagged,
)
from streamnb.model.jit import Bytes, Ints, inline, row_kernel
from streamnb.model.numba_references import by_reference

_PACKED = 0xC1  # MessagePack has no such tag. The value is in the column's text, already packed.


class Column(NamedTuple):
    tags: Any  # The MessagePack tag of each value, or one for all.
    words: Any = 0  # The bits of each number, or the length of each string.
    text: Any = b""  # The strings or packed values, end to end.


@by_reference
class _Table(NamedTuple):
    tags: Bytes  # By column and row, as is `words`.
    words: Ints
    text: Bytes  # The packed names, and then each column's text.
    name_bounds: Ints
    cursors: Ints  # Where each column's next value is in `text`.


def are_plain(names: Sequence[Any]) -> bool:
    """Whether `encoded_rows` can take columns with these names."""
    return 0 < len(names) <= MAX_FIELDS and all(
        type(name) is str and len(name) <= MAX_NAME_LENGTH and name.isprintable() for name in names
    )


def from_values(values: list[Any]) -> Column | None:
    """A column of JSON data, or None if MessagePack cannot hold it."""
    try:
        packed = msgspec.msgpack.encode(values)
    except (OverflowError, UnicodeError, RecursionError):
        return None
    header = 1 if len(values) < 2**4 else 3 if len(values) < 2**16 else 5
    return Column(_PACKED, text=packed[header:])


def from_numbers(numbers: Any) -> Column:
    """A NumPy array that fits in float64 or int64. NaN and infinity become null."""
    if numbers.dtype.kind != "f":
        return Column(INTEGER, numbers)
    return Column(np.where(np.isfinite(numbers), FLOAT, NULL), numbers.astype(float).view(np.int64))


def from_arrow(array: Any) -> Column | None:
    """A column of numbers, Booleans or valid text, or else None."""
    import pyarrow as pa

    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_string_view(array.type):
        array = array.cast(pa.large_string())
    kind = array.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        try:
            array.validate(full=True)
        except pa.ArrowInvalid:
            return None
        bounds = _items(array, np.int32 if pa.types.is_string(kind) else np.int64, len(array) + 1)
        if array.null_count and np.diff(bounds)[_bits(array, 0) == 0].any():
            return None  # Arrow lets a null take up text.
        text = memoryview(array.buffers()[2] or b"")[bounds[0] : bounds[-1]]
        column = Column(LONG_STRING, bounds[1:] - bounds[:-1], text)
    elif pa.types.is_boolean(kind):
        column = Column(FALSE + _bits(array, 1))
    elif pa.types.is_floating(kind):
        column = from_numbers(_items(array, f"f{kind.byte_width}", len(array)))
    elif pa.types.is_integer(kind) and kind != pa.uint64():
        letter = "i" if pa.types.is_signed_integer(kind) else "u"
        column = from_numbers(_items(array, f"{letter}{kind.byte_width}", len(array)))
    else:
        return None
    if array.null_count:
        return column._replace(tags=np.where(_bits(array, 0), column.tags, NULL))
    return column


def _items(array: Any, kind: Any, count: int) -> Any:
    return np.frombuffer(array.buffers()[1], kind, array.offset + count)[array.offset :]


def _bits(array: Any, buffer: int) -> Bytes:
    bitmap = np.frombuffer(array.buffers()[buffer], np.uint8)[array.offset // 8 :]
    skipped = array.offset % 8
    return np.unpackbits(bitmap, count=skipped + len(array), bitorder="little")[skipped:]


def encoded_rows(names: Sequence[str], columns: Sequence[Column], rows: int) -> EncodedRows:
    """Nulls are left out."""
    tags, words = np.empty((len(names), rows), np.uint8), np.empty((len(names), rows), np.int64)
    for place, column in enumerate(columns):
        tags[place], words[place] = column.tags, column.words
    texts = [*map(msgspec.msgpack.encode, names), *(column.text for column in columns)]
    starts = np.cumsum([0, *map(len, texts)])
    text = np.frombuffer(bytearray().join([*texts, bytes(PADDING)]), np.uint8)
    table = _Table(tags, words, text, starts[: len(names) + 1], starts[len(names) :].copy())
    row_bytes = MAP_HEADER + starts[len(names)] + LONGEST_NUMBER * len(names)
    out, bounds = np.empty(rows * row_bytes + len(text), np.uint8), np.zeros(rows + 1, np.int64)
    _write_rows(table, out, bounds)
    return EncodedRows(out[: bounds[-1]].tobytes(), bounds)


@inline
def _write_value(table: _Table, column: np.uint64, row: int, out: Bytes, to: int) -> int:
    """A null is written too, for the caller to drop."""
    tag, word = table.tags[column, uint64(row)] + 0, table.words[column, uint64(row)]
    start = table.cursors[column]
    if tag == FLOAT or tag == INTEGER:  # noqa: SIM109
        return write_tagged(out, to, tag, word, 8)
    if tag == _PACKED:
        table.cursors[column] = end_of_value(table.text, start)
        return copy(table.text, start, table.cursors[column] - start, out, to)
    if tag == LONG_STRING:
        table.cursors[column] += word
        return copy(table.text, start, word, out, write_string_header(out, to, word, word))
    return write_tagged(out, to, tag, 0, 0)


@row_kernel
def _write_rows(table: _Table, out: Bytes, bounds: Ints) -> None:
    for row in range(len(bounds) - 1):
        to, fields = bounds[row] + MAP_HEADER, 0
        for column in range(len(table.tags)):
            name, name_end = table.name_bounds[column], table.name_bounds[column + 1]
            value = copy(table.text, name, name_end - name, out, to)
            end = _write_value(table, uint64(column), row, out, value)
            if out[uint64(value)] != NULL:
                to, fields = end, fields + 1
        write_map_header(out, bounds[row], fields)
        bounds[row + 1] = to
