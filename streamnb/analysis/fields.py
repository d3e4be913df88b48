"""What the fields of some events are like, beside what a model has learnt of them.

The structs here are written to the metrics topic, so their field names are a stored format.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from streamnb.analysis.judging import Count
from streamnb.model.counts.dump import Dump, DumpKeys, dump_tables, is_shared
from streamnb.model.input.flatten import BAG, plain
from streamnb.model.input.limits import MAX_DEPTH
from streamnb.model.settings import Kind, Settings
from streamnb.model.silence import KNOWN, NUMBER, STRING, silent_fields
from streamnb.model.state import ModelState

MOST_FIELDS = 500
ABSENT = "-"
TYPE_NAMES = {"t": "text", "n": "number", "b": "Boolean", "l": "list", "o": "object"}

_LETTERS = {str: ord("t"), int: ord("n"), float: ord("n"), bool: ord("b")}
_LONGEST_NAME = 200
_LEAST_LEARNT = 0.05


class FieldSample(Struct, array_like=True):
    # A letter of TYPE_NAMES, or ABSENT, for each row. It is empty if none has the field.
    types: str
    # The share of the model's examples that had the field. It is None for one that is used but
    # not counted under its own name: the tenant, the list of classes, or a part of a cross.
    learnt: Annotated[float, Meta(ge=0, le=1)] | None
    looked_up: Count = 0  # The values that were looked up, if the model has the field.
    known: Count = 0
    mistyped: Count = 0  # Numbers where the model learnt only strings, or the reverse.


class Sample(Struct, omit_defaults=True):
    """The fields of some events, and those that the model would expect in them."""

    rows: Annotated[int, Meta(ge=1, le=1 << 20)]
    examples: Count  # In the model.
    fields: dict[str, FieldSample]
    is_cut: bool = False  # If so, a field that is not listed may yet have been there.
    renames: dict[str, str] = {}  # The model's. The fields go by their present names.
    ignored: list[str] = []  # Fields that the model now ignores, or takes for a role.


class Learnt(NamedTuple):
    share: float  # Of the examples that had the field.
    tokens: float  # The mean number in an example.


def fields_only(model: ModelState) -> Dump:
    """The counts of the classes and the shared fields, without those of the values."""
    tables, no_values = model.tables[0], np.zeros(0, np.bool_)
    return dump_tables(tables, float(tables.state[0]["scale"]), no_values, is_shared(tables.fields))


def learnt_fields(model: ModelState, least_share: float = 0.0) -> dict[str, Learnt]:
    dump = fields_only(model)
    keys, total = DumpKeys(dump.fields, len(dump.class_weights)), dump.class_weights.sum() or 1
    token_rows, tokens, number_rows = (
        np.bincount(keys.of_cell, column, len(dump.fields.groups)) / total
        for column in dump.fields.amounts[:3]
    )
    shares = np.minimum(token_rows + number_rows, 1)
    return {
        keys.text(key): Learnt(round(float(shares[key]), 3), float(tokens[key]))
        for key in np.flatnonzero(shares >= least_share).tolist()
    }


def expected_fields(model: ModelState) -> dict[str, float | None]:
    """The `learnt` of each field that is common in the examples, under its name in an event."""
    shares = {name: own.share for name, own in learnt_fields(model, _LEAST_LEARNT).items()}
    derived = {BAG, *map(",".join, model.settings.crosses)}
    derived |= {f"{name}.{extreme}" for name in shares for extreme in ("min", "max")}
    expected: dict[str, float | None] = {n: s for n, s in shares.items() if n not in derived}
    tenant = [model.settings.tenant] if model.settings.tenant else []
    return expected | dict.fromkeys(chain(*model.settings.crosses, tenant))


def sample_of(
    rows: Sequence[dict[str, Any]], model: ModelState, expected: Mapping[str, float | None]
) -> Sample:
    """Fields that the model is told to ignore are left out, unless they have another use."""
    settings = model.settings
    types, is_cut = types_in(rows, settings)
    verdicts = silent_fields(model, model.checker.sift(rows)[0]) if model.labels else {}
    fields, ignored = {}, model.roles.names
    for name, letters in types.items():
        kind = settings.kind_of(name)
        is_token = kind is Kind.COUNTS and "n" in letters
        if kind is Kind.IGNORE and expected.get(name, 0.0) is not None:
            ignored.append(name)
        elif not is_token:
            own = verdicts.get(name, [0] * 4)
            counts = sum(own), own[KNOWN], own[NUMBER] + own[STRING]
            fields[name] = FieldSample(letters, expected.get(name, 0.0), *counts)
    if not is_cut:
        absent = (name for name in expected if name not in types and len(name) <= _LONGEST_NAME)
        fields |= {name: FieldSample("", expected[name]) for name in absent}
    if len(fields) > MOST_FIELDS:
        by_rarity = sorted(
            fields, key=lambda n: fields[n].types.count(ABSENT) - len(fields[n].types)
        )
        fields, is_cut = {name: fields[name] for name in by_rarity[:MOST_FIELDS]}, True
    renames = settings.renames or {}
    return Sample(len(rows), model.examples, fields, is_cut, renames, ignored[:MOST_FIELDS])


def types_in(rows: Sequence[dict[str, Any]], settings: Settings) -> tuple[dict[str, str], bool]:
    """Each field's `types`, under the model's name for it, and whether any field is left out."""
    columns: dict[str, bytearray] = {}
    by_present_name: dict[str, bytearray] = {}
    blank, is_cut = ABSENT.encode() * len(rows), False

    def walk(row: dict[Any, Any], prefix: str, place: int, depth: int) -> None:
        nonlocal is_cut
        for name, value in row.items():
            if prefix or type(name) is not str:
                name = f"{prefix}{name}"
            if len(name) > _LONGEST_NAME:
                continue
            if letter := _LETTERS.get(type(value)):
                if value == "" or value != value:
                    continue
            elif not (letter := nested(name, value, place, depth)):
                continue
            if (column := columns.get(name)) is None:
                if len(columns) >= 4 * MOST_FIELDS:
                    is_cut = True
                    continue
                present = settings.present_name(name).encode(errors="replace").decode()
                column = columns[name] = by_present_name.setdefault(present, bytearray(blank))
            column[place] = letter

    def nested(name: str, value: Any, place: int, depth: int) -> int | None:
        """Walk into objects. Return the letter of a value that is not only made of those."""
        try:  # A preprocessed row may hold anything.
            value = value if value is None or type(value) in (dict, list) else plain(value)
        except (TypeError, ValueError, OverflowError, RecursionError):
            return None
        if not isinstance(value, dict | list):
            return None if value == "" or value != value else _LETTERS.get(type(value))
        if depth >= MAX_DEPTH:
            return None
        if isinstance(value, dict) and settings.kind_of(name) is Kind.COUNTS:
            return ord("o") if value else None
        items = [value] if isinstance(value, dict) else value
        objects = [item for item in items if isinstance(item, dict)]
        for item in objects:
            walk(item, f"{name}.", place, depth + 1)
        return ord("l") if len(objects) < len(items) else None

    for place, row in enumerate(rows):
        walk(row, "", place, 0)
    return {name: own.decode() for name, own in by_present_name.items()}, is_cut
