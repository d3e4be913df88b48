"""The slot of each weight. Slots are stored, so every hash here is part of the format."""

import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import MIXER, PADDING, HashTable, word_at
from streamnb.model.format.schema import SLOT_BITS, TENANT_BITS, TENANT_SLOTS
from streamnb.model.jit import Bytes, inline, kernel


@inline
def mixed(value: np.uint64) -> np.uint64:
    """Spread every bit of the value over all 64."""
    value = (value ^ value >> uint64(32)) * MIXER
    value = (value ^ value >> uint64(29)) * MIXER
    result: np.uint64 = value ^ value >> uint64(32)
    return result


@inline
def key_hash(table: HashTable, key: int, seed: np.uint64) -> np.uint64:
    """A hash of the key's text that is the same in every process, unlike the table's own."""
    entry = table.keys[uint64(key)]
    return text_hash(table.text, entry["text_start"] + 0, entry["text_length"] + 0, seed)


@inline
def text_hash(text: Bytes, start: int, length: int, seed: np.uint64) -> np.uint64:
    hashed, done = seed + uint64(length), 0
    while done < length:
        hashed = mixed(hashed ^ word_at(text, start + done, length - done))
        done += 8
    return hashed


def field_id(name: str) -> int:
    """The hash from which all the slots of a field with this first name follow."""
    return int(_name_hash(np.frombuffer(bytearray(name.encode() + bytes(PADDING)), np.uint8)))


@kernel
def _name_hash(text: Bytes) -> np.uint64:
    return text_hash(text, 0, len(text) - PADDING, uint64(0))


@inline
def slot_in(first: int, hashed: np.uint64) -> int:
    """The hash's slot in the range that starts at `first`."""
    return first + int(np.int64(hashed * MIXER >> uint64(64 - SLOT_BITS)))


@inline
def own_id(field: np.uint64) -> np.uint64:
    """The hash for the weight of a field's own evidence, which is one for all tenants."""
    return mixed(field + uint64(1))


@inline
def tenant_slot(text: Bytes, start: int, length: int) -> int:
    """The slot of the tenant with this name."""
    hashed = text_hash(text, start, length, uint64(0))
    return TENANT_SLOTS + int(np.int64(hashed * MIXER >> uint64(64 - TENANT_BITS)))
