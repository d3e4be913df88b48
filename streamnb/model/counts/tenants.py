"""Finds a tenant's own keys. A row is counted twice: under the shared keys, and under these.

A tenant's own field is one more key of the fields' table. Its text is the tenant's name and then
the field's, and its group is the length of the tenant's name. So own counts are stored, merged,
faded and evicted like any others. The own field that is named after the tenant field has no values,
and counts the tenant's rows.
"""

import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import (
    FULL,
    MISSING,
    HashTable,
    find,
    find_hashed,
    hash_of,
    likely_key,
    prefetch_slot,
)
from streamnb.model.counts.tables import Tables
from streamnb.model.counts.workspace import Workspace
from streamnb.model.input.packed_rows import NUMBER, Item, read_item
from streamnb.model.jit import Bytes, Struct, inline, subroutine
from streamnb.model.numba_internals import prefetch

_MINUS, _ZERO = b"-0"


@subroutine
def append_own_features(
    tables: Tables, packed: Bytes, at: int, work: Workspace, shared: int, insert: bool
) -> int:
    """Follow the `shared` features by one for the tenant, and then by its own of each.

    The tenant field's name is at `at`. Return how many features there are in all, or FULL.
    """
    fields, name = tables.fields, read_item(packed, at)
    length = _write_tenant(packed, read_item(packed, name.after), work.text)
    rows = _own_field(fields, work.text, length, packed, name.start, name.length, insert)
    if rows < 0:
        return shared if rows == MISSING else FULL
    tenant, keys = work.features[shared], work.features[shared - 1]["last"] if shared else 0
    tenant["field"], tenant["is_number"], tenant["is_own"] = rows, False, True
    tenant["first"] = tenant["last"] = keys

    for place in range(shared):
        feature, own, field = work.features[place], work.features[shared + 1 + place], MISSING
        if feature["field"] != MISSING:
            entry = fields.keys[feature["field"]]
            start, size = entry["text_start"] + 0, entry["text_length"] + 0
            field = _own_field(fields, work.text, length, fields.text, start, size, insert)
        if field == FULL:
            return FULL
        own["field"], own["is_number"], own["is_own"] = field, feature["is_number"], True
        own["number"], own["binned"] = feature["number"], feature["binned"]
        own["entry"] = MISSING
        own["first"] = own["last"] = keys
        if field != MISSING and not _append_values(tables.values, work, feature, own, insert):
            return FULL
        keys = own["last"]
    return 2 * shared + 1


@inline
def _write_tenant(packed: Bytes, value: Item, out: Bytes) -> int:
    """Write the canonical text of a string or of a whole number, and return its length."""
    if value.type != NUMBER:
        for byte in range(value.length):
            out[uint64(byte)] = packed[uint64(value.start + byte)]
        return value.length
    whole, sign = int(np.int64(abs(value.number))), int(value.number < 0.0)
    length, rest = sign + 1, whole // 10
    while rest:
        length, rest = length + 1, rest // 10
    out[0] = _MINUS
    for place in range(length - 1, sign - 1, -1):
        out[place], whole = _ZERO + whole % 10, whole // 10
    return length


@inline
def _own_field(
    fields: HashTable, text: Bytes, tenant: int, name: Bytes, start: int, length: int, insert: bool
) -> int:
    """`text` begins with the `tenant` bytes of the tenant's name."""
    for byte in range(length):
        text[uint64(tenant + byte)] = name[uint64(start + byte)]
    return find(fields, tenant, text, 0, tenant + length, insert)


@inline
def _append_values(
    values: HashTable, work: Workspace, feature: Struct, own: Struct, insert: bool
) -> bool:
    """Append the own key of each of the feature's, or return False if there is no room.

    A shared key has the text, so nothing is tokenised again. With many tenants each step of a
    lookup misses the cache, so it is taken for all the keys before the next.
    """
    group, places = 2 * own["field"] + own["is_number"], range(feature["first"], feature["last"])
    for place in places:
        if work.keys[place] != MISSING:
            entry = values.keys[work.keys[place]]
            start, length = entry["text_start"] + 0, entry["text_length"] + 0
            work.hashes[place] = hash_of(values, group, values.text, start, length)
            prefetch_slot(values, work.hashes[place])
    for place in places:
        prefetch(values.keys, likely_key(values, work.hashes[place]))
    for place in places:
        key = work.keys[place]
        if key != MISSING:
            start, length = values.keys[key]["text_start"] + 0, values.keys[key]["text_length"] + 0
            key = find_hashed(values, work.hashes[place], group, values.text, start, length, insert)
        if key == FULL:
            return False
        # A bin keeps its place, which says how wide it is.
        if key != MISSING or own["is_number"]:
            work.keys[own["last"]], work.counts[own["last"]] = key, work.counts[place]
            own["last"] += 1
    return True
