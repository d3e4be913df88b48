import logging
from pathlib import Path

import pytest

from streamnb import NaiveBayes
from streamnb.errors import SettingsError
from tests.changes.helpers import (
    LateLabels,
    assert_holds,
    change,
    model_topic_bytes,
    on,
    spread,
    status,
    without,
)
from tests.support.command import call
from tests.support.streams import examples, labelled


def renamed(rows):
    return [{"body" if k == "text" else k: v for k, v in row.items()} for row in rows]


def test_after_a_rename_examples_and_events_may_use_either_name(wide_bench):
    bench, rows = wide_bench, examples(150)
    spread(bench, rows[:90])
    bench.learn()
    events = without(rows[:1], "label")
    bench.score(events)
    change(bench, "alter", "--rename", "text=body")
    bench.score(events + renamed(events))
    before, *after = sorted(bench.lines("predictions"), key=lambda p: p["model"]["version"])
    for prediction in after:
        assert prediction["probabilities"] == pytest.approx(before["probabilities"], abs=1e-6)
        assert prediction["model"]["version"] > before["model"]["version"]
    bench.learn(rows[90:120] + renamed(rows[120:]))
    assert_holds(bench, renamed(rows))


def test_an_option_that_was_replaced_only_draws_a_warning(local_bench, caplog):
    old = {"mode": "robust", "max_keys": 5000}
    local_bench.learn(rows := examples(50), settings=old)
    change(local_bench, "alter", "--mode", "weighted", "--max-keys", "9000")
    with caplog.at_level(logging.WARNING):
        local_bench.learn(rows, settings=old)
    assert caplog.text.count("mode is 'weighted', not 'robust'") == 1
    assert_holds(local_bench, rows + rows)
    with pytest.raises(SettingsError, match="streamnb alter"):
        local_bench.learn(settings={"word_pairs": False})


@pytest.mark.parametrize("was_ignored", [False, True])
def test_a_correction_leaves_a_restarted_field_alone(wide_local_bench, was_ignored):
    bench, late = wide_local_bench, LateLabels(wide_local_bench, examples(60))
    settings = {"features": {"size": "ignore" if was_ignored else "category"}}
    late.label(early := dict.fromkeys(range(30), "a"), settings=settings)
    change(bench, "alter", "--feature", "size=number")
    late.label(later := dict.fromkeys(range(30, 60), "a"))
    late.label(last := dict.fromkeys(range(20, 40), "b"), min_snapshot_gap_bytes=0)
    bench.learn(more := examples(30, 1), min_snapshot_gap_bytes=0)
    untouched = without(late.labelled(early)[:20], "size")
    assert_holds(bench, untouched + late.labelled(later | last) + more)


@pytest.mark.parametrize(
    ("settings", "commands"),
    [
        (
            {"features": {"*": "ignore", "text": "text"}},
            [("alter", "--feature", "size=number"), ("alter", "--rename", "text=body")],
        ),
        ({}, [("forget", "--field", "body"), ("alter", "--rename", "text=body")]),
        ({"features": {"body": "ignore"}}, [("alter", "--rename", "text=body")]),
        (
            {
                "features": {"*": "ignore", "a": "category", "b": "category"},
                "crosses": (("a", "b"),),
            },
            [("alter", "--feature", "size=number"), ("alter", "--rename", "a=c")],
        ),
    ],
)
def test_undo_takes_back_the_fields_that_were_counted_under_their_names_then(
    local_bench, settings, commands
):
    rows = [row | {"body": "other words", "a": 1, "b": 2} for row in examples(20)]
    local_bench.learn(rows, settings=settings)
    for command in commands:
        change(local_bench, *command)
    assert local_bench.model().keys
    change(local_bench, "undo", "--since", "1h")
    assert local_bench.model().stored().dump.values.amounts.sum() == 0


def test_a_forgotten_class_leaves_the_model_its_topic_and_its_files(wide_bench):
    bench, rows = wide_bench, examples(60)
    typos = [{"text": "onlyhere w1", "size": 3.0, "label": "mistyped"}] * 6
    spread(bench, rows + typos)
    bench.learn()
    change(bench, "undo", "--where", "label == 'mistyped' && size == `4`", "--dry-run")
    bench.learn([typos[0] | {"size": 4}])
    change(bench, "undo", "--where", "label == 'mistyped' && size == `4`")
    files = set(Path().glob("*.snb"))
    spread(bench, typos)  # The learner has yet to reach these.
    change(bench, "forget", "--class", "mistyped")
    assert set(Path().glob("*.snb")) == files
    bench.learn()
    assert_holds(bench, rows)
    on(bench, "export", "now.snb")
    for stored in model_topic_bytes(bench), Path("now.snb").read_bytes():
        assert b"mistyped" not in stored
        assert b"onlyhere" not in stored
    assert [each["summary"] for each in status(bench)["changes"]] == ["", "1 class"]


def test_a_summary_is_kept_if_it_has_a_forgotten_name_only_inside_a_word(local_bench):
    local_bench.learn(examples(20))
    change(local_bench, "alter", "--rename", "text=abc")
    change(local_bench, "forget", "--class", "a")
    assert status(local_bench)["changes"][0]["summary"] == "rename text to abc"


def test_a_correction_of_a_forgotten_class_takes_nothing_from_its_new_examples(wide_local_bench):
    bench, late = wide_local_bench, LateLabels(wide_local_bench, examples(30))
    late.label({n: "ab"[n < 10] for n in range(20)})
    change(bench, "forget", "--class", "b")
    late.label(later := dict.fromkeys(range(20, 30), "b"))
    late.label(last := dict.fromkeys((*range(5), 29), "c"))
    assert_holds(bench, late.labelled(dict.fromkeys(range(10, 20), "a") | later | last))


def test_a_forgotten_field_leaves_the_model_and_its_topic(wide_local_bench):
    bench, rows = wide_local_bench, examples(60)
    private = [row | {"customer": {"surname": "zwicky"}} for row in rows]
    spread(bench, private[:30])
    bench.learn()
    spread(bench, private[30:])
    change(bench, "forget", "--field", "customer")
    bench.learn()
    assert_holds(bench, rows)
    assert not any(word in model_topic_bytes(bench) for word in (b"customer", b"zwicky"))


def test_files_are_changed_too():
    model, rows = NaiveBayes(), labelled(examples(60))
    model.learn_many(*zip(*rows, strict=True))
    model.save("old.snb")
    call("alter", "old.snb", "-o", "new.snb", "--rename", "text=body")
    call("forget", "new.snb", "-o", "new.snb", "--class", "c", "--dry-run")
    new = NaiveBayes.load("new.snb")
    assert new.predict_proba_one({"body": "w1"}) == model.predict_proba_one({"text": "w1"})
    call("forget", "new.snb", "-o", "new.snb", "--class", "c")
    assert NaiveBayes.load("new.snb").class_counts.keys() == {"a", "b"}
    with pytest.raises(SettingsError, match="both MODEL and -o"):
        call("alter", "old.snb", "--max-keys", "100")


def test_settings_never_say_what_to_change(local_bench, monkeypatch):
    local_bench.learn(examples(5))
    Path("streamnb.toml").write_text('max-keys = 50\n[feature]\ntext = "ignore"\n')
    monkeypatch.setenv("STREAMNB_MODE", "weighted")
    with pytest.raises(SettingsError, match="Say what to alter"):
        change(local_bench, "alter")
