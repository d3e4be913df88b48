"""A quick look at the live model's settings and fields, which does not read all of it."""

import time
from contextlib import closing, suppress

from streamnb.log import Log, OffsetGone, Partition, Record, Span
from streamnb.pipeline.entries import Assembler, Entry, piece_of

_RECORDS = 64
_PATIENCE_SECONDS = 2.0  # An open transaction can hide the end.


def latest_records(log: Log, topic: str) -> list[Record]:
    """The last few records of the first partition that has any."""
    for partition, span in log.spans(topic).items():
        with suppress(OffsetGone):
            last = Span(max(span.start, span.end - _RECORDS), span.end)
            if records := read_span(log, partition, last):
                return records
    return []


def latest_entries(log: Log, topic: str) -> list[Entry]:
    assembler = Assembler()
    records = latest_records(log, topic)
    entries = (assembler.add(piece_of(r, f"Topic {topic}"), r.value or b"") for r in records)
    return [entry for entry in entries if entry]


def read_span(log: Log, partition: Partition, span: Span) -> list[Record]:
    records: list[Record] = []
    position = span.start
    if position == span.end:
        return records
    with closing(log.read({partition: position})) as reader:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while position < span.end and time.monotonic() < deadline:
            for batch in reader.poll(0.1):
                records, position = records + batch.records, batch.end
                deadline = time.monotonic() + _PATIENCE_SECONDS
    return records
