"""A member of a consumer group. The takeover order and the commit order are written here.

Each input partition has a transactional id. A member initialises the ids of all its partitions,
and commits them all through the id of the lowest. So a partition's last owner may have used an id
that now belongs to a third member. It still cannot commit behind the new owner's back:

- If it has not sent its offsets yet, the broker refuses them, because its generation is over.
- If it has, the offsets are unstable until its transaction ends, and the new owner waits for that.
- The wait is short, because every id is initialised by some member in every generation.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from streamnb.log.interface import Assignment, Batch, Message, Partition
from streamnb.log.kafka.adapters import Client, Generation, Producer, Routed
from streamnb.log.kafka.errors import NotYet
from streamnb.log.kafka.fencing import fence
from streamnb.log.kafka.replication import explaining_refusals
from streamnb.log.kafka.topics import TopicCache
from streamnb.log.kafka.watchdog import StallDetector, waits
from streamnb.log.routing import route
from streamnb.log.rules import check_commit, not_owner

_STABLE_OFFSETS_WAIT = 1.0  # While offsets are unstable, the group is checked this often.


class KafkaMember:
    def __init__(
        self, client: Client, cache: TopicCache, group: str, topics: Sequence[str]
    ) -> None:
        self._client = client
        self._cache = cache
        self._group = group
        self._action = f"read {', '.join(topics)} as group {group} from"
        self._generation: Generation | None = None  # Set once its takeover is complete.
        self._owned: frozenset[Partition] = frozenset()
        self._producer: Producer | None = None
        self._polls_as_member = 0
        self._join_stall = StallDetector(client.timeouts.answer)
        self.is_closed = False
        with client.translated(self._action):
            self._consumer = client.group_consumer(group, topics)

    def poll(self, timeout: float) -> list[Batch] | Assignment:
        with self._client.translated(self._action):
            for seconds in waits(timeout):
                if self._consumer.has_lost_topic():
                    self._release()
                found = self._consumer.poll(seconds, self._generation)
                self._check_join_ends(found)
                if isinstance(found, Generation):
                    return self._take_over(found)
                if found:
                    return found
        return []

    def read_on(self) -> list[Batch]:
        with self._client.translated(self._action):
            return self._consumer.read_on()

    def keep_alive(self) -> bool:
        with self._client.translated(self._action):
            if self._consumer.has_lost_topic():
                self._release()
            return self._generation is not None and self._consumer.holds(self._generation)

    def seek(self, partition: Partition, offset: int) -> None:
        if partition not in self._owned:
            raise not_owner(self._group, partition)
        with self._client.translated(self._action):
            self._consumer.seek(partition, offset)

    def commit(self, offsets: Mapping[Partition, int], messages: Sequence[Message]) -> None:
        check_commit(self._group, offsets, messages, self._owned)
        if not offsets:
            return
        producer, generation = self._producer, self._generation
        if producer is None or generation is None:  # An earlier commit has failed.
            raise not_owner(self._group, min(offsets))
        routed = route(messages, self._cache.require)
        topics = ", ".join(sorted({topic for topic, _ in offsets}))
        with (
            explaining_refusals(self._cache, routed),
            self._client.translated(f"commit {topics} for group {self._group} on"),
        ):
            try:
                _transact(producer, routed, offsets, generation)
            except BaseException:
                self._producer = None
                producer.abort()
                producer.close()
                raise

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._consumer.close()
            self._release()

    def _check_join_ends(self, found: list[Batch] | Generation) -> None:
        """Both clients would wait for five minutes for a reply to a join that has been lost."""
        if found or (self._generation and self._consumer.holds(self._generation)):
            self._polls_as_member += 1
        if self._join_stall.is_stalled(self._polls_as_member):
            raise NotYet(
                f"joining the group took over {self._client.timeouts.answer:g} s: another worker "
                "is busy with a long batch, or the broker does not answer"
            )

    def _take_over(self, generation: Generation) -> Assignment:
        self._release()
        self._consumer.reset(generation.partitions)
        fence(self._client, self._group, generation.partitions, self._keep)
        committed = self._stable_offsets(generation)
        if committed is None:
            self._release()
            return Assignment({})
        self._generation, self._owned = generation, frozenset(generation.partitions)
        return Assignment(committed)

    def _keep(self, producer: Producer) -> None:
        self._producer = producer

    def _stable_offsets(self, generation: Generation) -> dict[Partition, int | None] | None:
        """Wait until no open transaction holds these offsets. None if the generation ends first.

        The member that should end such a transaction may die, and its id may then come here.
        """
        for _ in waits(self._client.timeouts.answer):
            with suppress(NotYet):
                return self._consumer.committed(generation.partitions, _STABLE_OFFSETS_WAIT)
            if not self._consumer.holds(generation):
                return None
        raise NotYet("the group's offsets are held by an open transaction, or get no answer")

    def _release(self) -> None:
        self._generation, self._owned = None, frozenset()
        producer, self._producer = self._producer, None
        if producer is not None:
            producer.close()


def _transact(
    producer: Producer, routed: Routed, offsets: Mapping[Partition, int], generation: Generation
) -> None:
    """Write the messages and the group's offsets in one transaction.

    The order of the two does not matter to the next owner. Once the broker has accepted the
    offsets, nobody takes over their partitions until the transaction has ended.
    """
    producer.begin_transaction()
    if producer.registers_offsets_first:
        producer.send_offsets(offsets, generation.group_metadata)
    # Every write must be acknowledged first, because Kafka would commit after a failed one.
    producer.write(routed)
    if not producer.registers_offsets_first:
        producer.send_offsets(offsets, generation.group_metadata)
    producer.commit_transaction()
