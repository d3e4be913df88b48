"""The one loop: poll batches, process them, and commit their outputs and offsets together.

There is one way to recover from an error: drop all that may be uncommitted, connect and restore.
"""

import logging
from collections.abc import Callable
from contextlib import closing
from itertools import zip_longest
from typing import TypeAlias

from streamnb.errors import SettingsError
from streamnb.log import Assignment, Batch, Interrupted, Log, Member, OffsetGone, Partition, Span
from streamnb.model.threads import as_helper
from streamnb.pipeline.clock import SYSTEM_CLOCK, Clock
from streamnb.pipeline.committer import Committer
from streamnb.pipeline.items import rest_of
from streamnb.pipeline.model_topic.follower import Outdated
from streamnb.pipeline.model_topic.live_model import LiveModel
from streamnb.pipeline.model_topic.shard import START_OVER
from streamnb.pipeline.service import Tally
from streamnb.pipeline.start import first_offsets, settle_start
from streamnb.pipeline.stream import Stream
from streamnb.pipeline.task import Connection, Task

logger = logging.getLogger(__name__)

MakeTask: TypeAlias = Callable[[Connection], Task]

_POLL_SECONDS = 0.25
_SECONDS_BETWEEN_CHECKS = 2.0
# A rebalance waits for the worker's next poll, so other work must not go on for long.
_LONGEST_SECONDS_UNPOLLED = 1.0
# After this many records, the next are processed during their commit. After fewer, that would only
# make records that arrive meanwhile wait for one more transaction.
_LEAST_BACKLOG = 2000
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 2.0
# A service waits for its broker for ever, but a run that is meant to end has to give up.
_UNTIL_IDLE_PATIENCE_SECONDS = 60.0


class _Stopped(Exception):
    pass


class _Reassigned(Exception):
    """The group has moved on while this worker was restoring."""


