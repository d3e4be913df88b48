"""The upkeep of the weights: growing, fading, evicting, and telling what a batch has changed."""

import math

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from streamnb.model.counts.hash_table import enlarged
from streamnb.model.format.schema import (
    CREDIT_SLOT,
    FIELD_SLOTS,
    NO_CLASS,
    PATTERN_SLOTS,
    TOKEN_SLOTS,
    Run,
)
from streamnb.model.formulas.runs import MOST_CREDIT, credit_of
from streamnb.model.input.labels import Classes, canonical
from streamnb.model.jit import Ints, Struct, Structs, inline, kernel, upkeep_kernel
from streamnb.model.threads import scratch
from streamnb.model.weights.entries import copied, faded, keys_of, renumbered, with_steps_scaled
from streamnb.model.weights.patterns import PATTERNS, Weights, new_patterns
from streamnb.model.weights.table import (
    AMOUNTS,
    ENTRY,
    WeightTable,
    cells_in,
    copy_amounts,
    drop,
    empty_weights,
    place_of,
    prefetch_run,
    reserve,
    run_of,
)

# The table holds this many cells for each key that the model may have, within these bounds.
_CELLS_PER_KEY, _LEAST_CELLS, _MOST_CELLS = 4, 1 << 13, 1 << 22
_KEPT_SHARE = 0.75
# One row can be a further 64 half-lives ahead, and float32 overflows at 128.
_HALF_LIVES_PER_SWEEP = 24
# A cell goes when all its amounts are below the first, or after an eviction below the second.
_NEGLIGIBLE, _ROUNDING = 1e-9, 1e-5
# Changes are rounded to multiples of these. They then compress well, and float32 adds them with no
# rounding, so followers agree in whatever order they read the shards.
_GRIDS = {"count": 2.0**-10, "weight": 2.0**-16, "squares": 2.0**-10}
_AHEAD = 8  # How many entries ahead to prefetch.


def cell_cap(max_keys: int) -> int:
    return min(max(_CELLS_PER_KEY * max_keys, _LEAST_CELLS), _MOST_CELLS)


