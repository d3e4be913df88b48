"""The joiner: pending events and labels in, examples and its own changelog out."""

import logging
from collections.abc import Mapping

from streamnb.errors import InputError, RefusalKind
from streamnb.log import Batch, Partition, Record
from streamnb.model.input.labels import Label
from streamnb.pipeline.join.answers import judge_answers
from streamnb.pipeline.join.changelog import Changelog
from streamnb.pipeline.join.examples import ExampleWriter
from streamnb.pipeline.join.pending import (
    ForgottenTenant,
    Pending,
    PendingEvent,
    PendingLabel,
    read_pending,
    tenants_of_keys,
)
from streamnb.pipeline.join.priority import Priority
from streamnb.pipeline.join.rules import JoinStep
from streamnb.pipeline.join.state import Case, Timeline
from streamnb.pipeline.metrics.reports import Details
from streamnb.pipeline.service import Outcome, Tally
from streamnb.records.tracker import Refusals

logger = logging.getLogger(__name__)

_ROOM_FOR_LABELS = 16 << 10  # What goes beside an event: its id, two labels, and headers.
_BYTES_PER_EXPIRY = 256 << 10  # For each partition in one transaction.


class Joiner:
    """The service. It has a changelog for each partition of the pending topic that it owns."""

    def __init__(
        self, examples: ExampleWriter, default_label: Label | None, priority: Priority | None = None
    ) -> None:
        self.changelogs: dict[int, Changelog] = {}
        self._examples, self._default_label = examples, default_label
        self._priority = priority or Priority()
        self._next_warning = 1  # It comes with the first repeated id, the tenth, and so on.
        self._repeated = 0

    def process(self, batch: Batch) -> Outcome:
        changelog = self.changelogs.get(batch.partition.number)
        if changelog is None:
            unused = InputError("this partition is not in use")
            refusals: Refusals = dict.fromkeys(range(len(batch.records)), unused)
            return Outcome(batch, [], Tally(refused=len(refusals)), refusals)
        progress, refusals = changelog.progress, {}
        cases = changelog.store.get([record.key for record in batch.records if record.key])
        step = JoinStep(cases, progress.counts, self._default_label, self._priority)
        for index, record in enumerate(batch.records):
            try:
                key, pending = self._read(record, changelog)
            except InputError as error:
                refusals[index] = error
                continue
            if isinstance(pending, PendingLabel):
                step.add_label(key, pending, arrived=record.timestamp_ms / 1000)
                continue
            if isinstance(pending, ForgottenTenant):
                step.forget(key, changelog.store.starting_with(key), pending.last_serial)
                continue
            step.add_event(key, pending)
            if pending.is_dated:
                progress.latest_event_time = max(progress.latest_event_time, pending.time)
        progress.offset = batch.end
        self._warn_of_repeated(step.repeated)
        return self._outcome(batch, step, refusals)

    def close_windows(
        self, watermarks: Mapping[Timeline, float], positions: Mapping[Partition, int]
    ) -> list[Outcome]:
        """Close the oldest of the windows that are over, with one outcome for each partition."""
        outcomes = []
        for partition, position in positions.items():
            changelog = self.changelogs.get(partition.number)
            if changelog and (cases := _expired(changelog, watermarks)):
                step = JoinStep(
                    cases, changelog.progress.counts, self._default_label, self._priority
                )
                for key in cases:
                    step.close_window(key)
                outcomes.append(self._outcome(Batch(partition, [], position), step, {}))
        return outcomes

    def _warn_of_repeated(self, keys: list[bytes]) -> None:
        self._repeated += len(keys)
        if self._repeated >= self._next_warning:
            self._next_warning = 10 * self._repeated
            tenant, _, id_ = keys[-1].rpartition(b"\xff")
            logger.warning(
                "%s event(s) had the id of an earlier, different event, most recently %a. Labels "
                "for such an id go to the earlier one. Make ids unique%s.",
                *(f"{self._repeated:,}", id_[:80].decode(errors="replace")),
                " within a tenant"
                if tenant
                else ", or give the model --tenant if they are a customer's own",
            )

    def _read(self, record: Record, changelog: Changelog) -> tuple[bytes, Pending]:
        pending = read_pending(record.value or b"")
        if not record.key:
            raise InputError(
                "it has no key, so it was not written by a scorer or a joiner",
                kind=RefusalKind.UNDECODABLE,
            )
        if isinstance(pending, PendingEvent):
            most = min(self._examples.topic.max_message_bytes, changelog.max_message_bytes)
            room = most - _ROOM_FOR_LABELS
            if len(pending.row) + len(pending.served) + len(pending.answer) > room:
                pending.served = pending.answer = b""
            if len(pending.row) > room:
                raise InputError(
                    f"the event takes {len(pending.row):,} bytes, which leaves no room for its "
                    f"labels in an example or a record of state of {most:,}",
                    kind=RefusalKind.TOO_LARGE,
                )
        return record.key, pending

    def _outcome(self, batch: Batch, step: JoinStep, refusals: Refusals) -> Outcome:
        # The examples come first, because writing one changes its case.
        examples = self._examples.messages(step.releases, batch.partition.number)
        state = self.changelogs[batch.partition.number].write(step.changes)
        judged = judge_answers(step.answers, step.truths, tenants_of_keys(step.judged))
        details = Details(judged=judged, awaited=step.awaited, labelled=len(step.answers))
        details.expired = self.changelogs[batch.partition.number].progress.counts.expired
        tally = Tally(len(examples), len(refusals))
        return Outcome(batch, examples + state, tally, refusals, details)


def _expired(changelog: Changelog, watermarks: Mapping[Timeline, float]) -> dict[bytes, Case]:
    for timeline, watermark in watermarks.items():
        until = watermark - changelog.progress.window_seconds
        if cases := changelog.store.oldest(timeline, until, _BYTES_PER_EXPIRY):
            return cases
    return {}
