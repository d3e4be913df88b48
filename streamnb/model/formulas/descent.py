"""How weighted mode learns a row that has just been scored. With g = softmax(z) − onehot(y):

θ                    its gradient d
γ                    Σ_c g_c·e^γ·(the bracket)_c
w_0, w_j, w_T, w_N   e^γ·Σ_c g_c·(its term)_c
b_c, v_tc, v_gc      g_c
u_w                  Σ_c g_c·λ_wc
w_R, w'_j            e^γ·Σ_c g_c·(its term)_c
w_S, u_tenant        Σ_c g_c·(its term)_c

Each takes a step of AdaGrad:  G ← G + d²,  θ ← θ − η·d / √(G₀ + min(G, G_max)).
The cap on G keeps the steps from dying away, so the weights can follow a stream for years.
"""

import math

import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import CLASS, cells_of
from streamnb.model.counts.tables import COUNT, Tables
from streamnb.model.counts.workspace import (
    BRACKET,
    GRADIENT,
    GRAM_EVIDENCE,
    INVERSE_SMOOTHING,
    LOG_PRIOR,
    OWN_EVIDENCE,
    OWN_LIFT,
    PRIOR,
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
    HIGHEST_BETA,
    LIFT_SLOT,
    LOWEST_BETA,
    NO_CLASS,
    PRIOR_SLOT,
    ROW_WEIGHT_SLOT,
    SHARED_SLOT,
    TILES_SLOT,
)
from streamnb.model.formulas.robust_tokens import start_robust_sums
from streamnb.model.formulas.runs import (
    LONG_RUN,
    in_sorted_rows,
    note_label,
    rule_out_absent,
)
from streamnb.model.formulas.tuning import expected_gap, tune_beta
from streamnb.model.formulas.weighted import (
    FIELD_START,
    GRAMS_START,
    LIFT_START,
    MOST_WEIGHT,
    PRIOR_START,
    SHARED_START,
    TILES_START,
    Z,
    answer,
    blend_terms,
    exp_of,
    feature_share,
    softmax,
    weigh_described,
)
from streamnb.model.jit import Floats, Struct, apart, inline, subroutine
from streamnb.model.weights.patterns import Weights
from streamnb.model.weights.slots import slot_in
from streamnb.model.weights.table import (
    WeightTable,
    cell_to_change,
    cells_in,
    decay_at,
    place_in,
    reserve,
    run_of,
    to_change,
    weight_of,
)

# Each is η, G₀ and G_max.
TRUST_STEP = 0.3, 1.0, 10_000.0  # β, γ and w, each of which moves the answer to every row
BIAS_STEP = 0.3, 1.0, 100.0  # b
TOKEN_STEP = 0.3, 0.3, 100.0  # u
PATTERN_STEP = 0.1, 0.3, 100.0  # v
TENANT_STEP = 0.1, 1.0, 100.0  # A tenant's u
MOST_GRADIENT, LEAST_GRADIENT = 10.0, 0.001
# A row whose class already has this probability is only counted. That spares half of all rows.
EASY = 0.95
# A row counts as its weight over the usual one, which is a geometric mean over this many rows.
USUAL_WEIGHT_ROWS, MOST_IMPORTANCE = 1000, 10.0

_OTHER_SLOTS = 16  # More than there are for the model as a whole.


@inline
def learn_described(
    tables: Tables,
    weights: Weights,
    work: Workspace,
    feature_count: int,
    live_classes: int,
    example: tuple[int, float, int],
    answers: bool,
    tunes: bool,
) -> bool:
    """Learn a row after `describe_row`, given its class and weight, and the model's size.

    If it `answers`, it first writes PROBABILITY. If the weights lack room, it only returns False.
    """
    (y, weight, examples), table = example, weights.table
    is_informed = weigh_described(tables, weights, work, feature_count, live_classes)
    if not has_room_to_descend(weights, work, feature_count, len(tables.class_weights)):
        return False
    if answers:
        answer(tables, weights, work, is_informed)
    if tunes and is_informed and tables.class_weights[y] > 0.0:
        tune_betas(tables, table, work, y, weights.patterns.row[0]["known"] > 0)
    if weight > 0.0:
        importance, time = _importance_of(table, weight, examples), tables.state[0]["wanted_clock"]
        descend(tables, weights, work, feature_count, live_classes, y, importance, time)
    return True


