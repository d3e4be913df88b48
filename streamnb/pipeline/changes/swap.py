"""The plans of `restore` and `promote`, which put another model in the live one's place."""

from collections.abc import Iterable

from msgspec.structs import asdict, replace

from streamnb.errors import SettingsError
from streamnb.log import Span
from streamnb.model.changes.forget import tenants_in
from streamnb.model.changes.renaming import with_renames
from streamnb.model.counts.dump import DumpKeys
from streamnb.model.format.stored import Stored
from streamnb.model.input.labels import canonical
from streamnb.model.settings import Roles, differences
from streamnb.pipeline.changes.history import History
from streamnb.pipeline.changes.plan import Copy, Plan
from streamnb.pipeline.changes.taking_back import Choice, TakingBack
from streamnb.pipeline.changes.target import Target
from streamnb.pipeline.changes.undo import notes_on
from streamnb.pipeline.intake import Preprocess
from streamnb.pipeline.model_topic.ledger import Erasure, Ledger
from streamnb.pipeline.stream import JOIN_STATE

_FORGOTTEN = "It has a class, field or tenant that was forgotten here. Forget it again."
_OTHER_TENANTS = (
    "A tenant was forgotten here, but it has another --tenant or none, so that tenant's examples "
    "may come back. Take them out with streamnb undo --where."
)
_READ_OTHERWISE = (
    "It was learnt with another --select or --preprocess than the learner has. Start the workers "
    "again with the ones that suit it."
)


def plan_restore(target: Target, stored: Stored, path: str, preprocess: Preprocess | None) -> Plan:
    plan = Plan("restore", summary=path)
    # The file that a change saved is how that change is reverted.
    reverted = stored.header.replaced_by or None
    _plan_swap(plan, target, Copy.of_file(stored), path, preprocess, reverted)
    return plan


def plan_promote(target: Target, other: Target, preprocess: Preprocess | None) -> Plan:
    plan, name = Plan("promote", summary=other.stream.name), other.stream.name
    copy = other.require_model()
    if other.is_source_of(copy):
        copy = other.on_every_partition(copy)
    _plan_swap(plan, target, copy, f"the model {name}", preprocess, None)
    return plan


def _plan_swap(
    plan: Plan,
    target: Target,
    copy: Copy,
    title: str,
    preprocess: Preprocess | None,
    reverted: str | None,
) -> None:
    stream, live, header = target.stream, target.live, copy.stored.header
    partitions = target.examples.partitions if target.examples else stream.partitions
    if header.settings.depends_on_order and partitions > 1:
        raise SettingsError(
            f"{title} is adaptive, or has a half-life in examples, so it needs the examples in one "
            f"sequence. But {stream.topic('examples')} has {partitions} partitions."
        )
    old = f"{live.stored.header.examples:,} example(s)" if live else "no model"
    old = (
        f"a model that cannot be read ({target.damage.partition('. ')[0]})"
        if target.damage
        else old
    )
    plan.notes.append(
        f"This will make {title}, of {header.examples:,} example(s), the model of {stream.name}, "
        f"which now has {old}."
    )
    if target.damage and target.changes:
        plan.notes.append("What was undone or forgotten after the file was saved will come back.")
    if live:
        is_rename_reverted = any(
            each.id == reverted and "renames" in each.replaced for each in target.changes
        )
        if not is_rename_reverted:
            stored, notes = with_renames(copy.stored, live.stored.header.settings.renames or {})
            copy, header = copy.holding(stored), stored.header
            plan.notes += notes
        if differing := differences(header.settings, live.stored.header.settings.arguments):
            plan.notes.append(f"In it, {'; '.join(differing)}.")
    # The live model's offsets and ledgers, or those with which a new model would begin.
    is_begun = live and target.is_source_of(live)
    _check_tenant_field(plan, target, header.settings.tenant or None)
    here = target.on_every_partition(live if live and is_begun else Copy(copy.stored, {}, {}))
    if target.is_source_of(copy):
        plan.new = target.on_every_partition(copy)
        _check_roles(target, header.roles, title)
        _keep_erasures(plan, target, here, preprocess, reverted)
        _fit_offsets(plan, target)
        _note_roles(plan, live)
        return
    roles = header.roles
    if live and live.stored.header.examples:  # They describe the topic, not the model.
        roles = replace(roles, **{k: v for k, v in asdict(live.stored.header.roles).items() if v})
    plan.new = Copy(copy.stored.with_header(roles=roles), here.sources, {})
    for number, ledger in here.ledgers.items():
        at = here.sources[number].offset
        kept = [each for each in ledger.erasures if each.kind != "restart"]
        plan.new.ledgers[number] = Ledger(ledger.reading, first=at, start=at, erasures=kept)
    _note_roles(plan, live)
    start = "where the live model is" if is_begun else "its start"
    plan.notes.append(
        f"It was not learnt from {stream.topic('examples')}, so learning goes on from {start}."
    )


def _note_roles(plan: Plan, live: Copy | None) -> None:
    assert plan.new
    roles = plan.new.stored.header.roles
    if live and (differing := differences(roles, asdict(live.stored.header.roles))):
        plan.notes.append(f"It reads examples by other fields: {'; '.join(differing)}.")


