"""The tables of one half-life, and their upkeep: growing, sweeping and evicting."""

from copy import copy
from typing import Self

import numpy as np

from streamnb.model.counts.counting import FAINTEST, HALF_LIVES_PER_SWEEP
from streamnb.model.counts.dump import Dump, Mask, add_dump, dump_tables, without_cells
from streamnb.model.counts.eviction import Victims, choose_victims
from streamnb.model.counts.hash_table import key_text
from streamnb.model.counts.tables import (
    COUNT,
    NUMBER_ROWS,
    TOKEN_ROWS,
    Tables,
    empty_tables,
    grown_tables,
)
from streamnb.model.format.schema import Tuning
from streamnb.model.formulas.parameters import as_tuning, set_tuning
from streamnb.model.jit import Ints, Struct

UNLIMITED = 2**62

# A sweep drops the counts that have decayed below this.
_NEGLIGIBLE = 1e-15


class CountStore:
    """Owns one `Tables`, and replaces its arrays when they have to grow or shrink.

    Upkeep builds new tables aside and takes them in one assignment, so an interrupt loses nothing.
    """

    def __init__(self, half_life: float, max_keys: int, has_tallies: bool) -> None:
        self.tables = empty_tables()
        self.state["half_life"], self.state["max_keys"] = half_life, max_keys
        self.state["has_tallies"] = has_tallies
        self._field_keys: dict[str, int] = {}

    @property
    def state(self) -> Struct:
        return self.tables.state[0]

    @property
    def keys(self) -> int:
        return int(self.tables.values.usage[0]["live_keys"])

    @property
    def stored_bytes(self) -> int:
        """Roughly how many bytes these counts would take in a container."""
        fields, values = self.tables.fields.usage[0], self.tables.values.usage[0]
        text = sum(u["text"] * u["live_keys"] // max(u["keys"], 1) for u in (fields, values))
        keys = fields["live_keys"] + values["live_keys"]
        return int(12 * keys + text + 44 * fields["live_cells"] + 12 * values["live_cells"])

    @property
    def tuning(self) -> Tuning:
        return as_tuning(self.tables.parameters, self._names)

    @tuning.setter
    def tuning(self, tuning: Tuning) -> None:
        set_tuning(self.tables.parameters, self._names, tuning)

    def holding(self, tables: Tables) -> Self:
        """A store like this one, with other tables."""
        other = copy(self)
        other.tables, other._field_keys = tables, {}
        return other

    def with_classes(self, total: int) -> Self:
        """A store to use in place of this one. Classes that it leaves out must have no counts."""
        weights, kept = np.zeros(total), self.tables.class_weights[:total]
        weights[: len(kept)] = kept
        return self.holding(self.tables._replace(class_weights=weights))

    def dump(self, clock: float, keys: Mask | None = None, fields: Mask | None = None) -> Dump:
        """The counts as they are at this time: all, or those of some value keys and fields."""
        dump = dump_tables(self.tables, self._decay(self.state["landmark"], clock), keys, fields)
        if self.state["half_life"]:
            is_class = self.tables.class_weights > 0
            dump.class_weights[is_class] = np.maximum(dump.class_weights[is_class], FAINTEST)
        return dump

    def add(self, dump: Dump, class_indexes: Ints, clock: float, sign: float = 1.0) -> None:
        """Add or subtract counts that are as of this time."""
        self.advance(clock)
        factor = max(self._decay(clock, self.state["landmark"]), FAINTEST)
        self.tables = add_dump(self.tables, dump, class_indexes, sign * factor)

    def advance(self, clock: float) -> None:
        """Move the clock on, and the landmark too when weights would grow too large."""
        state = self.state
        if not state["half_life"] or clock <= state["clock"]:
            return
        if self._is_far(state["landmark"], clock):
            self._sweep(clock)
        else:
            state["clock"], state["scale"] = clock, self._decay(state["landmark"], clock)

    def make_room(self) -> None:
        """Grow or evict, if `learn_rows` stopped for that."""
        self.tables = grown_tables(self.tables)
        self.evict()

    @property
    def is_due_a_sweep(self) -> bool:
        return self._is_far(self.state["landmark"], self.state["wanted_clock"])

    def sweep(self) -> None:
        """Sweep for the row at which `learn_rows` stopped. The earlier tables stay whole."""
        clock, wanted = self.state["clock"], self.state["wanted_clock"]
        # If it can, the clock stays, so that the row is tested as a scorer would see it.
        self._sweep(wanted if self._is_far(clock, wanted) else clock)

    def is_over(self, max_keys: int) -> bool:
        return max(self.keys, int(self.tables.fields.usage[0]["live_keys"])) > max_keys

    def drop_faded(self) -> None:
        """Sweep ahead of time if a key has been negligible for a half-life, going by one cell."""
        state, fields, values = self.state, self.tables.fields, self.tables.values
        for table, columns in (values, [COUNT]), (fields, [TOKEN_ROWS, NUMBER_ROWS]):
            keys = table.keys[: table.usage[0]["keys"] if state["half_life"] else 0]
            cells = keys["first_cell"][keys["cell_count"] > 0]
            amounts = sum(table.cells[cells, column] for column in columns)
            if np.any(amounts * state["scale"] < _NEGLIGIBLE / 2):
                self._sweep(state["clock"])
                return

    def evict(self) -> None:
        """If there are more keys or fields than this store's own cap, drop the rarest in bulk."""
        if self.is_over(max_keys := int(self.state["max_keys"])):
            (victims,) = choose_victims(self.tables, [self.tables], max_keys)
            self.remove(victims, self.state["clock"])

    def remove(self, victims: Victims, clock: float) -> Dump | None:
        """Drop these keys, and return their counts. Class and token totals keep their mass."""
        if not (victims.fields.any() or victims.values.any()):
            return None
        scale = self._decay(self.state["landmark"], clock)
        gone = dump_tables(self.tables, scale, victims.values, victims.fields)
        is_live = self.tables.values.keys["cell_count"][: len(victims.values)] > 0
        self._rebuild(dump_tables(self.tables, 1.0, is_live & ~victims.values, ~victims.fields))
        return gone._replace(class_weights=np.zeros_like(gone.class_weights))

    def tidy(self) -> None:
        """Free the keys whose counts are gone, once they are worth a pass over the rest."""
        fields, values, tallies = self.tables.fields, self.tables.values, self.tables.tallies
        usages = fields.usage[0], values.usage[0]
        spare = sum(usage["keys"] - 1.5 * usage["live_keys"] for usage in usages)
        # Bernoulli scoring reads every tally, so those may not pile up as far.
        spare_tallies = tallies.usage[0]["keys"] - 2 * tallies.usage[0]["live_keys"]
        if spare > 10_000 or spare_tallies > 500 + self.keys // 200:
            self._rebuild(dump_tables(self.tables))

    def _is_far(self, since: float, until: float) -> bool:
        return bool(until - since > HALF_LIVES_PER_SWEEP * self.state["half_life"] > 0)

    def _sweep(self, clock: float) -> None:
        """Move the landmark and the clock to this time.

        This reads all the tables, but drops all that is over about 50 half-lives old. So its
        cost is shared by about as many examples as it has to read.
        """
        dump = self.dump(clock)
        rows = dump.fields.amounts[TOKEN_ROWS - 1] + dump.fields.amounts[NUMBER_ROWS - 1]
        fields = without_cells(dump.fields, rows < _NEGLIGIBLE)
        values = without_cells(dump.values, dump.values.amounts[0] < _NEGLIGIBLE)
        swept = Dump(dump.class_weights, fields, values)
        self._rebuild(swept, landmark=clock, clock=clock, scale=1.0)

    def _rebuild(self, dump: Dump, **state: float) -> None:
        classes = len(dump.class_weights)
        empty = empty_tables(classes)._replace(state=self.tables.state.copy())
        empty.parameters.overall[:] = self.tables.parameters.overall
        for name, value in state.items():
            empty.state[name] = value
        aside = self.holding(add_dump(empty, dump, np.arange(classes)))
        aside.tuning = self.tuning  # The fields have new keys.
        self.tables, self._field_keys = aside.tables, aside._field_keys

    def _decay(self, since: float, until: float) -> float:
        half_life = self.state["half_life"]
        return float(2.0 ** ((since - until) / half_life)) if half_life else 1.0

    def _names(self) -> dict[str, int]:
        fields = self.tables.fields
        for key in range(len(self._field_keys), fields.usage[0]["keys"]):
            self._field_keys[key_text(fields, key)] = key
        return self._field_keys
