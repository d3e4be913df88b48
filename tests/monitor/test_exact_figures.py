"""The page's figures equal a count from the other topics, through kills and restarts."""

import json
import math
from collections import Counter
from contextlib import ExitStack

import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from streamnb import NaiveBayes
from streamnb.model.decisions import Rule
from streamnb.records.predictions import Answering
from tests.support.broker import free_ports
from tests.support.command import call, running
from tests.support.late_labels import LateLabels, event, label
from tests.support.monitoring import Client, history_of, monitoring, reports
from tests.support.streams import examples, in_background, labelled
from tests.support.waiting import wait_for


def confusion_of(quality):
    names = [own["name"] for own in quality["classes"]]
    rows = zip(names, quality["confusion"], strict=True)
    return {(a, b): n for a, row in rows for b, n in zip(names, row, strict=True) if n}


def assert_judges(quality, served, truths):
    """`served` are lines of the predictions topic, and `truths` are labels by id."""
    pairs = [(truths[line["id"]], line) for line in served if line["id"] in truths]
    answered = Counter((truth, line["label"]) for truth, line in pairs if line["label"])
    right = sum(count for (truth, chosen), count in answered.items() if truth == chosen)
    loss = sum(-math.log(max(line["probabilities"].get(t, 0), 1e-15)) for t, line in pairs)
    assert (quality["judged"], quality["abstained"]) == (len(pairs), len(pairs) - answered.total())
    assert confusion_of(quality) == answered
    assert quality["accuracy"] == right / answered.total()
    assert quality["baseline"] == max(Counter(t for t, _ in pairs).values()) / len(pairs)
    assert quality["log_loss"] == pytest.approx(loss / len(pairs), rel=1e-5)
    sure = sum(max(line["probabilities"].values()) for _, line in pairs)
    bins = quality["reliability"]
    for own in (own for own in quality["classes"] if own["examples"]):
        scores = [line["probabilities"].get(own["name"], 0) for _, line in pairs]
        given = [truth == own["name"] for truth, _ in pairs], scores
        assert own["roc_auc"] == pytest.approx(roc_auc_score(*given), abs=0.005)
        assert own["average_precision"] == pytest.approx(average_precision_score(*given), abs=0.005)
    assert sum(own["rows"] * own["confidence"] for own in bins) == pytest.approx(sure, rel=1e-5)


@pytest.mark.slow
def test_after_a_worker_and_the_monitor_are_killed_and_then_the_broker(
    own_kafka, open_bench, tmp_path
):
    bench, (port,) = open_bench(own_kafka.address), free_ports(1)
    rows, monitor = examples(3000), Client(port)
    events = [{"id": n, "text": row["text"], "size": row["size"]} for n, row in enumerate(rows)]
    truths = {n: row["label"] for n, row in enumerate(rows) if n % 3}
    where = "--broker", own_kafka.address, "--name", bench.stream.name

    with ExitStack() as stack:
        first = stack.enter_context(running("monitor", "--port", port, *where))
        scorer = stack.enter_context(running("score", "--await-labels", *where))
        bench.learn([*examples(200, seed=1), b"junk"])
        bench.send("events", [*events[:500], b"junk"])
        wait_for(monitor.is_healthy, timeout=120)
        monitor.state_with(scorer_used=500)
        bench.send("events", events[500:])
        scorer.kill()
        first.kill()
        first.wait()
        stack.enter_context(running("monitor", "--port", port, *where))
        bench.score(awaits_labels=True)
        LateLabels(bench, tmp_path).join([label(*pair) for pair in truths.items()])
        bench.learn()

        wait_for(monitor.is_healthy, timeout=120)
        state = monitor.state_with(learner_used=len(bench.records("examples")) - 1)
        served, totals = bench.lines("predictions"), state["totals"]
        assert totals["scorer.used"] == totals["joiner.awaited"] == len(served) == 3000
        assert totals["refused"] == len(bench.records("dead-letters")) == 2
        assert totals["joiner.labelled"] == len(truths)
        assert state["source"] == "served"
        assert_judges(state["quality"], served, truths)
        wait_for(lambda: monitor.series("predictions_total"))
        assert monitor.series("predicted_total") == Counter((line["label"],) for line in served)

        bench.log.close()
        own_kafka.kill()
        wait_for(lambda: monitor.ask("/healthz")[0] == 503, interval=0.2)
        assert monitor.ask("/readyz")[0] == 200
        assert monitor.verdicts() == ["Broker unreachable"]
        assert monitor.series("broker_up") == {(): 0}
        assert monitor.series("predictions_total") == {(): 3000}


def test_test_then_train_figures_are_those_of_the_library(local_bench):
    rows, model, expected = examples(400), NaiveBayes(), Counter()
    for x, y in labelled(rows):
        if (chosen := model.predict_one(x)) is not None:
            expected[y, chosen] += 1
        model.learn_one(x, y)
    for start in range(0, 400, 100):
        local_bench.learn(rows[start : start + 100])
    with monitoring(local_bench.stream) as monitor:
        assert confusion_of(monitor.state_with(learner_used=400)["quality"]) == expected


