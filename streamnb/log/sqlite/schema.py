"""The stored format. Every later release must open it: to change it, add a version."""

from collections.abc import Sequence

from msgspec import msgpack

from streamnb.log.interface import Message, Record

APPLICATION_ID = int.from_bytes(b"SNBL")
FORMAT_VERSION = 1
DEFAULT_RETENTION_MS = 7 * 86_400_000

SCHEMA = (
    "CREATE TABLE settings (retention_ms INTEGER NOT NULL)",
    f"INSERT INTO settings VALUES ({DEFAULT_RETENTION_MS})",
    """CREATE TABLE topics (
        name TEXT PRIMARY KEY,
        id TEXT NOT NULL,
        keep_forever INTEGER NOT NULL
    )""",
    # Ids are never used again, so a reader can tell that its topic was made anew.
    """CREATE TABLE partitions (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        topic TEXT NOT NULL REFERENCES topics ON DELETE CASCADE,
        number INTEGER NOT NULL,
        start_offset INTEGER NOT NULL DEFAULT 0,
        end_offset INTEGER NOT NULL DEFAULT 0,
        UNIQUE (topic, number)
    )""",
    # A run is consecutive records, the last of them just before end_offset. They are stored as
    # a MessagePack array of [key, value, [[header name, header value], ...]].
    """CREATE TABLE runs (
        partition_id INTEGER NOT NULL REFERENCES partitions ON DELETE CASCADE,
        end_offset INTEGER NOT NULL,
        timestamp_ms INTEGER NOT NULL,
        records BLOB NOT NULL,
        UNIQUE (partition_id, end_offset)
    )""",
    # The token of the one member that may commit.
    "CREATE TABLE owners (group_name TEXT PRIMARY KEY, token TEXT NOT NULL)",
    # committed is null from a group's first assignment until its first commit.
    """CREATE TABLE offsets (
        partition_id INTEGER NOT NULL REFERENCES partitions ON DELETE CASCADE,
        group_name TEXT NOT NULL,
        committed INTEGER,
        PRIMARY KEY (partition_id, group_name)
    )""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)

_decoder = msgpack.Decoder(list[tuple[bytes | None, bytes | None, list[tuple[str, bytes | None]]]])


def encode_run(messages: Sequence[Message]) -> bytes:
    return msgpack.encode([(message.key, message.value, message.headers) for message in messages])


def decode_run(data: bytes, end_offset: int, timestamp_ms: int) -> list[Record]:
    stored = _decoder.decode(data)
    return [
        Record(offset, key, value, headers, timestamp_ms)
        for offset, (key, value, headers) in enumerate(stored, end_offset - len(stored))
    ]
