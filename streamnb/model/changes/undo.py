"""Takes many examples back at once."""

import numpy as np

from streamnb.errors import SettingsError
from streamnb.model.changes.removal import only_classes
from streamnb.model.format.stored import Stored, no_counts
from streamnb.model.input.labels import canonical
from streamnb.model.settings import Settings
from streamnb.model.state import Examples, ModelState


def check_can_take_back(settings: Settings) -> None:
    if settings.depends_on_order:
        cause = (
            "is in adaptive mode" if settings.mode == "adaptive" else "has a half-life in examples"
        )
        raise SettingsError(
            f"The model {cause}, so nobody knows how far an example has faded, and none can be "
            "taken back. Go back to an earlier model with streamnb restore."
        )


def take_back(model: ModelState, examples: Examples) -> None:
    """Subtract the examples' counts. None goes below zero, as keys may have been evicted."""
    check_can_take_back(model.settings)
    subtract(model, counts_of(model, of_live_classes(model, examples)))
    is_live = model.tables[0].class_weights > 0
    if not is_live.all():
        stored = only_classes(model.stored(), is_live)
        model.hold(stored if is_live.any() else stored.with_header(examples=0))


def of_live_classes(model: ModelState, examples: Examples) -> Examples:
    """The examples without those of a class that the model lacks, which it cannot hold."""
    live = set(map(canonical, model.labels))
    is_held = examples.labels.mapped(lambda label: canonical(label) in live) > 0
    return examples if is_held.all() else examples.only(is_held)


def counts_of(model: ModelState, examples: Examples) -> Stored:
    """What the examples count for now. If they age by examples, that is if they are the latest."""
    counted = model.blank()
    # Nothing was learnt after the clock, and moving it would make the model forget.
    counted.count(examples._replace(times=np.minimum(examples.times, model.clock)))
    return counted.stored().with_header(clock=model.clock)


def subtract(model: ModelState, counts: Stored) -> None:
    nothing = no_counts(len(counts.header.classes))
    removal = counts.with_counts(lambda _: nothing)._replace(removed=counts.copies)
    model.add(removal.with_header(examples=0, retracted=counts.header.examples))
