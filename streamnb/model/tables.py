"""All that a model has counted, and how amounts are added to it or taken from it."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from streamnb.model.jit import Floats, Ints, inline
from streamnb.model.table import (
    MISSING,
    Table,
    drop_cell,
    empty_table,
    find_cell,
    grown,
    is_live,
    new_cell,
)

# The columns of a field's cell, after its class: the rows in which it had tokens and their total;
# the rows in which it was a number, their mean, and their sum of squared deviations.
TOKEN_ROWS, TOKEN_TOTAL, NUMBER_ROWS, MEAN, SQUARES = range(1, 6)
FIELD_COLUMNS = ("token_rows", "token_total", "number_rows", "mean", "squares")

# The column of a value's cell.
COUNT = 1
VALUE_COLUMNS = ("count",)

# What is left after a subtraction, relative to the amount, below which it is only rounding.
ROUNDING = 1e-9


class Tables(NamedTuple):
    class_weights: Floats
    fields: Table
    values: Table  # Tokens and histogram bins. The group is twice the field's key, plus 1 for bins.
    vocabulary: Ints  # For each field, how many of its tokens have a count.


def empty_tables() -> Tables:
    fields, values = empty_table(1 + len(FIELD_COLUMNS)), empty_table(1 + len(VALUE_COLUMNS))
    return Tables(np.zeros(0), fields, values, np.zeros(len(fields.keys), np.int64))


def grown_tables(tables: Tables) -> Tables:
    fields = grown(tables.fields)
    vocabulary = extended(tables.vocabulary, len(fields.keys))
    return Tables(tables.class_weights, fields, grown(tables.values), vocabulary)


def extended(array: Floats | Ints, length: int) -> np.ndarray:
    if length == len(array):
        return array
    return np.concatenate([array, np.zeros(length - len(array), array.dtype)])


@inline
def summed(count: float, amount: float) -> float:
    """The count plus an amount that may be negative, with no residue left by rounding."""
    return count + amount if count + amount > -amount * ROUNDING else 0.0


@inline
def pooled(
    count: float, mean: float, squares: float, added: float, added_mean: float, added_squares: float
) -> tuple[float, float, float]:
    """Two samples as one, by Chan's formula. A negative count and squares take a sample out.

    n = n₁ + n₂;  μ = μ₁ + δ·n₂/n;  S = S₁ + S₂ + δ²·n₁n₂/n,  where δ = μ₂ − μ₁
    """
    total = summed(count, added)
    if total == 0.0:
        return 0.0, 0.0, 0.0
    gap = added_mean - mean
    share = added / total
    merged = squares + added_squares + gap * gap * count * share
    moved = mean + gap * share
    if added < 0.0 and abs(moved) < 0.5 * abs(mean):
        # Digits finer than the old mean's are noise, which would make a constant column vary.
        moved = (moved + 32.0 * mean) - 32.0 * mean
    return total, moved, merged if merged > 1e-13 * squares else 0.0


@inline
def add_to_value(tables: Tables, key: int, label: int, amount: float) -> None:
    values = tables.values
    was_live = is_live(values, key)
    cell = find_cell(values, key, label)
    if cell == MISSING:
        cell = new_cell(values, key, label)
    count = summed(values.cells[uint64(cell), COUNT], amount)
    values.cells[uint64(cell), COUNT] = count
    if count == 0.0:
        drop_cell(values, key, cell)
    if is_live(values, key) != was_live and values.keys[key]["group"] % 2 == 0:
        tables.vocabulary[values.keys[key]["group"] // 2] += -1 if was_live else 1


@inline
def add_to_field(
    fields: Table, key: int, label: int, amounts: tuple[float, float, float, float, float]
) -> None:
    """Add amounts in the order of FIELD_COLUMNS."""
    token_rows, token_total, number_rows, mean, squares = amounts
    cell = find_cell(fields, key, label)
    if cell == MISSING:
        cell = new_cell(fields, key, label)
    stats = fields.cells[uint64(cell)]
    stats[TOKEN_ROWS] = summed(stats[TOKEN_ROWS], token_rows)
    stats[TOKEN_TOTAL] = summed(stats[TOKEN_TOTAL], token_total)
    if number_rows != 0.0:
        stats[NUMBER_ROWS], stats[MEAN], stats[SQUARES] = pooled(
            stats[NUMBER_ROWS], stats[MEAN], stats[SQUARES], number_rows, mean, squares
        )
    if stats[TOKEN_ROWS] == 0.0 and stats[NUMBER_ROWS] == 0.0:
        drop_cell(fields, key, cell)
