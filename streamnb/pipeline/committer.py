"""Every transaction of every service is made here."""

from concurrent.futures import Future

from streamnb.background import in_background
from streamnb.log import Member, Partition
from streamnb.pipeline.dead_letters import DeadLetters
from streamnb.pipeline.metrics.reporter import Reporter
from streamnb.pipeline.service import Outcome, Tally
from streamnb.pipeline.task import Task

# Once a transaction holds this much, the next batch goes into another. That bounds memory.
_FULL_BYTES = 8 << 20


class Committer:
    """Gathers the outcomes of all of a worker's partitions into one transaction."""

    def __init__(self, task: Task, tally: Tally) -> None:
        self.positions: dict[Partition, int] = {}  # How far each owned partition is committed.
        self._task, self._tally = task, tally
        self._outcomes: dict[Partition, Outcome] = {}
        self._bytes = 0
        self._under_way: tuple[Future[None], dict[Partition, Outcome]] | None = None
        stream, log = task.stream, task.log
        max_bytes = stream.ensure_topic(log, "dead-letters").max_message_bytes
        self._dead_letters = DeadLetters(task.name, stream, max_bytes, task.clock)
        # One partition puts reports in one order, in which every monitor finds the same drift.
        max_bytes = stream.ensure_topic(log, "metrics", partitions=1).max_message_bytes
        self._reporter = Reporter(task.name, stream, max_bytes, task.model_topic.id, task.clock)

    def has_room_for(self, partition: Partition) -> bool:
        """A partition gets one outcome, since its next may depend on what follows the commit."""
        return partition not in self._outcomes and self._bytes < _FULL_BYTES

    def add(self, outcome: Outcome) -> None:
        assert outcome.batch.partition not in self._outcomes
        self._outcomes[outcome.batch.partition] = outcome
        self._bytes += sum([len(message.value or b"") for message in outcome.messages])

    def commit(self, member: Member, waits: bool = True) -> None:
        """The commit order. Only the transaction is atomic, so nothing lasting may precede it.

        1. Gather the service's messages, a dead letter for each refusal, and the reports.
        2. Write them, the stored positions and the group's offsets in one transaction.
        3. Only then count them, and let the task delete old records or write its local store.

        Unless it `waits`, step 2 runs on another thread, and step 3 in `settle`.
        """
        self.settle()
        outcomes, self._outcomes, self._bytes = self._outcomes, {}, 0
        if not outcomes:
            return
        self._dead_letters.check_share(outcomes.values())
        messages = []
        for outcome in outcomes.values():
            messages += outcome.messages
            messages += self._dead_letters.for_batch(outcome.batch, outcome.refusals)
            messages += self._reporter.on(outcome)

        offsets = {partition: outcome.batch.end for partition, outcome in outcomes.items()}
        if self._task.positions:
            messages += self._task.positions.messages(offsets)
        if waits:
            member.commit(offsets, messages)
            self._count(outcomes)
        else:
            transaction = in_background("commit", lambda: member.commit(offsets, messages))
            self._under_way = transaction, outcomes

    def settle(self) -> None:
        """Wait for the transaction that is under way. No other may begin unless it succeeded."""
        if self._under_way:
            (transaction, outcomes), self._under_way = self._under_way, None
            transaction.result()
            self._count(outcomes)

    def _count(self, outcomes: dict[Partition, Outcome]) -> None:
        for partition, outcome in outcomes.items():
            self.positions[partition] = outcome.batch.end
            self._tally.add(outcome.tally)
        self._task.after_commit()
