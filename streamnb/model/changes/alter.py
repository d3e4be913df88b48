"""Gives a model other settings, and keeps all the counts that they leave true."""

import math

import numpy as np
from msgspec import Struct

from streamnb.errors import SettingsError
from streamnb.model.changes.kinds import retyped
from streamnb.model.changes.renaming import with_field_renamed
from streamnb.model.format.schema import CREDIT_SLOT, FIELD_SLOTS, NO_CLASS, ROW_WEIGHT_SLOT
from streamnb.model.format.stored import Stored
from streamnb.model.formulas.runs import FIRST_CREDIT, MOST_CREDIT
from streamnb.model.state import ModelState
from streamnb.model.weights.store import cell_cap
from streamnb.model.weights.table import ENTRY


class Alteration(Struct, frozen=True):
    features: dict[str, str] = {}  # From a name or pattern to a kind. These win over the model's.
    renames: dict[str, str] = {}  # From old to new, in turn. They are made before all else.
    max_keys: int | None = None
    mode: str | None = None


def altered(stored: Stored, alteration: Alteration) -> tuple[Stored, list[str]]:
    """The changed model, and the present names of the fields and crosses that lost their counts.

    A field that was ignored until now had none to lose, so it is not listed.
    """
    lost: list[str] = []
    for old, new in alteration.renames.items():
        stored = with_field_renamed(stored, old, new)
    if alteration.features:
        stored, lost = retyped(stored, alteration.features)
    if alteration.mode not in (None, stored.header.settings.mode):
        stored = _in_mode(stored, alteration.mode)
    if alteration.max_keys is not None:
        stored = _within_cap(stored.with_settings(max_keys=alteration.max_keys))
    return stored, lost


def _in_mode(stored: Stored, mode: str | None) -> Stored:
    """The model has no credit, so it answers as before until its weights have been learnt."""
    header = stored.header
    if (header.settings.mode, mode) != ("robust", "weighted"):
        raise SettingsError(
            f"A model in {header.settings.mode} mode cannot change to {mode} mode. Only a robust "
            "model can change, and only to weighted mode. Train a new model instead."
        )
    entries = [(CREDIT_SLOT, NO_CLASS, 0.0, -MOST_CREDIT - FIRST_CREDIT, 0.0)]
    total = stored.dump.class_weights.sum()
    if total and header.examples and not header.settings.half_life:
        entries.append((ROW_WEIGHT_SLOT, NO_CLASS, 0.0, math.log(total / header.examples), 0.0))
    return stored.with_settings(mode=mode)._replace(weights=np.array(entries, ENTRY))


def _within_cap(stored: Stored) -> Stored:
    max_keys = stored.header.settings.max_keys
    keys = max(len(table.groups) for dump in stored.copies for table in (dump.fields, dump.values))
    cells = np.count_nonzero(stored.weights["slot"] >= FIELD_SLOTS)
    if keys <= max_keys // len(stored.copies) and cells <= cell_cap(max_keys):
        return stored
    evicted = ModelState.restore(stored).stored()
    return evicted._replace(header=stored.header).with_header(tuning=evicted.header.tuning)
