"""Rows of a file as messages."""

from typing import Any

import msgspec

from streamnb.cli.reading import Chunk
from streamnb.log import Message, Topic
from streamnb.model.labels import canonical


def as_messages(chunk: Chunk, name: str, topic: Topic, id_field: str) -> list[Message]:
    """Rows with the same id go to the same partition."""
    messages = [
        Message(name, msgspec.json.encode(row), _key(row.get(id_field))) for row in chunk.rows
    ]
    most = topic.max_message_bytes
    chunk.raise_first(
        {
            place: f"the row takes {message.size:,} bytes, and {name} accepts {most:,}"
            for place, message in enumerate(messages)
            if message.size > most
        }
    )
    return messages


def _key(id_: Any) -> bytes | None:
    if id_ is None:
        return None
    return (
        canonical(id_).encode() if isinstance(id_, str | int | float) else msgspec.json.encode(id_)
    )
