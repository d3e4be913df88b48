"""Learning on two cores gives the very bytes that learning on one does."""

import pickle
import random

import numpy as np
import pytest

from streamnb.model import relay as relay_module
from streamnb.model import threads
from streamnb.model.format import container
from streamnb.model.input.labels import Labels
from streamnb.model.relay import Relay
from streamnb.model.settings import Settings
from streamnb.model.state import NO_TIMES, Examples, ModelState
from streamnb.pipeline.update import Update, learn_into_delta


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(relay_module, "usable_cores", lambda: 2)
    monkeypatch.setattr(relay_module, "FEWEST_ROWS", 50)


@pytest.fixture
def relayed(monkeypatch):
    """The size of each batch that went onto tapes."""
    sizes, count = [], ModelState.count_onto_tapes

    def noting(model, examples, tapes):
        sizes.append(len(examples.weights))
        count(model, examples, tapes)

    monkeypatch.setattr(ModelState, "count_onto_tapes", noting)
    return sizes


def random_row(draw, label, words):
    row = {
        "text": " ".join(f"w{draw.randrange(400) + label}" for _ in range(draw.randint(0, words))),
        "size": draw.gauss(label, 2),
        "shop": draw.choice("abc"[label % 3 :]),
        "rooms": draw.choice([0, "1-5", "6+"]),
        "tags": draw.choices(["new", "old", f"t{label}"], k=2),
        f"rare {draw.randrange(300)}": draw.choice([True, 1.5, "!"]),
    }
    return {name: value for name, value in row.items() if draw.random() < 0.9}


def batches(model, seed):
    """Classes keep coming, rows grow longer, and one batch is too small for a relay."""
    draw, clock = random.Random(seed), 1e9
    for number, size in enumerate([600, 1500, 20, 400, 1200]):
        labels = [draw.randrange(2 + number) for _ in range(size)]
        labels[300:400] = sorted(labels[300:400])
        rows = [random_row(draw, label, 3 + 10 * number) for label in labels]
        weights = np.array(draw.choices([1.0, 0.5, 3.0], k=size))
        times = clock + np.cumsum(draw.choices([1.0, -3.0, 50.0, 9e4], [900, 50, 50, 1], k=size))
        clock, times = times[-1], times if model.settings.uses_event_time else NO_TIMES
        yield Examples(model.checker.check(rows), Labels.checked(labels), weights, times)


SETTINGS = [{}, {"max_keys": 500}, {"half_life": 30}, {"half_life": "10m", "max_keys": 2000}]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("given", SETTINGS, ids=str)
def test_the_model_is_the_same(relayed, given, seed):
    one, two = (ModelState(Settings.for_new_model(**given)) for _ in range(2))
    relay = Relay()
    for examples in batches(one, seed):
        one.learn(examples)
        relay.learn_part(two, examples)
    relay.catch_up()
    assert relayed == [600, 1500, 400, 1200]
    assert container.encode(two.stored()) == container.encode(one.stored())


@pytest.mark.parametrize("given", SETTINGS, ids=str)
def test_a_learners_deltas_and_reports_are_the_same(relayed, given, monkeypatch):
    def deltas(cores):
        for module in relay_module, threads:
            monkeypatch.setattr(module, "usable_cores", lambda: cores)
        relay = Relay()
        model = ModelState(Settings.for_new_model(**given), evicts=False)
        for examples in batches(model, seed=0):
            delta, judged = learn_into_delta(model, Update(examples), 0.5, relay)
            yield container.encode(delta), pickle.dumps(judged)

    assert list(deltas(cores=2)) == list(deltas(cores=1))
    assert relayed == [600, 1500, 400, 1200]


@pytest.mark.parametrize(
    ("given", "text"),
    [
        ({"mode": "robust"}, "a"),
        ({"mode": "adaptive"}, "a"),
        ({"tenant": "shop"}, "a"),
        ({}, "word " * 40_000),
    ],
    ids=["robust", "adaptive", "tenants", "a long row"],
)
def test_what_no_tape_can_hold_is_learnt_on_one_core(relayed, given, text):
    model = ModelState(Settings.for_new_model(**given))
    rows = model.checker.check([{"text": text}, *[{"text": "b"}] * 99])
    Relay().learn_part(model, Examples(rows, Labels.checked([0, 1] * 50), np.ones(100)))
    assert (model.examples, relayed) == (100, [])
