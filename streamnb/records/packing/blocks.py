"""A UTF-8 file in blocks, from which a reader and a kernel take lines in turn."""

import io
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from streamnb.model.counts.hash_table import PADDING
from streamnb.model.input.encoded_rows import EncodedRows
from streamnb.model.jit import Bytes, Ints
from streamnb.model.numba_references import by_reference
from streamnb.records.files.lines import MAX_ROW_SIZE, first_line, read_text

BLOCK_BYTES = 512 * 1024

_LONGEST_LINE = MAX_ROW_SIZE // 2
_MOST_ROWS = 1 << 14
# A call to a kernel costs as much as reading this many rows in Python.
_ROWS_WORTH_A_CALL = 4
_LONGEST_WAIT = 256


@by_reference
class Block(NamedTuple):
    text: Bytes  # Valid UTF-8 with no carriage returns, and then PADDING.
    start: int  # Where the next line starts.
    stop: int  # Where the last line feed ends.
    line: int  # The number of the next line.
    out: Bytes  # Output: a map for each line. It is over twice as long as `text`.
    bounds: Ints  # Output: where each map ends, after a 0.
    pointer: Ints  # Scratch space for `write_number`.


# Packs lines until one is unusual. It returns how many, and where the next one starts.
Pack = Callable[[Block], tuple[int, int]]


class Blocks:
    def __init__(self, stream: io.BufferedReader, encoding: str) -> None:
        self._stream, self._encoding = stream, encoding
        self._text, self._at, self._size, self._stop = bytearray(), 0, 0, 0
        self._line = 1
        self._packed_lines = 0
        self._unread: bytes | None = None  # The block from which on `read_text` has the file.
        self._misses = self._wait = 0
        self._out, self._bounds = np.empty(0, np.uint8), np.zeros(_MOST_ROWS + 1, np.int64)

    def packed_lines(self) -> int:
        """How many lines `runs` has taken, which `lines` has therefore left out."""
        return self._packed_lines

    def lines(self) -> Iterator[str]:
        """What `read_text` gives."""
        while self._has_text():
            start, self._at = self._at, self._text.find(b"\n", self._at) + 1 or self._size
            line, self._line = self._text[start : self._at], self._line + 1
            yield first_line(line.decode(self._encoding)) if self._line == 2 else line.decode()
        if self._unread:
            rest: Any = io.BufferedReader(_Prefixed(self._unread, self._stream))
            yield from read_text(rest, self._encoding if self._line == 1 else "utf-8", self._line)

    def is_worth_trying(self) -> bool:
        """Ask after each row. Where most lines are unusual, it says yes ever more rarely."""
        self._wait -= 1
        return self._wait < 0 and self._unread is None

    def runs(self, pack: Pack) -> Iterator[tuple[int, EncodedRows]]:
        """The rows up to the next unusual line, in runs, each with the number of its first line."""
        before = self._packed_lines
        while self._has_text():
            text, line = np.frombuffer(self._text, np.uint8), self._line
            outputs = self._out, self._bounds, np.zeros(1, np.int64)
            count, self._at = pack(Block(text, self._at, self._stop, line, *outputs))
            if not count:
                break
            self._line, self._packed_lines = line + count, self._packed_lines + count
            bounds = self._bounds[: count + 1].copy()
            yield line, EncodedRows(self._out[: bounds[-1]].tobytes(), bounds)
        self._misses = self._misses + 1 if self._packed_lines - before < _ROWS_WORTH_A_CALL else 0
        self._wait = min(self._misses // _ROWS_WORTH_A_CALL, _LONGEST_WAIT)

    def _has_text(self) -> bool:
        if self._at == self._size and self._unread is None:
            self._read_block()
        return self._at < self._size

    def _read_block(self) -> None:
        head, tail = self._stream.read(BLOCK_BYTES), self._stream.readline(_LONGEST_LINE)
        text = bytearray().join([head, tail, bytes(PADDING)])
        if not head or len(tail) == _LONGEST_LINE or not is_utf_8(text):
            self._unread = head + tail
            return
        if b"\r" in text:
            text = _with_line_feeds(text)
        self._text, self._at, self._size = text, 0, len(text) - PADDING
        self._stop = text.rfind(b"\n") + 1
        if len(self._out) < 4 * len(text):
            self._out = np.empty(5 * len(text), np.uint8)


def _with_line_feeds(text: bytearray) -> bytearray:
    """Searching for the two bytes of CR LF would take as long as parsing the lines."""
    codes = np.frombuffer(text, np.uint8)
    returns = np.flatnonzero(codes == ord("\r"))
    codes[returns[codes[returns + 1] != ord("\n")]] = ord("\n")
    return text.replace(b"\r", b"")


def is_utf_8(text: bytearray) -> bool:
    try:
        return text.isascii() or bool(text.decode())
    except UnicodeDecodeError:
        return False


class _Prefixed(io.RawIOBase):
    """A stream, with what was already read from it put back."""

    def __init__(self, prefix: bytes, stream: io.BufferedReader) -> None:
        self._prefix, self._stream = io.BytesIO(prefix), stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._prefix.readinto(buffer) or self._stream.readinto1(buffer)
