"""The learning loop. Each row in turn is scored, tuned on, and then counted."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from streamnb.model.counts.counting import (
    FAINTEST,
    add_row,
    has_room,
    is_far_from_landmark,
    is_over_cap,
    prepare_to_unlearn,
)
from streamnb.model.counts.hash_table import FULL
from streamnb.model.counts.lookup import look_up
from streamnb.model.counts.memo import LEAST_ROWS, clear
from streamnb.model.counts.tables import Tables
from streamnb.model.counts.workspace import PROBABILITY, Workspace
from streamnb.model.formulas.adaptive import handicap_beside, note_loss, set_mix
from streamnb.model.formulas.descent import learn_described
from streamnb.model.formulas.prior import begin_scoring
from streamnb.model.formulas.scoring import score_row
from streamnb.model.formulas.tuning import tune
from streamnb.model.formulas.weighted import describe_row
from streamnb.model.input.packed_rows import Rows
from streamnb.model.jit import Floats, Ints, Structs, inline, row_kernel
from streamnb.model.numba_references import by_reference
from streamnb.model.settings import Formula
from streamnb.model.weights.patterns import Weights
from streamnb.model.weights.slots import mixed
from streamnb.model.weights.store import is_over_cell_cap, needs_upkeep
from streamnb.model.weights.tape import Tape, is_full, record

# What `learn_rows` returns if a row cannot be taken out, or if it ended with too many keys.
NEVER_LEARNT = -1
OVER_CAP = -2
# Python handles signals only between calls, so a call ends after this many keys times classes.
_EFFORT_PER_CALL = 2_000_000
_THINNING_BITS = 4  # One test in 16 is left.

# The kernel keeps these with the counts, so that no interrupt can come between the two.
TOTALS = np.dtype([("examples", "i8"), ("squares_error", "f8")])


@by_reference
class TrainingBatch(NamedTuple):
    class_indexes: Ints
    weights: Floats  # A negative weight takes its row out, and 0 leaves it uncounted.
    times: Floats  # If this is empty, each row moves the clock on by 1.
    test_every: int  # Every nth row is scored and tuned on before it is counted. 0 for none.
    thins_from: int  # Once the model has this many examples, few of those tests are made.
    probabilities: Floats  # Output, zeroed: a row by class index for each test. Empty to skip.
    totals: Structs  # The model's one element of TOTALS.
    descends: bool  # Whether weighted mode learns its weights too.


@inline
def _is_tested(batch: TrainingBatch, row: int) -> bool:
    examples = batch.totals[0]["examples"]
    # Taking every nth row would miss classes that take turns.
    if examples >= batch.thins_from and mixed(uint64(examples)) >> uint64(64 - _THINNING_BITS):
        return False
    return batch.test_every > 0 and row % batch.test_every == 0


@inline
def _test_and_tune(
    tables: Tables, work: Workspace, feature_count: int, formula: Formula, class_index: int
) -> None:
    """Score the row before it is counted, and tune on the outcome."""
    live_classes = begin_scoring(
        tables.class_weights, tables.state[0]["scale"], work, formula.robust
    )
    is_informed = score_row(tables, work, feature_count, formula, live_classes)
    if formula.adaptive:
        note_loss(tables, work.per_class[PROBABILITY, class_index])
    if formula.robust and is_informed and tables.class_weights[class_index] > 0.0:
        classes = len(tables.class_weights)
        tune(tables.parameters, work, feature_count, formula, classes, class_index)


@inline
def _learn_weights(
    tables: Tables,
    weights: Weights,
    rows: Rows,
    batch: TrainingBatch,
    row: int,
    work: Workspace,
    feature_count: int,
    formula: Formula,
) -> bool:
    """As `_test_and_tune`, and then descend. If the weights need upkeep, do nothing but say so."""
    state, y, tests = tables.state[0], batch.class_indexes[row], batch.test_every > 0
    if needs_upkeep(weights.table, state["clock"]):
        return False
    live_classes = begin_scoring(tables.class_weights, state["scale"], work, True)
    describe_row(tables, weights, rows, work, feature_count, live_classes)
    example = y, batch.weights[row], batch.totals[0]["examples"]
    answers = tests and (formula.adaptive or len(batch.probabilities) > 0)
    if not learn_described(
        tables, weights, work, feature_count, live_classes, example, answers, tests
    ):
        return False
    if tests and formula.adaptive:
        note_loss(tables, work.per_class[PROBABILITY, y])
    return True


@inline
def _put_on_tape(
    tables: Tables,
    weights: Weights,
    rows: Rows,
    batch: TrainingBatch,
    row: int,
    work: Workspace,
    feature_count: int,
    tape: Tape,
) -> None:
    live_classes = begin_scoring(tables.class_weights, tables.state[0]["scale"], work, True)
    describe_row(tables, weights, rows, work, feature_count, live_classes)
    example = row, batch.class_indexes[row], batch.weights[row], batch.totals[0]["examples"]
    record(tape, tables, weights, work, feature_count, example)


@row_kernel
def learn_rows(
    copies: tuple[Tables, ...],
    rows: Rows,
    batch: TrainingBatch,
    first: int,
    shares: tuple[Workspace, ...],
    formula: Formula,
    unweighted: Formula | None,
    tape: Tape | None,
    weights: Weights | None,
) -> int:
    """Count each row from `first` on into all the copies of the tables, or else into none.

    If a copy needs upkeep, it returns row · copies + copy, so that Python can do that and call
    again. Otherwise it returns rows · copies, OVER_CAP or NEVER_LEARNT. With a `tape`, the weights
    are left to be learnt from that. `unweighted` and `weights` are as in `score_rows`.
    """
    totals, effort = batch.totals[0], 0
    remembers = len(batch.class_indexes) >= LEAST_ROWS
    clear(shares[0].memo, 0)  # It will keep no evidence, since each row changes the counts.
    for row in range(first, len(batch.class_indexes)):
        class_index, feature_count = batch.class_indexes[row], 0
        for copy in range(len(copies)):
            tables, own = copies[copy], shares[copy]
            state = tables.state[0]
            state["wanted_clock"] = batch.times[row] if len(batch.times) else state["clock"] + 1.0
            if is_far_from_landmark(state) or is_over_cap(tables) or effort > _EFFORT_PER_CALL:
                return row * len(copies) + copy
            feature_count = look_up(tables, rows, row, own, formula, True, remembers and copy == 0)
            if feature_count == FULL or not has_room(tables, own, feature_count):
                return row * len(copies) + copy

        is_tested = _is_tested(batch, row)
        if is_tested:
            set_mix(copies, 0.0 if weights is None else handicap_beside(weights.table))
        if tape is not None and weights is not None:
            if is_full(tape):
                return row * len(copies)
            _put_on_tape(copies[0], weights, rows, batch, row, shares[0], feature_count, tape)
        elif tape is None and weights is not None and batch.descends:
            if not _learn_weights(
                copies[0], weights, rows, batch, row, shares[0], feature_count, formula
            ):
                return row * len(copies)
            effort += weights.patterns.row[0]["cells"]
        for copy in range(len(copies)):
            tables, own = copies[copy], shares[copy]
            state, weight = tables.state[0], batch.weights[row]
            time = state["wanted_clock"]
            if state["half_life"]:
                weight *= max(2.0 ** ((time - state["landmark"]) / state["half_life"]), FAINTEST)
            if weight < 0.0 and not prepare_to_unlearn(
                tables, own, feature_count, class_index, -weight, totals
            ):
                return NEVER_LEARNT
            keys = own.features[feature_count - 1]["last"] if feature_count else 0
            effort += (1 + feature_count + keys) * len(tables.class_weights)
            if is_tested:
                if unweighted is not None and (copy or weights is None):
                    _test_and_tune(tables, own, feature_count, unweighted, class_index)
                for c in range(len(tables.class_weights) if len(batch.probabilities) else 0):
                    share = tables.parameters.overall[0]["mix"] * own.per_class[PROBABILITY, c]
                    batch.probabilities[row // batch.test_every, c] += share
            if batch.weights[row] == 0.0:
                continue
            add_row(tables, own, feature_count, class_index, weight)
            if state["half_life"] and time > state["clock"]:
                state["clock"] = time
                state["scale"] = 2.0 ** ((state["landmark"] - time) / state["half_life"])
        totals["examples"] = max(0, totals["examples"] + int(np.sign(batch.weights[row])))
    for tables in copies:
        if is_over_cap(tables):
            return OVER_CAP
    if weights is not None and is_over_cell_cap(weights.table):
        return OVER_CAP
    return len(batch.class_indexes) * len(copies)
