"""Robust mode's formula for a number: a Student's t for each class, refined by histograms."""

import math

import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import MISSING, HashTable, is_live
from streamnb.model.counts.lookup import BIN_BITS
from streamnb.model.counts.memo import recall_evidence, remember_evidence
from streamnb.model.counts.tables import (
    COUNT,
    TOKEN_ROWS,
    Tables,
    count_of_two,
    pooled,
    read_by_class,
)
from streamnb.model.counts.workspace import (
    BIN_COUNT,
    CENTRE,
    EVIDENCE,
    LOG_PRIOR,
    OFFSET,
    POWER,
    PRECISION,
    PRIOR,
    Workspace,
)
from streamnb.model.formulas.moments import MAX_DISTANCE, density_slot, read_moments
from streamnb.model.formulas.smoothing import FORGOTTEN
from streamnb.model.jit import Floats, Struct, inline, subroutine

# Each class is shrunk towards the whole field, as if by this many rows with its mean and variance.
MEAN_PRIOR_ROWS = 0.01
VARIANCE_PRIOR_ROWS = 0.1
EXTRA_DEGREES = 1.1
# Against a bin's counts, the coarser estimate weighs as much as this many rows.
BIN_PRIOR_ROWS = 10.0
# One number cannot count against a class by more than this.
LEAST_EVIDENCE = -10.0

_SERIES_DEGREES = 30.0  # From here on the series is within 1e-11.
_LEAST_RATIO = math.exp(LEAST_EVIDENCE)
_EXPONENT_BITS = uint64(0x7FF << 52)


@inline
def robust_number(tables: Tables, work: Workspace, feature: Struct, by_series: bool) -> int:
    """Start from log StudentT(x; ν_c, μ_c, σ_c), and refine it. A constant column says nothing."""
    classes, place = len(tables.class_weights), density_slot(feature["field"])
    slot, density = work.slots[place], work.densities[place]
    if slot["field"] != feature["field"]:
        variance = _fit_student(
            tables.fields, feature["field"], tables.state[0]["scale"], classes, by_series, density
        )
        slot["field"], slot["deviation"] = feature["field"], math.sqrt(variance)
    if slot["deviation"] == 0.0:
        return 0
    evidence = work.per_class[EVIDENCE]
    if recall_evidence(work.memo, feature, classes, evidence) != MISSING:
        return 1
    if classes == 2:
        _weigh_two_classes(tables, work, feature, density, slot["deviation"])
    else:
        for c in range(classes):
            evidence[c] = _log_density(density, c, feature["number"])
        _refine(tables, work, feature, slot["deviation"])
    remember_evidence(work.memo, feature, classes, evidence, 1)
    return 1


@inline
def _log_density(density: Floats, c: int, number: float) -> float:
    distance = min((number - density[CENTRE, c]) ** 2 * density[PRECISION, c], MAX_DISTANCE)
    return float(density[OFFSET, c] - density[POWER, c] * math.log(1.0 + distance))


@subroutine
def lone_number(tables: Tables, work: Workspace, feature: Struct) -> int:
    """The only number among a field's strings, like 0 beside "1-5" and "6+", is one more category.

    It has no density, so its bins refine the prior. Tokenizer 1 leaves such a value a string.
    """
    classes, evidence = len(tables.class_weights), work.per_class[EVIDENCE]
    scale, finest_bin = tables.state[0]["scale"], work.keys[feature["last"] - 1]
    strings = read_by_class(tables.fields, feature["field"], TOKEN_ROWS, scale, classes, evidence)
    if strings < FORGOTTEN or not is_live(tables.values, finest_bin):
        return 0
    for c in range(classes):
        evidence[c] = 0.0
    _refine(tables, work, feature, math.inf)
    return 1


@subroutine
def _fit_student(
    fields: HashTable, field: int, scale: float, classes: int, by_series: bool, out: Floats
) -> float:
    """Write each class's density, and return V.

    μ_c and S_c include MEAN_PRIOR_ROWS rows at M
    σ_c² = (S_c + VARIANCE_PRIOR_ROWS·V) / (n_c + VARIANCE_PRIOR_ROWS) · (n_c + 2) / (n_c + 1)
    ν_c  = n_c + EXTRA_DEGREES
    """
    # The moments borrow the rows that the fitted densities then overwrite.
    counts, means, sums_of_squares = out[POWER], out[CENTRE], out[PRECISION]
    overall_mean, overall_variance = read_moments(
        fields, field, scale, classes, counts, means, sums_of_squares
    )
    if overall_variance == 0.0:
        return 0.0
    for c in range(classes):
        count, mean, squares = counts[c], means[c], sums_of_squares[c]
        _, mean, squares = pooled(count, mean, squares, MEAN_PRIOR_ROWS, overall_mean, 0.0)
        shrunk = (squares + VARIANCE_PRIOR_ROWS * overall_variance) / (count + VARIANCE_PRIOR_ROWS)
        variance = shrunk * (count + 2) / (count + 1)
        degrees = count + EXTRA_DEGREES
        out[CENTRE, c], out[PRECISION, c] = mean, 1 / (degrees * variance)
        out[POWER, c] = 0.5 * degrees + 0.5
        out[OFFSET, c] = _log_peak(degrees, variance, by_series)
    return overall_variance


