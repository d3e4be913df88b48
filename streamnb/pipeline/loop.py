"""The one loop: poll a batch, process it, and commit its outputs and its offset together.

There is one way to recover from an error: drop everything in memory, connect again and restore.
"""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from typing import TypeAlias

from streamnb.errors import SettingsError
from streamnb.log import Assignment, Interrupted, Log, Member, OffsetGone, Partition, Span
from streamnb.pipeline.service import Outcome, Service, Tally
from streamnb.pipeline.shard import START_OVER
from streamnb.pipeline.start import first_offsets, settle_start
from streamnb.pipeline.stream import Stream

logger = logging.getLogger(__name__)

MakeService: TypeAlias = Callable[[Stream, Log, Callable[[], None]], Service]

_POLL_SECONDS = 0.25
_SECONDS_BETWEEN_CHECKS = 2.0
_LONGEST_PAUSE_SECONDS = 2.0
# A service waits for its broker for ever, but a run that is meant to end has to.
_UNTIL_IDLE_PATIENCE_SECONDS = 60.0


class _Stopped(Exception):
    pass


class Worker:
    def __init__(self, stream: Stream, make_service: MakeService, until_idle: bool = False) -> None:
        self.tally = Tally()
        self.last_beat = time.monotonic()  # When the loop last showed that it is not stuck.
        self.is_serving = False
        self.has_caught_up = False
        self.may_give_up = until_idle
        self._stream, self._make_service, self._until_idle = stream, make_service, until_idle
        self._is_stopping = False
        self._backlog: dict[Partition, Span] | None = None
        self._last_success = time.monotonic()

    def stop(self) -> None:
        """Finish the batch in hand and leave the group. A signal handler may call this."""
        self._is_stopping = True

    def run(self) -> None:
        pause = 0.05
        while not self._is_stopping:
            started = time.monotonic()
            try:
                with closing(self._stream.connect()) as log:
                    service = self._make_service(self._stream, log, self._beat)
                    with closing(service):
                        return self._serve(log, service)
            except _Stopped:
                return None
            except (Interrupted, OffsetGone) as error:
                self.is_serving = False
                failing_for = time.monotonic() - self._last_success
                gives_up = self.may_give_up and failing_for > _UNTIL_IDLE_PATIENCE_SECONDS
                if self._backlog is None or gives_up:
                    raise
                logger.warning("%s Restoring from the log.", error)
            pause = 0.05 if self._last_success > started else min(2 * pause, _LONGEST_PAUSE_SECONDS)
            time.sleep(pause)
        return None

    def _beat(self) -> None:
        self.last_beat = time.monotonic()
        if self._is_stopping:
            raise _Stopped

    def _serve(self, log: Log, service: Service) -> None:
        if self._backlog is None:
            settle_start(log, self._stream, service.name)
            self._backlog = log.spans(service.input)
        member = log.join(service.group, [service.input])
        next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
        positions: dict[Partition, int] | None = None
        while True:
            self._beat()
            polled = member.poll(_POLL_SECONDS)
            if isinstance(polled, Assignment):
                positions = self._resume(log, member, service, polled)
                self.is_serving = True
            elif positions is not None:
                service.follower.poll()
                for batch in polled:
                    for part in service.split(batch):
                        self._beat()
                        self._commit(member, part.partition, part.end, service.process(part))
                        positions[part.partition] = part.end
                for partition, outcome in service.work_due(positions):
                    self._commit(member, partition, positions[partition], outcome)
                self._last_success = time.monotonic()
            if time.monotonic() > next_check:
                service.check_topics()
                next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
            if (
                self._until_idle
                and positions is not None
                and not service.has_work_due
                and self._is_idle(log, service, positions)
            ):
                self.has_caught_up = True
                return

    def _commit(self, member: Member, partition: Partition, offset: int, outcome: Outcome) -> None:
        member.commit(partition, offset, outcome.messages)
        self.tally.add(outcome.tally)
        outcome.after_commit()

    def _resume(
        self, log: Log, member: Member, service: Service, assignment: Assignment
    ) -> dict[Partition, int]:
        service.check_topics()
        began = time.monotonic()
        offsets, spans = service.restore(assignment), log.spans(service.input)
        # A long restore can cost the worker its place. That time was not spent failing.
        self._last_success += time.monotonic() - began
        if None in offsets.values():
            first = first_offsets(log, self._stream, service.name)
            offsets = {p: first.get(p) if at is None else at for p, at in offsets.items()}
        positions = {p: _resume_at(p, offset, spans[p]) for p, offset in offsets.items()}
        for partition, position in positions.items():
            member.seek(partition, position)
            opening = service.opening(partition, position)
            if opening or assignment.committed[partition] != position:
                member.commit(partition, position, opening)
        numbers = ", ".join(str(partition.number) for partition in sorted(positions)) or "none"
        logger.info("The %s reads %s; partitions: %s.", service.name, service.input, numbers)
        return positions

    def _is_idle(self, log: Log, service: Service, own: dict[Partition, int]) -> bool:
        """Whether the group has committed every partition to where it ended at start-up."""
        backlog = {p: span for p, span in (self._backlog or {}).items() if span.start < span.end}
        if any(own[p] < span.end for p, span in backlog.items() if p in own):
            return False
        committed = own if backlog.keys() <= own.keys() else log.committed(service.group) | own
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
