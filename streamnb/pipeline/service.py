"""What services have in common, and what the loop asks of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from streamnb.errors import SettingsError
from streamnb.log import Assignment, Batch, Log, Message, Partition, Topic
from streamnb.pipeline.dead_letters import DeadLetters
from streamnb.pipeline.entries import piece_of
from streamnb.pipeline.follower import Follower
from streamnb.pipeline.intake import Intake
from streamnb.pipeline.peek import latest_records
from streamnb.pipeline.stream import INPUT_OF, Stream


@dataclass
class Tally:
    """What became of records."""

    used: int = 0
    refused: int = 0
    skipped: int = 0

    def add(self, other: "Tally") -> None:
        self.used += other.used
        self.refused += other.refused
        self.skipped += other.skipped


@dataclass
class Outcome:
    messages: list[Message]
    tally: Tally
    after_commit: Callable[[], None] = lambda: None


class Service(ABC):
    """A service lives as long as its connection. After any error the loop makes a new one."""

    name: ClassVar[str]
    keeps_shards: ClassVar[bool] = False
    has_work_due = False  # While it has, a run that is meant to end goes on.

    def __init__(self, stream: Stream, log: Log, while_waiting: Callable[[], None]) -> None:
        self.stream, self.log = stream, log
        self.group, self.input = stream.group(self.name), stream.topic(INPUT_OF[self.name])
        self.input_topic = stream.ensure_topic(log, INPUT_OF[self.name])
        self.model_topic = stream.ensure_topic(log, "model")
        self._check_retention(self.model_topic)
        if stream.is_given("model"):
            # A learner would add partitions to it before it found out.
            for record in latest_records(log, stream.topic("model")):
                piece_of(record, f"Topic {stream.topic('model')}")
        self.intake = Intake(stream, INPUT_OF[self.name], while_waiting)
        self.dead_letters = DeadLetters(
            self.name,
            stream.topic("dead-letters"),
            stream.ensure_topic(log, "dead-letters").max_message_bytes,
        )
        self.follower = Follower(
            log,
            stream.topic("model"),
            self.model_topic,
            keep_shards=self.keeps_shards,
            while_waiting=while_waiting,
        )

    @abstractmethod
    def restore(self, assignment: Assignment) -> dict[Partition, int | None]:
        """Get ready for these partitions, and return where to resume each; None is its start."""

    @abstractmethod
    def process(self, batch: Batch) -> Outcome:
        """What to commit with the batch's offset. Memory may change ahead of the commit."""

    def opening(self, partition: Partition, position: int) -> list[Message]:
        """What to commit on taking a partition over, before any batch."""
        return []

    def split(self, batch: Batch) -> Iterable[Batch]:
        """Cut a batch whose output would be too much for one transaction."""
        return [batch]

    def work_due(self, positions: Mapping[Partition, int]) -> Iterable[tuple[Partition, Outcome]]:
        """What time has brought about. Each is committed before the next is asked for."""
        return ()

    def close(self) -> None:  # noqa: B027
        """Let go of what closing the log does not."""

    def check_topics(self) -> None:
        """Called every few seconds."""
        self._same_topic(self.input, self.input_topic)
        model_topic = self._same_topic(self.stream.topic("model"), self.model_topic)
        self._check_retention(model_topic)
        if self.follower.shards:
            self.follower.notice_partitions(model_topic.partitions)

    def _same_topic(self, name: str, at_start: Topic) -> Topic:
        now = self.log.describe(name)
        if now is None or now.id != at_start.id:
            raise SettingsError(
                f"Topic {name} was deleted{' and made again' if now else ''} while the "
                f"{self.name} ran. To start over, stop all workers and run streamnb reset."
            )
        return now

    def _check_retention(self, topic: Topic, role: str = "model") -> None:
        if topic.expiry:
            raise SettingsError(
                f"Topic {self.stream.topic(role)} has {topic.expiry}, which would delete "
                f"parts of the {role}. Set cleanup.policy=delete, retention.ms=-1 and "
                "retention.bytes=-1 on it."
            )
