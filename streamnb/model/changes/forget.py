"""Removes a class, a field or a tenant from a model, as if it had never been seen."""

import numpy as np
from msgspec import UNSET

from streamnb.errors import SettingsError
from streamnb.model.changes.fields import find_field, known_fields, names_near, owners_in
from streamnb.model.changes.removal import only_classes, without_fields
from streamnb.model.changes.tenants import less_tenant
from streamnb.model.changes.uncrossing import uncrossed
from streamnb.model.format.stored import Stored
from streamnb.model.input.labels import canonical
from streamnb.model.jit import Floats
from streamnb.model.renames import is_within
from streamnb.model.settings import Kind


def without_class(stored: Stored, label: str) -> Stored:
    """Rows are not counted by class, so the class takes its share of the examples, by weight."""
    texts, label = list(map(canonical, stored.header.classes)), canonical(label)
    if label not in texts:
        raise SettingsError(f"The model has no class {label!r}. {names_near(label, texts)}")
    is_kept = np.array(texts, object) != label
    examples = _examples_left(stored, stored.dump.class_weights * is_kept)
    return only_classes(stored, is_kept).with_header(examples=examples)


def tenants_in(stored: Stored) -> list[str]:
    """The tenants that have counts, in order."""
    return sorted(set(owners_in(stored.dump.fields)) - {""})


def without_tenant(stored: Stored, tenant: str) -> Stored:
    """As a class does, the tenant takes its share of the examples. Classes that only it had go."""
    if not (field := stored.header.settings.tenant):
        raise SettingsError("The model has no tenants, as it was begun without --tenant.")
    if (tenant := canonical(tenant)) not in (known := tenants_in(stored)):
        raise SettingsError(f"The model has no tenant {tenant!r}. {names_near(tenant, known)}")
    dump = less_tenant(stored.dump, tenant, field)
    is_kept = (dump.class_weights > 0) | (stored.dump.class_weights == 0)
    examples = _examples_left(stored, dump.class_weights)
    return only_classes(stored._replace(dump=dump), is_kept).with_header(examples=examples)


def _examples_left(stored: Stored, left: Floats) -> int:
    """The share of the examples that goes with these class weights."""
    weights, examples = stored.dump.class_weights, stored.header.examples
    if (left == weights).all():
        return examples
    share: int = round(examples * (left.sum() / weights.sum()))
    return max(min(share, examples - 1), int(np.count_nonzero(left)))


def without_field(stored: Stored, name: str) -> tuple[Stored, list[str]]:
    """The model, and every name that is gone: nested fields, former names and crosses too.

    An entry that ignores the field stays, or later rows would bring the field back.
    """
    settings, known = stored.header.settings, known_fields(stored)
    field = find_field(stored, name, known)

    def is_gone(name: str) -> bool:
        return is_within(name, field)

    gone = {field, *filter(is_gone, known)}
    ignored = [each for each in sorted(gone) if settings.kind_of(each) is Kind.IGNORE]
    gone |= {",".join(pair) for pair in settings.crosses if any(map(is_gone, pair))}
    features = {
        each: kind
        for each, kind in settings.features.items()
        if kind == "ignore" or not is_gone(each)
    }
    renames = {old: new for old, new in (settings.renames or {}).items() if not is_gone(new)}
    stored = uncrossed(stored, is_gone).with_settings(
        features=features,
        origins={each: origin for each, origin in settings.origins.items() if not is_gone(each)},
        renames=renames or UNSET,
    )
    formers = [former for each in ignored for former in settings.names_of(each)]
    exposed = [each for each in formers if stored.header.settings.kind_of(each) is not Kind.IGNORE]
    stored = stored.with_settings(features=features | dict.fromkeys(exposed, "ignore"))
    names = {former for each in gone for former in settings.names_of(each)}
    return without_fields(stored, gone), sorted(names)
