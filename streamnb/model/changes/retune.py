"""Fits a model's tuning and weights again, on examples that it has counted."""

import numpy as np
from msgspec.structs import replace

from streamnb.errors import InputError
from streamnb.model.changes.replay import counted, of_live_classes, replay, subtract
from streamnb.model.changes.rewind import Rewound, rewound, weights_before
from streamnb.model.format.schema import TOKEN_SLOTS, UNTUNED, Tuning
from streamnb.model.input.labels import canonical
from streamnb.model.jit import Structs
from streamnb.model.mixed_order import for_sorted_counts, is_spoilt, shuffled
from streamnb.model.state import Examples, ModelState
from streamnb.model.weights.entries import NO_ENTRIES

# Rows are sorted if their label changes this many times less often than it would by chance.
_FEWER_CHANGES = 20
# Two starts are compared on this many rows. The new one must be better by this many nats, and by
# half a nat for each weight that it has fitted to those rows.
_TRIAL_ROWS, _CLEAR_GAIN = 5000, 10.0
# Examples with this share of the model's weight can stand for all of it.
_NEARLY_ALL = 0.9
_MOST_UNCOUNTED = 0.01


def retune(model: ModelState, examples: Examples, afresh: bool) -> None:
    """The examples come oldest first, and may be only the latest. No count changes.

    With `afresh`, nothing of the present weights survives. Without, those that older examples
    taught are kept, and examples that are too one-sided to fit on change nothing.
    """
    examples = of_live_classes(model, examples)
    if not model.settings.is_robust or not (afresh or len(examples.weights)):
        return
    start = rewound(model, examples)
    scratch = start.model(Tuning())
    replay(scratch, examples)
    mixed, is_sorted = None, _is_sorted(model, examples)
    can_shuffle = len(examples.weights) > 1 and not model.settings.ages_by_examples
    if can_shuffle and (is_sorted or is_spoilt(scratch, scratch.class_numbers(examples.labels))):
        mixed = shuffled(scratch, examples)
    if mixed is not None:
        examples, scratch = mixed, start.model(Tuning())
        replay(scratch, examples)
    if not afresh:
        if is_sorted and mixed is None:
            return
        scratch = _from_present(model, start, scratch, examples)
        if scratch.is_wary and not model.is_wary:
            return
    if model.weights:
        model.weights.replace(_weights_now(model, scratch), model.clock)
    tuning = scratch.tuning if mixed is None else for_sorted_counts(scratch.tuning)
    model.tuning = _in_place_of(model.tuning, tuning)


def retune_counted(model: ModelState, examples: Examples) -> None:
    """`retune` on a user's rows, which may be any share of the model's, or none of its at all."""
    if not (model.settings.is_robust and len(examples.weights)):
        return
    own = counted(model, examples)
    _check_counted(model, own)
    afresh = sum(own.class_counts.values()) >= _NEARLY_ALL * sum(model.class_counts.values())
    retune(model, examples, afresh)


def _from_present(
    model: ModelState, start: Rewound, fresh: ModelState, examples: Examples
) -> ModelState:
    """Learn the examples again from the present weights, less what the examples gave them.

    Bad labels may have left β, γ, w and b too far out to come back. So those that the examples
    alone gave are tried too.
    """
    present, own = _weights_now(model, model), _weights_now(model, fresh)
    kept, new = (
        start.model(replace(source.tuning, run=None), weights_before(present, own, source is model))
        for source in (model, fresh)
    )
    trial, rest = map(examples.only, np.split(np.arange(len(examples.weights)), [_TRIAL_ROWS]))
    gain = replay(kept, trial) - replay(new, trial)
    better = new if gain > _CLEAR_GAIN + np.count_nonzero(own["slot"] < TOKEN_SLOTS) / 2 else kept
    replay(better, rest)
    return better


def _weights_now(model: ModelState, source: ModelState) -> Structs:
    """A scratch model that ages by examples has a clock of its own, whose end stands for now."""
    now = model.clock if model.settings.uses_event_time else source.clock
    return source.weights.dump(now) if source.weights else NO_ENTRIES


def _in_place_of(old: Tuning, new: Tuning) -> Tuning:
    """Setting a tuning with no fields would leave the fields' old weights as they are."""
    faster = tuple(map(_in_place_of, old.faster, new.faster))
    return replace(new, fields=dict.fromkeys(old.fields, UNTUNED) | new.fields, faster=faster)


def _is_sorted(model: ModelState, examples: Examples) -> bool:
    classes, shares = model.class_numbers(examples.labels), model.by_class_index(model.class_counts)
    by_chance = len(classes) * (1 - np.square(shares / (shares.sum() or 1)).sum())
    return bool(_FEWER_CHANGES * max(int(np.count_nonzero(np.diff(classes))), 1) < by_chance)


def _check_counted(model: ModelState, own: ModelState) -> None:
    """Taking out rows that were never counted would make the model look worse than it is."""
    held = {canonical(label): weight for label, weight in model.class_counts.items()}
    is_known = not model.settings.ages_by_examples
    advice = "Give retune only rows that it has learnt, with the same weights and times."
    for label, weight in own.class_counts.items():
        most = held.get(canonical(label), 0.0)
        if not most or (is_known and weight > most * (1 + _MOST_UNCOUNTED)):
            raise InputError(
                f"The rows of {label!r} weigh {weight:g}, but the model holds {most:g}. {advice}"
            )
    may_have_evicted = 2 * len(model.tables) * model.keys > model.settings.max_keys
    if is_known and not may_have_evicted:
        rest = model.excerpt(own)
        before, wanted = _mass(rest), _mass(own)
        subtract(rest, own)
        if (lacking := wanted - (before - _mass(rest))) > _MOST_UNCOUNTED * wanted:
            raise InputError(
                f"The model has not counted {lacking / wanted:.0%} of the rows' values. {advice}"
            )


def _mass(model: ModelState) -> float:
    return float(model.stored().dump.values.amounts.sum())
