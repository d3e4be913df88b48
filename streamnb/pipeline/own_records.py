"""The records of streamnb's own state topics, whose key names their format."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import msgspec

from streamnb.errors import SettingsError
from streamnb.log import Record

Decoded = TypeVar("Decoded")


def decode_by_key(
    record: Record, topic: str, decoders: Mapping[bytes, Callable[[bytes], Decoded]]
) -> Decoded:
    key = record.key or b""
    try:
        if key in decoders:
            return decoders[key](record.value or b"")
        problem = f"has the format {key[:40]!r}, perhaps from a later release"
    except msgspec.DecodeError as error:
        problem = f"is damaged ({error})"
    raise SettingsError(
        f"The record at offset {record.offset} of {topic} {problem}. Upgrade streamnb, or start "
        "over with streamnb reset."
    )
