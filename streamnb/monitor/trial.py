"""The try box: what a scorer would say of an event, and why. Nothing is learnt or written."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from streamnb.analysis.fields import Learnt, learnt_fields, types_in
from streamnb.errors import InputError, TryAgain
from streamnb.log import Batch, Partition, Record
from streamnb.model.decisions import Rule
from streamnb.model.input.flatten import BAG
from streamnb.model.input.labels import canonical
from streamnb.model.settings import Kind, Roles
from streamnb.model.silence import KNOWN, NEW, NUMBER, silent_fields
from streamnb.model.state import ModelState
from streamnb.pipeline.intake import Intake, Preprocess
from streamnb.pipeline.metrics.reports import Setup
from streamnb.pipeline.stream import Stream
from streamnb.records.among import pop_field
from streamnb.records.decoding import Row, decode_value
from streamnb.records.predictions import Answering, ModelStamp, predictions, score
from streamnb.records.tracker import RowTracker

_MOST_CLASSES, _MOST_REASONS, _MOST_IGNORED, _MOST_WORDS = 6, 12, 20, 300


def trial(
    event: bytes, model: ModelState, stamp: ModelStamp, setup: Setup, preprocess: Preprocess | None
) -> dict[str, Any]:
    """`event` is JSON, or else plain text for the model's wordiest field."""
    learnt, notes = learnt_fields(model), list(_notes(setup, preprocess))
    select = setup.select
    if _is_plain_text(event):
        field = _wordiest(learnt)
        event, select = msgspec.json.encode({field: event.decode(errors="replace").strip()}), None
        notes.append(f"The text was read as the field “{field}”.")
    elif select:
        notes.append("The scorer's --select was applied.")
    row, *others = _rows_of(event, select, preprocess)
    if others:
        notes.append(f"This is the first of {len(others) + 1:,} rows.")
    roles, tracker = replace(model.roles, **setup.roles), RowTracker(1)
    scored = score([dict(row)], model, roles, tracker)
    if tracker.refusals:
        raise tracker.refusals[0]
    answering = Answering(Rule(setup.thresholds, setup.min_confidence), explains=True)
    prediction = msgspec.json.decode(predictions(scored, [stamp], model, stamp, answering)[0])
    label, why = prediction["label"], prediction["explanation"]
    shares = sorted(prediction["probabilities"].items(), key=lambda item: -item[1])
    features, rest = why["features"][:_MOST_REASONS], why["features"][_MOST_REASONS:]
    values = scored.features.unpacked()[0]
    if (lists := roles.classes_field) and scored.allowed is not None:
        pop_field(row, lists)
        notes.append(f"“{lists}” allows {len(shares):,} of the {len(model.labels):,} classes.")
    tenant, used = model.settings.tenant, {own["field"] for own in why["features"]}
    if tenant and tenant not in used and why["against"] is not None:
        notes.append(f"With no known tenant in “{tenant}”, this is the shared answer.")
    ignored = list(_ignored(row, model, roles, learnt))
    return {
        "label": None if label is None else canonical(label),
        "probabilities": shares[:_MOST_CLASSES],
        "all_classes": len(shares),
        "version": stamp.version,
        "explained": [
            own if own is None else canonical(own) for own in (why["label"], why["against"])
        ],
        "prior": why["prior"],
        "features": [own | {"what": _in_words(own, values.get(own["field"]))} for own in features],
        "rest": {"count": len(rest), "share": sum(each["share"] or 0 for each in rest)},
        "ignored": ignored[:_MOST_IGNORED],
        "all_ignored": len(ignored),
        "notes": notes,
    }


def _notes(setup: Setup, preprocess: Preprocess | None) -> Iterator[str]:
    for label, threshold in list(setup.thresholds.items())[:_MOST_CLASSES]:
        yield f"The scorer chooses “{label}” when, and only when, it reaches {100 * threshold:g}%."
    if len(setup.thresholds) > _MOST_CLASSES:
        yield f"It has {len(setup.thresholds) - _MOST_CLASSES:,} more thresholds."
    if setup.min_confidence:
        yield f"The scorer gives no label below {100 * setup.min_confidence:g}%."
    if preprocess:
        yield "Your preprocessing was applied."
    elif setup.preprocesses:
        yield "The scorer preprocesses events, and this was not. Give the monitor --preprocess too."
    if setup.pinned:
        yield "The scorer serves a model file, so it may answer otherwise than the live model does."


