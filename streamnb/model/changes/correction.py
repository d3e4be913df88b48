"""Mends the tuning and the weights after labels have been corrected or retracted."""

from msgspec.structs import replace

from streamnb.model.changes.replay import counted, of_live_classes, replay, subtract
from streamnb.model.settings import Settings
from streamnb.model.state import Examples, ModelState
from streamnb.model.withdrawal import withdraw


def can_correct(settings: Settings) -> bool:
    """With a half-life in examples, an old label is left to fade, and so is what it taught."""
    return settings.is_robust and not settings.ages_by_examples


def correct(model: ModelState, removed: Examples, corrections: Examples) -> None:
    """Withdraw the old labels, and learn from the new ones. The counts must be final already.

    Each row is scored with neither of its labels counted.
    """
    removed, corrections = of_live_classes(model, removed), of_live_classes(model, corrections)
    scratch = model.excerpt(counted(model, removed, corrections))
    subtract(scratch, counted(model, corrections))
    scratch.weights = model.weights
    withdraw(scratch, removed)
    replay(scratch, corrections)
    # Adaptive mode's fading copies still hold the old labels, so this was no fair test of them.
    before = model.tuning
    model.tuning = replace(scratch.tuning, loss=before.loss, faster=before.faster)
