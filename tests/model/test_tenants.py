"""Tenants: their own counts, the answers that follow, and forgetting one."""

import math
import pickle
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from streamnb import InputError, ModelFormatError, NaiveBayes, SettingsError
from streamnb.analysis.description import describe
from streamnb.analysis.fields import learnt_fields
from streamnb.analysis.search import search
from streamnb.model.changes.alter import Alteration, altered
from streamnb.model.changes.forget import tenants_in, without_class, without_field, without_tenant
from streamnb.model.changes.undo import take_back
from streamnb.model.format import container
from streamnb.model.format.schema import TENANT_SLOTS
from streamnb.model.input.tenants import tenant_of
from streamnb.sklearn import NaiveBayesClassifier
from tests.model.examples import (
    FEATURES,
    assert_same_answers,
    holding,
    mixed_examples,
    reloaded,
    trained,
)
from tests.support import generated, tenant_oracle
from tests.support.counts import assert_same_counts, cells
from tests.support.generated import accuracy, tickets

TENANTS = ["north", "North", 7, "südwest", None]


def shared_out(rows, tenants=TENANTS, seed=0):
    draw = random.Random(seed)
    return [row | {"customer": draw.choice(tenants)} for row in rows]


def mixed(seed, size):
    rows, labels, weights = zip(*mixed_examples(seed, size), strict=True)
    return list(zip(shared_out(rows, seed=seed), labels, weights, strict=True))


EXAMPLES = mixed(1, 200)
ROWS = [row for row, _, _ in mixed(2, 40)]


def learnt(examples=EXAMPLES, **settings):
    return trained(examples, **{"features": FEATURES, "tenant": "customer"} | settings)


def counted(examples):
    return tenant_oracle.count(examples, features=FEATURES)


def without(examples, tenant):
    return [each for each in examples if each[0]["customer"] != tenant]


def with_a_contrarian(size, seed=0):
    """Tenant 0 has the same queues as the nine others, but uses each for another kind of ticket."""
    rows, labels = tickets(size, seed)
    rows = shared_out(rows, range(10), seed)
    swapped = {f"queue{n}": f"queue{3 - n}" for n in range(4)}
    return rows, [y if x["customer"] else swapped[y] for x, y in zip(rows, labels, strict=True)]


def as_tenant(rows, tenant):
    return [row | {"customer": tenant} for row in rows]


@pytest.mark.parametrize("stream", [tickets, generated.hosts, generated.crossed])
def test_the_kernels_follow_the_formulas(stream):
    model, oracle = NaiveBayes(tenant="customer"), tenant_oracle.Tenanted()
    rows, labels = stream(150)
    for number, (row, label) in enumerate(zip(shared_out(rows), labels, strict=True)):
        for asked in [row] if number % 10 else [row, {"customer": "north"}]:
            expected = oracle.probabilities(asked)
            assert model.predict_proba_one(asked) == pytest.approx(expected, abs=1e-4)
        model.learn_one(row, label)
        oracle.learn(row, label)
    assert not model._state.is_wary


def test_a_row_is_counted_for_all_and_for_its_tenant():
    model = learnt()
    assert_same_counts(model, counted(EXAMPLES))
    at_once = NaiveBayes(FEATURES, tenant="customer")
    at_once.learn_many(*zip(*EXAMPLES, strict=True))
    assert_same_counts(at_once, model)
    assert tenants_in(model._state.stored()) == ["7", "North", "north", "südwest"]
    assert tenants_in(learnt(tenant=None)._state.stored()) == []


def test_a_new_tenant_and_a_row_with_none_get_the_shared_answer():
    model = learnt()
    answers = [model.predict_proba_many(as_tenant(ROWS, each)) for each in (None, "new", "north")]
    assert answers[0] == answers[1] != answers[2]
    nobodys = [(row | {"customer": None}, label, weight) for row, label, weight in EXAMPLES]
    assert_same_answers(learnt(nobodys), learnt(nobodys, tenant=None), ROWS, within=0)


