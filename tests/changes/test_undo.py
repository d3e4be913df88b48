import json
import math
import time

import pytest

from streamnb.errors import SettingsError
from streamnb.log import Partition
from tests.changes.helpers import (
    LateLabels,
    assert_holds,
    change,
    flipped,
    on,
    spread,
    status,
    without,
)
from tests.support.counts import assert_same_counts
from tests.support.streams import examples

BAD = "--where", "id == 'bad'"


def log_loss(model, rows):
    probabilities = model.probabilities(model.checker.check(without(rows, "label")))
    columns = [model.labels.index(row["label"]) for row in rows]
    return -sum(math.log(p[c]) for p, c in zip(probabilities, columns, strict=True)) / len(rows)


def now():
    """A time that no record shares."""
    time.sleep(0.002)
    moment = str(time.time_ns() // 1_000_000)
    time.sleep(0.002)
    return moment


def test_undone_examples_leave_every_count_and_the_probabilities_come_back(open_bench, address):
    bench, good, held_out = open_bench(address, partitions=4), examples(3000), examples(1000, 2)
    spread(bench, good)
    bench.learn()
    clean = log_loss(bench.model(), held_out)
    spread(bench, flipped(examples(500, 1)))
    bench.learn()
    assert log_loss(bench.model(), held_out) > 1.5 * clean

    assert "take back 500 example(s)" in change(bench, "undo", *BAD)
    assert_holds(bench, good)
    assert log_loss(bench.model(), held_out) < 1.25 * clean

    assert "500 that match were undone before" in change(bench, "undo", *BAD)
    bench.learn(more := examples(10, 3))
    assert_holds(bench, good + more)
    assert [each["command"] for each in status(bench)["changes"]] == ["undo"]


def test_examples_are_chosen_by_time_and_those_not_yet_learnt_are_skipped(wide_local_bench):
    bench, first, last = wide_local_bench, examples(30), examples(30, 3)
    spread(bench, first)
    since = now()
    spread(bench, examples(30, 1))
    bench.learn()
    spread(bench, examples(30, 2))
    until = now()
    spread(bench, last)
    said = change(bench, "undo", "--since", since, "--until", until)
    assert "take back 30 example(s)" in said
    assert "30 example(s) that are not yet learnt will be skipped" in said
    bench.learn()
    assert_holds(bench, first + last)


def test_only_what_was_counted_is_taken_back(local_bench):
    bench, good, bad = local_bench, examples(40), flipped(examples(40, 1))
    bench.send("examples", bad[:10])
    start = now()
    in_a_list = json.dumps([good[0], bad[10], good[1]]).encode()
    refused = [bad[11] | {"size": "large"}, b"junk", None]
    bench.send("examples", [*good[2:], in_a_list, *refused, *bad[12:20]])
    on(bench, "learn", "--until-idle", "--from", start, "--feature", "size=number")
    change(bench, "alter", "--feature", "size=category")
    bench.learn(bad[20:])
    assert "take back 29 example(s)" in change(bench, "undo", *BAD)
    assert_holds(bench, without(good, "size"))


def test_examples_that_are_left_for_an_earlier_models_dead_letters_are_pointed_out(local_bench):
    bench, bad = local_bench, flipped(examples(3, 1))
    bench.send("examples", [*examples(10), bad[0], *(row | {"size": "big"} for row in bad[1:])])
    on(bench, "learn", "--until-idle", "--feature", "size=number")
    on(bench, "learn", "--until-idle", "--challenger", "trial", "--feature", "size=category")
    change(bench, "forget", "--field", "size")
    assert "dead letters" not in change(bench, "undo", *BAD, "--dry-run")
    change(bench, "promote", "trial")
    change(bench, "forget", "--field", "size")
    assert "2 that match have dead letters" in change(bench, "undo", *BAD)


def test_an_undo_of_examples_that_are_no_longer_counted_says_so(local_bench):
    local_bench.learn(examples(20))
    change(local_bench, "forget", "--class", "a")
    assert "marked as undone" in change(local_bench, "undo", "--where", "label == 'a'")


def test_a_learners_select_must_be_given(local_bench):
    bench, good = local_bench, examples(20)
    bench.send("examples", [{"after": row} for row in good + flipped(good)])
    on(bench, "learn", "--until-idle", "--select", "after")
    with pytest.raises(SettingsError, match="another --select or --preprocess"):
        change(bench, "undo", "--since", "1h")
    change(bench, "undo", *BAD, "--select", "after")
    assert_holds(bench, good)


def test_a_select_that_the_learner_never_had_is_refused(local_bench):
    local_bench.learn(examples(5))
    with pytest.raises(SettingsError, match="another --select or --preprocess"):
        change(local_bench, "undo", "--since", "1h", "--select", "{label: label, text: 'w1'}")


def test_examples_are_undone_only_with_the_select_that_they_were_learnt_with(local_bench):
    bench, good, words = (
        local_bench,
        examples(20),
        ("--select", "{id: id, label: label, text: text}"),
    )
    for options in (), words, ():
        bench.send("examples", flipped(good) + good + flipped(good))
        on(bench, "learn", "--until-idle", *options)
    assert "stay as they are" in change(bench, "undo", *BAD)
    assert_holds(bench, 2 * good + without(good + 2 * flipped(good), "size"))
    change(bench, "undo", *BAD, *words)
    assert_holds(bench, 2 * good + without(good, "size"))


def test_a_model_remembers_where_it_began_to_read_whatever_name_it_gets(local_bench):
    bench, good = local_bench, examples(20)
    bench.learn(flipped(good))
    on(bench, "learn", "--until-idle", "--challenger", "trial", "--from", "latest")
    bench.send("examples", good + flipped(good))
    on(bench, "learn", "--until-idle", "--challenger", "trial")
    on(bench, "export", "trial.snb", "--challenger", "trial")
    change(bench, "restore", "trial.snb")
    assert "take back 20 example(s)" in change(bench, "undo", *BAD)
    assert_holds(bench, good)


def test_fading_and_weighted_examples_are_taken_back_as_they_count_now(local_bench):
    def dated(rows):
        return [row | {"at": 1.7e9 + 3600 * n, "w": 1 + n % 3} for n, row in enumerate(rows)]

    options = {"settings": {"half_life": "1d"}, "roles": {"time": "at", "weight": "w"}}
    local_bench.learn(dated(examples(60)), **options)
    clean = local_bench.model()
    local_bench.learn(dated(flipped(examples(50, 1))))
    change(local_bench, "undo", *BAD)
    assert_same_counts(local_bench.model(), clean, tolerance=1e-6)


def test_a_model_that_ages_by_examples_refuses(local_bench):
    local_bench.learn(examples(5), settings={"half_life": 100.0})
    with pytest.raises(SettingsError, match="streamnb restore"):
        change(local_bench, "undo", "--since", "1h")


def test_it_says_when_examples_have_expired(local_bench):
    local_bench.learn(rows := examples(10))
    local_bench.log.trim(Partition(local_bench.stream.topic("examples"), 0), 4)
    assert "have expired" in change(local_bench, "undo", "--since", "1h")
    assert_holds(local_bench, rows[:4])


def test_a_label_that_follows_an_undone_one_takes_nothing_twice(wide_local_bench):
    bench, late = wide_local_bench, LateLabels(wide_local_bench, examples(30))
    late.label(labels := dict.fromkeys(range(30), "a"))
    change(bench, "undo", "--where", "id < `12`")
    assert_holds(bench, late.labelled(dict.fromkeys(range(12, 30), "a")))
    late.label(later := {n: ("b", None)[n % 2] for n in range(6, 18)})
    late.label(last := dict.fromkeys(range(8, 14), "c"))
    assert_holds(bench, late.labelled(labels | dict.fromkeys(range(12)) | later | last))


def test_undoing_a_correction_brings_the_earlier_label_back(wide_local_bench):
    bench, late = wide_local_bench, LateLabels(wide_local_bench, examples(30))
    late.label(labels := dict.fromkeys(range(30), "a"))
    since = now()
    late.label({n: ("b", None)[n % 2] for n in range(20)})
    late.label(dict.fromkeys(range(5), "c"))
    assert "20 corrected event(s) get their earlier" in change(bench, "undo", "--since", since)
    assert_holds(bench, late.labelled(labels))
    late.label(last := dict.fromkeys(range(3, 25), "d"))
    assert_holds(bench, late.labelled(labels | last))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Say which examples"),
        (["--where", " "], "is empty"),
        (["--where", "label = 'a'"], "Cannot read --where"),
        (["--since", "tuesday"], "Cannot read --since"),
        (["--since", "1h", "--until", "2h"], "is not before"),
    ],
)
def test_a_slip_is_refused(local_bench, options, message):
    local_bench.learn(examples(3))
    with pytest.raises(SettingsError, match=message):
        change(local_bench, "undo", *options)
