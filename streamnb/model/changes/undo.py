"""Takes many examples back at once."""

from streamnb.errors import SettingsError
from streamnb.model.changes.removal import only_classes
from streamnb.model.changes.replay import counted, of_live_classes, subtract
from streamnb.model.settings import Settings
from streamnb.model.state import Examples, ModelState
from streamnb.model.withdrawal import withdraw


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
    """Subtract the examples' counts, and withdraw what can be of their steps.

    No count goes below zero, as keys may have been evicted.
    """
    check_can_take_back(model.settings)
    examples = of_live_classes(model, examples)
    subtract(model, counted(model, examples))
    withdraw(model, examples)
    is_live = model.tables[0].class_weights > 0
    if not is_live.all():
        stored = only_classes(model.stored(), is_live)
        model.hold(stored if is_live.any() else stored.with_header(examples=0))