def test_a_tenant_that_disagrees_with_all_the_others_gets_its_own_answers():
    model, shared = NaiveBayes(tenant="customer"), NaiveBayes({"customer": "ignore"})
    for each in model, shared:
        each.learn_many(*with_a_contrarian(10_000))
    rows, labels = tickets(1000, seed=1)
    swapped = [f"queue{3 - int(label[-1])}" for label in labels]
    usual = accuracy(shared, rows, labels)
    assert accuracy(shared, as_tenant(rows, 0), swapped) < 0.2
    assert accuracy(model, as_tenant(rows, 0), swapped) > usual - 0.15
    assert accuracy(model, as_tenant(rows, 1), labels) > usual - 0.03
    assert accuracy(model, as_tenant(rows, "new"), labels) > usual - 0.05


def test_rows_that_are_sorted_by_tenant_are_learnt_as_well_as_mixed_ones():
    rows, labels = tickets(3000)
    rows = shared_out(rows, "abc")
    labels = [row["customer"] + label for row, label in zip(rows, labels, strict=True)]
    order, held_out = sorted(range(2000), key=lambda n: labels[n][0]), (rows[2000:], labels[2000:])
    models = NaiveBayes(tenant="customer"), NaiveBayes(tenant="customer")
    for model, places in zip(models, (range(2000), order), strict=True):
        model.learn_many([rows[n] for n in places], [labels[n] for n in places])
    assert accuracy(models[1], *held_out) > accuracy(models[0], *held_out) - 0.03 > 0.6


@pytest.mark.parametrize(
    "value",
    [7, -120, 0, -0.0, 7.0, 2**53 + 1, 1e20, 0.5, "007", True, "Ünï 7", "x" * 1000, np.int8(3)],
    ids=lambda value: repr(value)[:12],
)
def test_a_tenant_goes_by_its_text_on_every_path(value):
    model = NaiveBayes({"*": "ignore", "text": "text"}, tenant="org.id")
    for row in {"org.id": value}, {"org.id": value}, {"org": {"id": value}}:
        model.learn_one(row | {"text": "hello"}, "a")
    text = tenant_of({"id": value}, "id")
    assert tenants_in(model._state.stored()) == [text]
    assert cells(model)["tokens"][(text, "text"), "hello", "a"] == 3


def test_long_decimal_ids_and_a_column_named_by_a_number_are_tenants():
    model = NaiveBayes(tenant="0")
    model.learn_many([{0: Decimal(10**19 + n), 1: "hello"} for n in (1, 2)], ["a", "b"])
    assert tenants_in(model._state.stored()) == [str(10**19 + 1), str(10**19 + 2)]


@pytest.mark.parametrize("value", [["a"], {"a": 1}, "x" * 1001])
def test_a_row_whose_tenant_is_not_one_value_is_refused(value):
    with pytest.raises(InputError, match='the tenant in "customer"'):
        learnt(EXAMPLES[:5]).learn_one({"customer": value}, "a")


def test_tenants_whose_names_run_into_their_fields_stay_apart():
    examples = [({"customer": "a", "bc": "x"}, "p"), ({"customer": "ab", "c": "x"}, "q")]
    examples += [({"abc": "x", "acustomer": "x"}, "r"), ({"customer": "a", "": "x"}, "r")]
    assert_same_counts(learnt(examples), counted(examples))


def test_a_row_too_large_for_the_usual_workspace_is_counted_and_explained():
    wide = {f"{n:x}": n for n in range(3000)} | {"text": "!?" * 9000, "customer": 2**52}
    examples = [(wide, "a"), (wide | {"text": "?"}, "b")]
    model = learnt(examples)
    assert_same_counts(model, counted(examples))
    assert model.explain_one(wide)["label"] == "a"


@pytest.mark.parametrize("settings", [{}, {"half_life": 40}, {"max_keys": 200}])
def test_a_reload_and_a_pickle_go_on_alike(settings, tmp_path):
    model = learnt(EXAMPLES[:150], **settings)
    resumed = pickle.loads(pickle.dumps(reloaded(model, tmp_path)))
    assert resumed.tenant == resumed.clone().tenant == "customer"
    for example in EXAMPLES[150:153]:
        model.learn_one(*example)
        resumed.learn_one(*example)
    assert_same_answers(resumed, model, ROWS, within=1e-5)


def test_a_file_with_own_fields_but_no_tenant_field_is_refused():
    stored = learnt()._state.stored()
    settings = learnt([], tenant=None)._state.settings
    with pytest.raises(ModelFormatError, match="a field has no tenant"):
        holding(stored.with_header(settings=settings))


