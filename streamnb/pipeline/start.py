"""Where a service begins to read, when it is not at the earliest record.

The first worker stores an offset for every partition, in one record, before any is read.
The first such record for a service and its topic holds for all workers from then on. So neither a
crash, nor a race, nor offsets that expire can move the start, and a partition that is added later
is read whole.
"""

import logging

import msgspec
from msgspec import Struct

from streamnb.log import Log, Message, Partition, Span, same_topic_id
from streamnb.pipeline.formats import decode_by_key
from streamnb.pipeline.positions import stored_positions
from streamnb.pipeline.reading import read_to_end
from streamnb.pipeline.stream import FIRST_OFFSETS, INPUT_OF, INPUTS, Start, Stream

logger = logging.getLogger(__name__)

_FORMAT = b"first-offsets/1"


class _Choice(Struct):
    service: str
    topic_id: str
    offsets: list[int]  # By partition.


_DECODERS = {_FORMAT: msgspec.json.Decoder(_Choice).decode}


def offsets_for(log: Log, topic: str, start: Start) -> dict[Partition, int]:
    if isinstance(start, int):
        return log.offsets_at(topic, start)
    spans = log.spans(topic).items()
    return {p: span.end if start == "latest" else span.start for p, span in spans}


def settle_start(log: Log, stream: Stream, service: str) -> None:
    """Write down where the service begins, if it never has and `stream.start` asks for that."""
    role = INPUT_OF[service]
    # A challenger has learnt the labels of old events, so its answers to them would say nothing.
    start = "latest" if stream.champion and role == "events" else stream.start
    if start == "earliest" or role not in INPUTS:
        return
    topic_id = stream.ensure_topic(log, role).id
    # The order matters: another worker writes its choice before it begins, so one of the two shows.
    if _has_begun(log, stream, service) or first_offsets(log, stream, service):
        if start == stream.start:
            logger.info(
                "--from is for a first start, and the %s has its position already.", service
            )
        return
    offsets = offsets_for(log, stream.topic(role), start)
    choice = _Choice(service, topic_id, [offsets[partition] for partition in sorted(offsets)])
    name = stream.topic(FIRST_OFFSETS)
    stream.check_kept_forever(FIRST_OFFSETS, stream.ensure_topic(log, FIRST_OFFSETS, partitions=1))
    log.append([Message(name, msgspec.json.encode(choice), _FORMAT, partition=0)])


def first_offsets(log: Log, stream: Stream, service: str) -> dict[Partition, int]:
    """What was written down, if anything. A partition that is left out is read from its start."""
    name, topic = stream.topic(FIRST_OFFSETS), stream.topic(INPUT_OF[service])
    span = log.spans(name).get(partition := Partition(name, 0), Span(0, 0))
    records = [record for batch in read_to_end(log, partition, span) for record in batch.records]
    if records and (description := log.describe(topic)):
        for choice in (decode_by_key(record, name, _DECODERS) for record in records):
            if choice.service == service and same_topic_id(choice.topic_id, description.id):
                return {Partition(topic, n): offset for n, offset in enumerate(choice.offsets)}
    return {}


def _has_begun(log: Log, stream: Stream, service: str) -> bool:
    topic = stream.topic(INPUT_OF[service])
    if any(partition.topic == topic for partition in log.committed(stream.group(service))):
        return True
    # A group's offsets expire, but the stored positions do not. The learner's are in the model.
    if stored_positions(log, stream, service):
        return True
    return service == "learner" and any(s.end for s in log.spans(stream.topic("model")).values())