class WeightStore:
    """Owns one `WeightTable`. Upkeep builds aside, so an interrupt loses nothing."""

    def __init__(self, half_life: float, max_cells: int) -> None:
        self.table = empty_weights()
        self.state["half_life"], self.state["max_cells"] = half_life, max_cells
        self._journal_landmark = 0.0

    @property
    def state(self) -> Struct:
        return self.table.state[0]

    @property
    def for_kernels(self) -> Weights:
        # A named tuple's own constructor would add a twentieth to a call for one row.
        return tuple.__new__(Weights, (self.table, scratch(PATTERNS, new_patterns)))

    @property
    def credit(self) -> float:
        return credit_of(self.table)

    @property
    def cells(self) -> int:
        return int(self.state["hashed_cells"])

    def dump(self, clock: float) -> Structs:
        """Every cell, as it is at this time."""
        entries = np.empty(int(self.table.runs["length"].sum()), ENTRY)
        _copy_out(self.table, entries)
        return faded(entries, self._decay(clock))

    def add(self, entries: Structs, clock: float) -> None:
        """Add entries that are as of this time, which is no later than the last `advance`."""
        # Entries from long before the landmark have faded to nothing.
        growth = 2.0 ** max(self._half_lives_to(clock), -200.0)
        self.table = _added(self.table, faded(entries, growth), growth)
        if self.state["cells"] > 6 * self.cells + (1 << 18) and not self.state["keeps_journal"]:
            self.replace(self.dump(clock=self.state["landmark"]), self.state["landmark"])

    def replace(self, entries: Structs, clock: float) -> None:
        """Hold these entries alone. They are as of this time, which becomes the landmark."""
        table = empty_weights()._replace(state=self.table.state.copy())
        table.state[["runs", "cells", "hashed_cells"]] = 0
        table.state["landmark"] = clock
        self.table = _added(table, entries, 1.0)

    def advance(self, clock: float) -> None:
        """Move the landmark to this time, if amounts would otherwise grow too large."""
        if self._half_lives_to(clock) <= _HALF_LIVES_PER_SWEEP:
            return
        if not self.state["keeps_journal"]:
            self.replace(self.dump(clock), clock)
            return
        # The journal's cells must stay. A learner drops its model on any error, so this is safe.
        decay, journalled = self._decay(clock), slice(self.state["journal"])
        self.table.journal[journalled] = faded(self.table.journal[journalled], decay)
        runs, cells = self.table.runs, self.table.cells
        runs = runs[runs["slot"] >= PATTERN_SLOTS]
        lengths = runs["length"].astype(np.int64)
        places = np.repeat(runs["first"] - lengths.cumsum() + lengths, lengths) + np.arange(
            lengths.sum()
        )
        for name in AMOUNTS:
            cells[name][places] = cells[name][places] * np.float64(decay)
        self.state["landmark"] = clock

    def make_room(self, clock: float) -> None:
        """Grow, sweep or evict, if a kernel stopped for that."""
        self.table = _grown(self.table)
        self.advance(clock)
        self.evict(clock)

    def evict(self, clock: float) -> None:
        if self.cells > self.state["max_cells"]:
            entries = self.dump(clock)
            self.replace(entries[~_weakest(entries, self.state["max_cells"])], clock)

    def weakest(self, max_cells: int, clock: float) -> NDArray[np.uint64]:
        """The keys of the cells to evict, in order. Every learner finds the same ones."""
        entries = self.dump(clock)
        return np.sort(keys_of(entries[_weakest(entries, max_cells)]))

    def remove(self, keys: NDArray[np.uint64], class_indexes: Ints, clock: float) -> Structs:
        """Drop the cells with these keys, and return the entries that do the same to a copy.

        The keys are of another table, in which this one's class n is `class_indexes[n]`.
        """
        entries = self.dump(clock)
        is_lost = np.isin(keys_of(renumbered(entries, class_indexes)), keys)
        lost: Structs = entries[is_lost]
        if len(lost):
            self.replace(entries[~is_lost], clock)
        for name in AMOUNTS:
            lost[name] *= -1
        return lost

    def scale_steps(self, factor: float, clock: float) -> None:
        self.replace(with_steps_scaled(self.dump(clock), factor), clock)

    def lose_credit(self, clock: float) -> None:
        entry = np.array([(CREDIT_SLOT, NO_CLASS, 0, -MOST_CREDIT - self.credit, 0)], ENTRY)
        self.add(entry, clock)

    def run(self, classes: Classes) -> Run | None:
        state = self.state
        if not state["run_rows"]:
            return None
        label = canonical(classes.labels[state["run_class"]])
        rows, surprise, is_first = state[["run_rows", "run_surprise", "run_is_first"]].item()
        return Run(label, rows, surprise, bool(is_first))

    def set_run(self, run: Run | None, classes: Classes) -> None:
        state, number = self.state, classes.number_of(run.label) if run else None
        state["run_rows"] = 0
        if run and number is not None:
            state["run_class"], state["run_rows"] = number, run.rows
            state["run_surprise"], state["run_is_first"] = run.surprise, run.is_first

    def reserve(self, slots: int) -> None:
        """Make room for this many slots that have no classes."""
        while not _reserve(self.table, slots):
            self.table = _grown(self.table)

    def begin_journal(self) -> None:
        self.state["keeps_journal"] = True
        self._journal_landmark = float(self.state["landmark"])

    def end_journal(self, share: float, clock: float) -> Structs:
        """Return what has changed since `begin_journal`, and keep only a share of each step.

        The change is taken back and then added, so this table ends just as its followers' do.
        """
        changes = copied(self.table.journal[: self.state["journal"]])
        _take_back(self.table, changes)
        self.state["keeps_journal"] = self.state["journal"] = 0
        changes = faded(changes, self._decay(clock))
        changes["weight"] *= share
        for name, grid in _GRIDS.items():
            changes[name] = np.rint(changes[name] / grid) * grid + 0.0  # Adding 0 turns −0 into 0.
        self.add(changes, clock)  # This also drops the cells that stayed empty.
        if self.state["landmark"] != self._journal_landmark:
            self.replace(self.dump(clock), clock)  # The cells that have faded can go now.
        return changes[np.any([changes[name] for name in AMOUNTS], axis=0)]

    def _half_lives_to(self, clock: float) -> float:
        half_life = self.state["half_life"]
        return float((clock - self.state["landmark"]) / half_life) if half_life else 0.0

    def _decay(self, clock: float) -> float:
        return math.pow(2.0, -self._half_lives_to(clock))


