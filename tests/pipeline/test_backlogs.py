"""A backlog, which kernels read with no dicts, gives what a small batch would."""

import math
import random
import threading

import pytest

from streamnb.model import relay
from streamnb.model.decisions import Rule
from streamnb.pipeline import example_reader, intake, predictor
from streamnb.pipeline.intake import Intake
from streamnb.pipeline.predictor import ScorerOptions
from streamnb.pipeline.scorer import Scorer
from streamnb.records.decoding import decode_all
from streamnb.records.packing.json_lines import packed_values
from streamnb.records.predictions import Answering
from tests.cli.test_large_files import rows_of
from tests.pipeline.test_without_a_log import (
    STREAM,
    TOPIC,
    batch_of,
    empty_model,
    new_learner,
    written_to,
)
from tests.records.files.test_packing import json_line

ODD_VALUES = [
    None,
    b"",
    b"{}",
    b'{"text": "\xff"}',
    b'{"label": "ham"}\n{"label": "spam"}',
    b'{"label": "ham",\r\n "text": "two lines"}\n',
    b'[{"label": "ham"}, {"label": "spam"}]',
    b'{"label": "ham", "size": NaN}',
    {"label": None},
    {"label": 1.0, "id": 1.5},
    {"label": "ham", "w": 0},
    {"label": "ham", "w": -1},
    {"label": "ham", "id": {"a": 2**70}},
    {"label": "ham", "size": 1e300},
    {"label": "ham", "size": "5"},
    {"label": "ham", "text": {"nested": ["a", "b"]}},
    {"label": "ham", "text": "many words " * 200_000},
]


@pytest.fixture
def same_on_every_path(monkeypatch):
    def outcome(fewest_packed, cores, make, batch):
        monkeypatch.setattr(intake, "FEWEST_PACKED", fewest_packed)
        monkeypatch.setattr(predictor, "usable_cores", lambda: cores)
        return make().process(batch)

    def compared(made):
        refusals = {index: str(why) for index, why in made.refusals.items()}
        return made.messages, made.tally, refusals, made.details.predicted, made.details.samples

    def check(make, role, values):
        batch = batch_of(role, values)
        expected = outcome(math.inf, 1, make, batch)
        for cores in 1, 3:
            assert compared(outcome(1, cores, make, batch)) == compared(expected)
        return expected

    return check


def scorer_after(*learnt, **answering):
    live, options = empty_model(), ScorerOptions(answering=Answering(**answering))
    live.read(written_to("model", *learnt))
    return lambda: Scorer(options, STREAM, Intake(STREAM, "events"), live, TOPIC.max_message_bytes)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"settings": {"mode": "robust", "features": {"shop": "ignore"}}, "roles": {"weight": "w"}},
        {"settings": {"mode": "adaptive", "features": {"size": "category"}}},
        {"settings": {"tenant": "shop"}},
        {"roles": {"classes_field": "shop"}},
    ],
    ids=str,
)
def test_deltas_and_predictions_are_the_same(same_on_every_path, options):
    rows = list(rows_of(300))
    learnt = same_on_every_path(lambda: new_learner(**options), "examples", rows)
    assert learnt.tally.used == 300
    assert len(same_on_every_path(scorer_after(learnt), "events", rows).messages) == 300


@pytest.mark.parametrize(
    "answering", [{"top": 1}, {"keep": ("text",)}, {"explains": True}, {"rule": Rule({}, 0.9)}]
)
def test_every_form_of_answer_is_the_same(same_on_every_path, answering):
    rows = list(rows_of(100))
    scorer = scorer_after(new_learner().process(batch_of("examples", rows)), **answering)
    assert len(same_on_every_path(scorer, "events", rows).messages) == 100


def test_a_model_that_has_learnt_nothing_answers_the_same(same_on_every_path):
    assert len(same_on_every_path(scorer_after(), "events", list(rows_of(2))).messages) == 2


@pytest.mark.parametrize("odd", ODD_VALUES, ids=lambda odd: ascii(odd)[:40])
def test_an_odd_record_has_the_same_effect(same_on_every_path, odd):
    values = [*rows_of(50), odd, *rows_of(50, seed=1)]
    learnt = same_on_every_path(lambda: new_learner(roles={"weight": "w"}), "examples", values)
    assert learnt.tally.used >= 100
    assert len(same_on_every_path(scorer_after(learnt), "events", values).messages) >= 100


def test_values_are_packed_as_they_are_decoded_or_not_at_all():
    draw, packed = random.Random(0), 0
    for _ in range(1000):
        values = [json_line(draw, 0.02).encode(errors="surrogatepass") for _ in range(2)]
        if rows := packed_values(values):
            assert ascii(list(rows)) == ascii(decode_all(values))
            packed += 1
    assert 100 < packed < 1000


def test_ordinary_records_become_no_dicts(monkeypatch):
    for module, name in (
        (example_reader, "take_examples"),
        (predictor, "score"),
        (predictor, "predictions"),
    ):
        monkeypatch.delattr(module, name)
    rows = list(rows_of(intake.FEWEST_PACKED))
    scorer = scorer_after(new_learner().process(batch_of("examples", rows)))()
    assert scorer.process(batch_of("events", rows)).tally.used == len(rows)


def test_a_learner_with_a_backlog_learns_its_weights_on_another_thread(monkeypatch):
    threads, play = set(), relay._play
    monkeypatch.setattr(relay, "usable_cores", lambda: 2)
    monkeypatch.setattr(
        relay, "_play", lambda *given: threads.add(threading.get_ident()) or play(*given)
    )
    assert new_learner().process(batch_of("examples", rows_of(3000))).tally.used == 3000
    assert threads - {threading.get_ident()}
