"""Renames a field of a stored model, and changes none of its answers."""

from collections.abc import Mapping
from typing import TypeVar

from streamnb.errors import SettingsError
from streamnb.model.changes.fields import (
    bagged_fields,
    check_has_no_role,
    counted_fields,
    find_field,
    known_fields,
    names_in,
    owners_in,
)
from streamnb.model.changes.flat_keys import with_texts
from streamnb.model.changes.kinds import pinned
from streamnb.model.changes.removal import with_tuned_fields
from streamnb.model.counts.dump import Dump
from streamnb.model.format.stored import Stored
from streamnb.model.input.flatten import BAG
from streamnb.model.input.limits import MAX_NAME_LENGTH
from streamnb.model.renames import is_within, moved, with_rename

Value = TypeVar("Value")


def with_field_renamed(stored: Stored, old: str, new: str) -> Stored:
    """`old` is any name of a field or of an object."""
    before, known = stored.header.settings, known_fields(stored)
    old = find_field(stored, old, known)
    if old == new:
        return stored
    _check_is_free(stored, old, new)
    in_use = counted_fields(stored).union(*before.crosses)
    names = {name: moved(name, old, new) for name in in_use}
    kinds = {names.get(name, new): before.kind_of(name) for name in {old, *in_use}}
    crosses = tuple((names[one], names[other]) for one, other in before.crosses)
    names |= zip(map(",".join, before.crosses), map(",".join, crosses), strict=True)
    stored = stored.with_settings(
        features=pinned(_with_keys_moved(before.features, old, new), kinds),
        origins=_with_keys_moved(before.origins, old, new),
        crosses=crosses,
        renames=with_rename(before.renames or {}, old, new),
    )
    after = stored.header.settings
    for name, present in names.items():
        is_found = after.present_name(name) == after.present_name(present) == present
        if not is_found or after.names_of(present)[0] != before.names_of(name)[0]:
            raise SettingsError(
                f"With {old!r} renamed to {new!r}, the field {name!r} could be taken for another. "
                "Rename the fields in it one by one, or choose another name."
            )

    def with_names(dump: Dump) -> Dump:
        fields = zip(owners_in(dump.fields), names_in(dump.fields), strict=True)
        texts = [tenant + names.get(name, name) for tenant, name in fields]
        return dump._replace(fields=with_texts(dump.fields, texts))

    tuning = with_tuned_fields(stored.header.tuning, lambda name: names.get(name, name))
    return stored.with_counts(with_names).with_header(tuning=tuning)


def with_renames(stored: Stored, renames: Mapping[str, str]) -> tuple[Stored, list[str]]:
    """The model with these renames too, and a sentence on each that it lacked."""
    notes = []
    for old, new in renames.items():
        settings = stored.header.settings
        is_used = any(is_within(name, settings.present_name(old)) for name in known_fields(stored))
        if is_used and settings.present_name(old) != settings.present_name(new):
            try:
                stored = with_field_renamed(stored, old, new)
                notes.append(f"It takes over the rename of {old!r} to {new!r}.")
            except SettingsError:
                notes.append(f"It takes {old!r} and {new!r} for two fields.")
    return stored, notes


def _check_is_free(stored: Stored, old: str, new: str) -> None:
    settings = stored.header.settings
    if not (0 < len(new) <= MAX_NAME_LENGTH and new.isprintable()) or new == BAG:
        raise SettingsError(
            f"A field cannot be called {new[:40]!r}. Give a name of 1 to {MAX_NAME_LENGTH:,} "
            f"printable characters, other than {BAG}."
        )
    check_has_no_role(stored, new)
    if (tenant := settings.tenant) and (is_within(tenant, old) or is_within(tenant, new)):
        raise SettingsError(
            f"{old!r} cannot be renamed to {new!r}, as one of them holds the tenant field "
            f"{tenant!r}. Rename the other fields in it one by one."
        )
    if (owner := settings.present_name(new)) not in (old, new):
        raise SettingsError(f"{new!r} is a former name of {owner!r}. Choose another name.")
    in_use = counted_fields(stored).union(*settings.crosses, map(",".join, settings.crosses))
    if taken := sorted(n for n in in_use if is_within(n, new) and not is_within(n, old)):
        raise SettingsError(
            f"{old!r} cannot be renamed to {new!r}, as {taken[0]!r} has counts of its own. To give "
            f"those up, first: streamnb forget --field {taken[0]}."
        )
    if any(is_within(name, old) for name in bagged_fields(stored)):
        raise SettingsError(
            f"{old!r} holds bare counts, so its name is a token, which cannot be renamed. "
            "Map the new name to it with --select."
        )


def _with_keys_moved(entries: Mapping[str, Value], old: str, new: str) -> dict[str, Value]:
    """The field brings its own entries, so any that were waiting for the new name go."""
    return {
        moved(name, old, new): value
        for name, value in entries.items()
        if is_within(name, old) or not is_within(name, new)
    }
