"""The tuning, as arrays that kernels update and as the `Tuning` that is stored and merged."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from streamnb.model.format.schema import UNTUNED, TunedWeight, Tuning
from streamnb.model.jit import Structs
from streamnb.model.numba_references import by_reference

_OVERALL = np.dtype(
    [
        ("beta", "f8"),  # Scores are multiplied by e^β.
        ("beta_squares", "f8"),  # Each "squares" is AdaGrad's sum of squared gradients.
        # Only adaptive mode uses the remaining entries, and those of _PER_FIELD.
        ("loss", "f8"),  # This copy's recent log loss.
        ("prior_weight", "f8"),
        ("prior_squares", "f8"),
        ("mix", "f8"),  # This copy's share of a prediction. It follows from the losses.
    ]
)
_PER_FIELD = np.dtype([("weight", "f8"), ("squares", "f8")])

# Gives each field's key by its name. That takes a pass over the fields, so it is called on demand.
FieldKeys = Callable[[], dict[str, int]]


@by_reference
class Parameters(NamedTuple):
    overall: Structs  # One element.
    per_field: Structs  # By the field's key.


def untuned_parameters(fields: int) -> Parameters:
    overall = np.zeros(1, _OVERALL)
    overall[["beta_squares", "prior_weight", "prior_squares"]] = 1.0
    return Parameters(overall, np.ones(fields, _PER_FIELD))


def with_more_fields(parameters: Parameters, more: int) -> Parameters:
    per_field = np.concatenate([parameters.per_field, np.ones(more, _PER_FIELD)])
    return parameters._replace(per_field=per_field)


def as_tuning(parameters: Parameters, field_keys: FieldKeys) -> Tuning:
    fields = {}
    if (parameters.per_field["squares"] > 1).any():
        weights = parameters.per_field.tolist()
        fields = {
            name: weights[key] for name, key in field_keys().items() if weights[key] != UNTUNED
        }
    beta, beta_squares, loss, prior_weight, prior_squares, _ = parameters.overall[0].item()
    return Tuning(beta, beta_squares, loss, (prior_weight, prior_squares), fields)


def set_tuning(parameters: Parameters, field_keys: FieldKeys, tuning: Tuning) -> None:
    overall = parameters.overall[0]
    overall["beta"], overall["beta_squares"] = tuning.beta, tuning.squared_gradients
    overall["loss"] = tuning.loss
    overall["prior_weight"], overall["prior_squares"] = tuning.prior
    for name, key in field_keys().items() if tuning.fields else ():
        parameters.per_field[key] = tuning.fields.get(name, UNTUNED)


def mean_tuning(weighted: Iterable[tuple[Tuning, int]]) -> Tuning:
    """The mean of several tunings, each weighted by its number of examples."""
    pairs = [(tuning, examples) for tuning, examples in weighted if examples > 0]
    if len(pairs) < 2:
        return pairs[0][0] if pairs else Tuning()
    tunings, counts = zip(*pairs, strict=True)

    def mean(values: Iterable[float]) -> float:
        listed = list(values)
        total = sum(value * count for value, count in zip(listed, counts, strict=True))
        return min(max(total / sum(counts), min(listed)), max(listed))  # Rounding may pass a limit.

    def mean_weight(weights: list[TunedWeight]) -> TunedWeight:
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
