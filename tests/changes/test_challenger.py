import json
import random
from pathlib import Path

import pytest
from scipy.stats import binomtest

from streamnb.analysis.comparison import Answer, Pair, compare_answers, mcnemar
from streamnb.errors import SettingsError, StreamnbError
from tests.changes.helpers import assert_holds, change, flipped, on, spread, without
from tests.support.command import call
from tests.support.streams import Bench, examples

CHALLENGER = "--challenger", "trial", "--until-idle"


def trial_of(bench):
    return Bench(bench.stream.challenger("trial"), bench.log)


def numbered(rows, first=0):
    return [row | {"id": first + n} for n, row in enumerate(rows)]


def test_a_challenger_is_judged_on_the_same_events_and_promoted(wide_local_bench):
    bench, rows, later = wide_local_bench, examples(300), numbered(examples(200, 1))
    spread(bench, rows)
    bench.learn(settings={"features": {"text": "ignore"}})
    bench.score(without(rows[:9], "label"))
    on(bench, "score", *CHALLENGER)  # It has no model yet.
    on(bench, "learn", *CHALLENGER, "--feature", "text=text")
    spread(bench, without(later, "label"), "events")
    on(bench, "score", *CHALLENGER)
    bench.score(awaits_labels=True)
    assert len(trial_of(bench).records("predictions")) == 200
    with pytest.raises(StreamnbError, match="no labelled event in common"):
        on(bench, "compare", "trial")

    bench.send("labels", [{"id": row["id"], "label": row["label"]} for row in later[:150]])
    bench.joiner(Path("state")).run()
    result = json.loads(on(bench, "compare", "trial", "--json").stdout)
    served = {each["id"]: each["label"] for each in trial_of(bench).lines("predictions")}
    right = sum(served[row["id"]] == row["label"] for row in later[:150])
    assert (result["events"], result["models"]["trial"]["accuracy"]) == (150, right / 150)
    assert result["accuracy"]["better"] == result["log_loss"]["better"] == "trial"
    assert "Accuracy: trial is better" in on(bench, "compare", "trial").stdout

    change(bench, "promote", "trial")
    bench.learn(settings={"features": {"text": "ignore"}})
    assert_holds(bench, rows + later[:150])


def test_a_challenger_takes_the_champions_names_and_kinds(local_bench):
    rows = [{"kind": row.pop("label"), **row} for row in examples(20)]
    local_bench.learn(rows, roles={"label": "kind"}, settings={"features": {"size": "ignore"}})
    on(local_bench, "learn", *CHALLENGER, "--mode", "robust")
    model = trial_of(local_bench).model()
    assert (model.examples, model.settings.features) == (20, {"size": "ignore"})


def test_a_challenger_takes_kinds_that_were_altered_after_the_settings_were_written(local_bench):
    Path("streamnb.toml").write_text('[feature]\ntext = "text"\n')
    local_bench.send("examples", examples(20))
    on(local_bench, "learn", "--until-idle")
    change(local_bench, "alter", "--rename", "text=body", "--feature", "size=ignore")
    on(local_bench, "learn", *CHALLENGER)
    assert trial_of(local_bench).model().settings == local_bench.model().settings


def test_commands_reach_the_challenger_and_never_the_topic_in_the_settings(local_bench):
    bench, good, broker = local_bench, examples(20), ("--broker", local_bench.stream.broker)
    Path("streamnb.toml").write_text(f'model-topic = "{bench.stream.topic("model")}"\n')
    bench.learn(good + flipped(good))
    on(bench, "learn", *CHALLENGER)
    change(bench, "undo", "--where", "id == 'bad'", "--challenger", "trial")
    assert_holds(trial_of(bench), good)
    assert json.loads(on(bench, "status", "--json", "--challenger", "trial").stdout)["changes"]
    with pytest.raises(SettingsError, match="--challenger trial"):
        call("reset", "--name", "trial", "--yes", *broker)
    change(bench, "reset", "--challenger", "trial")
    assert trial_of(bench).model() is None
    assert_holds(bench, good + flipped(good))


def test_a_promoted_model_loses_what_was_undone_here(wide_local_bench):
    bench, good = wide_local_bench, examples(60)
    spread(bench, good + flipped(good))
    on(bench, "learn", *CHALLENGER)
    spread(bench, flipped(good))
    bench.learn()
    change(bench, "undo", "--where", "id == 'bad'")
    assert "take back 60 example(s)" in change(bench, "promote", "trial")
    bench.learn()
    assert_holds(bench, good)


def test_an_event_whose_label_only_one_model_could_know_is_left_out(local_bench):
    bench, later = local_bench, numbered(examples(20, 1))
    bench.learn(examples(50))
    on(bench, "learn", *CHALLENGER)
    on(bench, "score", *CHALLENGER)
    bench.score(without(later, "label"))
    bench.learn(later)
    on(bench, "learn", *CHALLENGER)
    on(bench, "score", *CHALLENGER)
    with pytest.raises(StreamnbError, match="For 20, one of them answered only after"):
        on(bench, "compare", "trial")


def test_a_wrong_name_is_refused(local_bench):
    local_bench.learn(examples(5))
    with pytest.raises(StreamnbError, match="nobody has no model"):
        change(local_bench, "promote", "nobody")
    with pytest.raises(SettingsError, match="own name"):
        change(local_bench, "promote", local_bench.stream.name)


@pytest.mark.parametrize(("one", "other"), [(0, 1), (3, 3), (0, 12), (40, 61), (5000, 5200)])
def test_mcnemars_test_equals_scipys(one, other):
    assert mcnemar(one, other) == pytest.approx(binomtest(one, one + other).pvalue)


def test_equally_good_models_are_seldom_told_apart():
    chance, told = random.Random(0), 0

    def answer():
        of_truth = chance.betavariate(4, 1)
        return Answer("ab"[of_truth < 0.5], of_truth)

    for _ in range(100):
        result = compare_answers([Pair("a", answer(), answer()) for _ in range(200)], "x", "y")
        told += bool(result.accuracy.better) + bool(result.log_loss.better)
    assert 0 < told <= 16
