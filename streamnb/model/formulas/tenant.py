"""What a tenant's own counts say of a row. `weighted` adds that to the shared score.

    π'_c = (n'_c + π_c) / (N' + 1)    the tenant's rows, and one more that is spread by the prior
    R_c  = log(π'_c / π_c)
    l'_j = robust mode's evidence of field j, from the tenant's own counts and π'

A tenant with no rows has R = 0 and no evidence, so it gets the shared answer.
"""

import math

from streamnb.model.counts.hash_table import is_live
from streamnb.model.counts.tables import TOKEN_ROWS, Tables, read_by_class
from streamnb.model.counts.workspace import (
    LOG_PRIOR,
    OWN_LIFT,
    OWN_LOG_PRIOR,
    OWN_PRIOR,
    PRIOR,
    Workspace,
)
from streamnb.model.formulas.robust_numbers import lone_number, robust_number
from streamnb.model.formulas.robust_tokens import robust_tokens
from streamnb.model.jit import Floats, Struct, inline


@inline
def tenant_place(tables: Tables, work: Workspace, feature_count: int) -> int:
    """Which feature stands for the row's tenant. It is `feature_count` unless that has rows."""
    place = feature_count // 2
    is_own = feature_count > 0 and work.features[place]["is_own"]
    return (
        place if is_own and is_live(tables.fields, work.features[place]["field"]) else feature_count
    )


@inline
def write_own_prior(tables: Tables, work: Workspace, tenant: Struct) -> None:
    """Write π', its logarithm and R."""
    classes, scale, per_class = len(tables.class_weights), tables.state[0]["scale"], work.per_class
    own = per_class[OWN_PRIOR]
    rows = 1.0 + read_by_class(tables.fields, tenant["field"], TOKEN_ROWS, scale, classes, own)
    unseen = -math.log(rows)
    for c in range(classes):
        prior = per_class[PRIOR, c]
        lift = unseen + math.log(1.0 + own[c] / prior) if own[c] and prior else unseen
        own[c] = (own[c] + prior) / rows if prior else 0.0
        per_class[OWN_LIFT, c], per_class[OWN_LOG_PRIOR, c] = lift, per_class[LOG_PRIOR, c] + lift


@inline
def own_evidence(tables: Tables, work: Workspace, feature: Struct, live_classes: int) -> int:
    """Write l'_j to EVIDENCE, and return how many of the values the tenant has had."""
    if not is_live(tables.fields, feature["field"]):
        return 0
    if not feature["is_number"]:
        return robust_tokens(tables, work, feature, live_classes)
    # The tenant's bins hold its own mix of classes, which R has already spoken for.
    _swap_priors(work.per_class, len(tables.class_weights))
    known = robust_number(tables, work, feature, True) or lone_number(tables, work, feature)
    _swap_priors(work.per_class, len(tables.class_weights))
    return known


@inline
def _swap_priors(per_class: Floats, classes: int) -> None:
    for one, other in (PRIOR, OWN_PRIOR), (LOG_PRIOR, OWN_LOG_PRIOR):
        for c in range(classes):
            per_class[one, c], per_class[other, c] = per_class[other, c], per_class[one, c]