@pytest.mark.parametrize(
    "settings", [{"mode": "robust"}, {"mode": "textbook"}, {"mode": "robust", "half_life": 5000}]
)
def test_a_large_batch_is_sampled_fairly_and_counted_whole(local_bench, settings):
    rows = [{"text": f"w{n % 2}", "label": n % 2} for n in range(4000)]
    for _ in range(2):
        local_bench.learn(rows, settings=settings)
    young, grown = reports(local_bench)
    assert (young.used, young.judged.rows, grown.used, grown.judged.rows) == (4000, 3999, 4000, 250)
    assert sorted(grown.judged.classes) == ["0", "1"]
    assert local_bench.model().examples == 8000


def test_each_served_prediction_is_judged_once_by_its_first_label(local_bench, tmp_path):
    late, rows = LateLabels(local_bench, tmp_path / "state"), examples(60, seed=2)
    late.score([event("unscored")])
    local_bench.learn(examples(100))
    events = [event(n, text=row["text"]) for n, row in enumerate(rows)]
    late.score(events, answering=Answering(Rule({"a": 0.2}, 0.9)))
    truths = {n: row["label"] for n, row in enumerate(rows[:50])} | {0: "never seen"}
    late.join([label("unscored", "a"), *(label(*pair) for pair in truths.items())])
    late.lose_disk()
    late.join([label(1, "corrected"), label(2, None), label(2, "again")])
    late.score([event("next", day=30)])
    late.join(default_label="c")
    truths |= dict.fromkeys(range(50, 60), "c")
    with monitoring(local_bench.stream) as monitor:
        state = monitor.state_with(joiner_awaited=62, joiner_labelled=61)
    assert state["quality"]["abstained"]
    assert_judges(state["quality"], local_bench.lines("predictions"), truths)


def test_answers_cut_by_top_are_judged_but_not_ranked(local_bench, tmp_path):
    late = LateLabels(local_bench, tmp_path / "state")
    local_bench.learn(examples(100))
    late.score([event(n) for n in range(5)], answering=Answering(top=1))
    late.score([event(n) for n in range(5, 8)])
    late.join([label(n, "abc"[n % 3]) for n in range(8)])
    with monitoring(local_bench.stream) as monitor:
        quality = monitor.state_with(joiner_labelled=8)["quality"]
    assert (quality["judged"], quality["ranked"]) == (8, 3)


def test_the_history_outlives_the_reports_but_not_a_reset(local_bench):
    bench, where = local_bench, ("--broker", local_bench.stream.broker)
    where += "--name", bench.stream.name
    for _ in range(4):
        bench.learn(examples(50))
        call("monitor", "--until-idle", "--port", 0, *where)
        ((partition, span),) = bench.log.spans(bench.stream.topic("metrics")).items()
        bench.log.trim(partition, span.end)
    assert len(bench.records("monitor-state")) == 2
    bench.send(
        "metrics", [b"not a report"], key=bench.log.describe(f"{where[3]}.model").id.encode()
    )
    bench.learn(examples(50))
    with monitoring(bench.stream) as monitor:
        state = monitor.state_with(learner_used=250)
        assert (state["quality"]["judged"], state["has_gap"]) == (249, False)
        call("reset", "--yes", *where)
        wait_for(lambda: monitor.state()["totals"] == {} and not monitor.state()["model"])
        bench.learn()
        assert monitor.state_with(learner_used=250)["quality"]["judged"] == 249


def test_reports_that_expired_unread_are_owned_up_to(local_bench):
    local_bench.learn(examples(10))
    ((partition, span),) = local_bench.log.spans(local_bench.stream.topic("metrics")).items()
    local_bench.log.trim(partition, span.end)
    local_bench.learn(examples(20))
    with monitoring(local_bench.stream) as monitor:
        assert monitor.state_with(learner_used=20)["has_gap"]


def test_thousands_of_long_labels_keep_the_totals_and_bounded_series(local_bench):
    local_bench.learn([{"x": n, "label": f"c{n}"} for n in range(150)])
    local_bench.learn([{"x": n, "label": f"{n:01000}"} for n in range(1200)])
    assert len(history_of(local_bench).classes.names) == 101
    with monitoring(local_bench.stream) as monitor:
        assert monitor.state_with(learner_used=1350)["quality"]["judged"] == 1349
        assert len(wait_for(lambda: monitor.series("recall"))) <= 100


def test_an_idle_scorer_tells_of_each_new_model(local_bench):
    local_bench.learn(examples(10))
    with monitoring(local_bench.stream) as monitor, in_background(local_bench.scorer(False)):
        local_bench.learn(examples(10))
        wait_for(lambda: monitor.series("served_model_version") == {("0",): 2}, interval=0.2)
        local_bench.send("examples", examples(7))
        wait_for(lambda: "Learner stopped, 7 behind" in monitor.verdicts(), interval=0.2)
        assert json.loads(monitor.ask("/page/model")[1])["version"] == 2
