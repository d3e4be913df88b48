"""Forgetting a class or a field, and taking examples back."""

import pytest

from streamnb import NaiveBayes, SettingsError
from streamnb.model.changes.alter import Alteration, altered
from streamnb.model.changes.forget import without_class, without_field
from streamnb.model.changes.undo import check_can_take_back, take_back
from streamnb.model.format import container
from streamnb.model.format.schema import FIELD_SLOTS, PATTERN_SLOTS
from tests.model.examples import FEATURES, holding, mixed_examples, mixed_rows, trained
from tests.support import oracle
from tests.support.counts import assert_same_counts, cells

EXAMPLES = [(row, label, 1) for row, label, _ in mixed_examples(1, 120)]
MISTYPED = [({"body": "free xyzzy", "plugh": n, "size": 2}, "sapm", 1) for n in range(3)]


def learnt(examples, **settings):
    return trained(examples, features=FEATURES, **settings)


def counted(examples, mode):
    return oracle.count(examples, features=FEATURES, mode=mode if mode == "textbook" else "robust")


def hashed_slots(stored):
    slots = stored.weights["slot"]
    return set(slots[(slots >= FIELD_SLOTS) & (slots < PATTERN_SLOTS)].tolist())


@pytest.mark.parametrize("mode", ["weighted", "adaptive", "robust", "textbook"])
def test_a_forgotten_class_leaves_no_count_name_or_word(mode):
    model = learnt(MISTYPED[:1] + EXAMPLES + MISTYPED[1:], mode=mode)
    stored = without_class(model._state.stored(), "sapm")
    assert_same_counts(stored, counted(EXAMPLES, mode))
    assert stored.header.examples == len(EXAMPLES)
    assert not any(word in container.encode(stored) for word in (b"sapm", b"xyzzy", b"plugh"))
    assert all(len(each) == 5 for each in holding(stored).predict_proba_many(mixed_rows(2)))


def test_classes_are_forgotten_by_their_text_down_to_the_last():
    stored = learnt(EXAMPLES)._state.stored()
    for label in "7", "true", "ham", "spam", "日本":
        stored = without_class(stored, label)
    assert (stored.header.examples, stored.header.classes, hashed_slots(stored)) == (0, [], set())
    assert holding(stored).predict_one({"body": "free"}) is None


@pytest.mark.parametrize("mode", ["weighted", "adaptive", "textbook"])
def test_a_forgotten_field_leaves_no_count_or_name(mode):
    origins = {} if mode == "textbook" else {"user.age": 9}
    model = learnt(EXAMPLES, mode=mode, crosses=[("user.age", "colour")], origins=origins)
    before, _ = altered(model._state.stored(), Alteration(renames={"user": "buyer"}))
    stored, gone = without_field(before, "user")
    parts = "", ".age", ".age,colour", ".home.city"
    assert gone == [name + part for name in ("buyer", "user") for part in parts]
    assert not any(word in container.encode(stored) for word in (b"user", b"buyer", b"renames"))
    unseen = [(row | {"user": None}, label, weight) for row, label, weight in EXAMPLES]
    assert_same_counts(holding(stored), counted(unseen, mode))
    assert mode == "textbook" or set() < hashed_slots(stored) < hashed_slots(before)


def test_forgetting_a_field_keeps_the_weights_of_the_others_renamed_or_not():
    model = trained([(row | {"extra": "a b"}, label) for row, label, _ in EXAMPLES])
    renamed, _ = altered(model._state.stored(), Alteration(renames={"body": "message"}))
    after, rows = holding(without_field(renamed, "extra")[0]), mixed_rows(2)
    assert after.predict_proba_many(rows) == list(
        map(pytest.approx, model.predict_proba_many(rows))
    )


def test_a_forgotten_field_that_was_ignored_stays_ignored_by_every_name():
    change = Alteration({"zip": "ignore"}, {"zip": "code"})
    stored, gone = without_field(altered(learnt(EXAMPLES)._state.stored(), change)[0], "code")
    model = holding(stored)
    model.learn_one({"zip": 1, "code": "a"}, "ham")
    assert gone == ["code", "zip"]
    assert_same_counts(model, cells(stored) | {"classes": cells(model)["classes"]})


def test_an_unknown_class_or_field_is_refused_with_the_names_near_it():
    stored = learnt(EXAMPLES)._state.stored()
    with pytest.raises(SettingsError, match=r"no class 'SPAM'\. Did you mean 'spam'"):
        without_class(stored, "SPAM")
    with pytest.raises(SettingsError, match=r"no field 'qqq'\. It has 'bag', 'body'"):
        without_field(stored, "qqq")


def taken_back(model, examples, times=None):
    take_back(model._state, model._examples(*zip(*examples, strict=True), times))
    return model._state.stored()


@pytest.mark.parametrize("mode", ["weighted", "robust", "textbook"])
def test_examples_that_are_taken_back_leave_no_count_or_class(mode):
    wrong = MISTYPED + mixed_examples(3, 30)
    model = learnt(wrong[:10] + EXAMPLES + wrong[10:], mode=mode)
    stored = taken_back(model, [*wrong, ({"body": "free"}, "never learnt", 1)])
    assert_same_counts(stored, counted(EXAMPLES, mode))
    assert (stored.header.examples, len(stored.header.classes)) == (len(EXAMPLES), 5)
    assert not any(word in container.encode(stored) for word in (b"sapm", b"xyzzy", b"plugh"))


def test_examples_are_taken_back_as_far_as_they_have_faded():
    model, clean = (NaiveBayes(FEATURES | {"seconds": "ignore"}, half_life="1h") for _ in range(2))
    wrong, start = MISTYPED + mixed_examples(3, 17), 1.7e9
    early, late = [start + 900 * n for n in range(20)], [start + 200 * n for n in range(120)]
    model.learn_many(*zip(*wrong, strict=True), t=early)
    for each in model, clean:
        each.learn_many(*zip(*EXAMPLES, strict=True), t=late)
    assert_same_counts(taken_back(model, wrong, early), clean, tolerance=1e-9)


def test_taking_back_stops_at_zero_where_keys_were_evicted():
    model = learnt(EXAMPLES, max_keys=100)
    stored = taken_back(model, EXAMPLES[:60])
    assert holding(stored).class_counts == learnt(EXAMPLES[60:]).class_counts
    stored = taken_back(model, EXAMPLES[60:])
    assert (stored.header.examples, len(stored.dump.values.groups)) == (0, 0)


@pytest.mark.parametrize("settings", [{"mode": "adaptive"}, {"half_life": 100}])
def test_a_model_that_ages_by_examples_takes_nothing_back(settings):
    with pytest.raises(SettingsError, match="how far an example has faded"):
        check_can_take_back(NaiveBayes(**settings)._state.settings)
