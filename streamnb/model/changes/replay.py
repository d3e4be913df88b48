"""Scores rows that a model has counted, without letting them speak for their own labels.

A scratch model starts from the counts less the rows', and learns them again. It holds only the
keys that the rows have, so the cost follows the rows and not the model.
"""

import numpy as np

from streamnb.model.format.stored import no_counts
from streamnb.model.input.labels import canonical
from streamnb.model.state import Examples, ModelState

_ROWS_AT_ONCE = 500
_LEAST_PROBABILITY = 1e-6  # This bounds the loss of one row.


def of_live_classes(model: ModelState, examples: Examples) -> Examples:
    """The examples without those of a class that the model lacks, which it cannot hold."""
    live = set(map(canonical, model.labels))
    is_held = examples.labels.mapped(lambda label: canonical(label) in live) > 0
    return examples if is_held.all() else examples.only(is_held)


def counted(model: ModelState, *batches: Examples) -> ModelState:
    """The examples' own counts, as they are now. Any that age by examples count as the latest."""
    own = model.blank()
    for examples in batches:
        # Nothing was learnt after the clock, and moving it would make the model forget.
        own.count(examples._replace(times=np.minimum(examples.times, model.clock)))
    return own


def subtract(model: ModelState, own: ModelState) -> None:
    """Take out what `counted` gave. No count goes below zero."""
    counts = own.stored(clock=model.clock, examples=0, retracted=own.examples)
    nothing = no_counts(len(counts.header.classes))
    model.add(counts.with_counts(lambda _: nothing)._replace(removed=counts.copies))


def replay(scratch: ModelState, examples: Examples) -> float:
    """Learn the examples, tuning on each, and return the sum of their log losses."""
    loss, rows = 0.0, np.arange(len(examples.weights))
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        batch = examples.only(rows[first : first + _ROWS_AT_ONCE])
        probabilities = scratch.test_then_learn(batch)
        is_true = scratch.class_numbers(batch.labels)[:, None] == scratch.order
        loss -= np.log(np.maximum(probabilities[is_true], _LEAST_PROBABILITY)).sum()
    return float(loss)
