"""All that a model has counted, and how amounts are added to it or taken from it."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import (
    CLASS,
    MISSING,
    PADDING,
    HashTable,
    cells_of,
    drop_cell,
    empty_table,
    find,
    find_cell,
    grown,
    new_cell,
    reserve_cells,
    word_at,
)
from streamnb.model.format.schema import FIELD_COLUMNS, VALUE_COLUMNS
from streamnb.model.formulas.parameters import Parameters, untuned_parameters, with_more_fields
from streamnb.model.jit import Floats, Ints, Structs, inline, subroutine
from streamnb.model.numba_references import by_reference

# The columns of a field's cell, after its class: the rows in which it had tokens and their total;
# the rows in which it was a number, their mean, and their sum of squared deviations.
TOKEN_ROWS, TOKEN_TOTAL, NUMBER_ROWS, MEAN, SQUARES = range(1, 6)

# The column of a value's cell.
COUNT = 1

# If a subtraction leaves less than this share of the amount, the rest is rounding error. But a
# weight that an example could have is real however large the amount, unless it is in its last bits.
ROUNDING = 1e-9
_LEAST_REAL_WEIGHT = 1e-3
_LAST_BITS = 2.0**-50
# A sum of squared deviations is rounding error below this share of the sum before.
_SQUARES_ROUNDING = 1e-13
# Adding and subtracting this multiple of a mean rounds off digits as fine as its last five bits.
_COARSENING = 32.0


# A tally's key is a count. Its cell says how many of the field's tokens have that count in a class.
TALLY = 1

_STATE = np.dtype(
    [
        # Forgetting is forward decay: an example at time t is stored 2^((t − landmark) / half_life)
        # times over, so no count has to be touched as it ages. Times `scale`, it is as of `clock`.
        *((name, "f8") for name in ("half_life", "landmark", "clock", "scale", "wanted_clock")),
        ("max_keys", "i8"),
        ("has_tallies", "i8"),
    ]
)


@by_reference
class Tables(NamedTuple):
    """The counts at one half-life. Adaptive mode has several such copies, the others one."""

    class_weights: Floats
    fields: HashTable  # The group is 0, except in a tenant's own field: see `tenants.py`.
    # Tokens and histogram bins. The group is twice the field's key, plus 1 for bins.
    values: HashTable
    tallies: HashTable  # For Bernoulli text, derived from `values`. The group is the field's key.
    vocabulary: Ints  # For each field's key, how many of its tokens have a count.
    state: Structs
    parameters: Parameters  # The tuning. Counting never reads or writes it.


def empty_tables(classes: int = 0) -> Tables:
    fields, values = empty_table(1 + len(FIELD_COLUMNS)), empty_table(1 + len(VALUE_COLUMNS))
    state = np.zeros(1, _STATE)
    state["scale"] = 1.0
    tallies, vocabulary = empty_table(1 + TALLY), np.zeros(len(fields.keys), np.int64)
    parameters = untuned_parameters(len(fields.keys))
    return Tables(np.zeros(classes), fields, values, tallies, vocabulary, state, parameters)


def grown_tables(tables: Tables) -> Tables:
    fields, vocabulary, parameters = grown(tables.fields), tables.vocabulary, tables.parameters
    if more := len(fields.keys) - len(vocabulary):
        vocabulary = np.concatenate([vocabulary, np.zeros(more, np.int64)])
        parameters = with_more_fields(parameters, more)
    values, tallies = grown(tables.values), grown(tables.tallies)
    return Tables(
        tables.class_weights, fields, values, tallies, vocabulary, tables.state, parameters
    )


@inline
def read_by_class(
    table: HashTable, key: int, column: int, scale: float, classes: int, out: Floats
) -> float:
    """Write one column of the key's cells to `out` by class index, and return its sum."""
    for class_index in range(classes):
        out[class_index] = 0.0
    total = 0.0
    for cell in cells_of(table, key):
        amount = scale * table.cells[uint64(cell), column]
        out[uint64(table.cells[uint64(cell), CLASS])] = amount
        total += amount
    return total


@inline
def count_of_two(values: HashTable, key: int, class_index: int) -> float:
    """A live key's count in one of only two classes. It takes no branch."""
    entry = values.keys[uint64(key)]
    place = np.int64(values.cells[uint64(entry["first_cell"]), CLASS] != class_index)
    has_cell = np.int64(place < entry["cell_count"])
    return float(has_cell * values.cells[uint64(entry["first_cell"] + has_cell * place), COUNT])


@inline
def summed(count: float, amount: float, scale: float) -> float:
    """The count plus an amount that may be negative, with no residue left by rounding."""
    residue = 0.0
    if amount < 0.0:
        residue = min(-amount * ROUNDING, max(-amount * _LAST_BITS, _LEAST_REAL_WEIGHT / scale))
    return count + amount if count + amount > residue else 0.0


