"""The figures of evaluate, against scikit-learn's metrics and plain counts."""

import json
import math
import random
from collections import Counter
from pathlib import Path

import pytest
from sklearn.metrics import average_precision_score, precision_recall_fscore_support, roc_auc_score

from streamnb import NaiveBayes
from streamnb.analysis.prequential import Prequential
from streamnb.analysis.quality import QualitySums
from streamnb.errors import InputError, SettingsError
from streamnb.records.examples import take_examples
from streamnb.records.tracker import RowTracker
from tests.model.examples import of_first_release
from tests.support.command import as_json_lines, call
from tests.support.fading_oracle import Adaptive
from tests.support.streams import examples, labelled


def evaluate(rows, *arguments):
    Path("rows.jsonl").write_text(as_json_lines(rows))
    return json.loads(call("evaluate", "rows.jsonl", "--json", *arguments).stdout)


def truths_and_choices(rows, model, delay=0, **rule):
    """Those of each row that was scored after some example."""
    pairs, all_examples = [], labelled(rows)
    for n, (row, label) in enumerate(all_examples):
        if n > delay:
            pairs.append((label, model.predict_one(row, **rule)))
        if n >= delay:
            model.learn_one(*all_examples[n - delay])
    return pairs


@pytest.mark.parametrize(
    ("arguments", "settings", "rule"),
    [
        ([], {}, {}),
        (["--mode", "adaptive"], {"mode": "adaptive"}, {}),
        (["--half-life", 5, "--max-keys", 200], {"half_life": 5, "max_keys": 200}, {}),
        (["--mode", "textbook", "--delay", 30], {"mode": "textbook"}, {"delay": 30}),
        (["--threshold", "b=0.2"], {}, {"thresholds": {"b": 0.2}}),
        (["--threshold", "b=1", "--threshold", "a=1"], {}, {"thresholds": {"a": 1, "b": 1}}),
        (["--min-confidence", 0.8], {}, {"min_confidence": 0.8}),
    ],
    ids=str,
)
def test_figures_by_class_are_scikit_learns(arguments, settings, rule):
    rows = sorted(examples(10), key=lambda row: row["label"]) + examples(590, seed=1)
    figures = evaluate(rows, *arguments)
    pairs = truths_and_choices(rows, NaiveBayes(**settings), **rule)
    answered = Counter(pair for pair in pairs if pair[1] is not None)
    confusion = {(a, b): n for a, row in figures["confusion"].items() for b, n in row.items()}
    assert confusion == answered
    assert figures["accuracy"] == sum(answered[c, c] for c in "abc") / answered.total()
    assert figures["abstained"] == pytest.approx(1 - answered.total() / len(pairs))
    truths, choices = [truth for truth, _ in pairs], [str(choice) for _, choice in pairs]
    expected = precision_recall_fscore_support(truths, choices, labels=[*"abc"], zero_division=0)
    for name, column in zip(("precision", "recall", "f1", "examples"), expected, strict=True):
        assert [figures["classes"][c][name] or 0 for c in "abc"] == pytest.approx(column.tolist())


@pytest.mark.parametrize(
    ("delay", "baselines"),
    [
        (0, {"majority": 2 / 7, "repeat_last": 5 / 7}),
        (2, {"majority": 1 / 5, "repeat_last": 1 / 5}),
    ],
)
def test_baselines_know_only_the_labels_that_have_arrived(delay, baselines):
    figures = evaluate([{"label": label} for label in "aaabbbba"], "--delay", delay)
    labels = "aaabbbba"
    shares = [labels[: n - delay].count(labels[n]) / (n - delay) for n in range(delay + 1, 8)]
    loss = -sum(math.log(share or 1e-15) for share in shares) / len(shares)
    assert figures["baselines"] == pytest.approx(baselines | {"log_loss": loss})
    assert figures["examples"] == 8


def test_the_ranking_figures_are_scikit_learns_and_an_offered_threshold_can_be_used():
    rows, model, scores = examples(600), NaiveBayes(), []
    for row, label in labelled(rows):
        scores.append(model.predict_proba_one(row).get("b", 0))
        model.learn_one(row, label)
    given = [row["label"] == "b" for row in rows[1:]], scores[1:]
    figures = evaluate(rows, "--target-precision", "b=0.9", "--target-recall", "z=0.5")
    own, offered = figures["classes"]["b"], figures["thresholds"]["b"]
    assert own["roc_auc"] == pytest.approx(roc_auc_score(*given))
    assert own["average_precision"] == pytest.approx(average_precision_score(*given))
    assert figures["thresholds"]["z"]["threshold"] is None
    text = call("evaluate", "rows.jsonl", "--target-precision", "b=0.9").stdout
    used = evaluate(rows, *text.partition("Use: ")[2].split())["classes"]["b"]
    assert (used["precision"], used["recall"]) == (offered["precision"], offered["recall"])
    assert used["precision"] >= 0.9


