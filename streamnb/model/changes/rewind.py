"""A model as it was before its latest examples, as far as that can be worked out."""

import math
from typing import NamedTuple

import numpy as np

from streamnb.model.changes.replay import counted, subtract
from streamnb.model.counts.dump import scaled
from streamnb.model.format.schema import (
    ARRIVALS_SLOT,
    CREDIT_SLOT,
    ROW_WEIGHT_SLOT,
    TOKEN_SLOTS,
    Tuning,
)
from streamnb.model.format.stored import Stored, no_counts
from streamnb.model.jit import Structs
from streamnb.model.state import Examples, ModelState
from streamnb.model.weights.entries import NO_ENTRIES, faded, keys_of

# Of counts that fade, less than this share is mostly the error of the subtraction.
_LEAST_REST = 0.05
_NOT_STEPPED = CREDIT_SLOT, ROW_WEIGHT_SLOT, ARRIVALS_SLOT


class Rewound(NamedTuple):
    counts: Stored  # Only of the keys that the examples have.
    growth: float  # How many times larger the first copy's counts were then than they are now.

    def model(self, tuning: Tuning, weights: Structs = NO_ENTRIES) -> ModelState:
        """A scratch model with this tuning, and with weights that are as of now."""
        stored = self.counts.with_header(tuning=tuning)
        return ModelState.restore(stored._replace(weights=faded(weights, self.growth)))


def rewound(model: ModelState, examples: Examples) -> Rewound:
    own = counted(model, examples)
    rest = model.excerpt(own)
    wholes = [dump.class_weights.sum() for dump in rest.stored().copies]
    subtract(rest, own)
    stored, settings = rest.stored(), model.settings
    is_dated = settings.uses_event_time
    span = model.clock - examples.times.min(initial=model.clock) if is_dated else own.examples
    growths = [
        _growth(span / half_life, dump.class_weights.sum(), whole) if half_life else 1.0
        for half_life, dump, whole in zip(settings.half_lives, stored.copies, wholes, strict=True)
    ]
    first, *faster = (
        scaled(dump, growth) if growth else no_counts(len(stored.header.classes))
        for dump, growth in zip(stored.copies, growths, strict=True)
    )
    if is_dated:
        back = settings.half_lives[0] * math.log2(growths[0]) if growths[0] else span
        stored = stored.with_header(clock=model.clock - back)
    return Rewound(Stored(stored.header, first, tuple(faster)), growths[0])


def _growth(half_lives: float, rest: float, whole: float) -> float:
    """One example with a very old time must not make the rest larger than the whole."""
    if rest <= _LEAST_REST * whole:
        return 0.0
    return float(2.0 ** min(half_lives, math.log2(whole / rest)))


def weights_before(present: Structs, own: Structs, keeps_trust: bool) -> Structs:
    """The present weights, less what some examples teach a model that starts with none.

    A cell keeps the share of its weight that its other steps account for, going by AdaGrad's G.
    β, γ, w and b hold nothing of any one row, so they take the rest from the examples' own, or
    without `keeps_trust` all of it.
    """
    own = own[~np.isin(own["slot"], _NOT_STEPPED)]
    _, places, own_places = np.intersect1d(keys_of(present), keys_of(own), True, True)
    before, cells, own = present.copy(), present[places], own[own_places]
    is_trust = cells["slot"] < TOKEN_SLOTS
    kept = np.clip(1 - own["squares"] / np.maximum(cells["squares"], 1e-9), 0, 1)
    cells["count"] = np.maximum(cells["count"] - own["count"], 0)
    cells["weight"] = kept * cells["weight"] + is_trust * (1 - kept) * own["weight"]
    cells["squares"] *= np.where(is_trust, 1, kept)
    if not keeps_trust:
        cells[is_trust] = own[is_trust]
    before[places] = cells
    return before
