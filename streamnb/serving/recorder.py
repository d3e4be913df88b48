"""What follows from an answer: its event waits for a label, and the monitor is told.

No answer waits for the broker, so this is written afterwards, from a backlog in memory.
"""

import logging
import os
import socket
import time
from collections import deque
from itertools import islice

from streamnb.analysis.judging import add_predicted
from streamnb.log import Batch, Log, Message, Partition, same_topic_id
from streamnb.model.settings import Roles
from streamnb.pipeline.clock import SYSTEM_CLOCK
from streamnb.pipeline.join.awaiting import PendingWriter
from streamnb.pipeline.join.pending import PendingTopic, open_pending_topic
from streamnb.pipeline.log_thread import LogThread
from streamnb.pipeline.metrics.reporter import Reporter
from streamnb.pipeline.metrics.reports import SERVER, Serving, Setup
from streamnb.pipeline.model_topic.follower_thread import FollowerThread
from streamnb.pipeline.model_topic.roles import ModelRoles
from streamnb.pipeline.service import Outcome
from streamnb.records.predictions import ModelStamp

logger = logging.getLogger(__name__)

MAX_BACKLOG_BYTES = 64 << 20

_MESSAGES_AT_ONCE = 5_000
_MOST_SAMPLES = 32
_SECONDS_BETWEEN_WRITES = 0.1
_SECONDS_BETWEEN_REPORTS = 0.5
_SECONDS_BETWEEN_WARNINGS = 10.0


class Recorder(LogThread):
    def __init__(
        self, follower: FollowerThread, awaits_labels: bool, is_pinned: bool, tenant: str | None
    ) -> None:
        super().__init__(follower.stream)
        self.pending: PendingWriter | None = None  # With `awaits_labels`, once it is ready.
        self._topic: PendingTopic | None = None
        self.backlog = deque[Message]()
        self.dropped = 0  # Events that were answered, but will not wait for a label.
        self._follower, self._awaits_labels, self._is_pinned = follower, awaits_labels, is_pinned
        self._roles: ModelRoles | None = None
        self._stored_roles: Roles | None = None
        self._stored_tenant = self._given_tenant = tenant
        self._backlog_bytes, self._next_warning = 0, 0.0
        self._unreported: Outcome | None = None
        self._model_topic_id = ""
        self._worker = f"{socket.gethostname()}:{os.getpid()}"

    @property
    def is_ready(self) -> bool:
        return self.pending is not None or not self._awaits_labels

    def _learner_roles(self) -> Roles | None:
        """Events wait for the learner, whose field names may not be those of a pinned model."""
        return model.roles if (model := self._follower.model) else self._stored_roles

    def _tenant_field(self) -> str | None:
        model = self._follower.model
        return model.settings.tenant or None if model else self._stored_tenant

    def _look_up_names(self) -> None:
        if self._roles:
            self._stored_tenant = self._roles.tenant_field(self._given_tenant)
            self._stored_roles = self._roles.stored()

    def add(self, outcome: Outcome, stamp: ModelStamp, setup: Setup) -> None:
        with self.lock:
            self._keep(outcome.messages)
            for refusal in outcome.refusals.values():
                self._drop(1, str(refusal))
            # With no model topic there is no stream to report to, and none should be made.
            if outcome.details.predicted and (stamp.id or self._awaits_labels):
                serving = Serving(self._worker, [], stamp.version, stamp.examples, setup=setup)
                outcome.details.serving = serving
                self._note(outcome)

    def follow(self, log: Log) -> None:
        reporter = self._open(log) if self._awaits_labels else None
        next_report, is_last = 0.0, False
        while not is_last:
            is_last = self.stopping.wait(_SECONDS_BETWEEN_WRITES)
            is_report_due = self._unreported and (is_last or time.monotonic() > next_report)
            if not (self.backlog or is_report_due):
                continue
            if reporter is None or self._was_reset(log):
                reporter = self._open(log)
            self._look_up_names()
            self._write_backlog(log)
            if is_report_due:
                self._report(log, reporter)
                next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS
            self.error = None

    def _was_reset(self, log: Log) -> bool:
        """A server is in no group, so `reset` does not wait for it to stop."""
        topic = log.describe(self.stream.topic("model"))
        return topic is None or not same_topic_id(topic.id, self._model_topic_id)

    def _open(self, log: Log) -> Reporter:
        stream = self.stream
        model, metrics = stream.ensure_topic(log, "model"), stream.ensure_topic(log, "metrics", 1)
        self._model_topic_id = model.id
        if self._is_pinned:
            self._roles = ModelRoles(stream, log, {})
            self._look_up_names()
        if self._awaits_labels:
            self._topic = open_pending_topic(stream, log)
            self.pending = self.pending or PendingWriter(
                self._topic, self._learner_roles, self._tenant_field
            )
        return Reporter(SERVER, stream, metrics.max_message_bytes, model.id, SYSTEM_CLOCK)

    def _keep(self, messages: list[Message]) -> None:
        size = sum(message.size for message in messages)
        if self._backlog_bytes + size <= MAX_BACKLOG_BYTES:
            self.backlog += messages
            self._backlog_bytes += size
        else:
            self._drop(len(messages), f"{MAX_BACKLOG_BYTES >> 20} MiB are waiting for the broker")

    def _drop(self, events: int, cause: str) -> None:
        self.dropped += events
        if time.monotonic() > self._next_warning:
            self._next_warning = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
            logger.warning(
                f"{self.dropped:,} answered event(s) will not get their labels. The latest: %a",
                cause[:300],
            )

    def _write_backlog(self, log: Log) -> None:
        """After a failure some may be written twice. The joiner takes only an id's first event."""
        with self.lock:
            left = len(self.backlog)
        while left:
            with self.lock:
                messages = list(islice(self.backlog, min(left, _MESSAGES_AT_ONCE)))
            log.append(self._routed(messages))
            with self.lock:
                self._backlog_bytes -= sum(self.backlog.popleft().size for _ in messages)
            left -= len(messages)

    def _routed(self, messages: list[Message]) -> list[Message]:
        """A reset may have replaced the topic since these were made."""
        topic = self._topic
        assert topic
        fitting = [message for message in messages if message.size <= topic.max_message_bytes]
        if too_large := len(messages) - len(fitting):
            with self.lock:
                self._drop(too_large, f"it is too large for {topic.name}")
        for message in fitting:
            message.partition = topic.partition_of(message.key or b"")
        return fitting

    def _note(self, later: Outcome) -> None:
        if self._unreported is None:
            nothing = Batch(Partition("", 0), [], 0)
            self._unreported = Outcome(nothing, tally=later.tally, details=later.details)
            return
        details = self._unreported.details
        assert details.predicted
        assert later.details.predicted
        self._unreported.tally.add(later.tally)
        add_predicted(details.predicted, later.details.predicted)
        details.serving = later.details.serving
        if later.details.samples:
            details.samples = (details.samples + later.details.samples)[-_MOST_SAMPLES:]

    def _report(self, log: Log, reporter: Reporter) -> None:
        with self.lock:
            outcome, self._unreported = self._unreported, None
        try:
            log.append(reporter.on(outcome) if outcome else [])
        except BaseException:
            with self.lock:
                later, self._unreported = self._unreported, outcome
                if later:
                    self._note(later)
            raise
