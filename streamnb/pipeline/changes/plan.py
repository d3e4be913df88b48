"""A copy of a model with its offsets, and what a command means to put in its place."""

from copy import deepcopy
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Self

from msgspec import UNSET
from msgspec.structs import replace

from streamnb.log import Message
from streamnb.model.format.schema import Source
from streamnb.model.format.stored import Stored
from streamnb.pipeline.model_topic.ledger import Ledger
from streamnb.pipeline.model_topic.live_model import LiveModel


@dataclass
class Copy:
    """`sources` and `ledgers` have the same partitions. They replace those in the header."""

    stored: Stored
    sources: dict[int, Source]
    ledgers: dict[int, Ledger]

    @classmethod
    def of_live(cls, live: LiveModel) -> Self | None:
        if live.model is None:
            return None
        sources = {n: shard.source for n, shard in sorted(live.shards.items()) if shard.source}
        stored = live.model.stored(id=live.id, version=live.stamp.version)
        return cls(stored, sources, {n: live.shards[n].ledger for n in sources})

    @classmethod
    def of_file(cls, stored: Stored) -> Self:
        given = {source.partition: source for source in stored.header.sources}
        sources = {n: replace(source, ledger=UNSET) for n, source in given.items()}
        ledgers = {n: Ledger.of(source) for n, source in given.items()}
        return cls(stored.with_header(replaced_by=UNSET), sources, ledgers)

    def as_file(self) -> Stored:
        sources = [self.ledgers[n].put_in(source) for n, source in sorted(self.sources.items())]
        return self.stored.with_header(sources=sources)

    def holding(self, stored: Stored) -> "Copy":
        """Other counts at the same offsets, with ledgers that can be changed."""
        return Copy(stored, dict(self.sources), deepcopy(self.ledgers))


@dataclass
class Plan:
    command: str
    id: str = field(default_factory=lambda: token_hex(6))
    summary: str = ""  # For the list of changes.
    notes: list[str] = field(default_factory=list)  # What to tell the user beforehand.
    new: Copy | None = None  # None if there is nothing to do.
    forgotten: list[str] = field(default_factory=list)  # Names that may not stay on the topic.
    messages: list[Message] = field(default_factory=list)  # For other topics, in the same commit.