class Worker:
    def __init__(
        self,
        stream: Stream,
        make_task: MakeTask,
        until_idle: bool = False,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self.tally = Tally()
        self.clock = clock
        self.last_beat = clock.monotonic()  # When the loop last showed that it is not stuck.
        self.is_serving = False
        self.has_caught_up = False
        self.may_give_up = until_idle
        self._stream, self._make_task, self._until_idle = stream, make_task, until_idle
        self._is_stopping = False
        self._committed_model: LiveModel | None = None
        self._restoring: Member | None = None
        self._backlog: dict[Partition, Span] | None = None  # The input as it was at start-up.
        self._last_success = clock.monotonic()

    def stop(self) -> None:
        """Finish the batch in hand and leave the group. A signal handler may call this."""
        self._is_stopping = True

    def run(self) -> None:
        pause = _SHORTEST_PAUSE_SECONDS
        while not self._is_stopping:
            started = self.clock.monotonic()
            try:
                with closing(self._stream.connect()) as log:
                    return self._run_task(log)
            except _Stopped:
                return None
            except (Interrupted, OffsetGone) as error:
                self.is_serving = False
                failing_for = self.clock.monotonic() - self._last_success
                gives_up = self.may_give_up and failing_for > _UNTIL_IDLE_PATIENCE_SECONDS
                # A worker that never reached its topics has probably been given a wrong address.
                if self._backlog is None or gives_up:
                    raise
                level = logging.INFO if isinstance(error, Outdated) else logging.WARNING
                logger.log(level, "%s Restoring from the log.", error)
            has_worked = self._last_success > started
            pause = (
                _SHORTEST_PAUSE_SECONDS if has_worked else min(2 * pause, _LONGEST_PAUSE_SECONDS)
            )
            self.clock.sleep(pause)
        return None

    def _run_task(self, log: Log) -> None:
        task = self._make_task(
            Connection(self._stream, log, self.clock, self._beat, self._committed_model)
        )
        self._committed_model = None
        try:
            # Only this thread uses its model, so commits can go on during its kernels.
            with closing(task), as_helper():
                self._serve(task)
        finally:
            self._committed_model = task.committed_model()

    def _beat(self) -> None:
        self.last_beat = self.clock.monotonic()
        if self._is_stopping:
            raise _Stopped
        # A restore may wait for a transaction that only a rebalance will end.
        if self._restoring and not self._restoring.keep_alive():
            raise _Reassigned

    def _serve(self, task: Task) -> None:
        committer = Committer(task, self.tally)
        if self._backlog is None:
            settle_start(task.log, self._stream, task.name)
            self._backlog = task.log.spans(task.input)
        while not task.prepare():
            if self._until_idle:
                self.has_caught_up = True
                return
            self.is_serving = True
            self.clock.sleep(_POLL_SECONDS)
            self._beat()
        member = task.log.join(task.group, [task.input])
        next_check = self.clock.monotonic() + _SECONDS_BETWEEN_CHECKS
        is_resumed = False
        while True:
            self._beat()
            polled = member.poll(_POLL_SECONDS)
            if isinstance(polled, Assignment):
                is_resumed = self._resume(task, member, committer, polled)
                self.is_serving |= is_resumed
            elif is_resumed:
                self._process(task, member, committer, polled)
            if self.clock.monotonic() > next_check:
                task.check_topics()
                next_check = self.clock.monotonic() + _SECONDS_BETWEEN_CHECKS
            if self._until_idle and is_resumed and self._is_idle(task, committer.positions):
                self.has_caught_up = True
                return

    def _process(
        self, task: Task, member: Member, committer: Committer, batches: list[Batch]
    ) -> None:
        deadline = self.clock.monotonic() + _LONGEST_SECONDS_UNPOLLED
        try:
            while True:
                self._add(task, member, committer, batches)
                is_backlog = sum(len(batch.records) for batch in batches) >= _LEAST_BACKLOG
                may_go_on = self.clock.monotonic() < deadline and not self._is_stopping
                batches = member.read_on() if task.works_ahead and is_backlog and may_go_on else []
                committer.commit(member, waits=not batches)
                if not batches:
                    break
        finally:
            committer.settle()
        deadline = self.clock.monotonic() + _LONGEST_SECONDS_UNPOLLED
        while outcomes := task.punctuate(committer.positions):
            for outcome in outcomes:
                committer.add(outcome)
            committer.commit(member)
            if self.clock.monotonic() > deadline:
                break
        self._last_success = self.clock.monotonic()

    def _add(self, task: Task, member: Member, committer: Committer, batches: list[Batch]) -> None:
        task.refresh()
        # Partitions take turns, so that one's backlog does not hold up the rest.
        for parts in zip_longest(*map(task.split, batches)):
            for part in parts:
                while part is not None:
                    if not committer.has_room_for(part.partition):
                        committer.commit(member)
                        self._beat()
                        task.refresh()
                    committer.add(outcome := task.process(part))
                    part = rest_of(part, outcome.batch)

    def _resume(
        self, task: Task, member: Member, committer: Committer, assignment: Assignment
    ) -> bool:
        """Restore, and seek each partition. Returns False if the assignment ended meanwhile."""
        task.check_topics()
        began, self._restoring = self.clock.monotonic(), member
        try:
            offsets = task.restore(assignment)
        except _Reassigned:
            return False
        finally:
            self._restoring = None
        # A long restore can cost the worker its place, but that time was not spent failing.
        self._last_success += self.clock.monotonic() - began
        spans = task.log.spans(task.input)
        if None in offsets.values():
            first = first_offsets(task.log, self._stream, task.name)
            offsets = {p: first.get(p) if at is None else at for p, at in offsets.items()}
        committer.positions = {p: _resume_at(p, offset, spans[p]) for p, offset in offsets.items()}
        for partition, position in committer.positions.items():
            member.seek(partition, position)
            committer.add(task.on_resume(Batch(partition, [], position)))
        # This brings the group's offsets and the stored positions level with each other.
        committer.commit(member)
        numbers = ", ".join(str(partition.number) for partition in sorted(offsets)) or "none"
        logger.info("The %s reads %s; partitions: %s.", task.name, task.input, numbers)
        return True

    def _is_idle(self, task: Task, own: dict[Partition, int]) -> bool:
        """Whether the group has committed every partition to where it ended at start-up."""
        backlog = {p: span for p, span in (self._backlog or {}).items() if span.start < span.end}
        if task.has_work_due or any(own[p] < span.end for p, span in backlog.items() if p in own):
            return False
        committed = own if backlog.keys() <= own.keys() else task.log.committed(task.group) | own
        return all(committed.get(partition, 0) >= span.end for partition, span in backlog.items())


def _resume_at(partition: Partition, offset: int | None, span: Span) -> int:
    where = f"partition {partition.number} of {partition.topic}"
    if offset is not None and offset > span.end:
        raise SettingsError(
            f"The saved offset in {where} is {offset}, but it ends at {span.end}: the broker has "
            f"lost records. {START_OVER}"
        )
    if offset is not None and offset < span.start:
        logger.error(
            "GAP: offsets %d to %d of %s were deleted before they were read, and are lost. Going "
            "on from %d. Keep that topic's records for longer.",
            *(offset, span.start - 1, where, span.start),
        )
    if offset is None and span.start > 0:
        logger.warning(
            "Starting at offset %d of %s: the records before it are gone.", span.start, where
        )
    return max(offset or 0, span.start)
