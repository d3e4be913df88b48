"""Shares out the log odds of a score that is a weighted sum of the prior and the evidence."""

import math

from streamnb.model.counts.hash_table import MISSING
from streamnb.model.counts.lookup import look_up
from streamnb.model.counts.tables import Tables
from streamnb.model.counts.workspace import EVIDENCE, LOG_PRIOR, PRIOR, PROBABILITY, Workspace
from streamnb.model.formulas.adaptive import term_weight
from streamnb.model.formulas.prior import begin_scoring
from streamnb.model.formulas.scoring import blend, evidence_share, feature_evidence, weigh_row
from streamnb.model.input.packed_rows import Rows
from streamnb.model.jit import Floats, Ints, kernel
from streamnb.model.settings import Formula

# The entries of a copy's summary: the prior's share, and the two classes' probabilities.
PRIOR_SHARE, FOR, AGAINST = range(3)


@kernel
def share_out(
    tables: Tables,
    rows: Rows,
    row: int,
    work: Workspace,
    formula: Formula,
    pair: Ints,
    summary: Floats,
    keys: Ints,
    shares: Floats,
) -> int:
    """Write each value's (field, key) and its share. Return how many there are."""
    one, other = pair[0], pair[1]
    live_classes = begin_scoring(
        tables.class_weights, tables.state[0]["scale"], work, formula.robust
    )
    feature_count = look_up(tables, rows, row, work, formula, False, False)
    known = weigh_row(tables, work, feature_count, formula, live_classes)
    if not (known and blend(tables, work, feature_count, formula)):
        summary[PRIOR_SHARE] = work.per_class[LOG_PRIOR, one] - work.per_class[LOG_PRIOR, other]
        summary[FOR], summary[AGAINST] = work.per_class[PRIOR, one], work.per_class[PRIOR, other]
        return 0
    sharpness = math.exp(tables.parameters.overall[0]["beta"])
    gap = work.terms[0, one] - work.terms[0, other]
    summary[PRIOR_SHARE] = sharpness * term_weight(tables, work, 0, formula) * gap
    summary[FOR], summary[AGAINST] = (
        work.per_class[PROBABILITY, one],
        work.per_class[PROBABILITY, other],
    )

    count = 0
    for place in range(feature_count):
        feature = work.features[place]
        factor = (
            sharpness
            * term_weight(tables, work, 1 + place, formula)
            * evidence_share(known, formula)
        )
        first, last, of_field = feature["first"], feature["last"], 0.0
        # The first pass scores the number, or the field without its tokens. Each later pass
        # scores one token alone.
        for token in range(first - 1, first if feature["is_number"] else last):
            if not feature["is_number"]:
                feature["first"], feature["last"] = max(token, first), token + 1
            if feature_evidence(tables, work, feature, formula, live_classes):
                gap = work.per_class[EVIDENCE, one] - work.per_class[EVIDENCE, other]
                of_field = gap if token < first else of_field
                shares[count] = factor * (gap if token < first else gap - of_field)
                keys[count, 0] = feature["field"]
                keys[count, 1] = MISSING if token < first else work.keys[token]
                count += shares[count] != 0.0
    return count
