"""The router: labels, however their topic is keyed, to the partitions where their events wait."""

import logging
from collections.abc import Callable

from streamnb.errors import InputError, RefusalKind
from streamnb.log import Batch, Message, Partition, Record
from streamnb.model.input.labels import Label, checked_label
from streamnb.model.input.tenants import tenant_of
from streamnb.model.settings import Roles
from streamnb.pipeline.intake import Intake
from streamnb.pipeline.join.pending import PendingLabel, PendingTopic, key_in
from streamnb.pipeline.join.priority import Priority
from streamnb.pipeline.service import Outcome, Tally
from streamnb.records.decoding import Row
from streamnb.records.examples import missing_field
from streamnb.records.tracker import attempt_each

logger = logging.getLogger(__name__)


class Router:
    """The service. `roles` gives the names of the id and the label in a label's record."""

    def __init__(
        self,
        intake: Intake,
        pending: PendingTopic,
        roles: Callable[[], Roles],
        tenant_field: Callable[[], str | None] = lambda: None,
        priority: Priority | None = None,
    ) -> None:
        self._intake, self._pending, self._roles = intake, pending, roles
        self._tenant_field, self._priority = tenant_field, priority or Priority()
        self._has_warned = False

    def process(self, batch: Batch) -> Outcome:
        roles, tenant = self._roles(), self._tenant_field()
        batch, rows, tracker = self._intake.rows_of(batch)
        labels = [(row, batch.records[n]) for row, n in zip(rows, tracker.indexes, strict=True)]
        messages, refusals = attempt_each(
            lambda label: self._message(*label, batch.partition, roles, tenant), labels
        )
        tracker.refuse(refusals)
        tally = Tally.of(batch, len(messages), len(tracker.refusals))
        return Outcome(batch, messages, tally, tracker.refusals)

    def _message(
        self, row: Row, record: Record, source: Partition, roles: Roles, tenant: str | None
    ) -> Message:
        key, label = read_label(row, roles, tenant)
        if tenant and not self._has_warned and tenant_of(row, tenant) is None:
            self._has_warned = True
            logger.warning("Labels without the field %a find only events without it.", tenant)
        author = self._priority.author_of(row)
        return self._pending.message(
            key, PendingLabel(label, source.number, record.timestamp_ms, author)
        )


def read_label(row: Row, roles: Roles, tenant_field: str | None) -> tuple[bytes, Label | None]:
    """The key of a late label's id, and its label. None takes an earlier label back."""
    _field(row, "id", roles.id, RefusalKind.BAD_ID)
    key = key_in(row, roles.id, tenant_field)
    label = _field(row, "label", roles.label, RefusalKind.NO_LABEL)
    return key, None if label is None else checked_label(label)


def _field(row: Row, role: str, name: str, kind: RefusalKind) -> object:
    if name not in row:
        raise InputError(
            f"the late label has no {role}: {missing_field(row, name)}",
            kind=kind,
            advice="Name the fields of labels with --id and --label.",
        )
    return row[name]
