"""What events, labels and the ends of windows do."""

import time

import pytest

from streamnb.model.settings import Settings
from streamnb.model.state import ModelState
from streamnb.pipeline.headers import SERVED
from streamnb.pipeline.join.pending import PendingEvent, PendingLabel
from streamnb.pipeline.join.priority import Priority
from streamnb.pipeline.join.router import Router
from streamnb.pipeline.join.rules import JoinStep
from streamnb.pipeline.join.state import Counts
from tests.support.counts import assert_same_counts
from tests.support.late_labels import DAY, START, event, label
from tests.support.streams import examples, in_background, plain_count
from tests.support.waiting import wait_for


def test_labels_find_their_events_however_both_are_keyed(wide_late):
    bench, rows = wide_late.bench, examples(60)
    # An event's own label is not the truth.
    events = [row | {"id": n, "label": "wrong"} for n, row in enumerate(rows)]
    labels = [label([n, float(n), str(n)][n % 3], row["label"]) for n, row in enumerate(rows)]
    bench.send("labels", labels[:30], key=b"one key")
    wide_late.join()
    assert wide_late.counts() == {"early": 30}
    wide_late.score(events, roles={})
    bench.log.grow_topic(bench.stream.topic("pending"), 5)
    wide_late.lose_disk()
    wide_late.join(labels[20:])
    bench.learn()
    assert_same_counts(bench.model(), plain_count(rows))
    assert wide_late.counts() == {"joined": 60, "pending": 60}


