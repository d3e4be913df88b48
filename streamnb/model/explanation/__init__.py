"""Why a row got its label: each value's share of the log odds against the next best class."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamnb.model.counts.hash_table import key_text
from streamnb.model.explanation.tenant import share_out_own
from streamnb.model.explanation.terms import FOR, PRIOR_SHARE, share_out
from streamnb.model.explanation.weighted import share_out_weighted
from streamnb.model.input.checker import CheckedRows
from streamnb.model.jit import Floats, Ints
from streamnb.model.state import ModelState


def explain(
    model: ModelState, checked: CheckedRows, row: int, probabilities: Floats, chosen: int
) -> dict[str, Any]:
    """`probabilities` are the row's, and `chosen` is the column of the label to explain.

    `prior` and the features' shares add up to `log_odds`, which is log(P(label) / P(against)).
    """
    labels, mask = model.labels, model.allowed(checked.only(slice(row, row + 1)))
    columns = np.arange(len(labels)) if mask is None else np.flatnonzero(mask)
    if len(columns) < 2:
        label = labels[columns[0]] if len(columns) else None
        return {"label": label, "against": None, "log_odds": 0.0, "prior": 0.0, "features": []}
    others = columns[columns != chosen]
    return explain_pair(model, checked, row, chosen, int(others[probabilities[others].argmax()]))


def explain_pair(
    model: ModelState, checked: CheckedRows, row: int, chosen: int, rival: int
) -> dict[str, Any]:
    """The log odds of any column against any other."""
    labels, pair = model.labels, model.order[[chosen, rival]]
    has_mix = any(tables.parameters.overall[0]["mix"] for tables in model.tables[1:])
    in_use = len(model.tables) if has_mix else 1
    copies = [_explain_copy(model, copy, checked, row, pair) for copy in range(in_use)]

    prior = 0.0
    shares: dict[tuple[str, str | None], float] = defaultdict(float)
    for (summary, own), influence in zip(copies, _influences(model, copies), strict=True):
        prior += influence * float(summary[PRIOR_SHARE])
        for feature, share in own.items():
            shares[feature] += influence * share
    for feature, share in _explain_tenant(model, checked, row, pair):
        shares[feature] += share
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


def _explain_copy(
    model: ModelState, copy: int, checked: CheckedRows, row: int, pair: Ints
) -> tuple[Floats, dict[tuple[str, str | None], float]]:
    tables, formula, summary = model.tables[copy], model.formula, np.empty(3)
    keys, shares = np.empty((3 * checked.longest, 2), np.int64), np.empty(3 * checked.longest)
    weights = model.kernel_weights if copy == 0 else None
    work = model.workspace(checked, keeps_evidence=True)
    if weights and not model.is_wary:
        count = share_out_weighted(
            tables, checked.rows, row, work, formula, pair, summary, keys, shares, weights
        )
    else:
        formula = formula._replace(adaptive=False, tenants=False) if weights else formula
        count = share_out(tables, checked.rows, row, work, formula, pair, summary, keys, shares)
    return summary, {
        (key_text(tables.fields, field), key_text(tables.values, key) if key >= 0 else None): share
        for (field, key), share in zip(keys[:count].tolist(), shares[:count].tolist(), strict=True)
        if share
    }


def _explain_tenant(
    model: ModelState, checked: CheckedRows, row: int, pair: Ints
) -> Iterator[tuple[tuple[str, str | None], float]]:
    """What the tenant's own counts add. Its mix of classes is the share of the tenant field."""
    if not (model.formula.tenants and (weights := model.kernel_weights)):
        return
    (tables,), work = model.tables, model.workspace(checked, keeps_evidence=True)
    keys, shares = np.empty((3 * checked.longest, 2), np.int64), np.empty(3 * checked.longest)
    count = share_out_own(
        tables, checked.rows, row, work, model.formula, pair, keys, shares, weights
    )
    for place, (field, key) in enumerate(keys[:count].tolist()):
        text, length = key_text(tables.fields, field).encode(), tables.fields.keys[field]["group"]
        tenant, name = (
            text[:length].decode(errors="replace"),
            text[length:].decode(errors="replace"),
        )
        token = key_text(tables.values, key) if key >= 0 else None if place else tenant
        if shares[place]:
            yield (name, token), float(shares[place])


def _influences(model: ModelState, copies: list[tuple[Floats, Any]]) -> list[float]:
    """Weights under which the copies' log odds average to exactly the mixture's.

    Each is the logarithmic mean of the copy's shares of the two classes' probabilities.
    """
    if len(copies) == 1:
        return [1.0]
    mix = np.array([[tables.parameters.overall[0]["mix"]] for tables in model.tables])
    mixed = np.maximum(mix * [summary[FOR:] for summary, _ in copies], 1e-300)
    one, other = (mixed / mixed.sum(axis=0)).T
    gap = np.log(one) - np.log(other)
    means = np.divide(one - other, gap, out=one.copy(), where=abs(gap) > 1e-8)
    influences: list[float] = (means / means.sum()).tolist()
    return influences
