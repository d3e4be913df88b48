"""A batch, whose repeated values are remembered, gives to the last bit what single rows give."""

import random

import pytest

from streamnb import NaiveBayes
from streamnb.model.format import container


def rows_of(draw, count, classes):
    for _ in range(count):
        label = draw.randrange(classes)
        row = {
            "colour": draw.choice(["red", "Dark-Blue", "to be or not to be", True, label, None]),
            "size": draw.choice([0, 0.0, -1.5, 3 + label, draw.gauss(label, 1)]),
            "shop": draw.choice("abc"),
            "constant": 7,
            "tags": draw.choices("abc", k=draw.randrange(2)),
        }
        # These fill the memo several times, and take turns in the cache of densities.
        row |= {f"n{draw.randrange(90)}": draw.randrange(40) for _ in range(4)}
        row |= {f"s{n}": f"x-{draw.randrange(900)}" for n in range(6)}
        yield dict(draw.sample(list(row.items()), len(row))), label


@pytest.mark.parametrize("classes", [2, 5, 120])
@pytest.mark.parametrize(
    "settings",
    [
        {"origins": {"size": 3}, "features": {"shop": "category"}},
        {"tenant": "shop"},
        {"mode": "robust"},
        {"mode": "adaptive"},
        {"mode": "textbook"},
    ],
    ids=str,
)
def test_a_batch_agrees_with_single_rows(settings, classes):
    draw = random.Random(classes)
    rows, labels = zip(*rows_of(draw, 500, classes), strict=True)
    batched, single = NaiveBayes(**settings), NaiveBayes(**settings)
    batched._state.learn(batched._examples(rows, labels, None, None))
    for row, label in zip(rows, labels, strict=True):
        single.learn_one(row, label)
    assert len({container.encode(each._state.stored()) for each in (batched, single)}) == 1
    new = [row for row, _ in rows_of(draw, 500, classes)]
    assert batched.predict_proba_many(new) == list(map(batched.predict_proba_one, new))
