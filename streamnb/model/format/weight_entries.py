"""The bytes of weighted mode's table. docs/formats.md describes them."""

import numpy as np
import zstandard

from streamnb.model.format.schema import (
    ARRIVALS_SLOT,
    BIAS_SLOT,
    GRAM_TOTALS_SLOT,
    NO_CLASS,
    PATTERN_SLOTS,
    TENANT_BITS,
    TENANT_SLOTS,
)
from streamnb.model.jit import Structs
from streamnb.model.weights.entries import keys_of
from streamnb.model.weights.table import AMOUNTS, ENTRY

_STORED = ENTRY.newbyteorder("<")
# A small file may not unpack to more than a full table, and no real one shrinks by this much.
_FULL_TABLE, _MOST_ENTRIES_PER_BYTE = 1 << 23, 16
_LARGEST_AMOUNT = 1e20


def compress(entries: Structs) -> bytes:
    """Sorted slots as gaps, and like bytes of all entries side by side, compress several fold."""
    entries = entries.take(np.argsort(keys_of(entries))).astype(_STORED, copy=False)
    entries["slot"][1:] -= entries["slot"][:-1].copy()
    planes = entries.view(np.uint8).reshape(len(entries), ENTRY.itemsize).T
    return zstandard.ZstdCompressor(level=1).compress(planes.tobytes())


def decompress(data: bytes, count: int, classes: int) -> Structs:
    """Raises ValueError unless the entries are safe for the kernels."""
    if count > _FULL_TABLE + _MOST_ENTRIES_PER_BYTE * len(data):
        raise ValueError("there are too many weights")
    try:
        # Reading through a stream keeps to our size, whatever size the data claims.
        planes = zstandard.ZstdDecompressor().stream_reader(data).read(count * ENTRY.itemsize + 1)
    except zstandard.ZstdError as error:
        raise ValueError(error) from None
    if len(planes) != count * ENTRY.itemsize:
        raise ValueError("the sections of the weights disagree in size")
    rows = np.frombuffer(planes, np.uint8).reshape(ENTRY.itemsize, count).T.copy()
    entries = rows.reshape(-1).view(_STORED).astype(ENTRY, copy=False)
    slots = entries["slot"].cumsum(dtype=np.int64)
    is_tenant = slots >> TENANT_BITS == TENANT_SLOTS >> TENANT_BITS
    has_class = np.isin(slots, (BIAS_SLOT, ARRIVALS_SLOT)) | ((slots >= PATTERN_SLOTS) & ~is_tenant)
    is_placed = np.where(has_class, entries["class"] < classes, entries["class"] == NO_CLASS)
    if not (is_placed & (slots > 0) & ((slots <= GRAM_TOTALS_SLOT) | is_tenant)).all():
        raise ValueError("a weight has no slot or no class")
    if not all((abs(entries[name]) < _LARGEST_AMOUNT).all() for name in AMOUNTS):
        raise ValueError("a weight is out of range")
    entries["slot"] = slots
    return entries
