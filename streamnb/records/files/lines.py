"""Bytes as lines of text, none of them over the size limit."""

import gzip
import io
import zlib
from collections.abc import Iterator

from streamnb.errors import InputError
from streamnb.records.files.problems import LineError

# Counted in characters, so that the limit is the same in every encoding.
MAX_ROW_SIZE = 4 * 1024 * 1024
MAX_ROW_SIZE_TEXT = "4 MiB"

_ENCODING_REMEDY = (
    "Name the file's encoding with --encoding: files from Windows are often cp1252 or utf-16."
)


def read_lines(stream: io.BufferedReader | gzip.GzipFile, encoding: str) -> Iterator[str]:
    """Yield each line as soon as it is complete. Every kind of line end becomes a line feed."""
    try:
        text = io.TextIOWrapper(stream, encoding=encoding)
    except LookupError:
        raise InputError(f'"{encoding}" is not a known encoding. {_ENCODING_REMEDY}') from None
    number = 1
    try:
        while line := text.readline(MAX_ROW_SIZE + 1):
            if len(line) > MAX_ROW_SIZE:
                raise LineError(
                    number,
                    f"the line is over the limit of {MAX_ROW_SIZE_TEXT}. Put each row on a line "
                    "of its own (for a JSON array: jq -c '.[]'), or shorten this one.",
                )
            yield _first_line(line) if number == 1 else line
            number += 1
    except UnicodeError as error:
        raise _undecodable(number, encoding, error) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise LineError(
            number, "the gzip data is cut off or damaged. Copy or download the file again."
        ) from None


def _first_line(line: str) -> str:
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
    return LineError(number, f"{found} is not valid {name}. {_ENCODING_REMEDY}")
