"""What one field says about each class: its log likelihood, up to a constant.

Each function writes `work.per_class[EVIDENCE]`, and returns how many known values it used. If that
is 0 the field says nothing. K is the number of classes, and π the prior.
"""

import math

from numpy import uint64

from streamnb.model.jit import Floats, Struct, inline, step
from streamnb.model.lookup import BIN_BITS
from streamnb.model.table import CLASS, Table, cells_of, is_live
from streamnb.model.tables import COUNT, MEAN, NUMBER_ROWS, SQUARES, TOKEN_TOTAL, Tables, pooled
from streamnb.model.workspace import EVIDENCE, FIRST, PRIOR, SECOND, THIRD, Workspace

# Textbook variances are at least this share of the field's variance over all classes.
VARIANCE_FLOOR = 1e-9


@inline
def _spread(table: Table, key: int, column: int, classes: int, out: Floats) -> float:
    """Write one column of the key's cells by class, and return its sum."""
    for label in range(classes):
        out[label] = 0.0
    total = 0.0
    for cell in cells_of(table, key):
        out[uint64(table.cells[cell, CLASS])] = table.cells[cell, column]
        total += table.cells[cell, column]
    return total


@step
def _log_ratios(values: Table, work: Workspace, part: Struct, classes: int) -> tuple[int, float]:
    """Σ_w x_w·log(1 + n_cw / s_c), given 1/s_c in FIRST. Returns the known tokens, and their Σ x_w.

    A class with no count adds nothing. Factors are multiplied, which saves nearly every logarithm.
    """
    evidence, inverse = work.per_class[EVIDENCE], work.per_class[FIRST]
    product = work.per_class[SECOND]
    for label in range(classes):
        evidence[label], product[label] = 0.0, 1.0
    known, occurrences = 0, 0.0
    for place in range(part["first"], part["last"]):
        key, times = work.keys[uint64(place)], work.counts[uint64(place)]
        if not is_live(values, key):
            continue
        known += 1
        occurrences += times
        for cell in cells_of(values, key):
            owner = uint64(values.cells[uint64(cell), CLASS])
            factor = 1.0 + values.cells[uint64(cell), COUNT] * inverse[owner]
            if times == 1.0 and product[owner] < 1e150:
                product[owner] *= factor
            else:
                evidence[owner] += times * math.log(factor)
    for label in range(classes):
        if product[label] != 1.0:
            evidence[label] += math.log(product[label])
    return known, occurrences


@inline
def robust_tokens(tables: Tables, work: Workspace, part: Struct, live_classes: int) -> int:
    """l_c = Σ_w log(1 + n_cw / s_c), where s_c = (t_c + 1/K) / (Σt + 1) is c's share of tokens."""
    classes, inverse = len(tables.class_weights), work.per_class[FIRST]
    total = _spread(tables.fields, part["field"], TOKEN_TOTAL, classes, inverse)
    for label in range(classes):
        inverse[label] = (total + 1.0) / (inverse[label] + 1.0 / live_classes)
    return _log_ratios(tables.values, work, part, classes)[0]


@inline
def textbook_tokens(tables: Tables, work: Workspace, part: Struct, alpha: float) -> int:
    """l_c = Σ_w x_w·log((n_cw + α) / (t_c + α·V)), over V distinct tokens.

    It is summed as log(1 + n_cw/α) + log(α / (t_c + α·V)), so that zero counts cost nothing.
    """
    classes, evidence = len(tables.class_weights), work.per_class[EVIDENCE]
    totals, vocabulary = work.per_class[THIRD], tables.vocabulary[part["field"]]
    _spread(tables.fields, part["field"], TOKEN_TOTAL, classes, totals)
    if alpha == 0.0:
        return _unsmoothed_tokens(tables.values, work, part, classes)
    for label in range(classes):
        work.per_class[FIRST, label] = 1.0 / alpha
    known, occurrences = _log_ratios(tables.values, work, part, classes)
    for label in range(classes):
        evidence[label] += occurrences * math.log(alpha / (totals[label] + alpha * vocabulary))
    return known


@step
def _unsmoothed_tokens(values: Table, work: Workspace, part: Struct, classes: int) -> int:
    """l_c = Σ_w x_w·log(n_cw / t_c), given t_c in THIRD. One missing count rules a class out."""
    evidence, seen, totals = work.per_class[EVIDENCE], work.per_class[FIRST], work.per_class[THIRD]
    for label in range(classes):
        evidence[label] = seen[label] = 0.0
    known = 0
    for place in range(part["first"], part["last"]):
        known += is_live(values, work.keys[place])
        for cell in cells_of(values, work.keys[place]):
            label = int(values.cells[cell, CLASS])
            if totals[label] > 0.0:
                share = min(values.cells[cell, COUNT] / totals[label], 1.0)
                evidence[label] += work.counts[place] * math.log(share)
                seen[label] += 1.0
    for label in range(classes):
        if seen[label] < known:
            evidence[label] = -math.inf
    return known


