"""The fields of a stored model, by name."""

import difflib
from collections.abc import Collection, Iterable
from itertools import chain

import numpy as np

from streamnb.errors import SettingsError
from streamnb.model.changes.flat_keys import only_keys
from streamnb.model.counts.dump import Dump, Mask, TableDump
from streamnb.model.format.stored import Stored
from streamnb.model.input.flatten import BAG
from streamnb.model.jit import Ints
from streamnb.model.renames import is_within

_MOST_SHOWN = 10


def texts_in(table: TableDump) -> list[str]:
    bounds = _bounds(table)
    return _slices(table, bounds[:-1], bounds[1:])


def names_in(fields: TableDump) -> list[str]:
    """Each field's name. The text of a tenant's own field has the tenant's before it."""
    bounds = _bounds(fields)
    return _slices(fields, bounds[:-1] + fields.groups, bounds[1:])


def owners_in(fields: TableDump) -> list[str]:
    """Each field's tenant, which is empty for a shared field."""
    starts = _bounds(fields)[:-1]
    return _slices(fields, starts, starts + fields.groups)


def _bounds(table: TableDump) -> Ints:
    return np.concatenate([[0], np.cumsum(table.text_lengths, dtype=np.int64)])


def _slices(table: TableDump, starts: Ints, ends: Ints) -> list[str]:
    text, spans = table.text.tobytes(), zip(starts.tolist(), ends.tolist(), strict=True)
    return [text[start:end].decode(errors="replace") for start, end in spans]


def is_named(fields: TableDump, name: str) -> Mask:
    """Which keys are this field: the shared one, and each tenant's own."""
    return np.array([each == name for each in names_in(fields)], np.bool_)


def is_in_bag(dump: Dump) -> Mask:
    """Which values are tokens of BAG. Each of those is a field of the rows."""
    groups = dump.values.groups
    is_token: Mask = is_named(dump.fields, BAG)[groups // 2] & (groups % 2 == 0)
    return is_token


def bagged_fields(stored: Stored) -> set[str]:
    tables = (only_keys(dump.values, is_in_bag(dump)) for dump in stored.copies)
    return set(chain.from_iterable(map(texts_in, tables)))


def counted_fields(stored: Stored) -> set[str]:
    """The fields of the rows that have counts: of their own, in a cross or in the bag."""
    names = {name for dump in stored.copies for name in names_in(dump.fields)}
    names -= {BAG, stored.header.settings.tenant}
    crosses = [pair for pair in stored.header.settings.crosses if ",".join(pair) in names]
    return (names - set(map(",".join, crosses))).union(*crosses, bagged_fields(stored))


def known_fields(stored: Stored) -> set[str]:
    """Those, and the fields that the settings name."""
    settings = stored.header.settings
    renamed = (settings.renames or {}).values()
    return counted_fields(stored).union(
        settings.features, settings.origins, *settings.crosses, renamed
    ) - {BAG}


def find_field(stored: Stored, name: str, known: Collection[str]) -> str:
    """The present name of the field or object that a user has named."""
    settings, roles = stored.header.settings, stored.header.roles
    check_has_no_role(stored, name)
    present = settings.present_name(name)
    if present in map(",".join, settings.crosses):
        raise SettingsError(f"{name!r} is a cross. Name one of its two fields.")
    if not any(is_within(field, present) for field in known):
        others = set(known) - set(roles.names)
        raise SettingsError(f"The model has no field {name!r}. {names_near(name, others)}")
    return present


def check_has_no_role(stored: Stored, name: str) -> None:
    if name == stored.header.settings.tenant:
        raise SettingsError(
            f"{name!r} is the model's tenant field, not a feature. If records have it under "
            "another name, map it with --select. To remove one tenant: streamnb forget --tenant."
        )
    for each in "label", "id", "weight", "time", "classes_field":
        if (field := getattr(stored.header.roles, each)) and is_within(name, field):
            role = each.removesuffix("_field")
            raise SettingsError(
                f"{field!r} is the model's {role} field, not a feature. If records have it under "
                "another name, map it with --select."
            )


def names_near(name: str, known: Iterable[str]) -> str:
    """A sentence with the names that the user may have meant."""
    names = sorted(known)
    by_folded = {each.casefold(): each for each in names}
    if near := difflib.get_close_matches(name.casefold(), by_folded):
        return f"Did you mean {' or '.join(repr(by_folded[each]) for each in near)}?"
    more = f" and {len(names) - _MOST_SHOWN:,} more" if len(names) > _MOST_SHOWN else ""
    return f"It has {', '.join(map(repr, names[:_MOST_SHOWN])) or 'none'}{more}."
