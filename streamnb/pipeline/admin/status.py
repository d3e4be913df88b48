"""The live model and the lag, read without changing anything."""

from datetime import UTC, datetime

from msgspec import UNSET, Struct, UnsetType

from streamnb.log import Log, Partition
from streamnb.model.format.schema import Change
from streamnb.model.input.labels import canonical
from streamnb.pipeline.join.changelog import read_counts, read_progress
from streamnb.pipeline.model_topic.follower import read_live_model
from streamnb.pipeline.model_topic.live_model import LiveModel
from streamnb.pipeline.positions import stored_positions
from streamnb.pipeline.start import first_offsets
from streamnb.pipeline.stream import INPUT_OF, JOIN_SERVICES, SERVICES, Stream


class Status(Struct):
    name: str
    lag: dict[str, int]  # For each service, the offsets of its input that it has yet to commit.
    id: str | None = None
    version: int = 0
    mode: str | None = None
    examples: int = 0
    keys: int = 0
    classes: dict[str, float] = {}
    labels: dict[str, int] | UnsetType = UNSET  # The joiner's counts, where labels come late.
    changes: list[dict[str, str]] | UnsetType = UNSET  # The commands that changed the model.


def read_lag(log: Log, stream: Stream, live: LiveModel | None = None) -> dict[str, int]:
    """`live` tells how far the learner has come, should its group's offsets have expired."""
    lag = {service: _lag(log, stream, service, live) for service in SERVICES}
    if any(log.describe(stream.topic(role)) for role in JOIN_SERVICES.values()):
        lag["joiner"] = sum(_lag(log, stream, service, live) for service in JOIN_SERVICES)
    return lag


def read_status(log: Log, stream: Stream) -> Status:
    follower = read_live_model(log, stream)
    status = Status(stream.name, read_lag(log, stream, follower))
    if "joiner" in status.lag:
        status.labels = read_counts(log, stream)
    if follower and (model := follower.model):
        status.id, status.version = follower.id, follower.stamp.version
        status.mode, status.examples, status.keys = model.settings.mode, model.examples, model.keys
        status.classes = {
            canonical(label): int(count) if count.is_integer() else count
            for label, count in model.class_counts.items()
        }
        status.changes = list(map(described, follower.changes)) or UNSET
    return status


def described(change: Change) -> dict[str, str]:
    time = f"{datetime.fromtimestamp(change.time, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {"time": time, "command": change.command, "summary": change.summary}


def _lag(log: Log, stream: Stream, service: str, live: LiveModel | None) -> int:
    topic = stream.topic(INPUT_OF[service])
    if log.describe(topic) is None:
        return 0
    committed = log.committed(stream.group(service))
    spans = log.spans(topic).items()
    if any(partition not in committed for partition, _ in spans):
        stored = _stored_offsets(log, stream, service, live)
        committed = first_offsets(log, stream, service) | stored | committed
    if service == "learner" and live and live.epoch:
        # A change can move the learner back, and its group's offsets follow only once it runs.
        committed |= _stored_offsets(log, stream, service, live)
    return sum(max(0, span.end - max(span.start, committed.get(p, 0))) for p, span in spans)


def _stored_offsets(
    log: Log, stream: Stream, service: str, live: LiveModel | None
) -> dict[Partition, int]:
    """Where the service would resume without its group's offsets."""
    topic = stream.topic(INPUT_OF[service])
    if service == "learner":
        shards = live.shards.items() if live else ()
        return {Partition(topic, n): shard.source.offset for n, shard in shards if shard.source}
    if service == "joiner":
        progress = read_progress(log, stream).items()
        return {Partition(topic, n): each.offset for n, each in progress if each.offset}
    return stored_positions(log, stream, service)
