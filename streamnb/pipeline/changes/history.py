"""Reading the examples topic again, as the learner read it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise, starmap

from streamnb.errors import SettingsError
from streamnb.log import Log, Partition, Record, Span
from streamnb.pipeline.example_reader import reading_of
from streamnb.pipeline.headers import PREFIX
from streamnb.pipeline.intake import Intake, Preprocess
from streamnb.pipeline.items import place_of
from streamnb.pipeline.join.examples import Resets
from streamnb.pipeline.model_topic.ledger import Ledger
from streamnb.pipeline.reading import read_to_end
from streamnb.pipeline.stream import Stream
from streamnb.records.decoding import Row


class History:
    def __init__(self, log: Log, stream: Stream, preprocess: Preprocess | None) -> None:
        self._log, self._stream, self._preprocess = log, stream, preprocess
        self._topic, self._reading = stream.topic("examples"), reading_of(stream, preprocess)
        self._intake, self._resets = Intake(stream, "examples", preprocess), Resets.of(log, stream)

    def check_read_alike(self, ledger: Ledger) -> None:
        """Rows that were made in another way would take other counts out than they put in."""
        known = {ledger.reading, *(reading for _, reading in ledger.earlier_readings)}
        if not known & {None, self._reading}:
            raise SettingsError(
                f"The learner reads {self._topic} with another --select or --preprocess. Give this "
                "command the same ones. For a script's function, write --preprocess FILE.py:NAME."
            )

    def parts_read_alike(self, span: Span, ledger: Ledger) -> list[Span]:
        """The parts of the span that the learner read as this does."""
        ends = [end for end, _ in ledger.earlier_readings if span.start < end < span.end]
        parts = starmap(Span, pairwise([span.start, *ends, span.end]))
        return [part for part in parts if ledger.reading_at(part.start) in (None, self._reading)]

    def rows(
        self,
        number: int,
        span: Span,
        ledger: Ledger,
        on_dead_letter: Callable[[Record, Row], None] = lambda *_: None,
    ) -> Iterator[tuple[Record, Row]]:
        # Checking a row again tells whether it was refused, unless the checks have changed.
        def was_refused(record: Record) -> bool:
            may_differ = self._preprocess or ledger.field_erasures(record.offset)
            return bool(may_differ) and (number, *place_of(record).values()) in self._refused

        for whole in read_to_end(self._log, Partition(self._topic, number), span):
            self._resets.skip_earlier(whole)
            for record, row in self._intake.each_row(whole):
                if record.offset >= span.end:
                    continue
                if was_refused(record):
                    on_dead_letter(record, row)
                else:
                    yield record, row

    @cached_property
    def _refused(self) -> set[tuple[int, ...]]:
        """The partition, offset and item of each example that has a dead letter."""
        places = set()
        for partition, span in self._log.spans(self._stream.topic("dead-letters")).items():
            for batch in read_to_end(self._log, partition, span):
                for record in batch.records:
                    facts = {k.removeprefix(PREFIX): v or b"" for k, v in record.headers}
                    if (facts.get("service"), facts.get("topic")) == (
                        b"learner",
                        self._topic.encode(),
                    ):
                        names = ["partition", "offset", *facts.keys() & {"item"}]
                        with suppress(KeyError, ValueError):
                            places.add(tuple(int(facts[name]) for name in names))
        return places
