"""Takes classes and fields out of a stored model, with the tuning and weights that were theirs."""

from collections.abc import Callable, Collection

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from streamnb.model.changes.fields import is_in_bag, is_named, names_in, texts_in
from streamnb.model.changes.flat_keys import only_fields, only_keys, only_shared, without_empty_keys
from streamnb.model.counts.dump import Dump, Mask, TableDump, without_cells
from streamnb.model.counts.tables import TOKEN_TOTAL
from streamnb.model.format.schema import (
    FIELD_SLOTS,
    NO_CLASS,
    PATTERN_SLOTS,
    TENANT_SLOTS,
    TOKEN_SLOTS,
    Tuning,
)
from streamnb.model.format.stored import Stored
from streamnb.model.input.flatten import BAG
from streamnb.model.input.labels import canonical
from streamnb.model.jit import Ints, upkeep_kernel
from streamnb.model.weights.entries import renumbered
from streamnb.model.weights.slots import field_id, own_id, slot_in, tenant_slot, text_hash


def only_classes(stored: Stored, is_kept: Mask) -> Stored:
    """The number of examples is left as it is."""
    numbers, header = np.cumsum(is_kept) - 1, stored.header

    def kept_cells(table: TableDump) -> TableDump:
        table = without_cells(table, ~is_kept[table.classes])
        return table._replace(classes=numbers[table.classes].astype(np.uint32))

    def kept_counts(dump: Dump) -> Dump:
        tables = kept_cells(dump.fields), kept_cells(dump.values)
        return without_empty_keys(Dump(dump.class_weights[is_kept], *tables))

    classes = [header.classes[number] for number in np.flatnonzero(is_kept)]
    tuning = header.tuning
    if tuning.run and tuning.run.label not in map(canonical, classes):
        tuning = replace(tuning, run=None)
    weights = stored.weights[np.isin(stored.weights["class"], [*np.flatnonzero(is_kept), NO_CLASS])]
    stored = stored.with_counts(kept_counts).with_header(classes=classes, tuning=tuning)
    return _without_orphans(stored._replace(weights=renumbered(weights, numbers)))


def without_fields(stored: Stored, names: Collection[str]) -> Stored:
    """Drop the counts of exactly these fields and crosses. The settings are left as they are."""

    def kept_counts(dump: Dump) -> Dump:
        is_kept = np.array([name not in names for name in names_in(dump.fields)], np.bool_)
        return _without_bagged(only_fields(dump, is_kept), names)

    return _without_orphans(stored.with_counts(kept_counts)) if names else stored


def with_tuned_fields(tuning: Tuning, name_for: Callable[[str], str | None]) -> Tuning:
    """The tuning with each field under another name, or left out if that is None."""
    names = ((name_for(name), weight) for name, weight in tuning.fields.items())
    fields = {name: weight for name, weight in names if name is not None}
    faster = tuple(with_tuned_fields(each, name_for) for each in tuning.faster)
    return replace(tuning, fields=fields, faster=faster)


def _without_bagged(dump: Dump, names: Collection[str]) -> Dump:
    """The bag's number of rows stays, as nobody knows which rows had only these tokens."""
    in_bag = is_in_bag(dump)
    if not in_bag.any():
        return dump
    is_lost = in_bag.copy()
    is_lost[in_bag] = [token in names for token in texts_in(only_keys(dump.values, in_bag))]
    is_bag = is_named(dump.fields, BAG)
    if (is_lost == in_bag).all():
        return only_fields(dump, ~is_bag)
    lost, amounts = only_keys(dump.values, is_lost), dump.fields.amounts.copy()
    # Each tenant has a bag of its own, so a cell is numbered by its field and its class.
    classes, totals = len(dump.class_weights), amounts[TOKEN_TOTAL - 1]
    fields = np.repeat(np.arange(len(is_bag)), dump.fields.cell_counts)
    lost_from = np.repeat(lost.groups.astype(np.int64) // 2, lost.cell_counts)
    both = [fields * classes + dump.fields.classes, lost_from * classes + lost.classes]
    _, cells = np.unique(np.concatenate(both), return_inverse=True)
    taken = np.bincount(cells[len(fields) :], lost.amounts[0], len(cells))
    totals[:] = np.maximum(totals - taken[cells[: len(fields)]], 0.0)
    values = only_keys(dump.values, ~is_lost)
    return Dump(dump.class_weights, dump.fields._replace(amounts=amounts), values)


def _without_orphans(stored: Stored) -> Stored:
    """Drop the tuning and weights of fields, tokens and tenants that have no counts.

    The slot of a tile or a gram does not tell its field, so those go only with the last field.
    """
    header = stored.header
    counted = {name: name for dump in stored.copies for name in names_in(dump.fields)}
    stored = stored.with_header(tuning=with_tuned_fields(header.tuning, counted.get))
    if not len(stored.weights):
        return stored
    shared, slots = only_shared(stored.dump), stored.weights["slot"]
    first_names = (header.settings.names_of(name)[0] for name in names_in(shared.fields))
    ids = np.array(list(map(field_id, first_names)), np.uint64)
    is_used = np.zeros(PATTERN_SLOTS + 1, np.bool_)
    is_used[:FIELD_SLOTS], is_used[PATTERN_SLOTS] = True, len(ids) > 0
    _mark_slots(ids, shared.values, bool(header.settings.tenant), is_used)
    of_tenants = np.zeros(len(stored.dump.fields.groups), np.int64)
    _write_tenant_slots(stored.dump.fields, of_tenants)
    is_kept = is_used[np.minimum(slots, PATTERN_SLOTS)]
    is_kept[slots >= TENANT_SLOTS] = np.isin(slots[slots >= TENANT_SLOTS], of_tenants)
    return stored._replace(weights=stored.weights[is_kept])


@upkeep_kernel
def _write_tenant_slots(fields: TableDump, out: Ints) -> None:
    start = 0
    for key, length in enumerate(fields.groups):
        if length:
            out[key] = tenant_slot(fields.text, start, length + 0)
        start += fields.text_lengths[key]


@upkeep_kernel
def _mark_slots(
    field_ids: NDArray[np.uint64], values: TableDump, has_tenants: bool, is_used: Mask
) -> None:
    for field in field_ids:
        is_used[slot_in(FIELD_SLOTS, field)] = True
        is_used[slot_in(FIELD_SLOTS, own_id(field))] |= has_tenants
    start = 0
    for key, group in enumerate(values.groups):
        length = values.text_lengths[key] + 0
        if group % 2 == 0:
            hashed = text_hash(values.text, start, length, field_ids[group // 2])
            is_used[slot_in(TOKEN_SLOTS, hashed)] = True
        start += length