@inline
def _log_peak(degrees: float, variance: float, by_series: bool) -> float:
    """log Γ((ν + 1)/2) − log Γ(ν/2) − ½·log(ν·σ²)

    Weighted mode fits anew for each row that it learns, so it takes Stirling's series. The other
    modes keep the last digits that their stored models have always given.
    """
    if by_series and degrees > _SERIES_DEGREES:
        inverse = 1.0 / degrees
        series = inverse * (-1 / 4 + inverse**2 * (1 / 24 - inverse**2 / 20))
        return series - 0.5 * math.log(2.0 * variance)
    peak = math.lgamma(0.5 * degrees + 0.5) - math.lgamma(0.5 * degrees)
    return peak - 0.5 * math.log(degrees * variance)


@subroutine
def _refine(tables: Tables, work: Workspace, feature: Struct, deviation: float) -> None:
    """Turn log densities into l_c = log(p_c / π_c), less its maximum and at least LEAST_EVIDENCE.

    p_c starts as π_c times the density, normalised. Then each of the number's bins that is at most
    √V wide refines it, widest first:

    p_c ← (n_c,bin + BIN_PRIOR_ROWS·p_c) / (n_bin + BIN_PRIOR_ROWS)
    """
    classes, scale = len(tables.class_weights), tables.state[0]["scale"]
    posterior, prior, in_bin = (
        work.per_class[EVIDENCE],
        work.per_class[PRIOR],
        work.per_class[BIN_COUNT],
    )
    highest, total = -math.inf, 0.0
    for c in range(classes):
        posterior[c] += work.per_class[LOG_PRIOR, c]
        highest = max(highest, posterior[c])
    for c in range(classes):
        is_highest = posterior[c] == highest
        posterior[c] = 1.0 if is_highest else math.exp(posterior[c] - highest)
        total += posterior[c]

    # p_c is posterior[c] / total. The division is put off, since the last one cancels out.
    for place in range(feature["first"], feature["last"]):
        if _refines(tables, work, feature, place, deviation):
            carried = BIN_PRIOR_ROWS / total
            total = BIN_PRIOR_ROWS + read_by_class(
                tables.values, work.keys[place], COUNT, scale, classes, in_bin
            )
            for c in range(classes):
                posterior[c] = in_bin[c] + carried * posterior[c]

    highest = 0.0
    for c in range(classes):
        posterior[c] = posterior[c] / prior[c] if prior[c] > 0.0 else 0.0
        highest = max(highest, posterior[c])
    for c in range(classes):
        ratio = posterior[c] / highest
        posterior[c] = (
            0.0 if ratio == 1.0 else math.log(ratio) if ratio > _LEAST_RATIO else LEAST_EVIDENCE
        )


@inline
def _refines(
    tables: Tables, work: Workspace, feature: Struct, place: int, deviation: float
) -> bool:
    """Whether the bin at this place of the workspace is narrow enough, and has a count."""
    octave = uint64(np.float64(feature["binned"]).view(np.uint64) & _EXPONENT_BITS).view(np.float64)
    is_narrow = octave <= deviation * (1 << BIN_BITS[place - feature["first"]])
    return bool(is_narrow and is_live(tables.values, work.keys[uint64(place)]))


@subroutine
def _weigh_two_classes(
    tables: Tables, work: Workspace, feature: Struct, density: Floats, deviation: float
) -> None:
    """What `_refine` makes of the densities, to the last bit, with no loops over the classes."""
    per_class, values, scale = work.per_class, tables.values, tables.state[0]["scale"]
    log_0 = _log_density(density, 0, feature["number"]) + per_class[LOG_PRIOR, 0]
    log_1 = _log_density(density, 1, feature["number"]) + per_class[LOG_PRIOR, 1]
    lesser = math.exp(-abs(log_0 - log_1))
    p_0, p_1 = max(lesser, np.float64(log_0 >= log_1)), max(lesser, np.float64(log_1 >= log_0))
    total = p_0 + p_1
    for place in range(feature["first"], feature["last"]):
        if _refines(tables, work, feature, place, deviation):
            count_0 = scale * count_of_two(values, work.keys[uint64(place)], 0)
            count_1 = scale * count_of_two(values, work.keys[uint64(place)], 1)
            carried, total = BIN_PRIOR_ROWS / total, BIN_PRIOR_ROWS + (count_0 + count_1)
            p_0, p_1 = count_0 + carried * p_0, count_1 + carried * p_1
    p_0 = p_0 / per_class[PRIOR, 0] if per_class[PRIOR, 0] > 0.0 else 0.0
    p_1 = p_1 / per_class[PRIOR, 1] if per_class[PRIOR, 1] > 0.0 else 0.0
    ratio = min(p_0, p_1) / max(p_0, p_1)
    against = math.log(ratio) if ratio > _LEAST_RATIO else LEAST_EVIDENCE
    loser = uint64(p_1 < p_0)
    per_class[EVIDENCE, loser], per_class[EVIDENCE, uint64(1) - loser] = against, 0.0
