"""Learns weighted mode on two cores, with the very same result as on one.

Counts never depend on weights. So one thread counts the rows, and puts on a tape what the counts
said of each. A helper follows it, and learns the weights from the tape.
"""

from collections import deque
from concurrent.futures import Future
from typing import Self

import numpy as np

from streamnb.model.counts.store import UNLIMITED
from streamnb.model.counts.tables import Tables
from streamnb.model.counts.workspace import Workspace, workspace_for
from streamnb.model.formulas.descent import descend, has_room_to_descend, importance_of, tune_betas
from streamnb.model.formulas.prior import begin_scoring
from streamnb.model.formulas.weighted import weigh_described
from streamnb.model.jit import row_kernel
from streamnb.model.state import Examples, ModelState
from streamnb.model.threads import helpers, usable_cores
from streamnb.model.weights.patterns import Weights
from streamnb.model.weights.store import WeightStore, needs_upkeep
from streamnb.model.weights.tape import Tape, empty_tape, fits_on_tape, play, stand_in_tables

FEWEST_ROWS = 1000  # With fewer, each thread would mostly wait for the other.
_TAPES_AHEAD = 16
_TUNED = ["beta", "beta_squares"]


def can_relay(model: ModelState) -> bool:
    """Tenants' weights and adaptive mode's mix need more of the counts than a tape has."""
    return model.settings.mode == "weighted" and not model.settings.tenant


class Relay:
    """Until its block ends, the model lacks its weights. After an error it must be dropped."""

    def __init__(self, model: ModelState) -> None:
        self._model = model
        self._is_useful = can_relay(model) and usable_cores() > 1
        self._helper = helpers(1)
        self._playing: deque[Future[Tape]] = deque()
        self._weights: WeightStore | None = None  # The model's own, while the helper has them.
        self._has_played = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                self._catch_up()
        finally:
            self._helper.shutdown(cancel_futures=True)

    def try_to_learn(self, examples: Examples) -> bool:
        """Do as `ModelState.learn` would. If not, the model is whole, for the caller to do so."""
        if self._is_useful and len(examples.weights) >= FEWEST_ROWS:
            classes = len(self._model.classes.labels) + len(examples.labels.distinct)
            if fits_on_tape(examples.features.longest, classes):
                self.learn(examples)
                return True
        self._catch_up()
        return False

    def learn(self, examples: Examples) -> None:
        model, self._longest = self._model, examples.features.longest
        if self._weights is None:
            self._weights, model.weights = model.weights, WeightStore(0.0, UNLIMITED)
            self._tables, self.tape = stand_in_tables(), empty_tape()
            self._tables.parameters.overall[:] = model.tables[0].parameters.overall
        model.count_onto_tapes(examples, self)
        self.pass_tape(ends_at=model.clock)

    def pass_tape(self, ends_at: float | None = None) -> None:
        """Have the tape played, and begin another. A batch `ends_at` some time on the clock."""
        work = self.tape, len(self._model.classes.labels), self._longest, ends_at
        if not self._has_played:
            # It may compile a kernel, and Ctrl-C can stop only the main thread.
            self.tape, self._has_played = self._play(*work), True
            return
        self._playing.append(self._helper.submit(self._play, *work))
        is_free = self._playing[0].done() or len(self._playing) > _TAPES_AHEAD
        self.tape = self._playing.popleft().result() if is_free else empty_tape()

    def _play(self, tape: Tape, classes: int, longest: int, ends_at: float | None) -> Tape:
        store, row = self._weights, 0
        assert store
        tables = self._tables._replace(class_weights=np.empty(classes))
        work, end = workspace_for(longest, classes), tape.usage[0]["rows"]
        while (row := _learn_weights(tape, row, tables, work, store.for_kernels)) < end:
            store.make_room(float(tape.rows[row]["clock"]))
        if ends_at is not None:
            store.evict(ends_at)
        tape.usage[:] = 0
        return tape

    def _catch_up(self) -> None:
        while self._playing:
            self._playing.popleft().result()
        if self._weights:
            self._model.weights, self._weights = self._weights, None
            tuned = self._tables.parameters.overall[_TUNED]
            self._model.tables[0].parameters.overall[_TUNED] = tuned


@row_kernel
def _learn_weights(
    tape: Tape, first: int, tables: Tables, work: Workspace, weights: Weights
) -> int:
    """Learn the rows from `first` on, until the weights need upkeep. Return how far it got."""
    table, classes = weights.table, len(tables.class_weights)
    for number in range(first, tape.usage[0]["rows"]):
        row = tape.rows[number]
        y, features = row["class"], row["features"]
        if needs_upkeep(table, row["clock"]):
            return number
        play(tape, number, tables, weights, work)
        live_classes = begin_scoring(tables.class_weights, row["scale"], work, True)
        is_informed = weigh_described(tables, weights, work, features, live_classes)
        if not has_room_to_descend(weights, work, features, classes):
            return number
        if is_informed and tables.class_weights[y] > 0.0:
            tune_betas(tables, table, work, y, row["known"] > 0)
        importance = importance_of(table, row["weight"], row["examples"])
        descend(tables, weights, work, features, live_classes, y, importance, row["wanted_clock"])
    return int(tape.usage[0]["rows"])
