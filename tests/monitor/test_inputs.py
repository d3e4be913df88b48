"""Broken inputs are named, with no labels."""

import random
import time
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from streamnb.analysis.fields import MOST_FIELDS, expected_fields, sample_of
from streamnb.model.settings import Roles, Settings
from streamnb.model.state import ModelState
from streamnb.pipeline.metrics.sampler import FieldSampler
from streamnb.records.examples import take_examples
from streamnb.records.tracker import RowTracker
from tests.support.command import call
from tests.support.monitoring import history_of, monitoring
from tests.support.simulated import Simulation
from tests.support.streams import examples
from tests.support.waiting import wait_for

RENAMED = "“text” vanished and “body” appeared"


def renamed(row):
    return {"body" if name == "text" else name: value for name, value in row.items()}


class Scoring(Simulation):
    """The samples of a scorer so busy that it describes the least share of its events."""

    def __init__(self, rows, **settings):
        super().__init__()
        self.model, self.sampler = ModelState(Settings.for_new_model(**settings)), FieldSampler()
        self.teach(rows)

    def teach(self, rows):
        rows = list(map(dict, rows))
        self.model.learn(take_examples(rows, self.model, RowTracker(len(rows))))
        self.sampler = FieldSampler()

    def score(self, rows, batch=500):
        for start in range(0, len(rows), batch):
            self.report(
                "scorer", samples=self.sampler.add(rows[start : start + batch], self.model, Roles())
            )
            self.now += 1
        return list(self.findings())


@pytest.fixture(autouse=True)
def no_time_passes(monkeypatch):
    clock = type("Clock", (), {"monotonic": staticmethod(lambda: 0.0)})
    monkeypatch.setattr("streamnb.pipeline.metrics.sampler.time", clock)


@pytest.mark.parametrize("batch", [1, 30, 1000, 6000])
@pytest.mark.parametrize("before", [0, 5000])
def test_a_rename_is_named_within_1000_events(before, batch):
    stream = Scoring(examples(500))
    events = examples(before, seed=1) + list(map(renamed, examples(1000, seed=2)))
    assert stream.score(events, batch) == [RENAMED]


def test_a_rename_holds_until_it_is_taken_back():
    stream, events = Scoring(examples(500)), examples(5000, seed=1)
    stream.score(events + list(map(renamed, events)))
    stream.now += 30 * 86_400
    assert stream.findings()[RENAMED].level == "bad"
    assert stream.findings()[RENAMED].detail.endswith("alter --rename text=body")
    assert stream.score(events * 3) == []


def test_a_rename_is_over_once_the_model_has_let_go_of_the_field():
    stream, events = Scoring(examples(500)), examples(5000, seed=1)
    stream.score(events + list(map(renamed, events)))
    stream.teach(map(renamed, examples(1000, seed=3)))
    stream.now += 7200
    assert stream.score(list(map(renamed, events))) == []


@pytest.mark.parametrize(
    ("change", "title", "level"),
    [
        (lambda n: {"size": "large"}, "“size” changed type", "bad"),
        (lambda n: {"size": "1.5"}, "“size” changed type", "warning"),
        (lambda n: {"size": None}, "“size” vanished", "bad"),
        (lambda n: {"size": None} if n % 3 else {}, "“size” went missing in part", "bad"),
        (lambda n: {"text": f"x{n} y{n}"}, "“text” turned to unknown values", "bad"),
        (lambda n: {"user": {"zip": n}}, "“user.zip” appeared", "warning"),
    ],
)
def test_each_kind_of_change_is_named(change, title, level):
    stream, events = Scoring(examples(500)), examples(5000, seed=1)
    assert stream.score(events) == []
    assert stream.score([row | change(n) for n, row in enumerate(events)]) == [title]
    assert stream.findings()[title].level == level


def test_a_type_that_was_wrong_from_the_first_event_is_named():
    events = [row | {"size": "large"} for row in examples(500)]
    assert Scoring(examples(500)).score(events) == ["“size” changed type"]


