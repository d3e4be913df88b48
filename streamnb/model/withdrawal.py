"""Takes back what rows taught beside their counts, when their labels are withdrawn.

The steps that a row caused were not kept, so each is estimated by scoring the row now, and taken in
reverse. That cannot be exact, and going up a gradient runs away. So a weight moves only towards
where it started, and stops there. Only the weights that move the answer to every row are changed:
β, γ, w and b. The row also leaves the counts of its patterns, if it seems to be in them.
"""

import math

import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import MISSING
from streamnb.model.counts.lookup import look_up
from streamnb.model.counts.tables import Tables
from streamnb.model.counts.workspace import (
    BRACKET,
    GRADIENT,
    GRAM_EVIDENCE,
    LOG_PRIOR,
    OWN_LIFT,
    PROBABILITY,
    SCORE,
    SHARED_TERMS,
    TILE_EVIDENCE,
    WEIGHTED_TERMS,
    Workspace,
)
from streamnb.model.format.schema import (
    BETA_SLOT,
    BIAS_SLOT,
    FIELD_SLOTS,
    GAMMA_SLOT,
    GRAM_TOTALS_SLOT,
    GRAMS_SLOT,
    LIFT_SLOT,
    NO_CLASS,
    PRIOR_SLOT,
    ROW_WEIGHT_SLOT,
    SHARED_SLOT,
    TILES_SLOT,
)
from streamnb.model.formulas.descent import (
    BIAS_STEP,
    EASY,
    MOST_GRADIENT,
    MOST_IMPORTANCE,
    TRUST_STEP,
    dot,
    has_room_to_descend,
)
from streamnb.model.formulas.prior import begin_scoring
from streamnb.model.formulas.scoring import score_row
from streamnb.model.formulas.tuning import LEARNING_RATE, expected_gap
from streamnb.model.formulas.weighted import (
    Z,
    blend_terms,
    exp_of,
    feature_share,
    softmax,
    weigh_row_weighted,
)
from streamnb.model.input.packed_rows import Rows
from streamnb.model.jit import Floats, Ints, inline, kernel, subroutine
from streamnb.model.settings import Formula
from streamnb.model.state import Examples, ModelState
from streamnb.model.weights.patterns import Weights
from streamnb.model.weights.slots import slot_in
from streamnb.model.weights.table import (
    WeightTable,
    cells_in,
    decay_at,
    run_of,
    to_change,
    weight_of,
)

# A tile's bins move as its fields' deviations do, so a counted row may lack this share of its own.
_MOVED_TILES = 0.25


def withdraw(model: ModelState, examples: Examples) -> None:
    """The examples' counts must be out of the model already, but their classes still in it."""
    if not model.settings.is_robust:
        return
    ys, work = model.class_numbers(examples.labels), model.workspace(examples.features)
    fades = np.ones(len(ys))
    if len(examples.times):
        fades = 2.0 ** (np.minimum(examples.times - model.clock, 0) / model.settings.half_lives[0])
    given = model.tables[0], examples.features.rows, ys, fades, work, model.formula
    if not model.weights:
        _untune(*given)
        return
    # All the patterns go first, or they would speak for the labels that are withdrawn.
    for uncounts in True, False:
        row = 0
        while (
            row := _withdraw_rows(
                *given, model.weights.for_kernels, examples.weights, uncounts, row
            )
        ) < len(ys):
            model.weights.make_room(model.clock)


@kernel
def _untune(
    tables: Tables, rows: Rows, ys: Ints, fades: Floats, work: Workspace, formula: Formula
) -> None:
    live_classes = begin_scoring(tables.class_weights, tables.state[0]["scale"], work, True)
    for row, y in enumerate(ys):
        feature_count = look_up(tables, rows, row, work, formula, False, False)
        if tables.class_weights[y] and score_row(
            tables, work, feature_count, formula, live_classes
        ):
            _reverse_robust_beta(tables, work, y, fades[row])


@kernel
def _withdraw_rows(
    tables: Tables,
    rows: Rows,
    ys: Ints,
    fades: Floats,
    work: Workspace,
    formula: Formula,
    weights: Weights,
    row_weights: Floats,
    uncounts: bool,
    first: int,
) -> int:
    """Uncount patterns, or else reverse steps, until the journal must grow. Return that row."""
    table, state, classes = weights.table, tables.state[0], len(tables.class_weights)
    live_classes = begin_scoring(tables.class_weights, state["scale"], work, True)
    usual = math.exp(weight_of(table, ROW_WEIGHT_SLOT))
    for row in range(first, len(ys)):
        y, feature_count = ys[row], look_up(tables, rows, row, work, formula, False, False)
        if not tables.class_weights[y]:
            continue
        if not weigh_row_weighted(tables, weights, rows, work, feature_count, live_classes):
            continue
        if not has_room_to_descend(weights, work, feature_count, classes):
            return row
        importance = fades[row] * min(row_weights[row] / usual, MOST_IMPORTANCE)
        blend_terms(tables, table, work, True, work.per_class[PROBABILITY])
        softmax(work.terms[Z], classes, work.per_class[GRADIENT])
        if uncounts:
            # Its own patterns can make a row look easy now, so the counts have to agree.
            if work.per_class[GRADIENT, y] <= EASY or work.per_class[PROBABILITY, y] < 0.5:
                _uncount_patterns(weights, y, importance / decay_at(table, state["clock"]))
            continue
        _reverse_robust_beta(tables, work, y, fades[row])
        if not table.state[0]["is_skewed"]:
            _reverse_trust(weights, work, feature_count, classes, y, importance)
            blend_terms(tables, table, work, False, work.per_class[PROBABILITY])
            d = expected_gap(work.per_class[PROBABILITY], work.per_class[SCORE], classes, y)
            _reverse(table, BETA_SLOT, NO_CLASS, fades[row] * d, TRUST_STEP)
    return len(ys)


