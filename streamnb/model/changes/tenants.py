"""Subtracts a tenant. Its own counts are just what it has added to the shared ones."""

import numpy as np

from streamnb.model.changes.fields import is_named, names_in, owners_in
from streamnb.model.changes.flat_keys import only_fields, only_keys, with_texts, without_empty_keys
from streamnb.model.counts.dump import Dump, add_dump, dump_tables
from streamnb.model.counts.tables import TOKEN_ROWS, empty_tables


def less_tenant(dump: Dump, tenant: str, field: str) -> Dump:
    """The counts without the tenant's own, which are also taken out of the shared ones.

    `field` is the tenant field. No count goes below zero, as keys may have been evicted.
    """
    is_own = np.array([owner == tenant for owner in owners_in(dump.fields)], np.bool_)
    classes = np.arange(len(dump.class_weights))
    tables = add_dump(empty_tables(len(classes)), only_fields(dump, ~is_own), classes)
    tables = add_dump(tables, _as_shared(only_fields(dump, is_own), field), classes, -1.0)
    return without_empty_keys(dump_tables(tables))


def _as_shared(own: Dump, field: str) -> Dump:
    """One tenant's own counts, as those of a model that has learnt only its rows."""
    names, is_rows = names_in(own.fields), is_named(own.fields, field)
    rows = only_keys(own.fields, is_rows)
    weights = np.bincount(rows.classes, rows.amounts[TOKEN_ROWS - 1], len(own.class_weights))
    fields = with_texts(own.fields, names)._replace(groups=np.zeros_like(own.fields.groups))
    return only_fields(Dump(weights.astype(np.float64), fields, own.values), ~is_rows)
