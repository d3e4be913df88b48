"""Starting a model over."""

from streamnb.errors import StreamnbError
from streamnb.log import Log
from streamnb.pipeline.entries import piece_of
from streamnb.pipeline.peek import latest_records
from streamnb.pipeline.stream import OUTPUTS, SERVICES, Stream


def topics_to_delete(stream: Stream) -> list[str]:
    """The model and the outputs, but not an output topic that the user brought."""
    own_outputs = [role for role in OUTPUTS if role not in stream.existing_topics]
    return [stream.topic(role) for role in ("model", *own_outputs)]


def refuse_while_running(log: Log, stream: Stream) -> None:
    if running := [service for service in SERVICES if log.has_members(stream.group(service))]:
        raise StreamnbError(
            f"The {' and the '.join(running)} of {stream.name} must be stopped first. One that "
            "was killed counts as running for a few seconds more."
        )


def reset(log: Log, stream: Stream) -> None:
    refuse_while_running(log, stream)
    if "model" in stream.existing_topics:
        # A slip of the finger must not delete somebody's data.
        for record in latest_records(log, stream.topic("model")):
            piece_of(record, f"Topic {stream.topic('model')}")
    for service in SERVICES:
        log.delete_group(stream.group(service))
    for topic in topics_to_delete(stream):
        log.delete_topic(topic)
