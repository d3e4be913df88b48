"""Probabilities over only the classes that each row allows."""

from itertools import compress
from typing import Any

import numpy as np

from streamnb.model.counts.dump import Mask
from streamnb.model.explanation import explain_pair
from streamnb.model.input.checker import CheckedRows
from streamnb.model.jit import Floats
from streamnb.model.state import ModelState

# Below this, allowed classes may have lost their digits to underflow.
_LEAST_PROBABILITY = 1e-280


def allowed_probabilities(model: ModelState, checked: CheckedRows) -> tuple[Floats, Mask | None]:
    """As `ModelState.probabilities` but 0 where a class is not allowed, and which ones are."""
    probabilities, mask = model.probabilities(checked), model.allowed(checked)
    if mask is None:
        return probabilities, None
    is_faint = (probabilities * mask).sum(axis=1) < _LEAST_PROBABILITY
    for row in np.flatnonzero(is_faint & (mask.sum(axis=1) > 1)).tolist():
        probabilities[row, mask[row]] = _by_log_odds(model, checked, row, mask[row])
    return _restricted(probabilities, mask), mask


def among_allowed(model: ModelState, checked: CheckedRows, probabilities: Floats) -> Floats:
    """The same for probabilities that the model gave earlier, as when it was tested."""
    mask = model.allowed(checked)
    return probabilities if mask is None else _restricted(probabilities, mask)


def only_allowed(answers: list[dict[Any, float]], mask: Mask | None) -> list[dict[Any, float]]:
    """Each answer has a probability for each column, in order."""
    if mask is None:
        return answers
    pairs = zip(answers, mask.tolist(), strict=True)
    return [dict(compress(answer.items(), is_allowed)) for answer, is_allowed in pairs]


def _by_log_odds(model: ModelState, checked: CheckedRows, row: int, is_allowed: Mask) -> Floats:
    """The allowed classes' odds, which are exact however far ahead some other class is."""
    columns, best = np.flatnonzero(is_allowed).tolist(), 0

    def against_best(column: int) -> float:
        return float(explain_pair(model, checked, row, column, columns[best])["log_odds"])

    for place, column in enumerate(columns):
        best = place if against_best(column) > 0 else best
    # With no smoothing a class can be impossible, and two such have no odds.
    return np.nan_to_num(np.exp(np.minimum(list(map(against_best, columns)), 0.0)))


def _restricted(probabilities: Floats, mask: Mask) -> Floats:
    """Each row's probabilities, given that its class is one that it allows.

    Allowed classes that all had none share alike. A row that allows no class, or that was scored
    before any example, is all zeros.
    """
    kept = probabilities * mask
    is_tied = ~kept.any(axis=1) & probabilities.any(axis=1)
    kept[is_tied] = mask[is_tied]
    totals = kept.sum(axis=1, keepdims=True)
    is_cut = (totals > 0) & ~mask.all(axis=1, keepdims=True)
    shares: Floats = np.divide(kept, totals, out=kept, where=is_cut)
    return shares
