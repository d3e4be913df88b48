"""From the evidence of a row's fields to probabilities."""

import math

import numpy as np

from streamnb.model.jit import Floats, Ints, Struct, inline, kernel, paste, row_kernel, step
from streamnb.model.lookup import Formula, look_up
from streamnb.model.number_evidence import number_evidence
from streamnb.model.packed_rows import Rows
from streamnb.model.table import MISSING
from streamnb.model.tables import Tables
from streamnb.model.token_evidence import (
    bernoulli_tokens,
    complement_tokens,
    smoothed_tokens,
    unsmoothed_tokens,
)
from streamnb.model.workspace import (
    DENSITY_SLOTS,
    EVIDENCE,
    LOG_PRIOR,
    PRIOR,
    PROBABILITY,
    SCORE,
    Workspace,
    workspace_for,
)


@step
def begin_scoring(class_weights: Floats, scale: float, work: Workspace, robust: bool) -> int:
    """Call this whenever the counts have changed. Returns K, the classes with any weight.

    π_c = n_c / N, or if robust (n_c + 1/K) / (N + 1)
    """
    for slot in range(DENSITY_SLOTS):
        work.slots[slot]["field"] = MISSING
    live, total = 0, 0.0
    for weight in class_weights:
        live += weight > 0.0
        total += weight
    for label, weight in enumerate(class_weights):
        prior = 0.0
        if weight > 0.0:
            prior = (
                (scale * weight + 1.0 / live) / (scale * total + 1.0) if robust else weight / total
            )
        work.per_class[PRIOR, label], work.per_class[LOG_PRIOR, label] = prior, math.log(prior)
    return live


def priors(class_weights: Floats, robust: bool) -> Floats:
    out = np.empty_like(class_weights)
    _copy_priors(class_weights, workspace_for(0, len(class_weights)), robust, out)
    return out


@kernel
def _copy_priors(class_weights: Floats, work: Workspace, robust: bool, out: Floats) -> None:
    begin_scoring(class_weights, 1.0, work, robust)
    for label in range(len(out)):
        out[label] = work.per_class[PRIOR, label]


@paste
def part_evidence(tables: Tables, work: Workspace, part: Struct, how: Formula, live: int) -> int:
    """Write `work.per_class[EVIDENCE]`, and return the known values behind it, if there are any."""
    if part["field"] == MISSING:
        return 0
    if part["is_number"]:
        return number_evidence(tables, work, part, how.robust)
    if how.bernoulli and not part["is_category"]:
        return bernoulli_tokens(tables, work, part, how.alpha)
    if how.complement and not part["is_category"]:
        return complement_tokens(tables, work, part, how.alpha)
    if not how.robust and how.alpha == 0.0:
        return unsmoothed_tokens(tables, work, part)
    return smoothed_tokens(tables, work, part, how.robust, how.alpha, live)


@inline
def term_count(parts: int, how: Formula) -> int:
    return 1 + parts if how.adaptive else 2


@inline
def evidence_share(known: int, how: Formula) -> float:
    return 1.0 / math.sqrt(max(known, 1)) if how.robust else 1.0


@inline
def weigh_row(tables: Tables, work: Workspace, parts: int, how: Formula, live: int) -> int:
    """Write the terms of the row's score, and return m, the number of known values.

    textbook   log π,       Σ l
    robust     log π / √m,  Σ l / √m
    adaptive   log π,       and l_j / √m for each part j
    """
    classes, terms = len(tables.class_weights), work.terms
    for term in range(1, term_count(parts, how)):
        for label in range(classes):
            terms[term, label] = 0.0
    known, has_prior = 0, True
    for place in range(parts):
        part = work.parts[place]
        used = part_evidence(tables, work, part, how, live)
        if used:
            known += used
            if how.complement and part["is_number"] + part["is_category"] == 0:
                has_prior = False
            for label in range(classes):
                terms[1 + place if how.adaptive else 1, label] += work.per_class[EVIDENCE, label]
    share = evidence_share(known, how)
    for label in range(classes):
        log_prior = work.per_class[LOG_PRIOR, label]
        terms[0, label] = log_prior * (1.0 if how.adaptive else share)
        if not has_prior and log_prior > -math.inf:
            terms[0, label] = 0.0
        for term in range(1, term_count(parts, how)):
            terms[term, label] *= share
    return known


@inline
def term_weight(tables: Tables, work: Workspace, term: int, how: Formula) -> float:
    """What a term is multiplied by, but for e^β. Only adaptive mode learns these."""
    if not how.adaptive:
        return 1.0
    if term == 0:
        return float(tables.state[0]["prior_weight"])
    field = work.parts[term - 1]["field"]
    return 1.0 if field == MISSING else float(tables.per_field[field]["weight"])


@inline
def blend(tables: Tables, work: Workspace, parts: int, how: Formula) -> bool:
    """Write z = e^β·Σ w·term to SCORE, and softmax(z) to PROBABILITY, unless all are ruled out."""
    classes, sharpness = len(tables.class_weights), math.exp(tables.state[0]["beta"])
    score, probability = work.per_class[SCORE], work.per_class[PROBABILITY]
    for label in range(classes):
        score[label] = 0.0
    for term in range(term_count(parts, how)):
        weight = sharpness * term_weight(tables, work, term, how)
        for label in range(classes):
            score[label] += weight * work.terms[term, label]
    highest, total = -math.inf, 0.0
    for label in range(classes):
        if (
            work.terms[0, label] == -math.inf
        ):  # No class at all, even where the prior's weight is 0.
            score[label] = -math.inf
        highest = max(highest, score[label])
    for label in range(classes):
        probability[label] = 1.0 if score[label] == highest else math.exp(score[label] - highest)
        total += probability[label]
    for label in range(classes):
        probability[label] /= total
    return highest > -math.inf


@paste
def score_row(tables: Tables, work: Workspace, parts: int, how: Formula, live: int) -> bool:
    """Write PROBABILITY. A row with nothing known, or that rules out every class, gets π: False."""
    if weigh_row(tables, work, parts, how, live) and blend(tables, work, parts, how):
        return True
    for label in range(len(tables.class_weights)):
        work.per_class[PROBABILITY, label] = work.per_class[PRIOR, label]
    return False


@inline
def set_mix(memories: tuple[Tables, ...]) -> None:
    """Each memory's share of a prediction is softmax(−0.3·L), of its recent loss L."""
    least, total = math.inf, 0.0
    for tables in memories:
        least = min(least, tables.state[0]["loss"])
    for tables in memories:
        tables.state[0]["mix"] = math.exp(-0.3 * (tables.state[0]["loss"] - least))
        total += tables.state[0]["mix"]
    for tables in memories:
        tables.state[0]["mix"] /= total


@row_kernel
def score_rows(
    memories: tuple[Tables, ...],
    rows: Rows,
    work: Workspace,
    how: Formula,
    order: Ints,
    out: Floats,
) -> None:
    """Add each row's probabilities, for the classes in `order`, to the zeros in `out`."""
    set_mix(memories)
    for tables in memories:
        state = tables.state[0]
        live = begin_scoring(tables.class_weights, state["scale"], work, how.robust)
        for row in range(len(rows.starts)):
            score_row(tables, work, look_up(tables, rows, row, work, how, False), how, live)
            for column, label in enumerate(order):
                out[row, column] += state["mix"] * work.per_class[PROBABILITY, label]
