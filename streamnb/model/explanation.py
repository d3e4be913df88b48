"""Why a row got its label: each value's share of the log odds against the next best class."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from streamnb.model.jit import Floats, Ints, kernel
from streamnb.model.lookup import Formula, look_up
from streamnb.model.packed_rows import Rows
from streamnb.model.rows import CheckedRows
from streamnb.model.scoring import (
    begin_scoring,
    blend,
    evidence_share,
    part_evidence,
    term_weight,
    weigh_row,
)
from streamnb.model.state import ModelState
from streamnb.model.table import MISSING, key_text
from streamnb.model.tables import Tables
from streamnb.model.workspace import EVIDENCE, LOG_PRIOR, PRIOR, PROBABILITY, Workspace

# The entries of a summary.
_PRIOR_SHARE, _FOR, _AGAINST = range(3)


def explain(
    model: ModelState, checked: CheckedRows, row: int, probabilities: Floats, chosen: int
) -> dict[str, Any]:
    """`probabilities` are the row's, and `chosen` is the column of the label to explain.

    `prior` and the features' shares add up to `log_odds`, which is log(P(label) / P(against)).
    """
    labels = model.labels
    if len(labels) < 2:
        label = labels[0] if labels else None
        return {"label": label, "against": None, "log_odds": 0.0, "prior": 0.0, "features": []}
    rival = int(np.where(np.arange(len(labels)) == chosen, -1.0, probabilities).argmax())
    pair = model.order[[chosen, rival]]
    accounts = [_account(model, tables, checked, row, pair) for tables in model.tables]

    prior = 0.0
    shares: dict[tuple[str, str | None], float] = defaultdict(float)
    for (summary, own), influence in zip(accounts, _influences(model, accounts), strict=True):
        prior += influence * float(summary[_PRIOR_SHARE])
        for feature, share in own.items():
            shares[feature] += influence * share
    features = [
        {"field": field, "token": token, "share": share}
        for (field, token), share in sorted(shares.items(), key=lambda item: -abs(item[1]))
    ]
    return {
        "label": labels[chosen],
        "against": labels[rival],
        "log_odds": prior + sum(shares.values()),
        "prior": prior,
        "features": features,
    }


def _account(
    model: ModelState, tables: Tables, checked: CheckedRows, row: int, pair: Ints
) -> tuple[Floats, dict[tuple[str, str | None], float]]:
    work, summary = model.workspace(checked), np.empty(3)
    features, shares = np.empty((2 * checked.longest, 2), np.int64), np.empty(2 * checked.longest)
    count = _share_out(
        tables, checked.rows, row, work, model.formula, pair, summary, features, shares
    )
    return summary, {
        (key_text(tables.fields, field), key_text(tables.values, key) if key >= 0 else None): share
        for (field, key), share in zip(
            features[:count].tolist(), shares[:count].tolist(), strict=True
        )
    }


def _influences(model: ModelState, accounts: list[tuple[Floats, Any]]) -> list[float]:
    """Weights under which the memories' log odds average to exactly the mixture's.

    Each is the logarithmic mean of the memory's part in the one class and its part in the other.
    """
    if len(accounts) == 1:
        return [1.0]
    mix = np.array([[tables.state[0]["mix"]] for tables in model.tables])
    parts = np.maximum(mix * [summary[_FOR:] for summary, _ in accounts], 1e-300)
    one, other = (parts / parts.sum(axis=0)).T
    gap = np.log(one) - np.log(other)
    means = np.divide(one - other, gap, out=one.copy(), where=abs(gap) > 1e-8)
    influences: list[float] = (means / means.sum()).tolist()
    return influences


@kernel
def _share_out(
    tables: Tables,
    rows: Rows,
    row: int,
    work: Workspace,
    how: Formula,
    pair: Ints,
    summary: Floats,
    features: Ints,
    shares: Floats,
) -> int:
    """Write each feature, as (field, key), and its share. Returns how many there are."""
    one, other = pair[0], pair[1]
    live = begin_scoring(tables.class_weights, tables.state[0]["scale"], work, how.robust)
    parts = look_up(tables, rows, row, work, how, False)
    known = weigh_row(tables, work, parts, how, live)
    if not (known and blend(tables, work, parts, how)):
        summary[_PRIOR_SHARE] = work.per_class[LOG_PRIOR, one] - work.per_class[LOG_PRIOR, other]
        summary[_FOR], summary[_AGAINST] = work.per_class[PRIOR, one], work.per_class[PRIOR, other]
        return 0
    sharpness = math.exp(tables.state[0]["beta"])
    gap = work.terms[0, one] - work.terms[0, other]
    summary[_PRIOR_SHARE] = sharpness * term_weight(tables, work, 0, how) * gap
    summary[_FOR], summary[_AGAINST] = (
        work.per_class[PROBABILITY, one],
        work.per_class[PROBABILITY, other],
    )

    count = 0
    for place in range(parts):
        part = work.parts[place]
        factor = sharpness * term_weight(tables, work, 1 + place, how) * evidence_share(known, how)
        first, last, of_field = part["first"], part["last"], 0.0
        # First the number, or the field with no token; then each token alone.
        for token in range(first - 1, first if part["is_number"] else last):
            if not part["is_number"]:
                part["first"], part["last"] = max(token, first), token + 1
            if part_evidence(tables, work, part, how, live):
                gap = work.per_class[EVIDENCE, one] - work.per_class[EVIDENCE, other]
                of_field = gap if token < first else of_field
                shares[count] = factor * (gap if token < first else gap - of_field)
                features[count, 0] = part["field"]
                features[count, 1] = MISSING if token < first else work.keys[token]
                count += shares[count] != 0.0
    return count
