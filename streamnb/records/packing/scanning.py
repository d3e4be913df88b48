"""Looks for bytes in a text, eight at a time. The text must end in PADDING."""

import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import HIGH_BITS, word_at
from streamnb.model.jit import Bytes, inline
from streamnb.model.numba_internals import trailing_zeros

_ONES = uint64(0x0101010101010101)


@inline
def next_of(text: Bytes, at: int, one: int, other: int, below: int) -> int:
    """Where the first byte is that equals `one` or `other`, or is `below`. All three are ASCII."""
    while True:
        word = word_at(text, at, 8)
        marks = _marks(word ^ _ONES * uint64(one), 1) | _marks(word ^ _ONES * uint64(other), 1)
        marks |= _marks(word, below)
        if marks:
            return at + int(trailing_zeros(marks) >> 3)
        at += 8


@inline
def _marks(word: np.uint64, below: int) -> np.uint64:
    """The high bit of the first byte that is lower. Later bytes may be marked wrongly."""
    return word - _ONES * uint64(below) & ~word & HIGH_BITS
