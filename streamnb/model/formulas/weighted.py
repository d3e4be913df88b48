"""Weighted mode's score: robust mode's evidence, trusted as far as learnt weights say.

    z_c = e^γ·(w_0·log π_c + Σ_j w_j·l_jc/√m + w_T·T_c + w_N·N_c) + b_c
          + Σ_tokens u_w·λ_wc/√m_w + Σ_tiles v_tc/√m_t + Σ_grams v_gc/√m_g
    P   = softmax(e^β·z)

    λ_wc = log(1 + n_cw/s_c)
    T_c  = the mean over tiles of log(1 + n_tc/π_c)
    N_c  = Σ_grams log(1 + n_gc/s'_c) / √(known grams),  s'_c = (t'_c + 1/K) / (Σt' + 1)

m_w, m_t and m_g count the row's known tokens, its tiles and its grams, and t'_c is the class's
total of grams. `descent` learns the weights. While `runs` says that they cannot be trusted, the
answer is robust mode's.

A row whose tenant has rows gets more, with R and l' from `tenant`, and m' of its values known:

    z_c += e^γ·(w_R·R_c + Σ_j w'_j·l'_jc/√m') + u_tenant·Σ_j l'_jc/√m' + (w_S − 1)·S_c

S is the second line of z. Where tenants disagree, it has learnt noise, and w_S turns it down.
"""

import math

import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import CLASS, cells_of, is_live
from streamnb.model.counts.tables import COUNT, Tables
from streamnb.model.counts.workspace import (
    BRACKET,
    EVIDENCE,
    GRAM_EVIDENCE,
    GRAM_SMOOTHING,
    INVERSE_SMOOTHING,
    LOG_PRIOR,
    OWN_BRACKET,
    OWN_EVIDENCE,
    OWN_LIFT,
    OWN_PRIOR,
    PRIOR,
    PROBABILITY,
    PRODUCT,
    SCORE,
    SHARED_TERMS,
    TILE_EVIDENCE,
    WEIGHT_SUM,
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
    PRIOR_SLOT,
    SHARED_SLOT,
    TILES_SLOT,
    TOKEN_SLOTS,
)
from streamnb.model.formulas.moments import density_slot
from streamnb.model.formulas.robust_numbers import lone_number, robust_number
from streamnb.model.formulas.robust_tokens import robust_tokens, start_robust_sums
from streamnb.model.formulas.runs import is_wary
from streamnb.model.formulas.smoothing import FORGOTTEN, LARGEST_PRODUCT
from streamnb.model.formulas.tenant import own_evidence, tenant_place, write_own_prior
from streamnb.model.input.packed_rows import Rows
from streamnb.model.jit import Floats, Struct, Structs, apart, inline, subroutine
from streamnb.model.numba_internals import prefetch
from streamnb.model.weights.grams import append_grams
from streamnb.model.weights.patterns import (
    GRAM_CHARACTERS,
    GRAM_CHARACTERS_IN_ROW,
    Patterns,
    Weights,
    is_category,
)
from streamnb.model.weights.slots import key_hash, own_id, slot_in, tenant_slot
from streamnb.model.weights.table import (
    WeightTable,
    cells_in,
    count_in,
    decay_at,
    home_of,
    prefetch_run,
    run_from,
    run_of,
    weight_of,
)
from streamnb.model.weights.tiles import prepare_number, write_tiles

# The table holds how far each weight has moved from its start.
PRIOR_START, FIELD_START, TILES_START, GRAMS_START = 1.0, 0.5, 2.0, 0.5
LIFT_START = SHARED_START = 1.0
MOST_WEIGHT = 100.0

# The rows of `Workspace.terms`: robust mode's two, then z, and then l_j of each feature that fits.
Z = 2


@inline
def trust(table: WeightTable, slot: int, start: float) -> float:
    """A w. Several learners' steps can add up past a limit, so limits apply as it is read."""
    return min(max(start + weight_of(table, slot), 0.0), MOST_WEIGHT)


@inline
def exp_of(table: WeightTable, slot: int) -> float:
    """e^γ or e^β."""
    return math.exp(min(max(weight_of(table, slot), LOWEST_BETA), HIGHEST_BETA))


@inline
def root_share(count: int) -> float:
    return 1.0 / math.sqrt(max(count, 1))


@inline
def feature_share(row: Struct, feature: Struct) -> float:
    """1/√m, or 1/√m' for a tenant's own feature."""
    return root_share(row["known_own"] if feature["is_own"] else row["known"])


