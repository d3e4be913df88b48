"""Writes the numbers of a text as MessagePack."""

import math

import numba
import numpy as np
from numpy import uint64

from streamnb.model.input.writing import FLOAT, INTEGER, write_tagged
from streamnb.model.jit import Bytes, Ints, inline, subroutine

# In place of a position: the text is not plainly what was expected.
UNUSUAL = -1
NEWLINE, SPACE, PLUS, MINUS, POINT, ZERO, LETTER_E = b"\n +-.0e"
LOWER_CASE = 0x20  # The bit that makes an ASCII letter small.

# With no more digits, a float is one exact number divided by another, and so is rounded rightly.
_EXACT_DIGITS = 15
_POWERS_OF_TEN = np.array([float(10**power) for power in range(_EXACT_DIGITS)])
_INTEGER_DIGITS, _LONGEST_SPELLING = 18, 40
_strtod = numba.types.ExternalFunction("strtod", numba.float64(numba.uintp, numba.uintp))


@inline
def _read_digits(text: Bytes, at: int, number: int) -> tuple[int, int]:
    while ZERO <= text[uint64(at)] <= ZERO + 9:
        number, at = 10 * number + text[uint64(at)] - ZERO, at + 1
    return at, number


@subroutine
def write_number(
    text: Bytes, start: int, out: Bytes, to: int, pointer: Ints
) -> tuple[int, int, float]:
    """Write the number that JSON spells at `start`.

    Returns where its spelling ends or UNUSUAL, where the output ends, and its magnitude.
    `pointer` is scratch space.
    """
    is_negative = text[uint64(start)] == MINUS
    first = start + is_negative
    point, digits = _read_digits(text, first, 0)
    at, is_spelt = point, point == first + 1 or (point > first and text[uint64(first)] != ZERO)
    if text[uint64(at)] == POINT:
        at, digits = _read_digits(text, at + 1, digits)
        is_spelt &= at > point + 1
    is_exact = at - first <= _EXACT_DIGITS + 1
    if text[uint64(at)] | LOWER_CASE == LETTER_E:
        power = at + 1 + ((text[uint64(at + 1)] == PLUS) | (text[uint64(at + 1)] == MINUS))
        at, is_exact = _read_digits(text, power, 0)[0], False
        is_spelt &= at > power
    if not is_spelt or at - start > _LONGEST_SPELLING:
        return UNUSUAL, to, 0.0

    if at == point:
        if at - first > _INTEGER_DIGITS or (is_negative and digits == 0):
            return UNUSUAL, to, 0.0
        if digits < 0x80 and not is_negative:
            out[uint64(to)] = digits
            return at, to + 1, float(digits)
        return (
            at,
            write_tagged(out, to, INTEGER, -digits if is_negative else digits, 8),
            float(digits),
        )

    if is_exact:
        magnitude = digits / _POWERS_OF_TEN[at - point - 1]
    else:
        address = np.int64(text.ctypes.data)
        magnitude = _strtod(address + first, pointer.ctypes.data)
        # Under a locale with a decimal comma, it stops at the point.
        if pointer[0] != address + at or not math.isfinite(magnitude):
            return UNUSUAL, to, 0.0
    bits = np.float64(-magnitude if is_negative else magnitude).view(np.int64)
    return at, write_tagged(out, to, FLOAT, int(bits), 8), magnitude
