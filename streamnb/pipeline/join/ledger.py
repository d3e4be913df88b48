"""One partition's state: written to the state topic first, and to disk once that is committed."""

import logging
from collections.abc import Callable
from contextlib import closing

from streamnb.log import Log, LogError, Partition, Span
from streamnb.pipeline.join.state import Changes, Progress, read_state
from streamnb.pipeline.join.store import Store

logger = logging.getLogger(__name__)


class Ledger:
    def __init__(self, log: Log, partition: Partition, store: Store, blank: Progress) -> None:
        self.partition, self.store, self.progress = partition, store, blank
        self._log = log
        # A commit does not tell the offsets of its records. None of them will be before this.
        self._known_end = 0

    def restore(self, span: Span, while_waiting: Callable[[], None]) -> None:
        """Read on from where the file stops. Changes that it has already do no harm."""
        place = self.store.place()
        if place and span.start <= place[0] <= span.end:
            position, self.progress = place
        else:
            position = span.start
            self.store.clear()
            if position < span.end:
                logger.info("Rebuilding partition %d from %s.", *reversed(self.partition))
        if position < span.end:
            self._replay(position, span.end, while_waiting)
        self._known_end = span.end

    def keep(self, changes: Changes) -> None:
        self.store.write([(self._known_end, changes)], self._known_end, self.progress)

    def trim(self, span: Span) -> None:
        """Delete the records that no open case needs, which keeps the topic to one window."""
        self._known_end = max(self._known_end, span.end)
        if (before := self.store.first_needed_position()) > span.start:
            try:
                self._log.trim(self.partition, before)
            except LogError as error:
                logger.warning("Old records of %s stay: %s", self.partition.topic, error)

    def _replay(self, position: int, end: int, while_waiting: Callable[[], None]) -> None:
        with closing(self._log.read({self.partition: position})) as reader:
            while position < end:
                while_waiting()
                for batch in reader.poll(0.2):
                    changes = []
                    for record in batch.records:
                        state = read_state(record, self.partition.topic)
                        if isinstance(state, Progress):
                            self.progress = state
                        else:
                            changes.append((record.offset, state))
                    if batch.records:
                        # Not past the last record: that is the progress, which must not be trimmed.
                        self.store.write(changes, batch.records[-1].offset, self.progress)
                    position = batch.end