@inline
def tenant_weight(tables: Tables, weights: Weights) -> float:
    """u of the row's tenant, which must have rows."""
    table, slot = weights.table, weights.patterns.row[0]["tenant_slot"]
    return decay_at(table, tables.state[0]["clock"]) * weight_of(table, slot)


@inline
def shared_weight(weights: Weights) -> float:
    """w_S, or 1 unless the row's tenant has rows."""
    has_tenant = weights.patterns.row[0]["tenant_slot"]
    return trust(weights.table, SHARED_SLOT, SHARED_START) if has_tenant else 1.0


@inline
def weigh_row_weighted(
    tables: Tables,
    weights: Weights,
    rows: Rows,
    work: Workspace,
    feature_count: int,
    live_classes: int,
) -> bool:
    """Write the terms, and all that `descend` needs. Return whether any of the row is known."""
    describe_row(tables, weights, rows, work, feature_count, live_classes)
    return weigh_described(tables, weights, work, feature_count, live_classes)


@apart
def describe_row(
    tables: Tables,
    weights: Weights,
    rows: Rows,
    work: Workspace,
    feature_count: int,
    live_classes: int,
) -> None:
    """Write each feature's evidence, and the slots of the row's tokens and patterns."""
    _weigh_features(tables, weights, work, feature_count, live_classes)
    _write_patterns(weights.patterns, rows, work, feature_count)


@apart
def weigh_described(
    tables: Tables, weights: Weights, work: Workspace, feature_count: int, live_classes: int
) -> bool:
    table, row, classes = weights.table, weights.patterns.row[0], len(tables.class_weights)
    per_class, terms = work.per_class, work.terms
    _find_patterns(weights)
    _weigh_tokens(tables, weights, work, feature_count, live_classes)
    _weigh_patterns(tables, weights, work, live_classes)
    tenant, row["tenant_slot"] = tenant_place(tables, work, feature_count), 0
    for c in range(classes if tenant < feature_count else 0):
        per_class[SHARED_TERMS, c] = terms[Z, c]

    share, gamma = root_share(row["known"]), exp_of(table, GAMMA_SLOT)
    w_prior = trust(table, PRIOR_SLOT, PRIOR_START)
    w_tiles, w_grams = trust(table, TILES_SLOT, TILES_START), trust(table, GRAMS_SLOT, GRAMS_START)
    for c in range(classes):
        terms[0, c], terms[1, c] = share * per_class[LOG_PRIOR, c], share * terms[1, c]
        per_class[BRACKET, c] = (
            w_prior * per_class[LOG_PRIOR, c]
            + share * per_class[BRACKET, c]
            + w_tiles * per_class[TILE_EVIDENCE, c]
            + w_grams * per_class[GRAM_EVIDENCE, c]
        )
        terms[Z, c] += gamma * per_class[BRACKET, c]
        if per_class[PRIOR, c] == 0.0:
            terms[Z, c] = -math.inf
    for place in cells_in(run_of(table, BIAS_SLOT)):
        terms[Z, table.cells[place]["class"]] += table.cells[place]["weight"]
    if tenant < feature_count:
        _add_tenant(tables, weights, work, tenant, live_classes)
    return bool(row["known"] + row["known_grams"])


@subroutine
def _add_tenant(
    tables: Tables, weights: Weights, work: Workspace, tenant: int, live_classes: int
) -> None:
    """Add what the own features say, which follow the one at `tenant`.

    Robust mode's terms take it with no weights, so a wary model still tells its tenants apart.
    """
    table, row, classes = weights.table, weights.patterns.row[0], len(tables.class_weights)
    per_class, terms = work.per_class, work.terms
    key = tables.fields.keys[work.features[tenant]["field"]]
    row["tenant_slot"] = tenant_slot(tables.fields.text, key["text_start"] + 0, key["group"] + 0)
    prefetch_run(table, row["tenant_slot"])
    write_own_prior(tables, work, work.features[tenant])
    evidence, own, bracket = per_class[EVIDENCE], per_class[OWN_EVIDENCE], per_class[OWN_BRACKET]
    for c in range(classes):
        own[c] = bracket[c] = 0.0
    row["known_own"] = 0
    for place in range(tenant):
        shared, feature = work.features[place], work.features[tenant + 1 + place]
        if shared["known"]:
            feature["known"] = own_evidence(tables, work, feature, live_classes)
        if feature["known"]:
            row["known_own"] += feature["known"]
            feature["id"] = own_id(shared["id"])
            weight = trust(table, slot_in(FIELD_SLOTS, feature["id"]), FIELD_START)
            kept = min(WEIGHTED_TERMS + tenant + 1 + place, len(terms) - 1)
            for c in range(classes):
                own[c] += evidence[c]
                bracket[c] += weight * evidence[c]
                terms[kept, c] = evidence[c]

    share, gamma = root_share(row["known_own"]), exp_of(table, GAMMA_SLOT)
    w_lift, u = trust(table, LIFT_SLOT, LIFT_START), tenant_weight(tables, weights)
    w_shared = shared_weight(weights)
    for c in range(classes):
        own[c] *= share
        bracket[c] = w_lift * per_class[OWN_LIFT, c] + share * bracket[c]
        per_class[BRACKET, c] += bracket[c]
        terms[1, c] += per_class[OWN_LIFT, c] + own[c]
        terms[Z, c] += gamma * bracket[c] + u * own[c] + (w_shared - 1) * per_class[SHARED_TERMS, c]


