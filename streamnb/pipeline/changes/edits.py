"""The plans of `alter` and `forget`, which serve files as well as streams."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from streamnb.model.changes.alter import Alteration, altered
from streamnb.model.changes.forget import without_class, without_field
from streamnb.model.input.labels import canonical
from streamnb.pipeline.changes.plan import Copy, Plan
from streamnb.pipeline.model_topic.ledger import Erasure, digest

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
    ignored = (
        before.features if alteration.features and "ignore" in before.features.values() else {}
    )
    if restarted or ignored:
        digests = [digest(plan.id, name) for name in restarted]
        for number, ledger in plan.new.ledgers.items():
            at = old.sources[number].offset
            ledger.erasures.append(Erasure(plan.id, "restart", at, digests, ignored))
    return plan


def plan_forget(
    old: Copy, classes: Sequence[str], fields: Sequence[str], ends: Mapping[int, int]
) -> Plan:
    """`ends` are those of the examples topic. What is on it now will not be learnt again."""
    plan, stored, gone = Plan("forget"), old.stored, []
    for label in classes:
        stored = without_class(stored, label)
    for field in fields:
        stored, names = without_field(stored, field)
        gone += [field, *names]
    kept = set(map(canonical, stored.header.classes))
    labels = [text for text in map(canonical, old.stored.header.classes) if text not in kept]
    plan.new, plan.forgotten = old.holding(stored), [*labels, *gone]
    erased: dict[Literal["class", "field"], list[str]] = {"class": labels, "field": gone}
    for number, ledger in plan.new.ledgers.items():
        ledger.erasures = [
            replace(each, features={k: v for k, v in each.features.items() if k not in gone})
            for each in ledger.erasures
        ]
        at = max(old.sources[number].offset, ends.get(number, 0))
        for kind, names in erased.items():
            if names:
                digests = [digest(plan.id, name) for name in names]
                ledger.erasures.append(Erasure(plan.id, kind, at, digests))
        for case, (counted, position) in ledger.counted_as.items():
            if counted is not None and canonical(counted) in labels:
                ledger.counted_as[case] = None, position
    counts = (len(classes), "class", "classes"), (len(fields), "field", "fields")
    plan.summary = " and ".join(f"{n} {one if n == 1 else more}" for n, one, more in counts if n)
    if classes:
        lost = old.stored.header.examples - stored.header.examples
        plan.notes.append(f"This will forget the class {_listed(labels)}: {lost:,} example(s).")
    if fields:
        plan.notes.append(f"This will forget the field {_listed(list(dict.fromkeys(gone)))}.")
    keys = len(old.stored.dump.values.groups) - len(stored.dump.values.groups)
    plan.notes.append(f"{keys:,} key(s) leave the model.")
    return plan


def _listed(names: Sequence[str]) -> str:
    more = f", and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(repr, names[:_MOST_LISTED])) + more
