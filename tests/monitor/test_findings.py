"""Green means that nothing is known to be wrong."""

import time
from pathlib import Path

import numpy as np
import pytest

from streamnb.log import Assignment
from streamnb.model.decisions import Rule
from streamnb.monitor.findings import of_history, workers
from streamnb.monitor.findings.quality import recoveries
from streamnb.pipeline.metrics.refusals import excerpt
from streamnb.records.predictions import Answering
from tests.support.command import call
from tests.support.late_labels import LateLabels, event, label
from tests.support.monitoring import history_of, monitoring
from tests.support.simulated import Simulation
from tests.support.streams import examples
from tests.support.waiting import wait_for

DAY = 86_400


def titles(bench):
    return [finding.title for finding in of_history(history_of(bench), (), time.time())]


def test_two_small_classes_that_swap_for_good_stay_named():
    stream = Simulation(shares=[0.45, 0.45, 0.05, 0.05])
    stream.learn(40_000, 0.9, batch=500)
    assert stream.findings() == {}
    stream.learn(2000, 0.9, batch=500, swapped=(2, 3))
    for _ in range(10):
        stream.learn(4000, 0.9, batch=500, seconds=3600, swapped=(2, 3))
        found = stream.findings()
        assert "Accuracy fell" in found
        assert {("recall_fell", "c2"), ("recall_fell", "c3")} <= {
            t for f in found.values() for t in f.tags
        }
        assert recoveries(stream.history, stream.names, stream.now) == []


def test_a_class_too_rare_to_move_accuracy_is_watched_by_its_recall():
    stream = Simulation(shares=[0.99, 0.005, 0.005])
    stream.learn(20_000, 0.99, batch=500)
    stream.learn(6000, 0.99, batch=500, swapped=(1, 2))
    assert list(stream.findings()) in (
        ["Recall of “c1” and “c2” fell"],
        ["Recall of “c2” and “c1” fell"],
    )
    stream.learn(100_000, 0.99, batch=5000)
    assert stream.findings() == {}


def test_a_second_fall_after_three_days_is_a_new_alert():
    stream = Simulation()
    stream.learn(5000, 0.95)
    stream.learn(7200, 0.78, seconds=3600)
    assert "Accuracy fell" in stream.findings()
    began = stream.now
    stream.learn(500, 0.42)
    finding = stream.findings()["Accuracy fell"]
    assert (finding.time, stream.history.totals.count("drift.error")) == (began, 2)
    assert "after an earlier fall from 95%" in finding.detail


def test_a_fall_on_a_slow_stream_is_dated_when_it_began():
    stream = Simulation()
    stream.learn(2000, 0.9, batch=2, seconds=60)
    began = stream.now
    while "Accuracy fell" not in stream.findings():
        stream.learn(10, 0.7, batch=2, seconds=60)
    assert abs(stream.findings()["Accuracy fell"].time - began) < (stream.now - began) / 4
    assert stream.now - began > 1800


def test_direct_examples_that_fall_beside_late_labels_are_seen():
    stream = Simulation()
    for accuracy in 0.9, 0.11:
        stream.learn(1000, 0.9, service="joiner")
        stream.learn(1000, accuracy)
    assert stream.findings()["Accuracy fell"].detail.endswith("in the learner's own tests.")
    assert stream.history.drifting(stream.now) == {"error"}


@pytest.mark.parametrize(
    ("factor", "rule", "expected"),
    [
        (1, Rule({"c1": 0.03}), []),
        (1, None, ["Hardly any “c1” is found"]),
        (0.1, Rule({"c1": 0.003}), ["The probabilities of “c1” are far off"]),
    ],
)
def test_a_rare_class_is_judged_by_its_own_figures_and_not_by_accuracy(factor, rule, expected):
    stream = Simulation()
    risks = stream.chance.beta(0.5, 20, 20_000)
    truths = (stream.chance.random(20_000) < risks).astype(int)
    stream.judge(np.column_stack([1 - factor * risks, factor * risks]), truths, rule, "joiner")
    assert list(stream.findings()) == expected


def test_a_model_worse_than_the_baseline_stays_so_while_no_label_comes():
    stream = Simulation(shares=[0.8, 0.2])
    stream.learn(1000, 0.6)
    stream.now += 2 * DAY
    assert "Accuracy is below the baseline" in stream.findings()


