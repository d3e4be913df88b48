"""A service's outcome as a message for the metrics topic."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec

from streamnb.log import Batch, Message
from streamnb.pipeline.metrics.reports import Refusal, Report
from streamnb.pipeline.service import Service, Tally

# Reasons quote users' data. Their kinds are few enough to be labels in Prometheus.
_KINDS = {
    "preprocessing": ("preprocessing failed",),
    "cannot_await": ("it was scored, but",),
    "undecodable": ("the value ", "it was not written by"),
    "no_label": ("there is no label", "the late label has no label"),
    "too_many_classes": ("is the label field really an id",),
    "bad_label": ("the label ", "the header "),
    "bad_id": ("the id ", "the late label has no id"),
    "bad_time": ("the time is",),
    "bad_weight": ("the weight is",),
    "bad_field": ("is declared a number", "is crossed", ", not JSON data", "the count of"),
    "too_large": ("the limit of", "would take", "leaves no room"),
}
REFUSAL_KINDS = (*_KINDS, "other")

_LATEST_REFUSALS = 5
_LONGEST_REASON, _LONGEST_VALUE = 300, 200


class Reporter:
    def __init__(self, service: Service) -> None:
        self._service, self._topic = service.name, service.stream.topic("metrics")
        # One partition puts reports in one order, in which every monitor finds the same drift.
        self._max_bytes = service.stream.ensure_topic(service.log, "metrics", 1).max_message_bytes
        self._key = service.model_topic.id.encode()

    def on_batch(
        self, batch: Batch, tally: Tally, refusals: Mapping[int, str], **details: Any
    ) -> list[Message]:
        if not batch.records:
            return []
        latest = [
            Refusal(
                batch.records[place].offset,
                refusals[place][:_LONGEST_REASON].encode(errors="replace").decode(),
                (batch.records[place].value or b"")[:_LONGEST_VALUE].decode(errors="replace"),
            )
            for place in sorted(refusals)[-_LATEST_REFUSALS:]
        ]
        refused = dict(Counter(map(kind_of, refusals.values())))
        counts = {"used": tally.used, "skipped": tally.skipped, "refused": refused}
        return [self.message(batch.partition.number, refusals=latest, **counts, **details)]

    def message(self, partition: int, **details: Any) -> Message:
        report = Report(self._service, partition, round(time.time(), 3), **details)
        if (message := self._encoded(report)).size <= self._max_bytes:
            return message
        # Thousands of long labels must not stop a worker. The totals stay exact without them.
        report.refusals = []
        if report.judged:
            report.judged.classes, report.judged.confusion = [], []
        if report.predicted:
            report.predicted.classes, report.predicted.latest = {}, []
        if report.judged and self._encoded(report).size > self._max_bytes:
            report.judged.errors = b""
        return self._encoded(report)

    def _encoded(self, report: Report) -> Message:
        return Message(self._topic, msgspec.json.encode(report), self._key, partition=0)


def kind_of(reason: str) -> str:
    for kind, signs in _KINDS.items():
        for sign in signs:
            if sign in reason:
                return kind
    return "other"
