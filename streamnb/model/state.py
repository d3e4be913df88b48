"""A model in memory. The classifier, the learner and the scorer are all built on it.

Learning and unlearning leave it valid at every moment. The kernel counts a row whole or not at all,
and all else is built aside and taken in one assignment. `add` is quicker for not doing so.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import cycle
from typing import Any, NamedTuple, Protocol, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.errors import InputError, RefusalKind
from streamnb.model.counts.dump import Dump, Mask
from streamnb.model.counts.eviction import choose_victims, in_common
from streamnb.model.counts.store import UNLIMITED, CountStore
from streamnb.model.counts.tables import Tables
from streamnb.model.counts.workspace import Workspace, shares_of, workspace_for
from streamnb.model.format.schema import Tuning
from streamnb.model.format.stored import Header, Stored, no_counts
from streamnb.model.formulas.scoring import score_rows
from streamnb.model.input.among import as_mask
from streamnb.model.input.checker import CheckedRows, RowChecker
from streamnb.model.input.labels import Classes, Label, Labels, as_dict_keys, canonical
from streamnb.model.input.limits import MAX_STORED_CLASSES
from streamnb.model.input.times import TimeReader
from streamnb.model.jit import Floats, Ints, Structs
from streamnb.model.learning import NEVER_LEARNT, OVER_CAP, TOTALS, TrainingBatch, learn_rows
from streamnb.model.settings import Roles, Settings
from streamnb.model.weights.entries import NO_ENTRIES, renumbered
from streamnb.model.weights.patterns import Weights
from streamnb.model.weights.store import WeightStore, cell_cap
from streamnb.model.weights.tape import Tape, is_full

NO_TIMES = np.empty(0)
NOT_KEPT = np.empty((0, 0))
_MOST_EXAMPLES = 2**62
_SETTLED_EXAMPLES = 50_000  # By then robust mode's β hardly moves, so a sample keeps it tuned.
_BYTES_PER_CELL = 8  # Of weights, once they are compressed.


class Examples(NamedTuple):
    """Checked examples. Weights are above zero."""

    features: CheckedRows
    labels: Labels
    weights: Floats
    times: Floats = NO_TIMES  # Epoch seconds, if and only if the model forgets by event time.

    def only(self, is_kept: NDArray[np.bool_] | Ints) -> "Examples":
        times = self.times[is_kept] if len(self.times) else NO_TIMES
        features, labels = self.features.only(is_kept), self.labels.only(is_kept)
        return Examples(features, labels, self.weights[is_kept], times)

    def one_by_one(self) -> Iterator["Examples"]:
        for row, label in enumerate(self.labels):
            one = slice(row, row + 1)
            labels = Labels.checked([label])
            yield Examples(self.features.only(one), labels, self.weights[one], self.times[one])


class Tapes(Protocol):
    tape: Tape

    def pass_tape(self) -> None: ...


class ModelState:
    def __init__(self, settings: Settings, roles: Roles | None = None, evicts: bool = True) -> None:
        """With `evicts` off, keys go only by `evict_from`, as the learners of a stream decide."""
        self.settings = settings
        self.roles = roles or Roles()
        self._evicts = evicts
        self._time_warnings: set[str] = set()
        self.checker = RowChecker(settings)
        self.classes = Classes()
        self._totals = np.zeros(1, TOTALS)
        self.formula = settings.formula
        # Kernels compile only the formulas that they are given.
        self._unweighted = None if settings.mode == "weighted" else self.formula
        self._cap = max(1, settings.max_keys // len(settings.half_lives))  # Of each half-life.
        max_keys = self._cap if evicts else UNLIMITED
        self._stores = [
            CountStore(life, max_keys, self.formula.bernoulli) for life in settings.half_lives
        ]
        self.weights: WeightStore | None = None
        if settings.has_weights:
            max_cells = cell_cap(settings.max_keys) if evicts else UNLIMITED
            self.weights = WeightStore(settings.half_lives[0], max_cells)
        self._live: tuple[Ints, list[Label]] | None = None

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        state = cls(stored.header.settings, stored.header.roles)
        state.add(stored)
        state.tuning = stored.header.tuning
        return state

    def blank(self) -> "ModelState":
        """An empty model with this one's settings and clock, in which to count a delta."""
        blank = ModelState(self.settings, self.roles, evicts=False)
        blank.clock = self.clock
        return blank

    def copy(self) -> "ModelState":
        """A model with the same answers, which evicts only by `evict_from`."""
        copy = self.blank()
        copy.add(self.stored())
        copy.tuning = self.tuning
        return copy

    def excerpt(self, other: "ModelState") -> "ModelState":
        """A copy with no weights, and with only the values and tenants that the other has too."""
        first, *faster = (
            store.dump(self.clock, *in_common(store.tables, other.tables[0]))
            for store in self._stores
        )
        excerpt, tuning = self.blank(), self.tuning
        header = Header(self.settings, self.classes.labels, self.examples, tuning, clock=self.clock)
        excerpt.add(Stored(header, first, tuple(faster)))
        excerpt.tuning = tuning
        return excerpt

    def hold(self, stored: Stored) -> None:
        """Hold these counts, weights and tuning in place of its own. Class indexes may change."""
        other = ModelState(self.settings, self.roles, self._evicts)
        other.add(stored)
        other.tuning = stored.header.tuning
        vars(self).update(vars(other))

    def by_class_index(self, class_counts: Mapping[Label, float]) -> Floats:
        """The counts of some of this model's classes, as an array."""
        numbers = self.indexes_of(list(class_counts))
        counts = np.bincount(numbers, list(class_counts.values()), len(self.classes.labels))
        return counts.astype(float)

    @property
    def is_wary(self) -> bool:
        """Whether it has weights, but answers by robust mode's formula for now."""
        return self.weights is not None and self.weights.credit < 0

    @property
    def examples(self) -> int:
        return int(self._totals.item()[0])

    @property
    def tables(self) -> tuple[Tables, ...]:
        return tuple([store.tables for store in self._stores])

    @property
    def large_tables(self) -> list[tuple[Structs, ...]]:
        """Those that take nearly all of its memory."""
        counts = [table for each in self.tables for table in (each.fields, each.values)]
        return [*counts, self.weights.table] if self.weights else [*counts]

    def time_reader(self) -> TimeReader:
        """A reader for the times of the next examples."""
        latest = self.clock if self.settings.uses_event_time else 0.0
        return TimeReader(self.roles.time_unit or None, latest, self._time_warnings)

    @property
    def clock(self) -> float:
        return float(self._stores[-1].state["clock"])

    @clock.setter
    def clock(self, clock: float) -> None:
        for store in self._stores:
            store.advance(clock)
        if self.weights:
            self.weights.advance(self.clock)

    @property
    def tuning(self) -> Tuning:
        first, *faster = (store.tuning for store in self._stores)
        run = self.weights and self.weights.run(self.classes)
        return msgspec.structs.replace(first, faster=tuple(faster), run=run)

    @tuning.setter
    def tuning(self, tuning: Tuning) -> None:
        for store, own in zip(self._stores, (tuning, *tuning.faster), strict=False):
            store.tuning = own
        if self.weights:
            self.weights.set_run(tuning.run, self.classes)

    @property
    def labels(self) -> list[Label]:
        """The classes that have weight, in order of their text, so that ties break alike."""
        return self._live_classes()[1]

    @property
    def order(self) -> Ints:
        """The class index of each of `labels`."""
        return self._live_classes()[0]

    @property
    def class_counts(self) -> dict[Label, float]:
        longest = self._stores[0]
        weights = longest.state["scale"] * longest.tables.class_weights[self.order]
        return dict(zip(self.labels, weights.tolist(), strict=True))

    @property
    def keys(self) -> int:
        """How many tokens, categories and histogram bins have a count."""
        return sum(store.keys for store in self._stores)

    @property
    def stored_bytes(self) -> int:
        weights = _BYTES_PER_CELL * self.weights.cells if self.weights else 0
        return weights + sum(store.stored_bytes for store in self._stores)

    @property
    def kernel_weights(self) -> Weights | None:
        return self.weights.for_kernels if self.weights else None

    def workspace(self, checked: CheckedRows, keeps_evidence: bool = False) -> Workspace:
        """Adaptive mode's always keeps every feature's evidence, however many there are."""
        formula = self.formula
        row_bytes = 2 * checked.longest if formula.tenants else checked.longest
        return workspace_for(
            row_bytes, len(self.classes.labels), keeps_evidence or formula.adaptive
        )

    def allowed(self, checked: CheckedRows) -> Mask | None:
        """For each row, which of `labels` it allows. None if no row has a list."""
        return None if checked.among is None else as_mask(checked.among, self.labels)

    def probabilities(self, checked: CheckedRows) -> Floats:
        """One row for each row, and one column for each of `labels`, allowed or not."""
        order = self.order
        out = np.zeros((checked.size, len(order)))
        if not len(order):
            return out
        work, weights = self.workspace(checked), self.kernel_weights
        score_rows(
            self.tables, checked.rows, work, self.formula, order, out, self._unweighted, weights
        )
        if self.formula.adaptive:
            out /= out.sum(axis=1, keepdims=True)  # A fading copy may hold a retracted class.
        return out

    def count(self, examples: Examples) -> None:
        """Add the rows to the counts, and learn nothing else from them."""
        self._count(examples, examples.weights, 0, NOT_KEPT, descends=False)

    def learn(self, examples: Examples, tune: bool = True) -> None:
        """Turn `tune` off for rows that were tuned on already. Weights are learnt either way."""
        rows = len(examples.weights)
        every = self.tuning_stride(rows) if tune and self.formula.robust else 0
        self._count(examples, examples.weights, every, NOT_KEPT)

    def learn_part(self, examples: Examples) -> None:
        """Learn the next rows of a file. The model does not depend on where its parts end."""
        thins_from = _MOST_EXAMPLES if self._tunes_on_every_row else _SETTLED_EXAMPLES
        every = int(self.formula.robust)
        self._count(examples, examples.weights, every, NOT_KEPT, thins_from=thins_from)

    def count_onto_tapes(self, examples: Examples, tapes: Tapes) -> None:
        """The counting half of `learn`, for a `Relay`."""
        self._count(examples, examples.weights, 1, NOT_KEPT, tapes=tapes)

    def tuning_stride(self, rows: int) -> int:
        """Tune on every nth row. A sample of a large batch is enough, unless order matters."""
        return 1 if rows < 512 or self._tunes_on_every_row else min(rows // 128, 16)

    @property
    def _tunes_on_every_row(self) -> bool:
        return self.formula.adaptive or self.weights is not None

    def test_then_learn(self, examples: Examples) -> Floats:
        """Learn the rows, and return what each scored just before, by the final `labels`."""
        probabilities = self.zeros_by_class(examples)
        self._count(examples, examples.weights, 1, probabilities)
        return probabilities[:, self.order]

    def test_then_tune(self, examples: Examples) -> Floats:
        """Score each row and tune on it, but count none. Return the scores, by `labels`."""
        if not self.formula.robust:
            return self.probabilities(examples.features)  # Textbook mode has no tuning.
        probabilities = self.zeros_by_class(examples)
        self._count(examples, np.zeros(len(probabilities)), 1, probabilities)
        return probabilities[:, self.order]

    def zeros_by_class(self, examples: Examples) -> Floats:
        """Room for each example's probabilities. Their labels become classes first."""
        self.class_numbers(examples.labels)
        return np.zeros((len(examples.weights), len(self.classes.labels)))

    def unlearn(self, examples: Examples) -> None:
        """Take out all the examples, or refuse. The model must not age by examples."""
        # Nothing was learnt after the clock, and moving it would make the model forget.
        examples = examples._replace(times=np.minimum(examples.times, self.clock))
        before = self.examples
        for row, example in enumerate(examples.one_by_one()):
            try:
                if self.classes.number_of(example.labels.distinct[0]) is None:
                    raise _never_learnt(example)
                self._count(example, -example.weights, 0, NOT_KEPT, descends=False)
            except InputError as error:
                if len(examples.weights) > 1:
                    error.args = (f"row {row:,}: {error}",)
                if row:
                    self.count(examples.only(np.arange(row)))
                    self._totals["examples"] = before
                raise
        self._stores[0].tidy()

    def add(self, stored: Stored) -> None:
        """Add counts that were made with the same settings. The tuning is left as it is."""
        header = stored.header
        if len(self.classes.labels) + len(header.classes) > MAX_STORED_CLASSES:
            self._check_class_limit(header.classes)
        numbers = self.indexes_of(header.classes)
        for store, dump in zip(self._stores, (stored.dump, *stored.faster), strict=True):
            store.add(dump, numbers, header.clock)
        for store, dump in zip(cycle(self._stores), stored.removed):
            store.add(dump, numbers, header.clock, sign=-1.0)
        if self.weights:
            self.weights.advance(self.clock)
            self.weights.add(renumbered(stored.weights, numbers), header.clock)
        examples = self.examples + header.examples - header.retracted
        self._totals["examples"] = min(max(0, examples), _MOST_EXAMPLES)
        if header.squares_error is not msgspec.UNSET:
            self._totals["squares_error"] += header.squares_error
        self._live = None
        self._evict()
        for store in self._stores if stored.removed or self.formula.bernoulli else ():
            store.tidy()

    @property
    def is_over_cap(self) -> bool:
        if self.weights and self.weights.cells > cell_cap(self.settings.max_keys):
            return True
        return any(store.is_over(self._cap) for store in self._stores)

    def evict_weights_from(self, shards: Sequence["ModelState"]) -> list[Structs]:
        """As `evict_from`, for the weights. Returns the change to each shard's."""
        cap = cell_cap(self.settings.max_keys)
        if not self.weights or self.weights.cells <= cap:
            return [NO_ENTRIES] * len(shards)
        weakest, changes = self.weights.weakest(cap, self.clock), []
        for shard in shards:
            assert shard.weights
            numbers = self.indexes_of(shard.classes.labels)
            changes.append(shard.weights.remove(weakest, numbers, shard.clock))
        return changes

    def drop_faded(self) -> None:
        """If over the cap, free what has faded. Shards may have, so no eviction would find it."""
        for store in self._stores:
            if store.is_over(self._cap):
                store.drop_faded()

    def evict_from(self, shards: Sequence["ModelState"]) -> list[tuple[Dump, ...]]:
        """Take this model's rarest keys out of some of the shards whose sum it is.

        Returns what each shard lost, if anything, for each half-life. A shard may be this model.
        """
        victims = [
            choose_victims(whole, [shard.tables[copy] for shard in shards], self._cap)
            for copy, whole in enumerate(self.tables)
        ]
        lost = []
        for shard, own in zip(shards, zip(*victims, strict=True), strict=True):
            gone = [s.remove(v, shard.clock) for s, v in zip(shard._stores, own, strict=True)]
            nothing = no_counts(len(shard.classes.labels))
            lost.append(tuple(dump or nothing for dump in gone) if any(gone) else ())
        return lost

    def stored(self, **header: Any) -> Stored:
        """A copy of the counts. Keywords set entries of its header."""
        own: dict[str, Any] = {"roles": self.roles, "examples": self.examples, "clock": self.clock}
        own["tuning"] = header.get("tuning") or self.tuning
        own["squares_error"] = min(self._totals.item()[1], 1e300) or msgspec.UNSET
        first, *faster = (store.dump(self.clock) for store in self._stores)
        classes = list(self.classes.labels)
        stored = Stored(Header(self.settings, classes, **own | header), first, tuple(faster))
        return stored._replace(weights=self.weights.dump(self.clock)) if self.weights else stored

    def class_numbers(self, labels: Labels) -> Ints:
        """The class index of each label. New labels are added as classes."""
        classes, numbers = self.classes.including(labels)
        if classes is not self.classes:
            self._take(classes, self._stores)
        return numbers

    def indexes_of(self, labels: list[Label]) -> Ints:
        return self.class_numbers(Labels(labels, np.arange(len(labels))))

    def _take(self, classes: Classes, stores: list[CountStore]) -> None:
        stores = [store.with_classes(len(classes.labels)) for store in stores]
        self.classes, self._stores, self._live = classes, stores, None

    def _count(
        self,
        examples: Examples,
        weights: Floats,
        test_every: int,
        probabilities: Floats,
        descends: bool = True,
        thins_from: int = _MOST_EXAMPLES,
        tapes: Tapes | None = None,
    ) -> None:
        classes, (before, _) = self.classes, self._totals.item()
        unswept: dict[int, tuple[int, Tables]] = {}
        try:
            numbers = self.class_numbers(examples.labels)
            tests = test_every, thins_from, probabilities
            batch = tuple.__new__(
                TrainingBatch, (numbers, weights, examples.times, *tests, self._totals, descends)
            )
            rows, work = examples.features.rows, self.workspace(examples.features)
            row, copies, live = 0, len(self._stores), self._live
            # A row can bring an empty class to life, and unlearning one can empty a class.
            if live and (len(live[0]) < len(classes.labels) or (len(weights) and weights[0] < 0)):
                live = self._live = None
            end = len(weights) * copies
            fixed = shares_of(work, copies), self.formula, self._unweighted
            while True:
                tape, kernel_weights = tapes.tape if tapes else None, self.kernel_weights
                stop = learn_rows(self.tables, rows, batch, row, *fixed, tape, kernel_weights)
                if stop == end:
                    break
                if stop == NEVER_LEARNT:
                    raise _never_learnt(examples)
                if stop == OVER_CAP:
                    self._evict()
                    break
                row, copy = divmod(stop, copies)
                if tapes and is_full(tapes.tape):
                    tapes.pass_tape()
                    continue
                store = self._stores[copy]
                store.make_room()
                if store.is_due_a_sweep:
                    unswept[copy] = self.examples, store.tables
                    store.sweep()
                if self.weights:
                    self.weights.make_room(self.clock)
            self._live = live  # A signal's handler may have read the model meanwhile.
            if self.formula.bernoulli:
                self._stores[0].tidy()
        except BaseException:
            is_counted = np.arange(len(weights)) < abs(self.examples - before)
            self._end_early(classes.including(examples.labels.only(is_counted))[0], unswept)
            raise

    def _end_early(self, classes: Classes, unswept: dict[int, tuple[int, Tables]]) -> None:
        """End as if the rows that were counted had been the whole batch.

        That undoes the classes and sweeps that only later rows needed. `unswept` has, by copy, the
        number of examples at its last sweep, and its tables from before.
        """
        stores = self._stores.copy()
        for copy, (examples, tables) in unswept.items():
            if examples == self.examples:
                stores[copy] = stores[copy].holding(tables)
        self._take(classes, stores)
        with suppress(MemoryError):  # Then the next row evicts.
            self._evict()

    def _evict(self) -> None:
        for store in self._stores:
            store.evict()
        if self.weights:
            self.weights.evict(self.clock)

    def _check_class_limit(self, labels: list[Label]) -> None:
        if len({*map(canonical, self.classes.labels + labels)}) > MAX_STORED_CLASSES:
            raise InputError(
                f"together the models have more than {MAX_STORED_CLASSES:,} classes",
                kind=RefusalKind.OTHER,
            )

    def _live_classes(self) -> tuple[Ints, list[Label]]:
        if self._live is None:
            labels = self.classes.labels
            live = np.flatnonzero(self._stores[0].tables.class_weights).tolist()
            live.sort(key=lambda number: canonical(labels[number]))
            self._live = np.array(live, np.int64), as_dict_keys([labels[n] for n in live])
        return self._live


def _never_learnt(example: Examples) -> InputError:
    (label,) = example.labels
    return InputError(
        f"this row was not learnt as {label!r} with a weight of {example.weights[0]:g}: "
        "unlearning it would take a count below zero, or leave a variance negative",
        kind=RefusalKind.OTHER,
    )
