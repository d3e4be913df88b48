"""Events to predictions, as JSON."""

from collections.abc import Sequence
from typing import Any

import msgspec

from streamnb.model.flatten import flatten
from streamnb.model.labels import Label, canonical
from streamnb.model.settings import Kind, Roles
from streamnb.model.state import ModelState
from streamnb.records.decoding import Row
from streamnb.records.examples import remove_roles
from streamnb.records.sieve import Sieve, attempt_each, without

_encode = msgspec.json.Encoder().encode


class ModelStamp(msgspec.Struct):
    id: str
    version: int
    examples: int


class Prediction(msgspec.Struct, gc=False):
    id: Any
    label: Label | None
    probabilities: dict[str, float]
    model: msgspec.Raw
    source: msgspec.Struct


def rows_at_once(model: ModelState, most: int) -> int:
    """How many rows to score together. With many classes, each answer is large."""
    return max(1, min(most, 1_000_000 // max(1, len(model.labels))))


def predict(
    rows: Sequence[Row],
    sources: Sequence[msgspec.Struct],
    model: ModelState,
    roles: Roles,
    stamp: ModelStamp,
    sieve: Sieve,
) -> list[bytes]:
    """A prediction for each row that the sieve keeps. `sources` goes by place in the batch."""
    ids: Sequence[Any] = [row.get(roles.id) for row in rows]
    if {dict, list} & set(map(type, ids)):
        ids, reasons = attempt_each(_checked_id, ids)
        sieve.refuse(reasons)
        rows = without(rows, reasons)
    remove_roles(rows, roles)
    features, reasons = model.checker.sift(rows)
    sieve.refuse(reasons)

    probabilities, labels = model.probabilities(features), model.labels
    best: list[Label | None] = [None] * features.size
    if labels:
        best = [labels[column] for column in probabilities.argmax(axis=1).tolist()]
    names, flat = list(map(canonical, labels)), iter(probabilities.ravel().tolist())
    encoded_stamp = msgspec.Raw(_encode(stamp))
    return [
        _encode(Prediction(id_, label, dict(zip(names, flat)), encoded_stamp, sources[place]))  # noqa: B905
        for id_, label, place in zip(without(ids, reasons), best, sieve.places, strict=True)
    ]


def _checked_id(value: Any) -> Any:
    """An id is given back as it came, so it is held to the limits on nesting too."""
    flatten({"id": value}, lambda _: Kind.IGNORE)
    return value
