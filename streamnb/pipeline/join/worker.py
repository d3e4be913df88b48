"""What `streamnb join` runs: the joiner's task, and the router's beside it."""

import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct

from streamnb.errors import SettingsError
from streamnb.log import Assignment, Batch, Partition, same_topic_id
from streamnb.model.input.labels import Label
from streamnb.pipeline.clock import SYSTEM_CLOCK, Clock
from streamnb.pipeline.intake import Preprocess
from streamnb.pipeline.join.changelog import Changelog
from streamnb.pipeline.join.examples import ExampleWriter, joined_for
from streamnb.pipeline.join.joiner import Joiner
from streamnb.pipeline.join.pending import open_pending_topic
from streamnb.pipeline.join.priority import Priority
from streamnb.pipeline.join.router import Router
from streamnb.pipeline.join.state import Progress, Timeline
from streamnb.pipeline.join.store import Store
from streamnb.pipeline.join.watermark import Watermark
from streamnb.pipeline.loop import Worker
from streamnb.pipeline.model_topic.roles import ModelRoles
from streamnb.pipeline.reading import existing_spans
from streamnb.pipeline.service import Outcome
from streamnb.pipeline.stream import JOIN_STATE, Stream
from streamnb.pipeline.task import Connection, Task

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_PUNCTUATIONS = 0.1


class JoinerOptions(Struct, frozen=True):
    state_dir: Path
    window_seconds: float | None = None  # By default, the one that was last given.
    default_label: Label | None = None
    roles: dict[str, str] = {}  # Those in which labels differ from the model's examples.
    preprocess: Preprocess | None = None
    tenant: str | None = None  # The tenant field, until there is a model to name it.
    priority: Priority | None = None


class RouterTask(Task):
    name = "router"

    def __init__(self, options: JoinerOptions, connection: Connection) -> None:
        super().__init__(connection)
        model_roles = ModelRoles(self.stream, self.log, options.roles)
        self.service = Router(
            self.intake(options.preprocess),
            open_pending_topic(self.stream, self.log),
            lambda: msgspec.structs.replace(model_roles.get(), **options.roles),
            lambda: model_roles.tenant_field(options.tenant),
            options.priority,
        )
        self.positions = self.open_positions()


class JoinerTask(Task):
    name = "joiner"
    service: Joiner

    def __init__(self, options: JoinerOptions, connection: Connection) -> None:
        super().__init__(connection)
        stream, log = self.stream, self.log
        self._options = options
        self._state_name, self._state = (
            stream.topic(JOIN_STATE),
            open_pending_topic(stream, log).state,
        )
        stream.check_kept_forever(JOIN_STATE, self._state)
        self._examples = ExampleWriter(
            stream.topic("examples"),
            stream.ensure_topic(log, "examples"),
            joined_for(stream.name, self.model_topic.id),
            ModelRoles(stream, log, options.roles).get,
        )
        self.service = Joiner(self._examples, options.default_label, options.priority)
        self._changelogs = self.service.changelogs
        self._labels = Watermark(stream, log, self.clock, "router")
        self._events = Watermark(stream, log, self.clock, "scorer")
        self._next_punctuation = 0.0
        self.has_work_due = True
        if self.input_topic.partitions > self._state.partitions:
            logger.warning(
                "Only the first %d partition(s) of %s are used, so that ids stay where they are.",
                *(self._state.partitions, self.input),
            )

    def restore(self, assignment: Assignment) -> dict[Partition, int | None]:
        self.close()
        offsets, spans = dict(assignment.committed), existing_spans(self.log, self._state_name)
        folder = self.stream.state_folder(self._options.state_dir)
        for partition in [p for p in offsets if p.number < self._state.partitions]:
            own = Partition(self._state_name, partition.number)
            store = Store(folder, own.number, self._state.id)
            blank = Progress(self.input_topic.id, self._state.partitions)
            changelog = Changelog(own, self._state.max_message_bytes, store, blank)
            self._changelogs[own.number] = changelog
            changelog.restore(self.log, spans[own], self.while_waiting)
            self._check_belongs(changelog.progress)
            # The offset stored with the state is the truth. The group's can expire or be moved.
            offsets[partition] = changelog.progress.offset
        self.has_work_due = True
        return offsets

    def on_resume(self, start: Batch) -> Outcome:
        """Store a new window length at once, since this run may get no record in the partition."""
        changelog, window = (
            self._changelogs.get(start.partition.number),
            self._options.window_seconds,
        )
        if changelog is None or not window or window == changelog.progress.window_seconds:
            return Outcome(start)
        changelog.progress.window_seconds = window
        return Outcome(start, changelog.write({}))

    def punctuate(self, positions: Mapping[Partition, int]) -> list[Outcome]:
        if (now := self.clock.monotonic()) < self._next_punctuation:
            return []
        latest = max((c.progress.latest_event_time for c in self._changelogs.values()), default=0)
        self._events.advance(positions, latest)
        self._labels.advance(positions, latest)
        outcomes = self._close_windows(positions)
        self.has_work_due = bool(outcomes) or self._labels.event_time is None
        if not outcomes:
            self._next_punctuation = now + _SECONDS_BETWEEN_PUNCTUATIONS
        return outcomes

    def _close_windows(self, positions: Mapping[Partition, int]) -> list[Outcome]:
        if self._labels.event_time is None:
            return []
        watermarks = {
            Timeline.DATED_EVENT: self._labels.event_time,
            Timeline.UNDATED_EVENT: self._labels.time or 0.0,
            Timeline.EARLY_LABEL: self._events.time or 0.0,
        }
        return self.service.close_windows(watermarks, positions)

    def after_commit(self) -> None:
        for changelog in self._changelogs.values():
            changelog.save()

    def check_topics(self) -> None:
        super().check_topics()
        self.stream.check_kept_forever(
            JOIN_STATE, self.describe_again(self._state_name, self._state)
        )
        self._examples.topic = self.stream.ensure_topic(self.log, "examples")
        spans = existing_spans(self.log, self._state_name)
        for changelog in self._changelogs.values():
            changelog.trim(self.log, spans[changelog.partition])

    def close(self) -> None:
        while self._changelogs:
            self._changelogs.popitem()[1].store.close()

    def _check_belongs(self, progress: Progress) -> None:
        if not same_topic_id(progress.pending_topic_id, self.input_topic.id):
            problem = f"was made from another topic than {self.input}, or that was made again"
        elif progress.partitions != self._state.partitions:
            problem = (
                f"has grown from {progress.partitions} to {self._state.partitions} partitions, so "
                "labels would miss their events"
            )
        else:
            return
        raise SettingsError(f"{self._state_name} {problem}. To start over, run streamnb reset.")


class JoinWorker(Worker):
    def __init__(
        self,
        stream: Stream,
        options: JoinerOptions,
        until_idle: bool = False,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        super().__init__(stream, partial(JoinerTask, options), until_idle, clock)
        # The router stops with the joiner, which is not idle before the labels have come through.
        self._router = Worker(stream, partial(RouterTask, options), clock=clock)
        self._router.may_give_up = until_idle

    @property
    def loops(self) -> list[Worker]:
        return [self, self._router]

    def run(self) -> None:
        with ThreadPoolExecutor(1, "router") as pool:
            routing = pool.submit(self._router.run)
            routing.add_done_callback(lambda _: self.stop())
            try:
                super().run()
            finally:
                self._router.stop()
        routing.result()
        self.tally.refused += self._router.tally.refused
        self.tally.skipped += self._router.tally.skipped
