"""The rights that a stream needs on a cluster. docs/security.md has the ACLs that grant them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from streamnb.log import Partition, Resource, Topic
from streamnb.log.kafka.rules import override_id, transactional_id
from streamnb.pipeline.stream import (
    FIRST_OFFSETS,
    INPUT_OF,
    INPUTS,
    JOIN_SERVICES,
    JOIN_STATE,
    KEPT_FOREVER,
    MONITOR_STATE,
    POSITIONS,
    Stream,
)

LATE_LABELS = "late labels"
JOINING = f"send and {LATE_LABELS}"
# Topics that only one feature uses.
_FEATURES = {
    "labels": LATE_LABELS,
    "pending": LATE_LABELS,
    JOIN_STATE: LATE_LABELS,
    FIRST_OFFSETS: "--from",
    POSITIONS: "positions that outlive the groups",
    MONITOR_STATE: "the monitor",
}


class Need(NamedTuple):
    resource: Resource
    operation: str
    only_for: str | None = None  # None: the services cannot run without it.


def feature_of(role: str) -> str | None:
    return _FEATURES.get(role)


def needs_of(stream: Stream, topics: Mapping[str, Topic | None]) -> Iterator[Need]:
    """`topics` has every role, with None for a topic that is not there."""

    def partitions(role: str) -> int:
        topic = topics[role]
        return topic.partitions if topic else 1 if role == "model" else stream.partitions

    for role, topic in topics.items():
        uses = _topic_uses(role, is_own=not stream.is_given(role), exists=bool(topic))
        if role == "model":
            must_grow = partitions("model") < partitions("examples")
            uses["Alter"] = None if must_grow else "adding partitions"
        yield from (Need(Resource("Topic", stream.topic(role)), *use) for use in uses.items())
    changing = Resource("TransactionalId", override_id(stream.group("learner")))
    yield Need(changing, "Write", "changing the model")
    for service, role in INPUT_OF.items():
        group, feature = stream.group(service), LATE_LABELS if service in JOIN_SERVICES else None
        yield Need(Resource("Group", group), "Read", feature)
        yield Need(Resource("Group", group), "Delete", "reset")
        for number in range(partitions(role)):
            name = transactional_id(group, Partition(stream.topic(role), number))
            yield Need(Resource("TransactionalId", name), "Write", feature)


def _topic_uses(role: str, is_own: bool, exists: bool) -> dict[str, str | None]:
    feature = feature_of(role)
    # `up`, `status` and each worker look for the topics of features that may not be in use.
    uses = {"Describe": feature if role in (POSITIONS, JOIN_STATE, MONITOR_STATE) else None}
    if role in KEPT_FOREVER:
        uses |= dict.fromkeys(("Read", "Write", "DescribeConfigs"), feature)
        uses["Delete"] = "reset" if role == FIRST_OFFSETS else "trimming and reset"
    elif role in INPUTS:
        uses |= {"Read": feature, "Write": "send"}
        if role == "examples":
            uses["Write"] = JOINING
    else:
        uses |= {"Read": feature or "tail and the monitor", "Write": feature}
        if is_own or role == "pending":
            uses["Delete"] = "reset"
    uses.setdefault("DescribeConfigs", "a size limit other than 1 MB")
    if not exists:
        uses["Create"] = feature
    elif is_own and role not in INPUTS:
        uses["Create"] = "starting over after reset"
    return uses
