"""Altering a stored model: kinds, names, the cap and the mode."""

import copy
import pickle

import pytest

from streamnb import NaiveBayes, SettingsError
from streamnb.analysis.description import fields_as_text
from streamnb.cli.options.files import ReadingOptions
from streamnb.model.changes.alter import Alteration, altered
from streamnb.model.format import container
from streamnb.model.format.schema import Source
from streamnb.model.input.checker import RowChecker
from streamnb.model.settings import Kind, Settings
from tests.model.examples import (
    FEATURES,
    assert_same_answers,
    holding,
    mixed_examples,
    mixed_rows,
    of_first_release,
    reloaded,
    trained,
)
from tests.support import oracle
from tests.support.counts import assert_same_counts, cells
from tests.support.generated import tickets

EXAMPLES, ROWS = mixed_examples(1, 150), mixed_rows(2)
RENAMES = {"body": "message", "user": "buyer", "size": "width", "zip": "code", "bag": "sack"}
SETTINGS = [
    {"mode": "weighted", "origins": {"size": 1.0, "user.age": 30.0}},
    {"mode": "weighted", "half_life": 100, "crosses": [("zip", "colour"), ("flag", "user.age")]},
    {"mode": "adaptive"},
    {"mode": "robust"},
    {"mode": "textbook", "text_model": "bernoulli"},
]


def alter(model, **alteration):
    stored, lost = altered(model._state.stored(), Alteration(**alteration))
    return holding(stored), lost


def renamed(row, renames=RENAMES):
    return {renames.get(name, name): value for name, value in row.items()}


@pytest.mark.parametrize("settings", SETTINGS)
def test_a_renamed_model_answers_and_learns_as_before_by_either_name(settings):
    model = trained(EXAMPLES, features=FEATURES, **settings)
    after, lost = alter(model, renames=RENAMES)
    model = holding(model._state.stored())
    assert lost == []
    assert not model._state.is_wary
    for _ in range(2):
        expected = model.predict_proba_many(ROWS)
        assert after.predict_proba_many(ROWS) == expected
        assert [after.predict_proba_one(renamed(row)) for row in ROWS] == expected
        for number, (row, label, weight) in enumerate(mixed_examples(3, 20)):
            model.learn_one(row, label, weight)
            after.learn_one(renamed(row) if number % 2 else row, label, weight)
    fields = {field for field, _ in cells(after)["token_rows"]}
    assert {"message", "buyer.home.city"} <= fields
    assert not fields & {"body", "user.home.city"}


def test_renames_chain_and_reverse_through_objects():
    model = after = trained(EXAMPLES, features=FEATURES)
    steps = [("user.age", "user.years"), ("user", "buyer"), ("user.home.city", "city")]
    steps += [("buyer", "user"), ("note", "a"), ("a", "b"), ("b", "note"), ("size", "size.net")]
    for old, new in steps:
        after, _ = alter(after, renames={old: new})
        assert_same_answers(after, model, ROWS)
    old = {"user": {"age": 30, "home": {"city": "A"}}, "note": "free lunch", "size": 1}
    new = {"buyer": {"years": 30}, "city": "A", "b": "free lunch", "size": {"net": 1, "tax": 2}}
    assert after.predict_proba_one(new) == pytest.approx(model.predict_proba_one(old))
    shown = {each["field"] for each in after.explain_one(old)["features"]}
    assert shown == {"user.years", "city", "note", "size.net"}


def test_a_row_with_both_names_has_the_value_under_the_present_one():
    model, _ = alter(trained(EXAMPLES), renames={"size": "width"})
    answer = model.predict_proba_one
    assert (
        answer({"size": -3, "width": 2}) == answer({"width": 2, "size": -3}) == answer({"size": 2})
    )
    assert answer({"size": -3, "width": None}) == answer({"width": -3}) != answer({"width": 2})