@inline
def needs_upkeep(table: WeightTable, clock: float) -> bool:
    state = table.state[0]
    is_far = clock - state["landmark"] > _HALF_LIVES_PER_SWEEP * state["half_life"] > 0.0
    return bool(is_far or is_over_cell_cap(table))


@inline
def is_over_cell_cap(table: WeightTable) -> bool:
    return bool(table.state[0]["hashed_cells"] > table.state[0]["max_cells"])


def _weakest(entries: Structs, max_cells: int) -> NDArray[np.bool_]:
    """Which cells to evict: those that the fewest rows have touched, and fields' weights last."""
    is_lost = np.zeros(len(entries), np.bool_)
    hashed = np.flatnonzero(entries["slot"] >= FIELD_SLOTS)
    if len(hashed) > max_cells:
        candidates, excess = entries[hashed], len(hashed) - int(_KEPT_SHARE * max_cells)
        use = abs(candidates["count"]) + candidates["squares"]
        use[candidates["slot"] < TOKEN_SLOTS] += 1e6
        # Positive floats sort as their bits do. The slot settles ties alike for every learner.
        rank = use.view(np.uint32).astype(np.uint64) << uint64(32) | candidates["slot"]
        is_lost[hashed[np.argpartition(rank, excess - 1)[:excess]]] = True
    return is_lost


def _grown(table: WeightTable) -> WeightTable:
    state, runs = table.state[0], table.runs
    if state["wanted_runs"] > len(runs):
        runs = np.zeros(1 << int(state["wanted_runs"] - 1).bit_length(), runs.dtype)
        _move_runs(table.runs, table._replace(runs=runs))
    cells = enlarged(table.cells, state["cells"], state["wanted_cells"])
    journal = enlarged(table.journal, state["journal"], state["wanted_journal"])
    return WeightTable(runs, cells, journal, table.state)


def _added(table: WeightTable, entries: Structs, growth: float) -> WeightTable:
    done = 0
    while (done := _add_entries(table, entries, done, growth)) < len(entries):
        table = _grown(table)
    return table


@kernel
def _reserve(table: WeightTable, slots: int) -> bool:
    return reserve(table, slots, 0)


@upkeep_kernel
def _move_runs(old: Structs, table: WeightTable) -> None:
    for run in old:
        if run["slot"]:
            moved = run_of(table, run["slot"] + 0)
            moved["slot"], moved["first"] = run["slot"], run["first"]
            moved["length"], moved["room"] = run["length"], run["room"]


@upkeep_kernel
def _copy_out(table: WeightTable, entries: Structs) -> None:
    done = 0
    for run in table.runs:
        for place in cells_in(run):
            entry, cell = entries[done], table.cells[place]
            entry["slot"], entry["class"] = run["slot"], cell["class"]
            copy_amounts(cell, entry)
            done += 1


@upkeep_kernel
def _add_entries(table: WeightTable, entries: Structs, first: int, growth: float) -> int:
    """Add entries from `first` on, until the table has to grow. Return how far it got."""
    for done in range(first, len(entries)):
        prefetch_run(table, entries[min(done + _AHEAD, len(entries) - 1)]["slot"] + 0)
        entry = entries[done]
        slot = entry["slot"] + 0
        if not reserve(table, 1, run_of(table, slot)["length"] + 0):
            return done
        place = place_of(table, slot, entry["class"] + 0)
        cell = table.cells[place]
        # A shard's count can be below zero, where a withdrawn row took from another shard's.
        cell["count"] += entry["count"]
        cell["squares"] = max(cell["squares"] + entry["squares"], 0.0)
        cell["weight"] += entry["weight"]
        least = _ROUNDING if entry["count"] + entry["squares"] < 0.0 else _NEGLIGIBLE
        least *= growth if slot >= PATTERN_SLOTS else 1.0
        if max(abs(cell["count"]), cell["squares"], abs(cell["weight"])) < least:
            drop(table, slot, place)
    return len(entries)


@kernel
def _take_back(table: WeightTable, journal: Structs) -> None:
    """Put each cell back as the journal has it, and leave its change in the journal."""
    for entry in journal:
        cell = table.cells[place_of(table, entry["slot"] + 0, entry["class"] + 0)]
        count, weight, squares = cell["count"], cell["weight"], cell["squares"]
        copy_amounts(entry, cell)
        cell["is_journalled"] = 0
        entry["count"], entry["weight"] = count - cell["count"], weight - cell["weight"]
        entry["squares"] = squares - cell["squares"]
