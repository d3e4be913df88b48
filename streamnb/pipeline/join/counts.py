"""What has become of events and labels, read from the end of the state topic."""

from collections import Counter
from contextlib import suppress

from msgspec.structs import asdict

from streamnb.log import Log, OffsetGone, Partition, Span
from streamnb.pipeline.join.state import Counts, Progress, read_state
from streamnb.pipeline.peek import read_span
from streamnb.pipeline.stream import JOIN_STATE, Stream


def read_counts(log: Log, stream: Stream) -> dict[str, int]:
    total = Counter(asdict(Counts()))
    for partition in log.spans(stream.topic(JOIN_STATE)):
        total.update(asdict(_latest(log, partition)))
    return dict(total)


def _latest(log: Log, partition: Partition) -> Counts:
    """Look ever further back: the last records may be of a transaction that did not commit."""
    reach = 2
    while True:
        span = log.spans(partition.topic)[partition]
        start = max(span.start, span.end - reach)
        with suppress(OffsetGone):
            for record in reversed(read_span(log, partition, Span(start, span.end))):
                if isinstance(state := read_state(record, partition.topic), Progress):
                    return state.counts
            if start == span.start:
                return Counts()
            reach *= 8
