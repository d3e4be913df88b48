"""The first step of every service: a batch of records to rows."""

from collections.abc import Callable, Container, Sequence
from typing import TypeAlias

from streamnb.log import Batch
from streamnb.records.decoding import Row, decode_rows
from streamnb.records.sieve import Sieve

Preprocess: TypeAlias = Callable[[Row], Row | None]


class Intake:
    def rows_of(
        self, batch: Batch, preprocess: Preprocess | None, ready: Container[int] = ()
    ) -> tuple[Sequence[Row], Sieve]:
        """The rows, without tombstones, what is not a JSON object, and what `preprocess` drops.

        The records at the places in `ready` have been preprocessed before.
        """
        sieve = Sieve(len(batch.records))
        values = [record.value for record in batch.records if record.value is not None]
        if len(values) < len(batch.records):
            sieve.skip(
                [place for place, record in enumerate(batch.records) if record.value is None]
            )
        rows, reasons = decode_rows(values)
        sieve.refuse(reasons)
        return _preprocessed(rows, preprocess, ready, sieve) if preprocess else rows, sieve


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
    sieve.refuse(reasons)
    sieve.skip([position for position, result in enumerate(results) if result is None])
    return [result for result in results if result is not None]