def test_steady_events_of_awkward_shapes_raise_nothing():
    chance = random.Random(0)

    def row(n):
        optional = {f"f{k}": k for k in range(1, 10) if chance.random() < k / 10}
        items = [{"price": chance.random(), "name": "pen"} for _ in range(chance.randrange(4))]
        turns = {"even": 1} if n % 2 else {"odd": "yes"}
        constant = {"tags": ["x"], "bag": {f"w{n}": 1}, "debug": n, "a": "p", "ref": f"r{n}"}
        return optional | turns | constant | {"items": items, "id": n, "label": n % 3}

    settings = {"features": {"bag": "counts", "debug": "ignore"}, "crosses": (("a", "f1"),)}
    stream = Scoring(map(row, range(300)), **settings)
    for start in range(300, 20_000, 2000):
        assert stream.score([row(n) for n in range(start, start + 2000)], batch=400) == []
    followed = {*stream.history.notes.inputs.fields} - {f"f{k}" for k in range(1, 10)}
    assert followed == {"even", "odd", "tags", "bag", "a", "ref", "items.price", "items.name"}


def test_kinds_of_event_that_come_in_runs_soon_raise_nothing():
    def rows(run):
        return [{f"kind{run % 3}": 1, "label": run % 3}] * 100

    stream, raised = Scoring([row for run in range(3) for row in rows(run)]), []
    for run in range(60):
        events = [{name: 1} for row in rows(min(run, 50)) for name in row if name != "label"]
        stream.report(
            "scorer", samples=[sample_of(events, stream.model, expected_fields(stream.model))]
        )
        raised.append(bool(stream.findings()))
    assert (any(raised[12:51]), raised[-1]) == (False, True)


def test_a_preprocessed_row_may_hold_anything():
    row = {
        "a": np.ones(2),
        "b": pd.NA,
        "c": np.float32("nan"),
        "d": Decimal(1),
        5: b"",
        "e": {"f": {1}},
    }
    row["x" * 500_000] = dict.fromkeys(map(str, range(2000)), 1)
    model = ModelState(Settings.for_new_model())
    assert {name: own.types for name, own in sample_of([row], model, {}).fields.items()} == {
        "a": "l",
        "d": "n",
        "e.f": "l",
    }


def test_endless_field_names_are_bounded_and_hide_no_rename():
    stream = Scoring(examples(500))
    for start in range(0, 640, 32):
        rows = [
            row | {f"n{start + n}_{k}": 1 for k in range(5)} for n, row in enumerate(examples(32))
        ]
        rows = [row | {"label": None} for row in (rows if start < 500 else map(renamed, rows))]
        stream.report(
            "scorer", samples=[sample_of(rows, stream.model, expected_fields(stream.model))]
        )
    assert len(stream.history.notes.inputs.fields) <= MOST_FIELDS
    assert list(stream.findings()) == [RENAMED]


@pytest.mark.parametrize("is_renamed_upstream", [True, False])
def test_a_model_that_knows_both_names_ends_the_alert(
    local_bench, tmp_path, monkeypatch, is_renamed_upstream
):
    bench, events = local_bench, examples(200, seed=1)
    monkeypatch.chdir(tmp_path)
    bench.learn(examples(300))
    bench.score(events)
    events = list(map(renamed, events)) if is_renamed_upstream else events
    bench.score(events)
    assert bool(list(history_of(bench).notes.inputs.changes(time.time()))) == is_renamed_upstream
    call(
        "alter",
        "--rename",
        "text=body",
        "--yes",
        "--broker",
        bench.stream.broker,
        "--name",
        bench.stream.name,
    )
    bench.score(events)
    inputs = history_of(bench).notes.inputs
    assert (list(inputs.changes(time.time())), {*inputs.fields}) == ([], {"body", "size"})


def test_a_scorer_tells_the_monitor_and_prometheus(local_bench):
    local_bench.learn(examples(300))
    local_bench.score(examples(300, seed=1))
    local_bench.score(map(renamed, examples(300, seed=2)))
    with monitoring(local_bench.stream) as monitor:
        wait_for(lambda: RENAMED in monitor.verdicts())
        raised = {tag for tag, value in monitor.series("finding").items() if value}
        assert raised == {("field_vanished", "text"), ("field_appeared", "body")}
        assert monitor.series("field_present_ratio") == {("text",): 0, ("body",): 1, ("size",): 1}
        assert monitor.series("field_known_ratio")["body",] == 0
        assert monitor.series("field_type")["size", "number"] == 1
