"""The scorer's part: scored events to pending records."""

import logging
from collections.abc import Callable, Sequence

import msgspec

from streamnb.errors import InputError, RefusalKind
from streamnb.log import Message, Record
from streamnb.model.input.checker import CheckedRows
from streamnb.model.input.times import TimeReader, checked_seconds
from streamnb.model.served import LEFT_OUT, served_scores
from streamnb.model.settings import Roles
from streamnb.model.state import ModelState
from streamnb.pipeline.join.pending import PendingEvent, PendingTopic, key_in
from streamnb.pipeline.service import Outcome
from streamnb.records.decoding import Row
from streamnb.records.json_text import is_missing
from streamnb.records.predictions import Answering, encode_any
from streamnb.records.tracker import RowTracker

logger = logging.getLogger(__name__)


class PendingWriter:
    """The functions give the field names of the live model, if there is one yet."""

    def __init__(
        self,
        topic: PendingTopic,
        learner_roles: Callable[[], Roles | None],
        tenant_field: Callable[[], str | None] = lambda: None,
    ) -> None:
        self._topic, self._learner_roles = topic, learner_roles
        self._tenant_field = tenant_field
        self._has_warned = False
        self._times = TimeReader()
        self._time_warnings: set[str] = set()
        self._rows: dict[int, Row] = {}
        self._served: dict[int, bytes] = {}
        self._answers: dict[int, bytes] = {}

    def keep_rows(self, rows: Sequence[Row], tracker: RowTracker) -> None:
        """Call before scoring, which takes the id, the weight and the time out of the rows."""
        self._rows = dict(zip(tracker.indexes, map(dict, rows), strict=True))
        self._served = {}

    def keep_scores(
        self,
        live: ModelState | None,
        features: CheckedRows,
        tracker: RowTracker,
        answering: Answering,
    ) -> None:
        if live and answering.is_cut(live):
            # Tuning on only the most probable classes would make the model too sure of itself.
            self._served = dict.fromkeys(tracker.indexes, LEFT_OUT)
        elif live and live.labels and live.settings.is_robust:
            self._served = dict(zip(tracker.indexes, served_scores(live, features), strict=True))

    def keep_answers(self, answers: Sequence[bytes], tracker: RowTracker) -> None:
        self._answers = dict(zip(tracker.indexes, answers, strict=True))

    def add_to(self, outcome: Outcome, tracker: RowTracker, roles: Roles, clock: float) -> None:
        """Add a pending record for each scored event, or a refusal if it cannot wait.

        `clock` is the latest time that the model has learnt, so that both read times alike.
        """
        latest = clock or self._times.latest
        self._times = TimeReader(roles.time_unit or None, latest, self._time_warnings)
        records, learnt_as = outcome.batch.records, self._learner_roles() or roles
        tenant = self._tenant_field()
        for index in tracker.indexes:
            if is_missing(self._rows[index].get(roles.id)):
                self._warn_of_no_id(roles.id)
                continue
            try:
                outcome.messages.append(
                    self._message(records[index], index, roles, learnt_as, tenant)
                )
            except InputError as error:
                outcome.refusals[index] = InputError(
                    f"it was scored, but cannot await a label: {error}",
                    kind=RefusalKind.CANNOT_AWAIT,
                    advice="Check the scorer's --id, --time and --time-unit.",
                )

    def _message(
        self, record: Record, index: int, roles: Roles, learnt_as: Roles, tenant: str | None
    ) -> Message:
        row, served, answer = self._rows[index], self._served.get(index, b""), self._answers[index]
        key = key_in(row, roles.id, tenant)
        stamp = max(0, record.timestamp_ms) / 1000
        time = self._times.checked(row.get(roles.time)) if roles.time else checked_seconds(stamp)
        row.pop(roles.label, None)
        # Under a name that the learner does not know, an id or a time would be learnt as a feature.
        if roles.id != learnt_as.id:
            row[learnt_as.id] = row.pop(roles.id)
        if roles.time and roles.time != learnt_as.time:
            del row[roles.time]
        try:
            event = PendingEvent(
                time, bool(roles.time), msgspec.Raw(encode_any(row)), served, answer
            )
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"it cannot be written as JSON ({error})") from None
        message, most = self._topic.message(key, event), self._topic.max_message_bytes
        if message.size > most:
            # Tuning and judging can do without one event's scores.
            event.served = event.answer = b""
            message = self._topic.message(key, event)
        if message.size > most:
            raise InputError(
                f"it would take {message.size:,} bytes, and {self._topic.name} accepts {most:,}"
            )
        return message

    def _warn_of_no_id(self, field: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                'Events without the field "%s" are scored, but no label can find them. If the id '
                "has another name, give it with --id.",
                field,
            )