@pytest.mark.parametrize(
    "features",
    [
        {"*_id": "category"},
        {"si*": "category"},
        {"*": "ignore", "size": "number"},
        {"w_id": "text"},
    ],
)
def test_a_field_keeps_its_kind_whatever_patterns_its_new_name_matches(features):
    model = trained(EXAMPLES, features=features)
    after, _ = alter(model, renames={"size": "w_id"})
    assert_same_answers(after, model, ROWS)


def test_renames_survive_saving_pickling_cloning_and_merging(tmp_path):
    original = trained(EXAMPLES, features=FEATURES)
    model, _ = alter(original, renames=RENAMES)
    copies = reloaded(model, tmp_path), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)
    clone = model.clone()
    clone.learn_many(*zip(*EXAMPLES, strict=True))
    for each in (*copies, clone, model.clone(include_attributes=True)):
        assert_same_answers(each, original, ROWS, within=1e-6)
    model.merge(clone)
    original.merge(original)
    assert_same_answers(model, original, ROWS, within=1e-6)
    with pytest.raises(SettingsError, match="renamed differently"):
        original.merge(model)


def test_only_a_renamed_model_stores_renames_and_the_rest_of_the_header_stays():
    stored = trained(EXAMPLES)._state.stored(id="m", version=9, sources=[Source("t", 0, 7)])
    assert b"renames" not in container.encode(stored)
    change = Alteration({"zip": "text"}, {"size": "width"}, max_keys=50)
    header = altered(stored, change)[0].header
    assert (header.id, header.version, header.sources) == ("m", 9, [Source("t", 0, 7)])


@pytest.mark.parametrize(
    ("alteration", "message"),
    [
        ({"renames": {"sizes": "a"}}, "no field 'sizes'. Did you mean 'size'"),
        ({"renames": {"size": "links"}}, "'links' has counts"),
        ({"renames": {"size": "user"}}, "'user.age' has counts"),
        ({"renames": {"size": "zip"}}, "'zip' has counts"),
        ({"renames": {"size": "a", "links": "size"}}, "former name of 'a'"),
        ({"renames": {"label": "a"}}, "label field"),
        ({"renames": {"size": "id"}}, "id field"),
        ({"renames": {"size": ""}}, "cannot be called"),
        ({"renames": {"zip,flag": "a"}}, "is a cross"),
        ({"renames": {"user": "user.old"}}, "one by one"),
        ({"features": {"size": "numeric"}}, "Use one of"),
        ({"max_keys": 3}, "max_keys is 3"),
        ({"mode": "textbook"}, "cannot change to textbook"),
    ],
)
def test_an_alteration_that_makes_no_sense_is_refused(alteration, message):
    model = trained(EXAMPLES[:30], mode="robust", crosses=[("zip", "flag")])
    with pytest.raises(SettingsError, match=message):
        alter(model, **alteration)


def test_a_change_of_kind_restarts_that_field_alone(mode):
    changes = {"zip": "text", "user": "ignore", "secret": "text", "links": "number"}
    model, lost = alter(trained(EXAMPLES, features=FEATURES, mode=mode), features=changes)
    assert lost == ["user.age", "user.home.city", "zip"]
    unseen = FEATURES | {"zip": "ignore", "user": "ignore"}
    assert_same_counts(model, oracle.count(EXAMPLES, features=unseen, mode=mode))
    model.learn_one({"zip": "New York", "user": {"age": 3}, "secret": "seen"}, "ham")
    assert {("zip", "york", "ham"), ("secret", "seen", "ham")} <= cells(model)["tokens"].keys()
    assert ("user.age", "ham") not in cells(model)["number_rows"]


def test_a_new_pattern_wins_over_longer_and_exact_entries():
    features = {"zip": "category", "*olour": "category", "label": "category", "body": "text"}
    model, lost = alter(trained(EXAMPLES, features=features), features={"[zcl]*": "ignore"})
    kind_of = model._state.settings.kind_of
    assert lost == ["colour", "constant", "links", "zip"]
    assert {kind_of(name) for name in lost} == {Kind.IGNORE}
    assert (kind_of("label"), kind_of("body")) == (Kind.CATEGORY, Kind.TEXT)


