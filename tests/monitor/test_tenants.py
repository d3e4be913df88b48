"""Each tenant's quality, from evaluate and from the workers' reports."""

import json
import random
import time
from collections import Counter

import msgspec
import numpy as np
import pytest

from streamnb import NaiveBayes
from streamnb.analysis.judging import judge_probabilities
from streamnb.analysis.tenants import MOST_TENANTS, TenantSums, TenantTable
from streamnb.errors import SettingsError
from streamnb.model.input.labels import Labels
from streamnb.monitor import checkpoint
from streamnb.monitor.tenants import Forgotten
from streamnb.pipeline.model_topic.ledger import Erasure, digest
from tests.support.command import as_json_lines, call
from tests.support.late_labels import LateLabels
from tests.support.monitoring import history_of
from tests.support.simulated import Simulation
from tests.support.streams import of_tenants

SETTINGS = {"tenant": "org"}


def by_name(table):
    return {own.pop("tenant"): own for own in table.figures(MOST_TENANTS)["worst"]}


def judged(names, is_right):
    truths = Labels.checked(["a" if right else "b" for right in is_right])
    probabilities = np.tile([0.8, 0.2], (len(names), 1))
    return judge_probabilities(probabilities, ["a", "b"], truths, np.array(names, object))


@pytest.fixture
def evaluate(tmp_path):
    def evaluate(rows, *arguments):
        (path := tmp_path / "rows.jsonl").write_text(as_json_lines(rows))
        return call("evaluate", path, "--tenant", "org", *arguments).stdout

    return evaluate


@pytest.mark.parametrize("delay", [0, 7])
def test_evaluate_lists_the_worst_and_judges_one_as_a_plain_count_does(evaluate, delay):
    rows, model, seen, right = (
        of_tenants(400, "noisy"),
        NaiveBayes(**SETTINGS),
        Counter(),
        Counter(),
    )
    pairs = [({k: v for k, v in row.items() if k != "label"}, row["label"]) for row in rows]
    for n, (row, label) in enumerate(pairs):
        if n > delay and row["org"] is not None:
            seen[str(row["org"])] += 1
            right[str(row["org"])] += model.predict_one(row) == label
        if n >= delay:
            model.learn_one(*pairs[n - delay])
    worst = json.loads(evaluate(rows, "--json", "--delay", delay))["tenants"]["worst"]
    found = {own["tenant"]: (own["examples"], own["accuracy"]) for own in worst}
    assert found == {name: (count, right[name] / count) for name, count in seen.items()}
    assert worst[0]["tenant"] == "noisy"

    one = json.loads(evaluate(rows, "--json", "--delay", delay, "--for-tenant", "noisy"))
    assert (one["examples"], one["accuracy"]) == (400, worst[0]["accuracy"])
    assert one["log_loss"] == pytest.approx(worst[0]["log_loss"])
    assert sum(own["examples"] for own in one["classes"].values()) == seen["noisy"]


def test_evaluate_spells_out_a_tenants_control_characters_and_compares_what_has_tenants(evaluate):
    text = evaluate(of_tenants(200, "\x1b[2J"), "--compare")
    assert "The tenants that do worst: 4 of 4\n" in text
    assert ("\\x1b[2J" in text, "\x1b" in text, "robust" in text) == (True, False, False)
    with pytest.raises(SettingsError, match="has the tenant 'nobody'"):
        evaluate(of_tenants(50, "noisy"), "--for-tenant", "nobody")


def test_the_learner_reports_what_evaluate_finds_though_rows_are_refused(local_bench, evaluate):
    rows = of_tenants(300, "noisy")
    local_bench.learn([{"org": "unlabelled"}, *rows[:9], b"junk", *rows[9:]], settings=SETTINGS)
    found = by_name(history_of(local_bench).tenants.tables["test_then_train"])
    expected = json.loads(evaluate(rows, "--json"))["tenants"]["worst"]
    assert list(found) == [own["tenant"] for own in expected]
    for own in expected:
        assert found[own.pop("tenant")] == pytest.approx(own, abs=1e-4)


def test_a_sample_of_a_large_batch_keeps_each_row_with_its_tenant(local_bench):
    rows = [{"org": org, "text": org, "label": org} for org in ["x", "y"] * 600]
    local_bench.learn(rows, settings=SETTINGS)
    # With so many classes, only some of the rows are tested.
    rows += [{"org": "new", "text": "x", "label": n} for n in range(2000)]
    random.Random(0).shuffle(rows)
    before = history_of(local_bench).totals.rows("test_then_train")
    local_bench.learn(rows)
    history = history_of(local_bench)
    assert history.totals.rows("test_then_train") - before < len(rows)
    found = by_name(history.tenants.tables["test_then_train"])
    assert found["new"]["accuracy"] == 0
    assert min(found[name]["accuracy"] for name in "xy") > 0.95


