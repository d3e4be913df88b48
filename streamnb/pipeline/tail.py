"""A topic from its start, as one JSON object for each record."""

import base64
import logging
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import msgspec

from streamnb.log import Batch, Log, OffsetGone, Partition, Record
from streamnb.pipeline.dead_letters import PREFIX
from streamnb.pipeline.start import offsets_for
from streamnb.pipeline.stream import Start

logger = logging.getLogger(__name__)


def follow(log: Log, topic: str, until_idle: bool, start: Start = "earliest") -> Iterator[Batch]:
    """Batches from every partition, also from those that are added later."""
    positions = offsets_for(log, topic, start)
    ends = {partition: span.end for partition, span in log.spans(topic).items()}
    while True:
        for partition, span in log.spans(topic).items():
            if not span.start <= positions.setdefault(partition, span.start) <= span.end:
                logger.warning("Records of %s were deleted before they were shown.", topic)
                positions[partition] = span.start
        with closing(log.read(positions)) as reader:
            try:
                while not (until_idle and all(positions[p] >= end for p, end in ends.items())):
                    batches = reader.poll(0.1 if until_idle else 2.0)
                    for batch in batches:
                        positions[batch.partition] = batch.end
                        yield batch
                    if not batches and len(log.spans(topic)) > len(positions):
                        break
                else:
                    return
            except OffsetGone:
                continue


def as_line(role: str, partition: Partition, record: Record) -> bytes:
    if role == "dead-letters":
        return msgspec.json.encode(_dead_letter(record))
    place = {"partition": partition.number, "offset": record.offset}
    if role == "model":
        return msgspec.json.encode(
            place | _shown("key", record.key) | {"bytes": len(record.value or b"")}
        )
    try:
        if record.value and record.value.lstrip().startswith(b"{"):
            record.value.decode()
            return msgspec.json.format(record.value, indent=-1)
    except (ValueError, RecursionError):
        pass
    return msgspec.json.encode(place | _shown("value", record.value))


def _dead_letter(record: Record) -> dict[str, Any]:
    facts = {
        name.removeprefix(PREFIX): (value or b"").decode(errors="replace")
        for name, value in record.headers
        if name.startswith(PREFIX)
    }
    numbers = {name: int(fact) for name, fact in facts.items() if fact.isdecimal()}
    source = {"topic": facts.get("topic")} | {n: numbers.get(n) for n in ("partition", "offset")}
    letter = {"reason": facts.get("reason"), "service": facts.get("service"), "source": source}
    cut = {"cut_from_bytes": numbers["cut-from"]} if "cut-from" in numbers else {}
    return letter | _shown("key", record.key) | _shown("value", record.value) | cut


def _shown(name: str, data: bytes | None) -> dict[str, str | None]:
    try:
        return {name: None if data is None else data.decode()}
    except UnicodeDecodeError as error:
        return {f"{name}_base64": base64.b64encode(error.object).decode()}
