"""What the services need from a log, and what each back end must promise."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

from streamnb.errors import StreamnbError

Headers = Sequence[tuple[str, bytes | None]]


class LogError(StreamnbError):
    """The log refused, and would refuse again: a missing right, a record that is too large."""


class Interrupted(LogError):
    """Trying again may work: the broker is down, the disk is full, or this worker was fenced.

    A commit that raises this may or may not have happened. Close the log and all that came from
    it, drop whatever was derived from the batch, and restore.
    """


class OffsetGone(LogError):
    """The position to read from lies outside what the partition holds now."""


class Partition(NamedTuple):
    topic: str
    number: int


class Span(NamedTuple):
    """The first offset that is kept, and the true end, open transactions included."""

    start: int
    end: int


class Replication(NamedTuple):
    replicas: int = 1  # Of the partition that has the fewest.
    min_insync_replicas: int = 1

    @property
    def is_short(self) -> bool:
        return self.replicas < self.min_insync_replicas

    def __str__(self) -> str:
        return f"{self.replicas} replica(s) and min.insync.replicas={self.min_insync_replicas}"


class Topic(Struct, frozen=True):
    id: str  # Changes when the topic is deleted and made again. Compare with `same_topic_id`.
    partitions: int
    max_message_bytes: int  # A message whose `size` is at most this is accepted.
    expiry: str | None  # The setting by which records vanish ("retention.ms=1000"), if any.
    replication: Replication = Replication()


class Record(Struct, gc=False):
    offset: int
    key: bytes | None
    value: bytes | None
    headers: Headers
    timestamp_ms: int


class Batch(Struct):
    """Committed records of one partition, in order.

    Offsets have gaps, so `end`, the position after this batch, can lie past the last record, and
    a batch can move the position without holding any.
    """

    partition: Partition
    records: list[Record]
    end: int


class Message(Struct, gc=False):
    """A record to write. With no partition, the key's murmur2 hash picks one; with no key, any."""

    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: Headers = ()
    partition: int | None = None

    @property
    def size(self) -> int:
        """An upper bound on the bytes that this takes in a record, framing of headers included."""
        size = len(self.value or b"") + len(self.key or b"")
        for name, value in self.headers:
            size += len(name.encode()) + len(value or b"") + 10
        return size


def oversized(messages: Sequence[Message], max_bytes: int) -> list[int]:
    """The indexes of the messages whose `size` is over the limit."""
    # A cheap upper bound usually shows that there are none.
    values, keys = (filter(None, map(attrgetter(name), messages)) for name in ("value", "key"))
    bound = max(map(len, values), default=0) + max(map(len, keys), default=0)
    if bound <= max_bytes and not any(map(attrgetter("headers"), messages)):
        return []
    return [place for place, message in enumerate(messages) if message.size > max_bytes]


class Assignment(Struct):
    """All the partitions that a member now owns, each with the group's committed offset, if any.

    Their earlier owners are fenced, and their open transactions are committed or aborted.
    """

    committed: dict[Partition, int | None]


class Resource(NamedTuple):
    kind: Literal["Topic", "Group", "TransactionalId"]
    name: str


class BrokerSetting(NamedTuple):
    name: str
    bound: int
    is_most: bool  # Whether `bound` is a maximum. Otherwise it is a minimum.
    value: int | None = None  # None if this user may not see it.


class Survey(Struct):
    rights: dict[Resource, set[str]] = {}  # As Kafka spells them. Empty where there are no users.
    not_creatable: dict[str, str] = {}  # Topics that are refused whatever the rights, and why.
    settings: list[BrokerSetting] = []
    planned: dict[str, Replication] = {}  # What new topics would get, where the broker tells.
    brokers: int = 1
    # Whether a topic with fewer replicas than its min.insync.replicas refuses every write.
    refuses_short_topics: bool = False

    def allows(self, resource: Resource, operation: str) -> bool:
        return not self.rights or operation in self.rights[resource]


class Reader(Protocol):
    def poll(self, timeout: float) -> list[Batch]:
        """Return what has arrived, bounded in bytes, waiting up to `timeout` seconds for any.

        Raises `OffsetGone` and never jumps. It raises the same once it finds that a topic was
        deleted or made again, which on Kafka can take a few seconds.
        """

    def close(self) -> None: ...


