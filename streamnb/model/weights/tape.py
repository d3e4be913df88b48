"""A tape holds what the counts said of each row, so that its weights can be learnt later.

Its two tables stand in for the model's. They have a new key for each field and token of each row,
with the counts of that moment. So the formulas give what they would have then, to the last bit.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from streamnb.model.counts.hash_table import CLASS, HashTable, empty_table
from streamnb.model.counts.tables import COUNT, TOKEN_TOTAL, Tables
from streamnb.model.counts.workspace import EVIDENCE, WEIGHTED_TERMS, Workspace
from streamnb.model.formulas.weighted import add_evidence, begin_evidence
from streamnb.model.jit import Floats, Structs, inline, subroutine
from streamnb.model.numba_references import by_reference
from streamnb.model.weights.patterns import MOST_GRAMS, TILES, Weights
from streamnb.model.weights.table import prefetch_run

# A tape is full once an array has this many entries, so that it is played from the cache.
_FULL, _MOST_ROWS = 1 << 16, 1024
_ROW = np.dtype(
    [
        *(
            (name, "i8")
            for name in ("class", "examples", "known", "known_tokens", "tiles", "grams")
        ),
        ("place", "i8"),  # In its batch.
        *((name, "f8") for name in ("weight", "clock", "wanted_clock", "scale")),
        *((name, "i8") for name in ("features", "first_feature", "first_slot", "first_amount")),
    ]
)
_FEATURE = np.dtype([("id", "u8"), *((name, "i8") for name in ("field", "first_key", "keys"))])
_USAGE = np.dtype([(name, "i8") for name in ("rows", "features", "slots", "amounts")])


@by_reference
class Tape(NamedTuple):
    rows: Structs
    features: Structs  # Only those that gave evidence.
    slots: NDArray[np.int32]  # Of each row's tokens, and then of its patterns.
    amounts: Floats  # Each row's class weights, and then each of its features' evidence.
    fields: HashTable
    values: HashTable
    usage: Structs  # One element.


def room_for(row_bytes: int, classes: int) -> int:
    """Enough for the row that fills a tape. A byte has at most two keys, with a cell a class."""
    return _FULL + 2 * (row_bytes + 1) * (classes + 1) + TILES + MOST_GRAMS


def empty_tape(room: int) -> Tape:
    def stand_in(column: int) -> HashTable:
        table = empty_table(column + 1)
        keys, cells = np.empty(room, table.keys.dtype), np.empty((room, column + 1))
        return table._replace(keys=keys, cells=cells)

    return Tape(
        np.empty(_MOST_ROWS, _ROW),
        np.empty(room, _FEATURE),
        np.empty(room, np.int32),
        np.empty(room),
        stand_in(TOKEN_TOTAL),
        stand_in(COUNT),
        np.zeros(1, _USAGE),
    )


def erase(tape: Tape) -> None:
    for usage in tape.usage, tape.fields.usage, tape.values.usage:
        usage.view(np.int64).fill(0)


@inline
def is_full(tape: Tape) -> bool:
    """There are no more keys than slots, and no more features or fields' cells than amounts."""
    usage = tape.usage[0]
    used = max(usage["slots"], max(usage["amounts"], tape.values.usage[0]["cells"]))
    return bool(usage["rows"] == _MOST_ROWS or used >= _FULL)


