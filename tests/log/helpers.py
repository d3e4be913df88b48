"""Short ways to drive a log in tests."""

import psutil

from streamnb.log import Assignment, Message, Partition
from tests.support.waiting import wait_for


def numbered(topic, count, **fields):
    return [Message(topic, b"%d" % number, **fields) for number in range(count)]


def values(records):
    return [record.value for record in records]


def poll_until(source, end):
    """The batches of one partition's reader or member, up to this position."""
    batches = []

    def has_arrived():
        batches.extend(source.poll(0.1))
        return batches and batches[-1].end >= end

    wait_for(has_arrived, interval=0)
    return batches


def records_until(source, end):
    return [record for batch in poll_until(source, end) for record in batch.records]


def read_all(log, topic, number=0):
    partition = Partition(topic, number)
    start, end = log.spans(topic)[partition]
    if start == end:
        return []
    reader = log.read({partition: start})
    records = records_until(reader, end)
    reader.close()
    return records


def next_assignment(member, timeout=0.1):
    """Wait for an assignment, seek to its offsets, and return them."""
    assignment = wait_for(lambda: _take_assignment(member, timeout))
    return assignment.committed


def share_out(members, partitions):
    """Poll until all the members agree on who owns these, and return what each one owns."""
    owned = [None] * len(members)

    def is_settled():
        for index, member in enumerate(members):
            if assignment := _take_assignment(member, 0.05):
                owned[index] = assignment.committed
        return None not in owned and sorted(p for each in owned for p in each) == sorted(partitions)

    wait_for(is_settled)
    return owned


def keep_polling(source):
    """For `pytest.raises`."""
    wait_for(lambda: source.poll(0.1) is None, interval=0)


def thread_ids():
    """Those of C libraries too."""
    return {thread.id for thread in psutil.Process().threads()}


def _take_assignment(member, timeout):
    result = member.poll(timeout)
    if not isinstance(result, Assignment):
        return None
    for partition, offset in result.committed.items():
        member.seek(partition, offset or 0)
    return result