@inline
def _stepped_back(weight: float, d: float, rate: float, squares: float) -> float:
    """θ + η·d / √G, but no further than 0, and not away from it."""
    moved = weight + rate * min(max(d, -MOST_GRADIENT), MOST_GRADIENT) / math.sqrt(squares)
    return min(max(moved, min(weight, 0.0)), max(weight, 0.0))


@inline
def _reverse_robust_beta(tables: Tables, work: Workspace, y: int, fade: float) -> None:
    overall, classes = tables.parameters.overall[0], len(tables.class_weights)
    d = fade * expected_gap(work.per_class[PROBABILITY], work.per_class[SCORE], classes, y)
    overall["beta"] = _stepped_back(overall["beta"], d, LEARNING_RATE, overall["beta_squares"])


@inline
def _place_if_any(table: WeightTable, slot: int, class_index: int) -> int:
    for place in cells_in(run_of(table, slot)):
        if table.cells[uint64(place)]["class"] == class_index:
            return np.int64(place)  # type: ignore[return-value]
    return MISSING


@subroutine
def _reverse(
    table: WeightTable, slot: int, class_index: int, d: float, step: tuple[float, float, float]
) -> None:
    rate, start, most = step
    place = _place_if_any(table, slot, class_index)
    if place != MISSING:
        cell = to_change(table, slot, place)
        squares = start + min(cell["squares"], most)
        cell["weight"] = _stepped_back(cell["weight"] + 0.0, d, rate, squares)


@inline
def _reverse_trust(
    weights: Weights, work: Workspace, feature_count: int, classes: int, y: int, importance: float
) -> None:
    """γ, each w and each b, by the gradients that `descent` lists. GRADIENT holds softmax(z)."""
    table, per_class, g = weights.table, work.per_class, work.per_class[GRADIENT]
    for c in range(classes):
        g[c] = importance * (g[c] - (c == y))
        _reverse(table, BIAS_SLOT, c, g[c], BIAS_STEP)
    gamma = exp_of(table, GAMMA_SLOT)
    for slot, term in (
        (GAMMA_SLOT, BRACKET),
        (PRIOR_SLOT, LOG_PRIOR),
        (TILES_SLOT, TILE_EVIDENCE),
        (GRAMS_SLOT, GRAM_EVIDENCE),
    ):
        _reverse(table, slot, NO_CLASS, gamma * dot(g, per_class[term], classes), TRUST_STEP)
    row = weights.patterns.row[0]
    if row["tenant_slot"]:
        d = gamma * dot(g, per_class[OWN_LIFT], classes)
        _reverse(table, LIFT_SLOT, NO_CLASS, d, TRUST_STEP)
        _reverse(table, SHARED_SLOT, NO_CLASS, dot(g, per_class[SHARED_TERMS], classes), TRUST_STEP)
    for place in range(min(feature_count, len(work.terms) - WEIGHTED_TERMS - 1)):
        if work.features[place]["known"]:
            share = gamma * feature_share(row, work.features[place])
            d = share * dot(g, work.terms[WEIGHTED_TERMS + place], classes)
            _reverse(
                table, slot_in(FIELD_SLOTS, work.features[place]["id"]), NO_CLASS, d, TRUST_STEP
            )


@inline
def _uncount_patterns(weights: Weights, y: int, amount: float) -> None:
    """A row that was counted left this amount in each of its patterns. An easy one left none."""
    table, row, found = weights.table, weights.patterns.row[0], weights.patterns.found
    lacking = 0
    for pattern in found[: row["tiles"] + row["grams"]]:
        place = _place_if_any(table, pattern["slot"] + 0, y)
        lacking += place == MISSING or table.cells[place]["count"] < 0.5 * amount
    if lacking <= _MOVED_TILES * row["tiles"]:
        for pattern in found[: row["tiles"] + row["grams"]]:
            _uncount(table, pattern["slot"] + 0, y, amount)
        _uncount(table, GRAM_TOTALS_SLOT, y, amount * row["grams"])


@subroutine
def _uncount(table: WeightTable, slot: int, y: int, amount: float) -> None:
    """The row takes its share of the pattern's v with it."""
    place = _place_if_any(table, slot, y)
    if place != MISSING and table.cells[place]["count"] > 0.0:
        cell = to_change(table, slot, place)
        left = max(cell["count"] - amount, 0.0)
        cell["weight"], cell["count"] = cell["weight"] * left / cell["count"], left