@inline
def has_room_to_descend(
    weights: Weights, work: Workspace, feature_count: int, classes: int
) -> bool:
    row = weights.patterns.row[0]
    keys = work.features[feature_count - 1]["last"] if feature_count else 0
    slots = _OTHER_SLOTS + feature_count + keys + row["tiles"] + row["grams"]
    # Every class's arrivals change, and the bias's run may move several times as it grows.
    return reserve(weights.table, slots, row["cells"] + 6 * classes)


@subroutine
def tune_betas(
    tables: Tables, table: WeightTable, work: Workspace, y: int, tunes_robust: bool
) -> None:
    """Calibrate both formulas on the terms, since either may have to answer next."""
    classes, p, score = len(tables.class_weights), work.per_class[GRADIENT], work.per_class[SCORE]
    if tunes_robust:
        blend_terms(tables, table, work, True, p)
        tune_beta(tables.parameters, expected_gap(p, score, classes, y))
    if not in_sorted_rows(table):
        blend_terms(tables, table, work, False, p)
        cell = cell_to_change(table, BETA_SLOT, NO_CLASS)
        _step(cell, expected_gap(p, score, classes, y), TRUST_STEP, 1.0)
        cell["weight"] = min(max(cell["weight"], LOWEST_BETA), HIGHEST_BETA)


@inline
def _importance_of(table: WeightTable, weight: float, examples: int) -> float:
    """How much a row of this weight counts, so that the unit of the weights does not matter."""
    usual = weight_of(table, ROW_WEIGHT_SLOT)
    if weight == 1.0 and usual == 0.0:
        return 1.0
    usual += (math.log(weight) - usual) / min(examples + 1, USUAL_WEIGHT_ROWS)
    cell_to_change(table, ROW_WEIGHT_SLOT, NO_CLASS)["weight"] = usual
    return min(weight / math.exp(usual), MOST_IMPORTANCE)


@apart
def descend(
    tables: Tables,
    weights: Weights,
    work: Workspace,
    feature_count: int,
    live_classes: int,
    y: int,
    importance: float,
    time: float,
) -> None:
    """Count the row's patterns and step each weight, unless the row was easy or is out of order."""
    table, row, classes = weights.table, weights.patterns.row[0], len(tables.class_weights)
    prior, g = work.per_class[PRIOR, y], work.per_class[GRADIENT]
    note_label(table, y, work.per_class[PRIOR])
    state = table.state[0]
    if in_sorted_rows(table) or (state["run_is_first"] and state["run_rows"] > LONG_RUN):
        return
    is_contested = live_classes > 1 and prior > 0.0
    if is_contested:
        for c in range(classes):
            g[c] = work.terms[Z, c]
        rule_out_absent(table, g)
        softmax(g, classes, g)
        if g[y] > EASY:
            return
        g[y] -= 1.0
    # A row from before the clock has already faded.
    unit = 1.0 / decay_at(table, max(time, tables.state[0]["clock"]))
    importance *= min(1.0, 1.0 / (unit * decay_at(table, time)))
    if importance < LEAST_GRADIENT:
        return
    is_informed = row["known"] + row["known_grams"] > 0
    steps = is_contested and is_informed and not state["run_is_first"]
    for c in range(classes):
        g[c] = importance * g[c] if steps else 0.0
    if steps:
        _step_trust(weights, work, feature_count, classes)
        _step_tokens(tables, table, work, feature_count, live_classes)
        if row["tenant_slot"]:
            _step_tenant(table, work, row["tenant_slot"], classes, unit)
    _learn_patterns(weights, g, y, importance, unit)


@inline
def _step(cell: Struct, d: float, step: tuple[float, float, float], unit: float) -> None:
    """`unit` is how an amount of 1 is stored in the cell."""
    rate, start, most = step
    d, squares = min(max(d, -MOST_GRADIENT), MOST_GRADIENT), cell["squares"] / unit
    if squares < most:
        squares += d * d
        cell["squares"] = unit * squares
    cell["weight"] -= unit * rate * d / math.sqrt(start + min(squares, most))


@inline
def dot(g: Floats, values: Floats, classes: int) -> float:
    total = 0.0
    for c in range(classes):
        if g[c]:  # A class that is ruled out has a value of −∞.
            total += g[c] * values[c]
    return total


@subroutine
def _step_w(table: WeightTable, slot: int, start: float, d: float) -> None:
    if d:
        cell = cell_to_change(table, slot, NO_CLASS)
        _step(cell, d, TRUST_STEP, 1.0)
        cell["weight"] = min(max(cell["weight"], -start), MOST_WEIGHT)


