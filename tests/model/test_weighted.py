"""Weighted mode: its formulas, what they gain, and that all else still works beside them."""

import math
import pickle
import random
from statistics import fmean

import numpy as np
import pytest

from streamnb import ModelFormatError, NaiveBayes
from streamnb.model.format import container
from streamnb.model.format.schema import NO_CLASS, PATTERN_SLOTS
from tests.model.examples import (
    FEATURES,
    assert_same_answers,
    mixed_examples,
    mixed_rows,
    reloaded,
    trained,
)
from tests.support import generated
from tests.support.counts import assert_same_counts
from tests.support.generated import accuracy, tickets
from tests.support.weighted_oracle import Weighted


def learnt(rows, labels, w=None, t=None, **settings):
    model = NaiveBayes(**settings)
    model.learn_many(rows, labels, w, t=t)
    return model


def log_loss(model, rows, labels):
    answers = model.predict_proba_many(rows)
    return -fmean(math.log(answer[y]) for answer, y in zip(answers, labels, strict=True))


def numbers_or_categories(count):
    """Rows of one shape, in which a field is tiled now as a number and now as a category."""
    rows, labels = generated.crossed(count)
    for place, row in enumerate(rows):
        row["size"] = ["small", "large"][place % 4 // 2] if place % 2 else place / 7
    return rows, labels


@pytest.mark.parametrize(
    "stream", [tickets, generated.hosts, generated.crossed, numbers_or_categories]
)
def test_the_kernels_follow_the_formulas(stream):
    model, oracle = NaiveBayes(), Weighted()
    for row, label in zip(*stream(150), strict=True):
        # The weights are float32.
        assert model.predict_proba_one(row) == pytest.approx(oracle.probabilities(row), abs=1e-4)
        model.learn_one(row, label)
        oracle.learn(row, label)
    assert not model._state.is_wary


@pytest.mark.parametrize("stream", [generated.hosts, generated.crossed])
def test_it_sees_inside_words_and_between_fields(stream):
    held_out = stream(500, seed=1)
    assert accuracy(learnt(*stream(1000), mode="robust"), *held_out) < 0.7
    assert accuracy(learnt(*stream(1000)), *held_out) > 0.95


def test_a_rare_class_gets_its_true_probability():
    model, (rows, labels), said = NaiveBayes(), generated.rare(8000), []
    for start in range(0, 8000, 100):
        said += [p.get("fraud", 0) for p in model.predict_proba_many(rows[start : start + 100])]
        model.learn_many(rows[start : start + 100], labels[start : start + 100])
    rate = labels.count("fraud") / len(labels)
    assert fmean(said) == pytest.approx(rate, rel=1 / 3)
    assert accuracy(model, *generated.rare(4000, seed=1)) > 1 - rate - 0.01


@pytest.mark.parametrize(
    "settings", [{}, {"half_life": 40}, {"mode": "adaptive"}, {"max_keys": 50}]
)
def test_a_batch_a_row_at_a_time_and_a_reload_all_agree(settings, tmp_path):
    rows, labels = tickets(1500)
    model = learnt(rows[:700], labels[:700], **settings)
    resumed = pickle.loads(pickle.dumps(reloaded(model, tmp_path)))
    for row, label in zip(rows[700:750], labels[700:750], strict=True):
        resumed.learn_one(row, label)
    model.learn_many(rows[700:750], labels[700:750])
    expected = [pytest.approx(each, abs=1e-5) for each in model.predict_proba_many(rows[750:])]
    assert resumed.predict_proba_many(rows[750:]) == expected


def test_the_counts_are_robust_modes():
    examples = mixed_examples(1, size=200)
    model = trained(examples, features=FEATURES)
    assert_same_counts(model, trained(examples, features=FEATURES, mode="robust"))
    for example in examples[100:]:
        model.unlearn_one(*example)
    assert_same_counts(model, trained(examples[:100], features=FEATURES, mode="robust"))


@pytest.mark.parametrize("settings", [{}, {"half_life": 100}, {"mode": "adaptive"}])
@pytest.mark.parametrize("size", [20, 300])
def test_explanations_add_up(settings, size):
    model = trained(mixed_examples(2, size), features=FEATURES, **settings)
    for row in mixed_rows(3):
        why, p = model.explain_one(row), model.predict_proba_one(row)
        assert why["log_odds"] == pytest.approx(math.log(p[why["label"]] / p[why["against"]]))
        assert why["prior"] + sum(f["share"] for f in why["features"]) == pytest.approx(
            why["log_odds"]
        )


def test_grams_and_tiles_are_credited_to_their_fields():
    why = learnt(*generated.hosts(500)).explain_one({"host": "qxzwvjqpfhgy.example"})
    (share,) = [each for each in why["features"] if each["token"] is None]
    assert share["field"] == "host"
    assert share["share"] > 1
    why = learnt(*generated.crossed(2000)).explain_one({"a": "x", "b": 0.5, "c": 0.5})
    shares = {each["field"]: each["share"] for each in why["features"] if each["token"] is None}
    assert why["label"] == "same"
    assert min(shares["a"], shares["b"]) > 0.5


def test_merged_halves_are_nearly_as_good_as_the_whole():
    rows, labels = generated.crossed(2000)
    # The two number their classes differently.
    other = learnt([{}, *rows[1000:]], ["same" if labels[0] == "not" else "not", *labels[1000:]])
    model = learnt(rows[:1000], labels[:1000])
    model.merge(other)
    assert accuracy(model, *generated.crossed(500, seed=1)) > 0.95


@pytest.mark.parametrize("modes", [("weighted", "robust"), ("robust", "weighted")])
def test_it_merges_with_robust_mode_and_the_receiver_keeps_its_own(modes, tmp_path):
    rows, labels = tickets(600)
    model = learnt(rows[:400], labels[:400], mode=modes[0])
    model.merge(reloaded(learnt(rows[400:], labels[400:], mode=modes[1]), tmp_path))
    robust, held_out = learnt(rows, labels, mode="robust"), tickets(1000, seed=1)
    assert_same_counts(model, robust)
    assert reloaded(model, tmp_path).mode == modes[0]
    assert accuracy(model, *held_out) > accuracy(robust, *held_out) - 0.03


def test_merging_into_an_empty_model_copies():
    model, other = NaiveBayes(), learnt(*tickets(300))
    model.merge(other)
    assert_same_answers(model, other, tickets(50, seed=1)[0])


def test_weights_tilt_the_answers_whatever_their_unit():
    rows, labels = generated.rare(4000)

    def mean_fraud(of_fraud, of_ok):
        model = learnt(rows, labels, [of_fraud if y == "fraud" else of_ok for y in labels])
        return fmean(p["fraud"] for p in model.predict_proba_many(generated.rare(1000, seed=1)[0]))

    assert mean_fraud(8, 1) > 2.5 * mean_fraud(1, 1)
    assert mean_fraud(1000, 1000) == pytest.approx(mean_fraud(1, 1), abs=0.015)


def test_old_patterns_fade_with_the_counts():
    model, day = NaiveBayes(half_life="1d"), 86400
    model.learn_many(*generated.hosts(500), t=[1e9] * 500)
    model.learn_many(*generated.crossed(100), t=[1e9 + 90 * day] * 100)
    assert model.explain_one({"host": "qxzwvjqpfhgy.example"})["features"] == []
    assert model._state.weights.cells < 5000


def test_the_cap_bounds_the_weights_too():
    model = learnt(*generated.hosts(3000), max_keys=1000)
    assert model._state.weights.cells <= 8192
    assert accuracy(model, *generated.hosts(500, seed=1)) > 0.95


def test_ten_long_rows_make_a_small_file(tmp_path):
    draw = random.Random(0)
    rows = [{"text": " ".join(f"{draw.getrandbits(24):x}" for _ in range(50))} for _ in range(10)]
    learnt(rows, ["a", "b"] * 5).save(tmp_path / "small.snb")
    assert (tmp_path / "small.snb").stat().st_size < 100_000


def test_no_accepted_row_ruins_it():
    rows, labels = tickets(3000)
    model, held_out = learnt(rows[:1500], labels[:1500]), tickets(500, seed=1)
    before = accuracy(model, *held_out)
    for row in (
        {"amount": 1e100, "age": -1e100, "plan": "pro"},
        {"amount": 5e-324, "age": 0, "text": "wörd1 " * 100_000},
        {f"field{n}": f"text {n}" if n % 2 else n for n in range(6000)},
    ):
        for label in "queue0", "queue1", "queue2":
            model.learn_one(row, label)
            assert sum(model.predict_proba_one(row).values()) == pytest.approx(1)
    model.learn_many(rows[1500:], labels[1500:])
    assert all(np.isfinite(model._state.stored().weights[n]).all() for n in ("weight", "squares"))
    assert accuracy(model, *held_out) > before - 0.05


def test_it_recovers_from_a_run_of_bad_labels():
    rows, labels = generated.crossed(6000)
    model, held_out = learnt(rows[:2000], labels[:2000]), generated.crossed(500, seed=1)
    model.learn_many(rows[2000:2500], ["not" if y == "same" else "same" for y in labels[2000:2500]])
    model.learn_many(rows[2500:], labels[2500:])
    assert accuracy(model, *held_out) > 0.95
    assert log_loss(model, *held_out) < 0.15


@pytest.mark.parametrize(
    "damage",
    [{"slot": 0}, {"slot": 2**31}, {"class": 9}, {"class": NO_CLASS}, {"weight": math.nan}],
    ids=str,
)
def test_weights_that_a_kernel_could_not_trust_are_refused(damage):
    stored = learnt(*tickets(50))._state.stored()
    place = np.flatnonzero(stored.weights["slot"] >= PATTERN_SLOTS)[0]
    for name, value in damage.items():
        stored.weights[name][place] = value
    with pytest.raises(ModelFormatError, match=r"damaged.*weight"):
        container.decode(container.encode(stored), "It")
