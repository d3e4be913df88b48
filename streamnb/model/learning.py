"""Counting rows, one at a time and in order."""

from typing import NamedTuple

from numpy import uint64

from streamnb.model.jit import Floats, Ints, inline, kernel, step
from streamnb.model.lookup import Formula, look_up
from streamnb.model.packed_rows import Rows
from streamnb.model.scoring import BETA, score_row, set_priors, tune
from streamnb.model.table import FULL, MISSING, Table, find_cell, reserve_cells, room_for_cells
from streamnb.model.tables import (
    COUNT,
    NUMBER_ROWS,
    ROUNDING,
    TOKEN_ROWS,
    Tables,
    add_to_field,
    add_to_value,
    summed,
)
from streamnb.model.workspace import PROBABILITY, Workspace

NEVER_LEARNT = -1


class Trial(NamedTuple):
    """Which rows are scored before they are learnt, to tune on and to report."""

    every: int  # 0 for none.
    tuning: Floats
    probabilities: Floats  # A row for each trial, by class number. No rows: they are not kept.


@inline
def _has_room(tables: Tables, work: Workspace, parts: int) -> bool:
    field_cells = value_cells = 0
    for place in range(parts):
        field_cells += room_for_cells(tables.fields, work.parts[place]["field"], 1)
    for place in range(work.parts[parts - 1]["last"] if parts else 0):
        value_cells += room_for_cells(tables.values, work.keys[uint64(place)], 1)
    return reserve_cells(tables.fields, field_cells) & reserve_cells(tables.values, value_cells)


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


@inline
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


@kernel
def learn_rows(
    tables: Tables,
    rows: Rows,
    first: int,
    labels: Ints,
    weights: Floats,
    work: Workspace,
    how: Formula,
    trial: Trial,
) -> int:
    """Count rows from `first` on. A negative weight takes its row out.

    Returns the number of rows when all are done, the row at which the tables have to grow, or
    NEVER_LEARNT. A row is counted whole or not at all.
    """
    classes = len(tables.class_weights)
    for row in range(first, len(labels)):
        label, weight = labels[row], weights[row]
        parts = look_up(tables, rows, row, work, how, True)
        if parts == FULL or not _has_room(tables, work, parts):
            return row
        if weight < 0.0 and not _was_learnt(tables, work, parts, label, -weight):
            return NEVER_LEARNT
        if trial.every and row % trial.every == 0:
            live_classes = set_priors(tables.class_weights, work, how.robust)
            informed = score_row(tables, work, parts, how, live_classes, trial.tuning[BETA])
            for other in range(classes if len(trial.probabilities) else 0):
                trial.probabilities[row // trial.every, other] = work.per_class[PROBABILITY, other]
            if how.robust and informed and weight > 0.0 and tables.class_weights[label] > 0.0:
                tune(trial.tuning, work, classes, label)
        if weight != 0.0:
            _add_row(tables, work, parts, label, weight)
    return len(labels)
