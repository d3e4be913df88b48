"""A cross replaces two fields by their pair."""

import pytest

from streamnb import InputError, NaiveBayes, SettingsError
from tests.model.examples import reloaded, trained
from tests.support.counts import cells

CROSSES = [("a", "b")]


def test_a_cross_learns_xor(mode, tmp_path):
    examples = [({"a": a, "b": b}, a != b) for a in (0, 1) for b in (0, 1)]
    rows, labels = map(list, zip(*examples, strict=True))
    model = trained(examples * 5, mode=mode, crosses=CROSSES)
    assert model.predict_many(rows) == reloaded(model, tmp_path).predict_many(rows) == labels
    assert trained(examples * 5, mode=mode).predict_many(rows) != labels


def test_different_pairs_never_share_a_value():
    rows = [{"a": "x,y", "b": "z"}, {"a": "x", "b": "y,z"}, {"a": "x"}, {"b": "x"}, {}]
    tokens = cells(trained([(row, 1) for row in rows], crosses=CROSSES))["tokens"]
    assert [(field, count) for (field, _, _), count in tokens.items()] == [("a,b", 1)] * 4


def test_a_list_cannot_be_crossed():
    with pytest.raises(InputError, match='"a" is crossed, but holds a list'):
        NaiveBayes(crosses=CROSSES).learn_one({"a": ["x"], "b": 1}, 1)


def test_an_ignored_field_cannot_be_crossed():
    with pytest.raises(SettingsError, match="'b' is crossed, but ignored"):
        NaiveBayes({"*": "ignore", "a": "category"}, crosses=CROSSES)
