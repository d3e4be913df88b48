"""`--tenant` and `--classes-field`, on a stream and on files."""

import csv
import json
from pathlib import Path

import pytest

from streamnb import NaiveBayes
from streamnb.errors import InputError, SettingsError
from tests.changes.helpers import LateLabels, change, flipped, on, spread, without
from tests.support import tenant_oracle
from tests.support.command import as_json_lines, call, json_lines
from tests.support.counts import assert_same_counts, cells
from tests.support.serving import serving
from tests.support.streams import examples, plain_count

ROWS = [row | {"customer": ["north", 7, None][n % 3]} for n, row in enumerate(examples(300))]
TENANTED = {"settings": {"tenant": "customer"}}
LISTED = "--classes-field", "queues"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counted(rows):
    labels = [row["label"] for row in rows]
    return tenant_oracle.count(zip(without(rows, "id", "label"), labels, strict=True))


def write(name, rows):
    Path(name).write_text(as_json_lines(rows))
    return name


def test_shards_snapshots_and_undo_keep_every_tenants_counts(wide_local_bench):
    bench = wide_local_bench
    for rows in ROWS[:100], flipped(ROWS[:50]), ROWS[100:]:
        spread(bench, rows)
        bench.learn(min_snapshot_gap_bytes=1, **TENANTED)
    change(bench, "undo", "--where", "id == 'bad'")
    assert_same_counts(bench.model(), counted(ROWS))

    bench.score(events := without(ROWS[:9], "label"))
    expected = NaiveBayes._holding(bench.model()).predict_proba_many(events)
    served = [each["probabilities"] for each in bench.lines("predictions")]
    assert sorted(served, key=lambda each: each["a"]) == [
        pytest.approx(each) for each in sorted(expected, key=lambda each: each["a"])
    ]


def test_learners_evict_the_keys_of_all_tenants_to_one_cap(wide_local_bench):
    bench = wide_local_bench
    spread(bench, [row | {"customer": n} for n, row in enumerate(ROWS)])
    bench.learn(settings={"tenant": "customer", "max_keys": 500})
    dump = bench.model().stored().dump
    assert 300 < len(dump.values.groups) <= 500
    assert 300 < len(dump.fields.groups) <= 500


def test_a_late_label_and_its_correction_count_for_the_events_tenant(local_bench):
    bench, rows = local_bench, [row | {"customer": "north"} for row in examples(20, seed=1)]
    bench.learn(ROWS, **TENANTED)
    late = LateLabels(bench, rows)
    for labels in dict.fromkeys(range(20), "a"), dict.fromkeys(range(20), "b"):
        bench.send(
            "labels", [{"id": n, "customer": "north", "label": y} for n, y in labels.items()]
        )
        bench.joiner(Path("state")).run()
        bench.learn()
        assert_same_counts(bench.model(), counted(ROWS + late.labelled(labels)))


def test_a_challenger_inherits_the_tenant_field(local_bench):
    local_bench.learn(ROWS, **TENANTED)
    on(local_bench, "learn", "--challenger", "trial", "--until-idle")
    call("export", "trial.snb", "--name", "trial", "--broker", local_bench.stream.broker)
    assert_same_counts(NaiveBayes.load("trial.snb"), counted(ROWS))


def test_a_csv_file_keeps_its_tenants_as_text_and_its_lists_out_of_the_model():
    Path("in.csv").write_text(
        'customer,queues,text,label\n007,"1,2",x,1\n7,2|3,x,2\n7,,x,3\n7,"[1, 3]",x,3\n'
    )
    call("train", "in.csv", "-o", "model.snb", "--tenant", "customer", *LISTED)
    assert {field for field, _ in cells(NaiveBayes.load("model.snb"))["token_rows"]} == {
        "text",
        *((tenant, field) for tenant in ("007", "7") for field in ("customer", "text")),
    }
    assert "2 tenant(s)" in call("inspect", "model.snb").stdout
    answers = json_lines(call("predict", "model.snb", "in.csv"))
    assert ["".join(each["probabilities"]) for each in answers] == ["12", "23", "123", "13"]


