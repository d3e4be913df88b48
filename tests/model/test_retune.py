"""Getting the probabilities back after bad labels: by retuning, and by corrections on a stream."""

import math
import random
from copy import deepcopy

import numpy as np
import pytest

from streamnb import InputError, NaiveBayes
from streamnb.model.changes.retune import retune
from streamnb.model.changes.undo import take_back
from streamnb.model.format import container
from streamnb.model.format.schema import PATTERN_SLOTS
from streamnb.model.state import ModelState
from streamnb.model.weights.table import ENTRY
from streamnb.pipeline.update import Update, learn_into_delta
from tests.model.examples import assert_same_answers, holding
from tests.support.counts import assert_same_counts, cells
from tests.support.generated import by_label, tickets

ROWS, LABELS = tickets(1500, classes=3)
HELD_OUT = tickets(600, seed=1, classes=3)
BAD_ROWS, RIGHT = tickets(400, seed=2, classes=3)
WRONG = [f"queue{(int(y[-1]) + random.Random(n).choice([1, 2])) % 3}" for n, y in enumerate(RIGHT)]
TIMES = [1.7e9 + 60 * n for n in range(len(ROWS))]


@pytest.fixture(params=["weighted", "robust"])
def mode(request):
    return request.param


def learnt(rows=ROWS, labels=LABELS, **settings):
    model = NaiveBayes(**settings)
    for first in range(0, len(rows), 500):  # A larger batch would tune on a sample.
        part = slice(first, first + 500)
        model.learn_many(rows[part], labels[part], t=TIMES[part])
    return model


def examples(model, rows, labels):
    return model._examples(rows, labels, None, TIMES[-1:] * len(rows))


def loss(model):
    answers = zip(model.predict_proba_many(HELD_OUT[0]), HELD_OUT[1], strict=True)
    return -sum(math.log(answer[label]) for answer, label in answers) / len(HELD_OUT[1])


def misled(clean):
    model = deepcopy(clean)
    model.learn_many(BAD_ROWS, WRONG, t=TIMES[-1:] * len(WRONG))
    return model


def test_retuning_on_every_row_gives_the_model_that_never_saw_the_bad_ones(mode):
    clean = learnt(mode=mode)
    model = misled(clean)
    model.unlearn_many(BAD_ROWS, WRONG)
    assert loss(model) > 1.5 * loss(clean)
    counts = cells(model)
    model.retune(ROWS, LABELS)
    assert cells(model) == counts
    assert_same_answers(model, clean, HELD_OUT[0], within=1e-5)


@pytest.mark.parametrize("half_life", [None, "10h"])
def test_the_latest_rows_are_enough_after_bad_ones_are_taken_back(mode, half_life):
    clean = learnt(mode=mode, half_life=half_life)
    model = misled(clean)
    take_back(model._state, examples(model, BAD_ROWS, WRONG))
    retune(model._state, model._examples(ROWS[-400:], LABELS[-400:], None, TIMES[-400:]), False)
    assert loss(model) < 1.15 * loss(clean)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"mode": "robust"},
        {"mode": "adaptive"},
        {"mode": "textbook"},
        {"half_life": 300},
        {"half_life": "5h"},
        {"half_life": "10m", "mode": "robust"},
        {"max_keys": 500},
    ],
    ids=str,
)
def test_retuning_a_healthy_model_changes_no_count_and_does_no_harm(settings):
    healthy = learnt(**settings)
    before, counts = loss(healthy), cells(healthy)
    for latest in 5, 400, len(ROWS):
        model = deepcopy(healthy)
        model.retune(ROWS[-latest:], LABELS[-latest:], t=TIMES[-latest:])
        assert loss(holding(model._state.stored())) < 1.1 * before
    assert (cells(model), model._state.examples) == (counts, len(ROWS))


def test_no_row_speaks_for_its_own_label(mode):
    draw = random.Random(0)
    rows = [{"text": " ".join(f"w{draw.randrange(3000)}" for _ in range(8))} for _ in range(1200)]
    labels = draw.choices("ab", k=1000)
    for latest in 1000, 400:
        model = learnt(rows[:1000], labels, mode=mode)
        model.retune(rows[1000 - latest : 1000], labels[-latest:])
        assert np.mean([max(p.values()) for p in model.predict_proba_many(rows[1000:])]) < 0.62


