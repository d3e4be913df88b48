"""Tuning on scores as they were when a prediction was made.

When a label comes late, the model has since learnt the row's neighbours. Scoring the row again
would flatter the shortest half-life, which could not have known them in time.
"""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.model.counts.lookup import look_up
from streamnb.model.counts.tables import Tables
from streamnb.model.counts.workspace import PROBABILITY, WEIGHTED_TERMS, Workspace
from streamnb.model.format.schema import ServedScores
from streamnb.model.formulas.adaptive import note_loss
from streamnb.model.formulas.descent import tune_betas
from streamnb.model.formulas.prior import begin_scoring
from streamnb.model.formulas.runs import is_wary
from streamnb.model.formulas.scoring import blend, term_count, weigh_row
from streamnb.model.formulas.tuning import tune
from streamnb.model.formulas.weighted import blend_terms, weigh_row_weighted
from streamnb.model.input.checker import CheckedRows
from streamnb.model.input.labels import canonical
from streamnb.model.input.packed_rows import Rows
from streamnb.model.jit import Floats, Ints, kernel
from streamnb.model.settings import Formula
from streamnb.model.state import Examples, ModelState
from streamnb.model.weights.patterns import Weights
from streamnb.model.weights.table import WeightTable

# In place of scores that would be too large to keep: the learner is to score the row itself.
LEFT_OUT = msgspec.msgpack.encode(None)

_decode = msgspec.msgpack.Decoder(ServedScores).decode


def served_scores(model: ModelState, checked: CheckedRows) -> list[bytes]:
    """For each row, the terms of its score, to give to `tune_on_served` with its label."""
    classes, work = list(map(canonical, model.labels)), model.workspace(checked)
    by_copy = []
    for copy, tables in enumerate(model.tables):
        given = tables, checked.rows, work, model.formula, model.order
        weights = None if copy else model.kernel_weights
        ends, out = np.zeros(checked.size + 1, np.int64), np.empty(4096, "f4")
        while not _weigh_rows(*given, ends, out, weights):
            out = np.empty(4 * len(out), "f4")
        data, bounds = out[: ends[-1]].astype("<f4").tobytes(), (4 * ends).tolist()
        by_copy.append([data[bounds[row] : bounds[row + 1]] for row in range(checked.size)])
    return [msgspec.msgpack.encode((classes, terms)) for terms in zip(*by_copy, strict=True)]


def tune_on_served(model: ModelState, examples: Examples, served: Sequence[bytes | None]) -> None:
    """Tune on the rows that have usable scores. Learn them afterwards, without tuning."""
    if not model.settings.is_robust:
        return
    indexes, work = model.class_numbers(examples.labels), model.workspace(examples.features)
    terms = [_aligned(model, data) for data in served]
    for place, tables in enumerate(model.tables):
        own = [each[place].ravel() if each else np.empty(0) for each in terms]
        ends = np.cumsum([0, *map(len, own)])
        flat = np.concatenate([np.empty(0), *own])
        if model.weights and place == 0:
            model.weights.reserve(slots=1)
            _tune_betas(tables, model.weights.table, indexes, work, model.formula, ends, flat)
        else:
            _tune_rows(tables, examples.features.rows, indexes, work, model.formula, ends, flat)


def _aligned(model: ModelState, data: bytes | None) -> list[Floats] | None:
    """Each copy's terms by this model's class indexes, or None if they do not fit this model."""
    try:
        served = _decode(data or b"")
        numbers = [model.classes.number_of(label) for label in served.classes]
        matrices = [np.frombuffer(each, "<f4").reshape(-1, len(numbers)) for each in served.terms]
    except ValueError:
        return None
    if None in numbers or len(matrices) != len(model.tables):
        return None
    aligned = []
    for matrix in matrices:
        terms = np.zeros((len(matrix), len(model.classes.labels)))
        terms[:1] = -np.inf
        if not (abs(matrix) < 1e9).all():
            return None
        terms[:, numbers] = matrix  # type: ignore[index]
        aligned.append(terms)
    return aligned


@kernel
def _weigh_rows(
    tables: Tables,
    rows: Rows,
    work: Workspace,
    formula: Formula,
    order: Ints,
    ends: Ints,
    out: NDArray[np.float32],
    weights: Weights | None,
) -> bool:
    """Write each row's terms to `out` and their end to `ends`, or return False if out of room."""
    live_classes = begin_scoring(
        tables.class_weights, tables.state[0]["scale"], work, formula.robust
    )
    end = 0
    for row in range(len(rows.starts)):
        feature_count = look_up(tables, rows, row, work, formula, False, False)
        terms = 0
        if weights is not None:
            if weigh_row_weighted(tables, weights, rows, work, feature_count, live_classes):
                terms = WEIGHTED_TERMS
        elif formula.robust and weigh_row(tables, work, feature_count, formula, live_classes):
            terms = term_count(feature_count, formula)
        if end + terms * len(order) > len(out):
            return False
        for term in range(terms):
            for c in order:
                out[end] = work.terms[term, c]
                end += 1
        ends[row + 1] = end
    return True


@kernel
def _tune_rows(
    tables: Tables,
    rows: Rows,
    class_indexes: Ints,
    work: Workspace,
    formula: Formula,
    ends: Ints,
    flat: Floats,
) -> None:
    classes = len(tables.class_weights)
    for row, y in enumerate(class_indexes):
        feature_count = look_up(tables, rows, row, work, formula, False, False)
        if ends[row + 1] - ends[row] != term_count(feature_count, formula) * classes:
            continue
        for place in range(ends[row + 1] - ends[row]):
            work.terms[place // classes, place % classes] = flat[ends[row] + place]
        if blend(tables, work, feature_count, formula) and work.terms[0, y] > -np.inf:
            if formula.adaptive:
                note_loss(tables, work.per_class[PROBABILITY, y])
            tune(tables.parameters, work, feature_count, formula, classes, y)


@kernel
def _tune_betas(
    tables: Tables,
    table: WeightTable,
    class_indexes: Ints,
    work: Workspace,
    formula: Formula,
    ends: Ints,
    flat: Floats,
) -> None:
    """`_tune_rows` for weighted mode. Its weights are learnt with the row, on fresh scores."""
    classes = len(tables.class_weights)
    for row, y in enumerate(class_indexes):
        if ends[row + 1] - ends[row] != WEIGHTED_TERMS * classes:
            continue
        for place in range(ends[row + 1] - ends[row]):
            work.terms[place // classes, place % classes] = flat[ends[row] + place]
        if work.terms[0, y] > -np.inf:
            if formula.adaptive:
                blend_terms(tables, table, work, is_wary(table), work.per_class[PROBABILITY])
                note_loss(tables, work.per_class[PROBABILITY, y])
            tune_betas(tables, table, work, y, True)
