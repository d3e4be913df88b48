"""The examples that the joiner makes: how it writes them, and what their headers say."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from hashlib import blake2b
from zlib import crc32

import msgspec

from streamnb.errors import InputError, RefusalKind
from streamnb.log import NO_TOPIC_IDS, Batch, Log, Message, Record, Topic
from streamnb.log.routing import partition_for_key
from streamnb.model.input.labels import Label, checked_label
from streamnb.model.input.times import checked_seconds
from streamnb.model.served import LEFT_OUT
from streamnb.model.settings import Roles
from streamnb.pipeline.headers import JOINED_FOR, OLD_LABEL, SERIAL, SERVED, TIME, is_joined
from streamnb.pipeline.join.changelog import began_without_topic_ids
from streamnb.pipeline.join.rules import Release
from streamnb.pipeline.model_topic.ledger import Serials
from streamnb.pipeline.stream import Stream

_encode = msgspec.json.encode
_SERIALS = re.compile(rb"(\d{1,18}) (\d{1,18}) (\d{1,18})")


def joined_for(stream_name: str, model_topic_id: str) -> bytes:
    return f"{stream_name} {model_topic_id}".encode()


@dataclass
class Resets:
    """After a reset, events and labels are joined again, so the earlier examples must not count."""

    stream_name: str
    model_topic_id: str
    # It is asked only about examples that were joined before the broker had topic ids.
    began_without_topic_ids: Callable[[], bool] = lambda: False

    @classmethod
    def of(cls, log: Log, stream: Stream) -> "Resets":
        """A challenger's examples are joined for its champion, so the champion's resets count."""
        joining = stream.champion or stream
        model_topic = log.describe(joining.topic("model"))
        had_no_ids = cache(partial(began_without_topic_ids, log, joining))
        return cls(joining.name, model_topic.id if model_topic else NO_TOPIC_IDS[0], had_no_ids)

    def skip_earlier(self, batch: Batch) -> None:
        for record in batch.records:
            if is_joined(record) and self.is_from_before(dict(record.headers).get(JOINED_FOR)):
                record.value = None  # It is then skipped, like a tombstone.

    def is_from_before(self, joined_for: bytes | None) -> bool:
        name, _, topic_id = (joined_for or b"").decode(errors="replace").rpartition(" ")
        if name != self.stream_name or self.model_topic_id in (topic_id, *NO_TOPIC_IDS):
            return False
        return topic_id not in NO_TOPIC_IDS or not self.began_without_topic_ids()


@dataclass
class ExampleWriter:
    name: str
    topic: Topic  # The task replaces it when the topic grows.
    joined_for: bytes
    roles: Callable[[], Roles]

    def messages(self, releases: Sequence[Release], partition: int) -> list[Message]:
        """`partition` is the joiner's. Each case notes the partition that its example went to."""
        if not releases:
            return []
        label_field = _encode(self.roles().label)
        return [self._message(release, partition, label_field) for release in releases]

    def _message(self, release: Release, partition: int, label_field: bytes) -> Message:
        key, case, label, old_label, served, serial, old_serial = release
        # Only the shard that has the counts can take them back, however the topic has grown.
        if case.examples_partition is None:
            case.examples_partition = partition_for_key(key, self.topic.partitions)
        headers = [(TIME, f"{case.since:.6f}".encode()), (JOINED_FOR, self.joined_for)]
        headers.append((SERIAL, b"%d %d %d" % (partition, serial, old_serial)))
        if served:
            headers.append((SERVED, served))
        if old_label is not None:
            headers.append((OLD_LABEL, _encode(old_label)))
        # The row is never empty, as it has its id.
        value = b"%b,%b:%b}" % (case.row[:-1], label_field, _encode(label))
        return Message(self.name, value, key, headers, case.examples_partition)


class Joined:
    """The headers of one of the joiner's examples."""

    def __init__(self, record: Record) -> None:
        self._key, self._headers = record.key or b"", dict(record.headers)

    @property
    def seconds(self) -> float:
        return checked_seconds((self._headers[TIME] or b"").decode(errors="replace"))

    @property
    def case(self) -> str:
        """The same for an event's first example and for its corrections."""
        return blake2b(
            b"%b %b" % (self._headers[TIME] or b"", self._key), digest_size=8
        ).hexdigest()

    @property
    def old_label(self) -> Label | None:
        header = self._headers.get(OLD_LABEL)
        return _old_label(header) if header else None

    @property
    def serials(self) -> Serials | None:
        """None if the joiner was of a release that did not number its examples."""
        if match := _SERIALS.fullmatch(self._headers.get(SERIAL) or b""):
            joiner = f"{crc32(self._headers.get(JOINED_FOR) or b''):08x}:{int(match[1])}"
            return Serials(joiner, int(match[2]), int(match[3]))
        return None

    def served_to(self, stream_name: str) -> bytes | None:
        """The scores that this stream is to tune on, as `Update.served` has them."""
        if self._headers.get(OLD_LABEL):
            return b""  # A relabel is no new evidence on how good the scores are.
        # A challenger reads the champion's examples, whose scores say nothing about its own.
        name = (self._headers.get(JOINED_FOR) or b"").rpartition(b" ")[0]
        served = self._headers.get(SERVED) or b""
        return served if name == stream_name.encode() and served != LEFT_OUT else None


def _old_label(header: bytes) -> Label:
    try:
        return checked_label(msgspec.json.decode(header))
    except (ValueError, RecursionError):
        raise InputError(
            f"the header {OLD_LABEL} does not hold a label as JSON", kind=RefusalKind.BAD_LABEL
        ) from None
