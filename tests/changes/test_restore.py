from pathlib import Path

import pytest

from streamnb import NaiveBayes
from streamnb.errors import ModelFormatError, SettingsError
from streamnb.log import Message
from tests.changes.helpers import LateLabels, assert_holds, change, flipped, on, spread, status
from tests.support.streams import examples, labelled

BAD = "--where", "id == 'bad'"


def test_learning_goes_on_from_the_files_offsets_with_no_second_letter_or_report(wide_bench):
    bench, first, second = wide_bench, examples(60), examples(60, 1)
    spread(bench, first)
    bench.learn()
    on(bench, "export", "monday.snb")
    spread(bench, [*second, b"junk"])
    bench.learn()
    version = status(bench)["version"]
    change(bench, "restore", "monday.snb")
    assert_holds(bench, first)
    now = status(bench)
    assert now["version"] > version
    assert now["lag"]["learner"] == 61
    spread(bench, [*first, b"more junk"])
    bench.learn()
    assert_holds(bench, first + second + first)
    assert len(bench.records("dead-letters")) == 2
    assert sum(report.get("used", 0) for report in bench.lines("metrics")) == 180


def test_corrections_reach_counts_that_a_file_brought_whatever_the_snapshots(wide_local_bench):
    bench, late = wide_local_bench, LateLabels(wide_local_bench, examples(60))
    late.label(labels := dict.fromkeys(range(60), "a"))
    on(bench, "export", "monday.snb")
    change(bench, "restore", "monday.snb")
    for step in range(6):
        corrections = {n: ("b", "c", None)[n % 3] for n in range(5 * step, 5 * step + 20)}
        late.label(corrections, min_snapshot_gap_bytes=0)
        assert_holds(bench, late.labelled(labels := labels | corrections))
    for _ in range(3):
        spread(bench, examples(300))
        bench.learn(min_snapshot_gap_bytes=0)
    assert_holds(bench, late.labelled(labels) + 3 * examples(300))
    assert len(status(bench)["changes"]) == 1


@pytest.mark.parametrize("saved", ["before", "between", "after"])
def test_what_was_undone_stays_undone_and_is_taken_once(wide_local_bench, saved):
    bench, good, bad = wide_local_bench, examples(60), flipped(examples(60))
    for moment, rows in ("before", good), ("between", bad[:30]), ("", bad[30:]):
        spread(bench, rows)
        bench.learn()
        on(bench, "export", f"{moment}.snb")
    change(bench, "undo", *BAD)
    on(bench, "export", "after.snb")
    change(bench, "restore", f"{saved}.snb")
    bench.learn()
    change(bench, "undo", *BAD)
    assert_holds(bench, good)


def test_the_file_that_an_undo_saved_reverts_it(wide_local_bench):
    bench, good, bad = wide_local_bench, examples(30), flipped(examples(30))
    spread(bench, good + bad)
    bench.learn()
    change(bench, "undo", *BAD)
    (saved,) = Path().glob("*-before-undo-*.snb")
    change(bench, "restore", saved)
    assert_holds(bench, good + bad)
    change(bench, "undo", *BAD)
    assert_holds(bench, good)


def test_undone_late_labels_are_skipped_when_they_are_read_again(wide_local_bench):
    bench, late = wide_local_bench, LateLabels(wide_local_bench, examples(30))
    late.label(labels := dict.fromkeys(range(20), "a"))
    on(bench, "export", "monday.snb")
    late.label(dict.fromkeys(range(10, 30), "b"))
    change(bench, "undo", "--where", "label == 'b'")
    late.label(last := dict.fromkeys(range(15, 25), "c"))
    change(bench, "restore", "monday.snb")
    bench.learn()
    assert_holds(bench, late.labelled(labels | last))


def test_a_forgotten_class_is_not_learnt_again_and_a_file_that_has_it_is_named(local_bench):
    local_bench.learn(rows := examples(20))
    on(local_bench, "export", "clean.snb")
    local_bench.learn([{"text": "w1", "label": "typo"}])
    on(local_bench, "export", "typo.snb")
    change(local_bench, "forget", "--class", "typo")
    assert "forgotten here" in change(local_bench, "restore", "typo.snb", "--dry-run")
    change(local_bench, "restore", "clean.snb")
    local_bench.learn()
    assert_holds(local_bench, rows)


def test_what_was_forgotten_is_remembered_through_a_restore(local_bench):
    local_bench.learn(rows := examples(20))
    on(local_bench, "export", "clean.snb")
    local_bench.learn([{"text": "w1", "label": "typo"}])
    change(local_bench, "forget", "--class", "typo")
    NaiveBayes().save("empty.snb")
    for name in "empty.snb", "clean.snb":
        change(local_bench, "restore", name)
    local_bench.learn()
    assert_holds(local_bench, rows)


def test_a_rename_outlives_a_restore_unless_that_reverts_it(local_bench):
    local_bench.learn(examples(20))
    on(local_bench, "export", "monday.snb")
    change(local_bench, "alter", "--rename", "text=body", "--backup", "before.snb")
    assert "takes over the rename" in change(local_bench, "restore", "monday.snb")
    assert local_bench.model().settings.renames == {"text": "body"}
    change(local_bench, "restore", "before.snb")
    assert not local_bench.model().settings.renames


def test_a_file_from_elsewhere_goes_on_from_where_the_live_model_was(wide_local_bench):
    bench, late = wide_local_bench, LateLabels(wide_local_bench, examples(30))
    late.label(dict.fromkeys(range(20), "a"))
    model = NaiveBayes()
    model.learn_many(*zip(*labelled(trained := examples(40)), strict=True))
    model.save("trained.snb")
    assert "where the live model is" in change(bench, "restore", "trained.snb")
    late.label(later := dict.fromkeys(range(10, 30), "b"))
    late.label(last := dict.fromkeys(range(15, 25), "c"))
    assert_holds(bench, trained + late.labelled(later | last))
    change(bench, "undo", "--since", "1h")
    assert_holds(bench, trained)


def test_a_damaged_model_and_a_reset_one_can_be_restored(bench):
    bench.learn(rows := examples(20))
    on(bench, "export", "monday.snb")
    bench.learn(rows)
    key = b'{"kind":"delta","sequence":9,"index":0,"count":1}'
    bench.log.append([Message(bench.stream.topic("model"), b"?", key, partition=0)])
    with pytest.raises(ModelFormatError, match="streamnb restore"):
        bench.learn()
    assert "cannot be read" in change(bench, "restore", "monday.snb")
    bench.learn()
    assert_holds(bench, rows + rows)
    change(bench, "reset")
    change(bench, "restore", "monday.snb")
    bench.learn()
    assert_holds(bench, rows + rows)


def test_an_exported_model_can_move_to_a_topic_that_was_made_again(local_bench):
    local_bench.learn(rows := examples(20))
    local_bench.log.delete_topic(local_bench.stream.topic("examples"))
    with pytest.raises(SettingsError, match="streamnb restore FILE"):
        local_bench.learn(more := examples(5, 1))
    on(local_bench, "export", "kept.snb")
    change(local_bench, "restore", "kept.snb")
    local_bench.learn()
    assert_holds(local_bench, rows + more)


def test_a_model_that_needs_one_sequence_is_refused_on_several_partitions(wide_local_bench):
    wide_local_bench.learn(examples(5))
    NaiveBayes(mode="adaptive").save("adaptive.snb")
    with pytest.raises(SettingsError, match="has 3 partitions"):
        change(wide_local_bench, "restore", "adaptive.snb")
