"""When the examples of a batch happened."""

from collections.abc import Callable

from streamnb.log import Record
from streamnb.model.input.times import checked_seconds
from streamnb.model.state import ModelState
from streamnb.records.decoding import Row
from streamnb.records.examples import time_in_field


def time_of_example(records: list[Record], model: ModelState) -> Callable[[int, Row], float]:
    """An example's time is in its time field if the model has one, and else its record's."""
    if model.roles.time:
        return time_in_field(model)
    return lambda index, _: checked_seconds(records[index].timestamp_ms / 1000)