def test_a_delay_in_event_time_is_that_of_the_rows_which_it_spans(caplog):
    rows = [row | {"at": 1_700_000_000 + 3600 * n} for n, row in enumerate(examples(100))]
    by_time = evaluate(rows, "--time", "at", "--delay", "1d")
    assert (
        by_time == evaluate(rows, "--time", "at", "--delay", 23) != evaluate(rows, "--time", "at")
    )
    assert not caplog.text
    assert evaluate(rows[::-1], "--time", "at", "--delay", "1d")["accuracy"] is None
    assert "Sort the file by 'at'" in caplog.text
    with pytest.raises(InputError, match="line 101: the time is 'soon'"):
        evaluate([*rows, rows[0] | {"at": "soon"}], "--time", "at", "--delay", "1d")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--delay", "3d"], "--time"),
        (["--delay", "-1"], "number of rows"),
        (["--target-precision", "a=90"], "fraud=0.9"),
        (["--cost", "a=5"], "fraud=1,20"),
        (["--cost", "a=1,2", "--target-recall", "a=0.5"], "two targets"),
    ],
)
def test_bad_options_are_refused(arguments, advice):
    with pytest.raises(SettingsError, match=advice):
        evaluate(examples(3), *arguments)


def test_compare_gives_each_runs_own_figures_and_options_that_can_be_used():
    turned = {"a": "b", "b": "c", "c": "a"}
    rows = examples(600) + [row | {"label": turned[row["label"]]} for row in examples(600, seed=1)]
    figures = evaluate(rows, "--compare", "--mode", "textbook", "--alpha", 2)
    runs = {run["options"]: run["log_loss"] for run in figures["comparison"]["runs"]}
    best = figures["comparison"]["best"]
    assert (len(runs), runs["--mode textbook --alpha 2"]) == (7, figures["log_loss"])
    assert runs[best] == min(runs.values()) == evaluate(rows, *best.split())["log_loss"]
    assert runs[best] < runs["--mode weighted"]


def test_a_late_label_tunes_adaptive_mode_on_the_scores_that_were_served():
    rows, slow, served, losses = examples(150), Adaptive(word_pairs=False), [], []
    pairs = labelled(rows)
    for n, (row, label) in enumerate(pairs):
        if probabilities := slow.probabilities(row):
            losses.append(-math.log(probabilities.get(label, 1e-15)))
        served.append(slow.served(row))
        if n >= 20:
            slow.learn_late(*pairs[n - 20], served[n - 20])
    model = of_first_release(mode="adaptive", word_pairs=False)._state
    run = Prequential(model, QualitySums(), delay=20)
    run.add(take_examples(rows, model, RowTracker(len(rows))))
    figures = run.finish()
    assert figures["log_loss"] == pytest.approx(sum(losses) / len(losses), rel=1e-5)


def test_dependence_finds_the_lectures_pair():
    table = [(True, True, True), (True, False, False), (False, True, False)]
    rows = [dict(zip(("Feature_1", "Feature_2", "label"), row, strict=True)) for row in table]
    (pair,) = evaluate(rows, "--dependence")["dependence"]
    assert pair["fields"] == ["Feature_1", "Feature_2"]
    assert "Feature_1,Feature_2" in call("evaluate", "rows.jsonl", "--dependence").stdout


def test_dependence_finds_xor_among_noise_and_a_cross_mends_it():
    draw = random.Random(0)
    rows = [{name: draw.choice("xy") for name in "pqrs"} | {"ref": f"r{n}"} for n in range(500)]
    rows = [row | {"label": row["q"] != row["s"]} for row in rows]
    robust = "--dependence", "--mode", "robust"
    naive, crossed = (evaluate(rows, *robust, *more) for more in ([], ["--cross", "q,s"]))
    first, *others = naive["dependence"]
    assert first == {"fields": ["q", "s"], "bits": pytest.approx(1, abs=0.02)}
    assert all(pair["bits"] < 0.02 for pair in others + crossed["dependence"])
    assert naive["accuracy"] < 0.6 < 0.95 < crossed["accuracy"]