def test_sorted_rows_are_fitted_in_mixed_order(mode):
    model = learnt(*by_label(ROWS, LABELS), mode=mode)
    model.retune(*by_label(ROWS, LABELS))
    assert not model._state.is_wary
    assert loss(model) < 1.1 * loss(learnt(mode=mode))


def test_a_part_with_only_one_class_changes_nothing(mode):
    model, before = learnt(mode=mode), learnt(mode=mode)
    model.retune(*(column[:300] for column in by_label(ROWS, LABELS)))
    assert_same_answers(model, before, HELD_OUT[0])


def test_afresh_with_no_examples_leaves_no_weights_and_no_tuning():
    state = learnt(mode="adaptive")._state
    retune(state, examples(NaiveBayes(), [], []), afresh=True)
    assert (len(state.stored().weights), state.tuning) == (0, state.blank().tuning)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (HELD_OUT, "has not counted"),
        ((ROWS * 2, LABELS * 2), "but the model holds"),
        ((ROWS[:1], ["other"]), "'other' weigh 1, but the model holds 0"),
    ],
)
def test_rows_that_were_not_learnt_are_refused(given, message):
    model = learnt()
    with pytest.raises(InputError, match=message):
        model.retune(*given)
    assert_same_answers(model, learnt(), HELD_OUT[0])


def test_an_interrupted_retune_changes_nothing(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    model = misled(learnt())
    before = model.predict_proba_many(HELD_OUT[0])
    # This comes after the weights have been replaced, and before the tuning has.
    monkeypatch.setattr("streamnb.model.changes.retune._in_place_of", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.retune(ROWS, LABELS)
    assert model.predict_proba_many(HELD_OUT[0]) == before


def streamed(model, updates):
    """Learn the updates, and check that a follower of their deltas holds the same model."""
    follower = ModelState.restore(model._state.stored())
    for update in updates:
        delta = container.decode(container.encode(learn_into_delta(model._state, update)[0]), "It")
        follower.add(delta)
        follower.tuning = delta.header.tuning
    assert_same_counts(model, follower, tolerance=1e-9)
    assert_same_answers(model, holding(follower.stored()), HELD_OUT[0], within=1e-5)


@pytest.mark.parametrize("half_life", [None, "10h"])
@pytest.mark.parametrize("relabels", [True, False])
def test_corrections_bring_the_probabilities_back(mode, half_life, relabels):
    clean = learnt(mode=mode, half_life=half_life)
    model, updates = misled(clean), []
    for first in range(0, len(WRONG), 100):
        rows, part = BAD_ROWS[first : first + 100], slice(first, first + 100)
        added = examples(model, rows, RIGHT[part]) if relabels else examples(model, [], [])
        old = examples(model, rows, WRONG[part])
        updates.append(Update(added, [b""] * len(added.weights), old))
    uncounted = deepcopy(model)
    uncounted.unlearn_many(BAD_ROWS, WRONG, t=TIMES[-1:] * len(WRONG))
    streamed(model, updates)
    # With no right label to learn from, the weights come only most of the way back.
    share = 0.5 if mode == "weighted" and not relabels else 0.15
    assert loss(model) - loss(clean) < share * (loss(uncounted) - loss(clean))
    if relabels:
        clean.learn_many(BAD_ROWS, RIGHT, t=TIMES[-1:] * len(RIGHT))
    assert_same_counts(model, clean, tolerance=1e-9)


@pytest.mark.parametrize(
    "settings",
    [{}, {"mode": "robust"}, {"mode": "adaptive"}, {"mode": "textbook"}, {"half_life": 300}],
    ids=str,
)
def test_a_batch_may_hold_rows_beside_their_own_corrections(settings):
    model = learnt(**settings)
    rows = [row for row in BAD_ROWS for _ in range(2)]
    labels = [label for pair in zip(WRONG, RIGHT, strict=True) for label in pair]
    old = examples(model, BAD_ROWS, WRONG)
    streamed(model, [Update(examples(model, rows, labels), [None, b""] * len(WRONG), old)])
    if "half_life" not in settings:
        assert_same_counts(model, learnt(ROWS + BAD_ROWS, LABELS + RIGHT, **settings))


def test_patterns_counts_add_up_in_any_order_though_a_shard_is_below_zero():
    totals = []
    for amounts in (-1, 3), (3, -1):
        weights = NaiveBayes()._state.weights
        for amount in amounts:
            weights.add(np.array([(PATTERN_SLOTS, 0, amount, 0, 0)], ENTRY), 0.0)
        totals += weights.dump(0.0)["count"].tolist()
    assert totals == [2, 2]