def test_a_busy_scorer_does_not_hide_a_learner_that_refuses_everything():
    stream = Simulation()
    for _ in range(30):
        stream.report("scorer", used=200)
        stream.report("learner", refused={"no_label": 2})
    for silence in 0, DAY:
        stream.now += silence
        assert stream.findings()["100% of the learner's records refused"].level == "bad"
    stream.report("learner", used=500)
    assert stream.findings() == {}


def test_a_scorer_that_abstains_on_everything_is_named(local_bench):
    local_bench.learn(examples(100))
    local_bench.score(examples(50, seed=1), answering=Answering(Rule({}, 1.0)))
    assert titles(local_bench) == ["The scorer abstains on 100% of events"]


def test_a_member_that_does_no_work_is_stuck(local_bench, monkeypatch):
    monkeypatch.setattr(workers, "STUCK_SECONDS", 0)
    stream = local_bench.stream
    local_bench.learn(examples(100))
    member = local_bench.log.join(stream.group("learner"), [stream.topic("examples")])
    wait_for(lambda: isinstance(member.poll(0.1), Assignment))
    local_bench.send("examples", examples(3))
    with monitoring(stream) as monitor:
        wait_for(lambda: "Learner stuck, 3 behind" in monitor.verdicts())
        assert monitor.series("finding")["service_stuck", "learner"] == 1


def test_predictions_that_wait_are_told_from_those_that_expired(local_bench, tmp_path):
    late = LateLabels(local_bench, tmp_path / "state")
    late.score([event(n) for n in range(100)])
    late.join([label(n, "a") for n in range(60)])
    late.score([event(n, day=30) for n in range(100, 105)])
    late.join()
    with monitoring(local_bench.stream) as monitor:
        wait_for(lambda: monitor.series("expired_predictions_total") == {(): 40})
        assert monitor.series("waiting_predictions") == {(): 5}
        assert (
            "With no model yet, 105 events got no label"
            in monitor.state()["findings"][-1]["detail"]
        )


def test_a_whole_batch_of_bad_records_is_listed_and_a_rare_kind_outlasts_a_flood(local_bench):
    wide = {f"a_rather_long_name_{n}": n for n in range(300)}
    wide = dict([*list(wide.items())[:150], ("Label", "a"), *list(wide.items())[150:]])
    local_bench.learn(
        [wide, '{"label": "a"}'.encode("utf-16"), *(b"junk %d" % n for n in range(10))]
    )
    letters = history_of(local_bench).notes.letters
    assert [letter.offset for letter in letters] == list(range(12))
    assert ", Label, " in letters[0].reason
    assert "and 290 other fields" in letters[0].reason
    assert "bytes left out" in letters[0].value
    assert letters[1].value.startswith(r'\xff\xfe{\x00"\x00l\x00')
    local_bench.learn([{"label": []}, *[b"junk"] * 500])
    kinds = [letter.kind for letter in history_of(local_bench).notes.letters]
    assert kinds == ["no_label", "bad_label", *["undecodable"] * 20]


def test_an_excerpt_shows_the_wrong_byte_and_cuts_no_character():
    shown = excerpt("é".encode() * 1001 + b"\xff" + "€".encode() * 1000 + b"x")
    assert (shown.count("\\x"), shown.count("bytes left out")) == (1, 2)


def test_the_lag_of_a_stopped_learner_outlasts_restarts(local_bench):
    where = "--broker", local_bench.stream.broker, "--name", local_bench.stream.name
    local_bench.learn(examples(10))
    call("monitor", "--until-idle", "--port", 0, *where)
    local_bench.send("examples", examples(7))
    with monitoring(local_bench.stream) as monitor:
        wait_for(lambda: 7 in monitor.state()["lag"].get("learner", ()))
    local_bench.learn()
    with monitoring(local_bench.stream) as monitor:
        assert 7 in monitor.state_with(learner_used=17)["lag"]["learner"]


def test_a_deleted_log_is_noticed_and_the_next_one_is_read(local_bench, open_bench, tmp_path):
    local_bench.learn(examples(10))
    with monitoring(local_bench.stream) as monitor:
        monitor.state_with(learner_used=10)
        for file in Path(tmp_path).glob("log.db*"):
            if file.is_file():
                file.unlink()
        wait_for(lambda: "has been deleted" in monitor.state()["findings"][0]["detail"])
        assert not monitor.is_healthy()
        assert monitor.series("broker_up") == {(): 0}
        open_bench(local_bench.stream.broker).learn(examples(3))
        monitor.state_with(learner_used=3)
        wait_for(lambda: (monitor.state()["model"] or {}).get("examples") == 3)