class Member(Protocol):
    """One worker of a group."""

    def poll(self, timeout: float) -> list[Batch] | Assignment:
        """Like `Reader.poll`, but returns each new assignment before any of its records.

        After an assignment, which may be empty, `seek` each of its partitions before polling.
        """

    def read_on(self) -> list[Batch]:
        """More records that have already arrived. It takes no part in the group, so `poll` soon.

        Once it has returned some, `commit` may run on another thread, until the next `poll`.
        """

    def keep_alive(self) -> bool:
        """Take part in the group without taking records. Call it often during a long restore.

        False means that the last assignment is over. Then seek and commit nothing more, and
        `poll` until the next one comes.
        """

    def seek(self, partition: Partition, offset: int) -> None: ...

    def commit(self, offsets: Mapping[Partition, int], messages: Sequence[Message]) -> None:
        """Write the messages and the group's offsets in one transaction, all or nothing.

        It cannot succeed once another member has been told that it owns one of the partitions.
        So name every partition that the messages come from, even if its offset has not moved.
        """

    def close(self) -> None:
        """Leave the group at once. Never raises, and does not wait long for a dead broker."""


class Override(Protocol):
    """One transaction from outside a group. A later override of the same group fences it."""

    def begin(self, messages: Sequence[Message]) -> None:
        """Write these, and then fence the group's members, whose next commits will fail.

        Until the transaction ends, nobody can read to the ends of the partitions written to.
        """

    def commit(self, messages: Sequence[Message]) -> None:
        """Write these too, and commit."""

    def close(self) -> None:
        """Abort, unless it has committed. Never raises."""


class ReadWrite(Protocol):
    """Reading and writing records."""

    def append(self, messages: Sequence[Message]) -> None:
        """Write outside any group, in order, and return once all are durable."""

    def read(self, positions: Mapping[Partition, int]) -> Reader: ...

    def join(self, group: str, topics: Sequence[str]) -> Member: ...

    def override(self, group: str, partitions: Sequence[Partition], seconds: float) -> Override:
        """Return once any earlier override has ended. `partitions` are all that the group reads.

        If this process dies, the transaction is aborted about `seconds` after it began.
        """


class Admin(Protocol):
    """Creating, describing and deleting topics and groups."""

    def create_topic(
        self, name: str, partitions: int, *, keep_forever: bool = False, replicas: int | None = None
    ) -> None:
        """Make the topic unless it exists, and return once it can be used.

        Without `replicas` it gets the broker's default. The embedded log keeps one copy.
        """

    def grow_topic(self, name: str, partitions: int) -> None:
        """Add partitions until the topic has at least this many."""

    def delete_topic(self, name: str) -> None:
        """Delete the topic if it exists."""

    def describe(self, name: str) -> Topic | None: ...

    def spans(self, topic: str) -> dict[Partition, Span]:
        """Empty if there is no such topic. Other calls that need one raise `LogError`.

        No call takes a topic that it has seen for deleted on the word of one reply.
        """

    def offsets_at(self, topic: str, timestamp_ms: int) -> dict[Partition, int]:
        """In each partition, the first record stamped at or after this time, or else the end."""

    def trim(self, partition: Partition, before: int) -> None:
        """Delete the records before this offset."""

    def committed(self, group: str) -> dict[Partition, int]:
        """The group's offsets. A commit may take a moment to show, both here and to readers."""

    def has_members(self, group: str) -> bool: ...

    def delete_group(self, group: str) -> None:
        """Forget the group's offsets, if it has any. Refused while it has members."""

    def survey(
        self, resources: list[Resource], new_topics: Mapping[str, bool], replicas: int | None = None
    ) -> Survey:
        """What this user may do. It changes nothing, and disturbs no worker.

        `new_topics`, each with its `keep_forever`, are those of `resources` to try creating,
        with this many replicas.
        """


class Log(ReadWrite, Admin, Protocol):
    """A connection. No call hangs: one that gets no answer raises `Interrupted`."""

    def close(self) -> None:
        """Also closes the readers and members that are still open. Never raises."""
