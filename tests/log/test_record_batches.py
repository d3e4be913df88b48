"""streamnb's packing and unpacking of Kafka's batches, against kafka-python's own."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecordsBuilder
from kafka.record.default_records import DefaultRecordBatch

from streamnb.log import Message
from streamnb.log.kafka.python.internals.packing import pack
from streamnb.log.kafka.python.internals.unpacking import records_in

NOW = 1_700_000_000_000
PARTS = st.none() | st.binary(max_size=8) | st.integers(60, 9000).map(bytes)
HEADERS = st.lists(st.tuples(st.text(max_size=4), PARTS), max_size=3)
MESSAGES = st.lists(
    st.builds(Message, st.just("t"), PARTS, PARTS, HEADERS), min_size=1, max_size=80
)
CODECS = st.sampled_from([0, 0, 2, 3])


def closed(batch):
    batch.close()
    return batch.buffer()


def built(messages, times, codec=0):
    batch = MemoryRecordsBuilder(2, codec, 1 << 30)
    for message, time in zip(messages, times, strict=False):
        batch.append(time, message.key, message.value, message.headers)
    return closed(batch)


@given(MESSAGES, st.integers(1, 50_000), CODECS)
def test_batches_are_the_clients_byte_for_byte(messages, limit, codec):
    expected = []
    for each in messages:
        if not (expected and expected[-1].append(NOW, each.key, each.value, each.headers)):
            expected.append(MemoryRecordsBuilder(2, codec, limit))
            expected[-1].append(NOW, each.key, each.value, each.headers)
    ours = list(pack(messages, limit, codec, NOW))
    assert [each.next_offset() for each in ours] == [each.next_offset() for each in expected]
    assert list(map(closed, ours)) == list(map(closed, expected))


@given(MESSAGES, st.lists(st.integers(0, 2 * NOW), min_size=1), CODECS, st.booleans())
def test_records_are_read_as_the_client_reads_them(messages, times, codec, is_stamped_by_broker):
    data = built(messages, times, codec)
    data[7], data[22] = 41, data[22] | 8 * is_stamped_by_broker
    assert [
        (each.offset, each.key, each.value, each.headers, each.timestamp_ms)
        for each in records_in(DefaultRecordBatch(data))
    ] == [(r.offset, r.key, r.value, r.headers, r.timestamp) for r in DefaultRecordBatch(data)]


@given(MESSAGES, st.integers(0, 10**6), st.integers(0, 255))
def test_a_damaged_batch_is_refused_or_keeps_its_count(messages, place, byte):
    data = built(messages, [NOW] * len(messages))
    place = 61 + place % (len(data) - 61)
    with pytest.raises(CorruptRecordError):
        records_in(DefaultRecordBatch(data[:place]))
    data[place] = byte
    with suppress(CorruptRecordError):
        assert len(records_in(DefaultRecordBatch(data))) == len(messages)
