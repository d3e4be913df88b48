"""Replicas, retention and partitions: what topics are made with, and what `check` says of them."""

from contextlib import closing
from functools import partial

import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from streamnb.errors import StreamnbError
from streamnb.log import CLIENTS, NO_TOPIC_IDS, Interrupted, LogError, Message, Timeouts, connect
from streamnb.log.kafka.topic_identity import TopicIdentity
from streamnb.model.settings import Roles, Settings
from streamnb.pipeline.admin.check import check
from streamnb.pipeline.join.state import Progress
from streamnb.pipeline.join.store import Store
from streamnb.pipeline.model_topic.follower import Follower
from streamnb.pipeline.model_topic.live_model import LiveModel
from streamnb.pipeline.stream import KEPT_FOREVER, TOPICS, Stream
from tests.support import wire
from tests.support.command import as_json_lines, call, run
from tests.support.streams import examples
from tests.support.waiting import wait_for


def create(broker, topic, **settings):
    admin = AdminClient({"bootstrap.servers": broker.address.removeprefix("kafka://")})
    settings = {key.replace("_", "."): str(value) for key, value in settings.items()}
    admin.create_topics([NewTopic(topic, 1, config=settings)])[topic].result()
    with closing(connect(broker.address)) as log:
        log.create_topic(topic, 1)  # This waits until it can be used.


def found(log, stream, verdict):
    findings = check(log, stream, Settings()).values()
    return "\n".join(f.text for each in findings for f in each if f.verdict == verdict)


@pytest.mark.slow
def test_every_topic_gets_the_replication_factor(cluster, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "streamnb.toml").write_text("replication-factor = 2")
    where = "--broker", cluster.address, "--name", name
    run("send", "examples", "-", *where, stdin=as_json_lines(examples(5)))
    run("up", "--until-idle", "--await-labels", "--from", "1h", *where)
    for client in CLIENTS:
        with closing(connect(cluster.address, client)) as log:
            made = [log.describe(f"{name}.{role}") for role in (*TOPICS, *KEPT_FOREVER)]
            assert [t.replication.replicas for t in made if t] == [2] * sum(map(bool, made))
            assert sum(map(bool, made)) >= len(TOPICS)

            lone = Stream(cluster.address, f"{name}-{client}", replication_factor=1)
            assert "model would get one replica on a cluster of 3" in found(log, lone, "warning")
            assert lone.ensure_topic(log, "model").replication.replicas == 1
            assert "model has one replica on a cluster of 3" in found(log, lone, "warning")
            assert not found(log, Stream(cluster.address, name), "warning")


@pytest.mark.slow
def test_a_topic_that_cannot_grow_for_want_of_a_broker_is_no_fatal_error(cluster, name):
    with closing(connect(cluster.address)) as log:
        log.create_topic(name, 1)
    # The cluster places no replica on a broker that is shutting down. This makes that moment last.
    cluster.nodes[3].shut_down()
    wait_for(lambda: wire.unregister(cluster.nodes[1].port, 3))

    def is_put_off(client):
        with closing(connect(cluster.address, client, timeouts=Timeouts(answer=3))) as log:
            with pytest.raises(Interrupted) as raised:
                log.grow_topic(name, 2)
            return "too few are running" in str(raised.value)  # An election can come first.

    for client in CLIENTS:
        wait_for(partial(is_put_off, client))
    cluster.start()
    for count, client in enumerate(CLIENTS, 2):
        with closing(connect(cluster.address, client)) as log:
            log.grow_topic(name, count)
            assert len(log.spans(name)) == count


@pytest.mark.parametrize("client", CLIENTS)
def test_more_replicas_than_brokers_are_refused(kafka, name, client):
    stream = Stream(kafka.address, name, client=client, replication_factor=3)
    with closing(stream.connect()) as log:
        assert "only 1 broker" in found(log, stream, "missing")
        with pytest.raises(LogError, match=r"only 1 broker.*--replication-factor"):
            stream.ensure_topic(log, "model")


def test_the_embedded_log_ignores_the_replication_factor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STREAMNB_REPLICATION_FACTOR", "3")
    run("send", "examples", "-", stdin=as_json_lines(examples(5)))
    assert "examples has 1 partition" in call("check").stdout


@pytest.mark.parametrize("client", CLIENTS)
def test_a_recent_broker_takes_writes_with_too_few_replicas(kafka, name, client):
    stream = Stream(kafka.address, name, client=client)
    create(kafka, stream.topic("examples"), min_insync_replicas=2)
    with closing(stream.connect()) as log:
        log.append([Message(stream.topic("examples"), b"")])
        assert not found(log, stream, "missing")
        assert "min.insync.replicas=2" in found(log, stream, "warning")


@pytest.mark.parametrize("client", CLIENTS)
def test_a_huge_retention_is_unlimited(kafka, name, client):
    create(kafka, name, retention_ms=2**63 - 1, retention_bytes=2**63 - 1)
    create(kafka, f"{name}.large", retention_ms=10**12, retention_bytes=10**12)
    with closing(connect(kafka.address, client)) as log:
        assert log.describe(name).expiry is None
        assert log.describe(f"{name}.large").expiry.count(f"={10**12}") == 2


@pytest.mark.parametrize("option", [("--mode", "adaptive"), ("--half-life", "500")])
def test_check_names_a_model_that_needs_one_partition(option, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("send", "examples", "-", stdin=as_json_lines(examples(5)))
    call("check", *option)
    with pytest.raises(StreamnbError, match="cannot run"):
        call("check", "--name", "new", "--partitions", "2", *option)

    call("learn", "--until-idle", *option)
    with closing(connect("sqlite:///streamnb.db")) as log:
        log.grow_topic("streamnb.examples", 2)
        assert "in one sequence" in found(log, Stream("sqlite:///streamnb.db"), "missing")


def test_a_model_topic_that_is_gone_is_not_restored_as_empty(tmp_path):
    stream = Stream(f"sqlite:///{tmp_path / 'log.db'}")
    with closing(stream.connect()) as log:
        follower = Follower(log, stream.topic("model"), stream.ensure_topic(log, "model"))
        log.delete_topic(follower.topic)
        with pytest.raises(LogError, match="was deleted"):
            follower.catch_up()


def test_learners_that_begin_together_without_topic_ids_make_one_model():
    merged = LiveModel("model", "a real id")
    for number, topic_id in enumerate(NO_TOPIC_IDS):
        own = LiveModel("model", topic_id)
        merged.add_shard(number)
        merged.add(merged.shards[number], own.begin(Settings(), Roles()).stored(id=own.id))
    assert merged.id == LiveModel("model", NO_TOPIC_IDS[0]).id


def test_a_joiners_file_is_not_trusted_without_a_topic_id(tmp_path):
    with closing(Store(tmp_path, 0, NO_TOPIC_IDS[0])) as store:
        store.clear()
        store.write([], 5, Progress(NO_TOPIC_IDS[0], 1))
        assert store.place() is None


def test_a_watched_topic_may_gain_an_id_but_not_change_it():
    identity = TopicIdentity(NO_TOPIC_IDS[0])
    replies = ["first", NO_TOPIC_IDS[1], "second"]
    assert [identity.is_changed_by(reply, 0) for reply in replies] == [False, False, True]