@inline
def _step_trust(weights: Weights, work: Workspace, feature_count: int, classes: int) -> None:
    """Step γ, each w and each b."""
    table, per_class, g = weights.table, work.per_class, work.per_class[GRADIENT]
    row = weights.patterns.row[0]
    gamma, cell = exp_of(table, GAMMA_SLOT), cell_to_change(table, GAMMA_SLOT, NO_CLASS)
    _step(cell, gamma * dot(g, per_class[BRACKET], classes), TRUST_STEP, 1.0)
    cell["weight"] = min(max(cell["weight"], LOWEST_BETA), HIGHEST_BETA)
    for slot, start, term in (
        (PRIOR_SLOT, PRIOR_START, LOG_PRIOR),
        (TILES_SLOT, TILES_START, TILE_EVIDENCE),
        (GRAMS_SLOT, GRAMS_START, GRAM_EVIDENCE),
    ):
        _step_w(table, slot, start, gamma * dot(g, per_class[term], classes))
    if row["tenant_slot"]:
        _step_w(table, LIFT_SLOT, LIFT_START, gamma * dot(g, per_class[OWN_LIFT], classes))
        _step_w(table, SHARED_SLOT, SHARED_START, dot(g, per_class[SHARED_TERMS], classes))
    for place in range(min(feature_count, len(work.terms) - WEIGHTED_TERMS - 1)):
        if work.features[place]["known"]:
            share = gamma * feature_share(row, work.features[place])
            d = share * dot(g, work.terms[WEIGHTED_TERMS + place], classes)
            _step_w(table, slot_in(FIELD_SLOTS, work.features[place]["id"]), FIELD_START, d)
    for c in range(classes):
        if abs(g[c]) > LEAST_GRADIENT:
            _step(cell_to_change(table, BIAS_SLOT, c), g[c], BIAS_STEP, 1.0)


@inline
def _step_tokens(
    tables: Tables, table: WeightTable, work: Workspace, feature_count: int, live_classes: int
) -> None:
    values, inverse, g = tables.values, work.per_class[INVERSE_SMOOTHING], work.per_class[GRADIENT]
    for feature in work.features[:feature_count]:
        if feature["is_number"] or feature["is_own"] or not feature["known"]:
            continue
        start_robust_sums(tables, work, feature, live_classes)
        for place in range(feature["first"], feature["last"]):
            d = 0.0
            for cell in cells_of(values, work.keys[uint64(place)]):
                c = uint64(values.cells[uint64(cell), CLASS])
                if abs(g[c]) > LEAST_GRADIENT:
                    d += g[c] * math.log(1.0 + values.cells[uint64(cell), COUNT] * inverse[c])
            if abs(d) > LEAST_GRADIENT:
                slot = int(np.int64(work.hashes[uint64(place)]))
                _step(cell_to_change(table, slot, NO_CLASS), d, TOKEN_STEP, 1.0)


@inline
def _step_tenant(table: WeightTable, work: Workspace, slot: int, classes: int, unit: float) -> None:
    """This lets one tenant overrule the shared answer, however many others agree with it."""
    d = dot(work.per_class[GRADIENT], work.per_class[OWN_EVIDENCE], classes)
    if abs(d) > LEAST_GRADIENT:
        cell = cell_to_change(table, slot, NO_CLASS)
        _step(cell, d, TENANT_STEP, unit)
        cell["weight"] = max(cell["weight"], 0.0)


@inline
def _learn_patterns(weights: Weights, g: Floats, y: int, importance: float, unit: float) -> None:
    """Count each tile and gram for the class, and step its v in each class that has a cell."""
    table, row = weights.table, weights.patterns.row[0]
    for place in range(row["tiles"] + row["grams"]):
        slot = weights.patterns.found[uint64(place)]["slot"] + 0
        run = run_of(table, slot)
        to_change(table, slot, place_in(table, run, slot, y))["count"] += importance * unit
        for at in cells_in(run):
            d = g[uint64(table.cells[uint64(at)]["class"])]
            if abs(d) > LEAST_GRADIENT:
                _step(to_change(table, slot, at), d, PATTERN_STEP, unit)
    if row["grams"]:
        cell_to_change(table, GRAM_TOTALS_SLOT, y)["count"] += importance * unit * row["grams"]
