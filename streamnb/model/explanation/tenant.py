"""Shares out what a tenant's own counts add to the log odds."""

import math

from streamnb.model.counts.hash_table import MISSING
from streamnb.model.counts.lookup import look_up
from streamnb.model.counts.tables import Tables
from streamnb.model.counts.workspace import OWN_LIFT, WEIGHTED_TERMS, Workspace
from streamnb.model.explanation.weighted import token_gap
from streamnb.model.format.schema import BETA_SLOT, FIELD_SLOTS, GAMMA_SLOT, LIFT_SLOT
from streamnb.model.formulas.prior import begin_scoring
from streamnb.model.formulas.robust_tokens import start_robust_sums
from streamnb.model.formulas.runs import is_wary
from streamnb.model.formulas.tenant import tenant_place
from streamnb.model.formulas.weighted import (
    FIELD_START,
    LIFT_START,
    exp_of,
    root_share,
    tenant_weight,
    trust,
    weigh_row_weighted,
)
from streamnb.model.input.packed_rows import Rows
from streamnb.model.jit import Floats, Ints, kernel
from streamnb.model.settings import Formula
from streamnb.model.weights.patterns import Weights
from streamnb.model.weights.slots import slot_in


@kernel
def share_out_own(
    tables: Tables,
    rows: Rows,
    row: int,
    work: Workspace,
    formula: Formula,
    pair: Ints,
    keys: Ints,
    shares: Floats,
    weights: Weights,
) -> int:
    """Write a (field, key) and a share for the tenant, then for its values. Return how many."""
    table, sizes = weights.table, weights.patterns.row[0]
    live_classes = begin_scoring(tables.class_weights, tables.state[0]["scale"], work, True)
    feature_count = look_up(tables, rows, row, work, formula, False, False)
    is_informed = weigh_row_weighted(tables, weights, rows, work, feature_count, live_classes)
    tenant, as_robust = tenant_place(tables, work, feature_count), is_wary(table)
    if tenant == feature_count:
        return 0
    keys[0, 0], keys[0, 1] = work.features[tenant]["field"], MISSING
    shares[0] = work.per_class[OWN_LIFT, pair[0]] - work.per_class[OWN_LIFT, pair[1]]
    if not (sizes["known"] > 0 if as_robust else is_informed):
        return 1

    gamma, count = exp_of(table, GAMMA_SLOT), 1
    sharpness = exp_of(table, BETA_SLOT)
    if as_robust:
        sharpness = math.exp(tables.parameters.overall[0]["beta"])
    shares[0] *= sharpness * (1.0 if as_robust else gamma * trust(table, LIFT_SLOT, LIFT_START))
    for place in range(tenant + 1, feature_count):
        feature = work.features[place]
        if not feature["known"]:
            continue
        w = gamma * trust(table, slot_in(FIELD_SLOTS, feature["id"]), FIELD_START)
        w = 1.0 if as_robust else w + tenant_weight(tables, weights)
        w *= sharpness * root_share(sizes["known_own"])
        if feature["is_number"]:
            evidence = work.terms[WEIGHTED_TERMS + place]
            keys[count, 0], keys[count, 1] = feature["field"], MISSING
            shares[count] = w * (evidence[pair[0]] - evidence[pair[1]])
            count += 1
            continue
        start_robust_sums(tables, work, feature, live_classes)
        for key in work.keys[feature["first"] : feature["last"]]:
            keys[count, 0], keys[count, 1] = feature["field"], key
            shares[count] = w * token_gap(tables, work, key, pair)
            count += 1
    return count
