"""A service's outcome as a message for the metrics topic."""

from collections import Counter

import msgspec

from streamnb.log import Message
from streamnb.pipeline.clock import Clock
from streamnb.pipeline.metrics.refusals import listed_refusals
from streamnb.pipeline.metrics.reports import Report
from streamnb.pipeline.service import Outcome
from streamnb.pipeline.stream import Stream


class Reporter:
    def __init__(
        self,
        service: str,
        stream: Stream,
        max_message_bytes: int,
        model_topic_id: str,
        clock: Clock,
    ) -> None:
        self._service, self._topic = service, stream.topic("metrics")
        self._max_bytes, self._key, self._clock = max_message_bytes, model_topic_id.encode(), clock

    def on(self, outcome: Outcome) -> list[Message]:
        """The outcome's report, unless there is nothing to tell."""
        records, refusals = outcome.batch.records, outcome.refusals
        details = outcome.details
        if not (records or outcome.tally.used or details.serving or details.expired):
            return []
        report = Report(
            self._service,
            outcome.batch.partition.number,
            round(self._clock.now(), 3),
            outcome.tally.used,
            outcome.tally.skipped,
            dict(Counter(error.kind.value for error in refusals.values())),
            listed_refusals(records, refusals),
            **msgspec.structs.asdict(details),
        )
        return [self._fitted(report)]

    def _fitted(self, report: Report) -> Message:
        """Thousands of long names must not stop a worker. The totals stay exact without them."""
        for leave_out in _without_samples, _without_names, _without_errors:
            if (message := self._encoded(report)).size <= self._max_bytes:
                return message
            leave_out(report)
        return self._encoded(report)

    def _encoded(self, report: Report) -> Message:
        return Message(self._topic, msgspec.json.encode(report), self._key, partition=0)


def _without_samples(report: Report) -> None:
    report.samples = []
    if report.judged:
        report.judged.scores = None
        report.judged.tenants = report.judged.tenants and report.judged.tenants.emptied()


def _without_names(report: Report) -> None:
    report.refusals = []
    if report.judged:
        report.judged.classes, report.judged.confusion = [], []
    if report.predicted:
        report.predicted.classes, report.predicted.latest = {}, []


def _without_errors(report: Report) -> None:
    if report.judged:
        report.judged.errors = b""
    if report.serving:
        report.serving = msgspec.structs.replace(report.serving, setup=None)
