"""Lines of text as records: lists of cells, each with the line on which it starts."""

import csv
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from streamnb.records.files.errors import LineError
from streamnb.records.files.lines import MAX_ROW_SIZE, MAX_ROW_SIZE_TEXT

Record = tuple[int, list[str]]

SPACE = " "
STRAY_QUOTE_REMEDY = "If quotes are part of the text, add --quote none."

_QUOTING_REMEDY = (
    f"{STRAY_QUOTE_REMEDY} If not, put the whole cell in quotes, and write each quote inside it "
    "twice."
)


class Dialect(NamedTuple):
    separator: str
    quote: str  # Or NO_QUOTE.


def split_records(
    lines: Iterable[str],
    dialect: Dialect,
    first_line: int = 1,
    strict: bool = True,
    left_out: Callable[[], int] = int,
) -> Iterator[Record]:
    """Yield every record that has a filled cell.

    Turn `strict` off only to inspect a sample, because a stray quote then swallows rows.
    `left_out` says how many of the file's lines so far are not among `lines`.
    """
    start, size, is_spaced = first_line, 0, dialect.separator == SPACE

    def bounded_lines() -> Iterator[str]:
        nonlocal size
        for line in lines:
            size += len(line)
            if strict and size > MAX_ROW_SIZE:
                raise LineError(
                    start,
                    f"the row is over the limit of {MAX_ROW_SIZE_TEXT}, probably because a quote "
                    f"is never closed. {_QUOTING_REMEDY}",
                )
            # The csv module skips spaces after a separator, but not tabs or those at a line's end.
            yield line.replace("\t", SPACE).strip() + "\n" if is_spaced else line

    # The csv module's own limit is process-wide, so only ever raise it, to beyond any sample.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_SIZE))
    reader = csv.reader(
        bounded_lines(),
        delimiter=dialect.separator,
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield start, cells
            start, size = first_line + reader.line_num + left_out(), 0
    except csv.Error:
        raise LineError(
            start, f"a quote is never closed, or text follows the closing quote. {_QUOTING_REMEDY}"
        ) from None
