"""Weights as a flat array of entries, in which they travel between models, files and topics."""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from streamnb.model.format.schema import NO_CLASS, PATTERN_SLOTS
from streamnb.model.jit import Ints, Structs
from streamnb.model.weights.table import AMOUNTS, ENTRY

NO_ENTRIES = np.empty(0, ENTRY)


def copied(entries: Structs) -> Structs:
    """NumPy would copy them one field at a time."""
    whole: Structs = entries.view(f"V{ENTRY.itemsize}").copy().view(ENTRY)
    return whole


def keys_of(entries: Structs) -> NDArray[np.uint64]:
    """One number for each entry, which sorts by slot and then by class."""
    keys: NDArray[np.uint64] = entries["slot"].astype(np.uint64) << uint64(16) | entries["class"]
    return keys


def faded(entries: Structs, factor: float) -> Structs:
    """The entries, with those of tiles and grams multiplied by the factor."""
    if factor == 1.0:
        return entries
    entries, factors = copied(entries), np.where(entries["slot"] >= PATTERN_SLOTS, factor, 1.0)
    for name in AMOUNTS:
        entries[name] = entries[name] * factors
    return entries


def with_steps_scaled(entries: Structs, factor: float) -> Structs:
    entries = copied(entries)
    entries["weight"] *= factor
    return entries


def classes_in(entries: Structs) -> Ints:
    return np.flatnonzero(np.bincount(entries["class"][entries["class"] != NO_CLASS]))


def renumbered(entries: Structs, class_indexes: Ints) -> Structs:
    """The entries, with class n changed to `class_indexes[n]`."""
    entries = copied(entries)
    # NO_CLASS is past the end, so it is clipped to the last place.
    numbers = np.append(class_indexes, NO_CLASS).astype(np.uint32)
    entries["class"] = numbers.take(entries["class"], mode="clip")
    return entries
