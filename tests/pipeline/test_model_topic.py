import json
import shutil
from pathlib import Path

import pytest

from streamnb import ModelFormatError, SettingsError
from streamnb.log import Message, Partition
from streamnb.model.format import container
from streamnb.pipeline.model_topic.follower import Follower, Outdated
from streamnb.pipeline.stream import Stream
from tests.support.counts import assert_same_counts
from tests.support.streams import Bench, examples, in_background, plain_count
from tests.support.waiting import wait_for

SAMPLE = Path(__file__).parents[1] / "samples" / "stream-v1.db"


def learn_in_batches(bench, rows, size):
    learner = bench.learner(until_idle=False, min_snapshot_gap_bytes=0)
    with in_background(learner):
        for start in range(0, len(rows), size):
            bench.send("examples", rows[start : start + size])
            wait_for(lambda start=start: learner.tally.used >= min(start + size, len(rows)))


def follower_of(bench):
    topic = bench.stream.topic("model")
    follower = Follower(bench.log, topic, bench.stream.ensure_topic(bench.log, "model"))
    follower.catch_up()
    return follower


def copy_model_records(bench, records):
    bench.log.delete_topic(bench.stream.topic("model"))
    bench.stream.ensure_topic(bench.log, "model")
    bench.log.append([Message(bench.stream.topic("model"), r.value, r.key) for r in records])


@pytest.mark.slow
def test_snapshots_keep_the_topic_a_small_multiple_of_the_model(bench):
    rows = examples(3000)
    learn_in_batches(bench, rows[:1500], 50)
    learn_in_batches(bench, rows[1500:], 50)
    assert_same_counts(bench.model(), plain_count(rows))
    records = bench.records("model")
    assert json.loads(records[0].key)["kind"] == "snapshot"
    model_bytes = len(container.encode(bench.model().stored()))
    assert sum(len(record.value) for record in records) < 5 * model_bytes


@pytest.mark.slow
def test_a_model_past_one_record_goes_in_pieces(bench):
    rows = [{"code": f"value-{number}", "label": number % 2} for number in range(45_000)] * 3
    learn_in_batches(bench, rows, 15_000)
    pieces = [json.loads(record.key) for record in bench.records("model")]
    assert any(piece["kind"] == "snapshot" and piece["count"] > 2 for piece in pieces)
    assert_same_counts(bench.model(), plain_count(rows))


def test_a_follower_whose_records_were_deleted_rebuilds(local_bench, caplog):
    rows = examples(1000)
    local_bench.learn(rows[:10])
    follower = follower_of(local_bench)
    version = follower.stamp.version
    learn_in_batches(local_bench, rows[10:], 50)
    with pytest.raises(Outdated):
        follower.poll()
    assert follower.stamp.version == version
    follower.catch_up()
    assert "rebuilding" in caplog.text
    assert follower.stamp.version > version
    assert_same_counts(follower.model, plain_count(rows))


def test_a_repeated_delta_is_not_applied(local_bench):
    rows = examples(9)
    learn_in_batches(local_bench, rows[:6], 3)
    first, *rest = local_bench.records("model")
    copy_model_records(local_bench, [first, first, *rest, *rest, first])
    assert_same_counts(local_bench.model(), plain_count(rows[:6]))


@pytest.mark.parametrize(
    ("kept", "message"), [([0, 2], "delta 3 follows delta 1"), ([1, 2], "no whole snapshot")]
)
def test_a_missing_delta_is_refused(local_bench, kept, message):
    for seed in range(3):
        local_bench.learn(examples(3, seed))
    records = local_bench.records("model")
    copy_model_records(local_bench, [records[place] for place in kept])
    with pytest.raises(ModelFormatError, match=f"{message}.*streamnb reset"):
        local_bench.score()


def test_a_trimmed_away_shard_is_refused(bench):
    bench.learn(examples(3))
    partition = Partition(bench.stream.topic("model"), 0)
    bench.log.trim(partition, 1)
    with pytest.raises(ModelFormatError, match="no whole snapshot"):
        bench.learn()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda value: value[:-9], "damaged or cut off.*streamnb reset"),
        (lambda value: value[:8] + b"\x63" + value[9:], "has format 99.*Upgrade"),
    ],
)
def test_a_damaged_or_newer_delta_is_refused(local_bench, change, message):
    local_bench.learn(examples(3))
    (record,) = local_bench.records("model")
    record.value = change(record.value)
    copy_model_records(local_bench, [record])
    with pytest.raises(ModelFormatError, match=message):
        local_bench.score([{"size": 1}])
    assert local_bench.records("predictions") == []


def test_a_foreign_record_is_refused(local_bench):
    local_bench.send("model", [b"hello"])
    with pytest.raises(ModelFormatError, match="not part of a streamnb model"):
        local_bench.score()


def test_two_models_are_never_mixed(local_bench):
    other = Bench(Stream(local_bench.stream.broker, "other"), local_bench.log)
    other.learn(examples(3), settings={"mode": "textbook"})
    local_bench.learn(examples(3))
    (record,) = other.records("model")
    local_bench.log.grow_topic(local_bench.stream.topic("model"), 2)
    local_bench.send("model", [record.value], key=record.key, partition=1)
    with pytest.raises(SettingsError, match=r"another model.*mode is"):
        local_bench.score()


def test_a_stream_stored_in_format_1_opens_and_goes_on(tmp_path):
    """The sample is two partitions of `examples(120)`, learnt in batches of 10 with snapshots."""
    stream = Stream(f"sqlite:///{shutil.copy(SAMPLE, tmp_path)}")
    bench = Bench(stream, stream.connect())
    assert_same_counts(bench.model(), plain_count(examples(120)))
    bench.learn(examples(5, seed=1))
    assert_same_counts(bench.model(), plain_count(examples(120) + examples(5, seed=1)))
    bench.log.close()
