"""The thread that reads the workers' reports into the history, and polls each group's lag."""

import logging
import time
from contextlib import closing

from streamnb.errors import InputError
from streamnb.log import Batch, Interrupted, Log, LogError, Partition, same_topic_id
from streamnb.monitor.checkpoint import Checkpoints, encode, same_topics
from streamnb.monitor.history import History
from streamnb.monitor.stalls import Stalls
from streamnb.pipeline.admin.status import read_lag
from streamnb.pipeline.log_thread import LogThread
from streamnb.pipeline.metrics.reports import read_report
from streamnb.pipeline.stream import Stream

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_POLLS = 1.0
_SECONDS_BETWEEN_CHECKPOINTS = 300.0
_CATCH_UP_SECONDS = 3.0  # A dead worker's open transaction can hide the end of the reports.
_REPORTS_PER_LOCK = 200


class Watcher(LogThread):
    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self.history = History()
        self.lag: dict[str, int] = {}
        self.running: dict[str, bool] = {}
        self.stalls = Stalls(stream)
        self.has_caught_up = False  # Until it has, the totals are too low to show.
        self._topic_ids: list[str] = []
        self._partition = Partition(stream.topic("metrics"), 0)
        self._has_warned = False

    def follow(self, log: Log) -> None:
        topic_ids = self._poll_broker(log)
        if not same_topics(topic_ids, self._topic_ids):
            with self.lock:
                self.history, self.has_caught_up, self._topic_ids = History(), False, []
        span = log.spans(self._partition.topic).get(self._partition)
        if not topic_ids or span is None:
            self.has_caught_up, self.error = True, None
            self.stopping.wait(_SECONDS_BETWEEN_POLLS / 2)
            return
        checkpoints = Checkpoints(self.stream, log, topic_ids)
        if not self._topic_ids:
            self._restore(checkpoints)
        self._topic_ids = topic_ids
        notes = self.history.notes
        if not span.start <= notes.position <= span.end:
            logger.warning("Reports in %s were deleted before they were read.", self._partition[0])
            notes.position, notes.has_gap = min(max(notes.position, span.start), span.end), True
        self._read(log, span.end, checkpoints)

    def _read(self, log: Log, end: int, checkpoints: Checkpoints) -> None:
        notes = self.history.notes
        # Noting the lag moves the timeline to now, so older reports must be read first.
        self.has_caught_up = notes.position >= end
        polled_at = saved_at = moved_at = time.monotonic()
        with closing(log.read({self._partition: notes.position})) as reader:
            while not self.stopping.is_set():
                for batch in reader.poll(0.2):
                    self._add_batch(batch)
                    moved_at = time.monotonic()
                now, self.error = time.monotonic(), None
                if notes.position >= end or now - moved_at > _CATCH_UP_SECONDS:
                    self.has_caught_up = True
                if now - polled_at > _SECONDS_BETWEEN_POLLS:
                    if self._poll_broker(log) != self._topic_ids:
                        return
                    polled_at = time.monotonic()
                    if self.has_caught_up:
                        with self.lock:
                            self.history.timeline.note_lag(time.time(), self.lag)
                if now - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
                    self._save(checkpoints)
                    saved_at = now
        self._save(checkpoints)

    def _add_batch(self, batch: Batch) -> None:
        # The key is the model topic's id. It tells our reports from those of another model.
        own_id, notes = self._topic_ids[1], self.history.notes
        for start in range(0, len(batch.records), _REPORTS_PER_LOCK):
            with self.lock:
                now, self.answered_at = time.time(), time.monotonic()
                for record in batch.records[start : start + _REPORTS_PER_LOCK]:
                    try:
                        if record.key and same_topic_id(record.key.decode("latin-1"), own_id):
                            self.history.add(read_report(record.value or b""), now)
                    except InputError as error:
                        self._warn_once(f"Offset {record.offset} of {batch.partition[0]}: {error}.")
                    notes.position = record.offset + 1
        notes.position = batch.end

    def _poll_broker(self, log: Log) -> list[str]:
        """Update the lag. Return the ids of the metrics and model topics, once both exist."""
        stream = self.stream
        topics = [log.describe(stream.topic(role)) for role in ("metrics", "model")]
        lag = read_lag(log, stream)
        running = {service: log.has_members(stream.group(service)) for service in lag}
        self.stalls.poll(log, {service: own for service, own in lag.items() if running[service]})
        with self.lock:
            self.lag, self.running, self.answered_at = lag, running, time.monotonic()
        return [topic.id for topic in topics if topic] if all(topics) else []

    def _restore(self, checkpoints: Checkpoints) -> None:
        try:
            history = checkpoints.load() or History()
        except Interrupted:
            raise
        except LogError as error:
            logger.warning("The saved history cannot be read: %s", error)
            history = History()
        with self.lock:
            self.history = history

    def _save(self, checkpoints: Checkpoints) -> None:
        """Even with no new reports, as the lag grows most while the workers are down."""
        if self.history.timeline.began is None:
            return
        try:
            # Readers merge the scores that are waiting, so encoding needs the lock too.
            with self.lock:
                data = encode(self.history, self._topic_ids)
            checkpoints.save(data, self.history.notes.position)
        except LogError as error:
            logger.warning("The history was not saved: %s", error)

    def _warn_once(self, text: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning("%s Such records are skipped.", text)
