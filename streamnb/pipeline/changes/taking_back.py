"""Taking chosen examples out of a model, and fitting its tuning and weights to the rest."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from streamnb.errors import InputError
from streamnb.log import Record, Span
from streamnb.model.changes.retune import retune
from streamnb.model.changes.undo import take_back
from streamnb.model.format.stored import Stored
from streamnb.model.input.labels import canonical
from streamnb.model.state import ModelState
from streamnb.pipeline.changes.history import History
from streamnb.pipeline.changes.plan import Copy
from streamnb.pipeline.example_reader import Cases, Placed, in_groups
from streamnb.pipeline.headers import is_joined
from streamnb.pipeline.items import Item, place_of
from streamnb.pipeline.join.examples import Joined
from streamnb.pipeline.model_topic.ledger import Counted, Erasure, Ledger
from streamnb.records.decoding import Row

Choice: TypeAlias = Callable[[Record, Row], bool]

# The latest examples that stay are kept for fitting, up to these limits.
SAMPLE_ROWS, _SAMPLE_BYTES = 200_000, 64 << 20
# Weights that were fitted from nothing on a smaller share would know less than the present ones.
_AMPLE_SHARE = 0.9
_ROWS_AT_ONCE = 20_000


class _Corrected(NamedTuple):
    """A joined event whose latest examples are chosen."""

    record: Record
    row: Row
    now: Counted
    before: Counted  # What it was counted as before those.


class TakingBack:
    """Call `scan` for each partition, and then `finish`. The copy's ledgers are changed."""

    def __init__(self, copy: Copy, history: History) -> None:
        header = copy.stored.header
        self.taken: Counter[str] = Counter()  # By class.
        self.brought_back = 0  # Labels whose corrections were chosen.
        self.unlearnt = 0  # Chosen examples that the learner has yet to reach.
        self.undone_before = 0
        self.dead_letters = 0  # Chosen examples that are left because they have one.
        self.has_left_some = False  # Those that were read with another --select or --preprocess.
        self._copy, self._history = copy, history
        self._model = ModelState(header.settings, header.roles, evicts=False)
        self._model.add(copy.stored)
        self._model.tuning = header.tuning
        self._samples: dict[int, _Sample] = {}

    def scan(self, number: int, span: Span, is_chosen: Choice, change: str) -> Erasure | None:
        """Returns the chosen records, for the caller to add to the ledger."""
        ledger, learnt_until = self._copy.ledgers[number], self._copy.sources[number].offset
        self._history.check_read_alike(ledger)
        sample = self._samples[number] = _Sample(len(self._copy.sources))
        cases = Cases(replace(ledger, counted_as={}, marks=dict(ledger.marks)))
        corrected: dict[str, _Corrected] = {}
        chosen, going = _Chosen(), []
        span = Span(max(span.start, ledger.first or 0), span.end)
        alike = self._history.parts_read_alike(span, ledger)
        self.has_left_some |= sum(end - start for start, end in alike) < span.end - span.start

        def note_dead_letter(record: Record, row: Row) -> None:
            self.dead_letters += is_chosen(record, row)

        for record, row in self._history.rows(number, span, ledger, note_dead_letter):
            part = next((each for each in alike if each.start <= record.offset < each.end), None)
            chosen.enter(part)
            if not (part or is_joined(record)):  # The joiner's examples are taken as they are.
                continue
            was_undone, is_wanted = ledger.is_undone(record), is_chosen(record, row)
            self.undone_before += was_undone and is_wanted
            chosen.note(record, is_going := is_wanted and not was_undone)
            now = row.get(self._model.roles.label), record.offset
            if record.offset >= learnt_until:
                self.unlearnt += is_going
            elif is_joined(record):
                with suppress(InputError):  # The learner refused it too.
                    before, case = (
                        cases.replace(record, was_undone or is_going),
                        Joined(record).case,
                    )
                    if is_going:
                        corrected[case] = _Corrected(record, row, now, before)
                        sample.put(case, [])
                    elif not was_undone:
                        corrected.pop(case, None)
                        sample.put(case, self._if_held(record, row, now, ledger))
            elif is_going:
                going += self._if_held(record, row, now, ledger)
            elif not was_undone:
                sample.put(
                    tuple(place_of(record).values()), self._if_held(record, row, now, ledger)
                )
            if len(going) >= _ROWS_AT_ONCE:
                self._subtract(going, ledger)
                going = []
        for case, (record, row, now, before) in corrected.items():
            going += self._if_held(record, row, now, ledger)
            ledger.counted_as[case] = before
        back = [(case, each) for case, each in corrected.items() if each.before[0] is not None]
        self._bring_back(back, ledger, sample)
        self._subtract(going, ledger)
        return chosen.as_erasure(change)

    def finish(self) -> Stored:
        model, samples = self._model, self._samples
        if self.taken or self.brought_back:
            rows = sum(len(sample.rows) for sample in samples.values())
            afresh = rows >= _AMPLE_SHARE * model.examples
            placed = [(each, n) for n, sample in samples.items() for each in sample.rows.values()]
            placed.sort(key=lambda pair: (pair[0].record.timestamp_ms, pair[0].record.offset))
            ledgers = [self._copy.ledgers[number] for _, number in placed]
            for _, examples, _ in in_groups([each for each, _ in placed], model, ledgers):
                retune(model, examples, afresh)
                afresh = False
        header = self._copy.stored.header
        return model.stored(id=header.id, version=header.version)

    def _if_held(self, record: Record, row: Row, counted: Counted, ledger: Ledger) -> list[Placed]:
        label, position = counted
        row = row | {self._model.roles.label: label}
        is_held = label is not None and ledger.holds(row, position, self._model)
        return [Placed(record, row, position)] if is_held else []

    def _bring_back(
        self, corrected: list[tuple[str, _Corrected]], ledger: Ledger, sample: "_Sample"
    ) -> None:
        placed = []
        for case, (record, row, _, before) in corrected:
            placed += self._if_held(record, row, before, ledger)
            sample.put(case, self._if_held(record, row, before, ledger))
        for _, examples, _ in in_groups(placed, self._model, [ledger] * len(placed)):
            self._model.count(examples)
            self.brought_back += len(examples.weights)

    def _subtract(self, placed: list[Placed], ledger: Ledger) -> None:
        for _, examples, _ in in_groups(placed, self._model, [ledger] * len(placed)):
            take_back(self._model, examples)
            self.taken.update(map(canonical, examples.labels))


