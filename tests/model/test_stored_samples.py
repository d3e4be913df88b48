"""Files of format 1 must load, and mean the same, in every later release.

Never write the samples again. Each was made by `trained(EXAMPLES, **SETTINGS[mode]).save(...)`.
"""

from pathlib import Path

import pytest

from streamnb import NaiveBayes
from tests.model.examples import trained
from tests.support import oracle
from tests.support.counts import assert_same_counts

SAMPLES = Path(__file__).parents[1] / "samples"

FEATURES = {"zip": "category", "bag": "counts", "id": "ignore"}
SETTINGS = {
    "robust": {"features": FEATURES, "origins": {"year": 2000.0}},
    "textbook": {"features": FEATURES, "mode": "textbook", "alpha": 0.5},
}
EXAMPLES = [
    ({"id": 1, "text": "Win a FREE prize!", "links": 3, "zip": 1011, "year": 2021}, "spam", 1),
    ({"id": 2, "text": "team lunch, café 🙂", "links": 0, "zip": "SW1", "year": 1998}, "ham", 2),
    ({"text": "免费 prize", "links": 4.5, "bag": {"offer": 2}, "year": 2024}, "spam", 0.5),
    ({"text": "Lunch", "links": -1, "tags": ["work", "work"], "user": {"new": False}}, "ham", 1),
    ({"text": "free lunch", "links": None, "user": {"new": True}, "year": 2003}, 7, 1),
    ({"text": "lunch prize", "links": 1, "bag": {"menu": 1}, "year": 2010}, "ham", 1),
]
ROW = {"text": "a free lunch 免", "links": 2.5, "zip": "SW1", "user": {"new": True}}
ANSWERS = {
    "robust": {7: 0.592879804504, "ham": 0.114173833248, "spam": 0.292946362248},
    "textbook": {7: 0.890469361044, "ham": 0.002691084142, "spam": 0.106839554813},
}


def sample(mode):
    return NaiveBayes.load(SAMPLES / f"model-v1-{mode}.snb")


def test_a_sample_has_its_settings_and_counts(mode):
    model = sample(mode)
    assert repr(model) == repr(NaiveBayes(**SETTINGS[mode]))
    assert model.class_counts == {7: 1, "ham": 4, "spam": 1.5}
    expected = oracle.count(EXAMPLES, features=FEATURES, mode=mode, origins={"year": 2000})
    assert_same_counts(model, expected)


def test_a_sample_gives_the_probabilities_that_it_gave(mode):
    assert sample(mode).predict_proba_one(ROW) == pytest.approx(ANSWERS[mode], abs=1e-9)


def test_a_sample_merges_with_what_this_release_learns(mode):
    model = sample(mode)
    model.merge(trained(EXAMPLES, **SETTINGS[mode]))
    assert_same_counts(model, trained(EXAMPLES * 2, **SETTINGS[mode]))
