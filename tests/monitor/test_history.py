"""A long history stays small and right, and what earlier releases stored still opens."""

import pickle
from pathlib import Path

import msgspec
import pytest

from streamnb.errors import InputError, SettingsError
from streamnb.monitor import checkpoint
from streamnb.monitor.history import History
from streamnb.monitor.quality_view import QualityView
from streamnb.pipeline.join.answers import judge_answers
from streamnb.pipeline.join.pending import read_pending
from streamnb.pipeline.metrics.reports import read_report
from tests.support.monitoring import reports
from tests.support.simulated import Simulation

SAMPLES = Path(__file__).parents[1] / "samples"
DAY, START = 86_400, 1_700_006_400  # A midnight.


@pytest.mark.slow
def test_a_third_month_takes_no_more_memory_than_the_second(local_bench):
    rows = [{"text": f"w{n % 77}", "label": n % 77} for n in range(154)]
    local_bench.learn([*rows, b"junk"])
    local_bench.score(rows)
    history, sizes, pair = History(), {}, reports(local_bench)
    for time in range(START, START + 93 * DAY, 3600):
        for report in pair:
            history.add(msgspec.structs.replace(report, time=time), time)
        if (day := (time - START) / DAY) in (62, 92):
            whole = history.timeline, history.classes, msgspec.msgpack.encode(history.notes)
            sizes[day] = len(pickle.dumps(whole))
    assert sizes[92] < 1.01 * sizes[62] < 25_000_000
    assert history.totals.count("learner.used") == 93 * 24 * 154
    now = START + 93 * DAY
    assert history.timeline.change("31d", now).count("learner.used") == 31 * 24 * 154
    assert history.timeline.change("24h", now).count("learner.used") == 24 * 154
    steps = history.timeline.steps("31d", now)
    assert [step.change.count("learner.used") for step in steps] == [12 * 154] * 62 + [0]


def from_stored_reports(sample="metrics-v1.jsonl"):
    history = History()
    for line in (SAMPLES / sample).read_bytes().splitlines():
        history.add(report := read_report(line), now=report.time)
    return history


def from_stored_checkpoint():
    return checkpoint.decode((SAMPLES / "history-v1.bin").read_bytes(), ["metrics", "model"])


@pytest.mark.parametrize("stored", [from_stored_reports, from_stored_checkpoint])
def test_stored_samples_open(stored):
    history = stored()
    counts = [history.totals.count(f"{own}.used") for own in ("learner", "scorer", "joiner")]
    assert counts == [4, 2, 2]
    assert history.totals.refused()["learner", "undecodable"] == 1
    assert [(own.id, own.label) for own in history.notes.predictions] == [("1", "a"), ("2", "b")]
    assert QualityView(history.totals, "served", history.classes.names).accuracy == 0.5


@pytest.mark.parametrize("sample", ["history-v1-fall.bin", "history-v2.bin"])
def test_a_stored_fall_still_holds(sample):
    history = checkpoint.decode((SAMPLES / sample).read_bytes(), ["metrics", "model"])
    assert history.drifting(2e9) == {"error"}
    assert min(history.classes.sizes[name] for name in "abc") > 100
    again = checkpoint.decode(checkpoint.encode(history, []), [])
    assert again.notes == history.notes


def test_stored_scores_and_fields_open_from_reports_and_from_a_checkpoint():
    saved = checkpoint.decode((SAMPLES / "history-v2.bin").read_bytes(), ["metrics", "model"])
    read = from_stored_reports("metrics-v1-scores.jsonl")
    now = saved.timeline.began + 60
    one, other = (QualityView.of_period(own, "test_then_train", "3h", now) for own in (saved, read))
    assert one.ranked == one.rows == 499
    assert one.figures() == other.figures()
    for notes in saved.notes, read.notes:
        assert {name: own.type_name for name, own in notes.inputs.fields.items()} == {
            "text": "text",
            "size": "number",
        }
        assert (notes.setup.thresholds, notes.letters[0].kind) == ({"a": 0.2}, "undecodable")


@pytest.mark.parametrize(("age", "steps"), [(30, 16), (600, 41), (26 * 3600, 30), (20 * DAY, 41)])
def test_31_days_of_a_young_stream_are_shown_in_shorter_steps(age, steps):
    stream = Simulation(now=START)
    stream.learn(1000, 0.9, batch=10, seconds=age / 100)
    shown = stream.history.timeline.chart_steps("31d", START + age)
    assert len(shown) == steps
    assert sum(step.change.count("learner.used") for step in shown) == 1000


def test_a_stored_answer_is_judged():
    answer = read_pending((SAMPLES / "pending-answer-v1.json").read_bytes()).answer
    judged = judge_answers([answer, answer, answer[:9], b""], ["a", "b", "a", "a"])
    assert (judged.rows, judged.right, judged.errors) == (2, 1, bytes([0b0100_0000]))


def test_a_later_format_asks_for_an_upgrade_and_a_damaged_report_is_refused():
    with pytest.raises(SettingsError, match="Upgrade"):
        read_report(b'{"format":"report/2"}')
    with pytest.raises(SettingsError, match="Upgrade"):
        checkpoint.decode(b"history/3\n", [])
    line = (SAMPLES / "metrics-v1.jsonl").read_bytes().splitlines()[0]
    with pytest.raises(InputError, match="not listed"):
        read_report(line.replace(b'"classes":["a","b"]', b'"classes":[]'))
