"""What a scorer keeps when an error makes it connect again."""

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
