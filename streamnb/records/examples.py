"""Rows to examples: features, a label, a weight and a time."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from streamnb.errors import InputError, RefusalKind
from streamnb.model.input.labels import Label, Labels, canonical, checked_label, too_many_classes
from streamnb.model.input.limits import checked_weight
from streamnb.model.jit import Floats
from streamnb.model.settings import Roles
from streamnb.model.state import NO_TIMES, Examples, ModelState
from streamnb.records.among import pop_allowed_if_readable, pop_field
from streamnb.records.decoding import Row
from streamnb.records.field_names import field_names
from streamnb.records.json_text import is_missing
from streamnb.records.tracker import Refusals, RowTracker, without


def take_examples(
    rows: Sequence[Row],
    model: ModelState,
    tracker: RowTracker,
    time_of: Callable[[int, Row], float] | None = None,
) -> Examples:
    """Split the rows, which are changed, and refuse those that the model could not learn.

    `time_of` gets a row's index in the batch, and the row, and gives epoch seconds or raises
    `InputError`. By default it reads the time field.
    """
    roles, indexes = model.roles, tracker.indexes
    refusals: Refusals = {}
    weights, times = np.ones(len(rows)), NO_TIMES
    if name := roles.weight:
        given = [1.0 if is_missing(row.get(name)) else row[name] for row in rows]
        weights = _column(checked_weight, given, refusals)
    if model.settings.uses_event_time:
        read = time_of or time_in_field(model)
        times = _column(lambda each: read(*each), list(zip(indexes, rows, strict=True)), refusals)
    labels = _labels(rows, roles.label, refusals)

    roles.check_apart_from(model.settings.tenant)
    field = roles.classes_field
    among = [pop_allowed_if_readable(field, row) for row in rows] if field else []
    remove_roles(rows, roles)
    features, unreadable = model.checker.sift(rows)
    features = features.allowing(without(among, unreadable))
    refusals = unreadable | refusals
    examples = Examples(features, labels, weights, times)
    if refusals or not weights.all():
        is_kept = weights > 0
        is_kept[list(refusals)] = False
        tracker.refuse(refusals)
        tracker.skip(np.flatnonzero(np.delete(~is_kept, list(refusals))).tolist())
        features = features.only(np.delete(is_kept, list(unreadable)))
        times = times[is_kept] if len(times) else times
        examples = Examples(features, labels.only(is_kept), weights[is_kept], times)
    return _within_class_limit(examples, model, tracker)


def time_in_field(model: ModelState) -> Callable[[int, Row], float]:
    """A `time_of` for one batch."""
    field, checked = model.roles.time or "", model.time_reader().checked
    return lambda _, row: checked(row.get(field))


def remove_roles(rows: Sequence[Row], roles: Roles) -> None:
    for name in roles.names:
        deque(map(dict.pop, rows, repeat(name), repeat(None)), maxlen=0)  # A loop that runs in C.
    if (field := roles.classes_field) and "." in field:
        deque(map(pop_field, rows, repeat(field)), maxlen=0)


def missing_field(row: Row, field: str) -> str:
    return f'the field "{field}" is missing (the row has: {field_names(row, field)})'


def _column(check: Callable[[Any], float], values: list[Any], refusals: Refusals) -> Floats:
    column = np.zeros(len(values))
    for position, value in enumerate(values):
        try:
            column[position] = check(value)
        except InputError as error:
            refusals[position] = error.with_traceback(None)
    return column


def _labels(rows: Sequence[Row], field: str, refusals: Refusals) -> Labels:
    """A refused row gets a stand-in."""
    try:
        return Labels.checked([row.get(field) for row in rows])
    except InputError:
        labels: list[Label] = []
        for position, row in enumerate(rows):
            try:
                labels.append(_label(row, field))
            except InputError as error:
                labels.append(0)
                refusals[position] = error.with_traceback(None)
        return Labels.checked(labels)


def _label(row: Row, field: str) -> Label:
    if field not in row:
        raise InputError(
            f"there is no label: {missing_field(row, field)}",
            kind=RefusalKind.NO_LABEL,
            advice="Check --label. To change it, promote a --challenger, or run streamnb reset.",
        )
    return checked_label(row[field])


def _within_class_limit(examples: Examples, model: ModelState, tracker: RowTracker) -> Examples:
    if not (extra := model.classes.past_limit(examples.labels)):
        return examples
    is_extra = examples.labels.mapped(lambda label: canonical(label) in extra) > 0
    labels = list(examples.labels)
    tracker.refuse({n: too_many_classes(labels[n]) for n in np.flatnonzero(is_extra).tolist()})
    return examples.only(~is_extra)
