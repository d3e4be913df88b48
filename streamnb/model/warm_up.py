"""Compiling or loading every kernel ahead of need."""

import numpy as np

from streamnb.model.labels import Labels
from streamnb.model.settings import Settings
from streamnb.model.state import Examples, ModelState


def warm_up(mode: str = "robust") -> None:
    """A service does this before it joins its group, where a long pause would hold others up."""
    model = ModelState(Settings({"text": "text"}, mode))
    # Enough tokens to make the table grow.
    rows = model.checker.check([{"text": " ".join(map(str, range(100)))}])
    model.learn(Examples(rows, Labels.checked(["label"]), np.ones(1)))
    ModelState.restore(model.stored()).probabilities(rows)
