"""The plans of `alter` and `forget`, which serve files as well as streams."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from streamnb.errors import SettingsError
from streamnb.model.changes.alter import Alteration, altered
from streamnb.model.changes.forget import without_class, without_field, without_tenant
from streamnb.model.format.stored import Stored
from streamnb.model.input.labels import canonical
from streamnb.pipeline.changes.plan import Copy, Plan
from streamnb.pipeline.model_topic.ledger import Erasure, ErasureKind, Ledger, digest

_MOST_LISTED = 10


def plan_alter(old: Copy, alteration: Alteration) -> Plan:
    plan, before = Plan("alter"), old.stored.header.settings
    stored, restarted = altered(old.stored, alteration)
    if stored.header.settings == before:
        plan.notes.append("The model has those settings already.")
        return plan
    steps = [f"rename {one} to {other}" for one, other in alteration.renames.items()]
    steps += [f"read {glob} as {kind}" for glob, kind in alteration.features.items()]
    steps += [f"keep at most {alteration.max_keys:,} keys"] if alteration.max_keys else []
    steps += [f"use {alteration.mode} mode"] if alteration.mode else []
    plan.summary, plan.new = "; ".join(steps), old.holding(stored)
    plan.notes.append(f"This will {plan.summary}.")
    if restarted:
        plan.notes.append(f"These fields lose their counts: {_listed(restarted)}.")
    erasure = Erasure(plan.id, "restart", 0)
    if (alteration.features or alteration.renames) and "ignore" in before.features.values():
        erasure = replace(erasure, features=before.features, renames=before.renames or {})
    if restarted or erasure.features:
        names = [name for field in restarted for name in stored.header.settings.names_of(field)]
        erasure = replace(erasure, digests=[digest(plan.id, name) for name in names])
        for number, ledger in plan.new.ledgers.items():
            ledger.erasures.append(replace(erasure, before=old.sources[number].offset))
    return plan


class Forgetting(NamedTuple):
    classes: Sequence[str] = ()
    fields: Sequence[str] = ()
    tenants: Sequence[str] = ()


def plan_forget(
    old: Copy, what: Forgetting, ends: Mapping[int, int], may_be_pending: bool = False
) -> Plan:
    """`ends` are those of the examples topic. What is on it now will not be learnt again.

    With `may_be_pending`, a tenant that has no examples is no error.
    """
    plan, stored, gone = Plan("forget"), old.stored, []

    def note(kind: str, names: Sequence[str], before: Stored) -> None:
        lost = before.header.examples - stored.header.examples
        examples = "" if kind == "field" else f": {lost:,} example(s)"
        plan.notes.append(f"This will forget the {kind} {_listed(names)}{examples}.")

    for label in what.classes:
        before, stored = stored, without_class(stored, label)
        note("class", [label], before)
    kept = set(map(canonical, stored.header.classes))
    labels = [text for text in map(canonical, old.stored.header.classes) if text not in kept]
    for tenant in what.tenants:
        before = stored
        try:
            stored = without_tenant(stored, tenant)
        except SettingsError as error:
            if not (may_be_pending and stored.header.settings.tenant):
                raise
            plan.notes.append(str(error))  # Or a slip in the name would pass for a success.
        note("tenant", [tenant], before)
    for field in what.fields:
        stored, names = without_field(stored, field)
        gone += [field, *names]
        note("field", list(dict.fromkeys([field, *names])), stored)
    keys = len(old.stored.dump.values.groups) - len(stored.dump.values.groups)
    plan.notes.append(f"{keys:,} key(s) leave the model.")

    plan.new, plan.forgotten = old.holding(stored), [*labels, *gone, *what.tenants]
    erased: dict[ErasureKind, Sequence[str]] = {
        "class": labels,
        "field": gone,
        "tenant": what.tenants,
    }
    for number, ledger in plan.new.ledgers.items():
        _scrub(ledger, labels, gone)
        at = max(old.sources[number].offset, ends.get(number, 0))
        ledger.erasures += [
            Erasure(plan.id, kind, at, [digest(plan.id, name) for name in names])
            for kind, names in erased.items()
            if names
        ]
    words = zip(map(len, what), ("class", "field", "tenant"), what._fields, strict=True)
    plan.summary = " and ".join(f"{n} {one if n == 1 else more}" for n, one, more in words if n)
    return plan


def _scrub(ledger: Ledger, labels: list[str], fields: list[str]) -> None:
    ledger.erasures = [
        replace(
            each,
            features={name: kind for name, kind in each.features.items() if name not in fields},
            renames={old: new for old, new in each.renames.items() if new not in fields},
        )
        for each in ledger.erasures
    ]
    for case, (counted, position) in ledger.counted_as.items():
        if counted is not None and canonical(counted) in labels:
            ledger.counted_as[case] = None, position


def _listed(names: Sequence[str]) -> str:
    more = f", and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(repr, names[:_MOST_LISTED])) + more
