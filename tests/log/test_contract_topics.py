"""What every back end promises about topics."""

import pytest

from streamnb.log import Interrupted, LogError, Message, Partition, Span
from tests.log.helpers import numbered, read_all, values


def test_a_new_topic_is_empty_and_creating_it_again_changes_nothing(log, name):
    log.create_topic(name, 2)
    first = log.describe(name)
    log.create_topic(name, 5, keep_forever=True)
    assert log.describe(name) == first
    assert first.partitions == 2
    assert log.spans(name) == {Partition(name, 0): Span(0, 0), Partition(name, 1): Span(0, 0)}


def test_expiry_names_the_retention_unless_the_topic_is_kept_for_ever(log, name, topic):
    log.create_topic(name, 1, keep_forever=True)
    assert log.describe(name).expiry is None
    assert log.describe(topic).expiry.startswith("retention")


def test_a_topic_grows_and_never_shrinks(log, topic):
    log.grow_topic(topic, 3)
    log.grow_topic(topic, 2)
    assert log.describe(topic).partitions == 3


def test_a_partition_that_another_connection_added_takes_messages(log, open_log, address, topic):
    log.append([Message(topic, b"old")])
    open_log(address).grow_topic(topic, 2)
    log.append([Message(topic, b"new", partition=1)])
    assert values(read_all(log, topic, 1)) == [b"new"]


def test_a_topic_made_again_has_a_new_id_and_starts_over(log, topic):
    log.append(numbered(topic, 3))
    old = log.describe(topic)
    log.delete_topic(topic)
    assert log.describe(topic) is None
    log.create_topic(topic, 1)
    log.append([Message(topic, b"first")])
    assert log.describe(topic).id != old.id
    assert [(each.offset, each.value) for each in read_all(log, topic)] == [(0, b"first")]


def test_a_missing_topic(log, name):
    log.delete_topic(name)
    assert log.spans(name) == {}
    for call in (
        lambda: log.append([Message(name, b"")]),
        lambda: log.grow_topic(name, 2),
        lambda: log.trim(Partition(name, 0), 0),
        lambda: log.read({Partition(name, 0): 0}),
        lambda: log.join(name, [name]),
    ):
        with pytest.raises(LogError, match=f"{name} does not exist") as caught:
            call()
        assert not isinstance(caught.value, Interrupted)
    assert log.describe(name) is None


@pytest.mark.parametrize("number", [-1, 1])
def test_a_missing_partition(log, topic, number):
    with pytest.raises(LogError, match=f"no partition {number}"):
        log.append([Message(topic, b"", partition=number)])
    with pytest.raises(LogError, match=f"no partition {number}"):
        log.read({Partition(topic, number): 0})


def test_a_bad_name_or_count_is_refused(log, name):
    assert log.describe("two words") is None
    with pytest.raises(LogError, match="cannot name a topic"):
        log.create_topic("two words", 1)
    with pytest.raises(LogError, match="at least one partition"):
        log.create_topic(name, 0)
