"""A large shard's snapshot is written in many transactions, while learning goes on."""

import subprocess

import pytest

from streamnb import NaiveBayes
from streamnb.model.format import container
from streamnb.pipeline import learner
from streamnb.pipeline.model_topic import entries, writer
from streamnb.pipeline.model_topic.entries import DELTA, SNAPSHOT, piece_of
from streamnb.pipeline.model_topic.follower import read_live_model
from streamnb.pipeline.model_topic.shard import Shard
from tests.support.command import ENVIRONMENT, STREAMNB
from tests.support.counts import assert_same_counts
from tests.support.streams import examples, in_background, plain_count
from tests.support.waiting import wait_for

SETTINGS = {"mode": "textbook"}  # The first release reads new models of this mode.
OPTIONS = {"settings": SETTINGS, "min_snapshot_gap_bytes": 0}


@pytest.fixture(autouse=True)
def _every_shard_is_large(monkeypatch):
    monkeypatch.setattr(entries, "PIECE_BYTES", 2000)
    monkeypatch.setattr(writer, "BYTES_AT_ONCE", 0)
    monkeypatch.setattr(writer, "_MOST_REPEATED_SHARE", 0.5)
    monkeypatch.setattr(learner, "BYTES_AT_ONCE", 4000)


def pieces(bench):
    return [piece_of(record, "") for record in bench.records("model")]


def is_midway(found):
    """Whether a delta has followed some pieces of a snapshot, and the others are still to come."""
    last = next((piece for piece in reversed(found) if piece.kind == SNAPSHOT), None)
    return last is not None and last.index + 1 < last.count and found[-1].kind == DELTA


def begins_with_deltas_inside_a_snapshot(found):
    first = found[0]
    return first.kind == SNAPSHOT and any(piece.kind == DELTA for piece in found[: first.count])


def learn_until(bench, rows, condition):
    """Adds to `rows` what it sends."""
    worker, before = bench.learner(until_idle=False, **OPTIONS), len(rows)
    with in_background(worker):
        while not condition(pieces(bench)):
            assert len(rows) < 5000
            rows.extend(more := examples(3, seed=len(rows)))
            bench.send("examples", more)
            wait_for(lambda: worker.tally.used == len(rows) - before)


def begin(bench):
    rows = [row | {"text": f"{row['text']} rare{n}"} for n, row in enumerate(examples(600))]
    bench.learn(rows, **OPTIONS)
    return rows


@pytest.mark.slow
def test_readers_that_follow_and_that_start_count_each_delta_once(bench):
    rows = begin(bench)
    follower = read_live_model(bench.log, bench.stream)

    def follow(found):
        follower.catch_up(written_here=())
        return begins_with_deltas_inside_a_snapshot(found)

    learn_until(bench, rows, follow)
    for model in follower.model, bench.model():
        assert_same_counts(model, plain_count(rows, **SETTINGS))


def test_a_snapshot_that_its_learner_never_finished_harms_nothing(local_bench):
    rows = begin(local_bench)
    for _ in range(3):
        learn_until(local_bench, rows, is_midway)
        assert_same_counts(local_bench.model(), plain_count(rows, **SETTINGS))
        learn_until(local_bench, rows, lambda found: not is_midway(found))
    learn_until(local_bench, rows, lambda found: found[0].kind == SNAPSHOT)
    model = local_bench.model()
    assert_same_counts(model, plain_count(rows, **SETTINGS))
    kept = sum(len(record.value) for record in local_bench.records("model"))
    assert kept < 8 * len(container.encode(model.stored()))


def test_the_shard_is_copied_into_memory_that_was_made_ready(local_bench, monkeypatch):
    copied_into_spares, frozen = [], Shard.frozen

    def noting(shard, spares):
        before, copy = len(spares), frozen(shard, spares)
        if len(spares) < before:
            copied_into_spares.append(shard.sequence)
        return copy

    def begins_with_such_a_snapshot(found):
        return found[0].kind == SNAPSHOT and found[0].sequence in copied_into_spares

    monkeypatch.setattr(Shard, "frozen", noting)
    monkeypatch.setattr(writer, "_MOST_REPEATED_SHARE", 0.2)
    monkeypatch.setattr(writer, "_MOST_SHARE_AHEAD", 1.0)
    rows = begin(local_bench)
    learn_until(local_bench, rows, begins_with_such_a_snapshot)
    assert_same_counts(local_bench.model(), plain_count(rows, **SETTINGS))


@pytest.mark.slow
def test_the_first_release_reads_them(local_bench, released, tmp_path):
    rows = begin(local_bench)
    learn_until(local_bench, rows, begins_with_deltas_inside_a_snapshot)
    where = "--broker", local_bench.stream.broker, "--name", local_bench.stream.name
    command = [*released, *STREAMNB, "export", tmp_path / "model.snb", *where]
    subprocess.run(command, env=ENVIRONMENT, check=True)
    assert_same_counts(NaiveBayes.load(tmp_path / "model.snb"), plain_count(rows, **SETTINGS))
