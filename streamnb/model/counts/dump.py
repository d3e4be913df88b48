"""Tables as flat arrays, with no hashes and no spare room, for storing and merging."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from streamnb.model.counts.hash_table import (
    CLASS,
    FULL,
    PADDING,
    HashTable,
    cells_of,
    find,
    find_cell,
    is_live,
    reserve_cells,
    room_for_cells,
    widen,
)
from streamnb.model.counts.tables import (
    Tables,
    add_to_field,
    add_to_value,
    grown_tables,
    reserve_tallies,
    summed,
)
from streamnb.model.format.schema import FIELD_COLUMNS
from streamnb.model.jit import Bytes, Floats, Ints, inline, kernel, upkeep_kernel

Mask: TypeAlias = NDArray[np.bool_]

_SCALED_FIELD_COLUMNS = [place for place, name in enumerate(FIELD_COLUMNS) if name != "mean"]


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


class DumpKeys:
    """Random access to the keys of a dump."""

    def __init__(self, dump: TableDump, classes: int) -> None:
        self._dump, self._classes = dump, classes
        self._text_starts = np.concatenate([[0], np.cumsum(dump.text_lengths, dtype=np.int64)])
        self._cell_starts = np.concatenate([[0], np.cumsum(dump.cell_counts, dtype=np.int64)])
        self.of_cell = np.repeat(np.arange(len(dump.groups)), dump.cell_counts)

    def text(self, key: int) -> str:
        start, end = self._text_starts[key : key + 2]
        return self._dump.text[start:end].tobytes().decode(errors="replace")

    def amounts(self, key: int) -> Floats:
        """The key's amounts, with shape (columns, classes)."""
        cells = slice(*self._cell_starts[key : key + 2])
        amounts = np.zeros((len(self._dump.amounts), self._classes))
        amounts[:, self._dump.classes[cells]] = self._dump.amounts[:, cells]
        return amounts

    def totals(self) -> NDArray[Any]:
        """Each key's first amount, summed over the classes."""
        return np.bincount(self.of_cell, self._dump.amounts[0], len(self._dump.groups))


