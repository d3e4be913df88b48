"""A model in memory. The classifier, the learner and the scorer are all built on it."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.errors import InputError
from streamnb.model.delta import no_counts
from streamnb.model.dump import Dump
from streamnb.model.jit import Floats, Ints
from streamnb.model.labels import Classes, Label, Labels, as_dict_keys, canonical
from streamnb.model.learning import NEVER_LEARNT, OVER_CAP, Lesson, learn_rows
from streamnb.model.limits import MAX_STORED_CLASSES
from streamnb.model.lookup import Formula
from streamnb.model.memory import UNLIMITED, Memory
from streamnb.model.rows import CheckedRows, RowChecker
from streamnb.model.scoring import score_rows
from streamnb.model.settings import Roles, Settings
from streamnb.model.stored import Header, Stored
from streamnb.model.tables import Tables
from streamnb.model.tuning import Tuning
from streamnb.model.workspace import Workspace, workspace_for

NO_TIMES = np.empty(0)
_NOT_KEPT = np.empty((0, 0))


class Examples(NamedTuple):
    """Checked examples. Weights are above zero."""

    features: CheckedRows
    labels: Labels
    weights: Floats
    times: Floats = NO_TIMES  # Epoch seconds, if and only if the model forgets by event time.

    def only(self, is_kept: NDArray[np.bool_]) -> "Examples":
        times = self.times[is_kept] if len(self.times) else NO_TIMES
        features, labels = self.features.only(is_kept), self.labels.only(is_kept)
        return Examples(features, labels, self.weights[is_kept], times)

    def one_by_one(self) -> Iterator["Examples"]:
        for row, label in enumerate(self.labels):
            one = slice(row, row + 1)
            labels = Labels.checked([label])
            yield Examples(self.features.only(one), labels, self.weights[one], self.times[one])


class ModelState:
    def __init__(self, settings: Settings, roles: Roles | None = None, evicts: bool = True) -> None:
        """On a stream nothing `evicts` by itself: each shard's owner does, and tells the others."""
        self.settings = settings
        self.roles = roles or Roles()
        self.checker = RowChecker(settings)
        self.classes = Classes()
        self.examples = 0
        bernoulli = settings.text_model == "bernoulli"
        self.formula = Formula(
            robust=settings.is_robust,
            adaptive=settings.mode == "adaptive",
            word_pairs=settings.word_pairs and settings.is_robust,
            bernoulli=bernoulli,
            complement=settings.text_model == "complement",
            alpha=settings.alpha,
        )
        max_keys = settings.max_keys // len(settings.half_lives) if evicts else UNLIMITED
        self._memories = [Memory(life, max_keys, bernoulli) for life in settings.half_lives]
        self._evicts = evicts
        self._live: tuple[Ints, list[Label]] | None = None

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        state = cls(stored.header.settings, stored.header.roles)
        state.add(stored)
        state.tuning = stored.header.tuning
        return state

    def blank(self) -> "ModelState":
        """An empty model at this one's time, in which to count a change to it."""
        blank = ModelState(self.settings, self.roles, evicts=False)
        blank.clock = self.clock
        return blank

    @property
    def tables(self) -> tuple[Tables, ...]:
        return tuple([memory.tables for memory in self._memories])

    @property
    def clock(self) -> float:
        return float(self._memories[-1].state["clock"])

    @clock.setter
    def clock(self, clock: float) -> None:
        for memory in self._memories:
            memory.advance(clock)

    @property
    def tuning(self) -> Tuning:
        first, *faster = (memory.tuning for memory in self._memories)
        return msgspec.structs.replace(first, faster=tuple(faster))

    @tuning.setter
    def tuning(self, tuning: Tuning) -> None:
        for memory, own in zip(self._memories, (tuning, *tuning.faster), strict=False):
            memory.tuning = own

    @property
    def labels(self) -> list[Label]:
        """The classes that have weight, in order of their text, so that ties break alike."""
        return self._live_classes()[1]

    @property
    def order(self) -> Ints:
        """The class number of each of `labels`."""
        return self._live_classes()[0]

    @property
    def class_counts(self) -> dict[Label, float]:
        longest = self._memories[0]
        weights = longest.state["scale"] * longest.tables.class_weights[self.order]
        return dict(zip(self.labels, weights.tolist(), strict=True))

    @property
    def keys(self) -> int:
        """How many tokens, categories and histogram bins have a count."""
        return sum(memory.keys for memory in self._memories)

    @property
    def stored_bytes(self) -> int:
        return sum(memory.stored_bytes for memory in self._memories)

    def workspace(self, checked: CheckedRows) -> Workspace:
        return workspace_for(checked.longest, len(self.classes.labels), self.formula.adaptive)

    def probabilities(self, checked: CheckedRows) -> Floats:
        """One row for each row, and one column for each of `labels`."""
        order = self.order
        out = np.zeros((checked.size, len(order)))
        score_rows(self.tables, checked.rows, self.workspace(checked), self.formula, order, out)
        if self.formula.adaptive and len(order):
            out /= out.sum(axis=1, keepdims=True)  # A short memory may hold a retracted class.
        return out

    def learn(self, examples: Examples, tune: bool = True) -> None:
        rows = len(examples.weights)
        every = self.tuning_stride(rows) if tune and self.formula.robust else 0
        self._count(examples, examples.weights, every, _NOT_KEPT)
        self.examples += rows

    def tuning_stride(self, rows: int) -> int:
        """In a large batch every nth row tunes as well as all would, unless their order matters."""
        return 1 if rows < 512 or self.formula.adaptive else min(rows // 128, 16)

    def test_then_learn(self, examples: Examples) -> Floats:
        """Learn the rows, and return what each scored just before, by the final `labels`."""
        self.class_numbers(examples.labels)
        probabilities = np.zeros((len(examples.weights), len(self.classes.labels)))
        self._count(examples, examples.weights, 1, probabilities)
        self.examples += len(probabilities)
        return probabilities[:, self.order]

    def unlearn(self, example: Examples) -> None:
        """Take out one example, or refuse. The model must not age by examples."""
        (label,) = example.labels
        # Nothing was learnt after the clock, and moving it would make the model forget.
        example = example._replace(times=np.minimum(example.times, self.clock))
        is_class = self.classes.number_of(label) is not None
        if not (is_class and self._count(example, -example.weights, 0, _NOT_KEPT)):
            raise InputError(
                f"this row was not learnt as {label!r} with a weight of {example.weights[0]:g}: "
                "unlearning it would take a count below zero"
            )
        self.examples = max(0, self.examples - 1)
        self._live = None
        self._memories[0].tidy()

    def add(self, stored: Stored) -> None:
        """Add counts that were made with the same settings. The tuning is left as it is."""
        header = stored.header
        if len(self.classes.labels) + len(header.classes) > MAX_STORED_CLASSES:
            self._check_class_limit(header.classes)
        numbers = self.class_numbers(Labels(header.classes, np.arange(len(header.classes))))
        for memory, dump in zip(self._memories, (stored.dump, *stored.faster), strict=True):
            memory.add(dump, numbers, header.clock)
        for memory, dump in zip(cycle(self._memories), stored.removed):
            memory.add(dump, numbers, header.clock, sign=-1.0)
        self.examples = max(0, self.examples + header.examples - header.retracted)
        self._live = None
        if self._evicts:
            self.evict(self.settings.max_keys)
        for memory in self._memories if stored.removed or self.formula.bernoulli else ():
            memory.tidy()

    def evict(self, max_keys: int) -> tuple[Dump, ...]:
        """Keep to a cap, and return the counts that went, for each half-life, if any did."""
        share = max(1, max_keys // len(self._memories))
        gone = [memory.evict(share, self.clock) for memory in self._memories]
        if not any(gone):
            return ()
        return tuple(dump or no_counts(len(self.classes.labels)) for dump in gone)

    def stored(self, **header: Any) -> Stored:
        """A copy of the counts. Keywords set entries of its header."""
        own: dict[str, Any] = {"roles": self.roles, "examples": self.examples, "clock": self.clock}
        own["tuning"] = header.get("tuning") or self.tuning
        first, *faster = (memory.dump(self.clock) for memory in self._memories)
        classes = list(self.classes.labels)
        return Stored(Header(self.settings, classes, **own | header), first, tuple(faster))

    def class_numbers(self, labels: Labels) -> Ints:
        """Number each label, adding those that are new."""
        revision = self.classes.revision
        numbers = labels.mapped(self.classes.add)
        has_empty_class = self._live and len(self._live[0]) < len(self.classes.labels)
        if self.classes.revision != revision or has_empty_class:
            self._live = None
            for memory in self._memories:
                memory.add_classes(len(self.classes.labels))
        return numbers

    def _count(self, examples: Examples, weights: Floats, try_every: int, tried: Floats) -> bool:
        lesson = Lesson(
            self.class_numbers(examples.labels), weights, examples.times, try_every, tried
        )
        rows, work = examples.features.rows, self.workspace(examples.features)
        done, steps = 0, len(weights) * len(self._memories)
        while (done := learn_rows(self.tables, rows, lesson, done, work, self.formula)) != steps:
            if done == NEVER_LEARNT:
                return False
            if done == OVER_CAP:
                self.evict(self.settings.max_keys)
                break
            self._memories[done % len(self._memories)].keep_up()
        if self.formula.bernoulli:
            self._memories[0].tidy()
        return True

    def _check_class_limit(self, labels: list[Label]) -> None:
        if len({*map(canonical, self.classes.labels + labels)}) > MAX_STORED_CLASSES:
            raise InputError(f"together the models have more than {MAX_STORED_CLASSES:,} classes")

    def _live_classes(self) -> tuple[Ints, list[Label]]:
        if self._live is None:
            labels = self.classes.labels
            live = np.flatnonzero(self._memories[0].tables.class_weights).tolist()
            live.sort(key=lambda number: canonical(labels[number]))
            self._live = np.array(live, np.int64), as_dict_keys([labels[n] for n in live])
        return self._live
