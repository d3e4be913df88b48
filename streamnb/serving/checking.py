"""`POST /examples` and `POST /labels`: a body is checked as its topic's service would read it."""

import time
from contextlib import closing

from streamnb.log import Message
from streamnb.model.settings import Roles, Settings
from streamnb.model.state import ModelState
from streamnb.pipeline.example_times import time_of_example
from streamnb.pipeline.intake import Intake, Taken
from streamnb.pipeline.items import record_key
from streamnb.pipeline.join.router import read_label
from streamnb.pipeline.model_topic.follower_thread import FollowerThread
from streamnb.pipeline.model_topic.roles import read_settings_and_roles
from streamnb.pipeline.predictor import ScorerOptions
from streamnb.records.examples import take_examples
from streamnb.records.tracker import attempt_each
from streamnb.serving.bodies import as_batch, check_all_taken, is_list, values_in

_SECONDS_BETWEEN_LOOKS = 60.0


class Checker:
    def __init__(
        self, options: ScorerOptions, follower: FollowerThread, expected: Settings
    ) -> None:
        self._follower, stream = follower, follower.stream
        self._intakes = {
            "examples": Intake(stream, "examples", options.preprocess, waits=False),
            "labels": Intake(stream, "labels"),
        }
        # Until there is a live model, the learner is taken to begin with what this was given.
        self._assumed = ModelState(expected, Roles(**options.roles))
        self._is_pinned, self._next_look = options.pinned is not None, 0.0

    @property
    def should_look(self) -> bool:
        """A server of a model file follows no live model, so it has to look the settings up."""
        return self._is_pinned and time.monotonic() > self._next_look

    def look_up_settings(self) -> None:
        stream = self._follower.stream
        with closing(stream.connect()) as log:
            if found := read_settings_and_roles(log, stream):
                self._assumed = ModelState(*found)
                self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS

    def messages(self, role: str, body: bytes) -> list[Message]:
        """The records as they came, since the services select and preprocess for themselves."""
        values = values_in(body)
        batch = as_batch(values)
        taken = self._intakes[role].rows_of(batch)
        # Checking reads only the model's settings, classes and clock, so it needs no lock.
        model = self._follower.model or self._assumed
        keys = _keys(taken, model.roles.id)
        _check(role, taken, model)
        check_all_taken(batch, taken.batch, taken.tracker.refusals, is_list(body))
        topic = self._follower.stream.topic(role)
        return [Message(topic, value, keys.get(place)) for place, value in enumerate(values)]


def _keys(taken: Taken, id_field: str) -> dict[int, bytes | None]:
    """Each record's key, by its place in the request."""
    records = (taken.batch.records[index] for index in taken.tracker.indexes)
    ids = (row.get(id_field) for row in taken.rows)
    return {
        record.offset: record_key(id_)
        for record, id_ in zip(records, ids, strict=True)
        if isinstance(id_, str | int | float)
    }


def _check(role: str, taken: Taken, model: ModelState) -> None:
    batch, rows, tracker = taken
    if role == "examples":
        take_examples(rows, model, tracker, time_of_example(batch.records, model))
    else:
        tracker.refuse(
            attempt_each(
                lambda row: read_label(row, model.roles, model.settings.tenant or None), rows
            )[1]
        )
