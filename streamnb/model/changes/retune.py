"""Fits a model's tuning and weights again, on examples that it has counted.

A scratch model starts from the counts less the examples', and learns them again. So it scores each
row before it has counted it, as the model once did. The model takes its tuning and weights.
"""

import numpy as np

from streamnb.model.changes.undo import counts_of, of_live_classes, subtract
from streamnb.model.format.schema import Tuning
from streamnb.model.format.stored import Stored
from streamnb.model.state import Examples, ModelState
from streamnb.model.weights.entries import NO_ENTRIES

_ROWS_AT_ONCE = 500
_LEAST_REST = 0.05


def retune(model: ModelState, examples: Examples, afresh: bool) -> None:
    """The examples come oldest first. With `afresh`, nothing of the present weights survives."""
    if not model.settings.is_robust:
        return
    examples = of_live_classes(model, examples)
    start = _rewound(model, examples)
    if afresh:
        start = start.with_header(tuning=Tuning())._replace(weights=NO_ENTRIES)
    scratch = ModelState.restore(start)
    rows = np.arange(len(examples.weights))
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        scratch.learn(examples.only(rows[first : first + _ROWS_AT_ONCE]))
    scratch.clock = model.clock if model.settings.uses_event_time else scratch.clock
    model.tuning = scratch.tuning
    if model.weights and scratch.weights:
        model.weights.replace(scratch.weights.dump(scratch.clock), model.clock)


def _rewound(model: ModelState, examples: Examples) -> Stored:
    """The model as it was before the examples."""
    rest = model.copy()
    subtract(rest, counts_of(model, examples))
    return rest.stored()
