"""Finds the keys that a packed row has in the tables, and writes them to the workspace."""

import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import (
    FULL,
    MISSING,
    MIXER,
    HashTable,
    find,
    find_hashed,
    hash_of,
    is_key,
    likely_key,
    prefetch_slot,
)
from streamnb.model.counts.memo import (
    LONGEST_REMEMBERED,
    bins_named,
    entry_of,
    is_full,
    make_room,
    recall,
    remember,
    span_hash,
)
from streamnb.model.counts.tables import Tables
from streamnb.model.counts.tenants import append_own_features
from streamnb.model.counts.workspace import Workspace
from streamnb.model.input.packed_rows import (
    EMPTY,
    MAP,
    NUMBER,
    STRING,
    Item,
    Rows,
    declaration,
    read_item,
)
from streamnb.model.input.tokens import append_words, lower_whole, tokenise
from streamnb.model.jit import Struct, apart, inline, subroutine
from streamnb.model.numba_internals import prefetch
from streamnb.model.settings import Formula, Kind

# A number falls in one bin for each of these many leading bits of its mantissa.
BIN_BITS = (0, 3, 6)
_ZERO_BIN = 0xFF << 24
_KEYS_THAT_STAY_CACHED = 16_000
_FEWEST_SLOTS = 512


@inline
def _mask_for(work: Workspace, keys: int) -> np.uint64:
    """A few keys use only the start of `work.places`, which then stays in the cache."""
    slots = _FEWEST_SLOTS
    while slots < 4 * keys:
        slots *= 2
    return uint64(min(slots, len(work.places)) - 1)


@inline
def _append_key(
    work: Workspace, first: int, end: int, mask: np.uint64, key: int, count: float, once: bool
) -> int:
    """Append the key to the feature's keys from `first` to `end`, or count it again.

    Return the new `end`. A slot of `work.places` is taken only if its place points back at it, so
    none needs clearing.
    """
    if key < 0:
        return end if key == MISSING else FULL
    slot = uint64(key) * MIXER >> uint64(40) & mask
    place = work.places[slot]["place"]
    while first <= place < end and work.places[place]["slot"] == slot:
        if work.keys[place] == key:
            work.counts[place] += 0.0 if once else count
            return end
        slot = (slot + uint64(1)) & mask
        place = work.places[slot]["place"]
    work.places[slot]["place"], work.places[uint64(end)]["slot"] = end, slot
    work.keys[uint64(end)] = key
    work.counts[uint64(end)] = 1.0 if once else count
    return end + 1


@inline
def _split(
    work: Workspace, rows: Rows, value: Item, kind: int, formula: Formula
) -> tuple[int, bool]:
    """Write tokens as `tokenise` does. Return how many, and if the first is the whole value."""
    start, end, characters = value.start, value.start + value.length, rows.characters
    length, has_words = -1, False
    if kind == Kind.UNDECLARED.value:
        length, has_words = lower_whole(characters, rows.packed, start, end, work.text)
    elif kind != Kind.TEXT.value:
        length = value.length
        for byte in range(length):
            work.text[uint64(byte)] = rows.packed[uint64(start + byte)]
    if length < 0:
        return tokenise(
            characters, rows.packed, start, end, formula.robust, work.text, work.token_ends
        ), False
    work.token_ends[0], work.token_ends[1] = -1, length
    if has_words and formula.folds:
        return append_words(characters, work.text, work.token_ends), True
    return 1, True


@inline
def _token_span(work: Workspace, tokens: int, place: int) -> tuple[int, int]:
    """The start and length of a token's text. Places from `tokens` on are adjacent pairs."""
    first, span = (place, 1) if place < tokens else (place - tokens, 2)
    start = work.token_ends[uint64(first)] + 1
    return start, work.token_ends[uint64(first + span)] - start


@inline
def _append_tokens(
    values: HashTable,
    work: Workspace,
    end: int,
    feature: Struct,
    tokens: int,
    is_whole: bool,
    formula: Formula,
    once: bool,
    insert: bool,
) -> int:
    """Append the tokens in the workspace, and then their pairs.

    In a large model each step of a lookup misses the cache. Taking each step for all the tokens
    before the next lets those waits overlap.
    """
    group, feature["tokens"] = 2 * feature["field"], 1 if is_whole else tokens
    total = max(2 * tokens - 1, 0) if formula.word_pairs and not is_whole else tokens
    for place in range(total):
        start, length = _token_span(work, tokens, place)
        work.hashes[uint64(place)] = hash_of(values, group, work.text, start, length)
        prefetch_slot(values, work.hashes[uint64(place)])
    if values.usage[0]["keys"] > _KEYS_THAT_STAY_CACHED:
        for place in range(total):
            prefetch(values.keys, likely_key(values, work.hashes[uint64(place)]))
        for place in range(total):
            entry = values.keys[likely_key(values, work.hashes[uint64(place)])]
            prefetch(values.text, entry["text_start"])
            prefetch(values.cells, entry["first_cell"])
    first, mask = end, _mask_for(work, total)
    for place in range(total):
        start, length = _token_span(work, tokens, place)
        hashed = work.hashes[uint64(place)]
        key = find_hashed(values, hashed, group, work.text, start, length, insert)
        if place == 0 or not is_whole:
            feature["last_key"] = key
        end = _append_key(work, first, end, mask, key, 1.0, once)
        if end == FULL:
            return FULL
    return end


