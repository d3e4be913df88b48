"""Detect a file's format, and hand it to that format's reader."""

import io
import re
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from streamnb.errors import InputError
from streamnb.records.files import compression
from streamnb.records.files.csv.rows import read_csv
from streamnb.records.files.errors import LineError
from streamnb.records.files.json_rows import read_json
from streamnb.records.files.lines import read_text
from streamnb.records.files.options import FileOptions
from streamnb.records.files.source import STANDARD_INPUT, open_bytes

_DEFAULTS = FileOptions()
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_TABLE_SUFFIXES = {".csv", ".tsv"}
_PARQUET_START = b"PAR1\x15"
_JSON_START = re.compile(r"\s*(\{|\[\s*([{\]]|$))")


def read_rows(
    path: str,
    options: FileOptions = _DEFAULTS,
    progress: Callable[[int], None] | None = None,
    packs: bool = False,
) -> Iterator[tuple[int, Any]]:
    """Yield each row of a CSV, JSON or Parquet file, with the line on which it starts.

    In Parquet that is the row's number. Memory use does not grow with the file. Nothing is opened
    until the first row is asked for.

    Args:
        path: The file, plain or compressed, or "-" for standard input.
        options: How to read it.
        progress: Called now and then with the bytes read so far, as they are on disk.
        packs: Whether rows on consecutive lines may come as one `EncodedRows`, in place of dicts.
            That loads kernels, and reads too far ahead for a live pipe.

    Raises:
        InputError: The file cannot be used. The message names it, the line and the remedy.
    """
    name = "standard input" if path == STANDARD_INPUT else path
    try:
        with open_bytes(path, progress) as stream:
            yield from _rows(stream, _suffix(path), options, packs)
    except LineError as error:
        raise InputError(f"{name}, {error}") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _rows(
    stream: io.BufferedReader, suffix: str, options: FileOptions, packs: bool
) -> Iterator[tuple[int, Any]]:
    if suffix == ".parquet" or stream.peek().startswith(_PARQUET_START):
        from streamnb.records.files.parquet import read_parquet

        return read_parquet(stream, options, packs)
    blocks = None
    if packs and options.encoding in ("utf-8", "utf-8-sig"):
        from streamnb.records.packing.blocks import Blocks

        blocks = Blocks(stream, options.encoding)
    first, pieces = _peek(blocks.lines() if blocks else read_text(stream, options.encoding))
    if suffix in _JSON_SUFFIXES or (suffix not in _TABLE_SUFFIXES and _JSON_START.match(first)):
        return read_json(first, pieces, _for_json(options), blocks)
    return read_csv(pieces, options, blocks)


def _for_json(options: FileOptions) -> FileOptions:
    """JSON has no header, so an unlabelled first row says nothing about the label's name."""
    optional = options.label_column if options.skips_unlabelled else None
    required = {name: flag for name, flag in options.required.items() if name != optional}
    return replace(options, required=required)


def _peek(lines: Iterator[str]) -> tuple[str, Iterator[str]]:
    """The first line that is not blank, and all the lines again."""
    for blanks, line in enumerate(lines):
        if line.strip():
            return line, chain(repeat("\n", blanks), [line], lines)
    raise InputError("it is empty. Check the export or command that made it.")


def _suffix(path: str) -> str:
    name = PurePath(path.lower())
    return (PurePath(name.stem) if name.suffix in compression.SUFFIXES else name).suffix
