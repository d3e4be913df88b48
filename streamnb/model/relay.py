"""Learns weighted mode on two cores, with the very same result as on one.

Counts never depend on weights. So one thread counts the rows, and puts on a tape what the counts
said of each. A helper follows it, and learns the weights from the tape.
"""

from collections import deque
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import numpy as np

from streamnb.model.counts.store import UNLIMITED
from streamnb.model.counts.tables import Tables, empty_tables
from streamnb.model.counts.workspace import PROBABILITY, Workspace, workspace_for
from streamnb.model.formulas.descent import learn_described
from streamnb.model.formulas.prior import begin_scoring
from streamnb.model.jit import Floats, row_kernel
from streamnb.model.state import NOT_KEPT, Examples, ModelState
from streamnb.model.threads import FEWEST_ROWS, helpers, usable_cores
from streamnb.model.weights.patterns import Weights
from streamnb.model.weights.store import WeightStore, needs_upkeep
from streamnb.model.weights.tape import Tape, empty_tape, erase, play, room_for

_TAPES_AHEAD = 3
# A row that needs no more room is small enough for a workspace to keep all of its evidence.
_MOST_ROOM = 1 << 20
_TUNED = ["beta", "beta_squares"]


class _Lent(NamedTuple):
    """What the helper has of a model."""

    model: ModelState
    weights: WeightStore
    tables: Tables  # They hold robust mode's β, which is tuned with the weights, and no counts.


def can_relay(model: ModelState) -> bool:
    """Tenants' weights and adaptive mode's mix need more of the counts than a tape has."""
    return model.settings.mode == "weighted" and not model.settings.tenant


class Relay:
    """Until `catch_up`, the model lacks its weights. After an error, drop it and the relay."""

    def __init__(self, is_wanted: bool = True) -> None:
        self._is_on = is_wanted and usable_cores() > 1
        self._helper = helpers(1, "streamnb-weights")
        self._playing: deque[Future[Tape]] = deque()
        self._spare: list[Tape] = []
        self.tape, self._has_played = empty_tape(0), False
        self._batch = 0, NOT_KEPT  # Its longest row, and where its probabilities go.
        self._lent: _Lent | None = None

    def learn_part(self, model: ModelState, examples: Examples) -> None:
        """As the model's own method, but the weights may still be behind when it returns."""
        if self._suits(model, examples):
            self.learn(model, examples, NOT_KEPT)
        else:
            self.catch_up()
            model.learn_part(examples)

    def test_then_learn(self, model: ModelState, examples: Examples) -> Floats:
        """As the model's own method."""
        if not self._suits(model, examples):
            return model.test_then_learn(examples)
        probabilities = model.zeros_by_class(examples)
        self.learn(model, examples, probabilities)
        self.catch_up()
        return probabilities[:, model.order]

    def learn(self, model: ModelState, examples: Examples, probabilities: Floats) -> None:
        """Unless it is empty, `probabilities` gets each row's, by class index."""
        if self._lent is None:
            assert model.weights
            self._lent = _Lent(model, model.weights, empty_tables())
            self._lent.tables.parameters.overall[:] = model.tables[0].parameters.overall
            model.weights = WeightStore(0.0, UNLIMITED)  # For the counting thread, unchanged.
        if (room := _room_for(model, examples)) > len(self.tape.slots):
            self.tape = empty_tape(room + room // 8)
        self._batch = examples.features.longest, probabilities
        model.count_onto_tapes(examples, self)
        self.pass_tape(ends_at=model.clock)

    def pass_tape(self, ends_at: float | None = None) -> None:
        """Have the tape played, and begin another. A batch `ends_at` some time on the clock."""
        assert self._lent
        classes, room = len(self._lent.model.classes.labels), len(self.tape.slots)
        work = partial(_play, self._lent, self.tape, classes, *self._batch, ends_at)
        if self._has_played:
            self._playing.append(self._helper.submit(work))
        else:
            # It may compile a kernel, and Ctrl-C can stop only the main thread.
            self._spare, self._has_played = [work()], True
        while self._playing and (self._playing[0].done() or len(self._playing) > _TAPES_AHEAD):
            self._spare.append(self._playing.popleft().result())
        self._spare = [each for each in self._spare if len(each.slots) == room]
        self.tape = self._spare.pop() if self._spare else empty_tape(room)

    def catch_up(self) -> None:
        while self._playing:
            self._spare.append(self._playing.popleft().result())
        if self._lent:
            (model, weights, tables), self._lent = self._lent, None
            model.weights = weights
            model.tables[0].parameters.overall[_TUNED] = tables.parameters.overall[_TUNED]

    def _suits(self, model: ModelState, examples: Examples) -> bool:
        is_useful = self._is_on and can_relay(model) and len(examples.weights) >= FEWEST_ROWS
        return is_useful and _room_for(model, examples) <= _MOST_ROOM


NO_RELAY = Relay(is_wanted=False)  # It leaves all to the model, and keeps nothing.


def _room_for(model: ModelState, examples: Examples) -> int:
    classes = len(model.classes.labels) + len(examples.labels.distinct)
    return room_for(examples.features.longest, classes)


def _play(
    lent: _Lent,
    tape: Tape,
    classes: int,
    longest: int,
    probabilities: Floats,
    ends_at: float | None,
) -> Tape:
    tables = lent.tables._replace(
        class_weights=np.empty(classes), fields=tape.fields, values=tape.values
    )
    store, work, row = lent.weights, workspace_for(longest, classes), 0
    end = tape.usage[0]["rows"]
    while (row := _learn_weights(tape, row, tables, work, probabilities, store.for_kernels)) < end:
        store.make_room(float(tape.rows[row]["clock"]))
    if ends_at is not None:
        store.evict(ends_at)
    erase(tape)
    return tape


@row_kernel
def _learn_weights(
    tape: Tape, first: int, tables: Tables, work: Workspace, probabilities: Floats, weights: Weights
) -> int:
    """Learn the rows from `first` on, until the weights need upkeep. Return how far it got."""
    answers = len(probabilities) > 0
    for number in range(first, tape.usage[0]["rows"]):
        row = tape.rows[number]
        if needs_upkeep(weights.table, row["clock"]):
            return number
        play(tape, number, tables, weights, work)
        live = begin_scoring(tables.class_weights, row["scale"], work, True)
        example = row["class"], row["weight"], row["examples"]
        if not learn_described(
            tables, weights, work, row["features"], live, example, answers, True
        ):
            return number
        for c in range(len(tables.class_weights) if answers else 0):
            probabilities[row["place"], c] = work.per_class[PROBABILITY, c]
    return int(tape.usage[0]["rows"])