@subroutine
def record(
    tape: Tape,
    tables: Tables,
    weights: Weights,
    work: Workspace,
    feature_count: int,
    example: tuple[int, int, float, int],
) -> None:
    """Append a row after `describe_row`, with its place, class and weight, and the model's size."""
    usage, state, found = tape.usage[0], tables.state[0], weights.patterns.row[0]
    row, classes = tape.rows[usage["rows"]], len(tables.class_weights)
    row["place"], row["class"], row["weight"], row["examples"] = example
    row["clock"], row["wanted_clock"] = state["clock"], state["wanted_clock"]
    row["scale"], row["tiles"], row["grams"] = state["scale"], found["tiles"], found["grams"]
    row["known"], row["known_tokens"] = found["known"], found["known_tokens"]
    features = row["first_feature"] = usage["features"]
    slots = row["first_slot"] = usage["slots"]
    row["first_amount"] = usage["amounts"]
    amounts = _copy(tables.class_weights, 0, classes, tape.amounts, usage["amounts"])
    for place in range(feature_count):
        feature, kept = work.features[place], tape.features[uint64(features)]
        if not feature["known"]:
            continue
        features += 1
        amounts = _copy(work.terms[WEIGHTED_TERMS + place], 0, classes, tape.amounts, amounts)
        kept["id"], kept["first_key"] = feature["id"], tape.values.usage[0]["keys"]
        kept["keys"] = 0 if feature["is_number"] else feature["last"] - feature["first"]
        kept["field"] = tape.fields.usage[0]["keys"]
        if kept["keys"]:
            _append_key(tape.fields, tables.fields, feature["field"], TOKEN_TOTAL)
        for token in range(feature["first"], feature["first"] + kept["keys"]):
            tape.slots[uint64(slots)], slots = work.hashes[uint64(token)], slots + 1
            _append_key(tape.values, tables.values, work.keys[uint64(token)], COUNT)
    patterns = row["tiles"] + row["grams"]
    for place in range(patterns):
        tape.slots[uint64(slots + place)] = weights.patterns.found[uint64(place)]["slot"]
    row["features"], usage["rows"] = features - usage["features"], usage["rows"] + 1
    usage["features"], usage["slots"], usage["amounts"] = features, slots + patterns, amounts


@subroutine
def play(tape: Tape, number: int, tables: Tables, weights: Weights, work: Workspace) -> None:
    """Leave all as `describe_row` did. `tables` must have the tape's fields and values."""
    row, state, found = tape.rows[number], tables.state[0], weights.patterns.row[0]
    state["clock"], state["wanted_clock"] = row["clock"], row["wanted_clock"]
    state["scale"], found["tiles"], found["grams"] = row["scale"], row["tiles"], row["grams"]
    found["known"], found["known_tokens"] = row["known"], row["known_tokens"]
    classes, amounts, slots = len(tables.class_weights), row["first_amount"], row["first_slot"]
    _copy(tape.amounts, amounts, classes, tables.class_weights, 0)
    begin_evidence(work, classes)
    end = 0
    for place in range(row["features"]):
        feature, kept = work.features[place], tape.features[uint64(row["first_feature"] + place)]
        feature["id"], feature["field"] = kept["id"], kept["field"]
        feature["known"], feature["is_own"], feature["is_number"] = 1, 0, kept["keys"] == 0
        feature["first"], feature["last"] = end, end + kept["keys"]
        _copy(tape.amounts, amounts + (1 + place) * classes, classes, work.per_class[EVIDENCE], 0)
        add_evidence(weights.table, work, place, classes)
        for key in range(kept["first_key"], kept["first_key"] + kept["keys"]):
            slot = tape.slots[uint64(slots + end)] + 0
            work.keys[uint64(end)], work.hashes[uint64(end)], end = key, slot, end + 1
            prefetch_run(weights.table, slot)
    for place in range(row["tiles"] + row["grams"]):
        weights.patterns.found[uint64(place)]["slot"] = tape.slots[uint64(slots + end + place)]


@inline
def _copy(source: Floats, start: int, count: int, target: Floats, to: int) -> int:
    for done in range(count):
        target[uint64(to + done)] = source[uint64(start + done)]
    return to + count


@inline
def _append_key(target: HashTable, source: HashTable, key: int, column: int) -> None:
    usage, entry = target.usage[0], source.keys[uint64(key)]
    first, count, to = entry["first_cell"] + 0, entry["cell_count"] + 0, usage["cells"]
    new = target.keys[uint64(usage["keys"])]
    new["first_cell"], new["cell_count"] = to, count
    usage["keys"], usage["cells"] = usage["keys"] + 1, to + count
    # Always copying two cells spares a branch that the processor would often guess wrongly.
    for done in range(2):
        _copy_cell(source, first + min(done, max(count - 1, 0)), target, to + done, column)
    for done in range(2, count):
        _copy_cell(source, first + done, target, to + done, column)


@inline
def _copy_cell(source: HashTable, cell: int, target: HashTable, to: int, column: int) -> None:
    target.cells[uint64(to), CLASS] = source.cells[uint64(cell), CLASS]
    target.cells[uint64(to), column] = source.cells[uint64(cell), column]
