"""What a scorer keeps when an error makes it connect again."""

import sqlite3
from contextlib import closing

import pytest

from streamnb.log import Interrupted
from streamnb.pipeline.committer import Committer
from streamnb.pipeline.model_topic.live_model import LiveModel
from streamnb.pipeline.service import Tally
from tests.support.streams import examples


def fail_one_commit(monkeypatch, meanwhile):
    commit = Committer.commit

    def fail(*_, **__):
        monkeypatch.setattr(Committer, "commit", commit)
        meanwhile()
        raise Interrupted("The test failed this commit.")

    monkeypatch.setattr(Committer, "commit", fail)


def test_a_scorer_reads_only_the_deltas_that_it_lacks(bench, monkeypatch):
    bench.learn(examples(30))
    add, added = LiveModel.add, []

    def note(self, shard, stored):
        if not self._keep_shards:
            added.append(stored.header.examples)
        add(self, shard, stored)

    monkeypatch.setattr(LiveModel, "add", note)
    fail_one_commit(monkeypatch, lambda: bench.learn(examples(12, seed=1)))
    assert bench.score([{"text": "w1"}]) == Tally(used=1)
    assert sum(added) == 42
    [prediction] = bench.lines("predictions")
    assert prediction["model"]["examples"] == 42


def test_a_scorer_drops_the_model_of_a_topic_that_was_made_again(local_bench, monkeypatch):
    def start_over():
        for role in "model", "examples":
            local_bench.log.delete_topic(local_bench.stream.topic(role))
        local_bench.learn([{"text": "w1", "label": "new"}])

    local_bench.learn(examples(30))
    fail_one_commit(monkeypatch, start_over)
    local_bench.score([{"text": "w1"}])
    [prediction] = local_bench.lines("predictions")
    assert (prediction["label"], prediction["model"]["examples"]) == ("new", 1)


@pytest.mark.parametrize("later_batches", [0, 1, 2])
def test_a_scorer_drops_counts_that_the_log_has_lost(
    local_bench, tmp_path, monkeypatch, later_batches
):
    bench = local_bench
    bench.learn(examples(30))
    bench.score([{"text": "w1"}])
    bench.send("events", [{"text": "gone"}])
    with (
        closing(sqlite3.connect(tmp_path / "log.db")) as live,
        closing(sqlite3.connect(":memory:")) as backup,
    ):
        live.backup(backup)
        bench.learn([{"text": "gone", "label": "lost"}] * 20)

        def put_the_backup_back():
            backup.backup(live)
            for seed in range(later_batches):
                bench.learn(examples(5, seed))

        fail_one_commit(monkeypatch, put_the_backup_back)
        bench.score()
    prediction = bench.lines("predictions")[-1]
    assert prediction["label"] != "lost"
    assert prediction["model"]["examples"] == 30 + 5 * later_batches