def dump_tables(
    tables: Tables, scale: float = 1.0, keys: Mask | None = None, fields: Mask | None = None
) -> Dump:
    """All the counts times `scale`, or only those of some value keys and fields."""
    has_counts = _cell_counts(tables.fields) > 0
    values = _dump_table(tables.values, _cell_counts(tables.values) > 0 if keys is None else keys)
    with_counts = has_counts if fields is None else has_counts & fields
    # A value needs the name of its field, even where the field's own counts stay behind.
    is_named = with_counts.copy()
    is_named[values.groups // 2] = True
    if not is_named.all():
        values.groups[:] = 2 * (np.cumsum(is_named) - 1)[values.groups // 2] + values.groups % 2
    dump = Dump(tables.class_weights * scale, _dump_table(tables.fields, is_named), values)
    if fields is not None:
        dump = dump._replace(
            fields=without_cells(
                dump.fields, np.repeat(~with_counts[is_named], dump.fields.cell_counts)
            )
        )
    if scale != 1.0:
        values.amounts[:] *= scale
        dump.fields.amounts[_SCALED_FIELD_COLUMNS] *= scale
    return dump


def is_shared(fields: HashTable) -> Mask:
    """Which keys of the fields' table are no tenant's own."""
    shared: Mask = fields.keys["group"][: fields.usage[0]["keys"]] == 0
    return shared


def scaled(dump: Dump, factor: float) -> Dump:
    amounts = dump.fields.amounts.copy()
    amounts[_SCALED_FIELD_COLUMNS] *= factor
    values = dump.values._replace(amounts=factor * dump.values.amounts)
    return Dump(factor * dump.class_weights, dump.fields._replace(amounts=amounts), values)


def without_cells(dump: TableDump, is_dropped: Mask) -> TableDump:
    """The same keys with fewer cells."""
    owners = np.repeat(np.arange(len(dump.groups)), dump.cell_counts)
    return dump._replace(
        cell_counts=np.bincount(owners[~is_dropped], minlength=len(dump.groups)).astype(np.uint32),
        classes=dump.classes[~is_dropped],
        amounts=np.ascontiguousarray(dump.amounts[:, ~is_dropped]),
    )


def _cell_counts(table: HashTable) -> NDArray[np.uint16]:
    counts: NDArray[np.uint16] = table.keys[: table.usage[0]["keys"]]["cell_count"]
    return counts


def _dump_table(table: HashTable, is_kept: Mask) -> TableDump:
    kept = np.flatnonzero(is_kept)
    lengths = table.keys["text_length"][kept]
    cell_counts = table.keys["cell_count"][kept].astype(np.uint32)
    cells = int(cell_counts.sum())
    dump = TableDump(
        table.keys["group"][kept],
        lengths,
        cell_counts,
        np.zeros(int(lengths.sum()) + PADDING, np.uint8),
        np.empty(cells, np.uint32),
        np.empty((table.cells.shape[1] - 1, cells)),
    )
    _copy_out(table, kept, dump)
    return dump


@upkeep_kernel
def _copy_out(table: HashTable, kept: Ints, dump: TableDump) -> None:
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


def add_dump(tables: Tables, dump: Dump, class_indexes: Ints, factor: float = 1.0) -> Tables:
    """Add `factor` times the dump, whose class n is `class_indexes[n]` in the tables.

    No count goes below zero. The tables given must not be used again.
    """
    scale = float(tables.state[0]["scale"])
    _add_classes(tables.class_weights, class_indexes, factor * dump.class_weights, scale)
    field_keys = np.empty(len(dump.fields.groups), np.int64)
    for table_dump, is_fields in (dump.fields, True), (dump.values, False):
        progress = np.zeros(3, np.int64)
        while not _add_keys(
            tables, table_dump, is_fields, class_indexes, factor, field_keys, progress
        ):
            tables = grown_tables(tables)
    return tables


@kernel
def _add_classes(weights: Floats, class_indexes: Ints, amounts: Floats, scale: float) -> None:
    for place, class_index in enumerate(class_indexes):
        weights[class_index] = summed(weights[class_index], amounts[place], scale)


@inline
def _make_room(
    table: HashTable, key: int, dump: TableDump, cells: range, class_indexes: Ints
) -> bool:
    new = len(cells)
    if is_live(table, key):
        for cell in cells:
            new -= find_cell(table, key, class_indexes[dump.classes[cell]]) >= 0
    room = room_for_cells(table, key, new)
    if not reserve_cells(table, room):
        return False
    if room:
        widen(table, key, room)
    return True


@upkeep_kernel
def _add_keys(
    tables: Tables,
    dump: TableDump,
    is_fields: bool,
    class_indexes: Ints,
    factor: float,
    field_keys: Ints,
    progress: Ints,
) -> bool:
    """Add keys from `progress` on, which is (key, byte, cell). False if the tables must grow."""
    table = tables.fields if is_fields else tables.values
    for place in range(progress[0], len(dump.groups)):
        group = dump.groups[place] + 0
        if not is_fields:
            group = 2 * field_keys[dump.groups[place] // 2] + dump.groups[place] % 2
        length = dump.text_lengths[place] + 0
        cells = range(progress[2], progress[2] + dump.cell_counts[place])
        if len(cells) or is_fields:
            key = find(table, group, dump.text, progress[1], length, True)
            if key == FULL or not _make_room(table, key, dump, cells, class_indexes):
                return False
            if not reserve_tallies(tables, len(cells)):
                return False
            for cell in cells:
                _add_cell(
                    tables,
                    is_fields,
                    key,
                    class_indexes[dump.classes[cell]],
                    dump.amounts[:, cell],
                    factor,
                )
            if is_fields:
                field_keys[place] = key
        progress[0], progress[1], progress[2] = place + 1, progress[1] + length, cells.stop
    return True


@inline
def _add_cell(
    tables: Tables, is_fields: bool, key: int, class_index: int, cell: Floats, factor: float
) -> None:
    if is_fields:
        amounts = factor * cell[0], factor * cell[1], factor * cell[2], cell[3], factor * cell[4]
        add_to_field(tables, key, class_index, amounts)
    else:
        add_to_value(tables, key, class_index, factor * cell[0])
