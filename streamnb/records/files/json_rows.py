"""JSON Lines, and small JSON documents that hold an array of objects or one object."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from streamnb.errors import InputError
from streamnb.records.files.lines import MAX_ROW_SIZE, MAX_ROW_SIZE_TEXT
from streamnb.records.files.options import FileOptions
from streamnb.records.files.problems import LineError, check_required, quoted

MAX_DEPTH = 64

_DOCUMENT_START = re.compile(r"\s*(\{\s*$|\[\s*([{\]]|$))")
_ERROR_POSITION = re.compile(r" \(byte (\d+)\)")
_decode = msgspec.json.Decoder().decode


def read_json(
    first_line: str, lines: Iterator[str], options: FileOptions
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the rows in `lines`, of which `first_line` is the first that is not blank."""
    texts = _split_document(lines) if _DOCUMENT_START.match(first_line) else enumerate(lines, 1)
    rows = ((line, _parse_row(line, text)) for line, text in texts if text.strip())
    first = next(rows, None)
    if first is None:
        raise InputError("its array is empty. Check the export or command that made it.")
    check_required(*first, options.required, "field")
    yield first
    yield from rows


def _parse_row(line: int, text: str) -> dict[str, Any]:
    try:
        row = _decode(text)
    except msgspec.DecodeError as error:
        raise _malformed(line, text, error) from None
    except RecursionError:
        raise _too_deep(line) from None
    if not isinstance(row, dict):
        raise LineError(
            line,
            f"{quoted(text.strip())} is not a JSON object. "
            'Write each row as {"name": value, ...}.',
        )
    # Counting brackets spares nearly every row the walk.
    if text.count("{") + text.count("[") > MAX_DEPTH and _depth(row) > MAX_DEPTH:
        raise _too_deep(line)
    return row


def _split_document(lines: Iterator[str]) -> Iterator[tuple[int, str]]:
    """Yield the text of each row in a document, with the line on which it starts."""
    document = _read_document(lines)
    start = len(document) - len(document.lstrip())
    try:
        rows = msgspec.json.decode(
            document, type=list[msgspec.Raw] if document[start] == "[" else msgspec.Raw
        )
    except msgspec.DecodeError as error:
        raise _malformed(1, document, error) from None
    except RecursionError:
        raise _too_deep(1) from None
    line, counted, end = 1, 0, start
    for row in rows if isinstance(rows, list) else [rows]:
        text = bytes(row).decode()
        start = document.index(text, end)
        line += document.count("\n", counted, start)
        counted, end = start, start + len(text)
        yield line, text


def _read_document(lines: Iterator[str]) -> str:
    parts, size = [], 0
    for number, line in enumerate(lines, 1):
        parts.append(line)
        size += len(line)
        if size > MAX_ROW_SIZE:
            raise LineError(
                number,
                f"a JSON document is read whole, and this one is over the limit of "
                f"{MAX_ROW_SIZE_TEXT}. Convert it to JSON Lines: jq -c '.[]'",
            )
    return "".join(parts)


def _depth(row: dict[str, Any]) -> int:
    depth = 0
    level: list[Any] = [row]
    while level:
        depth += 1
        values = chain.from_iterable(v.values() if isinstance(v, dict) else v for v in level)
        level = [value for value in values if isinstance(value, dict | list)]
    return depth


def _too_deep(line: int) -> LineError:
    return LineError(line, f"the JSON is nested over {MAX_DEPTH} levels deep. Flatten it.")


def _malformed(line: int, text: str, error: msgspec.DecodeError) -> LineError:
    """The error for `text`, which starts at `line` and may run over several."""
    data = text.rstrip().encode()
    position = _ERROR_POSITION.search(str(error))
    offset = int(position[1]) if position else len(data)
    near = data[max(0, offset - 20) : offset + 20].decode(errors="ignore").strip()
    reason = _ERROR_POSITION.sub("", str(error)).removeprefix("JSON is malformed: ")
    remedy = (
        "JSON has no NaN or Infinity: write null."
        if "NaN" in near or "Infinity" in near
        else "Correct it, and write one whole object on each line."
    )
    return LineError(
        line + data.count(b"\n", 0, offset),
        f"this is not valid JSON ({reason.lower()}) near {quoted(near)}. {remedy}",
    )
