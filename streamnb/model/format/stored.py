"""A model, or a delta to one, as it is stored. A delta can also subtract counts."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamnb.model.counts.dump import Dump, dump_tables
from streamnb.model.counts.tables import empty_tables
from streamnb.model.format.schema import HeaderSchema
from streamnb.model.input.labels import Classes, Label, canonical
from streamnb.model.jit import Structs
from streamnb.model.settings import Roles, Settings
from streamnb.model.weights.entries import NO_ENTRIES, classes_in, renumbered


class Header(HeaderSchema, frozen=True):
    """All that is stored beside the counts. Decoding one checks its settings and roles."""

    settings: Settings
    roles: Roles = Roles()


class Stored(NamedTuple):
    """Counts that decay are as of the header's clock."""

    header: Header
    dump: Dump
    faster: tuple[Dump, ...] = ()  # Adaptive mode's further half-lives.
    # A delta's subtractions, made after its additions. They go to each half-life in turn.
    removed: tuple[Dump, ...] = ()
    weights: Structs = NO_ENTRIES  # Weighted mode's table, or in a delta the change to it.

    @property
    def copies(self) -> tuple[Dump, ...]:
        """The counts of each half-life."""
        return self.dump, *self.faster

    def with_counts(self, change: Callable[[Dump], Dump]) -> "Stored":
        """The model with the counts of each half-life changed."""
        return self._replace(dump=change(self.dump), faster=tuple(map(change, self.faster)))

    def with_header(self, **changes: Any) -> "Stored":
        return self._replace(header=msgspec.structs.replace(self.header, **changes))

    def with_settings(self, **changes: Any) -> "Stored":
        """`replace` would not check them."""
        given = msgspec.structs.asdict(self.header.settings) | changes
        return self.with_header(settings=Settings(**given))


def no_counts(classes: int) -> Dump:
    return dump_tables(empty_tables(classes))


def with_removed(
    delta: Stored, labels: Sequence[Label], removed: Sequence[Dump], retracted: int = 0
) -> Stored:
    """The delta less these counts: one dump for each half-life, whose classes are `labels`."""
    classes = Classes()
    own = np.array(list(map(classes.add, delta.header.classes)), np.uint32)
    theirs = np.array(list(map(classes.add, labels)), np.uint32)

    def reclassed(dump: Dump, numbers: np.ndarray) -> Dump:
        weights = np.zeros(len(classes.labels))
        weights[numbers] = dump.class_weights
        tables = (table._replace(classes=numbers[table.classes]) for table in dump[1:])
        return Dump(weights, *tables)

    retracted += delta.header.retracted
    return Stored(
        msgspec.structs.replace(delta.header, classes=classes.labels, retracted=retracted),
        reclassed(delta.dump, own),
        tuple(reclassed(dump, own) for dump in delta.faster),
        tuple(reclassed(dump, own) for dump in delta.removed)
        + tuple(reclassed(dump, theirs) for dump in removed),
        delta.weights,
    )


def with_weights(delta: Stored, labels: Sequence[Label], entries: Structs) -> Stored:
    """The delta with this change to the weights, whose classes are `labels`."""
    used = classes_in(entries)
    delta = with_removed(delta, [labels[number] for number in used], ())
    index_of = {canonical(label): number for number, label in enumerate(delta.header.classes)}
    numbers = np.zeros(len(labels), np.int64)
    numbers[used] = [index_of[canonical(labels[number])] for number in used]
    return delta._replace(weights=renumbered(entries, numbers))


def only_removed(delta: Stored) -> Stored:
    """The delta's subtractions alone, for a model that has already learnt its examples."""
    nothing = no_counts(len(delta.header.classes))
    header = msgspec.structs.replace(delta.header, examples=0)
    return Stored(header, nothing, (nothing,) * len(delta.faster), delta.removed)
