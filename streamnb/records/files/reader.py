"""Tell a file's format, and hand it to that format's reader."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from pathlib import PurePath
from typing import Any

from streamnb.errors import InputError
from streamnb.records.files.json_rows import read_json
from streamnb.records.files.lines import read_lines
from streamnb.records.files.options import FileOptions
from streamnb.records.files.problems import LineError
from streamnb.records.files.source import STANDARD_INPUT, open_bytes
from streamnb.records.files.table.rows import read_table

_DEFAULTS = FileOptions()
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_TABLE_SUFFIXES = {".csv", ".tsv"}
_JSON_START = re.compile(r"\s*(\{|\[\s*([{\]]|$))")


def read_rows(
    path: str, options: FileOptions = _DEFAULTS, progress: Callable[[int], None] | None = None
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each row of a CSV or JSON file, with the line on which it starts.

    Memory use does not grow with the file. Nothing is opened until the first row is asked for.

    Args:
        path: The file, plain or gzipped, or "-" for standard input.
        options: How to read it.
        progress: Called now and then with the bytes read so far, as they are on disk.

    Raises:
        InputError: The file cannot be used. The message names it, the line and the remedy.
    """
    name = "standard input" if path == STANDARD_INPUT else path
    try:
        with open_bytes(path, progress) as stream:
            first, lines = _peek(read_lines(stream, options.encoding))
            if _is_json(path, first):
                yield from read_json(first, lines, options)
            else:
                yield from read_table(lines, options)
    except LineError as error:
        raise InputError(f"{name}, {error}") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _peek(lines: Iterator[str]) -> tuple[str, Iterator[str]]:
    """The first line that is not blank, and all the lines again."""
    for blanks, line in enumerate(lines):
        if line.strip():
            return line, chain(repeat("\n", blanks), [line], lines)
    raise InputError("it is empty. Check the export or command that made it.")


def _is_json(path: str, first_line: str) -> bool:
    suffix = PurePath(path.lower().removesuffix(".gz")).suffix
    if suffix in _JSON_SUFFIXES | _TABLE_SUFFIXES:
        return suffix in _JSON_SUFFIXES
    return _JSON_START.match(first_line) is not None
