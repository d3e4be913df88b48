"""What every back end promises about writing and reading."""

import time

import pytest
from kafka.partitioner.default import murmur2

from streamnb.log import Interrupted, LogError, Message, OffsetGone, Partition, Span
from streamnb.log.rules import POLL_BYTES, POLL_RECORDS
from tests.log.helpers import (
    keep_polling,
    numbered,
    poll_until,
    read_all,
    records_until,
    values,
)
from tests.support.waiting import wait_for


def test_records_come_back_as_written(log, topic):
    messages = [
        Message(topic, b"value", b"key", [("a", b"1"), ("a", b""), ("é", None)]),
        Message(topic, bytes(range(256))),
        Message(topic, None, b"key"),
        Message(topic, None, None),
        Message(topic, b"", b""),
    ]
    before_ms = int(time.time() * 1000)
    log.append([])
    log.append(messages)
    records = read_all(log, topic)
    assert [(each.key, each.value, each.headers) for each in records] == [
        (each.key, each.value, list(each.headers)) for each in messages
    ]
    assert [each.offset for each in records] == [0, 1, 2, 3, 4]
    assert all(before_ms <= each.timestamp_ms <= time.time() * 1000 for each in records)


def test_keys_go_where_kafka_clients_put_them(log, name):
    log.create_topic(name, 3)
    keys = [b"", *(b"key-%d" % number for number in range(30))]
    log.append([Message(name, key, key) for key in keys])
    for number in range(3):
        expected = [key for key in keys if (murmur2(key) & 0x7FFFFFFF) % 3 == number]
        assert values(read_all(log, name, number)) == expected


def test_keyless_messages_spread_and_a_named_partition_wins(log, name):
    log.create_topic(name, 3)
    log.append(numbered(name, 30))
    log.append([Message(name, b"", b"%d" % number, partition=2) for number in range(5)])
    assert [span.end for span in log.spans(name).values()] == [10, 10, 15]


def test_a_reader_starts_where_it_is_told_and_follows(log, open_log, address, topic):
    log.append(numbered(topic, 5))
    reader = log.read({Partition(topic, 0): 3})
    assert values(records_until(reader, 5)) == [b"3", b"4"]
    assert reader.poll(0.05) == []
    open_log(address).append([Message(topic, b"late")])
    (batch,) = reader.poll(3600)  # It returns on arrival, or the test times out.
    assert (batch.partition, values(batch.records), batch.end) == ((topic, 0), [b"late"], 6)


def test_polls_that_never_wait_still_get_everything(log, topic, output):
    reader = log.read({Partition(topic, 0): 0, Partition(output, 0): 0})
    for name in (topic, output, topic):
        log.append([Message(name, b"x")])
        (batch,) = wait_for(lambda: reader.poll(0))
        assert batch.partition.topic == name


def test_a_backlog_in_several_partitions_is_kept_apart(log, name, topic):
    log.create_topic(name, 2)
    partitions = [Partition(topic, 0), Partition(name, 0), Partition(name, 1)]
    sent = {each: [repr(each).encode()] * 3 for each in partitions}
    log.append([Message(p.topic, value, partition=p.number) for p in sent for value in sent[p]])
    reader = log.read(dict.fromkeys(partitions, 0))
    received = {each: [] for each in partitions}

    def has_arrived():
        for batch in reader.poll(0.1):
            received[batch.partition] += values(batch.records)
        return received == sent

    wait_for(has_arrived)


def test_a_reader_of_nothing_is_quiet(log):
    assert log.read({}).poll(0.01) == []


def test_polls_are_bounded_in_records(log, topic):
    messages = numbered(topic, 2 * POLL_RECORDS + 1)
    log.append(messages)
    batches = poll_until(log.read({Partition(topic, 0): 0}), len(messages))
    assert max(len(batch.records) for batch in batches) <= POLL_RECORDS * 1.1
    assert [each.value for batch in batches for each in batch.records] == values(messages)


def test_polls_are_bounded_in_bytes(log, topic):
    size = POLL_BYTES // 8
    log.append([Message(topic, bytes(size))] * 24)
    batches = poll_until(log.read({Partition(topic, 0): 0}), 24)
    assert max(len(batch.records) for batch in batches) <= 9
    assert sum(len(batch.records) for batch in batches) == 24


def test_the_largest_message_is_accepted_and_a_larger_one_refused(log, topic):
    limit = log.describe(topic).max_message_bytes
    assert 1_000_000 < limit < 1_100_000
    largest = Message(topic, b"", b"k" * 20_000, [("é" * 100, bytes(20_000))] * 10)
    largest.value = bytes(limit - largest.size)
    with pytest.raises(LogError, match="too large") as caught:
        log.append([Message(topic, b"never"), Message(topic, bytes(limit + 1))])
    assert not isinstance(caught.value, Interrupted)
    log.append([Message(topic, b"small"), largest])
    assert values(read_all(log, topic)) == [b"small", largest.value]


def test_trim_deletes_exactly_what_is_before_the_offset(log, topic):
    partition = Partition(topic, 0)
    log.append(numbered(topic, 5))
    log.trim(partition, 3)
    log.trim(partition, 1)
    for outside in (-1, 6):
        with pytest.raises(OffsetGone):
            log.trim(partition, outside)
    assert log.spans(topic) == {partition: Span(3, 5)}
    assert values(read_all(log, topic)) == [b"3", b"4"]


@pytest.mark.parametrize("offset", [-1, 2, 6])
def test_a_position_outside_the_partition_is_gone(log, topic, offset):
    partition = Partition(topic, 0)
    log.append(numbered(topic, 5))
    log.trim(partition, 3)
    with pytest.raises(OffsetGone, match=f"offset {offset}"):
        keep_polling(log.read({partition: offset}))


def test_a_reader_finds_out_that_its_topic_was_made_again(log, topic):
    reader = log.read({Partition(topic, 0): 0})
    log.delete_topic(topic)
    log.create_topic(topic, 1)
    with pytest.raises(OffsetGone):
        keep_polling(reader)
