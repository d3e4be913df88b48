"""Writes MessagePack. Each function returns where its output ends."""

from numpy import uint64

from streamnb.model.counts.hash_table import word_at
from streamnb.model.jit import Bytes, inline

NULL, FALSE, TRUE, FLOAT, INTEGER, LONG_STRING = 0xC0, 0xC2, 0xC3, 0xCB, 0xD3, 0xDB
MAP_HEADER = 3
LONGEST_NUMBER = 9


@inline
def copy(text: Bytes, start: int, length: int, out: Bytes, to: int) -> int:
    """It moves eight bytes at a time, so both arrays need PADDING."""
    done = 0
    while done < length:
        word = word_at(text, start + done, 8)
        for byte in range(8):
            out[uint64(to + done + byte)] = word >> uint64(8 * byte)
        done += 8
    return to + length


@inline
def write_tagged(out: Bytes, to: int, tag: int, value: int, width: int) -> int:
    out[uint64(to)] = tag
    for byte in range(width):
        out[uint64(to + width - byte)] = value >> 8 * byte
    return to + 1 + width


@inline
def write_map_header(out: Bytes, to: int, fields: int) -> int:
    """It always takes MAP_HEADER bytes, so that it can be written after the fields."""
    return write_tagged(out, to, 0xDE, fields, 2)


@inline
def write_string_header(out: Bytes, to: int, length: int, most: int) -> int:
    """Its size depends only on `most`, so it can be written again once escapes are undone."""
    if most < 32:
        out[uint64(to)] = 0xA0 | length
        return to + 1
    if most < 256:
        return write_tagged(out, to, 0xD9, length, 1)
    return write_tagged(out, to, LONG_STRING, length, 4)
