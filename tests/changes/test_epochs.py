"""A change is whole or absent, and running workers follow it."""

import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import streamnb
from streamnb.errors import StreamnbError
from streamnb.log import CLIENTS, Interrupted, Message, Partition
from streamnb.model.changes.alter import Alteration
from streamnb.pipeline.changes.edits import plan_alter
from streamnb.pipeline.changes.target import Target
from tests.changes.helpers import assert_holds, change, flipped, on, spread, status, without
from tests.faults.audit import check_versions
from tests.support.command import ENVIRONMENT, STREAMNB, run
from tests.support.streams import examples, in_background
from tests.support.waiting import wait_for


def planned(bench, log, max_keys=5000):
    target = Target(log, bench.stream)
    copy = target.on_every_partition(target.require_model())
    return target, plan_alter(copy, Alteration(max_keys=max_keys))


def test_running_workers_and_followers_move_to_the_new_model(wide_bench):
    bench, good = wide_bench, examples(90)
    spread(bench, good[:30])
    bench.learn()
    on(bench, "export", "monday.snb")
    spread(bench, good[30:] + flipped(good))
    bench.stream.ensure_topic(bench.log, "events")

    def serves(count):
        spread(bench, without(good[:3], "label"), "events")
        served = bench.lines("predictions")
        return (
            sum(followed.class_counts.values()) == count
            and served
            and served[-1]["model"]["examples"] == count
        )

    with (
        in_background(bench.learner(until_idle=False)),
        in_background(bench.scorer(until_idle=False)),
        streamnb.follow(broker=bench.stream.broker, name=bench.stream.name) as followed,
    ):
        wait_for(lambda: serves(180))
        change(bench, "undo", "--where", "id == 'bad'")
        wait_for(lambda: serves(90))
        # No example comes now, so the learner has to notice this by itself.
        change(bench, "restore", "monday.snb")
        wait_for(lambda: bench.model().examples == 90)
        wait_for(lambda: serves(90))
    bench.score()
    assert_holds(bench, good)
    predictions = bench.lines("predictions")
    assert len(predictions) == len(bench.records("events"))
    check_versions(predictions, ["version"])


def test_what_is_learnt_while_a_command_waits_is_learnt_again_once(wide_bench):
    spread(wide_bench, rows := examples(30))
    wide_bench.learn()
    target, plan = planned(wide_bench, wide_bench.log)
    spread(wide_bench, [*rows, b"junk"])
    wide_bench.learn()
    version = status(wide_bench)["version"]
    target.replace_model(plan)
    assert status(wide_bench)["version"] > version
    wide_bench.learn()
    assert_holds(wide_bench, rows + rows)
    assert len(wide_bench.records("dead-letters")) == 1


def test_of_two_commands_the_second_changes_nothing(bench):
    bench.learn(examples(10))
    first, second = planned(bench, bench.log, 1000), planned(bench, bench.log, 2000)
    Target.replace_model(*first)
    with pytest.raises(StreamnbError, match="Another command has changed"):
        Target.replace_model(*second)
    assert bench.model().settings.max_keys == 1000


def test_a_command_that_fails_before_its_commit_changes_nothing(wide_bench, monkeypatch):
    spread(wide_bench, rows := examples(30))
    wide_bench.learn()
    target, plan = planned(wide_bench, wide_bench.log)
    monkeypatch.setattr(target, "_snapshots", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        target.replace_model(plan)
    wide_bench.learn(rows)
    assert_holds(wide_bench, rows + rows)
    assert "changes" not in status(wide_bench)


def test_a_learner_deletes_the_old_model_if_the_command_died_first(wide_bench, monkeypatch):
    spread(wide_bench, rows := examples(30))
    wide_bench.learn()
    target, plan = planned(wide_bench, wide_bench.log)
    monkeypatch.setattr(target, "_trim", lambda _: None)
    target.replace_model(plan)
    assert_holds(wide_bench, rows)
    wide_bench.learn()
    assert all(b'"epoch":1' in record.key for record in wide_bench.records("model"))


def test_partitions_can_be_added_after_a_change(local_bench):
    local_bench.learn(rows := examples(30))
    change(local_bench, "alter", "--max-keys", "5000")
    local_bench.log.grow_topic(local_bench.stream.topic("examples"), 3)
    spread(local_bench, rows)
    local_bench.learn()
    assert_holds(local_bench, rows + rows)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_later_override_fences_an_earlier_one(open_bench, kafka, client):
    bench = open_bench(kafka.address, client=client)
    bench.send("examples", [])
    topic = bench.stream.topic("examples")
    given = bench.stream.group("learner"), [Partition(topic, 0)], 30
    with closing(bench.log.override(*given)) as first:
        first.begin([Message(topic, b"first")])
        with closing(bench.log.override(*given)) as second:
            with pytest.raises(Interrupted):
                first.commit([Message(topic, b"first")])
            second.begin([Message(topic, b"second")])
            second.commit([])
    assert [record.value for record in bench.records("examples")] == [b"second"]


def test_a_command_asks_first_and_a_dry_run_writes_nothing(local_bench):
    local_bench.learn(examples(10))
    alter = "alter", "--max-keys", "500"
    assert "at most 500 keys" in on(local_bench, *alter, "--dry-run").stdout
    where = "--broker", local_bench.stream.broker, "--name", local_bench.stream.name
    run(*alter, *where, stdin="n\n", status=1, environment={"STREAMNB_YES": "1"})
    assert "changes" not in status(local_bench)
    assert not list(Path().glob("*.snb"))
    on(local_bench, *alter, "--backup", "old.snb", stdin="y\n")
    assert streamnb.NaiveBayes.load("old.snb").max_keys == 10_000_000
    assert "alter    keep at most 500 keys" in on(local_bench, "status").stdout


@pytest.mark.slow
def test_running_workers_of_the_first_release_stop_with_a_message(bench, released):
    bench.learn(rows := examples(20), settings={"mode": "textbook"})
    where = "--broker", bench.stream.broker, "--name", bench.stream.name
    workers = [
        subprocess.Popen(
            [*released, *STREAMNB, command, *where],
            env=ENVIRONMENT,
            stderr=subprocess.PIPE,
            text=True,
        )
        for command in ("learn", "score")
    ]
    try:
        for worker in workers:
            next(line for line in worker.stderr if "partitions: 0" in line)
        change(bench, "alter", "--max-keys", "5000")
        bench.send("examples", rows)
        for worker in workers:
            assert "Upgrade streamnb" in worker.stderr.read()
            assert worker.wait() == 2
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()
    bench.learn()
    assert_holds(bench, rows + rows, mode="textbook")