@pytest.mark.parametrize("partner", ["colour", "links", "note"])
def test_ignoring_a_crossed_field_leaves_its_partner_its_counts(mode, partner):
    model = trained(EXAMPLES, features=FEATURES, mode=mode, crosses=[("zip", partner)])
    after, lost = alter(model, features={"zip": "ignore"})
    assert lost == ["zip", f"zip,{partner}"]
    unseen = FEATURES | {"zip": "ignore"}
    assert_same_counts(after, oracle.count(EXAMPLES, features=unseen, mode=mode))
    after, lost = alter(model, features={"zip": "text"})
    assert (after.crosses, lost) == (model._state.settings.crosses, ["zip", f"zip,{partner}"])


def test_ignoring_a_bare_count_takes_its_token_out_of_the_bag():
    examples = [({"a": 1, "b": 2}, "x"), ({"b": 1, "c": 1}, "y")]
    model, lost = alter(trained(examples, features={"*": "counts"}), features={"a": "ignore"})
    assert lost == ["a"]
    assert_same_counts(model, trained(examples, features={"*": "counts", "a": "ignore"}))


@pytest.mark.parametrize("mode", ["weighted", "adaptive"])
def test_a_lower_cap_evicts_and_a_higher_one_changes_no_answer(mode):
    model = trained(EXAMPLES, mode=mode)
    assert_same_answers(alter(model, max_keys=2**30)[0], model, ROWS)
    stored, _ = altered(model._state.stored(), Alteration(max_keys=200))
    assert 100 < sum(len(dump.values.groups) for dump in stored.copies) <= 200
    assert holding(stored).class_counts == model.class_counts


def test_a_robust_model_becomes_weighted_and_answers_as_before_until_it_has_learnt():
    rows, labels = tickets(600, classes=3)
    model = of_first_release(zip(rows[:300], labels[:300], strict=True))
    after, _ = alter(model, mode="weighted")
    assert (after.mode, after._state.settings.folds) == ("weighted", False)
    for first, last in (300, 300), (300, 450):
        for each in model, after:
            each.learn_many(rows[first:last], labels[first:last])
        assert_same_answers(after, model, rows[:20])
    after.learn_many(rows[450:], labels[450:])
    assert not after._state.is_wary


@pytest.mark.parametrize(
    ("ignored", "left"),
    [("old", ["a,b"]), ("a,b", ["size"]), ("size", ["size", "a,b"])],
)
def test_a_checker_leaves_out_what_it_is_told_to_ignore(ignored, left):
    settings = Settings({"size": "number"}, crosses=(("a", "b"),), renames={"old": "size"})
    row = {"old": "no number" if ignored == "old" else 1, "a": 1, "b": 2}
    assert list(RowChecker(settings, ignored.__eq__).check([row]).unpacked()[0]) == left


def test_a_checker_ignores_a_field_of_plain_rows_too():
    state = NaiveBayes(mode="robust")._state
    checker = RowChecker(state.settings, "a".__eq__)
    model = trained([({"a": "x", "b": "x"}, 1), ({"a": "y", "b": "y"}, 2)], mode="robust")
    assert model._state.probabilities(checker.check([{"a": "x"}])).tolist() == [[0.5, 0.5]]


def test_a_csv_column_is_read_as_it_was_learnt_by_either_name():
    examples = [({"code": f"0{n % 2}7", "size": n}, n % 2) for n in range(10)]
    model, _ = alter(trained(examples, features={"size": "category"}), renames={"code": "tag"})
    stored, _ = altered(model._state.stored(), Alteration(renames={"size": "width"}))
    options = ReadingOptions().file_options(
        stored.header.settings,
        stored.header.roles,
        needs_label=False,
        learnt_as_text=fields_as_text(stored),
    )
    assert all(map(options.text_columns, ["code", "tag", "size", "width"]))
