"""A model in memory. The classifier, the learner and the scorer are all built on it."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from streamnb.errors import InputError
from streamnb.model.dump import add_dump, dump_tables
from streamnb.model.jit import Floats, Ints
from streamnb.model.labels import Classes, Label, as_dict_keys, canonical
from streamnb.model.learning import NEVER_LEARNT, Trial, learn_rows
from streamnb.model.limits import MAX_STORED_CLASSES
from streamnb.model.lookup import Formula
from streamnb.model.rows import CheckedRows, RowChecker
from streamnb.model.scoring import BETA, score_rows
from streamnb.model.settings import Roles, Settings
from streamnb.model.stored import Header, Stored, Tuning
from streamnb.model.tables import empty_tables, extended, grown_tables
from streamnb.model.workspace import workspace_for

_NOT_KEPT = np.empty((0, 0))


class ModelState:
    """Its methods take rows from `checker`, and labels and weights that have been checked."""

    def __init__(self, settings: Settings, roles: Roles | None = None) -> None:
        self.settings = settings
        self.roles = roles or Roles()
        self.checker = RowChecker(settings)
        self.classes = Classes()
        self.examples = 0
        self.tuning = Tuning()
        self._tables = empty_tables()
        self._formula = Formula(settings.mode == "robust", settings.word_pairs, settings.alpha)
        self._live: tuple[Ints, list[Label]] | None = None

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        state = cls(stored.header.settings, stored.header.roles)
        state.add(stored)
        state.tuning = stored.header.tuning
        return state

    @property
    def tuning(self) -> Tuning:
        return Tuning(*self._tuning.tolist())

    @tuning.setter
    def tuning(self, tuning: Tuning) -> None:
        self._tuning = np.array([tuning.beta, tuning.squared_gradients])

    @property
    def labels(self) -> list[Label]:
        """The classes that have weight, in order of their text, so that ties break alike."""
        return self._live_classes()[1]

    @property
    def class_counts(self) -> dict[Label, float]:
        order, labels = self._live_classes()
        return dict(zip(labels, self._tables.class_weights[order].tolist(), strict=True))

    @property
    def keys(self) -> int:
        """How many tokens, categories and histogram bins have a count."""
        return int(self._tables.values.usage[0]["live_keys"])

    @property
    def stored_bytes(self) -> int:
        """About how large its container would be."""
        fields, values = self._tables.fields.usage[0], self._tables.values.usage[0]
        keys, text = fields["live_keys"] + values["live_keys"], fields["text"] + values["text"]
        return int(12 * keys + text + 44 * fields["live_cells"] + 12 * values["live_cells"])

    def probabilities(self, checked: CheckedRows) -> Floats:
        """One row for each row, and one column for each of `labels`."""
        order, tables = self._live_classes()[0], self._tables
        out = np.empty((checked.size, len(order)))
        work = workspace_for(checked.longest, len(tables.class_weights))
        score_rows(tables, checked.rows, work, self._formula, self._tuning[BETA], order, out)
        return out

    def learn(
        self, checked: CheckedRows, labels: Sequence[Label], weights: Floats, tune: bool = True
    ) -> None:
        # In a large batch a sample tunes as well as all of it would.
        every = min(1 + len(labels) // 512, 16) if tune and self._formula.robust else 0
        trial = Trial(every, self._tuning, _NOT_KEPT)
        self._count(checked, self._class_numbers(labels), weights, trial)
        self.examples += len(labels)

    def test_then_learn(
        self, checked: CheckedRows, labels: Sequence[Label], weights: Floats
    ) -> Floats:
        """Learn the rows, and return what each scored just before, by the final `labels`."""
        numbers = self._class_numbers(labels)
        probabilities = np.empty((len(labels), len(self.classes.labels)))
        self._count(checked, numbers, weights, Trial(1, self._tuning, probabilities))
        self.examples += len(labels)
        return probabilities[:, self._live_classes()[0]]

    def unlearn(self, checked: CheckedRows, label: Label, weight: float) -> None:
        number = self.classes.number_of(label)
        if number is None or not self._count(
            checked, np.array([number]), np.array([-weight]), Trial(0, self._tuning, _NOT_KEPT)
        ):
            raise InputError(
                f"this row was not learnt as {label!r} with a weight of {weight:g}: "
                "unlearning it would take a count below zero"
            )
        self.examples = max(0, self.examples - 1)
        self._live = None
        self._drop_emptied_keys()

    def add(self, stored: Stored) -> None:
        """Add counts that were made with the same settings. The tuning is left as it is."""
        if len({*map(canonical, self.classes.labels + stored.header.classes)}) > MAX_STORED_CLASSES:
            raise InputError(f"together the models have more than {MAX_STORED_CLASSES:,} classes")
        numbers = self._class_numbers(stored.header.classes)
        self._tables = add_dump(self._tables, stored.dump, numbers)
        self.examples += stored.header.examples
        self._live = None

    def stored(self, **header: Any) -> Stored:
        """A copy of the counts. Keywords set entries of its header."""
        own: dict[str, Any] = {
            "roles": self.roles,
            "examples": self.examples,
            "tuning": self.tuning,
        }
        classes = list(self.classes.labels)
        return Stored(Header(self.settings, classes, **own | header), dump_tables(self._tables))

    def _count(self, checked: CheckedRows, labels: Ints, weights: Floats, trial: Trial) -> bool:
        work = workspace_for(checked.longest, len(self.classes.labels))
        done = 0
        while True:
            done = learn_rows(
                self._tables, checked.rows, done, labels, weights, work, self._formula, trial
            )
            if done in (len(labels), NEVER_LEARNT):
                return done != NEVER_LEARNT
            self._tables = grown_tables(self._tables)

    def _class_numbers(self, labels: Sequence[Label]) -> Ints:
        revision = self.classes.revision
        numbers = self.classes.add_all(labels)
        has_empty_class = self._live and len(self._live[0]) < len(self.classes.labels)
        if self.classes.revision != revision or has_empty_class:
            self._live = None
            weights = extended(self._tables.class_weights, len(self.classes.labels))
            self._tables = self._tables._replace(class_weights=weights)
        return numbers

    def _live_classes(self) -> tuple[Ints, list[Label]]:
        if self._live is None:
            labels = self.classes.labels
            live = np.flatnonzero(self._tables.class_weights).tolist()
            live.sort(key=lambda number: canonical(labels[number]))
            self._live = np.array(live, np.int64), as_dict_keys([labels[n] for n in live])
        return self._live

    def _drop_emptied_keys(self) -> None:
        """Keep a sliding window of examples from growing for ever."""
        usages = self._tables.fields.usage[0], self._tables.values.usage[0]
        if sum(usage["keys"] - 2 * usage["live_keys"] for usage in usages) > 10_000:
            dump = dump_tables(self._tables)
            empty = empty_tables()._replace(class_weights=np.zeros_like(dump.class_weights))
            self._tables = add_dump(empty, dump, np.arange(len(dump.class_weights)))
