"""What a field's tokens say about each class: their log likelihood, up to a constant.

Each formula writes `work.per_class[EVIDENCE]`, and returns how many known tokens it used. If that
is 0 the field says nothing. n_cw is the count of token w in class c, t_c the class's token total,
x_w the token's count in the row, V the number of distinct tokens and K the number of classes.
"""

import math

from numpy import uint64

from streamnb.model.jit import Floats, Struct, inline, step
from streamnb.model.table import CLASS, Table, cells_of, is_live
from streamnb.model.tables import COUNT, TALLY, TOKEN_ROWS, TOKEN_TOTAL, Tables, tallied_count
from streamnb.model.workspace import EVIDENCE, FIRST, SECOND, THIRD, Workspace

# A token whose counts have decayed below this is no longer known.
FORGOTTEN = 1e-9


@inline
def spread(table: Table, key: int, column: int, scale: float, classes: int, out: Floats) -> float:
    """Write one column of the key's cells by class, and return its sum."""
    for label in range(classes):
        out[label] = 0.0
    total = 0.0
    for cell in cells_of(table, key):
        amount = scale * table.cells[uint64(cell), column]
        out[uint64(table.cells[uint64(cell), CLASS])] = amount
        total += amount
    return total


@inline
def smoothed_tokens(
    tables: Tables, work: Workspace, part: Struct, robust: bool, alpha: float, live_classes: int
) -> int:
    """Robust:    l_c = Σ_w log(1 + n_cw / s_c), where s_c = (t_c + 1/K) / (Σt + 1)
    Textbook:  l_c = Σ_w x_w·log((n_cw + α) / (t_c + α·V))
                   = Σ_w x_w·log(1 + n_cw / α) + Σ_w x_w·log(α / (t_c + α·V))

    In these forms a class with no count adds nothing to the first sum. Its factors are multiplied
    together, which saves nearly every logarithm.
    """
    values, classes, state = tables.values, len(tables.class_weights), tables.state[0]
    evidence, inverse = work.per_class[EVIDENCE], work.per_class[FIRST]
    product, totals = work.per_class[SECOND], work.per_class[THIRD]
    total = spread(tables.fields, part["field"], TOKEN_TOTAL, state["scale"], classes, totals)
    for label in range(classes):
        smoothing = (totals[label] + 1.0 / live_classes) / (total + 1.0) if robust else alpha
        evidence[label], product[label], inverse[label] = 0.0, 1.0, state["scale"] / smoothing

    known, occurrences = 0, 0.0
    least = FORGOTTEN / state["scale"] if state["half_life"] else 0.0
    for place in range(part["first"], part["last"]):
        key, times, seen = work.keys[uint64(place)], work.counts[uint64(place)], 0.0
        for cell in cells_of(values, key):
            owner, count = (
                uint64(values.cells[uint64(cell), CLASS]),
                values.cells[uint64(cell), COUNT],
            )
            seen += count
            if times == 1.0 and product[owner] < 1e150:
                product[owner] *= 1.0 + count * inverse[owner]
            else:
                evidence[owner] += times * math.log(1.0 + count * inverse[owner])
        known += seen > least
        occurrences += times if seen > least else 0.0

    vocabulary = tables.per_field[part["field"]]["vocabulary"]
    for label in range(classes):
        if not robust:
            unseen = alpha / (totals[label] + alpha * vocabulary)
            if occurrences == 1.0:
                product[label] *= unseen
            else:
                evidence[label] += occurrences * math.log(unseen)
        if product[label] != 1.0:
            evidence[label] += math.log(product[label])
    return known


@step
def unsmoothed_tokens(tables: Tables, work: Workspace, part: Struct) -> int:
    """l_c = Σ_w x_w·log(n_cw / t_c). One missing count rules a class out."""
    values, classes = tables.values, len(tables.class_weights)
    evidence, seen, totals = work.per_class[EVIDENCE], work.per_class[FIRST], work.per_class[THIRD]
    spread(tables.fields, part["field"], TOKEN_TOTAL, 1.0, classes, totals)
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
def bernoulli_tokens(tables: Tables, work: Workspace, part: Struct, alpha: float) -> int:
    """l_c = Σ_all w log(1 − p_cw) + Σ_w in the row log(p_cw / (1 − p_cw))

    p_cw = (n_cw + α) / (N_c + 2α), where N_c rows had the field. The first sum goes over tallies of
    the tokens that share a count, which are few, and not over the vocabulary.
    """
    values, tallies, classes = tables.values, tables.tallies, len(tables.class_weights)
    evidence, rows = work.per_class[EVIDENCE], work.per_class[THIRD]
    spread(tables.fields, part["field"], TOKEN_ROWS, 1.0, classes, rows)
    for label in range(classes):
        evidence[label] = 0.0
    # The loops add what each count changes from p_cw at a count of zero.
    for key in range(tallies.usage[0]["keys"]):
        if tallies.keys[key]["group"] != part["field"]:
            continue
        for cell in cells_of(tallies, key):
            label = int(tallies.cells[cell, CLASS])
            absent = _log_absent(tallied_count(tallies, key), rows[label], alpha)
            evidence[label] += tallies.cells[cell, TALLY] * absent
    known = 0
    for place in range(part["first"], part["last"]):
        known += is_live(values, work.keys[place])
        for cell in cells_of(values, work.keys[place]):
            label, count = int(values.cells[cell, CLASS]), values.cells[cell, COUNT]
            evidence[label] += math.log1p(count / alpha) - _log_absent(count, rows[label], alpha)
    vocabulary = tables.per_field[part["field"]]["vocabulary"]
    for label in range(classes):
        evidence[label] += vocabulary * math.log1p(-alpha / (rows[label] + 2.0 * alpha))
        evidence[label] += known * math.log(alpha / (rows[label] + alpha))
    return 1  # The tokens that are absent say something too.


@inline
def _log_absent(count: float, rows: float, alpha: float) -> float:
    return math.log((max(rows - count, 0.0) + alpha) / (rows + alpha))


@step
def complement_tokens(tables: Tables, work: Workspace, part: Struct, alpha: float) -> int:
    """l_c = −Σ_w x_w·log((n_w − n_cw + α) / (Σt − t_c + α·V)): how ill the other classes fit."""
    values, classes, scale = tables.values, len(tables.class_weights), tables.state[0]["scale"]
    evidence, totals = work.per_class[EVIDENCE], work.per_class[THIRD]
    total = spread(tables.fields, part["field"], TOKEN_TOTAL, scale, classes, totals)
    for label in range(classes):
        evidence[label] = 0.0
    occurrences = 0.0
    for place in range(part["first"], part["last"]):
        overall = 0.0
        for cell in cells_of(values, work.keys[place]):
            overall += scale * values.cells[cell, COUNT]
        for cell in cells_of(values, work.keys[place]):
            others = max(overall - scale * values.cells[cell, COUNT], 0.0)
            share = (others + alpha) / (overall + alpha)
            evidence[int(values.cells[cell, CLASS])] -= work.counts[place] * math.log(share)
        occurrences += work.counts[place] if overall > 0.0 else 0.0
    vocabulary = tables.per_field[part["field"]]["vocabulary"]
    for label in range(classes if occurrences else 0):
        others = max(total - totals[label], 0.0)
        evidence[label] += occurrences * math.log(others + alpha * vocabulary)
    return 1  # Even with no known token, as it also stands in for the prior.
