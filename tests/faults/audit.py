"""The promises, checked against a plain count of the input as it stands in the topics."""

import json
from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamnb.model.input.times import seconds_in
from streamnb.pipeline.headers import is_joined
from streamnb.pipeline.join.changelog import read_counts
from streamnb.pipeline.model_topic.follower import read_live_model
from tests.faults.commands import MISTYPED
from tests.faults.topics import records_of
from tests.support.counts import COUNT_TABLES, assert_same_counts
from tests.support.oracle import Count


class Findings(NamedTuple):
    examples: int
    cells: int
    predictions: int
    dead_letters: int
    joins: dict[str, int]  # What became of events and late labels. Empty without them.


def audit(rig):
    """Call it when nothing writes any more. Raises AssertionError if a promise is broken."""
    follower = rig.ask(lambda log: read_live_model(log, rig.stream))
    junk = {}
    rows = rows_of(rig, "examples", junk)
    rows = {source: row for source, row in rows.items() if not _is_taken_out(rig, row)}
    weights = _weights(rig, follower.model.settings.half_life, rows)
    counted = Count()

    def renamed(row):
        return {follower.model.settings.present_name(name): value for name, value in row.items()}

    for source, row in rows.items():
        del row["id"]
        label = row.pop("label")
        counted.add(renamed(row), label, weights[source])
    events, labels = rows_of(rig, "events", junk), rows_of(rig, "labels", junk)
    joins, late = _late_labels(rig, events.values(), labels.values()) if labels else ({}, [])
    for row, label in late:
        counted.add(renamed(row), label)
    examples = len(rows) + len(late)
    assert follower.model.examples == examples, (
        f"{follower.model.examples:,} examples were learnt, of {examples:,}"
    )
    tolerance = 1e-9 if follower.model.settings.half_life else 0.0
    assert_same_counts(follower.model, counted.cells(), tolerance)

    predictions = [json.loads(record.value) for _, record in records_of(rig, "predictions")]
    check_one_each("prediction", map(_source, predictions), events)
    for prediction in predictions:
        assert prediction["id"] == events[_source(prediction)]["id"], f"wrong id: {prediction}"
    # A retracted label takes an example away.
    check_versions(predictions, ("version",) if labels else ("version", "examples"))
    _check_last_answers(predictions, events, follower)

    letters = [_dead_letter(record) for _, record in records_of(rig, "dead-letters")]
    check_one_each("dead letter", (source for source, _ in letters), junk)
    assert dict(letters) == junk, "a dead letter does not hold its record's value"
    cells = sum(len(counted.tables[table]) for table in COUNT_TABLES)
    return Findings(examples, cells, len(predictions), len(letters), joins)


def _is_taken_out(rig, example):
    id_ = example["id"]
    return id_ == MISTYPED or any(id_ in ids for ids, until_ms in rig.undone if until_ms is None)


def _late_labels(rig, events, labels):
    """Check the joiner's own figures. Return them, and each labelled event with its last label."""
    rows = {row["id"]: {k: v for k, v in row.items() if k != "id"} for row in events}
    last = {int(row["id"]): row["label"] for row in labels}
    labelled = [id_ for id_, label in last.items() if id_ in rows and label is not None]
    joins = rig.ask(lambda log: read_counts(log, rig.stream))
    found = joins["pending"], joins["early"], joins["joined"] - joins["retracted"]
    wanted = len(rows), len(last.keys() - rows.keys()), len(labelled)
    assert found == wanted, f"Pending, early and labelled are {found}, not {wanted}"
    # Labels are undone from the first on, so an event loses its label only with its last example.
    joined = (record for _, record in records_of(rig, "examples") if is_joined(record))
    written = {int(record.key): record.timestamp_ms for record in joined}
    return joins, [
        (rows[id_], last[id_])
        for id_ in labelled
        if not any(id_ in ids and written[id_] < (until or 0) for ids, until in rig.undone)
    ]


def check_one_each(what, found, wanted):
    times = Counter(found)
    wrong = {
        "have none": [source for source in wanted if source not in times],
        "have several": [source for source, count in times.items() if count > 1],
        "should have none": [source for source in times if source not in wanted],
    }
    problems = [f"{len(each)} {how}, as {each[:3]}" for how, each in wrong.items() if each]
    assert not problems, f"Not one {what} for each record: {'; '.join(problems)}"


def check_versions(predictions, names=("version", "examples")):
    """The number of examples is held to it too: that would drop if a scorer lost some."""
    stamps = defaultdict(list)
    for prediction in sorted(predictions, key=_source):
        _, partition, offset = _source(prediction)
        stamps[partition].append((offset, prediction["model"]))
    for partition, in_order in stamps.items():
        for (_, before), (offset, after) in pairwise(in_order):
            assert all(after[name] >= before[name] for name in names), (
                f"The model went back from {before} to {after} at offset {offset} of "
                f"partition {partition}"
            )


def _check_last_answers(predictions, events, follower):
    """Scorers that had the last version must have held the very model that is in the topic."""
    model, stamp = follower.model, follower.stamp
    last = [each for each in predictions if each["model"]["version"] >= stamp.version]
    stamps = {(each["model"]["version"], each["model"]["examples"]) for each in last}
    assert stamps == {(stamp.version, stamp.examples)}, f"{stamps} were served as {stamp}"
    rows = [events[_source(each)] | {"id": None} for each in last]
    np.testing.assert_allclose(
        [[each["probabilities"][label] for label in model.labels] for each in last],
        model.probabilities(model.checker.check(rows)),
        atol=1e-9,
    )


def _weights(rig, half_life, rows):
    """What each example counts for by now. A half-life goes by the records' timestamps."""
    if half_life is None:
        return dict.fromkeys(rows, 1.0)
    times = {(*p, r.offset): r.timestamp_ms / 1000 for p, r in records_of(rig, "examples")}
    now, seconds = max(times[source] for source in rows), seconds_in(half_life)
    return {source: 0.5 ** ((now - times[source]) / seconds) for source in rows}


def rows_of(rig, role, junk):
    """The usable rows that were fed, by source. Other values go into `junk`, but for tombstones."""
    rows = {}
    for partition, record in records_of(rig, role):
        if record.value is None or is_joined(record):
            continue
        try:
            row = json.loads(record.value.decode())
        except ValueError:
            row = None
        if isinstance(row, dict) and (role == "events" or "label" in row):
            rows[*partition, record.offset] = row
        else:
            junk[*partition, record.offset] = record.value
    return rows


def _source(prediction):
    source = prediction["source"]
    return source["topic"], source["partition"], source["offset"]


def _dead_letter(record):
    topic, partition, offset = (
        dict(record.headers)[f"streamnb.{name}"] for name in ("topic", "partition", "offset")
    )
    return (topic.decode(), int(partition), int(offset)), record.value
