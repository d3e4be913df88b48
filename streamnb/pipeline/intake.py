"""The first step of every service: a batch of records to rows."""

import logging
from collections.abc import Callable, Container, Sequence
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

from streamnb.log import Batch, Record
from streamnb.pipeline.joined import TIME
from streamnb.pipeline.stream import Stream
from streamnb.pipeline.unpacker import Unpacker
from streamnb.records.decoding import Row, as_row, decode_all
from streamnb.records.selection import Selection
from streamnb.records.sieve import Sieve, attempt_each

logger = logging.getLogger(__name__)

Preprocess: TypeAlias = Callable[[Row], Row | None]


class Intake:
    """Reads one topic as the stream's `--select` and `--schema-registry` say."""

    def __init__(
        self, stream: Stream, role: str, while_waiting: Callable[[], None] = lambda: None
    ) -> None:
        self._topic = stream.topic(role)
        self._unpacker = Unpacker(stream.registry, while_waiting)
        self._selection = Selection(stream.selections[role]) if role in stream.selections else None
        self._is_plain = stream.registry is None and self._selection is None
        self._has_kept_or_warned = False
        self._filtered: Any = None  # The latest value that was.

    def rows_of(
        self, batch: Batch, preprocess: Preprocess | None, ready: Container[int] = ()
    ) -> tuple[Sequence[Row], Sieve]:
        """The rows, without tombstones, what cannot be read, and what is filtered out.

        The records at the places in `ready` have been preprocessed before.
        """
        sieve = Sieve(len(batch.records))
        values = [record.value for record in batch.records if record.value is not None]
        if len(values) < len(batch.records):
            sieve.skip(
                [place for place, record in enumerate(batch.records) if record.value is None]
            )
        rows = decode_all(values) if self._is_plain else None
        if rows is None:
            results, reasons = attempt_each(self.row_of, [batch.records[p] for p in sieve.places])
            rows = _kept(results, reasons, sieve)
            if results and not rows:
                self.warn_if_none_was_kept()
        return _preprocessed(rows, preprocess, ready, sieve) if preprocess else rows, sieve

    def row_of(self, record: Record) -> Row | None:
        """None if the record is filtered out."""
        value = self._unpacker.value(record)
        # The joiner's examples are made of events that have been selected already.
        if self._selection is None or TIME in dict(record.headers):
            return as_row(value)
        row = self._selection.row_of(value, partial(self._unpacker.key, record), record.headers)
        if row is None:
            self._filtered = value
        else:
            self._has_kept_or_warned = True
        return row

    def warn_if_none_was_kept(self) -> None:
        """A misspelt field is null to JMESPath, so it filters out everything."""
        if not self._has_kept_or_warned and isinstance(self._filtered, dict):
            self._has_kept_or_warned = True
            logger.warning(
                "--select has filtered out every record of %s so far. The latest has: %s.",
                self._topic,
                ", ".join(repr(name[:40]) for name in islice(self._filtered, 12)) or "no fields",
            )


def _preprocessed(
    rows: Sequence[Row], preprocess: Preprocess, ready: Container[int], sieve: Sieve
) -> list[Row]:
    results, reasons = [], {}
    for position, row in enumerate(rows):
        try:
            result = row if sieve.places[position] in ready else preprocess(row)
            # A copy, since the label and id are about to be taken out.
            results.append(None if result is None else dict(result))
        except Exception as error:
            reasons[position] = f"preprocessing failed with {type(error).__name__}: {error}"
    return _kept(results, reasons, sieve)


def _kept(results: Sequence[Row | None], reasons: dict[int, str], sieve: Sieve) -> list[Row]:
    sieve.refuse(reasons)
    sieve.skip([position for position, result in enumerate(results) if result is None])
    return [result for result in results if result is not None]
