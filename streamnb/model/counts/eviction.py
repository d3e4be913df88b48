"""Chooses the keys to evict: the rarest in the whole model, wherever their counts are kept."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamnb.model.counts.dump import Mask, is_shared
from streamnb.model.counts.hash_table import MISSING, HashTable, find
from streamnb.model.counts.tables import COUNT, NUMBER_ROWS, TOKEN_ROWS, Tables
from streamnb.model.jit import Floats, Ints, kernel

# Evicting down to this share of the cap leaves room for new keys to prove themselves.
_KEPT_SHARE = 0.75

_NO_FIELDS = np.empty(0, np.int64)


class Victims(NamedTuple):
    """Which keys of each table go."""

    fields: Mask
    values: Mask


def choose_victims(whole: Tables, shards: Sequence[Tables], max_keys: int) -> list[Victims]:
    """For each shard, its keys that are among the rarest of the whole. A shard may be the whole."""
    field_keys = [_keys_in(whole.fields, shard.fields, _NO_FIELDS) for shard in shards]
    value_keys = [
        _keys_in(whole.values, shard.values, own)
        for shard, own in zip(shards, field_keys, strict=True)
    ]
    lost_fields = _rarest(whole.fields, [TOKEN_ROWS, NUMBER_ROWS], max_keys, field_keys)
    lost_values = _rarest(whole.values, [COUNT], max_keys, value_keys)
    victims = []
    for shard, own_fields, own_values in zip(shards, field_keys, value_keys, strict=True):
        fields, keys = lost_fields[own_fields], shard.values.keys[: len(own_values)]
        values = lost_values[own_values] | fields[keys["group"] // 2]
        victims.append(Victims(fields, values & (keys["cell_count"] > 0)))
    return victims


def in_common(whole: Tables, other: Tables) -> tuple[Mask, Mask]:
    """Which of the whole's value keys the other has too, and likewise of its tenants' fields.

    Every field that is no tenant's own is among them.
    """
    field_keys = _keys_in(whole.fields, other.fields, _NO_FIELDS)
    keys = _keys_in(whole.values, other.values, field_keys)
    values, fields = np.zeros(whole.values.usage[0]["keys"], np.bool_), is_shared(whole.fields)
    values[keys[keys != MISSING]] = fields[field_keys[field_keys != MISSING]] = True
    return values, fields


def _rarest(table: HashTable, columns: list[int], max_keys: int, in_shards: list[Ints]) -> Mask:
    """The keys to lose, with a last entry of False for MISSING to index.

    Where the cut falls among equally rare keys, the newest stay. Learners differ on which are the
    newest, so each takes the same share of those that its own shards hold.
    """
    keys = table.keys[: table.usage[0]["keys"]]
    is_lost = np.zeros(len(keys) + 1, np.bool_)
    live = np.flatnonzero(keys["cell_count"])
    if len(live) <= max_keys:
        return is_lost
    totals, excess = _totals(table, live, columns), len(live) - int(_KEPT_SHARE * max_keys)
    cut = np.partition(totals, excess - 1)[excess - 1]
    rarer, tied = live[totals < cut], live[totals == cut]
    is_held = np.zeros_like(is_lost)
    for own in in_shards:
        is_held[own] = True
    held = tied[is_held[tied]]
    is_lost[rarer] = is_lost[held[: -((len(rarer) - excess) * len(held) // len(tied))]] = True
    return is_lost


def _totals(table: HashTable, live: Ints, columns: list[int]) -> Floats:
    counts = table.keys["cell_count"][live].astype(np.int64)
    starts = np.cumsum(counts) - counts
    cells = np.repeat(table.keys["first_cell"][live] - starts, counts) + np.arange(counts.sum())
    totals: Floats = np.add.reduceat(sum(table.cells[cells, column] for column in columns), starts)
    return totals


def _keys_in(whole: HashTable, shard: HashTable, field_keys: Ints) -> Ints:
    """For each key of the shard, the same key in the whole, or MISSING."""
    keys = np.arange(shard.usage[0]["keys"])
    if shard is not whole:
        _find_each(whole, shard, field_keys, keys)
    return keys


@kernel
def _find_each(whole: HashTable, shard: HashTable, field_keys: Ints, out: Ints) -> None:
    """A value's group names its field, so `field_keys` translates it. It is empty for fields."""
    for key in range(len(out)):
        entry = shard.keys[key]
        group = entry["group"] + 0
        if len(field_keys):
            group = 2 * field_keys[group // 2] + group % 2
        start, length = entry["text_start"] + 0, entry["text_length"] + 0
        out[key] = find(whole, group, shard.text, start, length, False) if group >= 0 else MISSING
