"""What is stored of a model, or of a change to one."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from streamnb.model.dump import Dump
from streamnb.model.labels import Label
from streamnb.model.scoring import HIGHEST_BETA, LOWEST_BETA
from streamnb.model.settings import Roles, Settings

Count = Annotated[int, Meta(ge=0, le=2**62)]


class Tuning(Struct, frozen=True):
    """The only state that does not add up."""

    beta: Annotated[float, Meta(ge=LOWEST_BETA, le=HIGHEST_BETA)] = 0.0
    squared_gradients: Annotated[float, Meta(ge=1.0)] = 1.0


class Source(Struct, frozen=True):
    """How far into one partition of examples the counts reach."""

    topic_id: str
    partition: Count
    offset: Count


class Header(Struct, frozen=True):
    settings: Settings
    classes: list[Label]
    examples: Count
    tuning: Tuning
    roles: Roles = Roles()
    id: str = ""
    version: Count = 1
    sources: list[Source] = []


class Stored(NamedTuple):
    header: Header
    dump: Dump


def mean_tuning(weighted: Iterable[tuple[Tuning, int]]) -> Tuning:
    """The mean of several tunings, each weighted by its number of examples."""
    pairs = list(weighted)
    total = sum(examples for _, examples in pairs)
    if not total:
        return Tuning()
    beta = sum(tuning.beta * (examples / total) for tuning, examples in pairs)
    squared = sum(tuning.squared_gradients * (examples / total) for tuning, examples in pairs)
    return Tuning(min(max(beta, LOWEST_BETA), HIGHEST_BETA), max(squared, 1.0))
