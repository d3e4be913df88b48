"""A table's lines as typed rows."""

import operator
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from streamnb.records.files.csv.columns import make_converters
from streamnb.records.files.csv.header import column_names
from streamnb.records.files.csv.layout import find_layout
from streamnb.records.files.csv.quotes import (
    SINGLE_QUOTES_REMEDY,
    check_single_quotes,
    check_stray_quotes,
    has_single_quote,
)
from streamnb.records.files.csv.records import STRAY_QUOTE_REMEDY, Record, split_records
from streamnb.records.files.csv.values import ABSENT
from streamnb.records.files.errors import CellError, LineError
from streamnb.records.files.lines import MAX_ROW_SIZE, whole_lines
from streamnb.records.files.options import FileOptions

if TYPE_CHECKING:
    from streamnb.records.packing.blocks import Blocks

SAMPLE_ROWS = 1000


def read_csv(
    pieces: Iterator[str], options: FileOptions, blocks: "Blocks | None" = None
) -> Iterator[tuple[int, Any]]:
    """Yield each row, after a look at the first ones to find the layout and the types.

    If the pieces come from `blocks`, runs of ordinary rows are packed straight from there.
    """
    left_out = blocks.packed_lines if blocks else int
    lines = whole_lines(pieces, left_out)
    head = _head(lines)
    layout, unread = find_layout(head, options), iter(head)
    table = islice(chain(unread, lines), layout.first_line - 1, None)
    records = split_records(table, layout.dialect, layout.first_line, left_out=left_out)
    header = next(records)[1] if layout.has_header else []
    header = list(options.columns) or header
    names = column_names(layout.first_line, header, options)

    origin = "--columns names" if options.columns else f"the header on line {layout.first_line} has"
    if options.quote is None and layout.dialect.quote:
        records = check_stray_quotes(records, layout.dialect.separator, options)
    records = _fit_to_header(records, header, origin)
    sample = _sample(records)
    if not sample:
        raise LineError(
            layout.first_line,
            "there are no rows below the header. Check the export or command that made the file.",
        )
    if options.quote is None:
        check_single_quotes(names, sample, options)
    sampled_cells = [cells for _, cells in sample]
    converters = make_converters(names, sampled_cells, layout.dialect.separator, options)
    packer = None
    if blocks:
        from streamnb.records.packing.tables import TablePacker

        if TablePacker.suits(layout.dialect, len(names)):
            packer = TablePacker(blocks, layout.dialect, header, names, converters)

    for line, cells in chain(sample, records):
        try:
            values = list(map(operator.call, converters, cells))
        except CellError as error:
            raise LineError(line, str(error)) from None
        row = dict(zip(names, values, strict=True))
        if ABSENT in values:
            row = {name: value for name, value in row.items() if value != ABSENT}
        yield line, row
        # The packer goes on from the last line that was read, so none may be waiting here.
        if packer and line >= sample[-1][0] and not operator.length_hint(unread):
            yield from packer.runs_after(cells, values)


def _head(lines: Iterator[str]) -> list[str]:
    """The first lines, up to the sample's number of filled ones or the size of one row."""
    head, filled, size = [], 0, 0
    for line in lines:
        head.append(line)
        filled += not line.isspace()
        size += len(line)
        if filled > SAMPLE_ROWS or size > MAX_ROW_SIZE:
            break
    return head


def _sample(records: Iterator[Record]) -> list[Record]:
    sample, size = [], 0
    for line, cells in islice(records, SAMPLE_ROWS):
        sample.append((line, cells))
        size += len(cells) + sum(map(len, cells))
        if size > MAX_ROW_SIZE:
            break
    return sample


def _fit_to_header(records: Iterable[Record], header: list[str], origin: str) -> Iterator[Record]:
    """Yield records of the header's width. Only a trailing separator may make a difference."""
    width = len(header)
    first_width = 0
    for line, cells in records:
        first_width = first_width or len(cells)
        if len(cells) != width:
            surplus = cells[width:] or header[len(cells) :]
            # In one row alone, an empty surplus cell more likely means that cells have shifted.
            if any(map(str.strip, surplus)) or len(cells) > max(width, first_width):
                raise _ragged(line, cells, width, origin)
            cells = cells[:width] + [""] * (width - len(cells))
        if cells == header and width > 1:
            raise LineError(line, "the header is repeated, as in joined files. Delete this line.")
        yield line, cells


def _ragged(line: int, cells: list[str], width: int, origin: str) -> LineError:
    remedy = "Add the missing cells, even if empty, or delete lines that are not part of the table."
    if len(cells) > width:
        remedy = "Put quotes round each cell that contains the separator."
    if any("\n" in cell for cell in cells):
        remedy = f"A quote joins it to the next line. {STRAY_QUOTE_REMEDY}"
    elif has_single_quote(cells):
        remedy += f" {SINGLE_QUOTES_REMEDY}"
    else:
        remedy += " If the separator is another, name it with --separator, as in --separator space."
    found = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
    return LineError(line, f"the row has {found}, but {origin} {width}. {remedy}")
