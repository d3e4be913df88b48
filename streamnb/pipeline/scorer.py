"""The scorer: events in, predictions out, from the latest model."""

import logging
import os
import socket
from collections.abc import Iterator, Mapping
from functools import partial

from msgspec import Struct

from streamnb.errors import InputError, RefusalKind
from streamnb.log import Assignment, Batch, Headers, Message, Partition, Record, oversized
from streamnb.model.warm_up import warm_up
from streamnb.pipeline.intake import Intake
from streamnb.pipeline.items import Item
from streamnb.pipeline.join.awaiting import PendingWriter
from streamnb.pipeline.join.pending import open_pending_topic
from streamnb.pipeline.metrics.reports import Details, Serving
from streamnb.pipeline.model_topic.live_model import LiveModel
from streamnb.pipeline.model_topic.rebuilding import RebuildingFollower
from streamnb.pipeline.model_topic.roles import ModelRoles
from streamnb.pipeline.predictor import Predictor, ScorerOptions
from streamnb.pipeline.service import Outcome
from streamnb.pipeline.stream import Stream
from streamnb.pipeline.task import Connection, Task, cut_batch
from streamnb.records.predictions import rows_at_once
from streamnb.records.tracker import Refusals, without

logger = logging.getLogger(__name__)

# These describe the event's payload, and would be untrue of a prediction's.
_PAYLOAD_HEADERS = (
    *("content-type", "content_type", "contenttype", "content-encoding", "content-length"),
    "ce_",  # CloudEvents.
    *("__value_schema_id", "apicurio.value."),  # Schema registries.
    *("__typeid__", "__contenttypeid__", "__keytypeid__"),  # Spring's Java types of the value.
)
_SECONDS_BETWEEN_IDLE_REPORTS = 2.0


class RecordSource(Struct, gc=False):
    topic: str
    partition: int
    offset: int


class ItemSource(RecordSource, gc=False):
    item: int


class Scorer(Predictor):
    """The service: it puts each prediction on the predictions topic, under its event's key."""

    def __init__(
        self,
        options: ScorerOptions,
        stream: Stream,
        intake: Intake,
        live: LiveModel,
        max_message_bytes: int,
        pending: PendingWriter | None = None,
    ) -> None:
        super().__init__(options, stream, intake, live, pending)
        self._output, self._max_message_bytes = stream.topic("predictions"), max_message_bytes

    def process(self, batch: Batch) -> Outcome:
        partition = batch.partition
        made = self.predict(batch, partial(_sources, *partition), partial(RecordSource, *partition))
        messages = [
            Message(self._output, value, event.key, event.headers and _passed_on(event.headers))
            for value, event in zip(made.values, made.events, strict=True)
        ]
        too_large = self._too_large(messages)
        return self.outcome(made, list(without(messages, too_large)), too_large)

    def _too_large(self, messages: list[Message]) -> Refusals:
        most = self._max_message_bytes
        return {
            position: InputError(
                f"its prediction would take {messages[position].size:,} bytes, and "
                f"{self._output} accepts {most:,}",
                kind=RefusalKind.TOO_LARGE,
            )
            for position in oversized(messages, most)
        }


def _sources(topic: str, number: int, events: list[Record]) -> list[RecordSource]:
    return [
        ItemSource(topic, number, event.offset, event.item)
        if type(event) is Item
        else RecordSource(topic, number, event.offset)
        for event in events
    ]


def _passed_on(headers: Headers) -> Headers:
    return [header for header in headers if not header[0].lower().startswith(_PAYLOAD_HEADERS)]


