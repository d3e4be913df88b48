"""What a number says about each class: its log likelihood, up to a constant.

n_c rows of class c had the field, with mean_c and squared deviations S_c. M and V are the mean and
the variance over all classes, and π is the prior.
"""

import math

import numpy as np
from numpy import uint64

from streamnb.model.jit import Floats, Struct, inline, paste, step
from streamnb.model.lookup import BIN_BITS
from streamnb.model.table import CLASS, Table, cells_of, is_live
from streamnb.model.tables import COUNT, MEAN, NUMBER_ROWS, SQUARES, Tables, pooled
from streamnb.model.token_evidence import spread
from streamnb.model.workspace import (
    CENTRE,
    DENSITY_SLOTS,
    EVIDENCE,
    FIRST,
    LOG_PRIOR,
    OFFSET,
    POWER,
    PRECISION,
    PRIOR,
    Workspace,
)

# Textbook variances are at least this share of V.
VARIANCE_FLOOR = 1e-9
_EXPONENT_BITS = uint64(0x7FF << 52)
_LEAST_RATIO = math.exp(-10.0)


@paste
def number_evidence(tables: Tables, work: Workspace, part: Struct, robust: bool) -> int:
    """Write `work.per_class[EVIDENCE]` and return 1, or return 0 for a constant column."""
    classes, place = len(tables.class_weights), uint64(part["field"]) % uint64(DENSITY_SLOTS)
    slot, density = work.slots[place], work.densities[place]
    if slot["field"] != part["field"]:
        scale = tables.state[0]["scale"]
        variance = _fit(tables.fields, part["field"], scale, classes, robust, density)
        slot["field"], slot["deviation"] = part["field"], math.sqrt(variance)
    if slot["deviation"] == 0.0:
        return 0
    evidence = work.per_class[EVIDENCE]
    for label in range(classes):
        distance = min(
            (part["number"] - density[CENTRE, label]) ** 2 * density[PRECISION, label], 1e300
        )
        falloff = density[POWER, label] * math.log(1.0 + distance) if robust else 0.5 * distance
        evidence[label] = density[OFFSET, label] - falloff
    if robust:
        _refine(tables, work, part, slot["deviation"])
    return 1


@step
def _fit(fields: Table, field: int, scale: float, classes: int, robust: bool, out: Floats) -> float:
    """Write each class's density, and return V, which is 0 if only rounding makes the column vary.

    Textbook:  Normal(mean_c, S_c / n_c). A class that never had the field takes M and V.
    Robust:    StudentT(n_c + 1.1, μ_c, σ_c), with M counted 0.01 times in μ_c and S_c, and
               σ_c² = (S_c + 0.1·V) / (n_c + 0.1) · (n_c + 2) / (n_c + 1)
    """
    counts, means, sums_of_squares = out[POWER], out[CENTRE], out[PRECISION]
    spread(fields, field, NUMBER_ROWS, scale, classes, counts)
    spread(fields, field, MEAN, 1.0, classes, means)
    spread(fields, field, SQUARES, scale, classes, sums_of_squares)
    total = overall_mean = overall_squares = 0.0
    for cell in cells_of(fields, field):
        label = int(fields.cells[cell, CLASS])
        total, overall_mean, overall_squares = pooled(
            total,
            overall_mean,
            overall_squares,
            counts[label],
            means[label],
            sums_of_squares[label],
        )
    if overall_squares <= total * max((1e-14 * overall_mean) ** 2, 1e-250):
        return 0.0
    overall_variance = overall_squares / total

    for label in range(classes):
        count, mean, squares = counts[label], means[label], sums_of_squares[label]
        if robust:
            _, mean, squares = pooled(count, mean, squares, 0.01, overall_mean, 0.0)
            variance = (
                (squares + 0.1 * overall_variance) / (count + 0.1) * (count + 2) / (count + 1)
            )
            degrees = count + 1.1
            out[POWER, label], out[PRECISION, label] = 0.5 * degrees + 0.5, 1 / (degrees * variance)
            peak = math.lgamma(0.5 * degrees + 0.5) - math.lgamma(0.5 * degrees)
            out[OFFSET, label] = peak - 0.5 * math.log(degrees * variance)
        else:
            variance = overall_variance
            if count > 0.0:
                variance = max(squares / count, VARIANCE_FLOOR * overall_variance)
            else:
                mean = overall_mean
            out[PRECISION, label], out[OFFSET, label] = 1.0 / variance, -0.5 * math.log(variance)
        out[CENTRE, label] = mean
    return overall_variance


@inline
def _refine(tables: Tables, work: Workspace, part: Struct, deviation: float) -> None:
    """From log densities to l_c = log(p_c / π_c), less its maximum and at least −10.

    p_c starts as π_c times the density, normalised. Then each of the number's bins that is at most
    √V wide refines it, widest first:  p_c ← (n_c,bin + 10·p_c) / (n_bin + 10)
    """
    classes, scale = len(tables.class_weights), tables.state[0]["scale"]
    posterior, prior, in_bin = (
        work.per_class[EVIDENCE],
        work.per_class[PRIOR],
        work.per_class[FIRST],
    )
    highest, total = -math.inf, 0.0
    for label in range(classes):
        posterior[label] += work.per_class[LOG_PRIOR, label]
        highest = max(highest, posterior[label])
    for label in range(classes):
        is_highest = posterior[label] == highest
        posterior[label] = 1.0 if is_highest else math.exp(posterior[label] - highest)
        total += posterior[label]

    # Each step leaves its divisor in `total`, for the next one to apply.
    octave = uint64(np.float64(part["binned"]).view(np.uint64) & _EXPONENT_BITS).view(np.float64)
    for place in range(part["first"], part["last"]):
        is_narrow = octave <= deviation * (1 << BIN_BITS[place - part["first"]])
        if is_narrow and is_live(tables.values, work.keys[place]):
            carried = 10.0 / total
            total = 10.0 + spread(tables.values, work.keys[place], COUNT, scale, classes, in_bin)
            for label in range(classes):
                posterior[label] = in_bin[label] + carried * posterior[label]

    highest = 0.0
    for label in range(classes):
        posterior[label] = posterior[label] / prior[label] if prior[label] > 0.0 else 0.0
        highest = max(highest, posterior[label])
    for label in range(classes):
        ratio = posterior[label] / highest
        posterior[label] = (
            0.0 if ratio == 1.0 else math.log(ratio) if ratio > _LEAST_RATIO else -10.0
        )
