"""Reading a stretch of one partition, outside any group."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress

from streamnb.log import Batch, Log, LogError, OffsetGone, Partition, Record, Span

_POLL_SECONDS = 0.1
# An open transaction hides the records after it. A quick look waits only this long for them.
_PEEK_SECONDS = 2.0
_FIRST_RECORD_SECONDS = 10.0


def existing_spans(log: Log, topic: str) -> dict[Partition, Span]:
    """For restoring state, where a topic that is gone must not pass for an empty one."""
    if not (spans := log.spans(topic)):
        raise LogError(
            f"Topic {topic} was deleted while it was in use. Stop all workers. Then go on from a "
            "saved model with streamnb restore FILE, or start over with streamnb reset."
        )
    return spans


def read_to_end(
    log: Log,
    partition: Partition,
    span: Span,
    while_waiting: Callable[[], None] = lambda: None,
    patience_seconds: float = math.inf,
) -> Iterator[Batch]:
    """Yield batches until the end of the span is reached, or none has come for that long."""
    position, waited = span.start, 0.0
    if position >= span.end:
        return
    with closing(log.read({partition: position})) as reader:
        while position < span.end and waited < patience_seconds:
            while_waiting()
            waited += _POLL_SECONDS
            for batch in reader.poll(_POLL_SECONDS):
                position, waited = batch.end, 0.0
                yield batch


def last_records(log: Log, partition: Partition, span: Span, offsets: int) -> list[Record]:
    """A quick look at the committed records among the span's last offsets."""
    last = Span(max(span.start, span.end - offsets), span.end)
    batches = read_to_end(log, partition, last, patience_seconds=_PEEK_SECONDS)
    return [record for batch in batches for record in batch.records]


def first_records(
    log: Log, offsets: Mapping[Partition, int], while_waiting: Callable[[], None]
) -> dict[Partition, Record]:
    """The first committed record from each offset on. Some are missing if one cannot be read."""
    found: dict[Partition, Record] = {}
    deadline = time.monotonic() + _FIRST_RECORD_SECONDS
    with suppress(OffsetGone), closing(log.read(offsets)) as reader:
        while len(found) < len(offsets) and time.monotonic() < deadline:
            while_waiting()
            batches = reader.poll(_POLL_SECONDS)
            found = {each.partition: each.records[0] for each in batches if each.records} | found
    return found


def peek(log: Log, topic: str) -> list[Record]:
    """The last few records of the first partition that has any."""
    for partition, span in log.spans(topic).items():
        with suppress(OffsetGone):
            if records := last_records(log, partition, span, offsets=64):
                return records
    return []
