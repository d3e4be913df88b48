"""Looking up what a model has counted, by word and by class.

It reads the live tables a block at a time, so it needs no copy of a large model.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from streamnb.analysis.fields import fields_only
from streamnb.model.counts.dump import Dump, DumpKeys, is_shared
from streamnb.model.counts.hash_table import CLASS, HashTable, key_text
from streamnb.model.counts.tables import COUNT, TOKEN_TOTAL
from streamnb.model.explanation.telling import ratio, telling_features
from streamnb.model.format.stored import Header, Stored
from streamnb.model.input.folding import fold
from streamnb.model.input.labels import canonical
from streamnb.model.jit import Floats, Ints
from streamnb.model.state import ModelState

_BLOCK_CELLS, _BLOCK_BYTES = 1 << 19, 1 << 22


class Match(Struct):
    field: str
    value: str  # A token, or "high" or "low" for a number.
    label: str
    count: float  # In that class.
    elsewhere: float
    strength: float  # A z score, as in `top_features`. Below zero, it speaks against the class.


class Found(NamedTuple):
    matches: list[Match]
    all_matches: int


def search(model: ModelState, word: str, classes: Ints, most: int) -> Found:
    """The strongest pairs of a value that holds `word`, and one of the classes with these indices.

    A value that is just the word comes first. With no word, every value matches.
    """
    tables, word = model.tables[0], " ".join(word.split())
    values, scale = tables.values, float(tables.state[0]["scale"])
    spellings = {own.encode(errors="replace") for own in (word, word.lower(), fold(word)) if own}
    keys = _holding(values, spellings) if word else np.arange(values.usage[0]["keys"])
    keys = keys[values.keys["group"][keys] % 2 == 0]  # The others are the bins of numbers.
    keys = keys[is_shared(tables.fields)[values.keys["group"][keys] // 2]]
    totals, best, count = _TokenTotals(model), np.empty((6, 0)), 0
    blocks = np.cumsum(values.keys["cell_count"][keys]) // _BLOCK_CELLS
    for block in np.split(keys, np.flatnonzero(np.diff(blocks)) + 1):
        places, cells = _cells_of(values, block)
        sums = np.bincount(places, cells[:, COUNT]).astype(np.float64)
        is_kept = np.isin(cells[:, CLASS].astype(np.int64), classes)
        places, cells = places[is_kept], cells[is_kept]
        key, owners = block[places], cells[:, CLASS].astype(np.int64)
        inside, overall = scale * cells[:, COUNT], scale * sums[places]
        strength = totals.strength(values.keys["group"][key] // 2, owners, inside, overall)
        is_whole = np.isin(values.keys["text_length"][key], list(map(len, spellings)))
        best = np.hstack([best, [is_whole, strength, key, owners, inside, overall - inside]])
        best, count = _strongest(best, most), count + len(key)
    labels = model.classes.labels
    matches = [
        Match(
            key_text(tables.fields, int(values.keys["group"][int(key)]) // 2),
            key_text(values, int(key)),
            canonical(labels[int(owner)]),
            *(inside, max(elsewhere, 0.0), strength),
        )
        for _, strength, key, owner, inside, elsewhere in best.T.tolist()
    ]
    numbers = _numbers(model, word, classes)
    whole = int(best[0].sum())
    matches[whole:] = sorted(matches[whole:] + numbers, key=lambda match: -match.strength)
    return Found(matches[:most], count + len(numbers))


class _TokenTotals:
    """How many tokens each field has, in each class and in all."""

    def __init__(self, model: ModelState) -> None:
        tables, self._classes = model.tables[0], len(model.classes.labels)
        fields, cells = _cells_of(tables.fields, np.arange(tables.fields.usage[0]["keys"]))
        pairs = fields * self._classes + cells[:, CLASS].astype(np.int64)
        totals, order = tables.state[0]["scale"] * cells[:, TOKEN_TOTAL], pairs.argsort()
        # A last entry of zero answers for any pair that is past the others.
        self._pairs, self._by_pair = pairs[order], np.append(totals[order], 0.0)
        self._by_field = np.bincount(fields, totals, tables.fields.usage[0]["keys"])

    def strength(self, fields: Ints, owners: Ints, inside: Floats, overall: Floats) -> Floats:
        """The two-proportion z statistic of a token's share in a class and in the others."""
        own = self._by_pair[self._pairs.searchsorted(fields.astype(int) * self._classes + owners)]
        whole = self._by_field[fields]
        share, gap = (
            ratio(overall, whole),
            ratio(inside, own) - ratio(overall - inside, whole - own),
        )
        variance = share * (1 - share) * ratio(whole, own * (whole - own))
        return ratio(gap, np.sqrt(np.maximum(variance, 0)))


def _holding(table: HashTable, spellings: set[bytes]) -> Ints:
    """The keys whose text holds one of the spellings."""
    usage = table.usage[0]
    keys, size = table.keys[: usage["keys"]], int(usage["text"])
    order = keys["text_start"].argsort(kind="stable")
    starts, is_found = keys["text_start"][order].astype(np.int64), np.zeros(len(keys), np.bool_)
    for text in spellings:
        for first in range(0, size - len(text) + 1, _BLOCK_BYTES):
            last = min(first + _BLOCK_BYTES, size - len(text) + 1)
            at = first + np.flatnonzero(table.text[first:last] == text[0])
            for offset, byte in enumerate(text[1:], 1):
                at = at[table.text[at + offset] == byte]
            places = starts.searchsorted(at, "right") - 1
            is_within = at + len(text) <= starts[places] + keys["text_length"][order[places]]
            is_found[order[places[is_within]]] = True
    return np.flatnonzero(is_found)


def _cells_of(table: HashTable, keys: Ints) -> tuple[Ints, Floats]:
    """For each cell of these keys, its key's place among them, and the cell."""
    counts = table.keys["cell_count"][keys].astype(np.int64)
    places = np.repeat(np.arange(len(keys)), counts)
    offsets = table.keys["first_cell"][keys] - (np.cumsum(counts) - counts)
    return places, table.cells[offsets[places] + np.arange(len(places))]


def _strongest(columns: Floats, most: int) -> Floats:
    """The columns that are first by their first row, and then by their second."""
    if columns.shape[1] > most:
        is_strong = columns[1] >= np.partition(columns[1], -most)[-most]
        columns = columns[:, is_strong | (columns[0] > 0)]
    return columns[:, np.lexsort((-columns[1], -columns[0]))[:most]]


def _numbers(model: ModelState, word: str, classes: Ints) -> list[Match]:
    """A number has no tokens, so it is found by the name of its field."""
    dump: Dump = fields_only(model)
    labels, keys = model.classes.labels, DumpKeys(dump.fields, len(dump.class_weights))
    has_numbers = np.unique(keys.of_cell[dump.fields.amounts[2] > 0]).tolist()
    named = {name: key for key in has_numbers if word.lower() in (name := keys.text(key)).lower()}
    if not named:
        return []
    stored = Stored(Header(model.settings, list(labels), examples=0, tuning=model.tuning), dump)
    telling, matches = telling_features(stored, len(has_numbers)), []
    rows = {name: dump.fields.amounts[2, keys.of_cell == key].sum() for name, key in named.items()}
    for index in classes.tolist():
        for own in (own for own in telling[index] if own.field in named):
            count = float(keys.amounts(named[own.field])[2, index])
            figures = count, max(float(rows[own.field]) - count, 0.0), own.strength
            matches.append(Match(own.field, own.value, canonical(labels[index]), *figures))
    return matches
