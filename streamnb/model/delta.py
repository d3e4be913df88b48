"""The subtractions in a delta: retracted examples, and evicted keys."""

from collections.abc import Sequence

import msgspec
import numpy as np

from streamnb.model.dump import Dump, dump_tables
from streamnb.model.labels import Classes, Label
from streamnb.model.stored import Stored
from streamnb.model.tables import empty_tables


def no_counts(classes: int) -> Dump:
    return dump_tables(empty_tables(classes))


def with_removed(
    delta: Stored, labels: Sequence[Label], removed: Sequence[Dump], retracted: int = 0
) -> Stored:
    """The delta less these counts: one dump for each half-life, whose classes are `labels`."""
    classes = Classes()
    own = np.array(list(map(classes.add, delta.header.classes)), np.uint32)
    theirs = np.array(list(map(classes.add, labels)), np.uint32)

    def renumbered(dump: Dump, numbers: np.ndarray) -> Dump:
        weights = np.zeros(len(classes.labels))
        weights[numbers] = dump.class_weights
        tables = (table._replace(classes=numbers[table.classes]) for table in dump[1:])
        return Dump(weights, *tables)

    retracted += delta.header.retracted
    return Stored(
        msgspec.structs.replace(delta.header, classes=classes.labels, retracted=retracted),
        renumbered(delta.dump, own),
        tuple(renumbered(dump, own) for dump in delta.faster),
        tuple(renumbered(dump, own) for dump in delta.removed)
        + tuple(renumbered(dump, theirs) for dump in removed),
    )


def only_removed(delta: Stored) -> Stored:
    """What is left to do for a model that has learnt the delta's examples itself."""
    nothing = no_counts(len(delta.header.classes))
    header = msgspec.structs.replace(delta.header, examples=0)
    return Stored(header, nothing, (nothing,) * len(delta.faster), delta.removed)
