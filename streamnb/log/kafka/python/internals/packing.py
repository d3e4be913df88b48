"""Messages to batches. The client's own builder takes longer than scoring an event does."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from kafka.record import MemoryRecordsBuilder
from kafka.record.util import encode_varint

from streamnb.log.interface import Headers, Message

_NULL, _ZERO = b"\x01", b"\x00"


def pack(
    messages: Sequence[Message], limit: int, codec: int, timestamp_ms: int
) -> Iterator[MemoryRecordsBuilder]:
    """Batches of at most `limit` bytes before compression. A larger record is a batch by itself."""
    done = 0
    while done < len(messages):
        batch = MemoryRecordsBuilder(magic=2, compression_type=codec, batch_size=limit)
        first = messages[done]
        batch.append(timestamp_ms, first.key, first.value, first.headers)
        builder = batch._builder
        count = _append(builder._buffer, messages, done, limit)
        batch._next_offset = builder._num_records = count
        builder._last_offset = count - 1
        done += count
        yield batch


def _append(buffer: bytearray, messages: Sequence[Message], first: int, limit: int) -> int:
    """Add those that fit after the first, with its timestamp. Returns the batch's count."""
    for place in range(1, len(messages) - first):
        message = messages[first + place]
        key, value, headers = message.key, message.value, message.headers
        record = b"\0\0%b%b%b%b%b" % (  # No attributes, and no time since the first record.
            _varint(place),
            _NULL if key is None else _varint(len(key)) + key,
            _NULL if value is None else _varint(len(value)),
            value or b"",
            _packed_headers(headers) if headers else _ZERO,
        )
        size = _varint(len(record))
        if len(buffer) + len(size) + len(record) > limit:
            return place
        buffer += size
        buffer += record
    return len(messages) - first


def _packed_headers(headers: Headers) -> bytes:
    parts = [part for name, value in headers for part in (name.encode(), value)]
    sized = (_NULL if part is None else _varint(len(part)) + part for part in parts)
    return _varint(len(headers)) + b"".join(sized)


@lru_cache(maxsize=1 << 16)
def _varint(number: int) -> bytes:
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)