@inline
def softmax(scores: Floats, classes: int, out: Floats) -> None:
    highest, total = -math.inf, 0.0
    for c in range(classes):
        highest = max(highest, scores[c])
    for c in range(classes):
        out[c] = 1.0 if scores[c] == highest else math.exp(scores[c] - highest)
        total += out[c]
    for c in range(classes):
        out[c] /= total


@inline
def answer(tables: Tables, weights: Weights, work: Workspace, is_informed: bool) -> None:
    """Write PROBABILITY, from the terms."""
    classes, per_class = len(tables.class_weights), work.per_class
    if is_wary(weights.table):
        is_informed = weights.patterns.row[0]["known"] > 0
    if is_informed:
        blend_terms(tables, weights.table, work, is_wary(weights.table), per_class[PROBABILITY])
    else:
        prior = OWN_PRIOR if weights.patterns.row[0]["tenant_slot"] else PRIOR
        for c in range(classes):
            per_class[PROBABILITY, c] = per_class[prior, c]


@inline
def blend_terms(
    tables: Tables, table: WeightTable, work: Workspace, as_robust: bool, out: Floats
) -> None:
    """Write SCORE and the probabilities, by robust mode's formula and β, or else by this mode's."""
    classes, terms, score = len(tables.class_weights), work.terms, work.per_class[SCORE]
    if as_robust:
        sharpness = math.exp(tables.parameters.overall[0]["beta"])
        for c in range(classes):
            score[c] = sharpness * terms[0, c] + sharpness * terms[1, c]
    else:
        sharpness = exp_of(table, BETA_SLOT)
        for c in range(classes):
            score[c] = sharpness * terms[Z, c] if terms[0, c] > -math.inf else -math.inf
    softmax(score, classes, out)


@inline
def _weigh_features(
    tables: Tables, weights: Weights, work: Workspace, feature_count: int, live_classes: int
) -> None:
    """Add up the evidence, and describe each feature."""
    table, row, classes = weights.table, weights.patterns.row[0], len(tables.class_weights)
    begin_evidence(work, classes)
    row["known"] = row["known_tokens"] = 0
    is_only_field = tables.fields.usage[0]["live_keys"] - tables.fields.usage[0]["own_fields"] == 1
    for place in range(feature_count):
        feature = work.features[place]
        feature["known"] = feature["is_tiled"] = feature["has_grams"] = 0
        if feature["is_own"] or not is_live(tables.fields, feature["field"]):
            continue
        if not feature["id"]:
            feature["id"] = key_hash(tables.fields, feature["field"], uint64(0))
        if feature["is_number"]:
            feature["known"] = feature["is_tiled"] = robust_number(tables, work, feature, True)
            if feature["known"]:
                prepare_number(feature, work.slots[density_slot(feature["field"])]["deviation"])
            else:
                feature["known"] = lone_number(tables, work, feature)
        else:
            feature["known"] = robust_tokens(tables, work, feature, live_classes)
            row["known_tokens"] += feature["known"]
            _hash_tokens(tables, table, work, feature)
            feature["is_tiled"] = is_category(tables, feature)
            is_text = not feature["is_tiled"] or (is_only_field and feature["tokens"] > 1)
            feature["has_grams"] = is_text and feature["tokens"] > 0 and not feature["is_category"]
        if feature["known"]:
            row["known"] += feature["known"]
            add_evidence(table, work, place, classes)


@inline
def begin_evidence(work: Workspace, classes: int) -> None:
    for c in range(classes):
        work.terms[1, c] = work.terms[Z, c] = work.per_class[BRACKET, c] = 0.0


