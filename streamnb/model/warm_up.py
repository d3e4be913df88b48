"""Compiling or loading the model's kernels ahead of need."""

import numpy as np
from msgspec import UNSET

from streamnb.model.changes.correction import correct
from streamnb.model.changes.forget import without_class
from streamnb.model.explanation import explain
from streamnb.model.formulas.prior import priors
from streamnb.model.input.checker import RowChecker
from streamnb.model.input.columns import Column, encoded_rows
from streamnb.model.input.labels import Labels
from streamnb.model.input.limits import MAX_TOKENS
from streamnb.model.input.writing import NULL
from streamnb.model.relay import Relay, can_relay
from streamnb.model.served import served_scores, tune_on_served
from streamnb.model.settings import Settings
from streamnb.model.silence import silent_fields
from streamnb.model.state import NOT_KEPT, Examples, ModelState
from streamnb.model.weights.slots import field_id

# One of each kind of model that has kernels of its own. Textbook mode shares robust mode's.
EVERY_KIND = (
    *(Settings.for_new_model(mode=mode) for mode in ("weighted", "robust", "adaptive")),
    Settings(mode="adaptive"),
    Settings.for_new_model(tenant="tenant"),
)


def warm_up(
    like: Settings = EVERY_KIND[0], explains: bool = False, awaits_labels: bool = False
) -> None:
    """A service does this before it joins its group, where a long pause would hold others up."""
    model, examples = _model_and_examples(like)
    rows = examples.features
    if model.weights:
        model.weights.begin_journal()
    model.learn(examples)
    if model.weights:
        model.weights.end_journal(1.0, model.clock)
    young = model.blank()
    young.learn(examples.only(np.arange(2)))
    model.evict_from([ModelState.restore(model.stored())])
    for each in model, young:
        probabilities = each.probabilities(rows)
        if explains:
            explain(each, rows, 0, probabilities[0], 0)
    silent_fields(model, rows)
    _ = model.is_wary
    field_id("text")  # A field can be renamed while the service runs.
    if awaits_labels:
        tune_on_served(model, examples, served_scores(model, rows))
        correct(model, examples, examples)


def warm_up_relay(like: Settings) -> None:
    model, examples = _model_and_examples(like)
    if can_relay(model):
        relay = Relay()
        relay.learn(model, examples, NOT_KEPT)
        relay.catch_up()


def _model_and_examples(like: Settings) -> tuple[ModelState, Examples]:
    tenant = "tenant" if like.tenant else UNSET
    settings = Settings({"text": "text"}, like.mode, base=like.base, tenant=tenant)
    model = ModelState(settings, evicts=False)
    # Enough tokens to make the tables grow, and enough rows for the weights to be trusted.
    rows = model.checker.check([{"text": " ".join(map(str, range(100)))}] * 40)
    return model, Examples(rows, Labels.checked(["one", "other"] * 20), np.ones(40))


def warm_up_every_kind() -> None:
    for settings in EVERY_KIND:
        warm_up(settings, explains=True, awaits_labels=True)
        warm_up_relay(settings)
    model = ModelState(EVERY_KIND[0])
    rows = model.checker.check([{"text": "a"}, {"text": "b"}] * 2)
    model.learn(Examples(rows, Labels.checked(["one", "other"] * 2), np.ones(4)))
    without_class(model.stored(), "one")  # The other class keeps weights, which are then sifted.
    priors(np.ones(1), robust=True)
    RowChecker(Settings()).sift([{"text": "too many " * MAX_TOKENS}])
    encoded_rows(["a"], [Column(NULL)], 1)