def test_merging_unlearning_and_taking_back_keep_the_own_counts_exact():
    model = learnt(EXAMPLES[:80])
    model.merge(learnt(EXAMPLES[80:]))
    assert_same_counts(model, counted(EXAMPLES))
    model.unlearn_many(*zip(*EXAMPLES[150:], strict=True))
    take_back(model._state, model._examples(*zip(*EXAMPLES[100:150], strict=True), None))
    assert_same_counts(model, counted(EXAMPLES[:100]), rounding=0.05)
    row, label, weight = EXAMPLES[0]
    with pytest.raises(InputError, match="was not learnt"):
        model.unlearn_one(row | {"customer": "another"}, label, weight)
    with pytest.raises(SettingsError, match="tenant is 'customer', not unset"):
        model.merge(learnt(tenant=None))


def test_retuning_gives_the_answers_of_a_model_that_learnt_only_the_rest():
    rows, labels = with_a_contrarian(600)
    model, clean = NaiveBayes(tenant="customer"), NaiveBayes(tenant="customer")
    model.learn_many(rows + rows[:200], labels + labels[200:400])
    model.unlearn_many(rows[:200], labels[200:400])
    model.retune(rows, labels)
    clean.learn_many(rows, labels)
    assert_same_answers(model, clean, with_a_contrarian(50, seed=1)[0], within=1e-4)


@pytest.mark.parametrize("size", [20, 200])
def test_an_explanation_adds_up_whether_or_not_the_model_is_wary(size):
    model = learnt(EXAMPLES[:size])
    assert model._state.is_wary == (size == 20)
    for row in [*ROWS, {"customer": "north"}, {"customer": "north", "body": "freee"}]:
        why, answer = model.explain_one(row), model.predict_proba_one(row)
        expected = math.log(answer[why["label"]] / answer[why["against"]])
        assert why["log_odds"] == pytest.approx(expected, abs=1e-6)
    (feature,) = model.explain_one({"customer": "südwest"})["features"]
    assert (feature["field"], feature["token"]) == ("customer", "südwest")


def test_what_describes_a_model_shows_only_the_shared_counts():
    model, plain = learnt(), learnt(features=FEATURES | {"customer": "ignore"}, tenant=None)
    assert model.top_features() == plain.top_features()
    assert learnt_fields(model._state) == learnt_fields(plain._state)
    found = [search(each._state, "free", each._state.order, 20) for each in (model, plain)]
    assert found[0] == found[1]
    own, other = (describe(each._state.stored(), 5) for each in (model, plain))
    assert (own.tokens, own.numbers, own.tenants) == (other.tokens, other.numbers, 4)


def test_all_tenants_share_the_one_cap():
    model = NaiveBayes(tenant="customer", max_keys=2000)
    rows, labels = tickets(4000)
    model.learn_many([row | {"customer": n} for n, row in enumerate(rows)], labels)
    dump = model._state.stored().dump
    assert max(len(dump.values.groups), len(dump.fields.groups)) <= 2000
    assert accuracy(model, *tickets(500, seed=1)) > 0.6


def test_scikit_learn_passes_the_tenant_field_on():
    rows, labels = with_a_contrarian(300)
    frame = pd.DataFrame(rows).astype({"customer": "category"})
    fitted = clone(NaiveBayesClassifier(tenant="customer")).fit(frame, labels)
    assert tenants_in(fitted.model_._state.stored()) == list("0123456789")
    with pytest.raises(InputError, match=r"no tenant column 'custmer'. Did you mean 'customer'"):
        NaiveBayesClassifier(tenant="custmer").fit(frame, labels)


SECRETIVE = [
    ({"customer": "initech", "body": "free xyzzy", "plugh": n, "size": 2 + n}, label, 1)
    for n, label in enumerate(["ham", "tps", "spam", "tps", "ham", "ham"])
]


