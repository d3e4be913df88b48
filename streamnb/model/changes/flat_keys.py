"""Cuts and joins the flat arrays of a dump, which is far quicker than building its tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streamnb.model.counts.dump import Dump, Mask, TableDump
from streamnb.model.counts.hash_table import PADDING


def only_keys(table: TableDump, is_kept: Mask) -> TableDump:
    is_text_kept = np.append(np.repeat(is_kept, table.text_lengths), np.ones(PADDING, np.bool_))
    is_cell_kept = np.repeat(is_kept, table.cell_counts)
    return TableDump(
        table.groups[is_kept],
        table.text_lengths[is_kept],
        table.cell_counts[is_kept],
        table.text[is_text_kept],
        table.classes[is_cell_kept],
        np.ascontiguousarray(table.amounts[:, is_cell_kept]),
    )


def only_fields(dump: Dump, is_kept: Mask) -> Dump:
    """These fields, with their values."""
    values = only_keys(dump.values, is_kept[dump.values.groups // 2])
    groups = 2 * (np.cumsum(is_kept) - 1)[values.groups // 2] + values.groups % 2
    values = values._replace(groups=groups.astype(np.uint32))
    return Dump(dump.class_weights, only_keys(dump.fields, is_kept), values)


def only_shared(dump: Dump) -> Dump:
    """The counts without any tenant's own."""
    return only_fields(dump, dump.fields.groups == 0) if dump.fields.groups.any() else dump


def without_empty_keys(dump: Dump) -> Dump:
    values = only_keys(dump.values, dump.values.cell_counts > 0)
    is_used = dump.fields.cell_counts > 0
    is_used[values.groups // 2] = True
    dump = dump._replace(values=values)
    return dump if is_used.all() else only_fields(dump, is_used)


def with_texts(table: TableDump, texts: list[str]) -> TableDump:
    encoded = [text.encode() for text in texts]
    return table._replace(
        text_lengths=np.array(list(map(len, encoded)), np.uint32),
        text=np.frombuffer(bytearray().join([*encoded, bytes(PADDING)]), np.uint8),
    )


def with_fields_of(dump: Dump, other: Dump) -> Dump:
    """The dump and the other's fields, which are new to it and number their classes alike."""
    groups = other.values.groups + np.uint32(2 * len(dump.fields.groups))
    values = _joined(dump.values, other.values._replace(groups=groups))
    return Dump(dump.class_weights, _joined(dump.fields, other.fields), values)


def _joined(one: TableDump, other: TableDump) -> TableDump:
    one = one._replace(text=one.text[:-PADDING])
    pairs: Iterable[Any] = zip(one, other, strict=True)
    return TableDump(*(np.concatenate(pair, axis=-1) for pair in pairs))
