"""Seeded examples with every kind of field, and models that have learnt them."""

import math
import random

import pytest
from msgspec import UNSET
from msgspec.structs import replace

from streamnb import NaiveBayes
from streamnb.model.format import container
from streamnb.model.state import ModelState

FEATURES = {
    "body": "text",
    "zip": "category",
    "bag": "counts",
    "price": "number",
    "secret": "ignore",
}
LABELS = ["ham", "spam", 7, True, "日本"]

_WORDS = [
    *("free", "Prize", "LUNCH", "team", "a", "I", "don't", "e-mail", "snake_case", "42", "3.14"),
    *("café", "cafe\u0301", "Straße", "ΟΔΟΣ", "οδος", "İstanbul", "Ⱥ", "Привет", "नमस्ते"),
    *("好吃", "送餐很快", "ラーメン", "한국어", "𠀋", "🙂", "❤️", "!", "?!", "。", "x" * 40),
]
_GAPS = [" ", " ", " ", "", "\n", ", ", "\u00a0"]


def sentence(draw, leaning=0):
    words = _WORDS + _WORDS[leaning :: len(LABELS)] * 3
    return "".join(draw.choice(words) + draw.choice(_GAPS) for _ in range(draw.randint(1, 7)))


def _row(draw, leaning):
    row = {
        "body": sentence(draw, leaning),
        "note": sentence(draw, leaning),
        "colour": draw.choice(["red", "Red", "dark-blue", "green", "ÉCRU"][leaning // 2 :]),
        "zip": draw.choice(["New York", "new york", 10001, 10001.0, "10001", 0.5, False]),
        "flag": draw.random() < 0.2 * leaning,
        "tags": draw.choices(["new", "New", "on sale", 3, True], k=draw.randint(0, 4)),
        "bag": {word: draw.choice([1, 2, 0.5]) for word in draw.sample(_WORDS, 3)},
        "size": draw.gauss(leaning - 2, 1.5),
        "links": draw.randint(0, leaning + 1),
        "seconds": 1_700_000_000 + draw.randint(0, 3600 * (leaning + 1)),
        "price": draw.choice([str, float])(round(draw.lognormvariate(leaning, 1), 2)),
        "constant": 0.1,
        "either": draw.choice([draw.random(), -200, 70_000, "unknown"]),
        "user": {"age": draw.randint(18, 40 + 9 * leaning), "home": {"city": draw.choice("ABC")}},
        "secret": draw.choice([draw.random(), "hidden", ["a", "b"]]),
    }
    for field in draw.sample(list(row), 3):
        row[field] = draw.choice([None, math.nan, ""])
    # Short rows too, as those with only plain values take a quicker path.
    return {field: row[field] for field in draw.sample(list(row), draw.randint(0, len(row)))}


def mixed_examples(seed, size=60):
    """Each is (row, label, weight). The weights add up with no rounding."""
    draw = random.Random(seed)
    leanings = draw.choices(range(len(LABELS)), [8, 5, 3, 2, 1], k=size)
    return [(_row(draw, n), LABELS[n], draw.choice([1, 1, 1, 2, 0.25])) for n in leanings]


def mixed_rows(seed, size=30):
    return [row for row, _, _ in mixed_examples(seed, size)]


def trained(examples, **settings):
    """A model that has learnt (row, label) or (row, label, weight) examples one at a time."""
    model = NaiveBayes(**settings)
    for example in examples:
        model.learn_one(*example)
    return model


def of_first_release(examples=(), **settings):
    """A model as the first release began it: with tokenizer 1, and with no weights."""
    model = NaiveBayes(**{"mode": "robust"} | settings)
    first = replace(model._state.settings, base=UNSET, tokenizer=UNSET, unicode=UNSET)
    model._state = ModelState(first)
    for example in examples:
        model.learn_one(*example)
    return model


def holding(stored):
    """A model of what was stored, once that has passed the checks of a reader."""
    return NaiveBayes._holding(ModelState.restore(container.decode(container.encode(stored), "It")))


def reloaded(model, folder):
    model.save(folder / "reloaded.snb")
    return NaiveBayes.load(folder / "reloaded.snb")


def assert_same_answers(model, other, rows, within=1e-9):
    expected = [pytest.approx(each, abs=within) for each in other.predict_proba_many(rows)]
    assert model.predict_proba_many(rows) == expected
