"""Packs each line that is one flat object in standard JSON, with no name twice."""

from collections.abc import Sequence

import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import MIXER, PADDING, word_at
from streamnb.model.input.encoded_rows import EncodedRows
from streamnb.model.input.limits import MAX_ROW_BYTES
from streamnb.model.input.tokens import write_character
from streamnb.model.input.writing import MAP_HEADER, copy, write_map_header, write_string_header
from streamnb.model.jit import Bytes, Ints, inline, row_kernel, subroutine
from streamnb.records.packing.blocks import Block, Pack, is_utf_8
from streamnb.records.packing.numbers import LOWER_CASE, NEWLINE, SPACE, UNUSUAL, ZERO, write_number
from streamnb.records.packing.scanning import next_of

_TAB, _QUOTE, _BACKSLASH, _COLON, _COMMA, _OPEN, _CLOSE, _LETTER_A, _LETTER_U = b'\t"\\:,{}au'
_TRUE, _FALSE, _NULL = (int.from_bytes(word, "little") for word in (b"true", b"false", b"null"))
# What each character stands for after a backslash, or 0.
_ESCAPED = np.zeros(256, np.uint8)
_ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_MOST_FIELDS, _HASH_BITS = 4096, 28


def json_packer() -> Pack:
    seen = np.zeros(2 * _MOST_FIELDS, np.int64)
    return lambda block: _pack_lines(block, seen)


def packed_values(values: Sequence[bytes]) -> EncodedRows | None:
    """A row for each value, or None unless every one would be an ordinary line."""
    text = bytearray(b"\n").join([*values, bytes(PADDING)])
    if max(map(len, values)) > MAX_ROW_BYTES or not is_utf_8(text):
        return None
    stop, out = len(text) - PADDING, np.empty(4 * len(text), np.uint8)
    bounds, pointer = np.zeros(len(values) + 1, np.int64), np.zeros(1, np.int64)
    _, at = json_packer()(Block(np.frombuffer(text, np.uint8), 0, stop, 1, out, bounds, pointer))
    # It takes no more lines than there are values, so it stops short if one holds a line feed.
    return EncodedRows(out[: bounds[-1]].tobytes(), bounds) if at == stop else None


@inline
def _after_spaces(text: Bytes, at: int) -> int:
    while (text[uint64(at)] == SPACE) | (text[uint64(at)] == _TAB):
        at += 1
    return at


@subroutine
def _code_unit(text: Bytes, at: int) -> int:
    """The value of the escape `\\uXXXX` at `at`, or UNUSUAL."""
    if text[at] != _BACKSLASH or text[at + 1] != _LETTER_U:
        return UNUSUAL
    code = 0
    for place in range(at + 2, at + 6):
        digit, letter = text[place] - ZERO, (text[place] | LOWER_CASE) - _LETTER_A
        if not (0 <= digit < 10 or 0 <= letter < 6):
            return UNUSUAL
        code = 16 * code + (digit if digit < 10 else 10 + letter)
    return code


@subroutine
def _write_unescaped(text: Bytes, at: int, end: int, out: Bytes, to: int) -> int:
    while at < end:
        if text[uint64(at)] != _BACKSLASH:
            out[uint64(to)], at, to = text[uint64(at)], at + 1, to + 1
        elif _ESCAPED[text[at + 1]]:
            out[to], at, to = _ESCAPED[text[at + 1]], at + 2, to + 1
        else:
            code, at = _code_unit(text, at), at + 6
            if 0xD800 <= code < 0xDC00 and 0xDC00 <= _code_unit(text, at) < 0xE000:
                code, at = 0x10000 + (code - 0xD800 << 10) + _code_unit(text, at) - 0xDC00, at + 6
            if code == UNUSUAL or 0xD800 <= code < 0xE000:
                return UNUSUAL
            to = write_character(out, to, code)
    return to


