"""The records of the metrics topic. A report says what one transaction did, so reports add up."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from streamnb.errors import InputError, SettingsError

BINS = 10  # Of confidence: the highest probability of a row.
NO_LABEL = -1  # In place of a predicted class, where the scorer abstained.

Count = Annotated[int, Meta(ge=0, le=1 << 40)]
Sum = Annotated[float, Meta(ge=0, le=1e15)]
Time = Annotated[float, Meta(ge=0, le=1e11)]
Histogram = Annotated[list[Count], Meta(min_length=BINS, max_length=BINS)]


class Judgement(Struct, omit_defaults=True):
    """Predictions beside their true labels."""

    rows: Count
    answered: Count  # The rows that got a label.
    right: Count
    loss: Sum
    bin_rows: Histogram
    bin_right: Histogram  # By the most probable class, whatever the rule chose.
    bin_confidence: Annotated[list[Sum], Meta(min_length=BINS, max_length=BINS)]
    errors: bytes = b""  # A bit for each answered row, in order.
    classes: list[str] = []
    confusion: list[tuple[Count, int, Count]] = []  # True class, predicted class, rows.

    def __post_init__(self) -> None:
        known = len(self.classes)
        if not all(t < known and NO_LABEL <= p < known for t, p, _ in self.confusion):
            raise ValueError("the confusion names a class that is not listed")


class Answered(Struct, array_like=True):
    id: str | None
    label: str | None
    confidence: float | None


class Predicted(Struct, omit_defaults=True):
    bin_rows: Histogram  # Without the rows that were scored before any example.
    classes: dict[str, Count] = {}
    latest: list[Answered] = []


class Refusal(Struct, array_like=True):
    offset: int
    reason: str
    value: str


class Serving(Struct, omit_defaults=True):
    """The model with which a scorer answers the events of these partitions."""

    worker: str
    partitions: list[Count]
    version: Count
    examples: Count
    learnt_at: Time | None = None
    pinned: bool = False


class Report(Struct, tag_field="format", tag="report/1", omit_defaults=True):
    service: str
    partition: Count
    time: Time
    used: Count = 0
    skipped: Count = 0
    refused: dict[str, Count] = {}  # By kind of reason.
    refusals: list[Refusal] = []  # The latest.
    judged: Judgement | None = None
    predicted: Predicted | None = None
    serving: Serving | None = None
    awaited: Count = 0  # Predictions that began to wait for a label.
    labelled: Count = 0  # Those that got their first.


_decode = msgspec.json.Decoder(Report).decode
_LATER_FORMAT = re.compile(rb'\{"format":"((?!report/1")\w+/\d+)"')


def read_report(value: bytes) -> Report:
    try:
        return _decode(value)
    except (ValueError, RecursionError) as error:
        if later := _LATER_FORMAT.match(value):
            raise SettingsError(
                f"The metrics topic has a record of the format {later[1].decode()}, which a later "
                "release wrote. Upgrade the monitor."
            ) from None
        raise InputError(f"it was not written by a worker ({error})") from None
