import itertools
import logging

import pytest

from streamnb.errors import SettingsError
from streamnb.pipeline.join.changelog import read_counts
from streamnb.pipeline.join.priority import Priority

LABELS = [("agent", "a"), ("Rule", "r"), ("crowd", "c"), (None, "n")]


def join(bench, tmp_path, labels, priority="by=agent,rule"):
    bench.send("labels", labels)
    bench.joiner(tmp_path, priority=priority and Priority.parse(priority)).run()
    bench.learn()
    return bench.model().class_counts


@pytest.mark.parametrize("is_early", [False, True])
def test_the_highest_rank_wins_in_any_order(wide_local_bench, tmp_path, is_early):
    bench, orders = wide_local_bench, list(itertools.permutations(LABELS))
    labels = [{"id": n, "by": by, "label": y} for n, order in enumerate(orders) for by, y in order]
    if is_early:
        bench.send("labels", labels)
        bench.joiner(tmp_path, priority=Priority.parse("by=agent,rule")).run()
        labels = [each for each in labels if each["by"] != "agent"]
    bench.score([{"id": n, "text": "hello"} for n in range(len(orders))], awaits_labels=True)
    assert join(bench, tmp_path, labels) == {"a": len(orders)}


def test_a_retraction_has_a_rank_and_equals_replace_each_other(local_bench, tmp_path):
    local_bench.score([{"id": n, "text": "hello"} for n in range(3)], awaits_labels=True)
    given = [(0, "agent", None), (0, "rule", "r"), (1, "agent", "a"), (1, "rule", None)]
    given += [(2, "rule", "r"), (2, "rule", "s")]
    labels = [{"id": n, "by": by, "label": y} for n, by, y in given]
    assert join(local_bench, tmp_path, labels) == {"a": 1, "s": 1}
    assert read_counts(local_bench.log, local_bench.stream)["outranked"] == 2


def test_a_label_whose_author_is_not_one_value_ranks_last(local_bench, tmp_path, caplog):
    local_bench.score([{"id": n, "text": "hello"} for n in range(2)], awaits_labels=True)
    given = [(0, ["agent"], "a"), (1, "rule", "r"), (1, {"name": "agent"}, "a")]
    labels = [{"id": n, "by": by, "label": y} for n, by, y in given]
    assert join(local_bench, tmp_path, labels) == {"a": 1, "r": 1}
    assert "no usable value in 'by'" in caplog.text


def test_leaving_the_option_out_later_draws_a_warning(local_bench, tmp_path, caplog):
    local_bench.score([{"id": 1, "text": "hello"}], awaits_labels=True)
    join(local_bench, tmp_path, [{"id": 1, "by": "agent", "label": "a"}])
    join(local_bench, tmp_path, [{"id": 1, "by": "rule", "label": "r"}], priority=None)
    assert "--priority no longer lists 'agent'" in caplog.text


@pytest.mark.parametrize("text", ["by", "by=", "=a,b", "by=a,,b", "by=a,A"])
def test_a_slip_is_refused(text):
    with pytest.raises(SettingsError, match="by=agent,rule"):
        Priority.parse(text)


def test_an_id_that_comes_again_with_another_row_is_counted(local_bench, tmp_path, caplog):
    events = [{"id": 1, "a": "x", "b": "y"}, {"b": "y", "a": "x", "id": 1}, {"id": 1, "a": "z"}]
    local_bench.score(events, awaits_labels=True)
    with caplog.at_level(logging.WARNING):
        join(local_bench, tmp_path, [{"id": 1, "label": "a"}], priority=None)
    assert read_counts(local_bench.log, local_bench.stream)["repeated"] == 1
    assert "--tenant" in caplog.text
