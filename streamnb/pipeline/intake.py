"""The first step of every service: a batch of records to rows."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from streamnb.log import Batch
from streamnb.records.decoding import Row, decode_rows
from streamnb.records.sieve import Sieve

Preprocess: TypeAlias = Callable[[Row], Row | None]


def rows_of(batch: Batch, preprocess: Preprocess | None) -> tuple[Sequence[Row], Sieve]:
    """The rows, without tombstones, what is not a JSON object, and what `preprocess` drops."""
    sieve = Sieve(len(batch.records))
    values = [record.value for record in batch.records if record.value is not None]
    if len(values) < len(batch.records):
        sieve.skip([place for place, record in enumerate(batch.records) if record.value is None])
    rows, reasons = decode_rows(values)
    sieve.refuse(reasons)
    return _preprocessed(rows, preprocess, sieve) if preprocess else rows, sieve


def _preprocessed(rows: Sequence[Row], preprocess: Preprocess, sieve: Sieve) -> list[Row]:
    results, reasons = [], {}
    for position, row in enumerate(rows):
        try:
            result = preprocess(row)
            # A copy, since the label and id are about to be taken out.
            results.append(None if result is None else dict(result))
        except Exception as error:
            reasons[position] = f"preprocessing failed with {type(error).__name__}: {error}"
    sieve.refuse(reasons)
    sieve.skip([position for position, result in enumerate(results) if result is None])
    return [result for result in results if result is not None]
