"""Two names' predictions for the same events, with the labels that came for them."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from streamnb.analysis.comparison import Answer, Pair
from streamnb.errors import InputError, StreamnbError
from streamnb.log import Log
from streamnb.model.input.labels import Label, canonical, checked_label
from streamnb.model.input.tenants import tenant_of
from streamnb.pipeline.admin.tail import follow
from streamnb.pipeline.changes.history import History
from streamnb.pipeline.changes.target import Target
from streamnb.pipeline.intake import Intake, Preprocess
from streamnb.pipeline.items import place_of
from streamnb.pipeline.join.pending import key_in, key_of, prefix_of
from streamnb.pipeline.model_topic.roles import read_settings_and_roles
from streamnb.pipeline.stream import Stream

MOST_LABELS = 1_000_000


class _Source(Struct, frozen=True):
    topic: str
    partition: int
    offset: int
    item: int | None = None


class _Prediction(Struct):
    id: Any
    label: Label | None
    probabilities: dict[str, float]
    source: _Source


class _Truth(NamedTuple):
    label: str | None  # None if it was retracted.
    known_since_ms: int


class _Served(NamedTuple):
    truth: str
    answer: Answer
    was_late: bool  # Whether the event's example was written before its prediction.


class Paired(NamedTuple):
    pairs: list[Pair]
    known_to_both: int  # Of those, the events that both models may have learnt beforehand.
    known_to_one: int  # These are left out.
    is_cut: bool  # Whether only the latest MOST_LABELS labels were used.


_decode = msgspec.json.Decoder(_Prediction).decode


def pair_up(log: Log, stream: Stream, other: Stream, preprocess: Preprocess | None) -> Paired:
    for each in stream, other:
        if log.describe(each.topic("predictions")) is None:
            raise StreamnbError(
                f"{each.name} has made no predictions. Check the names and --broker."
            )
    models = (read_settings_and_roles(log, each) for each in (stream, other))
    tenant = next((found[0].tenant for found in models if found and found[0].tenant), None) or None
    truths, is_cut = _truths(log, stream, preprocess, tenant)
    prefixes = _prefixes(log, stream, preprocess, tenant) if tenant else None
    theirs = dict(_served(log, other, truths, prefixes))
    pairs, known_to_both, known_to_one = [], 0, 0
    for source, own in _served(log, stream, truths, prefixes):
        if (their := theirs.pop(source, None)) is None:
            continue
        if own.was_late != their.was_late:
            known_to_one += 1
            continue
        known_to_both += own.was_late
        pairs.append(Pair(own.truth, own.answer, their.answer))
    if not pairs:
        reason = (
            f"For {known_to_one:,}, one of them answered only after the label had come."
            if known_to_one
            else "Both must score the same events, and each needs an example with its id."
        )
        raise StreamnbError(
            f"{stream.name} and {other.name} have no labelled event in common yet. {reason}"
        )
    return Paired(pairs, known_to_both, known_to_one, is_cut)


def _truths(
    log: Log, stream: Stream, preprocess: Preprocess | None, tenant: str | None
) -> tuple[dict[bytes, _Truth], bool]:
    """Each id's last label that was not undone.

    They come from the examples. Labels that are still held back would be of one class only.
    """
    target = Target(log, stream)
    copy, history = (
        target.on_every_partition(target.require_model()),
        History(log, stream, preprocess),
    )
    roles, is_cut = copy.stored.header.roles, False
    truths: dict[bytes, _Truth] = {}
    for number, span in target.spans.items():
        ledger = copy.ledgers[number]
        history.check_read_alike(ledger)
        latest: OrderedDict[bytes, _Truth] = OrderedDict()
        for record, row in history.rows(number, span, ledger):
            with suppress(InputError, KeyError):
                key, label = key_in(row, roles.id, tenant), row[roles.label]
                if not ledger.is_undone(record):
                    text = None if label is None else canonical(checked_label(label))
                    since = latest[key].known_since_ms if key in latest else record.timestamp_ms
                    latest[key] = _Truth(text, since)
            if len(latest) > MOST_LABELS // len(target.spans):
                latest.popitem(last=False)
                is_cut = True
        truths |= latest
    return truths, is_cut


def _prefixes(
    log: Log, stream: Stream, preprocess: Preprocess | None, tenant: str
) -> dict[_Source, bytes]:
    """Ids belong to their tenant, which only the event names."""
    intake, prefixes, prefix = Intake(stream, "events", preprocess), {}, cache(prefix_of)
    for batch in follow(log, stream.topic("events"), until_idle=True):
        for record, row in intake.each_row(batch):
            with suppress(InputError):
                source = _Source(batch.partition.topic, batch.partition.number, **place_of(record))
                prefixes[source] = prefix(tenant_of(row, tenant))
    return prefixes


def _served(
    log: Log, stream: Stream, truths: dict[bytes, _Truth], prefixes: dict[_Source, bytes] | None
) -> Iterator[tuple[_Source, _Served]]:
    """An answer from before any example, which has no classes, is left out."""
    for batch in follow(log, stream.topic("predictions"), until_idle=True):
        for record in batch.records:
            with suppress(ValueError, KeyError):
                made = _decode(record.value or b"")
                prefix = b"" if prefixes is None else prefixes[made.source]
                label, since = truths[prefix + key_of(made.id)]
                if label is not None and made.probabilities:
                    chosen = None if made.label is None else canonical(made.label)
                    # A class that --top left out has no more than the rest, or the least shown.
                    shown = made.probabilities.values()
                    of_truth = made.probabilities.get(label, min(1 - sum(shown), *shown))
                    answer = Answer(chosen, of_truth)
                    yield made.source, _Served(label, answer, since < record.timestamp_ms)
