"""Tables as flat arrays with no hashes and no spare room: the form in which counts travel."""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from streamnb.model.jit import Bytes, Floats, Ints, inline, kernel
from streamnb.model.table import (
    CLASS,
    FULL,
    PADDING,
    Table,
    cells_of,
    find,
    find_cell,
    is_live,
    reserve_cells,
    room_for_cells,
    widen,
)
from streamnb.model.tables import Tables, add_to_field, add_to_value, grown_tables


class TableDump(NamedTuple):
    """Keys in order. The text and cells of each follow those of the one before."""

    groups: NDArray[np.uint32]
    text_lengths: NDArray[np.uint32]
    cell_counts: NDArray[np.uint32]
    text: Bytes  # Ends in PADDING.
    classes: NDArray[np.uint32]
    amounts: Floats  # By column, then by cell.


class Dump(NamedTuple):
    class_weights: Floats
    fields: TableDump
    values: TableDump  # Groups name fields by their place in `fields`.


def dump_tables(tables: Tables) -> Dump:
    fields, values = _dump_table(tables.fields), _dump_table(tables.values)
    is_kept = tables.fields.keys[: tables.fields.usage[0]["keys"]]["cell_count"] > 0
    if not is_kept.all():
        # Rounding can leave a trace of a count whose field is gone, so such fields stay too.
        is_kept[values.groups // 2] = True
        fields = _dump_table(tables.fields, is_kept)
        values.groups[:] = 2 * (np.cumsum(is_kept) - 1)[values.groups // 2] + values.groups % 2
    return Dump(tables.class_weights.copy(), fields, values)


def _dump_table(table: Table, is_kept: NDArray[np.bool_] | None = None) -> TableDump:
    usage = table.usage[0]
    keys = table.keys[: usage["keys"]]
    kept = np.flatnonzero(keys["cell_count"] > 0 if is_kept is None else is_kept)
    lengths = keys["text_length"][kept]
    dump = TableDump(
        keys["group"][kept],
        lengths,
        keys["cell_count"][kept].astype(np.uint32),
        np.zeros(int(lengths.sum()) + PADDING, np.uint8),
        np.empty(usage["live_cells"], np.uint32),
        np.empty((table.cells.shape[1] - 1, usage["live_cells"])),
    )
    _copy_out(table, kept, dump)
    return dump


@kernel
def _copy_out(table: Table, kept: Ints, dump: TableDump) -> None:
    written = cells = 0
    for key in kept:
        entry = table.keys[key]
        for byte in range(entry["text_length"]):
            dump.text[uint64(written + byte)] = table.text[uint64(entry["text_start"] + byte)]
        written += entry["text_length"]
        for cell in cells_of(table, key):
            dump.classes[cells] = table.cells[cell, CLASS]
            for column in range(len(dump.amounts)):
                dump.amounts[column, cells] = table.cells[cell, 1 + column]
            cells += 1


def add_dump(tables: Tables, dump: Dump, labels: Ints) -> Tables:
    """Add counts whose class n is `labels[n]` here. The tables given must not be used again."""
    tables.class_weights[labels] += dump.class_weights
    field_keys = np.empty(len(dump.fields.groups), np.int64)
    for table_dump, is_fields in (dump.fields, True), (dump.values, False):
        progress = np.zeros(3, np.int64)
        while not _add_keys(tables, table_dump, is_fields, labels, field_keys, progress):
            tables = grown_tables(tables)
    return tables


@inline
def _make_room(table: Table, key: int, dump: TableDump, cells: range, labels: Ints) -> bool:
    new = len(cells)
    if is_live(table, key):
        for cell in cells:
            new -= find_cell(table, key, labels[dump.classes[cell]]) >= 0
    room = room_for_cells(table, key, new)
    if not reserve_cells(table, room):
        return False
    if room:
        widen(table, key, room)
    return True


@kernel
def _add_keys(
    tables: Tables, dump: TableDump, is_fields: bool, labels: Ints, field_keys: Ints, progress: Ints
) -> bool:
    """Go on from `progress`, which is (key, text, cell). Returns False if the tables must grow."""
    table = tables.fields if is_fields else tables.values
    for place in range(progress[0], len(dump.groups)):
        group = 0
        if not is_fields:
            group = 2 * field_keys[dump.groups[place] // 2] + dump.groups[place] % 2
        length = dump.text_lengths[place] + 0
        cells = range(progress[2], progress[2] + dump.cell_counts[place])
        key = find(table, group, dump.text, progress[1], length, True)
        if key == FULL or not _make_room(table, key, dump, cells, labels):
            return False
        for cell in cells:
            label, added = labels[dump.classes[cell]], dump.amounts[:, cell]
            if is_fields:
                add_to_field(table, key, label, (added[0], added[1], added[2], added[3], added[4]))
            else:
                add_to_value(tables, key, label, added[0])
        if is_fields:
            field_keys[place] = key
        progress[0], progress[1], progress[2] = place + 1, progress[1] + length, cells.stop
    return True
