"""Files of format 1 must load, and mean the same, in every later release.

Never write the samples again. Each was made by `trained(EXAMPLES, **SETTINGS[name]).save(...)`,
and the delta by `with_removed` from the robust model, less its third example. The pickle is a dict
of the same models by name, made by release 0.1.0. The samples with weights learnt
`tickets(60, classes=3)`. In the renamed one, `text` then became `body` and `message`, and `amount`
became `total`. In the one with tenants, `north` and 7 took turns as the `customer`.
"""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from streamnb import NaiveBayes
from tests.model.examples import assert_same_answers, of_first_release, trained
from tests.support import oracle
from tests.support.counts import assert_same_counts
from tests.support.generated import tickets

SAMPLES = Path(__file__).parents[1] / "samples"

FEATURES = {"zip": "category", "bag": "counts", "id": "ignore"}
SETTINGS = {
    "robust": {"features": FEATURES, "mode": "robust", "origins": {"year": 2000.0}},
    "textbook": {"features": FEATURES, "mode": "textbook", "alpha": 0.5},
    "adaptive": {"features": FEATURES, "mode": "adaptive"},
    "half-life": {
        "features": FEATURES,
        "mode": "robust",
        "half_life": 2.0,
        "crosses": (("zip", "links"),),
    },
}
EXAMPLES = [
    ({"id": 1, "text": "Win a FREE prize!", "links": 3, "zip": 1011, "year": 2021}, "spam", 1),
    ({"id": 2, "text": "team lunch, café 🙂", "links": 0, "zip": "SW1", "year": 1998}, "ham", 2),
    ({"text": "免费 prize", "links": 4.5, "bag": {"offer": 2}, "year": 2024}, "spam", 0.5),
    ({"text": "Lunch", "links": -1, "tags": ["work", "work"], "user": {"new": False}}, "ham", 1),
    ({"text": "free lunch", "links": None, "user": {"new": True}, "year": 2003}, 7, 1),
    ({"text": "lunch prize", "links": 1, "bag": {"menu": 1}, "year": 2010}, "ham", 1),
]
ROW = {"text": "a free lunch 免", "links": 2.5, "zip": "SW1", "user": {"new": True}}
ANSWERS = {
    "robust": {7: 0.592879804504, "ham": 0.114173833248, "spam": 0.292946362248},
    "textbook": {7: 0.890469361044, "ham": 0.002691084142, "spam": 0.106839554813},
    "adaptive": {7: 0.49281983488, "ham": 0.223112928222, "spam": 0.284067236898},
    "half-life": {7: 0.662181592364, "ham": 0.175416834763, "spam": 0.162401572873},
}


def sample(mode):
    return NaiveBayes.load(SAMPLES / f"model-v1-{mode}.snb")


def test_a_sample_has_its_settings_and_counts(mode):
    model = sample(mode)
    assert repr(model) == repr(NaiveBayes(**SETTINGS[mode]))
    assert model.class_counts == {7: 1, "ham": 4, "spam": 1.5}
    expected = oracle.count(
        EXAMPLES, features=FEATURES, mode=mode, origins={"year": 2000}, tokenizer=1
    )
    assert_same_counts(model, expected)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_sample_gives_the_probabilities_that_it_gave(name):
    assert sample(name).predict_proba_one(ROW) == pytest.approx(ANSWERS[name], abs=1e-9)


@pytest.mark.parametrize("name", ["adaptive", "half-life"])
def test_a_sample_that_forgets_goes_on_where_it_stopped(name):
    model = sample(name)
    for example in EXAMPLES:
        model.learn_one(*example)
    assert_same_answers(model, of_first_release(EXAMPLES * 2, **SETTINGS[name]), [ROW])


def test_the_sample_of_a_delta_takes_its_removals_out():
    model = NaiveBayes.load(SAMPLES / "delta-v1-removed.snb")
    assert model._state.examples == 5
    assert_same_counts(model, of_first_release(EXAMPLES[:2] + EXAMPLES[3:], **SETTINGS["robust"]))


def test_a_sample_merges_with_what_this_release_learns(mode):
    model = sample(mode)
    model.merge(trained(EXAMPLES, **SETTINGS[mode]))
    assert model.class_counts == {7: 2, "ham": 8, "spam": 3}
    assert model._state.settings == sample(mode)._state.settings
    twice = sample(mode)
    twice.merge(of_first_release(EXAMPLES, **SETTINGS[mode]))
    assert_same_counts(twice, of_first_release(EXAMPLES * 2, **SETTINGS[mode]))


@pytest.mark.parametrize("name", SETTINGS)
def test_a_pickle_of_the_first_release_gives_the_probabilities_that_it_gave(name):
    model = pickle.loads((SAMPLES / "models-v1.pickle").read_bytes())[name]
    assert repr(model) == repr(NaiveBayes(**SETTINGS[name]))
    assert model.predict_proba_one(ROW) == pytest.approx(ANSWERS[name], abs=1e-9)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("weighted", [0.519367109, 0.2727969467, 0.2078359443]),
        ("adaptive-weighted", [0.4886985192, 0.2993594077, 0.2119420731]),
    ],
)
def test_a_sample_with_weights_gives_the_probabilities_that_it_gave(name, expected):
    model, row = (
        sample(name),
        {"text": "wörd9 wörd20 wörd99", "amount": 0.5, "age": 3, "plan": "pro"},
    )
    assert list(model.predict_proba_one(row).values()) == pytest.approx(expected, abs=1e-9)
    assert_same_counts(model, trained(zip(*tickets(60, classes=3), strict=True), mode="robust"))


@pytest.mark.parametrize(("text", "amount"), [("text", "total"), ("message", "amount")])
def test_the_renamed_sample_answers_as_the_weighted_one_by_any_name(text, amount):
    row = {text: "wörd9 wörd20 wörd99", amount: 0.5, "age": 3, "plan": "pro"}
    answer = list(sample("renamed").predict_proba_one(row).values())
    assert answer == pytest.approx([0.519367109, 0.2727969467, 0.2078359443], abs=1e-9)


@pytest.mark.parametrize(
    ("tenant", "expected"),
    [
        ("north", [0.4146946256, 0.3687700872, 0.2165352872]),
        (7, [0.5727182165, 0.1875944634, 0.2396873201]),
        ("new", [0.4286335289, 0.2874443671, 0.2839221041]),
    ],
)
def test_the_sample_with_tenants_gives_each_the_probabilities_that_it_gave(tenant, expected):
    row = {"text": "wörd9 wörd20 wörd99", "amount": 0.5, "age": 3, "plan": "pro"}
    answer = sample("tenants").predict_proba_one(row | {"customer": tenant})
    assert list(answer.values()) == pytest.approx(expected, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "needed"), [("renamed", b"renames"), ("tenants", b"tenant")])
def test_the_released_version_refuses_a_model_that_it_would_misread(released, name, needed):
    command = [*released, sys.executable, "-m", "streamnb", "inspect"]
    done = subprocess.run([*command, SAMPLES / f"model-v1-{name}.snb"], capture_output=True)
    assert done.returncode == 2
    assert b"needs " + needed in done.stderr
