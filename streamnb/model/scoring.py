"""From the evidence of a row's fields to probabilities, and the tuning of their sharpness."""

import math

import numpy as np

from streamnb.model.evidence import robust_number, robust_tokens, textbook_number, textbook_tokens
from streamnb.model.jit import Floats, Ints, inline, kernel, step
from streamnb.model.lookup import Formula, look_up
from streamnb.model.packed_rows import Rows
from streamnb.model.tables import Tables
from streamnb.model.workspace import (
    EVIDENCE,
    LOG_PRIOR,
    PRIOR,
    PROBABILITY,
    SCORE,
    Workspace,
    workspace_for,
)

# The entries of a tuning array: the log of the sharpness, and AdaGrad's sum of squared gradients.
BETA, SQUARED_GRADIENTS = range(2)
LOWEST_BETA, HIGHEST_BETA = -6.0, 3.0


@step
def set_priors(class_weights: Floats, work: Workspace, robust: bool) -> int:
    """π_c = n_c / N, or (n_c + 1/K) / (N + 1) if robust. Returns K, the classes with any weight."""
    live, total = 0, 0.0
    for weight in class_weights:
        live += weight > 0.0
        total += weight
    for label, weight in enumerate(class_weights):
        prior = 0.0
        if weight > 0.0:
            prior = (weight + 1.0 / live) / (total + 1.0) if robust else weight / total
        work.per_class[PRIOR, label], work.per_class[LOG_PRIOR, label] = prior, math.log(prior)
    return live


def priors(class_weights: Floats, robust: bool) -> Floats:
    work = workspace_for(0, len(class_weights))
    out = np.empty_like(class_weights)
    _copy_priors(class_weights, work, robust, out)
    return out


@kernel
def _copy_priors(class_weights: Floats, work: Workspace, robust: bool, out: Floats) -> None:
    set_priors(class_weights, work, robust)
    for label in range(len(out)):
        out[label] = work.per_class[PRIOR, label]


@step
def score_row(
    tables: Tables, work: Workspace, parts: int, how: Formula, live_classes: int, beta: float
) -> bool:
    """Write softmax(z) to PROBABILITY and z to SCORE, where m is the number of known values and

        z = log π + Σ l,  or if robust  z = e^β·(log π + Σ l) / √m

    A row with nothing known, or one that rules out every class, gets π, and returns False.
    """
    classes = len(tables.class_weights)
    score, probability = work.per_class[SCORE], work.per_class[PROBABILITY]
    for label in range(classes):
        score[label] = work.per_class[LOG_PRIOR, label]
    known = 0
    for place in range(parts):
        part = work.parts[place]
        if part["is_number"] and how.robust:
            used = robust_number(tables, work, part)
        elif part["is_number"]:
            used = textbook_number(tables, work, part)
        elif how.robust:
            used = robust_tokens(tables, work, part, live_classes)
        else:
            used = textbook_tokens(tables, work, part, how.alpha)
        known += used
        for label in range(classes if used else 0):
            score[label] += work.per_class[EVIDENCE, label]

    sharpness = math.exp(beta) / math.sqrt(max(known, 1)) if how.robust else 1.0
    highest = -math.inf
    for label in range(classes):
        score[label] *= sharpness
        highest = max(highest, score[label])
    if known == 0 or highest == -math.inf:
        for label in range(classes):
            probability[label] = work.per_class[PRIOR, label]
        return False
    total = 0.0
    for label in range(classes):
        probability[label] = math.exp(score[label] - highest)
        total += probability[label]
    for label in range(classes):
        probability[label] /= total
    return True


@inline
def tune(tuning: Floats, work: Workspace, classes: int, label: int) -> None:
    """One AdaGrad step on the log loss of the scored row. Its gradient is Σ p_c·z_c − z_y."""
    score, probability = work.per_class[SCORE], work.per_class[PROBABILITY]
    gradient = 0.0
    for other in range(classes):
        if probability[other] > 0.0:
            gradient += probability[other] * (score[other] - score[label])
    gradient = min(max(gradient, -10.0), 10.0)
    tuning[SQUARED_GRADIENTS] += gradient * gradient
    beta = tuning[BETA] - 0.3 * gradient / math.sqrt(tuning[SQUARED_GRADIENTS])
    tuning[BETA] = min(max(beta, LOWEST_BETA), HIGHEST_BETA)


@kernel
def score_rows(
    tables: Tables, rows: Rows, work: Workspace, how: Formula, beta: float, order: Ints, out: Floats
) -> None:
    """Write each row's probabilities for the classes in `order`."""
    live_classes = set_priors(tables.class_weights, work, how.robust)
    for row in range(len(rows.starts)):
        parts = look_up(tables, rows, row, work, how, False)
        score_row(tables, work, parts, how, live_classes, beta)
        for column, label in enumerate(order):
            out[row, column] = work.per_class[PROBABILITY, label]
