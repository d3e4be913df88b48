"""Shares out weighted mode's log odds. Grams and tiles are credited to their fields."""

import math

import numpy as np

from streamnb.model.counts.hash_table import CLASS, MISSING, cells_of
from streamnb.model.counts.lookup import look_up
from streamnb.model.counts.tables import COUNT, Tables
from streamnb.model.counts.workspace import (
    GRAM_SMOOTHING,
    INVERSE_SMOOTHING,
    LOG_PRIOR,
    PRIOR,
    PROBABILITY,
    WEIGHTED_TERMS,
    Workspace,
)
from streamnb.model.explanation.terms import AGAINST, FOR, PRIOR_SHARE
from streamnb.model.format.schema import (
    BETA_SLOT,
    BIAS_SLOT,
    FIELD_SLOTS,
    GAMMA_SLOT,
    GRAMS_SLOT,
    PRIOR_SLOT,
    TILES_SLOT,
)
from streamnb.model.formulas.prior import begin_scoring
from streamnb.model.formulas.robust_tokens import start_robust_sums
from streamnb.model.formulas.weighted import (
    FIELD_START,
    GRAMS_START,
    PRIOR_START,
    TILES_START,
    answer,
    exp_of,
    root_share,
    shared_weight,
    trust,
    weigh_row_weighted,
)
from streamnb.model.input.packed_rows import Rows
from streamnb.model.jit import Floats, Ints, inline, kernel
from streamnb.model.settings import Formula
from streamnb.model.weights.patterns import Weights
from streamnb.model.weights.slots import slot_in
from streamnb.model.weights.table import cells_in, count_in, decay_at, run_of, weight_of
from streamnb.model.weights.tiles import tile_size


@kernel
def share_out_weighted(
    tables: Tables,
    rows: Rows,
    row: int,
    work: Workspace,
    formula: Formula,
    pair: Ints,
    summary: Floats,
    keys: Ints,
    shares: Floats,
    weights: Weights,
) -> int:
    """Write a (field, key) and a share for each feature, then for each token. Return how many.

    A tenant's own features get no share here.
    """
    table, sizes, per_class = weights.table, weights.patterns.row[0], work.per_class
    live_classes = begin_scoring(tables.class_weights, tables.state[0]["scale"], work, True)
    count = feature_count = look_up(tables, rows, row, work, formula, False, False)
    is_informed = weigh_row_weighted(tables, weights, rows, work, count, live_classes)
    answer(tables, weights, work, is_informed)
    summary[FOR], summary[AGAINST] = (
        per_class[PROBABILITY, pair[0]],
        per_class[PROBABILITY, pair[1]],
    )
    summary[PRIOR_SHARE] = per_class[LOG_PRIOR, pair[0]] - per_class[LOG_PRIOR, pair[1]]
    if not is_informed:
        return 0
    gamma, sharpness = exp_of(table, GAMMA_SLOT), exp_of(table, BETA_SLOT)
    summary[PRIOR_SHARE] *= sharpness * gamma * trust(table, PRIOR_SLOT, PRIOR_START)
    for at in cells_in(run_of(table, BIAS_SLOT)):
        cell = table.cells[at]
        summary[PRIOR_SHARE] += sharpness * _side(pair, cell["class"]) * cell["weight"]

    w_shared = shared_weight(weights)
    for place in range(feature_count):
        feature = work.features[place]
        keys[place, 0], keys[place, 1], shares[place] = feature["field"], MISSING, 0.0
        if feature["is_own"] or not feature["known"]:
            continue
        w = trust(table, slot_in(FIELD_SLOTS, feature["id"]), FIELD_START)
        w *= gamma * root_share(sizes["known"])
        if feature["is_number"]:
            evidence = work.terms[WEIGHTED_TERMS + place]
            shares[place] = w * (evidence[pair[0]] - evidence[pair[1]])
            continue
        start_robust_sums(tables, work, feature, live_classes)
        for token in range(feature["first"], feature["last"]):
            u = w_shared * weight_of(table, int(np.int64(work.hashes[token])))
            gap = token_gap(tables, work, work.keys[token], pair)
            keys[count, 0], keys[count, 1] = feature["field"], work.keys[token]
            shares[count] = (w + u * root_share(sizes["known_tokens"])) * gap
            count += 1
    _credit_patterns(tables, weights, work, pair, shares)
    for place in range(count):
        shares[place] *= sharpness
    return count


@inline
def _side(pair: Ints, class_index: int) -> float:
    return 1.0 if class_index == pair[0] else -1.0 if class_index == pair[1] else 0.0


@inline
def token_gap(tables: Tables, work: Workspace, key: int, pair: Ints) -> float:
    """λ_w of the first class, less that of the second."""
    cells, gap = tables.values.cells, 0.0
    for cell in cells_of(tables.values, key):
        c = int(cells[cell, CLASS])
        if _side(pair, c):
            ratio = cells[cell, COUNT] * work.per_class[INVERSE_SMOOTHING, c]
            gap += _side(pair, c) * math.log(1.0 + ratio)
    return gap


@inline
def _credit_patterns(
    tables: Tables, weights: Weights, work: Workspace, pair: Ints, shares: Floats
) -> None:
    """Add a gram's share to its feature's, and split a tile's evenly among its features."""
    table, patterns, sizes = weights.table, weights.patterns, weights.patterns.row[0]
    gamma, decay = exp_of(table, GAMMA_SLOT), decay_at(table, tables.state[0]["clock"])
    w_shared = shared_weight(weights)
    per_tile = gamma * trust(table, TILES_SLOT, TILES_START) / max(sizes["tiles"], 1)
    per_gram = gamma * trust(table, GRAMS_SLOT, GRAMS_START) * root_share(sizes["known_grams"])
    for place in range(sizes["tiles"] + sizes["grams"]):
        pattern, is_tile, share = patterns.found[place], place < sizes["tiles"], 0.0
        for cell in table.cells[pattern["first"] : pattern["first"] + pattern["length"]]:
            c = cell["class"]
            if not _side(pair, c):
                continue
            if is_tile:
                own = per_tile * math.log(1.0 + count_in(cell) * decay / work.per_class[PRIOR, c])
            else:
                own = per_gram * math.log(1.0 + count_in(cell) * work.per_class[GRAM_SMOOTHING, c])
            v = cell["weight"] * decay * w_shared
            own += v * root_share(sizes["tiles"] if is_tile else sizes["grams"])
            share += _side(pair, c) * own
        if is_tile:
            size = tile_size(place, sizes["tiled_features"])
            for member in patterns.plans[sizes["plan"], place, :size]:
                shares[member["feature"]] += share / size
        else:
            shares[pattern["feature"]] += share