@step
def _moments(fields: Table, work: Workspace, field: int, classes: int) -> tuple[float, float]:
    """Write n_c, mean_c and S_c to FIRST, SECOND and THIRD. Return M and V, over all classes.

    V is 0 for a column that is constant but for rounding.
    """
    for label in range(classes):
        work.per_class[FIRST, label] = 0.0
        work.per_class[SECOND, label] = work.per_class[THIRD, label] = 0.0
    count = mean = squares = 0.0
    for cell in cells_of(fields, field):
        stats = fields.cells[cell]
        label = int(stats[CLASS])
        work.per_class[FIRST, label] = stats[NUMBER_ROWS]
        work.per_class[SECOND, label], work.per_class[THIRD, label] = stats[MEAN], stats[SQUARES]
        count, mean, squares = pooled(
            count, mean, squares, stats[NUMBER_ROWS], stats[MEAN], stats[SQUARES]
        )
    varies = squares > count * max((1e-14 * mean) ** 2, 1e-250)
    return mean, squares / count if varies else 0.0


@step
def textbook_number(tables: Tables, work: Workspace, part: Struct) -> int:
    """l_c = log Normal(x; mean_c, S_c/n_c). A class that never had the field takes M and V."""
    classes = len(tables.class_weights)
    overall_mean, overall_variance = _moments(tables.fields, work, part["field"], classes)
    if overall_variance == 0.0:
        return 0
    for label in range(classes):
        count, mean, variance = work.per_class[FIRST, label], overall_mean, overall_variance
        if count > 0.0:
            mean = work.per_class[SECOND, label]
            variance = max(work.per_class[THIRD, label] / count, VARIANCE_FLOOR * overall_variance)
        distance = min((part["number"] - mean) ** 2 / variance, 1e300)
        work.per_class[EVIDENCE, label] = -0.5 * (math.log(variance) + distance)
    return 1


@inline
def _log_student_t(distance: float, degrees: float, variance: float) -> float:
    """The log density at a squared distance from the centre, but for a constant."""
    return (
        math.lgamma(0.5 * degrees + 0.5)
        - math.lgamma(0.5 * degrees)
        - 0.5 * math.log(degrees * variance)
        - 0.5 * (degrees + 1.0) * math.log1p(min(distance / (degrees * variance), 1e300))
    )


@step
def robust_number(tables: Tables, work: Workspace, part: Struct) -> int:
    """l_c = log(p_c / π_c), less its maximum and at least −10.

    p_c starts as π_c·StudentT(x; n_c + 1.1, μ_c, σ_c), normalised, where
        μ_c  = (n_c·mean_c + 0.01·M) / (n_c + 0.01)
        σ_c² = (S_c + 0.1·V) / (n_c + 0.1) · (n_c + 2) / (n_c + 1), with M counted 0.01 times in S_c
    Then each of x's bins that is at most √V wide refines it, widest first:
        p_c ← (n_c,bin + 10·p_c) / (n_bin + 10)
    """
    classes, prior = len(tables.class_weights), work.per_class[PRIOR]
    overall_mean, overall_variance = _moments(tables.fields, work, part["field"], classes)
    if overall_variance == 0.0:
        return 0
    posterior, highest = work.per_class[EVIDENCE], -math.inf
    for label in range(classes):
        count, mean = work.per_class[FIRST, label], work.per_class[SECOND, label]
        _, mean, squares = pooled(
            count, mean, work.per_class[THIRD, label], 0.01, overall_mean, 0.0
        )
        variance = (squares + 0.1 * overall_variance) / (count + 0.1) * (count + 2) / (count + 1)
        posterior[label] = _log_student_t((part["number"] - mean) ** 2, count + 1.1, variance)
        if prior[label] > 0.0:
            highest = max(highest, posterior[label])
    total = 0.0
    for label in range(classes):
        posterior[label] = prior[label] * math.exp(min(posterior[label] - highest, 0.0))
        total += posterior[label]
    for label in range(classes):
        posterior[label] /= total

    _refine_by_bins(tables.values, work, part, classes, math.sqrt(overall_variance))

    highest = 0.0
    for label in range(classes):
        posterior[label] = posterior[label] / prior[label] if prior[label] > 0.0 else 0.0
        highest = max(highest, posterior[label])
    for label in range(classes):
        posterior[label] = max(math.log(posterior[label] / highest), -10.0)
    return 1


@inline
def _refine_by_bins(
    values: Table, work: Workspace, part: Struct, classes: int, widest: float
) -> None:
    posterior, in_bin = work.per_class[EVIDENCE], work.per_class[FIRST]
    octave = math.ldexp(0.5, math.frexp(part["binned"])[1]) if part["binned"] != 0.0 else 0.0
    for place in range(part["first"], part["last"]):
        width = octave / (1 << BIN_BITS[place - part["first"]])
        if width <= widest and is_live(values, work.keys[place]):
            total = _spread(values, work.keys[place], COUNT, classes, in_bin)
            for label in range(classes):
                posterior[label] = (in_bin[label] + 10.0 * posterior[label]) / (total + 10.0)
