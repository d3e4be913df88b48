"""Packs each line of a table whose cells are text, plain numbers, or ones that were seen before.

The converters in `files/csv/` have the rules for all else, such as labels, Booleans and marks of
a missing value. The kernel is told what they made of such a cell, and does the same from then on.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import (
    FULL,
    MISSING,
    PADDING,
    HashTable,
    empty_table,
    find,
    grown,
)
from streamnb.model.input.encoded_rows import EncodedRows
from streamnb.model.input.limits import MAX_FIELDS
from streamnb.model.input.numbers import MAX_EXACT_INTEGER
from streamnb.model.input.tokens import SPACE as SPACE_ROLE
from streamnb.model.input.tokens import Characters, character_table, read_character
from streamnb.model.input.writing import MAP_HEADER, copy, write_map_header, write_string_header
from streamnb.model.jit import Bytes, Ints, inline, row_kernel, subroutine
from streamnb.model.numba_references import by_reference
from streamnb.records.files.csv.records import Dialect
from streamnb.records.files.csv.values import ABSENT, Converter, Plain, Value, rule_of
from streamnb.records.packing.blocks import Block, Blocks
from streamnb.records.packing.numbers import NEWLINE, SPACE, UNUSUAL, write_number
from streamnb.records.packing.scanning import next_of

_MOST_KNOWN_CELLS, _LONGEST_KNOWN_CELL = 1 << 14, 48
_VALUE_BYTES = 256  # A known cell's value, with PADDING. Its length is in the last byte.
_NO_QUOTE = -1
_FLOAT_TAG = 0xCB


@by_reference
class _Table(NamedTuple):
    separator: int
    quote: int
    # The reader looks for stray quotes until it has seen a separator inside quotes.
    may_quote_separator: bool
    plain: Ints  # Each column's `Plain`.
    names: Bytes  # As MessagePack.
    name_bounds: Ints
    known: HashTable  # Cells by their column. The group after the last has the header's first.
    values: Bytes  # By key of `known`, as MessagePack. It is empty for a missing value.
    characters: Characters


class TablePacker:
    def __init__(
        self,
        blocks: Blocks,
        dialect: Dialect,
        header: list[str],
        names: list[str],
        converters: list[Converter],
    ) -> None:
        self._blocks, self._dialect, self._converters = blocks, dialect, converters
        heading, quote = header[0].strip(), dialect.quote
        self._first_headings = heading, heading.replace(quote, 2 * quote)
        self._rules: list[tuple[Plain, object]] = []
        encoded = list(map(msgspec.msgpack.encode, names))
        self._table = _Table(
            ord(dialect.separator),
            ord(dialect.quote) if dialect.quote else _NO_QUOTE,
            False,
            np.zeros(0, np.int64),
            _padded(b"".join(encoded)),
            np.cumsum([0, *map(len, encoded)]),
            empty_table(1),
            np.zeros(_MOST_KNOWN_CELLS * _VALUE_BYTES, np.uint8),
            character_table(),
        )

    @staticmethod
    def suits(dialect: Dialect, columns: int) -> bool:
        marks = dialect.separator + dialect.quote
        is_usual = all("!" <= mark <= "~" for mark in marks.removeprefix("\t"))
        return is_usual and columns <= MAX_FIELDS

    def runs_after(
        self, cells: list[str], values: Sequence[Value]
    ) -> Iterator[tuple[int, EncodedRows]]:
        """The rows that follow the one which the reader has just converted to these values."""
        if self._blocks.is_worth_trying():
            self._take_note(cells, values)
            yield from self._blocks.runs(partial(_pack_lines, self._table))

    def _take_note(self, cells: list[str], values: Sequence[Value]) -> None:
        if (rules := list(map(rule_of, self._converters))) != self._rules:
            self._rules, kinds = rules, np.array([plain for plain, _ in rules], np.int64)
            self._table = self._table._replace(plain=kinds, known=empty_table(1))
            for heading in self._first_headings:
                self._know(len(cells), heading, ABSENT)
        if not self._table.may_quote_separator and self._dialect.separator in "".join(cells):
            self._table = self._table._replace(may_quote_separator=True)
        for column, ((plain, _), cell, value) in enumerate(zip(rules, cells, values, strict=True)):
            # Most numbers never recur, and MessagePack cannot hold the largest.
            is_rare = isinstance(value, int | float) and (plain or abs(value) > MAX_EXACT_INTEGER)
            if plain is not Plain.TEXT and not is_rare and len(cell) <= _LONGEST_KNOWN_CELL:
                self._know(column, cell.strip(), value)

    def _know(self, column: int, text: str, value: Value) -> None:
        if self._table.known.usage[0]["keys"] == _MOST_KNOWN_CELLS:
            return
        while (key := _insert(self._table, column, _padded(text.encode()))) == FULL:
            self._table = self._table._replace(known=grown(self._table.known))
        encoded = b"" if value == ABSENT else msgspec.msgpack.encode(value)
        slot = self._table.values[key * _VALUE_BYTES : (key + 1) * _VALUE_BYTES]
        slot[: len(encoded)], slot[-1] = list(encoded), len(encoded)


def _padded(text: bytes) -> Bytes:
    return np.frombuffer(bytearray(text + bytes(PADDING)), np.uint8)


@subroutine
def _key_of(known: HashTable, column: int, text: Bytes, start: int, end: int, insert: bool) -> int:
    return find(known, column, text, start, end - start, insert)


@row_kernel
def _insert(table: _Table, column: int, text: Bytes) -> int:
    return _key_of(table.known, column, text, 0, len(text) - PADDING, True)


@inline
def _find_cell(table: _Table, text: Bytes, at: int) -> tuple[int, int, int, bool]:
    """Where its text starts and ends, where it ends or UNUSUAL, and whether it has a quote."""
    while text[uint64(at)] == SPACE:
        at += 1
    start, has_quote = at, False
    if text[uint64(at)] != table.quote:
        at = next_of(text, at, table.separator, NEWLINE, 0)
        return start, at, at, False
    forbidden = NEWLINE if table.may_quote_separator else table.separator
    at = next_of(text, at + 1, table.quote, forbidden, NEWLINE + 1)
    while text[uint64(at)] != table.quote or text[uint64(at + 1)] == table.quote:
        if (text[uint64(at)] == NEWLINE) | (text[uint64(at)] == forbidden):
            return start, at, UNUSUAL, False
        if text[uint64(at)] == table.quote:
            has_quote, at = True, at + 1
        at = next_of(text, at + 1, table.quote, forbidden, NEWLINE + 1)
    return start + 1, at, at + 1, has_quote


@inline
def _trimmed(characters: Characters, text: Bytes, start: int, end: int) -> tuple[int, int]:
    """As `str.strip` does it."""
    while start < end:
        role, _, after = read_character(characters, text, start)
        if role != SPACE_ROLE:
            break
        start = after
    while start < end:
        last = end - 1
        while text[uint64(last)] & 0xC0 == 0x80:
            last -= 1
        if read_character(characters, text, last)[0] != SPACE_ROLE:
            break
        end = last
    return start, end


@subroutine
def _write_unquoted(text: Bytes, start: int, end: int, quote: int, out: Bytes, to: int) -> int:
    """Write text in which each quote is doubled."""
    at, first = start, write_string_header(out, to, 0, end - start)
    last = first
    while at < end:
        out[uint64(last)] = text[uint64(at)]
        at, last = at + 1 + (text[uint64(at)] == quote), last + 1
    write_string_header(out, to, last - first, end - start)
    return last


@inline
def _write_value(table: _Table, block: Block, column: int, start: int, end: int, to: int) -> int:
    """Returns UNUSUAL, or where the output ends. A missing value has none."""
    text, out, plain = block.text, block.out, table.plain[uint64(column)]
    if plain == Plain.TEXT.value:
        first = write_string_header(out, to, end - start, end - start)
        return copy(text, start, end - start, out, first)
    if plain != Plain.NOTHING.value:
        after, last, magnitude = write_number(text, start, out, to, block.pointer)
        is_certain = plain == Plain.NUMBERS.value or out[uint64(to)] != _FLOAT_TAG
        if after == end and is_certain and magnitude < MAX_EXACT_INTEGER:
            return last
    key = _key_of(table.known, column, text, start, end, False)
    if key == MISSING:
        return UNUSUAL
    slot = key * _VALUE_BYTES
    return copy(table.values, slot, table.values[slot + _VALUE_BYTES - 1] + 0, out, to)


@inline
def _pack_line(table: _Table, block: Block, at: int, row_start: int) -> tuple[int, int]:
    """Returns where the next line starts or UNUSUAL, and where the output ends."""
    text, out, columns = block.text, block.out, len(table.plain)
    to, fields = row_start + MAP_HEADER, 0
    for column in range(columns):
        start, end, at, has_quote = _find_cell(table, text, at)
        if at == UNUSUAL or text[uint64(at)] != (
            table.separator if column + 1 < columns else NEWLINE
        ):
            return UNUSUAL, to
        at += 1
        start, end = _trimmed(table.characters, text, start, end)
        is_text = table.plain[uint64(column)] == Plain.TEXT.value
        # The reader decides whether this is the header again.
        if column == 0 and _key_of(table.known, columns, text, start, end, False) != MISSING:
            return UNUSUAL, to
        if start == end:
            continue
        name, name_end = table.name_bounds[uint64(column)], table.name_bounds[uint64(column + 1)]
        if to + name_end - name + end - start + _VALUE_BYTES > len(out):
            return UNUSUAL, to
        first = copy(table.names, name, name_end - name, out, to)
        if has_quote:
            last = (
                _write_unquoted(text, start, end, table.quote, out, first) if is_text else UNUSUAL
            )
        else:
            last = _write_value(table, block, column, start, end, first)
        if last == UNUSUAL:
            return UNUSUAL, to
        if last > first:
            to, fields = last, fields + 1
    if not fields:
        return UNUSUAL, to
    write_map_header(out, row_start, fields)
    return at, to


@row_kernel
def _pack_lines(table: _Table, block: Block) -> tuple[int, int]:
    """No scan passes a line feed. A line for which `out` has no room is left for the next call."""
    count, at = 0, block.start
    while at < block.stop and count + 1 < len(block.bounds):
        after, to = _pack_line(table, block, at, block.bounds[count])
        if after == UNUSUAL:
            break
        count, at = count + 1, after
        block.bounds[count] = to
    return count, at