class _Sample:
    """The latest examples of one of several partitions."""

    def __init__(self, partitions: int) -> None:
        self.rows: OrderedDict[Hashable, Placed] = OrderedDict()
        self._most_rows, self._bytes_left = SAMPLE_ROWS // partitions, _SAMPLE_BYTES // partitions

    def put(self, key: Hashable, placed: list[Placed]) -> None:
        """`placed` has one example, or none. It replaces any earlier one of that key."""
        if earlier := self.rows.pop(key, None):
            self._bytes_left += len(earlier.record.value or b"")
        for each in placed:
            self.rows[key] = each
            self._bytes_left -= len(each.record.value or b"")
        while len(self.rows) > self._most_rows or self._bytes_left < 0:
            self._bytes_left += len(self.rows.popitem(last=False)[1].record.value or b"")


class _Chosen:
    """The places of the chosen records, with neighbours joined into ranges."""

    def __init__(self) -> None:
        self._ranges: list[int] = []
        self._items: list[tuple[int, int]] = []
        self._is_in_range = False
        self._part: Span | None = None

    def enter(self, part: Span | None) -> None:
        """A range may pass over records that gave no row, unless they were read another way."""
        self._is_in_range &= part is not None and part == self._part
        self._part = part

    def note(self, record: Record, is_chosen: bool) -> None:
        if isinstance(record, Item):
            self._items += [(record.offset, record.item)] if is_chosen else []
            is_chosen = False
        elif is_chosen and self._is_in_range:
            self._ranges[-1] = record.offset + 1
        elif is_chosen:
            self._ranges += record.offset, record.offset + 1
        self._is_in_range = is_chosen

    def as_erasure(self, change: str) -> Erasure | None:
        before = max([*self._ranges[-1:], *(offset + 1 for offset, _ in self._items[-1:]), 0])
        return (
            Erasure(change, "undo", before, ranges=self._ranges, items=self._items)
            if before
            else None
        )
