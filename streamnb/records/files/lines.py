"""Bytes as lines of text, none of them over the size limit."""

import codecs
import io
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress

from streamnb.errors import InputError
from streamnb.records.files.errors import LineError

logger = logging.getLogger(__name__)

# Counted in characters, so that the limit is the same in every encoding.
MAX_ROW_SIZE = 4 * 1024 * 1024
MAX_ROW_SIZE_TEXT = "4 MiB"

_COMMON_ENCODINGS = ("utf-8", "cp1252", "utf-16", "latin-1")
_ENCODING_REMEDY = (
    "Name the file's encoding with --encoding: files from Windows are often cp1252 or utf-16."
)


def read_text(stream: io.BufferedReader, encoding: str, number: int = 1) -> Iterator[str]:
    """Yield each line as soon as it is complete, and one that is over the limit in pieces.

    Every kind of line end becomes a line feed. `number` is the first line's.
    """
    try:
        text = io.TextIOWrapper(stream, encoding=encoding)
    except LookupError:
        raise InputError(f'"{encoding}" is not a known encoding. {_ENCODING_REMEDY}') from None
    may_be_utf_8 = not codecs.lookup(encoding).name.startswith("utf")
    try:
        while piece := text.readline(MAX_ROW_SIZE + 1):
            if may_be_utf_8 and not piece.isascii():
                may_be_utf_8 = False
                _warn_if_utf_8(number, piece, encoding)
            yield first_line(piece) if number == 1 else piece
            number += piece[-1] == "\n"
    except UnicodeError as error:
        raise _undecodable(number, encoding, error) from None


def whole_lines(pieces: Iterator[str], left_out: Callable[[], int] = int) -> Iterator[str]:
    """`left_out` says how many of the file's lines so far are not among the pieces."""
    for number, line in enumerate(pieces, 1):
        if len(line) >= MAX_ROW_SIZE:
            raise too_long(number + left_out())
        yield line


def too_long(line: int) -> LineError:
    return LineError(
        line,
        f"the line is over the limit of {MAX_ROW_SIZE_TEXT}. Put each row on a line of its own, "
        "or shorten this one.",
    )


def _warn_if_utf_8(number: int, line: str, encoding: str) -> None:
    """A legacy encoding accepts almost any bytes, so a wrong --encoding would go unnoticed."""
    with suppress(UnicodeError):
        line.encode(encoding).decode()
        logger.warning(
            "Line %d looks like UTF-8, but is read as %s. If it is, add --encoding utf-8.",
            *(number, encoding),
        )


def first_line(line: str) -> str:
    if "\0" in line:
        raise LineError(1, f"NUL characters mean binary data or UTF-16. {_ENCODING_REMEDY}")
    # Some codecs, such as plain utf-8, leave the byte-order mark in the text.
    return line.removeprefix("\ufeff")


def _undecodable(number: int, encoding: str, error: UnicodeError) -> LineError:
    found = "the content"
    if isinstance(error, UnicodeDecodeError):
        # Text is decoded a block at a time, so the bad byte may be lines ahead of the reader.
        number += len((error.object[: error.start] + b".").splitlines()) - 1
        found = f"the byte 0x{error.object[error.start]:02x}"
    name = encoding.removesuffix("-sig")
    tried = codecs.lookup(encoding).name.removesuffix("-sig")
    *others, last = (each for each in _COMMON_ENCODINGS if codecs.lookup(each).name != tried)
    return LineError(
        number,
        f"{found} is not valid {name}. Name the file's encoding with --encoding, such as "
        f"{', '.join(others)} or {last}.",
    )