@pytest.mark.parametrize("options", [(), ("--delay", 3), ("--compare", "--tenant", "customer")])
def test_evaluate_judges_each_row_among_its_own_classes(options):
    rows = [row | {"queues": [row["label"], "unheard of"]} for row in ROWS]
    done = call("evaluate", write("in.jsonl", rows), "--json", *LISTED, *options)
    assert (json.loads(done.stdout)["accuracy"], json.loads(done.stdout)["log_loss"]) == (1, 0)


def test_the_tenant_field_and_the_list_can_have_no_other_part(local_bench):
    call("train", write("in.jsonl", ROWS), "-o", "model.snb", "--tenant", "customer", *LISTED)
    for command in (
        ("train", "in.jsonl", "-o", "other.snb", "--tenant", "id"),
        ("predict", "model.snb", "in.jsonl", "--classes-field", "customer"),
    ):
        with pytest.raises(SettingsError, match="is the tenant field"):
            call(*command)
    with pytest.raises(SettingsError, match="is the tenant field"):
        local_bench.learn(ROWS, settings={"tenant": "label"})
    assert not local_bench.records("model")
    with pytest.raises(SettingsError, match="'queues' is the model's classes field"):
        call("alter", "model.snb", "-o", "other.snb", "--rename", "text=queues")


def test_top_explanations_and_tables_have_only_allowed_classes():
    call("train", write("in.jsonl", ROWS), "-o", "model.snb", "--mode", "textbook")
    lists = ["b", "c"], ["c"], [], None
    events = write("events.jsonl", [{"text": "w1 " * 2000, "org": {"queues": q}} for q in lists])
    options = "predict", "model.snb", events, "--classes-field", "org.queues", "--top", 2
    answers = json_lines(call(*options, "--explain", "--keep", "org.queues"))
    assert [sorted(each["probabilities"]) for each in answers[:3]] == [["b", "c"], ["c"], []]
    assert [each["label"] for each in answers[1:]] == ["c", None, "a"]
    assert [each["explanation"]["label"] for each in answers] == [each["label"] for each in answers]
    assert answers[0]["explanation"]["against"] in "bc"
    assert tuple(each["fields"]["org.queues"] for each in answers) == lists
    table = list(csv.reader(call(*options, "--csv", "--keep", "absent").stdout.splitlines()))
    assert {len(row) for row in table} == {8}
    with pytest.raises(InputError, match='line 1: in "queues", the allowed classes are'):
        call("predict", "model.snb", write("bad.jsonl", [{"queues": {"a": 1}}]), *LISTED)


def test_a_running_stream_can_take_up_a_list_and_never_learns_it(local_bench):
    bench, rows = local_bench, examples(60)
    listed = [row | {"id": n, "queues": ["b", "c"]} for n, row in enumerate(rows)]
    bench.learn(rows[:20])
    bench.send("examples", listed[20:40])
    on(bench, "learn", "--until-idle", *LISTED)
    bench.send("events", [*without(listed[40:], "label"), {"queues": {"b": 1}}])
    on(bench, "score", "--until-idle", "--await-labels", *LISTED)
    assert [list(each["probabilities"]) for each in bench.lines("predictions")] == [["b", "c"]] * 20
    assert len(bench.records("dead-letters")) == 1

    bench.send("labels", [{"id": row["id"], "label": row["label"]} for row in listed[40:]])
    bench.joiner(Path("state")).run()
    bench.learn()
    assert_same_counts(bench.model(), plain_count(rows))


def test_serve_goes_by_the_fields_that_the_model_was_begun_with(local_bench):
    local_bench.learn(ROWS, roles={"classes_field": "queues"}, **TENANTED)
    event = {"text": "w25 w45", "customer": "north"}
    expected = NaiveBayes._holding(local_bench.model()).predict_proba_one(event, among=["a", "c"])
    with serving(local_bench.stream) as server:
        answer = server.predict(event | {"queues": ["a", "c"]})
    assert answer["probabilities"] == pytest.approx(expected)
