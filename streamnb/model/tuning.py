"""The state that does not add up: how sharp the probabilities are, and what to trust lately."""

import math
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

from streamnb.model.jit import inline, step
from streamnb.model.lookup import Formula
from streamnb.model.scoring import term_count
from streamnb.model.table import MISSING
from streamnb.model.tables import Tables
from streamnb.model.workspace import PROBABILITY, SCORE, Workspace

_LOWEST_BETA, _HIGHEST_BETA = -6.0, 3.0
_RATE = 0.3

_Squares = Annotated[float, Meta(ge=1.0)]  # AdaGrad's sum of squared gradients.
Weight = tuple[Annotated[float, Meta(ge=0.0, le=1e12)], _Squares]
UNTUNED = (1.0, 1.0)


class Tuning(Struct, frozen=True, omit_defaults=True):
    beta: Annotated[float, Meta(ge=_LOWEST_BETA, le=_HIGHEST_BETA)] = 0.0
    squared_gradients: _Squares = 1.0
    # The rest is adaptive mode's.
    loss: Annotated[float, Meta(ge=0.0, le=1e6)] = 0.0
    prior: Weight = UNTUNED
    fields: dict[str, Weight] = {}
    faster: tuple["Tuning", ...] = ()  # One for each further half-life.


def mean_tuning(weighted: Iterable[tuple[Tuning, int]]) -> Tuning:
    """The mean of several tunings, each weighted by its number of examples."""
    pairs = [(tuning, examples) for tuning, examples in weighted if examples > 0]
    if len(pairs) < 2:
        return pairs[0][0] if pairs else Tuning()
    tunings, counts = zip(*pairs, strict=True)

    def mean(values: Iterable[float]) -> float:
        listed = list(values)
        total = sum(value * count for value, count in zip(listed, counts, strict=True))
        return min(max(total / sum(counts), min(listed)), max(listed))  # Rounding can stray.

    def mean_weight(weights: list[Weight]) -> Weight:
        return mean(weight for weight, _ in weights), mean(squares for _, squares in weights)

    names = {name: None for tuning in tunings for name in tuning.fields}
    return Tuning(
        mean(tuning.beta for tuning in tunings),
        mean(tuning.squared_gradients for tuning in tunings),
        mean(tuning.loss for tuning in tunings),
        mean_weight([tuning.prior for tuning in tunings]),
        {name: mean_weight([t.fields.get(name, UNTUNED) for t in tunings]) for name in names},
        tuple(
            mean_tuning(zip(copies, counts, strict=True))
            for copies in zip(*(tuning.faster for tuning in tunings), strict=False)
        ),
    )


@inline
def _adagrad(value: float, squares: float, gradient: float) -> tuple[float, float]:
    squares += gradient * gradient
    return value - _RATE * gradient / math.sqrt(squares), squares


@step
def tune(tables: Tables, work: Workspace, parts: int, how: Formula, label: int) -> None:
    """One AdaGrad step on the log loss of the row that `blend` has just scored.

    ∂/∂β = Σ_c p_c·(z_c − z_y), clipped to ±10;   ∂/∂w = e^β·Σ_c p_c·(term_c − term_y)
    """
    classes, state = len(tables.class_weights), tables.state[0]
    score, probability = work.per_class[SCORE], work.per_class[PROBABILITY]
    for term in range(term_count(parts, how) if how.adaptive else 0):
        gradient = 0.0
        for other in range(classes):
            if probability[other] > 0.0:
                gradient += probability[other] * (work.terms[term, other] - work.terms[term, label])
        gradient *= math.exp(state["beta"])
        if term == 0:
            weight, squares = _adagrad(state["prior_weight"], state["prior_squares"], gradient)
            state["prior_weight"], state["prior_squares"] = max(weight, 0.0), squares
        elif work.parts[term - 1]["field"] != MISSING:
            field = tables.per_field[work.parts[term - 1]["field"]]
            weight, squares = _adagrad(field["weight"], field["squares"], gradient)
            field["weight"], field["squares"] = max(weight, 0.0), squares

    gradient = 0.0
    for other in range(classes):
        if probability[other] > 0.0:
            gradient += probability[other] * (score[other] - score[label])
    beta, squares = _adagrad(state["beta"], state["beta_squares"], min(max(gradient, -10.0), 10.0))
    state["beta"], state["beta_squares"] = min(max(beta, _LOWEST_BETA), _HIGHEST_BETA), squares


@inline
def note_loss(tables: Tables, probability: float) -> None:
    """L ← 0.99·L − log P(y)"""
    state = tables.state[0]
    state["loss"] = 0.99 * state["loss"] - math.log(min(max(probability, 1e-6), 1.0))