def test_late_labels_judge_each_tenant_as_it_was_served(local_bench, tmp_path):
    bench, late = local_bench, LateLabels(local_bench, tmp_path / "state")
    bench.learn(of_tenants(200, "noisy"), settings=SETTINGS)
    rows = [row | {"id": n} for n, row in enumerate(of_tenants(200, "noisy", seed=1))]
    late.score([{k: v for k, v in row.items() if k != "label"} for row in rows], roles={})
    late.join([{name: row[name] for name in ("id", "org", "label")} for row in rows])
    served = {own["id"]: own["label"] for own in bench.lines("predictions")}
    found = by_name(history_of(bench).tenants.tables["served"])
    assert found.keys() == {"noisy", "7", "acme", "zürich"}
    for name, own in found.items():
        hits = [served[row["id"]] == row["label"] for row in rows if str(row["org"]) == name]
        assert (own["examples"], own["accuracy"]) == (len(hits), sum(hits) / len(hits))


def test_bad_luck_in_few_rows_does_not_make_a_tenant_the_worst():
    table, rows, right = TenantTable(), [2, 10, 100, 1000], [0, 3, 40, 900]
    table.add(TenantSums(["two", "ten", "hundred", "good"], rows, rows, right, rows), 0)
    assert list(by_name(table)) == ["hundred", "ten", "good", "two"]
    assert [own["tenant"] for own in table.figures(9, "T")["worst"]] == ["ten", "two"]


def test_the_monitor_follows_a_tenants_latest_rows():
    stream = Simulation()
    for is_right in [True] * 100 + [False] * 20:
        stream.report("learner", judged=judged(["acme"] * 100, [is_right] * 100))
    own = by_name(stream.history.tenants.tables["test_then_train"])["acme"]
    assert (own["examples"], own["accuracy"] < 0.02) == (500, True)


def test_a_tenant_that_is_mostly_wrong_is_named_until_it_is_not():
    stream = Simulation()

    def after(**rights):
        for name, right in rights.items():
            stream.report("learner", judged=judged([name] * 50, [n < right for n in range(50)]))
        return [own for title, own in stream.findings().items() if "Answers for" in title]

    assert after(good=45, fair=30, poor=5) == []
    (found,) = after(good=45, fair=30, poor=5)
    assert (found.title, found.level) == ("Answers for “poor” are mostly wrong", "warning")
    assert found.tags == [("tenant_failing", "test_then_train")]
    assert after(poor=45) == []


@pytest.mark.parametrize("features", [{}, {"queues": "ignore"}])
def test_events_that_lose_their_tenant_and_their_list_of_classes_are_named(local_bench, features):
    bench, roles = local_bench, {"classes_field": "queues"}
    bench.learn(of_tenants(200, "noisy"), settings=SETTINGS | {"features": features})
    bare = [{"text": row["text"], "size": row["size"]} for row in of_tenants(200, "noisy", 1)]
    bench.score([row | {"org": "acme", "queues": ["a", "b"]} for row in bare], roles=roles)
    assert list(history_of(bench).notes.inputs.changes(time.time())) == []
    bench.score(bare, roles=roles)
    changes = history_of(bench).notes.inputs.changes(time.time())
    assert {own.name: own.is_harmful for own in changes} == {"org": True, "queues": True}


@pytest.mark.parametrize("length", [8, 1000])
def test_endless_tenants_are_bounded_and_every_row_is_listed_or_owned_up_to(length):
    stream, batch, batches = Simulation(), 2500, 120 if length > 8 else 60
    for start in range(0, batches * batch, batch):
        names = [f"{n:0{length}}" for n in range(start, start + batch)] + ["busy"] * 20
        report = judged(names, [name != "busy" for name in names])
        assert len(msgspec.json.encode(report)) < 100_000
        stream.report("learner", judged=report)
        stream.now += 1
    saved = checkpoint.encode(stream.history, [])
    table = checkpoint.decode(saved, []).tenants.tables["test_then_train"]
    figures = table.figures(MOST_TENANTS + 1)
    assert figures == stream.history.tenants.tables["test_then_train"].figures(MOST_TENANTS + 1)
    assert len(table) <= MOST_TENANTS
    assert sum(len(own["tenant"]) for own in figures["worst"]) <= 4_000_000
    assert figures["worst"][0]["tenant"] == "busy"
    assert figures["count"] - 1 + figures["left_out"] == batches * batch


def test_a_name_leaves_when_it_is_forgotten_or_long_unseen_and_may_come_back():
    stream = Simulation()
    tenants, began = stream.history.tenants, stream.now
    forgotten = [Forgotten(began, Erasure("id", "tenant", 0, [digest("id", "gone")]))]

    def after(seconds, *names):
        stream.now = began + seconds
        stream.report("joiner", judged=judged(names, [True] * len(names)))
        tenants.tend(forgotten, began, stream.now)
        return set(by_name(tenants.tables["served"]))

    assert after(0, "gone", "idle") == after(5, "gone") == after(70, "idle") == {"idle"}
    assert after(86_400, "gone") == {"gone", "idle"}
    assert after(31.5 * 86_400, "new") == {"gone", "new"}
