"""Ends crosses. A cross's counts hold those of both its fields, so the one that stays keeps its."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from streamnb.model.changes.fields import texts_in
from streamnb.model.changes.flat_keys import only_keys, with_fields_of
from streamnb.model.counts.dump import Dump
from streamnb.model.format.stored import Stored
from streamnb.model.input.labels import Labels, canonical
from streamnb.model.input.limits import MAX_NUMBER
from streamnb.model.settings import Kind, Settings
from streamnb.model.state import Examples, ModelState


def uncrossed(stored: Stored, is_leaving: Callable[[str], bool]) -> Stored:
    """The model with no cross of a field that leaves. The caller drops those crosses' counts."""
    settings = stored.header.settings
    kept = tuple(pair for pair in settings.crosses if not any(map(is_leaving, pair)))
    crossed = set(chain(*kept))
    freed = {
        name: pair
        for pair in settings.crosses
        for name in pair
        if name not in crossed and not is_leaving(name)
    }
    for name, pair in freed.items():
        stored = stored.with_counts(partial(_with_own_counts, settings, name, pair))
    return stored.with_settings(crosses=kept)


def _with_own_counts(settings: Settings, name: str, pair: tuple[str, str], dump: Dump) -> Dump:
    """Count each of the field's values in the cross as a row, weighted by its count there."""
    names = texts_in(dump.fields)
    if ",".join(pair) not in names:
        return dump
    cross = only_keys(dump.values, dump.values.groups == 2 * names.index(",".join(pair)))
    kind, side = settings.kind_of(name), pair.index(name)
    mode = "robust" if settings.is_robust else settings.mode
    plain = replace(settings, mode=mode, base=UNSET, half_life=None, crosses=())
    model = ModelState(plain, evicts=False)
    rows = model.checker.check([{name: _value(text, side, kind)} for text in texts_in(cross)])
    rows = rows.only(np.repeat(np.arange(rows.size), cross.cell_counts))
    labels = Labels(list(range(len(dump.class_weights))), cross.classes.astype(np.int64))
    model.count(Examples(rows, labels, cross.amounts[0]))
    return with_fields_of(dump, model.stored().dump)


def _value(crossed: str, side: int, kind: Kind) -> str | float | None:
    """A cross has numbers as their canonical text."""
    text = None
    with suppress(ValueError, LookupError, TypeError):
        text = json.loads(crossed)[side]
        number = float(text)
        if kind is Kind.UNDECLARED and abs(number) <= MAX_NUMBER and canonical(number) == text:
            return number
    return text
