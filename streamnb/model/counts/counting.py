"""Adds one row to the counts, once `look_up` has put its keys in the workspace."""

import math

from numpy import uint64

from streamnb.model.counts.hash_table import (
    MISSING,
    HashTable,
    find_cell,
    reserve_cells,
    room_for_cells,
)
from streamnb.model.counts.tables import (
    COUNT,
    MEAN,
    NUMBER_ROWS,
    ROUNDING,
    SQUARES,
    TOKEN_ROWS,
    Tables,
    add_to_field,
    add_to_value,
    reserve_tallies,
    summed,
)
from streamnb.model.counts.workspace import Workspace
from streamnb.model.jit import Struct, inline, subroutine

# Stored amounts double with each half-life. This is far short of 1,024, where float64 overflows.
HALF_LIVES_PER_SWEEP = 64
# The least weight of an example, so that even a very old one keeps its class alive.
FAINTEST = 1e-100
# A generous bound on the relative error of a mean or a sum of squares.
_MOMENT_ERROR = 1e-12


@inline
def add_row(
    tables: Tables, work: Workspace, feature_count: int, class_index: int, weight: float
) -> None:
    """Add the row to its class, its fields and its values. A negative weight takes it out."""
    weights = tables.class_weights
    weights[class_index] = summed(weights[class_index], weight, tables.state[0]["scale"])
    for feature in work.features[:feature_count]:
        tokens = 0.0
        for place in range(feature["first"], feature["last"]):
            count = work.counts[uint64(place)]
            add_to_value(tables, work.keys[uint64(place)], class_index, weight * count)
            tokens += count
        amounts = (weight, weight * tokens, 0.0, 0.0, 0.0)
        if feature["is_number"]:
            amounts = (0.0, 0.0, weight, feature["number"], 0.0)
        add_to_field(tables, feature["field"], class_index, amounts)


@inline
def has_room(tables: Tables, work: Workspace, feature_count: int) -> bool:
    """Whether every count of the row fits. If not, the tables note how much room they want."""
    field_cells = value_cells = 0
    for place in range(feature_count):
        field_cells += room_for_cells(tables.fields, work.features[place]["field"], 1)
    keys = work.features[feature_count - 1]["last"] if feature_count else 0
    spare = len(tables.values.cells) - tables.values.usage[0]["cells"]
    # The keys need not be looked at if there is room for each to move to the largest run.
    for place in range(keys if 2 * keys * len(tables.class_weights) > spare else 0):
        value_cells += room_for_cells(tables.values, work.keys[uint64(place)], 1)
    fields_fit = reserve_cells(tables.fields, field_cells)
    values_fit = reserve_cells(tables.values, value_cells)
    return fields_fit & values_fit & reserve_tallies(tables, keys)


@inline
def _holds(table: HashTable, key: int, class_index: int, column: int, amount: float) -> bool:
    cell = find_cell(table, key, class_index)
    return cell != MISSING and table.cells[cell, column] >= amount * (1.0 - ROUNDING)


@inline
def _squares_error(
    tables: Tables, feature: Struct, class_index: int, weight: float, earlier_error: float
) -> float:
    """A bound on the error that taking the number out adds to S, or inf if it was never learnt.

    What is left must have a variance: S − δ²·n·w / (n − w) ≥ 0, where δ = x − μ.
    """
    stats = tables.fields.cells[find_cell(tables.fields, feature["field"], class_index)]
    count, mean, squares = stats[NUMBER_ROWS], abs(stats[MEAN]), stats[SQUARES]
    gap = feature["number"] - stats[MEAN]
    left = summed(count, -weight, tables.state[0]["scale"])
    shift = gap * weight / left if left else 0.0
    error = _MOMENT_ERROR * (
        squares
        + mean * math.sqrt(count) * math.sqrt(squares)
        + count * (gap * gap + shift * shift + _MOMENT_ERROR * mean * mean)
    )
    if weight * gap * gap > squares * (left / count + ROUNDING) + error + earlier_error:
        return math.inf
    return float(error) if left else 0.0


@subroutine
def prepare_to_unlearn(
    tables: Tables,
    work: Workspace,
    feature_count: int,
    class_index: int,
    weight: float,
    totals: Struct,
) -> bool:
    """Whether the row can be taken out with no count or variance going below zero.

    If so, note the error that this will add. An outlier takes the others' variance with it, and
    they must not be refused for that later.
    """
    if tables.class_weights[class_index] < weight * (1.0 - ROUNDING):
        return False
    scale, error = tables.state[0]["scale"], 0.0
    for feature in work.features[:feature_count]:
        column = NUMBER_ROWS if feature["is_number"] else TOKEN_ROWS
        if not _holds(tables.fields, feature["field"], class_index, column, weight):
            return False
        if feature["is_number"]:
            earlier = totals["squares_error"] / scale
            error += _squares_error(tables, feature, class_index, weight, earlier)
        for place in range(feature["first"], feature["last"]):
            amount = weight * work.counts[place]
            if not _holds(tables.values, work.keys[place], class_index, COUNT, amount):
                return False
    if error == math.inf:
        return False
    totals["squares_error"] += error * scale
    return True


@inline
def is_over_cap(tables: Tables) -> bool:
    keys = max(tables.values.usage[0]["live_keys"], tables.fields.usage[0]["live_keys"])
    return bool(keys > tables.state[0]["max_keys"])


@inline
def is_far_from_landmark(state: Struct) -> bool:
    """Whether amounts stored at the wanted time would be too large, so that a sweep is due."""
    ahead = state["wanted_clock"] - state["landmark"]
    return bool(state["half_life"] > 0.0 and ahead > HALF_LIVES_PER_SWEEP * state["half_life"])
