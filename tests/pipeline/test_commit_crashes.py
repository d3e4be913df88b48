"""The loop dies at each step of a commit, and a new worker must end with exact results."""

import math
import threading
import time

import pytest

from streamnb.log import Interrupted
from streamnb.log.kafka.confluent.producer import Producer as ConfluentProducer
from streamnb.log.kafka.member import KafkaMember
from streamnb.log.kafka.python.internals.producer import Producer
from streamnb.log.rules import POLL_RECORDS
from streamnb.log.sqlite import topics
from streamnb.log.sqlite.member import SqliteMember
from streamnb.pipeline import loop
from streamnb.pipeline.model_topic.writer import ModelWriter
from tests.changes.helpers import without
from tests.support.counts import assert_same_counts
from tests.support.monitoring import history_of
from tests.support.streams import examples, plain_count

READ_ON = KafkaMember.read_on


class Crash(BaseException):
    pass


# The back end, the call, and whether the crash comes after it instead of in its place.
STEPS = {
    "sqlite-before-anything": ("sqlite", SqliteMember, "commit", False),
    "sqlite-after-the-offset": ("sqlite", topics, "append", False),
    "sqlite-after-the-records": ("sqlite", topics, "append", True),
    "sqlite-after-the-commit": ("sqlite", SqliteMember, "commit", True),
    "sqlite-after-trimming": ("sqlite", ModelWriter, "trim", True),
    "kafka-before-anything": ("kafka", KafkaMember, "commit", False),
    "kafka-after-beginning": ("kafka", Producer, "write", False),
    "kafka-after-the-records": ("kafka", Producer, "write", True),
    "kafka-after-the-offset": ("kafka", "TransactionManager", "begin_commit", False),
    "kafka-after-the-commit": ("kafka", KafkaMember, "commit", True),
    "kafka-after-trimming": ("kafka", ModelWriter, "trim", True),
    "confluent-before-anything": ("confluent", KafkaMember, "commit", False),
    "confluent-before-the-records": ("confluent", ConfluentProducer, "write", False),
    "confluent-after-the-records": ("confluent", ConfluentProducer, "write", True),
    "confluent-after-the-offset": ("confluent", ConfluentProducer, "commit_transaction", False),
    "confluent-after-the-commit": ("confluent", KafkaMember, "commit", True),
    "confluent-after-trimming": ("confluent", ModelWriter, "trim", True),
}


@pytest.fixture
def crash_at(request, monkeypatch, tmp_path, open_bench):
    """A bench on the step's back end, and a function that runs a worker until it crashes there."""
    back_end, owner, call, is_after = STEPS[request.param]
    if owner == "TransactionManager":
        from kafka.producer.transaction_manager import TransactionManager as owner
    address = f"sqlite:///{tmp_path / 'log.db'}"
    if back_end != "sqlite":
        address = request.getfixturevalue("kafka").address
    original = getattr(owner, call)

    def crash(*arguments):
        if call == "trim" and not arguments[0].trims:
            return
        if is_after:
            original(*arguments)
        raise Crash

    def run(worker):
        with monkeypatch.context() as patch:
            patch.setattr(owner, call, crash)
            # A dead process aborts nothing: its transaction stays open until it is fenced.
            patch.setattr(Producer, "abort", lambda _: None)
            patch.setattr(ConfluentProducer, "abort", lambda _: None)
            with pytest.raises(Crash):
                worker.run()

    client = "confluent" if back_end == "confluent" else "kafka-python"
    return open_bench(address, client=client), run


def marked(steps):
    """`make test` crashes at every step on SQLite, and at the last before the commit on Kafka."""
    return [
        step
        if step.startswith("sqlite") or step.endswith("after-the-offset")
        else pytest.param(step, marks=pytest.mark.slow)
        for step in steps
    ]


@pytest.mark.parametrize("crash_at", marked(STEPS), indirect=True)
def test_a_learner_crash(crash_at):
    bench, run_until_crash = crash_at
    rows = examples(100)
    for _ in range(3):
        bench.learn(rows, min_snapshot_gap_bytes=0)
    # This batch brings a delta, a snapshot, a dead letter and a trim.
    bench.send("examples", [*rows, b"junk"])
    run_until_crash(bench.learner(min_snapshot_gap_bytes=0))
    bench.learn(min_snapshot_gap_bytes=0)
    assert_same_counts(bench.model(), plain_count(4 * rows))
    reported = history_of(bench).totals
    assert (reported.count("learner.used"), reported.count("refused")) == (400, 1)
    assert len(bench.records("dead-letters")) == 1


@pytest.mark.parametrize("crash_at", marked(s for s in STEPS if "trimming" not in s), indirect=True)
def test_a_scorer_crash(crash_at):
    bench, run_until_crash = crash_at
    bench.score([{"id": 0}])
    bench.send("events", [{"id": 1}, b"junk", {"id": 2}])
    run_until_crash(bench.scorer())
    bench.score()
    assert [line["id"] for line in bench.lines("predictions")] == [0, 1, 2]
    assert history_of(bench).totals.count("scorer.used") == 3
    assert len(bench.records("dead-letters")) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("client", "is_after"), [("kafka-python", False), ("confluent", True)])
def test_a_commit_fails_while_the_next_batch_is_processed(
    open_bench, kafka, client, monkeypatch, is_after
):
    bench, commit, failed = open_bench(kafka.address, client=client), KafkaMember.commit, []
    rows = [row | {"id": n} for n, row in enumerate(examples(2 * POLL_RECORDS))]

    def read_on(member):
        """A worker never waits for the next records, but the test must have some."""
        return next(filter(None, (READ_ON(member) or time.sleep(0.02) for _ in range(50))), [])

    def fail_once(member, *arguments):
        fails = threading.current_thread() is not threading.main_thread() and not failed
        if is_after or not fails:
            commit(member, *arguments)
        if fails:
            failed.append(member)
            raise Interrupted("No answer.")

    monkeypatch.setattr(loop, "_LONGEST_SECONDS_UNPOLLED", math.inf)
    monkeypatch.setattr(KafkaMember, "read_on", read_on)
    monkeypatch.setattr(KafkaMember, "commit", fail_once)
    bench.learn(rows, settings={"mode": "textbook"})
    assert failed.pop()
    assert_same_counts(bench.model(), plain_count(without(rows, "id"), mode="textbook"))
    bench.score(rows)
    assert failed.pop()
    assert [line["id"] for line in bench.lines("predictions")] == list(range(len(rows)))