@pytest.mark.parametrize("settings", [{}, {"half_life": "3d"}], ids=["for ever", "half-life"])
@pytest.mark.parametrize("at_once", [True, False], ids=["at once", "one by one"])
def test_a_retracted_event_is_as_if_never_seen(late, settings, at_once):
    bench = late.bench
    rows = [row | {"at": START + n * DAY // 8} for n, row in enumerate(examples(40))]
    bench.learn(rows, settings=settings, roles={"time": "at", "weight": "w"})
    never_seen = bench.model()
    late.score([event(7, day=2, text="w1 w30 novel", size=0.37, colour="red", w=2)], roles={})
    labels = [label(7, value) for value in ("a", "b", "b", None)]
    for some in [labels] if at_once else [[each] for each in labels]:
        late.join(some)
        bench.learn()
    assert late.counts() == {"joined": 1, "relabelled": 1, "retracted": 1, "pending": 1}
    assert_same_counts(bench.model(), never_seen, tolerance=1e-9 if settings else 0)
    assert (bench.model().examples, bench.model().keys) == (40, never_seen.keys)
    assert [SERVED in dict(r.headers) for r in bench.records("examples")[40:]] == [1, 0, 0]


def test_a_relabel_follows_the_original_when_the_examples_topic_has_grown(late):
    late.score([event(n) for n in range(9)])
    late.join([label(n, "a") for n in range(9)])
    late.bench.log.grow_topic(late.bench.stream.topic("examples"), 4)
    late.join([label(n, "b") for n in range(9)])
    spans = late.bench.log.spans(late.bench.stream.topic("examples"))
    assert sorted(span.end for span in spans.values()) == [0, 0, 0, 18]


def test_the_first_event_and_the_last_early_label_win(late):
    late.join([label(1, "a"), label(1, "b"), label(2, "a"), label(2, None)])
    late.score([event(1, text="first"), event(1, text="second"), event(2)])
    late.join()
    assert late.bench.lines("examples") == [event(1, text="first", label="b")]


def test_between_partitions_the_later_timestamp_wins():
    step = JoinStep({}, Counts(), default=None, priority=Priority())
    step.add_event(b"1", PendingEvent(0.0, True, b'{"id":1}'))
    for value, partition, stamp in ("a", 0, 20), ("stale", 1, 10), ("b", 0, 5), ("c", 1, 30):
        step.add_label(b"1", PendingLabel(value, partition, stamp), arrived=0.0)
    assert [release.label for release in step.releases] == ["a", "b", "c"]


def test_events_expire_by_event_time_and_the_window_is_remembered(late):
    late.score([event(1), event(2), event(3, day=9)])
    late.join([label(1, "a")], window_seconds=10 * DAY)
    late.join()
    assert late.counts() == {"joined": 1, "pending": 3}
    late.score([event(4, day=11)])
    late.join()
    late.join([label(2, "too late")])
    assert late.counts() == {"joined": 1, "expired": 1, "pending": 2, "early": 1}


def test_a_window_is_remembered_from_a_run_that_had_nothing_to_join(late):
    late.join(window_seconds=30 * DAY)
    late.score([event(1), event(2, day=9)])
    late.join()
    assert late.counts() == {"pending": 2}


def test_a_label_may_be_an_integer_of_over_64_bits(late):
    late.score([event(1), event(2)])
    late.join([label(1, 2**64), label(2, -(2**63) - 1)])
    late.join([label(1, 2**64)])
    assert late.released() == [(1, str(2**64)), (2, str(-(2**63) - 1))]


def test_undated_events_and_early_labels_end_by_the_time_of_day(late):
    late.score([{"id": 1}], roles={})
    late.bench.send("labels", [label(2, "a")])
    with in_background(late.joiner(until_idle=False, window_seconds=0.1)):
        wait_for(lambda: late.counts() == {"expired": 1, "unmatched": 1})


def test_an_early_label_outlasts_its_window_while_the_scorer_is_behind(late):
    late.bench.send("events", [event(1)])
    late.join([label(1, "a")], window_seconds=0.001)
    late.join()
    late.score([])
    late.join()
    assert late.released() == [(1, "a")]


def test_defaults_and_explicit_labels_are_released_at_the_same_age(late):
    late.score([event(n) for n in range(4)])
    labels = [label(1, "fine"), label(1, "fraud"), label(2, "fraud"), label(2, None)]
    late.join(labels, default_label="fine")
    assert late.released() == []
    late.score([event(4, day=8)])
    late.join(default_label="fine")
    assert sorted(late.released()) == [(0, "fine"), (1, "fraud"), (3, "fine")]
    assert late.counts() == {"joined": 1, "defaulted": 2, "pending": 1}


def test_silence_is_no_label_while_labels_are_unread(late, monkeypatch):
    late.score([event(0)])
    with in_background(late.joiner(until_idle=False, default_label="fine")):
        late.bench.send("labels", [label(0, "fine")])
        late.score([event(-1, day=8)])
        wait_for(lambda: late.counts() == {"joined": 1, "pending": 1})
        held_until, process = [float("inf")], Router.process

        def slowly(router, batch):
            wait_for(lambda: time.monotonic() > held_until[0])
            return process(router, batch)

        monkeypatch.setattr(Router, "process", slowly)
        late.bench.send("labels", [label(1, "fraud")])
        late.score([event(1, day=8), event(2, day=30)])
        wait_for(lambda: late.counts()["pending"] != 1)
        held_until[0] = time.monotonic() + 0.5  # Several looks at the windows.
        wait_for(lambda: late.counts()["pending"] == 1)
    assert sorted(late.released()) == [(-1, "fine"), (0, "fine"), (1, "fraud")]


def test_bad_labels_are_dead_letters(late):
    bad = {
        'no label: the field "label"': {"id": 1},
        'no id: the field "id"': {"label": "a"},
        "the id is None": label(None, "a"),
        "the id is [1]": label([1], "a"),
        "over the limit of 1,000": label("x" * 1001, "a"),
        "the label is {}": label(1, {}),
        "not JSON": b"junk",
    }
    late.join([*bad.values(), None])
    assert [sign in why for sign, why in zip(bad, late.reasons(), strict=True)] == [True] * len(bad)
    assert late.counts() == {}


def test_an_event_that_cannot_wait_is_still_scored(late, caplog):
    def inflate(row):
        return row | {"text": "\x01" * row.get("bytes", 0)}

    events = [{"text": "no id"}, event(1, at="noon"), event([2]), event(3, bytes=200_000), event(4)]
    late.score(events, preprocess=inflate)
    assert len(late.bench.lines("predictions")) == 5
    assert [line["row"]["id"] for line in late.bench.lines("pending")] == [4]
    for why, sign in zip(late.reasons(), ["the time is", "the id is", "accepts"], strict=True):
        assert why.startswith("it was scored, but cannot await a label")
        assert sign in why
    assert "no label can find them" in caplog.text


def test_field_names_come_from_the_model_unless_they_are_given(late):
    bench = late.bench
    bench.learn([{"text": "old", "y": "a"}], roles={"label": "y", "id": "key"})
    late.score([{"key": 1, "text": "one"}], roles={})
    late.score([{"ref": 2, "text": "two"}], roles={"id": "ref"})
    late.join([{"key": 1, "y": "b"}])
    late.join([{"n": 2, "truth": "c"}], roles={"id": "n", "label": "truth"})
    bench.learn()
    rows = [{"text": t, "label": y} for t, y in (("old", "a"), ("one", "b"), ("two", "c"))]
    assert_same_counts(bench.model(), plain_count(rows))


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_pinned_models_field_names_do_not_reach_the_learner(late, has_begun):
    rows = [{"text": "old", "label": "a"}] if has_begun else []
    late.bench.learn(rows, roles={"id": "order"})
    pinned = ModelState(Settings()).stored()
    late.score([{"order": "x9", "text": "new"}], roles={"id": "order"}, pinned=pinned)
    late.join([{"order": "x9", "label": "b"}], roles={"id": "order"})
    late.bench.learn(roles={"id": "order"})
    assert_same_counts(late.bench.model(), plain_count([*rows, {"text": "new", "label": "b"}]))


def test_events_are_preprocessed_once_and_labels_by_the_joiners_own_function(late):
    def longer(row):
        return row | {"text": row["text"] + " more"}

    late.score([event(1)], preprocess=longer)
    late.join([{"order": 1}], preprocess=lambda row: label(row["order"], "fraud"))
    late.bench.learn(preprocess=longer, roles={"time": "at"})
    assert_same_counts(late.bench.model(), plain_count([{"text": "word1 more", "label": "fraud"}]))
