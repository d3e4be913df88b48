from hypothesis import given
from hypothesis import strategies as st
from kafka.partitioner.default import murmur2 as reference_murmur2

from streamnb.log import Message
from streamnb.log.routing import murmur2, split


@given(st.binary(max_size=40))
def test_murmur2_agrees_with_a_kafka_client(key):
    assert murmur2(key) == reference_murmur2(key) & 0xFFFFFFFF


@given(st.lists(st.binary(max_size=30)))
def test_split_keeps_the_order_and_the_limits(payloads):
    messages = [Message("t", payload) for payload in payloads]
    runs = list(split(messages, max_bytes=20, max_records=3))
    assert [message for run in runs for message in run] == messages
    for run in runs:
        assert len(run) == 1 or (1 < len(run) <= 3 and sum(each.size for each in run) <= 20)
