"""The joiner: pending events and labels in, examples and its own changelog out."""

from collections.abc import Mapping

from streamnb.errors import InputError, RefusalKind
from streamnb.log import Batch, Partition, Record
from streamnb.model.input.labels import Label
from streamnb.pipeline.join.answers import judge_answers
from streamnb.pipeline.join.changelog import Changelog
from streamnb.pipeline.join.examples import ExampleWriter
from streamnb.pipeline.join.pending import PendingEvent, PendingLabel, read_pending
from streamnb.pipeline.join.rules import JoinStep
from streamnb.pipeline.join.state import Case, Timeline
from streamnb.pipeline.metrics.reports import Details
from streamnb.pipeline.service import Outcome, Tally
from streamnb.records.tracker import Refusals

_ROOM_FOR_LABELS = 16 << 10  # What goes beside an event: its id, two labels, and headers.
_BYTES_PER_EXPIRY = 256 << 10  # For each partition in one transaction.


class Joiner:
    """The service. It has a changelog for each partition of the pending topic that it owns."""

    def __init__(self, examples: ExampleWriter, default_label: Label | None) -> None:
        self.changelogs: dict[int, Changelog] = {}
        self._examples, self._default_label = examples, default_label

    def process(self, batch: Batch) -> Outcome:
        changelog = self.changelogs.get(batch.partition.number)
        if changelog is None:
            unused = InputError("this partition is not in use")
            refusals: Refusals = dict.fromkeys(range(len(batch.records)), unused)
            return Outcome(batch, [], Tally(refused=len(refusals)), refusals)
        progress, refusals = changelog.progress, {}
        cases = changelog.store.get([record.key for record in batch.records if record.key])
        step = JoinStep(cases, progress.counts, self._default_label)
        for index, record in enumerate(batch.records):
            try:
                key, pending = self._read(record, changelog)
            except InputError as error:
                refusals[index] = error
                continue
            if isinstance(pending, PendingLabel):
                step.add_label(key, pending, arrived=record.timestamp_ms / 1000)
                continue
            step.add_event(key, pending)
            if pending.is_dated:
                progress.latest_event_time = max(progress.latest_event_time, pending.time)
        progress.offset = batch.end
        return self._outcome(batch, step, refusals)

    def close_windows(
        self, watermarks: Mapping[Timeline, float], positions: Mapping[Partition, int]
    ) -> list[Outcome]:
        """Close the oldest of the windows that are over, with one outcome for each partition."""
        outcomes = []
        for partition, position in positions.items():
            changelog = self.changelogs.get(partition.number)
            if changelog and (cases := _expired(changelog, watermarks)):
                step = JoinStep(cases, changelog.progress.counts, self._default_label)
                for key in cases:
                    step.close_window(key)
                outcomes.append(self._outcome(Batch(partition, [], position), step, {}))
        return outcomes

    def _read(
        self, record: Record, changelog: Changelog
    ) -> tuple[bytes, PendingEvent | PendingLabel]:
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
        judged = judge_answers(step.answers, step.truths)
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