@inline
def pooled(
    count: float, mean: float, squares: float, added: float, added_mean: float, added_squares: float
) -> tuple[float, float, float]:
    """Two samples as one, by Chan's formula. A negative count and squares take a sample out.

    n = n₁ + n₂;  μ = μ₁ + δ·n₂/n;  S = S₁ + S₂ + δ²·n₁n₂/n,  where δ = μ₂ − μ₁
    """
    total = count + added
    if total == 0.0:
        return 0.0, 0.0, 0.0
    gap = added_mean - mean
    share = added / total
    merged = squares + added_squares + gap * gap * count * share
    moved = mean + gap * share
    if added < 0.0 and abs(moved) < 0.5 * abs(mean):
        # Digits finer than the old mean's are noise, which would make a constant column vary.
        moved = (moved + _COARSENING * mean) - _COARSENING * mean
    return total, moved, merged if merged > _SQUARES_ROUNDING * squares else 0.0


@inline
def add_to_value(tables: Tables, key: int, class_index: int, amount: float) -> None:
    values = tables.values
    cell, before = find_cell(values, key, class_index), 0.0
    is_new = cell == MISSING
    if is_new:
        cell = new_cell(values, key, class_index)
    else:
        before = values.cells[uint64(cell), COUNT]
    count = summed(before, amount, tables.state[0]["scale"])
    values.cells[uint64(cell), COUNT] = count
    if is_new or count == 0.0 or tables.state[0]["has_tallies"]:
        entry = values.keys[uint64(key)]
        field, is_token = entry["group"] >> 1, entry["group"] & 1 == 0
        tables.vocabulary[field] += is_token and is_new and entry["cell_count"] == 1
        if count == 0.0:
            drop_cell(values, key, cell)
            tables.vocabulary[field] -= is_token and entry["cell_count"] == 0
        if is_token and tables.state[0]["has_tallies"]:
            _move_tally(tables.tallies, field, class_index, before, count)


@inline
def reserve_tallies(tables: Tables, changes: int) -> bool:
    """Whether the tallies have room for this many changes. If not, note the room wanted."""
    if not tables.state[0]["has_tallies"]:
        return True
    tallies, usage = tables.tallies, tables.tallies.usage[0]
    usage["wanted_keys"] = usage["keys"] + changes + 1
    usage["wanted_text"] = usage["text"] + 8 * (changes + 1) + PADDING
    fits = usage["wanted_keys"] <= len(tallies.keys) and usage["wanted_text"] <= len(tallies.text)
    return bool(reserve_cells(tallies, changes * 2 * len(tables.class_weights)) and fits)


@subroutine
def _move_tally(
    tallies: HashTable, field: int, class_index: int, before: float, after: float
) -> None:
    """A tally's text is its count's eight bytes, little-endian."""
    for count, change in ((before, -1.0), (after, 1.0)):
        if count > 0.0:
            spare, bits = tallies.usage[0]["text"], np.float64(count).view(np.uint64)
            for byte in range(8):
                tallies.text[spare + byte] = bits >> uint64(8 * byte) & uint64(0xFF)
            key = find(tallies, field, tallies.text, spare, 8, True)
            cell = find_cell(tallies, key, class_index)
            if cell == MISSING:
                cell = new_cell(tallies, key, class_index)
            tallies.cells[cell, TALLY] += change
            if tallies.cells[cell, TALLY] == 0.0:
                drop_cell(tallies, key, cell)


@inline
def tallied_count(tallies: HashTable, key: int) -> float:
    return float(uint64(word_at(tallies.text, tallies.keys[key]["text_start"], 8)).view(np.float64))


@inline
def add_to_field(
    tables: Tables, key: int, class_index: int, amounts: tuple[float, float, float, float, float]
) -> None:
    """Add amounts in the order of FIELD_COLUMNS."""
    token_rows, token_total, number_rows, mean, squares = amounts
    fields, scale = tables.fields, tables.state[0]["scale"]
    cell, entry = find_cell(fields, key, class_index), fields.keys[uint64(key)]
    if cell == MISSING:
        cell = new_cell(fields, key, class_index)
        fields.usage[0]["own_fields"] += entry["group"] != 0 and entry["cell_count"] == 1
    stats = fields.cells[uint64(cell)]
    stats[TOKEN_ROWS] = summed(stats[TOKEN_ROWS], token_rows, scale)
    stats[TOKEN_TOTAL] = summed(stats[TOKEN_TOTAL], token_total, scale)
    if summed(stats[NUMBER_ROWS], number_rows, scale) == 0.0:
        stats[NUMBER_ROWS] = stats[MEAN] = stats[SQUARES] = 0.0
    elif number_rows != 0.0:
        stats[NUMBER_ROWS], stats[MEAN], stats[SQUARES] = pooled(
            stats[NUMBER_ROWS], stats[MEAN], stats[SQUARES], number_rows, mean, squares
        )
    if stats[TOKEN_ROWS] == 0.0 and stats[NUMBER_ROWS] == 0.0:
        drop_cell(fields, key, cell)
        fields.usage[0]["own_fields"] -= entry["group"] != 0 and entry["cell_count"] == 0
