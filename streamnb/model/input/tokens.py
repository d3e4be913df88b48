"""Splits UTF-8 text into tokens. A change to them needs a new entry in the schema's TOKENIZERS."""

import unicodedata
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from streamnb.model.counts.hash_table import HIGH_BITS, word_at
from streamnb.model.jit import Bytes, Ints, inline, subroutine

# For each code point: its role in the top byte, then the flag NEEDS_FOLDING, and its lower case.
Characters: TypeAlias = NDArray[np.uint32]
SPACE, PUNCTUATION, LETTER, ACCENT, CJK = range(5)
ROLE_SHIFT, NEEDS_FOLDING = 24, 1 << 23

_CJK_RANGES = ((0x3040, 0x30FF), (0x3400, 0x9FFF), (0xAC00, 0xD7AF), (0xF900, 0xFAFF))
_TABLE_SIZE = 0x20000  # The two planes above this hold only ideographs.
# `ord` in a kernel would compile Numba's strings.
_ZERO, _NINE, _E, _MINUS, _COLON, _SLASH = b"09e-:/"


@cache
def character_table() -> Characters:
    """Tokenizer 1's table. `folding` makes tokenizer 2's from it."""
    codes = np.arange(_TABLE_SIZE, dtype=np.uint32)
    text = codes.view("U1")
    roles = np.full(_TABLE_SIZE, PUNCTUATION, np.uint32)
    roles[np.strings.isspace(text)] = SPACE
    roles[np.strings.isalnum(text) | (text == "_")] = LETTER
    for first, last in _CJK_RANGES:
        roles[(codes >= first) & (codes <= last) & (roles == LETTER)] = CJK
    others = np.flatnonzero(roles == PUNCTUATION).tolist()
    roles[[code for code in others if unicodedata.category(chr(code))[0] == "M"]] = ACCENT
    lower = codes.copy()
    cased = np.flatnonzero(np.strings.isupper(text) | np.strings.istitle(text)).tolist()
    lower[cased] = [ord(chr(code).lower()[0]) for code in cased]
    lower[[ord("Σ"), ord("İ")]] |= NEEDS_FOLDING  # No table can give their lower case.
    return (roles << ROLE_SHIFT | lower).astype(np.uint32)


@inline
def _entry_at(characters: Characters, text: Bytes, at: int) -> tuple[int, int]:
    code = int(text[uint64(at)]) + 0
    length = 1
    if code >= 0x80:
        length = 2 if code < 0xE0 else 3 if code < 0xF0 else 4
        code &= 0x7F >> length
        for byte in range(1, length):
            code = code << 6 | text[uint64(at + byte)] & 0x3F
        if code >= _TABLE_SIZE:
            role = CJK if code < 0x40000 else PUNCTUATION
            return role << ROLE_SHIFT | NEEDS_FOLDING | code, at + length
    return characters[uint64(code)] + 0, at + length


@inline
def read_character(characters: Characters, text: Bytes, at: int) -> tuple[int, int, int]:
    """The role and lower case of the character at `at`, and where the next one starts."""
    entry, after = _entry_at(characters, text, at)
    return entry >> ROLE_SHIFT, entry & (NEEDS_FOLDING - 1), after


@inline
def needs_folding(characters: Characters, text: Bytes, start: int, end: int) -> bool:
    """Whether Python must fold the text first, since the table cannot."""
    while start < end and not word_at(text, start, end - start) & HIGH_BITS:
        start += 8
    while start < end:
        entry, start = _entry_at(characters, text, start)
        if entry & NEEDS_FOLDING:
            return True
    return False


@inline
def may_be_number(characters: Characters, text: Bytes, start: int, end: int) -> bool:
    """True for all that `number_in` reads, and for little else."""
    has_digit, last = False, 0
    while start < end:
        role, code, start = read_character(characters, text, start)
        is_digit = _ZERO <= code <= _NINE
        is_other_letter = role >= LETTER and not is_digit and not (code == _E and has_digit)
        is_in_date = code == _MINUS and has_digit and last != _E
        if is_other_letter or is_in_date or code == _COLON or code == _SLASH:  # noqa: SIM109
            return False
        has_digit, last = has_digit or is_digit, code
    return has_digit


@inline
def write_character(out: Bytes, at: int, code: int) -> int:
    if code < 0x80:
        out[uint64(at)] = code
        return at + 1
    length = 2 if code < 0x800 else 3 if code < 0x10000 else 4
    for byte in range(length - 1, 0, -1):
        out[uint64(at + byte)] = 0x80 | code & 0x3F
        code >>= 6
    out[uint64(at)] = (0xF00 >> length) & 0xFF | code
    return at + length


@inline
def lower_whole(
    characters: Characters, text: Bytes, start: int, end: int, out: Bytes
) -> tuple[int, bool]:
    """Write the value in lower case. Return its length, and whether it has punctuation.

    The length is -1 if it has spaces or CJK.
    """
    written, has_punctuation = 0, False
    while start < end:
        role, lower, start = read_character(characters, text, start)
        if role == SPACE or role == CJK:  # noqa: SIM109
            return -1, False
        written = write_character(out, written, lower)
        has_punctuation |= role == PUNCTUATION
    return written, has_punctuation


@subroutine
def append_words(characters: Characters, out: Bytes, ends: Ints) -> int:
    """Follow the one token in `out` by the words between its punctuation. Return the new count."""
    at, end, count = 0, ends[1], 1
    written = end + 1
    while at < end:
        role, lower, at = read_character(characters, out, at)
        if role != PUNCTUATION:
            written = write_character(out, written, lower)
        if (role == PUNCTUATION or at == end) and written > ends[uint64(count)] + 1:
            count += 1
            ends[uint64(count)] = written
            written += 1
    return count


@subroutine
def tokenise(
    characters: Characters, text: Bytes, start: int, end: int, robust: bool, out: Bytes, ends: Ints
) -> int:
    """Write lower-cased tokens to `out` and where each ends to `ends[1:]`; return their number.

    Textbook tokens are `\\w\\w+`. Robust tokens are words, single CJK characters and punctuation
    marks. One space follows each, so an adjacent pair is a slice of `out` too.
    """
    shortest = 1 if robust else 2
    ends[0] = -1
    count = written = letters = 0
    while start <= end:
        while start < end and characters[text[uint64(start)] & 0x7F] >> ROLE_SHIFT == LETTER:
            if text[uint64(start)] >= 0x80:
                break
            out[uint64(written)] = characters[text[uint64(start)]] & 0x7F
            start, written, letters = start + 1, written + 1, letters + 1
        role, lower, after = SPACE, 0, end + 1
        if start < end:
            role, lower, after = read_character(characters, text, start)
        start = after
        # An accent never starts a word: the one that ends many emoji would join the next.
        if role == LETTER or (role == ACCENT and letters > 0 if robust else role == CJK):
            written = write_character(out, written, lower)
            letters += 1
            continue
        if letters >= shortest:
            count += 1
            ends[uint64(count)] = written
            out[uint64(written)] = 0x20
        written, letters = ends[uint64(count)] + 1, 0
        if robust and role != SPACE:
            written = write_character(out, written, lower)
            count += 1
            ends[uint64(count)] = written
            out[uint64(written)] = 0x20
            written += 1
    return count
