"""Rows to examples: features, a label and a weight."""

from collections.abc import Sequence
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from streamnb.errors import InputError
from streamnb.model.jit import Floats
from streamnb.model.labels import Label, canonical, checked_label, map_distinct, too_many_classes
from streamnb.model.rows import CheckedRows
from streamnb.model.settings import Roles
from streamnb.model.state import ModelState
from streamnb.model.weights import checked_weight
from streamnb.records.decoding import Row
from streamnb.records.sieve import Sieve, attempt_each, without


class Examples(NamedTuple):
    features: CheckedRows
    labels: Sequence[Label]
    weights: Floats


def take_examples(rows: Sequence[Row], model: ModelState, sieve: Sieve) -> Examples:
    """Split the rows, which are changed, and refuse those that the model could not learn."""
    roles = model.roles
    labels, reasons = _labels(rows, roles.label)
    sieve.refuse(reasons)
    rows = without(rows, reasons)

    weights = np.ones(len(rows))
    if name := roles.weight:
        given = [1.0 if row.get(name) is None else row[name] for row in rows]
        accepted, reasons = attempt_each(checked_weight, given)
        sieve.refuse(reasons)
        rows, labels, weights = without(rows, reasons), without(labels, reasons), np.array(accepted)

    remove_roles(rows, roles)
    features, reasons = model.checker.sift(rows)
    sieve.refuse(reasons)
    labels, weights = without(labels, reasons), np.delete(weights, list(reasons))

    is_kept = weights > 0
    if extra := model.classes.past_limit(labels):
        reasons = {n: too_many_classes(y) for n, y in enumerate(labels) if canonical(y) in extra}
        sieve.refuse(reasons)
        is_kept[list(reasons)] = False
    if is_kept.all():
        return Examples(features, labels, weights)
    kept = list(compress(labels, is_kept))
    return Examples(features.only(is_kept), kept, weights[is_kept])


def remove_roles(rows: Sequence[Row], roles: Roles) -> None:
    for name in filter(None, (roles.label, roles.id, roles.weight)):
        for row in rows:
            row.pop(name, None)


def _labels(rows: Sequence[Row], field: str) -> tuple[Sequence[Label], dict[int, str]]:
    try:
        return map_distinct(checked_label, [row.get(field) for row in rows]), {}
    except InputError:
        return attempt_each(lambda row: _label(row, field), rows)


def _label(row: Row, field: str) -> Label:
    if field not in row:
        fields = ", ".join(str(name)[:40] for name in islice(row, 12)) or "no fields"
        raise InputError(
            f'there is no label: the field "{field}" is missing (the row has: {fields})'
        )
    return checked_label(row[field])
