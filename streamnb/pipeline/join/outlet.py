"""What the joiner releases, as records of the examples topic."""

from collections.abc import Mapping, Sequence

import msgspec

from streamnb.log import Log, Message, Topic
from streamnb.log.routing import partition_for_key
from streamnb.pipeline.join.roles import ModelRoles
from streamnb.pipeline.join.rules import Release
from streamnb.pipeline.joined import JOINED_FOR, OLD_LABEL, SERVED, TIME, joined_for
from streamnb.pipeline.stream import Stream

_encode = msgspec.json.encode


class Outlet:
    def __init__(
        self, stream: Stream, log: Log, roles: Mapping[str, str], model_topic: Topic
    ) -> None:
        self._stream, self._log = stream, log
        self._name = stream.topic("examples")
        self._model_roles = ModelRoles(stream, log, roles)
        self._joined_for = joined_for(stream, model_topic)
        self.notice_partitions()

    def notice_partitions(self) -> None:
        topic = self._stream.ensure_topic(self._log, "examples")
        self._partitions, self.max_message_bytes = topic.partitions, topic.max_message_bytes

    def messages(self, releases: Sequence[Release]) -> list[Message]:
        """Also notes in each case the partition that its example went to."""
        if not releases:
            return []
        label_field = _encode(self._model_roles.get().label)
        return [self._message(release, label_field) for release in releases]

    def _message(self, release: Release, label_field: bytes) -> Message:
        key, case, label, old_label, served = release
        # Only the shard that has the counts can take them back, however the topic has grown.
        if case.examples_partition is None:
            case.examples_partition = partition_for_key(key, self._partitions)
        headers = [(TIME, f"{case.since:.6f}".encode()), (JOINED_FOR, self._joined_for)]
        if served:
            headers.append((SERVED, served))
        if old_label is not None:
            headers.append((OLD_LABEL, _encode(old_label)))
        # The row is never empty, as it has its id.
        value = b"%b,%b:%b}" % (case.row[:-1], label_field, _encode(label))
        return Message(self._name, value, key, headers, case.examples_partition)