@inline
def add_evidence(table: WeightTable, work: Workspace, place: int, classes: int) -> None:
    """Keep a feature's l_j, add it to the second term, and add w_j·l_j to BRACKET."""
    evidence, bracket, terms = work.per_class[EVIDENCE], work.per_class[BRACKET], work.terms
    weight = trust(table, slot_in(FIELD_SLOTS, work.features[place]["id"]), FIELD_START)
    kept = min(WEIGHTED_TERMS + place, len(terms) - 1)
    for c in range(classes):
        terms[1, c] += evidence[c]
        bracket[c] += weight * evidence[c]
        terms[kept, c] = evidence[c]


@inline
def _hash_tokens(tables: Tables, table: WeightTable, work: Workspace, feature: Struct) -> None:
    """Write each token's slot to `work.hashes`, or 0 if it is unknown, and hash the whole value."""
    whole = uint64(0)
    for place in range(feature["first"], feature["last"]):
        key, slot = work.keys[uint64(place)], 0
        if is_live(tables.values, key):
            hashed = key_hash(tables.values, key, feature["id"])
            slot, whole = slot_in(TOKEN_SLOTS, hashed), whole + hashed
            prefetch_run(table, slot)
        work.hashes[uint64(place)] = slot
    feature["value_hash"] = whole


