"""Compile every kernel while the image is built. A read-only container cannot keep any."""

from contextlib import suppress

import numpy as np

from streamnb import InputError, NaiveBayes
from streamnb.model.decisions import Rule
from streamnb.model.description import describe
from streamnb.model.labels import Labels
from streamnb.model.limits import MAX_TOKENS
from streamnb.model.prequential import Prequential
from streamnb.model.settings import Settings
from streamnb.model.state import Examples, ModelState
from streamnb.model.warm_up import warm_up

ROWS, LABELS = [{"text": "a b"}, {"text": "b c"}] * 2, ["x", "y"] * 2

for mode in "robust", "adaptive":
    warm_up(mode)
    # Late labels.
    state = ModelState(Settings(mode=mode))
    examples = Examples(state.checker.check(ROWS), Labels.checked(LABELS), np.ones(len(ROWS)))
    Prequential(state, Rule(), delay=1).add(examples)
    model = NaiveBayes(mode=mode)
    model.learn_many(ROWS, LABELS)
    model.explain_one(ROWS[0])
    describe(state.stored(), top=1)
    with suppress(InputError):
        model.predict_one({"text": "a " * (MAX_TOKENS + 1)})
