"""The classifier among river's own parts."""

import pytest
from river import (
    checks,
    datasets,
    evaluate,
    feature_extraction,
    metrics,
    naive_bayes,
    preprocessing,
)

from streamnb import NaiveBayes

MESSAGES = [
    ("win a free prize now now", "spam"),
    ("team lunch at noon", "ham"),
    ("free lunch for the team", "ham"),
    ("claim your prize", "spam"),
    ("see you at lunch", "ham"),
]


@pytest.mark.parametrize(
    "settings", [{}, {"mode": "textbook"}, {"mode": "adaptive"}, {"half_life": 50}], ids=str
)
def test_rivers_estimator_checks_pass(settings):
    model = NaiveBayes(**settings)
    assert model._unit_test_skips() == set()
    checks.check_estimator(model)


def test_a_clone_keeps_the_settings_and_none_of_the_counts():
    model = NaiveBayes({"zip": "category"}, "textbook", 0.5, word_pairs=False, origins={"x": 3})
    model.learn_one({"zip": 1}, "a")
    clone = model.clone()
    assert clone._state.settings == model._state.settings
    assert clone.class_counts == {}


def test_progressive_validation_after_a_scaler(mode):
    pipeline = preprocessing.StandardScaler() | NaiveBayes(mode=mode)
    accuracy = evaluate.progressive_val_score(datasets.Phishing(), pipeline, metrics.Accuracy())
    assert accuracy.get() > 0.85


def test_progressive_validation_of_probabilities():
    loss = evaluate.progressive_val_score(datasets.Phishing(), NaiveBayes(), metrics.LogLoss())
    assert loss.get() < 0.35


@pytest.mark.parametrize("ngrams", [(1, 1), (1, 2)])
def test_a_bag_of_words_gives_what_rivers_multinomial_nb_gives(ngrams):
    ours = NaiveBayes(features={"*": "counts"}, mode="textbook")
    pipelines = [
        feature_extraction.BagOfWords(ngram_range=ngrams) | model
        for model in (ours, naive_bayes.MultinomialNB())
    ]
    for pipeline in pipelines:
        for text, label in MESSAGES:
            pipeline.learn_one(text, label)
    # Learnt texts only: river smooths an unseen token, where scikit-learn and we skip it.
    for text, _ in MESSAGES:
        actual, expected = (pipeline.predict_proba_one(text) for pipeline in pipelines)
        assert actual == pytest.approx(expected)


def test_a_bag_of_words_in_robust_mode():
    pipeline = feature_extraction.BagOfWords() | NaiveBayes(features={"*": "counts"})
    for text, label in MESSAGES:
        pipeline.learn_one(text, label)
    assert [pipeline.predict_one(text) for text in ("a PRIZE", "lunch today")] == ["spam", "ham"]
