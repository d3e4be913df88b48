"""The options for forgetting, decisions, explanations and versions reach the model."""

import json
import math
from pathlib import Path

import pytest

from streamnb import NaiveBayes, SettingsError
from streamnb.errors import InputError
from tests.support.command import as_json_lines, call, json_lines
from tests.support.streams import examples


@pytest.fixture(autouse=True)
def _rows(_in_an_empty_folder):
    Path("rows.jsonl").write_text(as_json_lines(examples(60)))


@pytest.mark.parametrize(
    "times",
    [("2024-03-03", "2024-03-01T00:00Z"), (1709424000, 1709251200000), ("2024-03-03", 1709251200)],
)
def test_train_fades_by_the_time_column(times):
    Path("rows.csv").write_text("at,x,label\n{},p,new\n{},q,old\n".format(*times))
    call("train", "rows.csv", "-o", "model", "--half-life", "24h", "--time", "at")
    assert NaiveBayes.load("model").class_counts == pytest.approx({"new": 1, "old": 0.25})


def test_a_bad_time_in_a_file_is_named_by_its_line():
    Path("rows.csv").write_text("at,label\n2024-03-01,a\nnoon,b\n")
    with pytest.raises(InputError, match="line 3: the time is 'noon'"):
        call("evaluate", "rows.csv", "--half-life", "1d", "--time", "at")


def test_predict_and_score_explain_the_label_that_the_rule_chose():
    rule = ["--explain", "--threshold", "b=0.1", "--min-confidence", 0.999]
    call("train", "rows.jsonl", "-o", "model", "--mode", "adaptive")
    lines = json_lines(call("predict", "model", "rows.jsonl", *rule))
    assert {"b", None} < {line["label"] for line in lines}
    for line in lines:
        why, probabilities = line["explanation"], line["probabilities"]
        assert (line["label"] == "b") == (probabilities["b"] >= 0.1)
        assert why["label"] == (line["label"] or max(probabilities, key=probabilities.get))
        odds = probabilities[why["label"]] / probabilities[why["against"]]
        assert why["log_odds"] == pytest.approx(math.log(odds))
    call("send", "events", "rows.jsonl")
    call("score", "--until-idle", "--model", "model", *rule)
    served = json_lines(call("tail", "predictions", "--until-idle"))
    assert [each | {"source": 0} for each in served] == [each | {"source": 0} for each in lines]


def test_a_seed_brings_its_settings_and_comes_back_in_an_export():
    call("train", "rows.jsonl", "-o", "seed", "--half-life", 20)
    with pytest.raises(SettingsError, match="seed was learnt with other settings: mode"):
        call("learn", "--until-idle", "--seed-model", "seed", "--mode", "textbook")
    call("send", "examples", "rows.jsonl")
    call("learn", "--until-idle", "--seed-model", "seed")
    call("export", "exported")
    total = sum(NaiveBayes.load("exported").class_counts.values())
    assert total == pytest.approx(sum(0.5 ** (age / 20) for age in range(120)))

    call("train", "rows.jsonl", "-o", "other")
    with pytest.raises(SettingsError, match="begun with other settings: half_life"):
        call("learn", "--until-idle", "--seed-model", "other")
    assert json.loads(call("status", "--json").stdout)["examples"] == 120


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *((f"learn --half-life {bad}", "The half-life is") for bad in ("0", "-3", "1y", "nan")),
        ("learn --half-life 5 --mode adaptive", "half-lives of its own"),
        ("learn --max-keys 3", "max_keys is 3"),
        ("learn --text-model bernoulli", "needs textbook mode"),
        ("learn --text-model bernoulli --mode textbook --half-life 9", "cannot forget"),
        ("learn --cross a", "Name two fields"),
        ("learn --cross a,a", "two different fields"),
        ("learn --time label", "different fields"),
        ("score --threshold fraud", "fraud=0.2"),
        ("score --min-confidence 80", "Use 0 to 1"),
        ("up --threshold fraud=2", "up to 1"),
    ],
)
def test_a_bad_option_is_refused_at_start_up(arguments, message):
    with pytest.raises(SettingsError, match=message):
        call(*arguments.split(), "--until-idle")


def test_a_file_needs_a_time_column_to_fade_by_time():
    with pytest.raises(SettingsError, match="--time"):
        call("evaluate", "rows.jsonl", "--half-life", "1d")
