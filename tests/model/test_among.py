"""`among=`: probabilities over only the classes that are allowed."""

import math

import numpy as np
import pandas as pd
import pytest

from streamnb import InputError, NaiveBayes
from tests.support.generated import tickets

ROWS, _ = tickets(30, seed=1)
TWO = ["queue1", "queue3"]


def learnt(mode="weighted"):
    model = NaiveBayes(mode=mode)
    model.learn_many(*tickets(300))
    return model


@pytest.mark.parametrize("mode", ["weighted", "robust", "textbook", "adaptive"])
def test_the_allowed_classes_keep_their_odds_and_an_explanation_is_between_them(mode):
    model = learnt(mode)
    for row in ROWS:
        whole, answer = model.predict_proba_one(row), model.predict_proba_one(row, among=TWO)
        assert answer == pytest.approx({c: whole[c] / sum(map(whole.get, TWO)) for c in TWO})
        why = model.explain_one(row, among=TWO)
        assert [why["label"], why["against"]] == sorted(TWO, key=answer.get, reverse=True)
        assert why["label"] == model.predict_one(row, among=TWO)
        odds = answer[why["label"]] / answer[why["against"]]
        assert why["log_odds"] == pytest.approx(math.log(odds), abs=1e-6)


@pytest.mark.parametrize(
    "among",
    [
        set(TWO),
        np.array(TWO),
        [*TWO, "queue1", "unheard of", 7],
        "queue3, queue1",
        "queue1|queue3",
        '["queue1", "queue3"]',
        str(TWO),
        str(np.array(TWO)),
        str(tuple(TWO)),
        "{queue1,queue3}",
        "[queue1 queue3]",
    ],
    ids=range(11),
)
def test_a_list_can_have_any_form_and_unknown_classes(among):
    model = learnt()
    assert model.predict_proba_many(ROWS, among=among) == [
        model.predict_proba_one(row, among=TWO) for row in ROWS
    ]


def test_labels_are_compared_by_their_text():
    model = NaiveBayes()
    model.learn_many([{}] * 4, [1, "2", True, "a, b"])
    assert list(model.predict_proba_one({}, among=["1", 2.0, np.True_])) == [1, "2", "true"]
    assert [model.predict_one({}, among=each) for each in ("a, b", 2)] == ["a, b", "2"]
    assert list(model.predict_proba_one({}, among="['a, b', 2]")) == ["2", "a, b"]


@pytest.mark.parametrize("among", [[], ["unheard of"]])
def test_with_no_class_allowed_there_is_no_answer(among):
    for model in learnt(), NaiveBayes():
        assert model.predict_proba_one(ROWS[0], among=among) == {}
        assert model.predict_one(ROWS[0], among=among) is None
        assert model.predict_many(ROWS[:2], among=among) == [None, None]
        assert model.explain_one(ROWS[0], among=among)["label"] is None


def test_thresholds_apply_to_the_probabilities_among_the_allowed():
    model = NaiveBayes(mode="textbook")
    model.learn_many([{}] * 10, ["a"] * 6 + ["b"] * 3 + ["c"])
    assert model.predict_one({}, among=["b", "c"], thresholds={"c": 0.2}) == "c"
    assert model.predict_one({}, among=["b", "c"], thresholds={"a": 0.01}) == "b"
    assert model.predict_one({}, among=["b", "c"], min_confidence=0.7) == "b"
    assert model.predict_one({}, among=["b", "c"], min_confidence=0.8) is None


def test_each_row_can_have_a_list_of_its_own():
    model, lists = learnt(), [TWO, None, ["queue0"]]
    expected = [model.predict_proba_one(x, among=own) for x, own in zip(ROWS, lists, strict=False)]
    assert model.predict_proba_many(ROWS[:3], among=lists) == expected
    column = pd.Series(["queue1;queue3", None, "queue0"])
    frame = model.predict_proba_many(pd.DataFrame(ROWS[:3]), among=column)
    padded = [pytest.approx(dict.fromkeys(frame.columns, 0) | each) for each in expected]
    assert frame.to_dict("records") == padded
    with pytest.raises(InputError, match="2 rows but among has 3"):
        model.predict_many(ROWS[:2], among=lists)


def test_allowed_classes_keep_their_odds_when_another_takes_all_the_probability():
    model = NaiveBayes(mode="textbook")
    texts = ["loud " * 50, "quiet hum", "quiet buzz"]
    model.learn_many([{"text": text} for text in texts], ["a", "b", "c"])
    row = {"text": "loud " * 1000 + "buzz"}
    assert model.predict_proba_one(row) == {"a": 1, "b": 0, "c": 0}
    assert model.predict_proba_one(row, among=["b", "c"]) == pytest.approx({"b": 1 / 3, "c": 2 / 3})
    assert model.predict_proba_one(row, among=["b"]) == {"b": 1}


def test_allowed_classes_that_are_all_impossible_share_alike():
    model = NaiveBayes(mode="textbook", alpha=0)
    model.learn_many([{"x": "p"}, {"x": "q"}, {"x": "r"}], ["a", "b", "c"])
    assert model.predict_proba_one({"x": "p"}, among=["b", "c"]) == {"b": 0.5, "c": 0.5}


@pytest.mark.parametrize("among", [{"queue1": True}, [["queue1"]], [None], b"queue1"], ids=str)
def test_what_is_not_a_list_of_labels_is_refused(among):
    with pytest.raises(InputError, match="not a list of labels"):
        learnt().predict_one(ROWS[0], among=among)
