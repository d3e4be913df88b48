"""A task connects one service to the log: it makes its topics, restores it and keeps it fresh."""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar, NamedTuple

from streamnb.errors import SettingsError
from streamnb.log import Assignment, Batch, Log, Partition, Topic, same_topic_id
from streamnb.pipeline.clock import Clock
from streamnb.pipeline.intake import Intake, Preprocess
from streamnb.pipeline.model_topic.entries import check_is_model_topic
from streamnb.pipeline.model_topic.live_model import LiveModel
from streamnb.pipeline.positions import Positions, open_positions
from streamnb.pipeline.service import Outcome, Service
from streamnb.pipeline.stream import INPUT_OF, POSITIONS, Stream

logger = logging.getLogger(__name__)


class Connection(NamedTuple):
    """What the loop gives each task that it makes."""

    stream: Stream
    log: Log
    clock: Clock
    # A long wait must call this often. It raises when the worker has been told to stop.
    while_waiting: Callable[[], None]
    committed_model: LiveModel | None = None  # That of the task before, which an error ended.


class Task:
    """A task lives as long as its connection. After any error the loop makes a new one.

    The loop calls `prepare`, and for each assignment `restore`, and `on_resume` for each partition.
    For each poll it calls `refresh`, `process` and `punctuate`, and `after_commit` after a commit.
    """

    name: ClassVar[str]
    service: Service
    positions: Positions | None = None  # For a service whose own state does not hold its offsets.
    has_work_due = False  # While this is true, a run with --until-idle goes on.
    works_ahead = False  # Whether it can process a batch before `after_commit` of the last.

    def __init__(self, connection: Connection) -> None:
        self.stream, self.log, self.clock, self.while_waiting, _ = connection
        stream, role = self.stream, INPUT_OF[self.name]
        self.group, self.input = stream.group(self.name), stream.topic(role)
        self.input_topic = stream.ensure_topic(self.log, role)
        self.model_topic = stream.ensure_topic(self.log, "model")
        stream.check_kept_forever("model", self.model_topic)
        if stream.is_given("model"):
            # Otherwise a learner would add partitions to the wrong topic before it found out.
            check_is_model_topic(self.log, stream.topic("model"))

    def prepare(self) -> bool:
        """Do before joining what would hold partitions up. False asks for another call."""
        return True

    def restore(self, assignment: Assignment) -> dict[Partition, int | None]:
        """Get ready for these partitions, and return where to resume each; None is its start."""
        stored = self.positions.read(self.while_waiting) if self.positions else {}
        if any(at is not None and at < stored.get(p, 0) for p, at in assignment.committed.items()):
            logger.warning(
                "The offsets of group %s were moved back, but the %s goes on from where it "
                "stopped. To read records again, stop it, delete topic %s, and move them again.",
                *(self.group, self.name, self.stream.topic(POSITIONS)),
            )
        # Workers of the first release commit only the group's offsets, so either may be ahead.
        return {
            p: max(at or 0, stored[p]) if p in stored else at
            for p, at in assignment.committed.items()
        }

    def on_resume(self, start: Batch) -> Outcome:
        """What to commit on taking a partition over. `start` is empty, and ends at its position."""
        return Outcome(start)

    def refresh(self) -> None:
        """Take in what other workers have written since the last poll."""

    def split(self, batch: Batch) -> Iterable[Batch]:
        """Cut a batch that would be too much for one transaction."""
        return [batch]

    def process(self, batch: Batch) -> Outcome:
        return self.service.process(batch)

    def punctuate(self, positions: Mapping[Partition, int]) -> list[Outcome]:
        """Work that no record brought about: at most one outcome for each partition.

        They are committed together, and it is then called again, until it returns none.
        """
        return []

    def after_commit(self) -> None:
        """Do what must not happen unless the commit did, such as deleting old records."""
        if self.positions:
            self.positions.after_commit()

    def check_topics(self) -> None:
        """Notice topics that were deleted, grown or reconfigured. Called every few seconds."""
        self.describe_again(self.input, self.input_topic)
        self.model_topic = self.describe_again(self.stream.topic("model"), self.model_topic)
        self.stream.check_kept_forever("model", self.model_topic)

    def committed_model(self) -> LiveModel | None:
        """A model that holds only what was read from the log, so that the next task can go on."""
        return None

    def close(self) -> None:
        """Let go of what closing the log does not."""

    def open_positions(self) -> Positions | None:
        topic_ids = self.input_topic.id, self.model_topic.id
        return open_positions(self.log, self.stream, self.name, *topic_ids)

    def intake(self, preprocess: Preprocess | None) -> Intake:
        return Intake(self.stream, INPUT_OF[self.name], preprocess, self.clock, self.while_waiting)

    def describe_again(self, name: str, before: Topic) -> Topic:
        now = self.log.describe(name)
        if now is None or not same_topic_id(now.id, before.id):
            raise SettingsError(
                f"Topic {name} was deleted{' and made again' if now else ''} while the "
                f"{self.name} ran. Stop all workers. Then go on from a saved model with streamnb "
                "restore FILE, or start over with streamnb reset."
            )
        return now


def cut_batch(batch: Batch, size: int) -> tuple[Batch, Batch]:
    """The first records, and the rest, of which there must be some."""
    partition, records = batch.partition, batch.records
    first = Batch(partition, records[:size], records[size].offset)
    return first, Batch(partition, records[size:], batch.end)
