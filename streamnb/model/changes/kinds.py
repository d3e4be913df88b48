"""Gives fields of a stored model other kinds."""

from collections.abc import Mapping

import numpy as np

from streamnb.errors import SettingsError
from streamnb.model.changes.fields import counted_fields, known_fields, texts_in
from streamnb.model.changes.flat_keys import only_shared
from streamnb.model.changes.removal import without_fields
from streamnb.model.changes.uncrossing import uncrossed
from streamnb.model.counts.tables import NUMBER_ROWS, TOKEN_ROWS
from streamnb.model.format.stored import Stored
from streamnb.model.settings import Kind, Settings, covers, declared_kind


def retyped(stored: Stored, given: Mapping[str, str]) -> tuple[Stored, list[str]]:
    """The model with these entries laid over its own, and the fields that lost their counts."""
    before = stored.header.settings
    given = Settings({before.present_name(name): kind for name, kind in given.items()}).features
    if cross := next((name for name in map(",".join, before.crosses) if name in given), None):
        raise SettingsError(f"{cross!r} is a cross. Give a kind to one of its two fields.")
    if before.tenant in given:
        raise SettingsError(f"{before.tenant!r} is the model's tenant field, which has no kind.")
    features = _laid_over(stored, given)

    def has_changed(name: str) -> bool:
        return declared_kind(features, name) is not before.kind_of(name)

    # A field that was only ever read as a number has the counts of one that was declared so.
    alike = {
        name
        for name in _only_numbers(stored)
        if before.kind_of(name) is Kind.UNDECLARED and declared_kind(features, name) is Kind.NUMBER
    }
    lost = set(filter(has_changed, counted_fields(stored) - alike))
    lost |= {",".join(pair) for pair in before.crosses if lost.intersection(pair)}
    stored = uncrossed(stored, lambda name: declared_kind(features, name) is Kind.IGNORE)
    return without_fields(stored.with_settings(features=features), lost), sorted(lost)


def pinned(features: Mapping[str, str], kinds: Mapping[str, Kind]) -> dict[str, str]:
    """The entries, and one more for each of these fields that would otherwise get another kind."""
    entries = dict(features)
    for name in sorted(kinds):  # An object's entry also covers its fields, so it goes first.
        if declared_kind(entries, name) is not kinds[name]:
            entries[name] = kinds[name].name.lower()
    return entries


def _laid_over(stored: Stored, given: Mapping[str, str]) -> dict[str, str]:
    """A new entry wins even over an earlier one that is longer or more exact."""
    settings, roles = stored.header.settings, stored.header.roles.names

    def is_given(name: str) -> bool:
        return name not in roles and any(covers(pattern, name) for pattern in given)

    features = {name: kind for name, kind in settings.features.items() if not is_given(name)}
    kinds = {
        name: declared_kind(given if is_given(name) else settings.features, name)
        for name in known_fields(stored).difference(settings.features, given)
        | counted_fields(stored)
    }
    return pinned(features | dict(given), kinds)


def _only_numbers(stored: Stored) -> list[str]:
    fields = only_shared(stored.dump).fields
    owners = np.repeat(np.arange(len(fields.groups)), fields.cell_counts)
    tokens, numbers = (
        np.bincount(owners, fields.amounts[column - 1], len(fields.groups))
        for column in (TOKEN_ROWS, NUMBER_ROWS)
    )
    return [name for key, name in enumerate(texts_in(fields)) if numbers[key] and not tokens[key]]
