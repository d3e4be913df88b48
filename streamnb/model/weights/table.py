"""A sparse table from (slot, class) to a count, a weight and AdaGrad's sum of squares.

A slot's cells lie together, in a run. Only the cells that have been learnt take memory. Like the
counts' tables it cannot grow in a kernel, which notes the room that it wants and gives up.
"""

import secrets
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from streamnb.model.format.schema import FIELD_SLOTS, NO_CLASS
from streamnb.model.jit import Struct, Structs, inline, subroutine
from streamnb.model.numba_internals import prefetch
from streamnb.model.numba_references import by_reference
from streamnb.model.spares import copy_of

AMOUNTS = ("count", "weight", "squares")
_GOLDEN_RATIO = uint64(0x9E3779B97F4A7C15)
_AMOUNT_TYPES = [(name, "f4") for name in AMOUNTS]

# A cell outside the table, as it is stored and journalled.
ENTRY = np.dtype([("slot", "u4"), ("class", "u4"), *_AMOUNT_TYPES])

_RUN = np.dtype([("slot", "u4"), ("first", "u4"), ("length", "u2"), ("room", "u2")])
_CELL = np.dtype([("class", "u2"), ("is_journalled", "u2"), *_AMOUNT_TYPES])
_STATE = np.dtype(
    [
        # How much of each array is used, and how much the last kernel wanted.
        *((name, "i8") for name in ("runs", "cells", "journal")),
        *((name, "i8") for name in ("wanted_runs", "wanted_cells", "wanted_journal")),
        ("hashed_cells", "i8"),  # The cells that count towards `max_cells`.
        ("max_cells", "i8"),
        ("keeps_journal", "i8"),
        ("seed", "u8"),
        # The cells of tiles and grams fade by forward decay, as counts do.
        ("half_life", "f8"),
        ("landmark", "f8"),
        # The latest rows that had one label: see `formulas/runs.py`.
        *((name, "i8") for name in ("run_class", "run_rows", "run_is_first")),
        ("run_surprise", "f8"),
        ("is_skewed", "i8"),  # The rows come from a partition that has only some of the classes.
    ]
)


@by_reference
class WeightTable(NamedTuple):
    runs: Structs  # By a hash of the slot. Slot 0 marks a free place, and at least half are free.
    cells: Structs
    journal: Structs  # Each cell that has changed, as it was before.
    state: Structs  # One element.

    def __deepcopy__(self, memo: dict[Any, Any]) -> "WeightTable":
        return WeightTable(*(copy_of(each, memo) for each in self))


def empty_weights() -> WeightTable:
    state = np.zeros(1, _STATE)
    # A secret seed, so that no input can be crafted to crowd one part of `runs`.
    state["seed"] = secrets.randbits(64) | 1
    return WeightTable(np.zeros(64, _RUN), np.empty(64, _CELL), np.empty(64, ENTRY), state)


@inline
def home_of(table: WeightTable, slot: int) -> np.uint64:
    # Slots lie close together, so one multiplication would crowd them under some seeds.
    hashed = uint64(slot) * table.state[0]["seed"]
    hashed = (hashed ^ hashed >> uint64(32)) * _GOLDEN_RATIO >> uint64(32)
    home: np.uint64 = hashed & uint64(len(table.runs) - 1)
    return home


@inline
def prefetch_run(table: WeightTable, slot: int) -> None:
    prefetch(table.runs, home_of(table, slot))


@inline
def _is_another(run: Struct, slot: int) -> bool:
    """Whether the place is neither free nor this slot's."""
    return bool(min(uint64(run["slot"]), uint64(run["slot"] ^ slot)))


@inline
def run_of(table: WeightTable, slot: int) -> Struct:
    """The slot's run, or else the free place for it, whose length is 0."""
    return run_from(table, slot, home_of(table, slot))


@inline
def run_from(table: WeightTable, slot: int, at: np.uint64) -> Struct:
    mask = uint64(len(table.runs) - 1)
    # The first step takes no branch, which the processor would often guess wrongly.
    at = (at + uint64(_is_another(table.runs[at], slot))) & mask
    while _is_another(table.runs[at], slot):
        at = (at + uint64(1)) & mask
    return table.runs[at]


