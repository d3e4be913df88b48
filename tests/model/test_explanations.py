"""The shares of an explanation add up to the log odds that are served."""

import math

import pytest

from streamnb import NaiveBayes
from tests.model.examples import FEATURES, mixed_examples, mixed_rows, trained

SETTINGS = [
    {},
    {"mode": "adaptive"},
    {"half_life": 3},
    {"max_keys": 100},
    {"crosses": [("colour", "flag")]},
    {"mode": "textbook"},
    {"mode": "textbook", "text_model": "bernoulli"},
    {"mode": "textbook", "text_model": "complement"},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_prior_and_the_shares_add_up_to_the_log_odds(settings):
    model = trained(mixed_examples(seed=1, size=200), features=FEATURES, **settings)
    for row in [*mixed_rows(seed=2, size=60), {}, {"body": "unheard of", "new": 1}]:
        why, probabilities = model.explain_one(row), model.predict_proba_one(row)
        best, second = sorted(probabilities.values(), reverse=True)[:2]
        assert (probabilities[why["label"]], probabilities[why["against"]]) == (best, second)
        total = why["prior"] + sum(feature["share"] for feature in why["features"])
        assert total == pytest.approx(why["log_odds"])
        assert total == pytest.approx(math.log(best / second), abs=1e-6)


def test_a_share_is_the_log_of_the_likelihood_ratio():
    examples = [({"text": "win win lunch"}, "spam", 2), ({"text": "lunch lunch"}, "ham", 1)]
    why = trained(examples, mode="textbook").explain_one({"text": "lunch win win unknown"})
    assert why["prior"] == pytest.approx(math.log(2))
    assert why["features"] == [
        {"field": "text", "token": "win", "share": pytest.approx(2 * math.log(5 / 8 / (1 / 4)))},
        {"field": "text", "token": "lunch", "share": pytest.approx(math.log(3 / 8 / (3 / 4)))},
    ]


def test_a_value_that_rules_the_other_class_out_has_an_infinite_share():
    model = trained([({"x": "p"}, "a"), ({"x": "q"}, "b")], mode="textbook", alpha=0)
    assert model.explain_one({"x": "p"})["features"] == [
        {"field": "x", "token": "p", "share": math.inf}
    ]


def test_with_fewer_than_two_classes_there_is_nothing_to_explain():
    nothing = {"against": None, "log_odds": 0, "prior": 0, "features": []}
    assert NaiveBayes().explain_one({"x": 1}) == nothing | {"label": None}
    assert trained([({"x": 1}, "a")]).explain_one({"x": 1}) == nothing | {"label": "a"}
