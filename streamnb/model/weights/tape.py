"""A tape holds what the counts said of each row, so that its weights can be learnt later.

A row is played back into a workspace, and into stand-in tables that have only that row's counts.
The formulas then give what they would have given at the time, to the last bit.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from streamnb.model.counts.hash_table import CLASS, HashTable, cells_of
from streamnb.model.counts.tables import COUNT, TOKEN_TOTAL, Tables, empty_tables
from streamnb.model.counts.workspace import EVIDENCE, WEIGHTED_TERMS, Workspace
from streamnb.model.formulas.weighted import add_evidence, begin_evidence
from streamnb.model.jit import Floats, Structs, inline, subroutine
from streamnb.model.numba_references import by_reference
from streamnb.model.weights.patterns import MOST_GRAMS, TILES, Weights
from streamnb.model.weights.table import prefetch_run

# A tape is full after this many entries, so that it is still in the cache when it is played. The
# rest of its room is for the row that fills it.
_FULL, _ROOM = 1 << 16, 1 << 20
_MOST_ROWS = 1024
_COUNTERS = "known", "known_tokens", "tiles", "grams"
_ROW = np.dtype(
    [
        *((name, "i8") for name in ("class", "examples", "features", *_COUNTERS)),
        *((name, "f8") for name in ("weight", "clock", "wanted_clock", "scale")),
        *((name, "i8") for name in ("first_number", "first_amount")),
    ]
)
_USAGE = np.dtype([(name, "i8") for name in ("rows", "numbers", "amounts")])


@by_reference
class Tape(NamedTuple):
    rows: Structs
    numbers: NDArray[np.int32]
    amounts: Floats
    usage: Structs  # One element.


def empty_tape() -> Tape:
    rows, usage = np.empty(_MOST_ROWS, _ROW), np.zeros(1, _USAGE)
    return Tape(rows, np.empty(_ROOM, np.int32), np.empty(_ROOM), usage)


def fits_on_tape(row_bytes: int, classes: int) -> bool:
    """A byte brings at most two keys or half a feature, each with a cell for every class."""
    return 3 * (row_bytes + 1) * (classes + 2) + TILES + MOST_GRAMS < _ROOM - _FULL


def stand_in_tables() -> Tables:
    """Memory is taken only as far as a row reaches."""

    def roomy(table: HashTable) -> HashTable:
        keys, cells = np.empty(_ROOM, table.keys.dtype), np.empty((_ROOM, table.cells.shape[1]))
        return table._replace(keys=keys, cells=cells)

    tables = empty_tables()
    return tables._replace(fields=roomy(tables.fields), values=roomy(tables.values))


@inline
def is_full(tape: Tape) -> bool:
    usage = tape.usage[0]
    return bool(usage["rows"] == _MOST_ROWS or max(usage["numbers"], usage["amounts"]) >= _FULL)


@subroutine
def record(
    tape: Tape,
    tables: Tables,
    weights: Weights,
    work: Workspace,
    feature_count: int,
    example: tuple[int, float, int],
) -> None:
    """Append a row after `describe_row`, with its class, its weight and the examples before it."""
    usage, state, counted = tape.usage[0], tables.state[0], weights.patterns.row[0]
    numbers, amounts, classes = tape.numbers, tape.amounts, len(tables.class_weights)
    row, n, a = tape.rows[usage["rows"]], usage["numbers"], usage["amounts"]
    row["class"], row["weight"], row["examples"] = example
    row["first_number"], row["first_amount"], row["features"] = n, a, 0
    row["clock"], row["wanted_clock"] = state["clock"], state["wanted_clock"]
    row["scale"], row["tiles"], row["grams"] = state["scale"], counted["tiles"], counted["grams"]
    row["known"], row["known_tokens"] = counted["known"], counted["known_tokens"]
    a = _copy(tables.class_weights, 0, classes, amounts, a)
    for place in range(feature_count):
        feature = work.features[place]
        if not feature["known"]:
            continue
        row["features"] += 1
        keys = 0 if feature["is_number"] else feature["last"] - feature["first"]
        numbers[uint64(n)], numbers[uint64(n + 1)] = feature["id"], feature["id"] >> uint64(32)
        numbers[uint64(n + 2)], n = keys, n + 3
        a = _copy(work.terms[WEIGHTED_TERMS + place], 0, classes, amounts, a)
        if keys:
            n, a = _record_cells(tables.fields, feature["field"], TOKEN_TOTAL, tape, n, a)
        for token in range(feature["first"], feature["first"] + keys):
            numbers[uint64(n)] = work.hashes[uint64(token)]
            n, a = _record_cells(tables.values, work.keys[uint64(token)], COUNT, tape, n + 1, a)
    patterns = row["tiles"] + row["grams"]
    for place in range(patterns):
        numbers[uint64(n + place)] = weights.patterns.found[uint64(place)]["slot"]
    usage["rows"], usage["numbers"], usage["amounts"] = usage["rows"] + 1, n + patterns, a


@subroutine
def play(tape: Tape, number: int, tables: Tables, weights: Weights, work: Workspace) -> None:
    """Leave all as `describe_row` did, but for the features that gave no evidence."""
    row, state, counted = tape.rows[number], tables.state[0], weights.patterns.row[0]
    numbers, amounts, classes = tape.numbers, tape.amounts, len(tables.class_weights)
    state["clock"], state["wanted_clock"] = row["clock"], row["wanted_clock"]
    state["scale"], counted["tiles"], counted["grams"] = row["scale"], row["tiles"], row["grams"]
    counted["known"], counted["known_tokens"] = row["known"], row["known_tokens"]
    _copy(amounts, row["first_amount"], classes, tables.class_weights, 0)
    n, a = row["first_number"], row["first_amount"] + classes
    end = field_cells = value_cells = 0
    begin_evidence(work, classes)
    for place in range(row["features"]):
        feature, keys = work.features[place], numbers[uint64(n + 2)] + 0
        low, high = np.uint32(numbers[uint64(n)]), np.uint32(numbers[uint64(n + 1)])
        feature["id"], feature["field"] = uint64(high) << uint64(32) | uint64(low), place
        feature["known"], feature["is_own"], feature["is_number"] = 1, 0, keys == 0
        feature["first"], feature["last"] = end, end + keys
        _copy(amounts, a, classes, work.per_class[EVIDENCE], 0)
        add_evidence(weights.table, work, place, classes)
        n, a = n + 3, a + classes
        if keys:
            cells = _play_cells(tape, n, a, tables.fields, place, TOKEN_TOTAL, field_cells)
            n, a, field_cells = n + 1 + cells, a + cells, field_cells + cells
        for key in range(end, end + keys):
            work.keys[uint64(key)], work.hashes[uint64(key)] = key, numbers[uint64(n)]
            prefetch_run(weights.table, numbers[uint64(n)] + 0)
            cells = _play_cells(tape, n + 1, a, tables.values, key, COUNT, value_cells)
            n, a, value_cells = n + 2 + cells, a + cells, value_cells + cells
        end += keys
    for place in range(row["tiles"] + row["grams"]):
        weights.patterns.found[uint64(place)]["slot"] = numbers[uint64(n + place)]


@inline
def _copy(source: Floats, start: int, count: int, target: Floats, to: int) -> int:
    for done in range(count):
        target[uint64(to + done)] = source[uint64(start + done)]
    return to + count


@inline
def _record_cells(
    table: HashTable, key: int, column: int, tape: Tape, n: int, a: int
) -> tuple[int, int]:
    """How many cells the key has, and the class and one column of each."""
    tape.numbers[uint64(n)] = table.keys[uint64(key)]["cell_count"]
    for cell in cells_of(table, key):
        tape.numbers[uint64(n + 1)] = table.cells[uint64(cell), CLASS]
        tape.amounts[uint64(a)] = table.cells[uint64(cell), column]
        n, a = n + 1, a + 1
    return n + 1, a


@inline
def _play_cells(
    tape: Tape, n: int, a: int, table: HashTable, key: int, column: int, first: int
) -> int:
    entry, cells = table.keys[uint64(key)], tape.numbers[uint64(n)] + 0
    entry["first_cell"], entry["cell_count"] = first, cells
    for done in range(cells):
        table.cells[uint64(first + done), CLASS] = tape.numbers[uint64(n + 1 + done)]
        table.cells[uint64(first + done), column] = tape.amounts[uint64(a + done)]
    return int(cells)
