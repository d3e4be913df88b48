"""What is stored of a model, or of a change to one."""

from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from streamnb.model.dump import Dump
from streamnb.model.labels import Label
from streamnb.model.settings import Roles, Settings
from streamnb.model.tuning import Tuning

Count = Annotated[int, Meta(ge=0, le=2**62)]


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
    clock: Annotated[float, Meta(ge=0.0, le=1e18)] = 0.0  # Epoch seconds, or examples so far.
    retracted: Count = 0  # Examples that `removed` takes back.


class Stored(NamedTuple):
    """Counts that decay are as of the header's clock."""

    header: Header
    dump: Dump
    faster: tuple[Dump, ...] = ()  # Adaptive mode's further half-lives.
    # A delta's subtractions, made after its additions. They go to each half-life in turn.
    removed: tuple[Dump, ...] = ()
