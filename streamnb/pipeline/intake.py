"""The first step of every service: a batch of records to rows."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from streamnb.errors import InputError, RefusalKind, TryAgain
from streamnb.log import Batch, Record
from streamnb.pipeline.clock import SYSTEM_CLOCK, Clock
from streamnb.pipeline.deserializer import Deserializer
from streamnb.pipeline.headers import is_joined
from streamnb.pipeline.items import MAX_ITEMS, MAX_ITEMS_BYTES, bytes_in, items_of, rest_of
from streamnb.pipeline.retrying import retry
from streamnb.pipeline.stream import Stream
from streamnb.records.decoding import Row, as_row, decode_all, is_list_of_rows
from streamnb.records.field_names import field_names
from streamnb.records.packing.json_lines import packed_values
from streamnb.records.selection import Selection
from streamnb.records.tracker import Refusals, RowTracker, attempt_each

logger = logging.getLogger(__name__)

Preprocess: TypeAlias = Callable[[Row], Row | None]

FEWEST_PACKED = 500  # Fewer records are read sooner as dicts.
_SKIPPED = object()  # In place of the value of a tombstone, or of a record that has no rows.


class Taken(NamedTuple):
    """A service goes on with this batch, in which each list is replaced by its items.

    If the lists held many rows, it ends early, between two records. The loop brings the rest again.
    """

    batch: Batch
    rows: Sequence[Row]
    tracker: RowTracker


class Intake:
    """Reads one topic as the stream's `--select` and `--schema-registry` say.

    Unless it `waits`, a `TryAgain` from `preprocess` goes to the caller.
    """

    def __init__(
        self,
        stream: Stream,
        role: str,
        preprocess: Preprocess | None = None,
        clock: Clock = SYSTEM_CLOCK,
        while_waiting: Callable[[], None] = lambda: None,
        waits: bool = True,
    ) -> None:
        self._topic, self._preprocess, self._waits = stream.topic(role), preprocess, waits
        self._clock, self._while_waiting = clock, while_waiting
        self._deserializer = Deserializer(stream.registry, clock, while_waiting)
        self._selection = Selection(stream.selections[role]) if role in stream.selections else None
        self._is_plain = stream.registry is None and self._selection is None
        self._has_kept_or_warned = False
        self._filtered: Any = None  # The last value that `--select` filtered out.

    def rows_of(
        self,
        batch: Batch,
        most_items: int = MAX_ITEMS,
        *,
        trusts_joiner: bool = False,
        packs: bool = False,
    ) -> Taken:
        """The rows, without tombstones, what cannot be read, and what is filtered out.

        A list may have `most_items`. With `trusts_joiner`, the joiner's examples are not
        preprocessed again. With `packs`, a backlog may come as `EncodedRows`.
        """
        taken = self._take_plain(batch, packs and not self._preprocess) if self._is_plain else None
        batch, rows, tracker = taken or self._take_each(batch, most_items)
        if self._preprocess:
            records = batch.records
            results, refusals = attempt_each(
                lambda pair: (
                    pair[1] if trusts_joiner and is_joined(pair[0]) else self._preprocessed(pair[1])
                ),
                [(records[index], row) for index, row in zip(tracker.indexes, rows, strict=True)],
            )
            rows = _kept(results, refusals, tracker)
        return Taken(batch, rows, tracker)

    def each_row(self, batch: Batch) -> Iterator[tuple[Record, Row]]:
        """For reading a topic again: all the rows that can be read, each with its record."""
        rest: Batch | None = batch
        while rest is not None:
            taken, rows, tracker = self.rows_of(rest, trusts_joiner=True)
            yield from zip(map(taken.records.__getitem__, tracker.indexes), rows, strict=True)
            rest = rest_of(rest, taken)

    def _take_plain(self, batch: Batch, packs: bool) -> Taken | None:
        values = [record.value for record in batch.records if record.value is not None]
        packed = packed_values(values) if packs and len(values) >= FEWEST_PACKED else None
        if (rows := packed or decode_all(values)) is None:
            return None
        tracker = RowTracker(len(batch.records))
        if len(values) < len(batch.records):
            tracker.skip(
                [index for index, record in enumerate(batch.records) if record.value is None]
            )
        return Taken(batch, rows, tracker)

    def _take_each(self, batch: Batch, most_items: int) -> Taken:
        records: list[Record] = []
        values: list[Any] = []  # One for each of `records`.
        end, items, size = batch.end, 0, 0
        for record in batch.records:
            if items >= most_items or size >= MAX_ITEMS_BYTES:
                end = record.offset
                break
            try:
                value = self._value_of(record)
                own = items_of(record, value, most_items) if is_list_of_rows(value) else None
            except InputError as error:
                value, own = error.with_traceback(None), None
            if own:
                records += own
                values += value
                items, size = items + len(own), size + bytes_in(own)
            else:
                records.append(record)
                values.append(value if own is None else _SKIPPED)
        tracker = RowTracker(len(records))
        results, refusals = attempt_each(_as_row, values)
        rows = _kept(results, refusals, tracker)
        if results and not rows:
            self.warn_if_none_was_kept()
        return Taken(Batch(batch.partition, records, end), rows, tracker)

    def _value_of(self, record: Record) -> Any:
        if record.value is None:
            return _SKIPPED
        value = self._deserializer.value(record)
        # The joiner's examples are made of events that have been selected already.
        if self._selection is None or is_joined(record):
            return value
        key = partial(self._deserializer.key, record)
        selected = self._selection.rows_of(value, key, record.headers)
        if selected is None:
            self._filtered = value
            return _SKIPPED
        self._has_kept_or_warned = True
        return selected

    def warn_if_none_was_kept(self) -> None:
        """A misspelt field is null to JMESPath, so it filters out everything."""
        if self._has_kept_or_warned:
            return
        if isinstance(self._filtered, list):
            self._has_kept_or_warned = True
            logger.warning(
                "--select has filtered out every record of %s so far. The latest is a list. To "
                "select from each item, write: [*].EXPR",
                self._topic,
            )
        elif isinstance(self._filtered, dict):
            self._has_kept_or_warned = True
            logger.warning(
                "--select has filtered out every record of %s so far. The latest has: %s.",
                self._topic,
                field_names(self._filtered, shown=repr),
            )

    def _preprocessed(self, row: Row) -> Row | None:
        assert self._preprocess is not None
        if not self._waits:
            return _call_preprocess(self._preprocess, row)
        return apply_preprocess(self._preprocess, row, self._clock, self._while_waiting)


def apply_preprocess(
    preprocess: Preprocess,
    row: Row,
    clock: Clock = SYSTEM_CLOCK,
    while_waiting: Callable[[], None] = lambda: None,
) -> Row | None:
    """Call a user's function, and wait for as long as it asks to try again."""
    try:
        return _call_preprocess(preprocess, row)
    except TryAgain as error:
        problem = f"Preprocessing asked to try again: {str(error) or 'no reason was given'}."
    return retry(partial(_call_preprocess, preprocess, row), problem, clock, while_waiting)


def _call_preprocess(preprocess: Preprocess, row: Row) -> Row | None:
    try:
        # A second try must not see what the first one did to the row's fields.
        result = preprocess(dict(row))
        # The result is copied too, since the label and id are about to be taken out of it.
        return None if result is None else dict(result)
    except TryAgain:
        raise
    except Exception as error:
        raise InputError(
            f"preprocessing failed with {type(error).__name__}: {error}",
            kind=RefusalKind.PREPROCESSING,
        ) from None


def _as_row(value: Any) -> Row | None:
    if isinstance(value, InputError):
        raise value
    return None if value is _SKIPPED else as_row(value)


def _kept(results: Sequence[Row | None], refusals: Refusals, tracker: RowTracker) -> list[Row]:
    tracker.refuse(refusals)
    tracker.skip([position for position, result in enumerate(results) if result is None])
    return [result for result in results if result is not None]
