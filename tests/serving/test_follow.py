"""`streamnb.follow`."""

import copy
import doctest
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import streamnb
from streamnb import NaiveBayes, SettingsError, StreamnbError
from streamnb.model.state import ModelState
from streamnb.pipeline.admin.export import export
from tests.support.streams import examples, in_background, labelled
from tests.support.waiting import wait_for

ROW = {"text": "w1 w25", "size": 0.4}


def follow(bench):
    return streamnb.follow(bench.stream.broker, bench.stream.name)


def learnt(model):
    return sum(model.class_counts.values())


def test_it_is_caught_up_at_once_and_reads_as_an_export_does(wide_bench):
    wide_bench.learn(examples(200), settings={"features": {"text": "text"}})
    export(wide_bench.log, wide_bench.stream, "live.snb")
    exported = NaiveBayes.load("live.snb")
    with follow(wide_bench) as model:
        assert (learnt(model), model.problem, model.features) == (200, None, {"text": "text"})
        assert model.predict_proba_one(ROW) == pytest.approx(exported.predict_proba_one(ROW))
        assert model.predict_many([ROW]) == [model.predict_one(ROW)] == exported.predict_many([ROW])
        assert model.explain_one(ROW)["label"] == model.predict_one(ROW)
        assert model.top_features(1) == exported.top_features(1)
        assert "200 examples" in model._repr_html_()
        assert f"version {model.version}" in repr(model)
        exported.merge(model)
        assert learnt(exported) == 400
    assert model.problem
    assert learnt(model) == 200


def test_threads_see_only_whole_deltas_while_it_is_kept_fresh(local_bench):
    def read():
        seen = 0
        while seen < 2000:
            assert sum(model.predict_proba_one(ROW).values()) == pytest.approx(1)
            now = learnt(model)
            assert now >= seen
            assert now % 100 == 0
            seen = now

    local_bench.learn(examples(100))
    with (
        follow(local_bench) as model,
        in_background(local_bench.learner(until_idle=False)),
        ThreadPoolExecutor(2) as pool,
    ):
        readers = [pool.submit(read) for _ in range(2)]
        for turn in range(2, 21):
            local_bench.send("examples", examples(100, seed=turn))
            wait_for(lambda turn=turn: learnt(model) == 100 * turn)
        for reader in readers:
            reader.result()


def test_no_reader_waits_while_a_delta_is_added(local_bench, monkeypatch):
    local_bench.learn(examples(100))
    add, has_begun, may_end = ModelState.add, threading.Event(), threading.Event()

    def slow_add(state, stored):
        if threading.current_thread() is not threading.main_thread():
            has_begun.set()
            may_end.wait()
        add(state, stored)

    with follow(local_bench) as model:
        monkeypatch.setattr(ModelState, "add", slow_add)
        local_bench.learn(examples(100))
        wait_for(has_begun.is_set)
        assert learnt(model) == 100
        may_end.set()
        wait_for(lambda: learnt(model) == 200)


def test_only_a_copy_can_be_changed(local_bench):
    local_bench.learn(examples(30))
    ((x, y),) = labelled(examples(1))
    with follow(local_bench) as model:
        for change in model.learn_one, model.unlearn_one:
            with pytest.raises(StreamnbError, match=r"copy\(\)"):
                change(x, y)
        with pytest.raises(StreamnbError, match=r"copy\(\)"):
            model.retune([x], [y])
        for own in model.copy(), copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
            own.learn_one(x, y)
            assert (type(own), learnt(own), learnt(model)) == (NaiveBayes, 31, 30)
        assert (type(model.clone()), learnt(model.clone())) == (NaiveBayes, 0)


def test_settings_come_from_arguments_then_variables_then_the_file(local_bench, monkeypatch):
    local_bench.learn(examples(30))
    stream = local_bench.stream
    Path("streamnb.toml").write_text(f'broker = "{stream.broker}"\nname = "other"\nlabel = "y"\n')
    monkeypatch.setenv("STREAMNB_NAME", stream.name)
    for settings, count in (
        ({}, 30),
        ({"name": "other"}, 0),
        ({"name": "other", "model_topic": stream.topic("model")}, 30),
    ):
        with streamnb.follow(**settings) as model:
            assert learnt(model) == count


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tls_cas": "ca.pem"}, "Did you mean tls_ca"),
        ({"client": "other"}, "kafka-python"),
        ({"broker": "nowhere"}, "nowhere"),
    ],
)
def test_a_wrong_setting_is_refused_at_once(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        streamnb.follow(**settings)


def test_a_forked_process_is_not_given_a_model_that_would_go_stale(local_bench, monkeypatch):
    with follow(local_bench) as model, monkeypatch.context() as forked:
        forked.setattr(os, "getpid", lambda: 0)
        with pytest.raises(StreamnbError, match="in each worker process"):
            model.predict_one(ROW)


def test_the_docstrings_example_holds():
    (example,) = doctest.DocTestFinder().find(streamnb.follow, globs={})
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 2)
