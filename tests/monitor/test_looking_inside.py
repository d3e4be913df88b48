"""Searching the model, and the try box."""

import json
from urllib.parse import urlencode

import numpy as np
import pytest
from msgspec.structs import replace

from streamnb import NaiveBayes
from streamnb.analysis import search
from streamnb.errors import InputError
from streamnb.model.decisions import Rule
from streamnb.monitor.trial import trial
from streamnb.pipeline.metrics.reports import Setup
from streamnb.records.predictions import Answering, ModelStamp
from tests.support.monitoring import monitoring
from tests.support.streams import Bench, examples, labelled, of_tenants
from tests.support.waiting import wait_for


def model_of(**settings):
    model = NaiveBayes(**settings)
    model.learn_many(*map(list, zip(*labelled(examples(300)), strict=True)))
    return model


def tried(model, event, **setup):
    return trial(event.encode(), model._state, ModelStamp("", 1, 1), Setup(**setup), None)


@pytest.mark.parametrize("settings", [{}, {"mode": "textbook"}, {"half_life": 100}], ids=str)
def test_a_search_by_class_gives_the_top_features_in_blocks_of_any_size(settings, monkeypatch):
    monkeypatch.setattr(search, "_BLOCK_CELLS", 50)
    model = model_of(**settings)
    found = search.search(model._state, "", model._state.order[:1], 10)
    expected = model.top_features(n=10)["a"]
    assert [own.strength for own in found.matches] == pytest.approx(
        [own["strength"] for own in expected]
    )
    assert (found.matches[0].field, found.matches[0].value) == ("size", "low")


def test_a_search_by_word_counts_every_value_that_holds_it(monkeypatch):
    monkeypatch.setattr(search, "_BLOCK_BYTES", 7)
    model, rows = model_of(word_pairs=False)._state, examples(300)
    counts = {}
    for row in rows:
        for word in (word for word in set(row["text"].split()) if "w3" in word):
            counts[word, row["label"]] = counts.get((word, row["label"]), 0) + 1
    found = search.search(model, "Ｗ3", np.arange(3), 100)
    assert {(own.value, own.label): own.count for own in found.matches} == counts
    few = search.search(model, "w3", np.arange(3), 2)
    assert (few.matches[0].value, len(few.matches), few.all_matches) == ("w3", 2, len(counts))
    assert search.search(model, "3w", np.arange(3), 2) == ([], 0)


def test_each_of_151_classes_can_be_reached_and_the_largest_are_told_apart(local_bench):
    local_bench.learn([{"text": f"charge{n} fee", "label": f"c{n}"} for n in range(150)] * 2)
    local_bench.learn([{"text": "late and large", "label": "large"}] * 30)
    with monitoring(local_bench.stream) as monitor:
        state = wait_for(lambda: (own := monitor.state_with(learner_used=330))["model"] and own)
        classes = {own["name"]: own["examples"] for own in state["quality"]["classes"]}
        assert (len(classes), classes["large"], sum(classes.values())) == (101, 30, 329)
        cells = monitor.series("confusion_total")
        assert sum(n for (_, _, truth), n in cells.items() if truth == "large") == 30
        assert sum(cells.values()) == 329

        def searched(**query):
            return json.loads(monitor.ask(f"/page/search?{urlencode(query)}")[1])

        assert searched(**{"class": "c149"})["matches"][0]["value"].startswith("charge149")
        assert searched(**{"class": "C14"})["all_classes"] == 11
        assert searched(word="charge")["all_matches"] == 300
        assert searched(word="fee", **{"class": "none"})["matches"] == []


def test_the_try_box_takes_plain_text_and_names_what_it_ignored():
    model = model_of(features={"debug": "ignore"})
    answer = tried(model, "[w1] w2 zebra")
    assert dict(answer["probabilities"]) == model.predict_proba_one({"text": "[w1] w2 zebra"})
    assert "“w2” in text" in [own["what"] for own in answer["features"]]
    assert answer["ignored"] == [("text", "These words are new to the model: “zebra”.")]
    event = {"id": 1, "text": "zebra", "size": "large", "body": "w1", "debug": 1, "note": None}
    reasons = dict(tried(model, json.dumps(event))["ignored"])
    assert reasons.keys() == event.keys()
    assert reasons["size"] == "It was learnt as a number, but is text here."
    assert tried(model, '{"size": 2.5}')["features"][0]["what"] == "size is 2.5"
    with pytest.raises(InputError, match="not JSON"):
        tried(model, '{"text": ')


def test_the_try_box_tells_of_a_list_of_classes_and_of_a_new_tenant():
    model, roles = NaiveBayes(tenant="org"), {"classes_field": "queues"}
    for row in of_tenants(100, "noisy"):
        label = row.pop("label")
        model.learn_one(row, label)
    for org, notes in ("acme", 1), ("new", 2):
        event = {"text": "w1", "org": org}
        answer = tried(model, json.dumps(event | {"queues": ["b", "c", "d"]}), roles=roles)
        assert dict(answer["probabilities"]) == model.predict_proba_one(event, among=["b", "c"])
        assert answer["notes"][0] == "“queues” allows 2 of the 3 classes."
        assert (len(answer["notes"]), answer["ignored"]) == (notes, [])
    assert "the shared answer" in answer["notes"][1]


def test_the_try_box_answers_as_the_scorer_does(local_bench):
    def shouted(row):
        return row | {"text": row["text"].replace("v", "w")}

    local_bench.learn(examples(300))
    stream = replace(local_bench.stream, selections={"events": "after"})
    event = {"after": {"text": "v25 v26", "size": 0.5}}
    answering = Answering(Rule({"c": 1e-12}))
    Bench(stream, local_bench.log).score([event], answering=answering, preprocess=shouted)
    (served,) = local_bench.lines("predictions")
    for preprocess in None, shouted:
        with monitoring(local_bench.stream, preprocess=preprocess) as monitor:
            wait_for(lambda: monitor.state_with(scorer_used=1)["model"])
            answer = json.loads(monitor.ask("/page/try", json.dumps(event))[1])
        assert (dict(answer["probabilities"]) == served["probabilities"]) == bool(preprocess)
        assert ("Give the monitor --preprocess" in " ".join(answer["notes"])) != bool(preprocess)
    assert answer["label"] == served["label"] == "c" != answer["probabilities"][0][0]
