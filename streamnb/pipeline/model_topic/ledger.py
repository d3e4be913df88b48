"""Which examples of one partition a model holds, once commands have changed it.

The field names of these structs are stored, so none may be renamed. An example's *position* is its
offset. A *cut* is an offset at which a command changed what is counted.
"""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from typing import Literal, NamedTuple, TypeAlias

import msgspec
from msgspec import UNSET, Struct
from msgspec.structs import asdict, replace

from streamnb.errors import InputError, ModelFormatError
from streamnb.log import Record
from streamnb.model.format.schema import Source
from streamnb.model.input.checker import RowChecker
from streamnb.model.input.labels import Label, canonical
from streamnb.model.input.tenants import tenant_of
from streamnb.model.renames import present_name
from streamnb.model.settings import Kind, Settings, declared_kind
from streamnb.model.state import ModelState
from streamnb.pipeline.items import Item
from streamnb.records.decoding import Row

# The label under which a joined event is counted, if any, and the position of that example.
Counted: TypeAlias = tuple[Label | None, int]
ErasureKind: TypeAlias = Literal["undo", "class", "tenant", "field", "restart"]


class Serials(NamedTuple):
    """A correction does not know the offset of the example that it replaces, only its number."""

    joiner: str
    own: int
    old: int


def digest(change: str, name: str) -> str:
    """What is kept in place of a name that has to leave the model."""
    return hashlib.sha256(f"{change} {name}".encode(errors="replace")).hexdigest()[:16]


class Erasure(Struct, frozen=True, omit_defaults=True):
    """What one change took out of the examples before an offset."""

    change: str
    kind: ErasureKind
    before: int
    digests: list[str] = []  # Of the classes, tenants or fields.
    # The settings before a restart. A field that they ignored has no counts.
    features: dict[str, str] = {}
    renames: dict[str, str] = {}
    ranges: list[int] = []  # Of undone records: each first offset, and the one after the last.
    items: list[tuple[int, int]] = []  # Undone items of lists, by offset and place, in order.

    @property
    def first(self) -> int:
        """The offset of the first undone record."""
        return min([*self.ranges[:1], *(offset for offset, _ in self.items[:1]), self.before])

    def names(self, name: str) -> bool:
        return digest(self.change, name) in self.digests

    def undoes(self, record: Record) -> bool:
        if isinstance(record, Item):
            at = bisect_left(self.items, place := (record.offset, record.item))
            return self.items[at : at + 1] == [place]
        return bisect_right(self.ranges, record.offset) % 2 == 1

    def takes_out(self, row: Row, model: ModelState) -> bool:
        if self.kind == "class":
            return isinstance(label := row.get(model.roles.label), Label) and self.names(
                canonical(label)
            )
        if self.kind == "tenant" and (field := model.settings.tenant):
            with suppress(InputError):
                return (tenant := tenant_of(row, field)) is not None and self.names(tenant)
        return False

    def drops_field(self, name: str) -> bool:
        """`name` is as a row has it. A forgotten field takes those nested in it along."""
        if self.kind == "restart":
            kind = declared_kind(self.features, present_name(self.renames, name))
            return self.names(name) or kind is Kind.IGNORE
        parts = name.split(".")
        return any(self.names(".".join(parts[: n + 1])) for n in range(len(parts)))


class Ledger(Struct, omit_defaults=True):
    """A snapshot or a file holds all of it, and a delta only what its batch changed."""

    reading: str | None = None  # A digest of the learner's --select and --preprocess.
    earlier_readings: list[tuple[int, str]] = []  # Each with the offset at which it ended.
    # The model never read the records before this offset. The first release did not write it.
    first: int | None = None
    start: int = 0  # A cut: a file that has none of the earlier examples was restored here.
    base: int = 0  # A cut: shard 0 may hold the counts of the earlier examples.
    reported: int = 0  # The earlier records have had their dead letters and reports.
    erasures: list[Erasure] = []
    marks: dict[str, int] = {}  # By "cut joiner": that joiner's first serial after the cut.
    # Joined events whose latest example was undone, so that the joiner is wrong about them.
    counted_as: dict[str, Counted] = {}
    settled: list[str] = []  # In a delta: those that have had another label since.

    @classmethod
    def of(cls, source: Source | None) -> "Ledger":
        try:
            return msgspec.convert((source and source.ledger) or {}, cls)
        except msgspec.ValidationError as error:
            raise ModelFormatError(f"The model's list of changes is damaged ({error}).") from None

    def put_in(self, source: Source) -> Source:
        return replace(source, ledger=msgspec.to_builtins(self) or UNSET)

    def update(self, patch: "Ledger") -> None:
        for name, value in asdict(patch).items():
            if isinstance(value, dict):
                getattr(self, name).update(value)
            elif name != "settled" and value != getattr(_BLANK, name):
                setattr(self, name, value)
        for case in patch.settled:
            self.counted_as.pop(case, None)

    @property
    def cuts(self) -> list[int]:
        erased = {erasure.before for erasure in self.erasures if erasure.kind != "undo"}
        return sorted({self.start, self.base, *erased} - {0})

    def reading_at(self, offset: int) -> str | None:
        for end, reading in self.earlier_readings:
            if offset < end:
                return reading
        return self.reading

    def affects(self, position: int) -> bool:
        """Whether anything was taken out of the examples from this position on."""
        return any(position < erasure.before for erasure in self.erasures)

    def is_undone(self, record: Record) -> bool:
        return any(erasure.undoes(record) for erasure in self.erasures)

    def holds(self, row: Row, position: int, model: ModelState) -> bool:
        """Whether an example that was not undone is counted, unless it is refused."""
        for erasure in self.erasures:
            if position < erasure.before and erasure.takes_out(row, model):
                return False
        return position >= self.start

    def old_position(self, record: Record, serials: Serials | None, cuts: list[int]) -> int:
        """The last cut before the example that a correction replaces. It serves as its position."""
        for cut in reversed(cuts) if serials else ():
            assert serials
            mark = self.marks.get(f"{cut} {serials.joiner}", serials.own)
            if cut <= record.offset and mark <= serials.old:
                return cut
        return 0

    def field_erasures(self, position: int) -> list[Erasure]:
        """Those that took fields out of an example. Later positions have fewer."""
        return [e for e in self.erasures if e.kind in ("field", "restart") and position < e.before]

    def as_of(self, position: int, model: ModelState) -> ModelState:
        """The model, with a checker that leaves out the fields which this example has lost."""
        if not (erasures := self.field_erasures(position)):
            return model
        view = copy(model)
        view.checker = RowChecker(model.settings, _dropped_by(erasures, model.settings))
        return view


_BLANK = Ledger()


def _dropped_by(erasures: list[Erasure], settings: Settings) -> Callable[[str], bool]:
    crosses = set(map(",".join, settings.crosses))

    def is_dropped(name: str) -> bool:
        if name in crosses:
            return any(any(map(erasure.names, settings.names_of(name))) for erasure in erasures)
        return any(erasure.drops_field(name) for erasure in erasures)

    return is_dropped
