"""The records of the metrics topic. A report says what one batch did, so reports add up."""

from typing import Annotated

from msgspec import Meta, Struct

from streamnb.analysis.fields import Sample
from streamnb.analysis.judging import Count, Judgement, Predicted
from streamnb.pipeline.formats import TaggedJson

SERVER = "server"  # The service in the reports of `serve`, which has no input topic.
REPLAY = "replay"  # In those of `demo`, which judges the predictions that it gets.

Time = Annotated[float, Meta(ge=0, le=1e11)]


class Refusal(Struct, array_like=True):
    offset: int
    reason: str
    value: str
    kind: str = ""


class Setup(Struct, omit_defaults=True):
    """What a scorer does to an event and its probabilities, so that the try box can do the same."""

    thresholds: dict[str, float] = {}
    min_confidence: float = 0.0
    roles: dict[str, str] = {}
    select: str | None = None
    preprocesses: bool = False
    pinned: bool = False


class Serving(Struct, omit_defaults=True):
    """The model with which a scorer answers the events of these partitions."""

    worker: str
    partitions: list[Count]
    version: Count
    examples: Count
    learnt_at: Time | None = None
    pinned: bool = False
    setup: Setup | None = None


class Report(Struct, tag_field="format", tag="report/1", omit_defaults=True):
    service: str
    partition: Count
    time: Time
    used: Count = 0
    skipped: Count = 0
    refused: dict[str, Count] = {}  # By kind of reason.
    refusals: list[Refusal] = []  # The latest, and the latest of each kind.
    judged: Judgement | None = None
    predicted: Predicted | None = None
    serving: Serving | None = None
    awaited: Count = 0  # Predictions that began to wait for a label.
    labelled: Count = 0  # Those that got their first.
    expired: Count = 0  # Those that never got one, in the partition's whole life.
    samples: list[Sample] = []


class Details(Struct):
    """The fields of a report that a service fills in. The loop fills in the rest."""

    judged: Judgement | None = None
    predicted: Predicted | None = None
    serving: Serving | None = None
    awaited: int = 0
    labelled: int = 0
    expired: int = 0
    samples: list[Sample] = []


read_report = TaggedJson[Report](Report, "A record of the metrics topic", "a worker")
