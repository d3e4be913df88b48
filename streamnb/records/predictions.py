"""Events to predictions, as JSON."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamnb.errors import InputError, RefusalKind
from streamnb.model.allowed import allowed_probabilities, only_allowed
from streamnb.model.counts.dump import Mask
from streamnb.model.decisions import ABSTAIN, Rule
from streamnb.model.explanation import explain
from streamnb.model.frames import as_dicts
from streamnb.model.input.among import Allowed
from streamnb.model.input.checker import CheckedRows
from streamnb.model.input.flatten import flatten, plain
from streamnb.model.input.labels import Label, canonical
from streamnb.model.jit import Floats, Ints
from streamnb.model.settings import Kind, Roles
from streamnb.model.state import ModelState
from streamnb.records.among import pop_allowed
from streamnb.records.decoding import Row
from streamnb.records.examples import remove_roles
from streamnb.records.tracker import RowTracker, attempt_each, without

_encode = msgspec.json.Encoder().encode
# A row that was preprocessed, or read from Parquet, may hold more than JSON's types.
encode_any = msgspec.json.Encoder(enc_hook=plain, decimal_format="number").encode


class ModelStamp(msgspec.Struct):
    id: str
    version: int
    examples: int


class Prediction(msgspec.Struct, gc=False, omit_defaults=True):
    id: Any
    label: Label | None
    probabilities: dict[str, float]
    model: msgspec.Raw
    source: msgspec.Struct
    explanation: dict[str, Any] | None = None
    fields: msgspec.Raw | None = None


class Answering(NamedTuple):
    """How probabilities are turned into answers."""

    rule: Rule = Rule()
    explains: bool = False
    top: int | None = None  # How many classes' probabilities to give.
    keep: tuple[str, ...] = ()  # The fields of the event to give back.

    def is_cut(self, model: ModelState) -> bool:
        return self.top is not None and self.top < len(model.labels)


class Scored(NamedTuple):
    """The events that were not refused."""

    ids: Sequence[Any]
    features: CheckedRows
    probabilities: Floats
    kept: Sequence[msgspec.Raw] | None = None
    allowed: Mask | None = None  # Which classes each allows, if any event has a list.


def rows_at_once(model: ModelState, most: int) -> int:
    """How many rows to score together. With many classes, each answer is large."""
    return max(1, min(most, 1_000_000 // max(1, len(model.labels))))


def score(
    rows: Sequence[Row],
    model: ModelState,
    roles: Roles,
    tracker: RowTracker,
    keep: Sequence[str] = (),
) -> Scored:
    """The rows lose their id, label, weight, time and allowed classes."""
    ids: Sequence[Any] = [row.get(roles.id) for row in rows]
    if not set(map(type, ids)) <= {int, type(None)} and not _are_plain_strings(ids):
        ids, refusals = attempt_each(_checked_id, ids)
        tracker.refuse(refusals)
        rows = without(rows, refusals)
    kept: Sequence[msgspec.Raw] = []
    if keep:
        kept, refusals = attempt_each(partial(_kept_fields, keep), rows)
        tracker.refuse(refusals)
        rows, ids = without(rows, refusals), without(ids, refusals)
    roles.check_apart_from(model.settings.tenant)
    among: Sequence[Allowed] = []
    if field := roles.classes_field:
        among, refusals = attempt_each(partial(pop_allowed, field), rows)
        tracker.refuse(refusals)
        rows, ids, kept = without(rows, refusals), without(ids, refusals), without(kept, refusals)
    remove_roles(rows, roles)
    features, refusals = model.checker.sift(rows)
    tracker.refuse(refusals)
    ids, kept = without(ids, refusals), without(kept, refusals)
    features = features.allowing(without(among, refusals))
    probabilities, allowed = allowed_probabilities(model, features)
    return Scored(ids, features, probabilities, kept if keep else None, allowed)


def top_columns(probabilities: Floats, top: int) -> Ints:
    """Each row's `top` most probable columns, in that order. Ties go as they do for the label."""
    if top < probabilities.shape[1]:
        # Sorting only the few that can be among them is much quicker with thousands of classes.
        least = np.partition(probabilities, -top, axis=1)[:, -top, None]
        probabilities = np.where(probabilities >= least, probabilities, -1.0)
    return np.argsort(-probabilities, axis=1, kind="stable")[:, :top]


def predictions(
    scored: Scored,
    sources: Sequence[msgspec.Struct],
    model: ModelState,
    stamp: ModelStamp,
    answering: Answering,
) -> list[bytes]:
    """`sources` has one for each scored event."""
    labels, probabilities = model.labels, scored.probabilities
    explanations: Iterable[dict[str, Any] | None] = repeat(None)
    if answering.explains and labels:
        # Where the rule abstains, the most probable class is explained.
        columns = answering.rule.columns(probabilities, labels).tolist()
        explanations = (
            explain(model, scored.features, row, own, int(own.argmax()) if n == ABSTAIN else n)
            for row, (own, n) in enumerate(zip(probabilities, columns, strict=True))
        )
    chosen = answering.rule.labels(probabilities, labels)
    dicts = _by_class(scored, list(map(canonical, labels)), answering.top)
    stamps, kept = repeat(msgspec.Raw(_encode(stamp))), scored.kept or repeat(None)
    made = map(Prediction, scored.ids, chosen, dicts, stamps, sources, explanations, kept)
    return list(map(_encode, made))


def _by_class(scored: Scored, names: list[str], top: int | None) -> list[dict[str, float]]:
    probabilities, allowed = scored.probabilities, scored.allowed
    if top is None:
        return only_allowed(as_dicts(names, probabilities), allowed)
    # An allowed class can have a probability of 0 too, and must still come before the others.
    columns = top_columns(probabilities if allowed is None else probabilities - ~allowed, top)
    shares = np.take_along_axis(probabilities, columns, axis=1).tolist()
    answers = [
        dict(zip(map(names.__getitem__, own), row, strict=True))
        for own, row in zip(columns.tolist(), shares, strict=True)
    ]
    return only_allowed(
        answers, None if allowed is None else np.take_along_axis(allowed, columns, 1)
    )


def _kept_fields(names: Sequence[str], row: Row) -> msgspec.Raw:
    """A dotted name reaches into objects, as a feature's does. A missing field is left out."""
    kept = {}
    for name in names:
        value: Any = row
        for part in [name] if name in row else name.split("."):
            value = value.get(part, msgspec.UNSET) if isinstance(value, dict) else msgspec.UNSET
        if value is not msgspec.UNSET:
            kept[name] = value
    try:
        return msgspec.Raw(encode_any(kept))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"a field of --keep cannot be written as JSON ({error})", kind=RefusalKind.BAD_FIELD
        ) from None


def _are_plain_strings(ids: Sequence[Any]) -> bool:
    try:
        return "".join(ids).isascii()
    except TypeError:
        return False


def _checked_id(value: Any) -> Any:
    """An id is given back as it came, so it has to be JSON, and within the limit on nesting."""
    if isinstance(value, dict | list):
        flatten({"id": value}, lambda _: Kind.IGNORE)
    try:
        _encode(value)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the id cannot be written as JSON ({error})", kind=RefusalKind.BAD_ID
        ) from None
    return value
