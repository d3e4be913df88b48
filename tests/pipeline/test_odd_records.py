"""Records as producers write them: lists of rows, half an emoji, NaN and byte-order marks."""

import json

import pytest
from msgspec.structs import replace

from streamnb.log import Interrupted
from streamnb.pipeline.committer import Committer
from streamnb.pipeline.items import MAX_ITEMS
from streamnb.pipeline.service import Tally
from tests.support.counts import assert_same_counts
from tests.support.late_labels import LateLabels, label
from tests.support.streams import examples, plain_count


def listed(*rows):
    return json.dumps(rows).encode()


def places(lines):
    return [(line["source"]["offset"], line["source"].get("item")) for line in lines]


def test_each_item_of_a_list_is_a_row(bench):
    rows = examples(4)
    values = [rows[0], listed(rows[1], {"text": "x"}, 7, rows[2]), listed(), None, rows[3]]
    assert bench.learn(values) == Tally(used=4, refused=2, skipped=2)
    assert_same_counts(bench.model(), plain_count(rows))
    letters = bench.lines("dead-letters")
    assert places(letters) == [(1, 1), (1, 2)]
    assert [letter["value"] for letter in letters] == ['{"text":"x"}', "7"]

    bench.send("events", [listed({"id": "a"}, {}), {}], key=b"k")
    assert bench.score() == Tally(used=3)
    assert places(bench.lines("predictions")) == [(0, 0), (0, 1), (1, None)]
    assert [record.key for record in bench.records("predictions")] == [b"k"] * 3


def test_long_lists_are_scored_once_each_across_a_failed_commit(bench, monkeypatch):
    size, commit, sizes = MAX_ITEMS // 2, Committer.commit, []

    def fail_the_second(self, member, **options):
        if used := sum(outcome.tally.used for outcome in self._outcomes.values()):
            sizes.append(used)
            if len(sizes) == 2:
                raise Interrupted("The test failed this commit.")
        commit(self, member, **options)

    monkeypatch.setattr(Committer, "commit", fail_the_second)
    assert bench.score([listed(*[{}] * size)] * 3) == Tally(used=3 * size)
    assert places(bench.lines("predictions")) == [(n, m) for n in range(3) for m in range(size)]
    assert max(sizes) <= MAX_ITEMS


def test_a_list_over_a_limit_is_one_dead_letter(local_bench):
    local_bench.send("events", [listed(*[{}] * 100)], key=b"k" * 500_000)
    assert local_bench.score([listed(*[{}] * (MAX_ITEMS + 1))]) == Tally(refused=2)
    heavy, long = local_bench.lines("dead-letters")
    assert "with the key and headers for each item" in heavy["reason"]
    assert "10,001 items" in long["reason"]


@pytest.mark.parametrize(
    ("expression", "value", "ids"),
    [
        ("[*].after", listed({"after": {"id": 1}}, {"after": None}, {"after": {"id": 2}}), [1, 2]),
        ("rows", {"rows": [{"id": 1}, {"id": 2}]}, [1, 2]),
        ("[0]", listed({"id": 1}, {"id": 2}), [1]),
    ],
)
def test_select_gets_the_whole_value_and_may_give_a_list(local_bench, expression, value, ids):
    local_bench.stream = replace(local_bench.stream, selections={"events": expression})
    local_bench.score([value])
    assert [line["id"] for line in local_bench.lines("predictions")] == ids


def test_lists_of_events_and_of_late_labels(local_bench, tmp_path):
    late = LateLabels(local_bench, tmp_path / "state")
    late.score([listed({"id": 1, "x": "p"}, {"id": [2]}, {"id": 3, "x": "q"})], roles={})
    late.join([listed(label(3, "a"), label(1, "b"), label(3, "c"))])
    local_bench.learn([listed({"x": "r", "label": "d"})])
    assert local_bench.model().class_counts == {"b": 1, "c": 1, "d": 1}
    assert places(local_bench.lines("dead-letters")) == [(0, 1)]


def test_a_dead_item_does_not_turn_a_label_of_nan_into_a_retraction(local_bench):
    local_bench.learn([b'[{"x": 1, "label": NaN}]'])
    assert [letter["value"] for letter in local_bench.lines("dead-letters")] == ['{"x":1}']


def test_half_an_emoji_and_a_byte_order_mark(local_bench):
    cut = rb'{"text": "win \ud83d", "no": "\udc00", "label": "a\ud83d"}'
    marked = b'\xef\xbb\xbf{"text": "lunch", "label": "b"}'
    assert local_bench.learn([cut, marked], settings={"features": {"no": "ignore"}}) == Tally(2)
    assert local_bench.model().class_counts == {"a\ufffd": 1, "b": 1}


def test_odd_values_leave_every_topic_valid_json(local_bench, tmp_path):
    def refuse(constant):
        pytest.fail(f"{constant} is not JSON")

    late = LateLabels(local_bench, tmp_path / "state")
    local_bench.learn([b'{"w": Infinity, "label": "a"}'], roles={"weight": "w"})
    late.score([rb'{"id": "x\ud83d", "size": NaN, "w": 1e999}', b'{"id": -Infinity}'], roles={})
    late.join([rb'{"id": "x\ud83d", "label": "b"}', rb'{"id": "x\ud83d", "label": NaN}'])
    local_bench.learn()
    assert local_bench.model().class_counts == {"a": 1, "b": 1}
    assert [line["id"] for line in local_bench.lines("predictions")] == ["x\ufffd", None]
    (reason,) = late.reasons()
    assert "the label is nan" in reason
    for role in "predictions", "pending", "metrics":
        values = [record.value.decode() for record in local_bench.records(role)]
        assert values
        assert all(json.loads(value, parse_constant=refuse) for value in values)


@pytest.mark.parametrize(
    ("times", "unit"), [((20089, 20179), {"time_unit": "days"}), (("20250101", 20250401), {})]
)
def test_label_windows_and_fading_read_times_alike(local_bench, tmp_path, times, unit):
    late, month = LateLabels(local_bench, tmp_path / "state"), 30 * 86_400
    first = {"at": times[0], "label": "first"}
    local_bench.learn([first], settings={"half_life": "30d"}, roles={"time": "at"} | unit)
    late.score([{"id": n, "at": at} for n, at in enumerate(times)], roles={})
    late.join([label(1, "late")], window_seconds=month)
    local_bench.learn()
    assert late.counts() == {"expired": 1, "joined": 1, "pending": 1}
    assert local_bench.model().class_counts == pytest.approx({"first": 0.125, "late": 1})
