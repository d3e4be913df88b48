"""The scorer: events in, predictions out, from the latest model."""

from collections.abc import Callable, Iterator

import msgspec
from msgspec import Struct

from streamnb.log import Assignment, Batch, Headers, Log, Message, Partition
from streamnb.model.settings import Settings
from streamnb.model.state import ModelState
from streamnb.pipeline.intake import Preprocess, rows_of
from streamnb.pipeline.service import Outcome, Service, Tally
from streamnb.pipeline.stream import Stream
from streamnb.records.predictions import predict, rows_at_once

# These describe the event's payload, and would be untrue of a prediction's.
_PAYLOAD_HEADERS = ("ce_", "content-type", "content_type", "contenttype", "__value_schema_id")


class ScorerOptions(Struct, frozen=True):
    roles: dict[str, str] = {}  # Those in which events differ from the model's examples.
    preprocess: Preprocess | None = None


class RecordSource(Struct, gc=False):
    topic: str
    partition: int
    offset: int


class Scorer(Service):
    name = "scorer"

    def __init__(
        self, options: ScorerOptions, stream: Stream, log: Log, while_waiting: Callable[[], None]
    ) -> None:
        super().__init__(stream, log, while_waiting)
        self._options = options
        self._output = stream.topic("predictions")
        self._max_message_bytes = stream.ensure_topic(log, "predictions").max_message_bytes
        self._untrained = ModelState(Settings())

    def restore(self, assignment: Assignment) -> dict[Partition, int | None]:
        # The last owner may have served a newer version than this worker has seen.
        self.follower.catch_up()
        return assignment.committed

    def split(self, batch: Batch) -> Iterator[Batch]:
        records = batch.records
        while len(records) > (size := rows_at_once(self._model, len(records))):
            yield Batch(batch.partition, records[:size], records[size].offset)
            records = records[size:]
        yield Batch(batch.partition, records, batch.end)

    def process(self, batch: Batch) -> Outcome:
        model, (topic, number) = self._model, batch.partition
        roles = msgspec.structs.replace(model.roles, **self._options.roles)
        rows, sieve = rows_of(batch, self._options.preprocess)
        sources = [RecordSource(topic, number, record.offset) for record in batch.records]
        predictions = predict(rows, sources, model, roles, self.follower.stamp, sieve)

        messages, too_large = [], {}
        for position, (place, value) in enumerate(zip(sieve.places, predictions, strict=True)):
            event = batch.records[place]
            headers = event.headers and _without_payload_headers(event.headers)
            message = Message(self._output, value, event.key, headers)
            if message.size <= self._max_message_bytes:
                messages.append(message)
            else:
                too_large[position] = (
                    f"its prediction would take {message.size:,} bytes, and {self._output} "
                    f"accepts {self._max_message_bytes:,}"
                )
        sieve.refuse(too_large)
        used, refused = len(messages), len(sieve.refusals)
        tally = Tally(used, refused, len(batch.records) - used - refused)
        return Outcome(messages + self.dead_letters.for_batch(batch, sieve.refusals), tally)

    @property
    def _model(self) -> ModelState:
        return self.follower.model or self._untrained


def _without_payload_headers(headers: Headers) -> Headers:
    return [header for header in headers if not header[0].lower().startswith(_PAYLOAD_HEADERS)]