class ScorerTask(Task):
    name = "scorer"
    service: Scorer
    works_ahead = True

    def __init__(self, options: ScorerOptions, connection: Connection) -> None:
        super().__init__(connection)
        stream, log = self.stream, self.log
        self._is_pinned = options.pinned is not None
        live = self._follower = RebuildingFollower(
            log,
            stream,
            self.model_topic,
            self.clock,
            self.while_waiting,
            lambda new: warm_up(new.settings, options.answering.explains, options.awaits_labels),
        )
        if connection.committed_model:
            live.go_on_from(connection.committed_model)
        self._examples_to_await = self._ends_of_examples() if stream.champion else {}
        self._has_told_of_waiting = False
        max_bytes, pending = stream.ensure_topic(log, "predictions").max_message_bytes, None
        if options.awaits_labels:
            # Events wait for the learner, whose field names may not be those of a pinned model.
            stored, topic = ModelRoles(stream, log, {}), open_pending_topic(stream, log)
            pending = (
                PendingWriter(topic, stored.stored, partial(stored.tenant_field, options.tenant))
                if self._is_pinned
                else PendingWriter(
                    topic,
                    lambda: live.model.roles if live.model else None,
                    lambda: live.model.settings.tenant or None if live.model else options.tenant,
                )
            )
        intake = self.intake(options.preprocess)
        self.service = Scorer(options, stream, intake, live, max_bytes, pending)
        self.positions = self.open_positions()
        self._worker = f"{socket.gethostname()}:{os.getpid()}"
        self._partitions: list[int] = []
        self._note_reported(None)

    def prepare(self) -> bool:
        """A challenger's answers are there to be judged, so it gives none before it has learnt."""
        if self._is_pinned:
            return True
        live = self._follower
        read = self.log.committed(self.stream.group("learner")) if self._examples_to_await else {}
        live.catch_up(written_here=())
        is_behind = any(read.get(p, 0) < end for p, end in self._examples_to_await.items())
        if not self.stream.champion or (live.model and live.model.labels and not is_behind):
            return True
        if not self._has_told_of_waiting:
            self._has_told_of_waiting = True
            logger.info("%s scores nothing until its learner has caught up.", self.stream.name)
        return False

    def restore(self, assignment: Assignment) -> dict[Partition, int | None]:
        if not self._is_pinned:
            # The last owner may have served a newer version than this worker has seen.
            self._follower.catch_up()
        self._partitions = sorted(partition.number for partition in assignment.committed)
        self._note_reported(None)
        return super().restore(assignment)

    def refresh(self) -> None:
        self._follower.poll()

    def split(self, batch: Batch) -> Iterator[Batch]:
        while len(batch.records) > (size := rows_at_once(self.service.model, len(batch.records))):
            first, batch = cut_batch(batch, size)
            yield first
        yield batch

    def process(self, batch: Batch) -> Outcome:
        outcome = self.service.process(batch)
        if batch.records:
            outcome.details.serving = self._note_reported(self._serving())
        return outcome

    def punctuate(self, positions: Mapping[Partition, int]) -> list[Outcome]:
        """With no events to report on, still tell the monitor of a new model."""
        is_due = positions and self.clock.monotonic() > self._next_idle_report
        if is_due and (serving := self._serving()) != self._reported:
            partition = min(positions)
            details = Details(serving=self._note_reported(serving))
            return [Outcome(Batch(partition, [], positions[partition]), details=details)]
        return []

    def check_topics(self) -> None:
        super().check_topics()
        if self._follower.shards:
            self._follower.notice_partitions(self.model_topic.partitions)

    def committed_model(self) -> LiveModel | None:
        return None if self._follower.is_outdated else self._follower

    def close(self) -> None:
        self._follower.close()

    def _ends_of_examples(self) -> dict[Partition, int]:
        """Only a first start waits for the learner."""
        spans = (
            {} if self.log.committed(self.group) else self.log.spans(self.stream.topic("examples"))
        )
        return {partition: span.end for partition, span in spans.items() if span.start < span.end}

    def _serving(self) -> Serving:
        stamp, learnt_at = self.service.stamp, self._follower.learnt_at
        return Serving(
            self._worker,
            self._partitions,
            stamp.version,
            stamp.examples,
            learnt_at,
            self._is_pinned,
            self.service.setup,
        )

    def _note_reported(self, serving: Serving | None) -> Serving | None:
        self._reported = serving
        self._next_idle_report = self.clock.monotonic() + _SECONDS_BETWEEN_IDLE_REPORTS
        return serving
