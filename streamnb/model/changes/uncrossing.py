"""Ends crosses. A cross's counts hold those of both its fields, so the one that stays keeps its."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from streamnb.model.changes.fields import is_named, owners_in, texts_in
from streamnb.model.changes.flat_keys import only_fields, only_keys, with_fields_of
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
    is_cross, is_shared = is_named(dump.fields, ",".join(pair)), dump.fields.groups == 0
    shared = _counted(settings, name, pair, only_fields(dump, is_cross & is_shared))
    # A tenant's rows add to the shared counts too, which hold them already.
    own = _counted(settings, name, pair, only_fields(dump, is_cross & ~is_shared))
    own = only_fields(own, is_named(own.fields, name) & (own.fields.groups > 0))
    return with_fields_of(with_fields_of(dump, shared), own)


def _counted(settings: Settings, name: str, pair: tuple[str, str], crosses: Dump) -> Dump:
    cross = only_keys(crosses.values, crosses.values.groups % 2 == 0)
    kind, side = settings.kind_of(name), pair.index(name)
    mode = "robust" if settings.is_robust and not settings.tenant else settings.mode
    plain = replace(settings, mode=mode, base=UNSET, half_life=None, crosses=())
    model, owners = ModelState(plain, evicts=False), owners_in(crosses.fields)
    values = [{name: _value(text, side, kind)} for text in texts_in(cross)]
    if field := settings.tenant:
        for row, group in zip(values, cross.groups.tolist(), strict=True):
            row[field] = owners[group // 2]
    rows = model.checker.check(values)
    rows = rows.only(np.repeat(np.arange(rows.size), cross.cell_counts))
    labels = Labels(list(range(len(crosses.class_weights))), cross.classes.astype(np.int64))
    model.count(Examples(rows, labels, cross.amounts[0]))
    return model.stored().dump


def _value(crossed: str, side: int, kind: Kind) -> str | float | None:
    """A cross has numbers as their canonical text."""
    text = None
    with suppress(ValueError, LookupError, TypeError):
        text = json.loads(crossed)[side]
        number = float(text)
        if kind is Kind.UNDECLARED and abs(number) <= MAX_NUMBER and canonical(number) == text:
            return number
    return text