def _check_tenant_field(plan: Plan, target: Target, field: str | None) -> None:
    """The joiner finds an event by its tenant and its id."""
    live, log, stream = target.live, target.log, target.stream
    is_same = live is None or (live.stored.header.settings.tenant or None) == field
    if is_same or log.describe(stream.topic(JOIN_STATE)) is None:
        return
    if log.has_members(stream.group("router")):
        raise SettingsError(
            f"The new model has another --tenant, so the joiners of {stream.name} must be stopped "
            "for this change, and then started again."
        )
    plan.notes.append("It has another --tenant, so events that wait now will miss their labels.")


def _check_roles(target: Target, roles: Roles, title: str) -> None:
    if target.live and target.log.describe(target.stream.topic(JOIN_STATE)):
        own = target.live.stored.header.roles
        if differing := differences(roles, {"label": own.label, "id": own.id}):
            raise SettingsError(
                f"In {title}, {'; '.join(differing)}. So it could not learn the examples that the "
                f"joiner of {target.stream.name} makes."
            )


def _keep_erasures(
    plan: Plan, target: Target, here: Copy, preprocess: Preprocess | None, reverted: str | None
) -> None:
    """What was undone or forgotten in this stream must not be learnt again."""
    assert plan.new
    new, undone, notes = plan.new, {}, set[str | None]()
    names = _names_in(new.stored)
    fields = new.stored.header.settings.tenant or None, here.stored.header.settings.tenant or None
    for number, ledger in here.ledgers.items():
        own = new.ledgers[number]
        own.reading = ledger.reading if own.reading is None else own.reading
        if ledger.reading not in (None, own.reading):
            notes.add(_READ_OTHERWISE)
        known = {reverted, *(each.change for each in own.erasures)}
        missing = [each for each in ledger.erasures if each.change not in known]
        undone[number] = [each for each in missing if each.kind == "undo"]
        for erasure in (each for each in missing if each.kind in names):
            is_kept, note = _fate_of(erasure, names[erasure.kind], *fields)
            own.erasures += [erasure] if is_kept else []
            notes.add(note)
    plan.notes += [each for each in (_FORGOTTEN, _OTHER_TENANTS, _READ_OTHERWISE) if each in notes]
    _undo_again(plan, target, undone, preprocess)
    for number, erasures in undone.items():
        new.ledgers[number].erasures += erasures


def _fate_of(
    erasure: Erasure, names: Iterable[str], field: str | None, live_field: str | None
) -> tuple[bool, str | None]:
    """Whether the new model keeps a `forget`, and what to tell. The fields are the tenant's."""
    if erasure.kind == "tenant" and (field is None or live_field not in (None, field)):
        # The values of another tenant field would be mistaken for the forgotten name.
        return field is None, _OTHER_TENANTS
    return (False, _FORGOTTEN) if any(map(erasure.names, names)) else (True, None)


def _undo_again(
    plan: Plan, target: Target, undone: dict[int, list[Erasure]], preprocess: Preprocess | None
) -> None:
    assert plan.new
    new = plan.new
    held = [
        n
        for n, erasures in undone.items()
        if any(e.first < new.sources[n].offset for e in erasures)
    ]
    if not held:
        return
    if new.stored.header.settings.depends_on_order:
        plan.notes.append("It has examples that were undone here, and cannot take them back.")
        return
    taking = TakingBack(new, History(target.log, target.stream, preprocess))
    for number, erasures in undone.items():
        span = target.spans[number]
        span = Span(span.start, min(span.end, new.sources[number].offset))
        taking.scan(number, span, _undone_by(erasures), plan.id)
    new.stored = taking.finish()
    if notes := notes_on(taking):
        plan.notes += ["It has examples that were undone here.", *notes]
    if any(each.first < target.spans[n].start for n in held for each in undone[n]):
        plan.notes.append("Some examples that were undone here have expired, so it keeps those.")


def _undone_by(erasures: list[Erasure]) -> Choice:
    return lambda record, _: any(erasure.undoes(record) for erasure in erasures)


def _fit_offsets(plan: Plan, target: Target) -> None:
    assert plan.new
    expired = unread = 0
    for number, span in target.spans.items():
        source = plan.new.sources[number]
        offset = min(max(source.offset, span.start), span.end)
        expired, unread = expired + max(0, span.start - source.offset), unread + span.end - offset
        plan.new.sources[number] = replace(source, offset=offset)
    topic = target.stream.topic("examples")
    plan.notes.append(f"Learning goes on from its offsets, {unread:,} before the end of {topic}.")
    if expired:
        plan.notes.append(f"{expired:,} offset(s) after those have expired, and are lost.")
    live, header = target.live, plan.new.stored.header
    is_from_before_reset = plan.command == "restore" and (
        not live or live.stored.header.id != header.id
    )
    if is_from_before_reset and target.log.describe(target.stream.topic("labels")):
        plan.notes.append(
            "If the stream was reset since, its late labels are joined again, and count twice."
        )


def _names_in(stored: Stored) -> dict[str, list[str]]:
    fields = DumpKeys(stored.dump.fields, len(stored.header.classes))
    return {
        "class": list(map(canonical, stored.header.classes)),
        "tenant": tenants_in(stored),
        "field": [fields.text(key) for key in range(len(stored.dump.fields.groups))],
    }
