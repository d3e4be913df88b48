"""Counting rows, one at a time and in order."""

from typing import NamedTuple

from numpy import uint64

from streamnb.model.jit import Floats, Ints, Struct, inline, paste, row_kernel, step
from streamnb.model.lookup import Formula, look_up
from streamnb.model.packed_rows import Rows
from streamnb.model.scoring import begin_scoring, score_row, set_mix
from streamnb.model.table import FULL, MISSING, Table, find_cell, reserve_cells, room_for_cells
from streamnb.model.tables import (
    COUNT,
    NUMBER_ROWS,
    ROUNDING,
    TOKEN_ROWS,
    Tables,
    add_to_field,
    add_to_value,
    reserve_tallies,
    summed,
)
from streamnb.model.tuning import note_loss, tune
from streamnb.model.workspace import PROBABILITY, Workspace

NEVER_LEARNT = -1
OVER_CAP = -2


# Far short of 1,024, where float64 overflows.
HALF_LIVES_PER_SWEEP = 64
# However old an example is, its class stays a class.
FAINTEST = 1e-100


class Lesson(NamedTuple):
    labels: Ints
    weights: Floats  # A negative one takes its row out, and 0 leaves it uncounted.
    times: Floats  # None at all: each row moves the clock on by 1.
    try_every: int  # Which rows are scored before they are counted, to tune on. 0 for none.
    tried: Floats  # Zeros, which get those rows' probabilities by class number, or no rows.


@inline
def _has_room(tables: Tables, work: Workspace, parts: int) -> bool:
    field_cells = value_cells = 0
    for place in range(parts):
        field_cells += room_for_cells(tables.fields, work.parts[place]["field"], 1)
    keys = work.parts[parts - 1]["last"] if parts else 0
    spare = len(tables.values.cells) - tables.values.usage[0]["cells"]
    for place in range(keys if 2 * keys * len(tables.class_weights) > spare else 0):
        value_cells += room_for_cells(tables.values, work.keys[uint64(place)], 1)
    has_cells = reserve_cells(tables.fields, field_cells) & reserve_cells(
        tables.values, value_cells
    )
    return has_cells & reserve_tallies(tables, keys)


@inline
def _holds(table: Table, key: int, label: int, column: int, amount: float) -> bool:
    cell = find_cell(table, key, label)
    return cell != MISSING and table.cells[cell, column] >= amount * (1.0 - ROUNDING)


@step
def _was_learnt(tables: Tables, work: Workspace, parts: int, label: int, weight: float) -> bool:
    """Whether the row can be taken out with no count going below zero."""
    for part in work.parts[:parts]:
        column = NUMBER_ROWS if part["is_number"] else TOKEN_ROWS
        if not _holds(tables.fields, part["field"], label, column, weight):
            return False
        for place in range(part["first"], part["last"]):
            amount = weight * work.counts[place]
            if not _holds(tables.values, work.keys[place], label, COUNT, amount):
                return False
    return bool(tables.class_weights[label] >= weight * (1.0 - ROUNDING))


@paste
def _add_row(tables: Tables, work: Workspace, parts: int, label: int, weight: float) -> None:
    tables.class_weights[label] = summed(tables.class_weights[label], weight)
    for part in work.parts[:parts]:
        tokens = 0.0
        for place in range(part["first"], part["last"]):
            count = work.counts[uint64(place)]
            add_to_value(tables, work.keys[uint64(place)], label, weight * count)
            tokens += count
        amounts = (weight, weight * tokens, 0.0, 0.0, 0.0)
        if part["is_number"]:
            amounts = (0.0, 0.0, weight, part["number"], 0.0)
        add_to_field(tables.fields, part["field"], label, amounts)


@paste
def _try_row(tables: Tables, work: Workspace, parts: int, how: Formula, label: int) -> None:
    """Score the row before it is counted, and tune on the outcome."""
    live = begin_scoring(tables.class_weights, tables.state[0]["scale"], work, how.robust)
    is_informed = score_row(tables, work, parts, how, live)
    if how.adaptive:
        note_loss(tables, work.per_class[PROBABILITY, label])
    if how.robust and is_informed and tables.class_weights[label] > 0.0:
        tune(tables, work, parts, how, label)


@row_kernel
def learn_rows(
    memories: tuple[Tables, ...],
    rows: Rows,
    lesson: Lesson,
    first: int,
    work: Workspace,
    how: Formula,
) -> int:
    """Count each row into each memory, from step `first` of that sequence on.

    Returns the step at which a memory needs upkeep, or NEVER_LEARNT, or when all are done their
    number or OVER_CAP. A step is taken whole or not at all.
    """
    steps = len(lesson.labels) * len(memories)
    for done in range(first, steps):
        row, tables = done // len(memories), memories[done % len(memories)]
        state, label, weight = tables.state[0], lesson.labels[row], lesson.weights[row]
        time = lesson.times[row] if len(lesson.times) else state["clock"] + 1.0
        state["wanted_clock"] = time
        if _is_far_from_landmark(state) or _is_over_cap(tables):
            return done
        parts = look_up(tables, rows, row, work, how, True)
        if parts == FULL or not _has_room(tables, work, parts):
            return done
        if state["half_life"]:
            weight *= max(2.0 ** ((time - state["landmark"]) / state["half_life"]), FAINTEST)
        if weight < 0.0 and not _was_learnt(tables, work, parts, label, -weight):
            return NEVER_LEARNT

        if lesson.try_every and row % lesson.try_every == 0:
            if done % len(memories) == 0:
                set_mix(memories)
            _try_row(tables, work, parts, how, label)
            for other in range(len(tables.class_weights) if len(lesson.tried) else 0):
                share = state["mix"] * work.per_class[PROBABILITY, other]
                lesson.tried[row // lesson.try_every, other] += share
        if lesson.weights[row] == 0.0:
            continue
        _add_row(tables, work, parts, label, weight)
        if state["half_life"] and time > state["clock"]:
            state["clock"] = time
            state["scale"] = 2.0 ** ((state["landmark"] - time) / state["half_life"])
    for tables in memories:
        if _is_over_cap(tables):
            return OVER_CAP
    return steps


@inline
def _is_over_cap(tables: Tables) -> bool:
    keys = max(tables.values.usage[0]["live_keys"], tables.fields.usage[0]["live_keys"])
    return bool(keys > tables.state[0]["max_keys"])


@inline
def _is_far_from_landmark(state: Struct) -> bool:
    ahead = state["wanted_clock"] - state["landmark"]
    return bool(state["half_life"] > 0.0 and ahead > HALF_LIVES_PER_SWEEP * state["half_life"])
