"""Scores a row: chooses each feature's formula, and combines their evidence with the prior."""

import math

from streamnb.model.counts.hash_table import MISSING
from streamnb.model.counts.lookup import look_up
from streamnb.model.counts.memo import LEAST_ROWS, clear
from streamnb.model.counts.tables import Tables
from streamnb.model.counts.workspace import (
    EVIDENCE,
    LOG_PRIOR,
    PRIOR,
    PROBABILITY,
    SCORE,
    Workspace,
)
from streamnb.model.formulas.adaptive import handicap_beside, set_mix, term_weight
from streamnb.model.formulas.bernoulli import bernoulli_tokens
from streamnb.model.formulas.complement import complement_tokens
from streamnb.model.formulas.gaussian import gaussian_number
from streamnb.model.formulas.multinomial import multinomial_tokens, unsmoothed_tokens
from streamnb.model.formulas.prior import begin_scoring
from streamnb.model.formulas.robust_numbers import lone_number, robust_number
from streamnb.model.formulas.robust_tokens import robust_tokens
from streamnb.model.formulas.weighted import answer, weigh_row_weighted
from streamnb.model.input.packed_rows import Rows
from streamnb.model.jit import Floats, Ints, Struct, apart, inline, row_kernel
from streamnb.model.settings import Formula
from streamnb.model.weights.patterns import Weights


@inline
def feature_evidence(
    tables: Tables, work: Workspace, feature: Struct, formula: Formula, live_classes: int
) -> int:
    """Choose the feature's formula. It writes EVIDENCE, and returns how many values it knew."""
    if feature["field"] == MISSING:
        return 0
    if feature["is_number"]:
        if formula.robust:
            known = robust_number(tables, work, feature, False)
            return known if known or not formula.folds else lone_number(tables, work, feature)
        return gaussian_number(tables, work, feature)
    if formula.robust:
        return robust_tokens(tables, work, feature, live_classes)
    if formula.bernoulli and not feature["is_category"]:
        return bernoulli_tokens(tables, work, feature, formula.alpha)
    if formula.complement and not feature["is_category"]:
        return complement_tokens(tables, work, feature, formula.alpha)
    if formula.alpha == 0.0:
        return unsmoothed_tokens(tables, work, feature)
    return multinomial_tokens(tables, work, feature, formula.alpha)


@inline
def term_count(feature_count: int, formula: Formula) -> int:
    """The prior is one term. The evidence is another, or in adaptive mode one for each feature."""
    return 1 + feature_count if formula.adaptive else 2


@inline
def evidence_share(known: int, formula: Formula) -> float:
    """1/√m in robust mode, since related values would otherwise count many times over."""
    return 1.0 / math.sqrt(max(known, 1)) if formula.robust else 1.0


@apart
def weigh_row(
    tables: Tables, work: Workspace, feature_count: int, formula: Formula, live_classes: int
) -> int:
    """Write the terms of the row's score, and return m, the number of known values.

    textbook   log π,       Σ l
    robust     log π / √m,  Σ l / √m
    adaptive   log π,       and l_j / √m for each feature j
    """
    classes, terms = len(tables.class_weights), work.terms
    for term in range(1, term_count(feature_count, formula)):
        for c in range(classes):
            terms[term, c] = 0.0
    known, has_prior = 0, True
    for place in range(feature_count):
        feature = work.features[place]
        used = feature_evidence(tables, work, feature, formula, live_classes)
        if used:
            known += used
            if formula.complement and feature["is_number"] + feature["is_category"] == 0:
                has_prior = False  # The complement formula for text takes no prior.
            for c in range(classes):
                terms[1 + place if formula.adaptive else 1, c] += work.per_class[EVIDENCE, c]
    share = evidence_share(known, formula)
    for c in range(classes):
        log_prior = work.per_class[LOG_PRIOR, c]
        terms[0, c] = log_prior * (1.0 if formula.adaptive else share)
        if not has_prior and log_prior > -math.inf:
            terms[0, c] = 0.0
        for term in range(1, term_count(feature_count, formula)):
            terms[term, c] *= share
    return known


@inline
def blend(tables: Tables, work: Workspace, feature_count: int, formula: Formula) -> bool:
    """SCORE is z = e^β·Σ w·term, and PROBABILITY softmax(z). False if no class is possible."""
    classes, sharpness = len(tables.class_weights), math.exp(tables.parameters.overall[0]["beta"])
    score, probability = work.per_class[SCORE], work.per_class[PROBABILITY]
    for c in range(classes):
        score[c] = 0.0
    for term in range(term_count(feature_count, formula)):
        weight = sharpness * term_weight(tables, work, term, formula)
        for c in range(classes):
            score[c] += weight * work.terms[term, c]
    highest, total = -math.inf, 0.0
    for c in range(classes):
        # A class with no rows stays ruled out, even if the prior's weight is 0.
        if work.terms[0, c] == -math.inf:
            score[c] = -math.inf
        highest = max(highest, score[c])
    for c in range(classes):
        probability[c] = 1.0 if score[c] == highest else math.exp(score[c] - highest)
        total += probability[c]
    for c in range(classes):
        probability[c] /= total
    return highest > -math.inf


@inline
def score_row(
    tables: Tables, work: Workspace, feature_count: int, formula: Formula, live_classes: int
) -> bool:
    """Write PROBABILITY. If nothing is known or no class is possible, write π and return False."""
    known = weigh_row(tables, work, feature_count, formula, live_classes)
    if known and blend(tables, work, feature_count, formula):
        return True
    for c in range(len(tables.class_weights)):
        work.per_class[PROBABILITY, c] = work.per_class[PRIOR, c]
    return False


@row_kernel
def score_rows(
    copies: tuple[Tables, ...],
    rows: Rows,
    work: Workspace,
    formula: Formula,
    order: Ints,
    out: Floats,
    unweighted: Formula | None,
    weights: Weights | None,
) -> None:
    """Add each row's probabilities, for the classes in `order`, to the zeros in `out`.

    With `weights`, the first copy is in weighted mode. Any other copy uses `unweighted`. Numba
    compiles no branch that needs an argument which is None.
    """
    set_mix(copies, 0.0 if weights is None else handicap_beside(weights.table))
    for copy, tables in enumerate(copies):
        scale, mix = tables.state[0]["scale"], tables.parameters.overall[0]["mix"]
        live_classes = begin_scoring(tables.class_weights, scale, work, formula.robust)
        clear(work.memo, len(tables.class_weights))
        for row in range(len(rows.starts)):
            features = look_up(tables, rows, row, work, formula, False, len(out) >= LEAST_ROWS)
            if weights is not None and copy == 0:
                known = weigh_row_weighted(tables, weights, rows, work, features, live_classes)
                answer(tables, weights, work, known)
            elif unweighted is not None:
                score_row(tables, work, features, unweighted, live_classes)
            for column, c in enumerate(order):
                out[row, column] += mix * work.per_class[PROBABILITY, c]
