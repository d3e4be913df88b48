"""Reading the records of a fetch, a whole batch at a time.

The client still checks each batch, and leaves out markers and aborted transactions. But it makes
two objects for each record, which takes longer than learning the record does. It would also stop
for good at a header whose name is not UTF-8, and at a marker that compaction has emptied.
"""

from collections.abc import Iterator
from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.util import decode_varint

from streamnb.log.interface import Headers, Record

_NO_HEADERS: Headers = []  # Shared: a list for each record would keep the collector busy.
_RUN = 1000  # A poll can pass its limit by this many records.


class PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    """For one fetcher to use in place of its own. Other consumers in the process are untouched."""

    def take(self, n: int) -> list[Record]:
        """Whole runs, until they have `n` records."""
        records: list[Record] = []
        for each in self.record_iterator:
            if type(each.value) is not list:  # It is in a format from before Kafka 0.11.
                records.append(Record(each.offset, each.key, each.value, [], each.timestamp))
            elif each.value[0].offset < self.fetch_offset:
                records += [one for one in each.value if one.offset >= self.fetch_offset]
            else:
                records += each.value
            if len(records) >= n:
                break
        return records

    def _unpack_records(self, partition: Any, batches: Any, *deserializers: Any) -> Any:
        return super()._unpack_records(partition, _Batches(batches), *deserializers)

    def _contains_abort_marker(self, batch: Any) -> bool:
        try:
            return bool(super()._contains_abort_marker(batch))
        except StopIteration:  # A marker is emptied only once its transaction's records are gone.
            return False


class _Batches:
    def __init__(self, batches: Any) -> None:
        self._batches = batches

    def next_batch(self) -> Any:
        batch = self._batches.next_batch()
        if isinstance(batch, DefaultRecordBatch):
            batch.__class__ = _Batch
        return batch


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        """To the client each run of records is one, at the last offset, whose value is the run."""
        records = records_in(self)
        for start in range(0, len(records), _RUN):
            run = records[start : start + _RUN]
            yield DefaultRecord(0, run[-1].offset, 0, 0, None, run, _NO_HEADERS)


def records_in(batch: Any) -> list[Record]:
    batch._maybe_uncompress()
    try:
        records = _parse(bytes(batch._buffer), batch._pos, batch.base_offset, batch.first_timestamp)
    except (IndexError, ValueError) as error:
        raise CorruptRecordError(f"the batch at offset {batch.base_offset}: {error}") from None
    if len(records) != batch.records_count:
        raise CorruptRecordError(f"the batch at offset {batch.base_offset} has a wrong count")
    if batch.timestamp_type == batch.LOG_APPEND_TIME:
        appended = batch.max_timestamp
        for record in records:
            record.timestamp_ms = appended
    return records


def _parse(data: bytes, at: int, base_offset: int, base_time: int) -> list[Record]:
    """Each number is a varint. A size of -1 stands for null."""
    records, end = [], len(data)
    while at < end:
        size, at = decode_varint(data, at)
        following = at + size
        time, at = decode_varint(data, at + 1)  # The attributes' byte is unused.
        offset, at = decode_varint(data, at)
        size, at = decode_varint(data, at)
        key = None if size < 0 else data[at : (at := at + size)]
        size, at = decode_varint(data, at)
        value = None if size < 0 else data[at : (at := at + size)]
        if data[at]:
            headers, at = _parse_headers(data, at)
        else:
            headers, at = _NO_HEADERS, at + 1
        if at != following or at > end:
            raise ValueError("a record has a wrong size")
        records.append(Record(base_offset + offset, key, value, headers, base_time + time))
    return records


def _parse_headers(data: bytes, at: int) -> tuple[Headers, int]:
    """As under librdkafka, a record loses its headers if the name of one is not UTF-8."""
    count, at = decode_varint(data, at)
    pairs = []
    for _ in range(count):
        size, at = decode_varint(data, at)
        if size < 0:
            raise ValueError("a header has no name")
        name = data[at : (at := at + size)]
        size, at = decode_varint(data, at)
        pairs.append((name, None if size < 0 else data[at : (at := at + size)]))
    try:
        return [(name.decode(), value) for name, value in pairs], at
    except UnicodeDecodeError:
        return _NO_HEADERS, at