def test_a_forgotten_tenant_leaves_no_count_name_word_or_weight_of_its_own():
    examples = [(row, label, 1) for row, label, _ in EXAMPLES]
    before = learnt(examples[:100] + SECRETIVE + examples[100:])._state.stored()
    stored = without_tenant(before, "initech")
    assert_same_counts(holding(stored), counted(examples))
    assert stored.header.examples == len(examples)
    words = b"initech", b"xyzzy", b"plugh", b'"tps"'
    assert not any(word in container.encode(stored) for word in words)
    weights = [np.count_nonzero(each.weights["slot"] >= TENANT_SLOTS) for each in (before, stored)]
    assert weights == [5, 4]


def test_tenants_are_forgotten_by_their_text_down_to_the_last():
    examples = without(EXAMPLES, None)
    stored = learnt(examples)._state.stored()
    for tenant in TENANTS[:-1]:
        stored, examples = without_tenant(stored, str(tenant)), without(examples, tenant)
        assert_same_counts(stored, counted(examples), rounding=0.05)
    assert (stored.header.examples, stored.header.classes) == (0, [])
    assert holding(stored).predict_one({"body": "free"}) is None


def test_a_tenant_whose_counts_fade_is_forgotten_exactly():
    dated = [(*example, 1_700_000_000 + 3600 * n) for n, example in enumerate(EXAMPLES)]
    models = [NaiveBayes(FEATURES, half_life="2d", tenant="customer") for _ in range(2)]
    gone = next(each for each in TENANTS if each != EXAMPLES[-1][0]["customer"])
    for model, own in zip(models, (dated, without(dated, gone)), strict=True):
        rows, labels, weights, times = zip(*own, strict=True)
        model.learn_many(rows, labels, weights, t=times)
    stored = without_tenant(models[0]._state.stored(), gone)
    assert_same_counts(stored, models[1], tolerance=1e-9)


def test_after_eviction_a_forgotten_tenant_still_leaves_a_sound_model():
    stored = without_tenant(learnt(max_keys=300)._state.stored(), "north")
    model = holding(stored)
    assert model.class_counts == learnt(without(EXAMPLES, "north")).class_counts
    assert "north" not in tenants_in(stored)
    assert all(sum(each.values()) == pytest.approx(1) for each in model.predict_proba_many(ROWS))


def test_an_unknown_tenant_is_refused_with_the_names_near_it():
    with pytest.raises(SettingsError, match=r"no tenant 'sudwest'. Did you mean 'südwest'"):
        without_tenant(learnt()._state.stored(), "sudwest")
    with pytest.raises(SettingsError, match="begun without --tenant"):
        without_tenant(learnt(tenant=None)._state.stored(), "north")


def test_a_class_or_a_field_is_forgotten_by_every_tenant():
    stored = learnt(crosses=[("user.age", "colour")])._state.stored()
    stored, _ = without_field(without_class(stored, "spam"), "user")
    rest = [(row | {"user": None}, label, w) for row, label, w in EXAMPLES if label != "spam"]
    assert_same_counts(holding(stored), counted(rest))


def test_a_bare_count_is_forgotten_by_every_tenant():
    rows = shared_out([{"a": 1, "b": n % 2} for n in range(20)])
    models = [
        learnt([(row | gone, n % 3) for n, row in enumerate(rows)], features={"*": "counts"})
        for gone in ({}, {"b": None})
    ]
    assert_same_counts(without_field(models[0]._state.stored(), "b")[0], models[1])


def test_altering_other_fields_keeps_the_answers_or_restarts_them_for_every_tenant():
    model = learnt()
    renamed, _ = altered(model._state.stored(), Alteration(renames={"body": "message"}))
    assert_same_answers(holding(renamed), model, ROWS)
    stored, lost = altered(model._state.stored(), Alteration({"c*": "text"}))
    assert lost == ["colour", "constant"]
    rest = [(row | dict.fromkeys(lost), label, weight) for row, label, weight in EXAMPLES]
    assert_same_counts(stored, counted(rest))


@pytest.mark.parametrize(
    "change",
    [
        lambda stored: without_field(stored, "customer"),
        lambda stored: altered(stored, Alteration({"customer": "category"})),
        lambda stored: altered(stored, Alteration(renames={"customer": "client"})),
        lambda stored: altered(stored, Alteration(renames={"zip": "customer"})),
    ],
)
def test_the_tenant_field_cannot_be_changed_as_a_feature(change):
    with pytest.raises(SettingsError, match="tenant field"):
        change(learnt()._state.stored())
