"""The joiner: pending events and labels in, examples and its own state out."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from streamnb.errors import InputError, SettingsError
from streamnb.log import Assignment, Batch, Log, Message, Partition, Record
from streamnb.pipeline.join.answers import judge_answers
from streamnb.pipeline.join.horizon import Horizon
from streamnb.pipeline.join.ledger import Ledger
from streamnb.pipeline.join.options import JoinerOptions
from streamnb.pipeline.join.outlet import Outlet
from streamnb.pipeline.join.pending import PendingEvent, PendingLabel, PendingTopic, read_pending
from streamnb.pipeline.join.rules import Step
from streamnb.pipeline.join.state import Clock, Progress, as_messages
from streamnb.pipeline.join.store import Store
from streamnb.pipeline.metrics.reporter import Reporter
from streamnb.pipeline.service import Outcome, Service, Tally
from streamnb.pipeline.stream import JOIN_STATE, Stream

logger = logging.getLogger(__name__)

_ROOM_FOR_LABELS = 16 << 10  # Beside an event: its id, two labels, and headers.
_BYTES_PER_SWEEP = 1 << 20
_SECONDS_PER_TURN = 1.0  # Windows that end must not keep the joiner from its group for long.
_SECONDS_BETWEEN_LOOKS = 0.1


class Joiner(Service):
    name = "joiner"

    def __init__(
        self, options: JoinerOptions, stream: Stream, log: Log, while_waiting: Callable[[], None]
    ) -> None:
        super().__init__(stream, log, while_waiting)
        self._options, self._while_waiting = options, while_waiting
        self._state_name, self._state = stream.topic(JOIN_STATE), PendingTopic(stream, log).state
        self._check_retention(self._state, JOIN_STATE)
        self._outlet = Outlet(stream, log, options.roles, self.model_topic)
        self._labels, self._events = Horizon(stream, log, "router"), Horizon(stream, log, "scorer")
        self._ledgers: dict[int, Ledger] = {}
        self._reporter = Reporter(self)
        self._next_look = 0.0
        self.has_work_due = True
        if self.input_topic.partitions > self._state.partitions:
            logger.warning(
                "Only the first %d partition(s) of %s are used, so that ids stay where they are.",
                *(self._state.partitions, self.input),
            )

    def restore(self, assignment: Assignment) -> dict[Partition, int | None]:
        self.close()
        offsets, spans = dict(assignment.committed), self.log.spans(self._state_name)
        folder = self.stream.state_folder(self._options.state_dir)
        for partition in [p for p in offsets if p.number < self._state.partitions]:
            own = Partition(self._state_name, partition.number)
            store = Store(folder, own.number, self._state.id)
            blank = Progress(self.input_topic.id, self._state.partitions)
            ledger = self._ledgers[own.number] = Ledger(self.log, own, store, blank)
            ledger.restore(spans[own], self._while_waiting)
            self._check_belongs(ledger.progress)
            # The offset stored with the state is the truth. The group's can expire or be moved.
            offsets[partition] = ledger.progress.offset
        self.has_work_due = True
        return offsets

    def opening(self, partition: Partition, position: int) -> list[Message]:
        """Write a new window down at once, as this run may get no record in the partition."""
        ledger, window = self._ledgers.get(partition.number), self._options.window_seconds
        if ledger is None or not window or window == ledger.progress.window_seconds:
            return []
        ledger.progress.window_seconds = window
        return as_messages({}, ledger.progress, ledger.partition, self._state.max_message_bytes)

    def process(self, batch: Batch) -> Outcome:
        ledger = self._ledgers.get(batch.partition.number)
        if ledger is None:
            refusals = dict.fromkeys(range(len(batch.records)), "this partition is not in use")
            tally, letters = Tally(0, len(refusals)), self.dead_letters.for_batch(batch, refusals)
            return Outcome(letters + self._reporter.on_batch(batch, tally, refusals), tally)
        progress, refusals = ledger.progress, {}
        cases = ledger.store.get([record.key for record in batch.records if record.key])
        step = Step(cases, progress.counts, self._options.default_label)
        for place, record in enumerate(batch.records):
            try:
                key, pending = self._read(record)
            except InputError as error:
                refusals[place] = str(error)
                continue
            if isinstance(pending, PendingLabel):
                step.add_label(key, pending, arrived=record.timestamp_ms / 1000)
                continue
            step.add_event(key, pending)
            if pending.is_dated:
                progress.latest_event_time = max(progress.latest_event_time, pending.time)
        progress.offset = batch.end
        outcome = self._outcome(ledger, step)
        outcome.messages += self.dead_letters.for_batch(batch, refusals)
        outcome.tally.refused = len(refusals)
        outcome.messages += self._reporter.on_batch(batch, outcome.tally, refusals, **_news(step))
        return outcome

    def work_due(self, positions: Mapping[Partition, int]) -> Iterator[tuple[Partition, Outcome]]:
        """End the windows that are over, oldest first."""
        if (started := time.monotonic()) < self._next_look:
            return
        self._next_look = started + _SECONDS_BETWEEN_LOOKS
        latest = max((own.progress.latest_event_time for own in self._ledgers.values()), default=0)
        self._events.advance(positions, latest)
        self._labels.advance(positions, latest)
        self.has_work_due = True
        if self._labels.event_time is None:
            return
        clocks = {
            Clock.DATED_EVENT: self._labels.event_time,
            Clock.UNDATED_EVENT: self._labels.time or 0.0,
            Clock.EARLY_LABEL: self._events.time or 0.0,
        }
        for clock, now in clocks.items():
            for number, ledger in self._ledgers.items():
                until = now - ledger.progress.window_seconds
                while cases := ledger.store.oldest(clock, until, _BYTES_PER_SWEEP):
                    step = Step(cases, ledger.progress.counts, self._options.default_label)
                    for key in cases:
                        step.end_window(key)
                    outcome = self._outcome(ledger, step)
                    if used := outcome.tally.used:
                        outcome.messages += [
                            self._reporter.message(number, used=used, **_news(step))
                        ]
                    yield Partition(self.input, number), outcome
                    if time.monotonic() > started + _SECONDS_PER_TURN:
                        return
        self.has_work_due = False

    def check_topics(self) -> None:
        super().check_topics()
        self._check_retention(self._same_topic(self._state_name, self._state), JOIN_STATE)
        self._outlet.notice_partitions()
        spans = self.log.spans(self._state_name)
        for ledger in self._ledgers.values():
            ledger.trim(spans[ledger.partition])

    def close(self) -> None:
        while self._ledgers:
            self._ledgers.popitem()[1].store.close()

    def _read(self, record: Record) -> tuple[bytes, PendingEvent | PendingLabel]:
        pending = read_pending(record.value or b"")
        if not record.key:
            raise InputError("it has no key, so it was not written by a scorer or a joiner")
        if isinstance(pending, PendingEvent):
            most = min(self._outlet.max_message_bytes, self._state.max_message_bytes)
            room = most - _ROOM_FOR_LABELS
            if len(pending.row) + len(pending.served) + len(pending.answer) > room:
                pending.served = pending.answer = b""
            if len(pending.row) > room:
                raise InputError(
                    f"the event takes {len(pending.row):,} bytes, which leaves no room for its "
                    f"labels in an example or a record of state of {most:,}"
                )
        return record.key, pending

    def _outcome(self, ledger: Ledger, step: Step) -> Outcome:
        examples = self._outlet.messages(step.releases)
        most = self._state.max_message_bytes
        state = as_messages(step.changes, ledger.progress, ledger.partition, most)
        return Outcome(examples + state, Tally(len(examples)), partial(ledger.keep, step.changes))

    def _check_belongs(self, progress: Progress) -> None:
        if progress.pending_topic_id != self.input_topic.id:
            problem = f"was made from another topic than {self.input}, or that was made again"
        elif progress.partitions != self._state.partitions:
            problem = (
                f"has grown from {progress.partitions} to {self._state.partitions} partitions, so "
                "labels would miss their events"
            )
        else:
            return
        raise SettingsError(f"{self._state_name} {problem}. To start over, run streamnb reset.")


def _news(step: Step) -> dict[str, object]:
    judged = judge_answers(step.answers, step.truths)
    return {"judged": judged, "awaited": step.awaited, "labelled": len(step.answers)}
