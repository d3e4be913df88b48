"""Textbook mode's formula for a number."""

import math

from streamnb.model.counts.hash_table import HashTable
from streamnb.model.counts.tables import Tables
from streamnb.model.counts.workspace import CENTRE, EVIDENCE, OFFSET, POWER, PRECISION, Workspace
from streamnb.model.formulas.moments import MAX_DISTANCE, density_slot, read_moments
from streamnb.model.jit import Floats, Struct, inline, subroutine

# A class's variance is at least this share of V.
VARIANCE_FLOOR = 1e-9


@inline
def gaussian_number(tables: Tables, work: Workspace, feature: Struct) -> int:
    """l_c = −log σ_c − (x − μ_c)² / 2σ_c². A constant column says nothing."""
    classes, place = len(tables.class_weights), density_slot(feature["field"])
    slot, density = work.slots[place], work.densities[place]
    if slot["field"] != feature["field"]:
        variance = _fit_normal(
            tables.fields, feature["field"], tables.state[0]["scale"], classes, density
        )
        slot["field"], slot["deviation"] = feature["field"], math.sqrt(variance)
    if slot["deviation"] == 0.0:
        return 0
    evidence = work.per_class[EVIDENCE]
    for c in range(classes):
        distance = min(
            (feature["number"] - density[CENTRE, c]) ** 2 * density[PRECISION, c], MAX_DISTANCE
        )
        evidence[c] = density[OFFSET, c] - 0.5 * distance
    return 1


@subroutine
def _fit_normal(fields: HashTable, field: int, scale: float, classes: int, out: Floats) -> float:
    """μ_c = mean_c and σ_c² = S_c / n_c, or M and V if the class never had the field. Returns V."""
    # The moments borrow the rows that the fitted densities then overwrite.
    counts, means, sums_of_squares = out[POWER], out[CENTRE], out[PRECISION]
    overall_mean, overall_variance = read_moments(
        fields, field, scale, classes, counts, means, sums_of_squares
    )
    if overall_variance == 0.0:
        return 0.0
    for c in range(classes):
        count, mean, squares = counts[c], means[c], sums_of_squares[c]
        if count > 0.0:
            variance = max(squares / count, VARIANCE_FLOOR * overall_variance)
        else:
            mean, variance = overall_mean, overall_variance
        out[CENTRE, c], out[PRECISION, c] = mean, 1.0 / variance
        out[OFFSET, c] = -0.5 * math.log(variance)
    return overall_variance
