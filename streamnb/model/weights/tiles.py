"""Tiles: coarse cells over a few of a row's numbers and categories at once.

Tile t joins the o = 2 + t mod 5 fields with the smallest hash(t, field), so a field that comes or
goes changes only the tiles that it is in. Further hashes give each member a phase u and a shift r.

    a category              its value
    a number, 3 times in 10  its sign, and ⌊log₂|x| / 2 + r⌋
    any other number         e = ⌊log₂σ + u⌋, and ⌊x / (BIN_WIDTH·√o·2^(e − u + ½)) + r⌋

σ is the field's deviation so far. A member's bins stay the same until σ has doubled or halved.
"""

import math

import numpy as np
from numpy import uint64

from streamnb.model.format.schema import PATTERN_SLOTS
from streamnb.model.jit import Struct, Structs, inline, subroutine
from streamnb.model.weights.patterns import (
    CATEGORICAL,
    LINEAR,
    LOGARITHMIC,
    PLANS,
    TILES,
    WAYS,
    WIDEST_TILE,
    Patterns,
)
from streamnb.model.weights.slots import mixed, slot_in

BIN_WIDTH = 0.3
LOGARITHMIC_SHARE = 0.3
_FARTHEST_BIN = 2.0**48
_EXPONENTS = 4096  # More than a float has.


@inline
def tile_size(tile: int, tiled_features: int) -> int:
    return min(2 + tile % (WIDEST_TILE - 1), tiled_features)


@inline
def prepare_number(feature: Struct, deviation: float) -> None:
    """Work out once what each of the number's tiles needs."""
    number, octaves = feature["binned"], math.log2(deviation)
    exponent = math.floor(octaves)
    feature["exponent"], feature["phase"] = exponent, octaves - exponent
    feature["in_units"] = min(max(math.ldexp(number, -exponent), -_FARTHEST_BIN), _FARTHEST_BIN)
    feature["half_log"] = 0.5 * math.log2(abs(number)) if number else 0.0
    feature["value_hash"] = (number > 0.0) + 2 * (number < 0.0)


@subroutine
def write_tiles(patterns: Patterns, features: Structs, feature_count: int) -> int:
    """Write the slots of the tiles over the features that are marked, and return how many."""
    row, signature, tiled = patterns.row[0], uint64(0), 0
    for place in range(feature_count):
        feature = features[place]
        if feature["is_tiled"]:
            signature += mixed(feature["id"] + uint64(2 * place + feature["is_number"]))
            tiled += 1
    if tiled < 2:
        return 0
    # Which fields each tile joins is worked out only when rows change their shape.
    row["tiled_features"], row["plan"] = tiled, signature % uint64(PLANS)
    plan, hashes = row["plan"], patterns.hashes
    if patterns.signatures[plan] != signature:
        patterns.signatures[plan] = signature
        _make_plan(patterns.plans[plan], features, feature_count)
        _list_members(patterns, plan, tiled)
    for tile in range(TILES):
        hashes[tile] = tile
    for way in range(WAYS):
        members = patterns.lists[plan, way]
        for place in range(patterns.lengths[plan, way]):
            member = members[uint64(place)]
            found = _bin(way, member, features[uint64(member["feature"])])
            hashes[uint64(member["tile"])] += member["salt"] * (found + uint64(1))
    for tile in range(TILES):
        patterns.found[tile]["slot"] = slot_in(PATTERN_SLOTS, mixed(hashes[tile]))
    return TILES


@inline
def _bin(way: int, member: Struct, feature: Struct) -> np.uint64:
    if way == CATEGORICAL:
        return uint64(feature["value_hash"])
    if way == LOGARITHMIC:
        sign = np.int64(feature["value_hash"])
        return uint64(4 * math.floor(feature["half_log"] + member["shift"]) + sign)
    is_wider = feature["phase"] + member["phase"] >= 1.0
    bins = feature["in_units"] * member["bins_per_unit"] * (0.5 if is_wider else 1.0)
    return uint64(_EXPONENTS * math.floor(bins + member["shift"]) + feature["exponent"] + is_wider)


@subroutine
def _list_members(patterns: Patterns, plan: int, tiled_features: int) -> None:
    """Neighbours in a list are of different tiles, so neither waits for the other's sum."""
    lengths = patterns.lengths[plan]
    for way in range(WAYS):
        lengths[way] = 0
    for place in range(WIDEST_TILE):
        for tile in range(TILES):
            if place < tile_size(tile, tiled_features):
                member = patterns.plans[plan, tile, place]
                patterns.lists[plan, member["way"], lengths[member["way"]]] = member
                lengths[member["way"]] += 1


@subroutine
def _make_plan(plan: Structs, features: Structs, feature_count: int) -> None:
    for tile in range(TILES):
        members, size, seed = plan[tile], 0, mixed(uint64(tile + 1))
        most = tile_size(tile, WIDEST_TILE)
        for place in range(feature_count):
            if not features[place]["is_tiled"]:
                continue
            rank = mixed(features[place]["id"] ^ seed)
            if size == most and rank >= members[size - 1]["rank"]:
                continue
            size = min(size + 1, most)
            at = size - 1
            while at and members[at - 1]["rank"] > rank:
                members[at]["rank"] = members[at - 1]["rank"]
                members[at]["feature"] = members[at - 1]["feature"]
                at -= 1
            members[at]["rank"], members[at]["feature"] = rank, place
        for member in members[:size]:
            drawn = mixed(member["rank"] + uint64(1))
            member["salt"] = mixed(drawn) | uint64(1)
            member["phase"], member["shift"] = _fraction(drawn, 0), _fraction(drawn, 1)
            way = LOGARITHMIC if _fraction(drawn, 2) < LOGARITHMIC_SHARE else LINEAR
            member["way"] = way if features[member["feature"]]["is_number"] else CATEGORICAL
            member["tile"] = tile
            member["bins_per_unit"] = 2.0 ** (member["phase"] - 0.5) / (BIN_WIDTH * math.sqrt(size))


@inline
def _fraction(bits: np.uint64, part: int) -> float:
    """A number in [0, 1) from the nth 16 bits."""
    return float(bits >> uint64(16 * part) & uint64(0xFFFF)) / 0x10000
