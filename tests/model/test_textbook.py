"""Textbook mode, fed one row at a time, against scikit-learn's batch fit and a worked example."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB

from streamnb import NaiveBayes
from tests.model.examples import sentence, trained

ROWS, LEARNT = 240, 200
LABELS = np.random.default_rng(0).choice(3, ROWS, p=[0.5, 0.3, 0.2])

_draw, _rng = random.Random(0), np.random.default_rng(1)
# The later texts have words that were never learnt.
TEXTS = [f"{sentence(_draw, label)} batch{n // 20}" for n, label in enumerate(LABELS)]
CATEGORIES = _rng.binomial([1, 2, 3], 0.3 + 0.2 * LABELS[:, None])
NUMBERS = _rng.normal(LABELS[:, None], 1 + LABELS[:, None], (ROWS, 3)) * [1, 1e-4, 1e3]
NUMBERS += [0, 0, 1.7e9]

each_alpha = pytest.mark.parametrize("alpha", [1.0, 0.01, 7.5])


@pytest.fixture(params=["unweighted", "weighted"])
def weights(request):
    is_weighted = request.param == "weighted"
    return np.random.default_rng(2).uniform(0.1, 3, LEARNT) if is_weighted else np.ones(LEARNT)


def ours(rows, weights, features, alpha=1.0):
    examples = zip(rows[:LEARNT], LABELS[:LEARNT], weights, strict=True)
    model = trained(examples, mode="textbook", features=features, alpha=alpha)
    return [[answer[label] for label in range(3)] for answer in model.predict_proba_many(rows)]


def theirs(estimator, matrix, weights):
    """log P(class, row) for every row."""
    return estimator.fit(matrix[:LEARNT], LABELS[:LEARNT], weights).predict_joint_log_proba(matrix)


def of_text(weights, alpha):
    matrix = CountVectorizer().fit(TEXTS[:LEARNT]).transform(TEXTS)
    return theirs(MultinomialNB(alpha=alpha), matrix, weights)


def named(prefix, matrix):
    return [{f"{prefix}{n}": value for n, value in enumerate(row)} for row in matrix.tolist()]


@each_alpha
def test_text_equals_multinomial_nb(weights, alpha):
    actual = ours([{"text": text} for text in TEXTS], weights, {"text": "text"}, alpha)
    assert_allclose(actual, softmax(of_text(weights, alpha), axis=1), rtol=1e-9)


@each_alpha
def test_counts_equal_multinomial_nb(weights, alpha):
    bags = named("token", CATEGORIES / 2)
    expected = theirs(MultinomialNB(alpha=alpha), DictVectorizer().fit_transform(bags), weights)
    actual = ours([{"bag": bag} for bag in bags], weights, {"bag": "counts"}, alpha)
    assert_allclose(actual, softmax(expected, axis=1), rtol=1e-9)


@each_alpha
def test_categories_equal_categorical_nb(weights, alpha):
    expected = theirs(CategoricalNB(alpha=alpha), CATEGORIES, weights)
    actual = ours(named("c", CATEGORIES), weights, {"*": "category"}, alpha)
    assert_allclose(actual, softmax(expected, axis=1), rtol=1e-9)


def test_numbers_equal_gaussian_nb(weights):
    # Its default smoothing follows the widest column, which would drown the narrow one.
    expected = theirs(GaussianNB(var_smoothing=0), NUMBERS, weights)
    actual = ours(named("n", NUMBERS), weights, {"*": "number"})
    assert_allclose(actual, softmax(expected, axis=1), rtol=1e-6)


@each_alpha
def test_a_mixed_row_is_the_product_of_the_three(weights, alpha):
    log_prior = np.log(np.bincount(LABELS[:LEARNT], weights) / weights.sum())
    expected = (
        of_text(weights, alpha)
        + theirs(CategoricalNB(alpha=alpha), CATEGORIES, weights)
        + theirs(GaussianNB(var_smoothing=0), NUMBERS, weights)
        - 2 * log_prior
    )
    parts = zip(TEXTS, named("c", CATEGORIES), named("n", NUMBERS), strict=True)
    rows = [{"text": text} | categories | numbers for text, categories, numbers in parts]
    actual = ours(rows, weights, {"text": "text", "c*": "category", "n*": "number"}, alpha)
    assert_allclose(actual, softmax(expected, axis=1), rtol=1e-6)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({}, 1 / 3),
        ({"Feature_1": True}, 1 / 2),
        ({"Feature_1": False, "Feature_2": False}, 0),
        ({"Feature_1": True, "Feature_2": True}, 2 / 3),
    ],
)
def test_the_table_from_koenigs_lecture(row, expected):
    table = [(True, True, True), (True, False, False), (False, True, False)]
    examples = [({"Feature_1": one, "Feature_2": two}, label) for one, two, label in table]
    model = trained(examples, mode="textbook", alpha=0)
    assert model.predict_proba_one(row)[True] == pytest.approx(expected, rel=1e-15, abs=0)


def test_a_row_that_rules_out_every_class_gets_the_prior():
    examples = [({"f": "x", "g": "x"}, "a", 3), ({"f": "y", "g": "y"}, "b")]
    model = trained(examples, mode="textbook", alpha=0)
    assert model.predict_proba_one({"f": "x", "g": "y"}) == {"a": 0.75, "b": 0.25}


@each_alpha
@pytest.mark.parametrize("history", ["learnt", "merged", "loaded", "unlearnt"])
@pytest.mark.parametrize(
    ("text_model", "estimator"), [("bernoulli", BernoulliNB), ("complement", ComplementNB)]
)
def test_the_other_text_models_equal_scikit_learns(
    text_model, estimator, history, weights, alpha, tmp_path
):
    settings = {"mode": "textbook", "alpha": alpha, "text_model": text_model}
    rows = [{"text": text} for text in TEXTS]
    examples = list(zip(rows[:LEARNT], LABELS[:LEARNT], weights, strict=True))
    model = trained(examples[:70] if history == "merged" else examples, **settings)
    if history == "merged":
        model.merge(trained(examples[70:], **settings))
    elif history == "loaded":
        model.save(tmp_path / "model")
        model = NaiveBayes.load(tmp_path / "model")
    elif history == "unlearnt":
        for change in model.learn_one, model.unlearn_one:
            for row, label in zip(rows[LEARNT:], LABELS[LEARNT:], strict=True):
                change(row, label)
    matrix = CountVectorizer().fit(TEXTS[:LEARNT]).transform(TEXTS)
    expected = softmax(theirs(estimator(alpha=alpha), matrix, weights), axis=1)
    actual = [list(answer.values()) for answer in model.predict_proba_many(rows)]
    assert_allclose(actual, expected, rtol=1e-9)
