"""What must not change the counts, on seeded rows with every kind of field."""

import copy
import pickle
import random

import pytest

from streamnb import NaiveBayes, SettingsError
from tests.model.examples import FEATURES, mixed_examples, mixed_rows, trained
from tests.support.counts import assert_same_counts, cells, no_cells


@pytest.fixture(params=range(4))
def seed(request):
    return request.param


@pytest.fixture
def settings(mode, seed):
    return {"mode": mode, "features": FEATURES if seed % 2 else None}


@pytest.fixture
def examples(seed):
    return mixed_examples(seed)


def pieces(examples, seed):
    """Four runs that make up the examples. Some may be empty."""
    cuts = sorted(random.Random(seed).choices(range(len(examples) + 1), k=3))
    return [examples[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def assert_same_answers(model, other):
    rows = mixed_rows(seed=99)
    for one, two in zip(
        model.predict_proba_many(rows), other.predict_proba_many(rows), strict=True
    ):
        assert one == pytest.approx(two, abs=1e-6)


def test_order_does_not_matter(examples, settings, seed):
    shuffled = [
        (dict(reversed(row.items())), label, weight)
        for row, label, weight in random.Random(seed).sample(examples, len(examples))
    ]
    assert_same_counts(trained(shuffled, **settings), trained(examples, **settings))


def test_batches_equal_single_rows(examples, settings, seed):
    model, expected = NaiveBayes(**settings), trained(examples, **settings)
    for piece in pieces(examples, seed):
        model.learn_many(*([example[n] for example in piece] for n in range(3)))
    assert cells(model) == cells(expected)
    assert_same_answers(model, expected)


def test_a_batch_so_large_that_tuning_samples_it_still_counts_every_row():
    examples, model = mixed_examples(seed=0, size=1200), NaiveBayes()
    model.learn_many(*zip(*examples, strict=True))
    assert cells(model) == cells(trained(examples))


def test_merged_pieces_equal_the_whole(examples, settings, seed):
    model, whole = NaiveBayes(**settings), trained(examples, **settings)
    for piece in pieces(examples, seed):
        part = trained(piece, **settings)
        before = cells(part)
        model.merge(part)
        assert cells(part) == before
    assert_same_counts(model, whole)
    if settings["mode"] == "textbook":
        assert_same_answers(model, whole)


def test_merging_a_model_with_itself_doubles_it(examples, settings):
    model = trained(examples, **settings)
    model.merge(model)
    assert_same_counts(model, trained(examples * 2, **settings))


def test_merging_takes_the_example_weighted_mean_of_the_temperatures():
    model, other = trained(mixed_examples(0, size=30)), trained(mixed_examples(1, size=90))
    expected = (model._state.tuning.beta + 3 * other._state.tuning.beta) / 4
    model.merge(other)
    assert model._state.tuning.beta == pytest.approx(expected)


@pytest.mark.parametrize(
    "other",
    [
        {"mode": "textbook"},
        {"features": {"x": "text"}},
        {"word_pairs": False},
        {"origins": {"x": 1}},
    ],
    ids=str,
)
def test_models_that_count_differently_do_not_merge(other):
    model = NaiveBayes()
    with pytest.raises(SettingsError, match=next(iter(other))):
        model.merge(trained([({"x": 1}, "a")], **other))
    assert cells(model) == no_cells()


def test_unlearning_leaves_the_other_examples(examples, settings, seed):
    extra = mixed_examples(seed + 100, size=20)
    for row, _, _ in extra:
        # Rounding at 1.7e9 leaves a spread of about 0.1 in a class that is back to one row.
        row.pop("seconds", None)
    model = trained(extra[:10] + examples + extra[10:], **settings)
    for example in extra:
        model.unlearn_one(*example)
    expected = trained(examples, **settings)
    assert_same_counts(model, expected)
    if settings["mode"] == "textbook":
        assert_same_answers(model, expected)


def test_unlearning_everything_leaves_nothing_even_of_weights_that_round(examples, settings, seed):
    examples = [(row, label, 0.1 * weight) for row, label, weight in examples]
    model = trained(examples, **settings)
    for example in random.Random(seed).sample(examples, len(examples)):
        model.unlearn_one(*example)
    assert cells(model) == no_cells()
    assert model.predict_proba_one(examples[0][0]) == {}


def test_a_sliding_window_keeps_its_counts_and_does_not_grow(mode):
    examples = [({f"f{n}": [f"t{n}.{k}" for k in range(300)], "x": n}, n % 3) for n in range(150)]
    model = trained(examples[:5], mode=mode)
    for oldest, newest in zip(examples, examples[5:], strict=False):
        model.learn_one(*newest)
        model.unlearn_one(*oldest)
    assert_same_counts(model, trained(examples[-5:], mode=mode))
    assert model._state.tables[0].values.usage[0]["keys"] < 20_000


@pytest.mark.parametrize("way", ["file", "pickle", "deepcopy"])
def test_a_copy_has_the_same_counts_and_goes_on_alike(examples, settings, way, tmp_path):
    model = trained(examples[:40], **settings)
    if way == "file":
        model.save(tmp_path / "model.snb")
        copied = NaiveBayes.load(tmp_path / "model.snb")
    else:
        copied = pickle.loads(pickle.dumps(model)) if way == "pickle" else copy.deepcopy(model)
    assert repr(copied) == repr(model)
    for example in examples[40:]:
        model.learn_one(*example)
        copied.learn_one(*example)
    assert cells(copied) == cells(model)
    assert_same_answers(copied, model)


def test_scoring_changes_nothing_and_agrees_with_itself(examples, settings):
    model, rows = trained(examples, **settings), [*mixed_rows(seed=99), {"new": "never seen"}]
    before = pickle.dumps(model)
    answers = model.predict_proba_many(rows)
    assert [model.predict_proba_one(row) for row in rows] == answers
    best = [max(answer, key=answer.get) for answer in answers]
    assert model.predict_many(rows) == [model.predict_one(row) for row in rows] == best
    assert pickle.dumps(model) == before


def test_rows_are_neither_changed_nor_kept(examples, settings):
    rows, before = [row for row, _, _ in examples], repr(examples)
    model = trained(examples, **settings)
    model.learn_many(rows, ["ham"] * len(rows))
    model.unlearn_one(*examples[0])
    model.predict_proba_many(rows)
    assert repr(examples) == before
    counts = cells(model)
    for row in rows:
        row.clear()
    assert cells(model) == counts


def test_a_plain_row_counts_and_scores_alike_beside_a_nested_one(examples, settings):
    """One nested row sends its whole batch through `flatten`, which plain rows otherwise skip."""
    nested = {"nested": {"x": 1}}
    fields = [({name: row[name]}, y, w) for row, y, w in examples for name in row]
    alone, beside = trained(fields, **settings), NaiveBayes(**settings)
    beside.learn_many(*zip((nested, "ham", 0), *fields, strict=True))
    assert cells(beside) == cells(alone)
    rows = [row for row, _, _ in fields]
    answers = [alone.predict_proba_one(row) for row in rows]
    assert alone.predict_proba_many([*rows, nested])[:-1] == answers