@inline
def _write_string(text: Bytes, at: int, out: Bytes, to: int) -> tuple[int, int, int]:
    """Returns where its quotes end or UNUSUAL, and where its text starts and ends in `out`."""
    if text[uint64(at)] != _QUOTE:
        return UNUSUAL, to, to
    start, has_escapes = at + 1, False
    end = next_of(text, start, _QUOTE, _BACKSLASH, SPACE)
    while text[uint64(end)] != _QUOTE:
        if text[uint64(end)] < SPACE or text[uint64(end + 1)] < SPACE:
            return UNUSUAL, to, to
        has_escapes, end = True, next_of(text, end + 2, _QUOTE, _BACKSLASH, SPACE)
    first = write_string_header(out, to, end - start, end - start)
    if not has_escapes:
        return end + 1, first, copy(text, start, end - start, out, first)
    last = _write_unescaped(text, start, end, out, first)
    write_string_header(out, to, last - first, end - start)
    return UNUSUAL if last == UNUSUAL else end + 1, first, last


@inline
def _write_value(block: Block, at: int, to: int) -> tuple[int, int]:
    text, out = block.text, block.out
    if text[uint64(at)] == _QUOTE:
        at, _, to = _write_string(text, at, out, to)
        return at, to
    if text[uint64(at)] < _LETTER_A:
        at, to, _ = write_number(text, at, out, to, block.pointer)
        return at, to
    for word, length, tag in (_TRUE, 4, 0xC3), (_FALSE, 5, 0xC2), (_NULL, 4, 0xC0):
        if word_at(text, at, length) == uint64(word):
            out[uint64(to)] = tag
            return at + length, to + 1
    return UNUSUAL, to


@inline
def _is_new_name(seen: Ints, line: int, out: Bytes, start: int, end: int) -> bool:
    """`seen` is a set of hashes, in which those of earlier lines count as free places."""
    hashed = uint64(0)
    while start < end:
        hashed = (hashed ^ hashed >> uint64(32) ^ word_at(out, start, end - start)) * MIXER
        start += 8
    entry = line << _HASH_BITS | int(np.int64(hashed >> uint64(64 - _HASH_BITS)))
    at = entry
    while seen[uint64(at & 2 * _MOST_FIELDS - 1)] >> _HASH_BITS == line:
        if seen[uint64(at & 2 * _MOST_FIELDS - 1)] == entry:
            return False
        at += 1
    seen[uint64(at & 2 * _MOST_FIELDS - 1)] = entry
    return True


@inline
def _pack_line(block: Block, at: int, start: int, line: int, seen: Ints) -> tuple[int, int]:
    """Returns where the next line starts or UNUSUAL, and where the output ends."""
    text, out = block.text, block.out
    at, to, fields = _after_spaces(text, at), start + MAP_HEADER, 0
    while text[uint64(at)] == (_COMMA if fields else _OPEN) and fields < _MOST_FIELDS:
        at, name, to = _write_string(text, _after_spaces(text, at + 1), out, to)
        if at == UNUSUAL or not _is_new_name(seen, line, out, name, to):
            return UNUSUAL, to
        at = _after_spaces(text, at)
        if text[uint64(at)] != _COLON:
            return UNUSUAL, to
        at, to = _write_value(block, _after_spaces(text, at + 1), to)
        if at == UNUSUAL:
            return UNUSUAL, to
        at, fields = _after_spaces(text, at), fields + 1
    if not fields or text[uint64(at)] != _CLOSE:
        return UNUSUAL, to
    write_map_header(out, start, fields)
    at = _after_spaces(text, at + 1)
    return at + 1 if text[uint64(at)] == NEWLINE else UNUSUAL, to


@row_kernel
def _pack_lines(block: Block, seen: Ints) -> tuple[int, int]:
    """No scan passes a line feed, and no map is twice as long as its line."""
    count, at = 0, block.start
    while at < block.stop and count + 1 < len(block.bounds):
        after, to = _pack_line(block, at, block.bounds[count], block.line + count, seen)
        if after == UNUSUAL:
            break
        count, at = count + 1, after
        block.bounds[count] = to
    return count, at
