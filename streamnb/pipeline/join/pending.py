"""The pending topic, where the events and the labels of an id meet in one partition."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np
from msgspec import Struct

from streamnb.analysis.tenants import Tenants
from streamnb.errors import InputError, RefusalKind, SettingsError
from streamnb.log import Log, Message, Topic
from streamnb.log.routing import partition_for_key
from streamnb.model.input.labels import Label, canonical
from streamnb.model.input.limits import shown
from streamnb.model.input.tenants import tenant_of
from streamnb.pipeline.formats import TaggedJson
from streamnb.pipeline.join.changelog import read_progress
from streamnb.pipeline.stream import JOIN_STATE, Stream
from streamnb.records.decoding import Row

MAX_ID_BYTES = 1000


class PendingEvent(Struct, tag_field="format", tag="event/1", gc=False):
    time: float
    is_dated: bool  # Whether the time is from a field of the event, and not from its record.
    row: msgspec.Raw
    served: bytes = b""
    answer: bytes = b""


class PendingLabel(Struct, tag_field="format", tag="label/1", gc=False, omit_defaults=True):
    label: Label | None
    partition: int  # Of the labels topic.
    timestamp_ms: int
    author: str = ""  # As `Priority` gives it.

    def __post_init__(self) -> None:
        # The state is MessagePack, whose integers have 64 bits. As text it is the same class.
        if isinstance(self.label, int) and not -(2**63) <= self.label < 2**64:
            self.label = canonical(self.label)


class ForgottenTenant(Struct, tag_field="format", tag="forget/1"):
    """Its record's key is what the keys of the tenant's ids start with."""

    # The joiner's later examples may have reached the topic after the model had forgotten.
    last_serial: int


Pending: TypeAlias = PendingEvent | PendingLabel | ForgottenTenant

read_pending = TaggedJson[Pending](Pending, "A pending record", "a scorer or a joiner")


def prefix_of(tenant: str | None) -> bytes:
    """No text has the byte FF, so no id can pass for another tenant's."""
    return b"" if tenant is None else b"\xff%b\xff" % tenant.encode(errors="surrogatepass")


def key_in(row: Row, id_field: str, tenant_field: str | None) -> bytes:
    """Ids belong to their tenant."""
    return prefix_of(tenant_of(row, tenant_field) if tenant_field else None) + key_of(row[id_field])


def tenants_of_keys(keys: Sequence[bytes]) -> Tenants | None:
    """None if no key has a tenant."""
    if not keys or max(keys)[:1] != b"\xff":
        return None
    names = (key.rpartition(b"\xff")[0][1:].decode(errors="replace") or None for key in keys)
    return np.fromiter(names, object, len(keys))


def key_of(id_: object) -> bytes:
    """The id's canonical text, by which 7, 7.0 and "7" are one."""
    is_finite = not isinstance(id_, float) or math.isfinite(id_)
    if not isinstance(id_, str | int | float) or id_ == "" or not is_finite:
        raise InputError(
            f"the id is {shown(id_)}, not text, a number or a Boolean", kind=RefusalKind.BAD_ID
        )
    key = canonical(id_).encode(errors="surrogatepass")
    if len(key) > MAX_ID_BYTES:
        raise InputError(
            f"the id has {len(key):,} bytes, over the limit of {MAX_ID_BYTES:,}",
            kind=RefusalKind.BAD_ID,
        )
    return key


class PendingTopic(NamedTuple):
    """Ids are spread over as many partitions as the joiner's state has.

    That is as many as the pending topic had at first. Following the pending topic as it grows
    would send labels to other partitions than those in which their events wait.
    """

    name: str
    max_message_bytes: int
    state: Topic  # The joiner's state topic.

    def message(self, key: bytes, pending: PendingEvent | PendingLabel) -> Message:
        return Message(
            self.name, msgspec.json.encode(pending), key, partition=self.partition_of(key)
        )

    def partition_of(self, key: bytes) -> int:
        return partition_for_key(key, self.state.partitions) if self.state.partitions > 1 else 0


def open_pending_topic(stream: Stream, log: Log) -> PendingTopic:
    name, pending = stream.topic("pending"), stream.ensure_topic(log, "pending")
    state = stream.ensure_topic(log, JOIN_STATE, pending.partitions)
    if state.partitions > pending.partitions:
        raise SettingsError(
            f"{stream.topic(JOIN_STATE)} has {state.partitions} partitions, but {name} has "
            f"{pending.partitions}. To start over, run streamnb reset."
        )
    return PendingTopic(name, pending.max_message_bytes, state)


def messages_to_forget(log: Log, stream: Stream, tenants: Sequence[str]) -> list[Message]:
    """What makes the joiner drop the tenants' events and labels. Empty if none has ever run."""
    if not tenants or (state := log.describe(stream.topic(JOIN_STATE))) is None:
        return []
    name, progress = stream.topic("pending"), read_progress(log, stream)
    serials = [progress[n].counts.released if n in progress else 0 for n in range(state.partitions)]
    return [
        Message(name, msgspec.json.encode(ForgottenTenant(serial)), prefix_of(tenant), partition=n)
        for tenant in tenants
        for n, serial in enumerate(serials)
    ]