@inline
def _append_bins(
    values: HashTable,
    work: Workspace,
    end: int,
    group: int,
    number: float,
    insert: bool,
    remembers: bool,
) -> int:
    """Append a key, or MISSING, for each of BIN_BITS; zero has one bin of its own."""
    if not remembers or number == 0.0:
        return _find_bins(values, work, end, group, number, insert)
    finest = np.float64(number).view(np.uint64) >> uint64(52 - BIN_BITS[-1])
    name, stamp = uint64(group) << uint64(24) | finest, work.memo.usage[0]["stamp"]
    bins = bins_named(work.memo, name)
    if bins["name"] != name or bins["stamp"] != stamp:
        if _find_bins(values, work, end, group, number, insert) == FULL:
            return FULL
        bins["name"], bins["stamp"] = name, stamp
        for place in range(len(BIN_BITS)):
            bins["keys"][place] = work.keys[uint64(end + place)]
    for place in range(len(BIN_BITS)):
        work.keys[uint64(end + place)], work.counts[uint64(end + place)] = bins["keys"][place], 1.0
    return end + len(BIN_BITS)


@subroutine
def _find_bins(
    values: HashTable, work: Workspace, end: int, group: int, number: float, insert: bool
) -> int:
    """A bin's text is four bytes, little-endian: float64_bits(x) >> (52 − b), with b on top."""
    for bits in BIN_BITS:
        leading = np.int64(np.float64(number).view(np.uint64) >> uint64(52 - bits))
        code = bits << 24 | leading if number != 0.0 else _ZERO_BIN
        for byte in range(8):  # The hash loads 8 bytes, and would stall if only 4 were stored.
            work.text[byte] = code >> 8 * byte & 0xFF
        work.keys[end], work.counts[end] = find(values, group, work.text, 0, 4, insert), 1.0
        if work.keys[end] == FULL:
            return FULL
        end += 1
        if number == 0.0:
            break
    return end


@apart
def look_up(
    tables: Tables,
    rows: Rows,
    row: int,
    work: Workspace,
    formula: Formula,
    insert: bool,
    remembers: bool,
) -> int:
    """Fill the workspace with the row's features and keys. Return how many features, or FULL.

    Each value that is not skipped is a feature, even if its field is MISSING from the tables.
    A caller that `remembers` must first clear the memo. Unless it inserts, evidence is kept there
    too, so it must leave the counts as they are.
    """
    packed, values, memo = rows.packed, tables.values, work.memo
    make_room(memo)
    fields = read_item(packed, rows.starts[row])
    at = fields.after
    feature_count = end = tenant_at = 0
    for _ in range(fields.length):
        name_at, name = at, read_item(packed, at)
        value = read_item(packed, name.after)
        at = value.after
        feature = work.features[feature_count]
        feature["is_number"], feature["number"] = value.type == NUMBER, value.number
        feature["text_start"], feature["text_length"] = value.start, value.length
        feature["first"], feature["is_own"], feature["entry"] = end, False, MISSING
        is_costly = value.type == STRING or (value.type == NUMBER and formula.robust and not insert)
        is_memorable = remembers and is_costly and at - name_at <= LONGEST_REMEMBERED
        hashed = span_hash(packed, name_at, at) if is_memorable else uint64(0)
        if is_memorable:
            entry = entry_of(memo, packed, name_at, at, hashed)
            if entry != MISSING:
                end = feature["last"] = recall(memo, entry, feature, work.keys, work.counts)
                feature["entry"] = MISSING if insert else entry
                feature_count += 1
                continue

        kind, origin, field_id = declaration(rows, name)
        if value.type == EMPTY or (kind == Kind.IGNORE.value and value.type != MAP):
            continue
        if kind == Kind.TENANT.value:
            tenant_at = name_at
            continue
        field = feature["field"]  # The last row's, and rows mostly have their fields in one order.
        if not is_key(tables.fields, field, 0, packed, name.start, name.length):
            field = find(tables.fields, 0, packed, name.start, name.length, insert)
        if field == FULL:
            return FULL

        feature["field"], feature["id"] = field, field_id
        feature["is_category"], feature["tokens"] = kind == Kind.CATEGORY.value, 0
        once = formula.robust or formula.bernoulli
        if value.type == MAP:
            first, mask = end, _mask_for(work, value.length)
            for _ in range(value.length):
                token = read_item(packed, at)
                count = read_item(packed, token.after)
                at = count.after
                if field != MISSING and end != FULL:
                    key = find(values, 2 * field, packed, token.start, token.length, insert)
                    end = _append_key(work, first, end, mask, key, count.number, once)
        elif field == MISSING:
            pass
        elif value.type == NUMBER:
            feature["binned"] = value.number - origin
            if formula.robust:
                end = _append_bins(
                    values, work, end, 2 * field + 1, feature["binned"], insert, remembers
                )
        else:
            tokens, whole = _split(work, rows, value, kind, formula)
            end = _append_tokens(values, work, end, feature, tokens, whole, formula, once, insert)
        if end == FULL:
            return FULL
        feature["last"] = end
        if is_memorable and not is_full(memo):
            entry = remember(memo, name_at, hashed, feature, work.keys, work.counts)
            feature["entry"] = MISSING if insert else entry
        feature_count += 1
    if tenant_at and formula.tenants:
        return append_own_features(tables, packed, tenant_at, work, feature_count, insert)
    return feature_count