@inline
def _write_patterns(patterns: Patterns, rows: Rows, work: Workspace, feature_count: int) -> None:
    row = patterns.row[0]
    end = row["tiles"] = write_tiles(patterns, work.features, feature_count)
    texts = 0
    for place in range(feature_count):
        texts += work.features[place]["has_grams"]
    limit = min(GRAM_CHARACTERS, GRAM_CHARACTERS_IN_ROW // max(texts, 1))
    for place in range(feature_count if texts else 0):
        feature = work.features[place]
        if feature["has_grams"]:
            end = append_grams(patterns, end, rows, feature, place, limit)
    row["grams"] = end - row["tiles"]


@inline
def _find_patterns(weights: Weights) -> None:
    """Find the cells of each tile and gram. Each pass starts loading what the next one reads."""
    table, patterns, row = weights.table, weights.patterns, weights.patterns.row[0]
    end, cells = row["tiles"] + row["grams"], 0
    for place in range(end):
        pattern = patterns.found[uint64(place)]
        pattern["first"] = home = home_of(table, pattern["slot"] + 0)
        prefetch(table.runs, home)
    for place in range(end):
        pattern = patterns.found[uint64(place)]
        run = run_from(table, pattern["slot"] + 0, uint64(pattern["first"]))
        pattern["first"], pattern["length"] = run["first"], run["length"]
        cells += run["length"]
        prefetch(table.cells, run["first"])
    row["cells"] = cells


@inline
def _weigh_tokens(
    tables: Tables, weights: Weights, work: Workspace, feature_count: int, live_classes: int
) -> None:
    """Add Σ u_w·λ_wc/√m_w to z."""
    values, inverse = tables.values, work.per_class[INVERSE_SMOOTHING]
    share = root_share(weights.patterns.row[0]["known_tokens"])
    for feature in work.features[:feature_count]:
        if feature["is_number"] or not feature["known"]:
            continue
        start_robust_sums(tables, work, feature, live_classes)
        for place in range(feature["first"], feature["last"]):
            slot = int(np.int64(work.hashes[uint64(place)]))
            weight = share * weight_of(weights.table, slot) if slot else 0.0
            if weight:
                for cell in cells_of(values, work.keys[uint64(place)]):
                    c = uint64(values.cells[uint64(cell), CLASS])
                    count = values.cells[uint64(cell), COUNT]
                    work.terms[Z, c] += weight * math.log(1.0 + count * inverse[c])


@inline
def _weigh_patterns(tables: Tables, weights: Weights, work: Workspace, live_classes: int) -> None:
    """Write T and N, and add the patterns' own weights to z."""
    table, row, classes = weights.table, weights.patterns.row[0], len(tables.class_weights)
    per_class, decay = work.per_class, decay_at(table, tables.state[0]["clock"])
    tiles, grams = row["tiles"], row["grams"]
    for c in range(classes):
        prior = per_class[PRIOR, c]
        per_class[INVERSE_SMOOTHING, c] = decay / prior if prior else 0.0
        per_class[GRAM_SMOOTHING, c] = 0.0
    _sum_cells(weights, work, 0, tiles, classes, decay, INVERSE_SMOOTHING, TILE_EVIDENCE)
    for c in range(classes):
        per_class[TILE_EVIDENCE, c] /= max(tiles, 1)

    total = 0.0
    for place in cells_in(run_of(table, GRAM_TOTALS_SLOT)):
        cell = table.cells[place]
        per_class[GRAM_SMOOTHING, cell["class"]] = decay * count_in(cell)
        total += decay * count_in(cell)
    for c in range(classes):
        smoothing = (per_class[GRAM_SMOOTHING, c] + 1.0 / live_classes) / (total + 1.0)
        per_class[GRAM_SMOOTHING, c] = decay / smoothing
    known = _sum_cells(weights, work, tiles, grams, classes, decay, GRAM_SMOOTHING, GRAM_EVIDENCE)
    row["known_grams"], share = known, root_share(known)
    for c in range(classes):
        per_class[GRAM_EVIDENCE, c] *= share


@inline
def _sum_cells(
    weights: Weights,
    work: Workspace,
    first: int,
    count: int,
    classes: int,
    decay: float,
    inverse_row: int,
    out_row: int,
) -> int:
    """Over some patterns, write Σ log(1 + n/s) and add Σ v/√count to z. Return how many are known.

    As with tokens, factors are multiplied, which saves nearly every logarithm.
    """
    per_class, cells, found = work.per_class, weights.table.cells, weights.patterns.found
    out, inverse = per_class[out_row], per_class[inverse_row]
    product, weight_sum = per_class[PRODUCT], per_class[WEIGHT_SUM]
    for c in range(classes):
        out[c], product[c], weight_sum[c] = 0.0, 1.0, 0.0
    known, least = 0, FORGOTTEN / decay
    if classes == 2:
        known = _sum_two_classes(weights, first, count, least, inverse, out, product, weight_sum)
    for place in range(first, first if classes == 2 else first + count):
        pattern, seen = found[uint64(place)], 0.0
        for at in range(pattern["first"], pattern["first"] + pattern["length"]):
            cell = cells[uint64(at)]
            owner = uint64(cell["class"])
            seen += count_in(cell)
            weight_sum[owner] += cell["weight"]
            product[owner] *= 1.0 + count_in(cell) * inverse[owner]
            if product[owner] > LARGEST_PRODUCT:
                out[owner], product[owner] = out[owner] + math.log(product[owner]), 1.0
        known += seen > least
    share = decay * root_share(count)
    for c in range(classes if count else 0):
        out[c] += math.log(product[c])
        work.terms[Z, c] += share * weight_sum[c]
    return known


@inline
def _sum_two_classes(
    weights: Weights,
    first: int,
    count: int,
    least: float,
    inverse: Floats,
    out: Floats,
    product: Floats,
    weight_sum: Floats,
) -> int:
    """The loop of `_sum_cells` with its sums in registers, and no branch on a pattern's cells."""
    cells, found = weights.table.cells, weights.patterns.found
    known, product_0, product_1, sum_0, sum_1 = 0, 1.0, 1.0, 0.0, 0.0
    for place in range(first, first + count):
        count_0, weight_0 = _amounts_or_zeros(cells, found[uint64(place)], 0)
        count_1, weight_1 = _amounts_or_zeros(cells, found[uint64(place)], 1)
        known += count_0 + count_1 > least
        sum_0, sum_1 = sum_0 + weight_0, sum_1 + weight_1
        product_0 *= 1.0 + count_0 * inverse[0]
        product_1 *= 1.0 + count_1 * inverse[1]
        if product_0 > LARGEST_PRODUCT:
            out[0], product_0 = out[0] + math.log(product_0), 1.0
        if product_1 > LARGEST_PRODUCT:
            out[1], product_1 = out[1] + math.log(product_1), 1.0
    product[0], product[1], weight_sum[0], weight_sum[1] = product_0, product_1, sum_0, sum_1
    return known


@inline
def _amounts_or_zeros(cells: Structs, pattern: Struct, c: int) -> tuple[float, float]:
    """The count and weight of one of two classes. Without a cell, another's bits are masked out."""
    place = np.int64(cells[uint64(pattern["first"])]["class"] != c)
    mask = -np.int64(place < pattern["length"])
    cell = cells[uint64(pattern["first"] + (place & mask))]
    count = np.int32(np.float32(cell["count"]).view(np.int32) & mask).view(np.float32)
    weight = np.int32(np.float32(cell["weight"]).view(np.int32) & mask).view(np.float32)
    return max(float(count), 0.0), float(weight)
