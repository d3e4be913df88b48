"""JSON Lines, and JSON documents that hold an array of objects or indented objects."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from streamnb.errors import InputError
from streamnb.records.files.errors import LineError, check_required, quoted
from streamnb.records.files.json_document import MAX_DEPTH, malformed, split_document, too_deep
from streamnb.records.files.lines import MAX_ROW_SIZE, too_long
from streamnb.records.files.options import FileOptions
from streamnb.records.json_text import parse_json

if TYPE_CHECKING:
    from streamnb.records.packing.blocks import Blocks

_DOCUMENT_START = re.compile(r"\s*(\{\s*$|\[\s*([{\]]|$))")


def read_json(
    first_line: str, pieces: Iterator[str], options: FileOptions, blocks: "Blocks | None" = None
) -> Iterator[tuple[int, Any]]:
    """Yield the rows in `pieces`, of which `first_line` is the first that is not blank.

    If the pieces come from `blocks`, runs of ordinary lines are packed straight from there.
    """
    is_document = _DOCUMENT_START.match(first_line)
    texts = split_document(pieces) if is_document else enumerate(pieces, 1)
    rows: Iterator[tuple[int, Any]] = (
        (line, row) for line, text in texts if not text.isspace() for row in _rows(line, text)
    )
    if blocks and not is_document:
        rows = _rows_and_runs(pieces, blocks)
    first = next(rows, None)
    if first is None:
        raise InputError("its array is empty. Check the export or command that made it.")
    check_required(*first, options.required, "field")
    yield first
    yield from rows


def _rows_and_runs(pieces: Iterator[str], blocks: "Blocks") -> Iterator[tuple[int, Any]]:
    from streamnb.records.packing.json_lines import json_packer

    pack = json_packer()
    for number, text in enumerate(pieces, 1):
        line = number + blocks.packed_lines()
        if not text.isspace() and (rows := _rows(line, text)):
            yield from ((line, row) for row in rows)
            if blocks.is_worth_trying():
                yield from blocks.runs(pack)


def _rows(line: int, text: str) -> list[dict[str, Any]]:
    """As on a topic, a list of objects is a row for each."""
    if len(text) >= MAX_ROW_SIZE:
        raise too_long(line)
    try:
        value = parse_json(text)
    except json.JSONDecodeError as error:
        raise malformed(line, error) from None
    except ValueError:
        raise LineError(line, "a number has thousands of digits. Put it in quotes.") from None
    except RecursionError:
        raise too_deep(line) from None
    if isinstance(value, dict):
        rows = [value]
    elif isinstance(value, list) and all(isinstance(each, dict) for each in value):
        rows = value
    else:
        raise LineError(
            line,
            f"{quoted(text.strip())} is not a JSON object. "
            'Write each row as {"name": value, ...}.',
        )
    # Counting brackets is cheap, and few rows have enough of them to need `_depth`.
    if text.count("{") + text.count("[") > MAX_DEPTH and any(_depth(r) > MAX_DEPTH for r in rows):
        raise too_deep(line)
    return rows


def _depth(row: dict[str, Any]) -> int:
    depth = 0
    level: list[Any] = [row]
    while level:
        depth += 1
        values = chain.from_iterable(v.values() if isinstance(v, dict) else v for v in level)
        level = [value for value in values if isinstance(value, dict | list)]
    return depth
