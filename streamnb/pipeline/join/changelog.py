"""One partition of the joiner's state topic, and the local store that is a copy of it."""

import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import asdict

from streamnb.log import NO_TOPIC_IDS, Log, LogError, Message, OffsetGone, Partition, Span
from streamnb.pipeline.join.state import Changes, Counts, Progress, as_messages, read_state
from streamnb.pipeline.join.store import Store
from streamnb.pipeline.reading import last_records, read_to_end
from streamnb.pipeline.stream import JOIN_STATE, Stream

logger = logging.getLogger(__name__)

_SELDOM = "repeated", "outranked", "forgotten"  # These are shown only once they have happened.


class Changelog:
    """Changes are written to the topic first, and to the store once they are committed."""

    def __init__(
        self, partition: Partition, max_message_bytes: int, store: Store, blank: Progress
    ) -> None:
        self.partition, self.max_message_bytes = partition, max_message_bytes
        self.store, self.progress = store, blank
        self.unsaved: Changes | None = None  # Written to the topic, but not yet to the store.
        # A commit does not tell the offsets of its records, but none of them is before this one.
        self._known_end = 0

    def restore(self, log: Log, span: Span, while_waiting: Callable[[], None]) -> None:
        """Read on from where the store stops. Changes that it has already do no harm."""
        place = self.store.place()
        if place and span.start <= place[0] <= span.end:
            position, self.progress = place
        else:
            position = span.start
            self.store.clear()
            if position < span.end:
                logger.info("Rebuilding partition %d from %s.", *reversed(self.partition))
        for batch in read_to_end(log, self.partition, Span(position, span.end), while_waiting):
            changes = []
            for record in batch.records:
                state = read_state(record, self.partition.topic)
                if isinstance(state, Progress):
                    self.progress = state
                else:
                    changes.append((record.offset, state))
            if batch.records:
                # The last record is the progress. Stopping at it keeps it from being trimmed.
                self.store.write(changes, batch.records[-1].offset, self.progress)
        self._known_end = span.end

    def write(self, changes: Changes) -> list[Message]:
        """The messages to commit. Call `save` after the commit, and before the next `write`."""
        self.unsaved = changes
        return as_messages(changes, self.progress, self.partition, self.max_message_bytes)

    def save(self) -> None:
        if self.unsaved is not None:
            self.store.write([(self._known_end, self.unsaved)], self._known_end, self.progress)
            self.unsaved = None

    def trim(self, log: Log, span: Span) -> None:
        """Delete the records that no open case needs, which keeps the topic to one window."""
        self._known_end = max(self._known_end, span.end)
        if (before := self.store.first_needed_position()) > span.start:
            try:
                log.trim(self.partition, before)
            except LogError as error:
                logger.warning("Old records of %s stay: %s", self.partition.topic, error)


def read_counts(log: Log, stream: Stream) -> dict[str, int]:
    """What has become of events and labels, from the end of each partition of the state topic."""
    total = Counter(asdict(Counts()))
    for progress in read_progress(log, stream).values():
        total.update(asdict(progress.counts))
    return {what: count for what, count in total.items() if count or what not in _SELDOM}


def began_without_topic_ids(log: Log, stream: Stream) -> bool:
    """Whether the joiner's state dates from a time when the broker had no topic ids."""
    return any(p.pending_topic_id in NO_TOPIC_IDS for p in read_progress(log, stream).values())


def read_progress(log: Log, stream: Stream) -> dict[int, Progress]:
    """By the number of each partition that has any."""
    latest = {p.number: _latest_progress(log, p) for p in log.spans(stream.topic(JOIN_STATE))}
    return {number: progress for number, progress in latest.items() if progress}


def _latest_progress(log: Log, partition: Partition) -> Progress | None:
    """Look ever further back, since the last records may be of a transaction that was aborted."""
    offsets = 2
    while True:
        span = log.spans(partition.topic)[partition]
        with suppress(OffsetGone):
            for record in reversed(last_records(log, partition, span, offsets)):
                if isinstance(state := read_state(record, partition.topic), Progress):
                    return state
            if offsets >= span.end - span.start:
                return None
            offsets *= 8
