"""The values of records to rows."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from streamnb.errors import InputError
from streamnb.model.limits import MAX_DEPTH, MAX_ROW_BYTES
from streamnb.records.sieve import attempt_each

Row = dict[str, Any]

_decode = msgspec.json.Decoder(dict).decode


def decode_row(value: bytes) -> Row:
    if len(value) > MAX_ROW_BYTES:
        raise InputError(
            f"the record has {len(value):,} bytes, over the limit of {MAX_ROW_BYTES:,}"
        )
    try:
        try:
            row = msgspec.json.decode(value)
        except msgspec.DecodeError:
            if b"NaN" not in value:
                raise
            # Not JSON, but it is how Python's own library writes a missing number.
            row = json.loads(value.decode())
    except RecursionError:
        raise InputError(f"the row is nested deeper than the limit of {MAX_DEPTH} levels") from None
    except ValueError as error:
        raise InputError(f"the value is not JSON ({error})") from None
    if not isinstance(row, dict):
        raise InputError(f"the value is a JSON {type(row).__name__}, not an object")
    return row


def decode_rows(values: Sequence[bytes]) -> tuple[list[Row], dict[int, str]]:
    """The rows of the values that hold one, and the reason for each of the others by place."""
    try:
        if max(map(len, values), default=0) <= MAX_ROW_BYTES:
            return list(map(_decode, values)), {}
    except (ValueError, RecursionError):
        pass
    return attempt_each(decode_row, values)