@inline
def cells_in(run: Struct) -> range:
    return range(run["first"], run["first"] + run["length"])


@inline
def weight_of(table: WeightTable, slot: int) -> float:
    """The weight in a slot that has no classes. It is 0 until it has been learnt."""
    run = run_of(table, slot)
    return float(table.cells[run["first"]]["weight"]) if run["length"] else 0.0


@inline
def count_in(cell: Struct) -> float:
    """Learners that withdraw rows side by side can take a count below zero."""
    return max(float(cell["count"]), 0.0)


@inline
def reserve(table: WeightTable, slots: int, cells: int) -> bool:
    """Whether this many slots, with this many cells in all, can each change and gain a cell."""
    state = table.state[0]
    state["wanted_runs"] = 2 * (state["runs"] + slots)
    state["wanted_cells"] = state["cells"] + 2 * (slots + cells)
    state["wanted_journal"] = state["journal"] + (slots + cells) * state["keeps_journal"]
    return bool(
        state["wanted_runs"] <= len(table.runs)
        and state["wanted_cells"] <= len(table.cells)
        and state["wanted_journal"] <= len(table.journal)
    )


@inline
def place_of(table: WeightTable, slot: int, class_index: int) -> int:
    """Where the cell is. A missing one is made, in room that must have been reserved."""
    return place_in(table, run_of(table, slot), slot, class_index)


@inline
def place_in(table: WeightTable, run: Struct, slot: int, class_index: int) -> int:
    for place in cells_in(run):
        if table.cells[uint64(place)]["class"] == class_index:
            return np.int64(place)  # type: ignore[return-value]
    return _new_cell(table, run, slot, class_index)


@subroutine
def _new_cell(table: WeightTable, run: Struct, slot: int, class_index: int) -> int:
    state = table.state[0]
    state["runs"] += run["slot"] == 0
    run["slot"] = slot
    if run["length"] == run["room"]:
        for moved in range(run["length"]):
            table.cells[state["cells"] + moved] = table.cells[run["first"] + moved]
        least = 1 if class_index == NO_CLASS else 2
        run["first"], run["room"] = state["cells"], min(max(2 * run["room"], least), 0xFFFF)
        state["cells"] += run["room"]
    place: int = np.int64(run["first"] + run["length"])  # type: ignore[assignment]
    cell = table.cells[place]
    cell["class"], cell["is_journalled"] = class_index, 0
    cell["count"] = cell["weight"] = cell["squares"] = 0.0
    run["length"] += 1
    state["hashed_cells"] += slot >= FIELD_SLOTS
    return place


@inline
def drop(table: WeightTable, slot: int, place: int) -> None:
    run = run_of(table, slot)
    run["length"] -= 1
    table.cells[place] = table.cells[run["first"] + run["length"]]
    table.state[0]["hashed_cells"] -= slot >= FIELD_SLOTS


@inline
def copy_amounts(source: Struct, target: Struct) -> None:
    target["count"], target["weight"] = source["count"], source["weight"]
    target["squares"] = source["squares"]


@inline
def to_change(table: WeightTable, slot: int, place: int) -> Struct:
    """The cell at this place, once the journal has what it held."""
    state, cell = table.state[0], table.cells[uint64(place)]
    if state["keeps_journal"] and not cell["is_journalled"]:
        entry = table.journal[uint64(state["journal"])]
        entry["slot"], entry["class"] = slot, cell["class"]
        copy_amounts(cell, entry)
        cell["is_journalled"] = 1
        state["journal"] += 1
    return cell


@inline
def cell_to_change(table: WeightTable, slot: int, class_index: int) -> Struct:
    return to_change(table, slot, place_of(table, slot, class_index))


@inline
def decay_at(table: WeightTable, clock: float) -> float:
    """What a stored amount that fades is multiplied by, to have it as of this time."""
    state = table.state[0]
    if not state["half_life"]:
        return 1.0
    return float(2.0 ** ((state["landmark"] - clock) / state["half_life"]))