def _is_plain_text(event: bytes) -> bool:
    """What begins like a JSON object is taken for one, so that a slip in it is reported."""
    if not event.strip():
        raise InputError("the box is empty; type some text, or an event as JSON")
    try:
        return not isinstance(decode_value(event), dict | list)
    except InputError:
        return not event.lstrip(b"[ \t\r\n").startswith(b"{")


def _wordiest(learnt: dict[str, Learnt]) -> str:
    tokens = {name: own.tokens for name, own in learnt.items() if own.tokens and name != BAG}
    if not tokens:
        example = next(iter(learnt), "size")
        raise InputError(f'the model has learnt no text; give JSON, as in {{"{example}": 1}}')
    return max(tokens, key=tokens.__getitem__)


def _rows_of(event: bytes, select: str | None, preprocess: Preprocess | None) -> list[Row]:
    stream = Stream("", selections={"events": select} if select else {})
    batch = Batch(Partition("", 0), [Record(0, None, event, (), 0)], 1)
    try:
        _, rows, tracker = Intake(stream, "events", preprocess, waits=False).rows_of(batch)
    except TryAgain as error:
        raise InputError(f"preprocessing asked to try again ({error})") from None
    if tracker.refusals:
        raise tracker.refusals[min(tracker.refusals)]
    if not rows:
        raise InputError("it has no rows, or --select or preprocessing filters it out")
    return list(rows)


def _in_words(feature: dict[str, Any], value: object) -> str:
    field, token = feature["field"], feature["token"]
    if token is None and isinstance(value, int | float):
        return f"{field} is {value:,.6g}"
    if token is None:
        return f"the rest of {field}: its spelling, and how it goes with other fields"
    if not isinstance(value, dict) and token.lower() == canonical(value).lower():  # type: ignore[arg-type]
        return f"{field} is “{token}”"
    return f"“{token}” in {field}"


def _ignored(
    row: Row, model: ModelState, roles: Roles, learnt: dict[str, Learnt]
) -> Iterator[tuple[str, str]]:
    """Each field that gave no evidence or only some, and why."""
    settings = model.settings
    features = {name: value for name, value in row.items() if name not in roles.names}
    yield from ((name, "It is not a feature.") for name in row if name in roles.names)
    yield from (
        (name, "It is empty.") for name, value in features.items() if value in (None, "", [], {})
    )
    checked = model.checker.check([features])
    verdicts, flat = silent_fields(model, checked), checked.unpacked()[0]
    crossed = {part for pair in settings.crosses for part in pair}
    for name, letters in types_in([features], settings)[0].items():
        if (kind := settings.kind_of(name)) is Kind.IGNORE:
            yield name, "The model is set to ignore it."
        elif name in crossed or kind is Kind.TENANT or (kind is Kind.COUNTS and letters == "n"):
            continue
        elif name not in learnt:
            yield name, "The model has never seen this field."
        elif (own := verdicts.get(name)) and not own[KNOWN] and not own[NEW]:
            was, now = ("text", "a number") if own[NUMBER] else ("a number", "text")
            yield name, f"It was learnt as {was}, but is {now} here."
        elif own and own[NEW]:
            yield name, "The model has not seen this value, or any word in it."
        elif kind is not Kind.CATEGORY and isinstance(text := flat.get(name), str):
            yield from _new_words(model, name, text)


def _new_words(model: ModelState, field: str, text: str) -> Iterator[tuple[str, str]]:
    words = [word for word in dict.fromkeys(text.split()) if any(map(str.isalpha, word))]
    new = [
        f"“{word[:40]}”"
        for word in words[:_MOST_WORDS]
        if silent_fields(model, model.checker.check([{field: word}])).get(field, [0] * 4)[NEW]
    ]
    if new:
        more = len(new) > _MOST_IGNORED or len(words) > _MOST_WORDS
        listed = ", ".join(new[:_MOST_IGNORED]) + (", and more" if more else "")
        yield field, f"These words are new to the model: {listed}."
