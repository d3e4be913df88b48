"""Real workers report on a stream, and the history finds what changed in it, and nothing else."""

import random
import time

import pytest

from streamnb.monitor import checkpoint
from streamnb.monitor.history import History
from tests.support.monitoring import history_of, monitoring, reports
from tests.support.streams import examples
from tests.support.waiting import wait_for

FLIPPED = {"a": "b", "b": "c", "c": "a"}


def flipped(rows):
    return [row | {"label": FLIPPED[row["label"]]} for row in rows]


def kinds(history):
    return [drift.kind for drift in history.notes.drifts]


@pytest.mark.parametrize("batch", [500, 5000], ids=["every row judged", "one in 16 judged"])
def test_flipped_labels_raise_the_alert_within_1000_examples(local_bench, batch):
    rows = examples(10_000)
    local_bench.learn(rows[:5000])
    stream = rows[5000:9000] + flipped(rows[9000:])
    assert kinds(history_of(local_bench)) == []
    for start in range(0, len(stream), batch):
        local_bench.learn(stream[start : start + batch])
    history = history_of(local_bench)
    (drift,) = history.notes.drifts
    assert 9000 < drift.examples <= 10_000
    assert drift.before > 0.8 > 0.5 > drift.after
    assert history.drifting(time.time()) == {"error"}


@pytest.mark.slow
def test_a_stable_stream_of_100000_raises_at_most_one(local_bench):
    rows, chance = examples(100_000), random.Random(0)
    while rows:
        size = chance.choice([100, 500, 3000, 6000])
        batch, rows = rows[:size], rows[size:]
        local_bench.score(batch)
        local_bench.learn(batch)
    history = history_of(local_bench)
    assert history.totals.count("learner.used") == history.totals.count("scorer.used") == 100_000
    assert len(kinds(history)) <= 1


def test_the_verdict_still_tells_of_a_fall_that_has_passed(local_bench):
    rows = examples(6000)
    for part in rows[:2000], flipped(rows[2000:2060]), rows[2100:2500], rows[2500:]:
        local_bench.learn(part)
    with monitoring(local_bench.stream) as monitor:
        wait_for(lambda: "Accuracy fell" in monitor.verdicts())
        assert monitor.state()["findings"][-1]["detail"].endswith("It has come back since.")
        assert monitor.series("drift_active")["error",] == 0
        assert monitor.series("drifts_total")["error",] == 1


def test_shifts_in_classes_and_confidence_need_no_labels(local_bench):
    local_bench.learn(examples(2000))
    local_bench.score(examples(2000, seed=1))
    local_bench.score([row for row in examples(3000, seed=2) if row["label"] == "a"])
    (shift, *_) = history_of(local_bench).notes.drifts
    assert (shift.kind, shift.subject) == ("classes", "a")
    assert shift.before < 0.4 < 0.8 < shift.after
    local_bench.score([{"text": "words never seen"}] * 600)
    history, later = history_of(local_bench), time.time() + 86_400
    assert kinds(history) == ["classes", "confidence"]
    assert history.drifting(later) == {"classes", "confidence"}
    local_bench.score(examples(1200, seed=3))
    assert history_of(local_bench).drifting(later) == set()


def test_a_monitor_that_restarts_finds_the_same_drift(local_bench):
    rows = examples(3000)
    stream = rows[:2400] + flipped(rows[2400:])
    for start in range(0, 3000, 150):
        local_bench.learn(stream[start : start + 150])
    history = History()
    for report in reports(local_bench):
        history.add(report, time.time())
        history = checkpoint.decode(checkpoint.encode(history, []), [])
    assert kinds(history) == ["error"]
    assert history.notes == history_of(local_bench).notes
