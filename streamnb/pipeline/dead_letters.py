"""Records that cannot be used: what is written about them, and what is logged."""

import logging
import time
from collections.abc import Mapping

from streamnb.log import Batch, Message, Partition, Record

logger = logging.getLogger(__name__)

PREFIX = "streamnb."
_MAX_REASON_LENGTH = 1000
_SECONDS_BETWEEN_WARNINGS = 10.0

_LIKELY_CAUSES = {
    "the late label has no": "Name the fields of labels with --id and --label.",
    "cannot await a label": "Check the scorer's --id and --time.",
    "there is no label": "Check --label. To change it, first: streamnb reset.",
    "with --schema-registry": "Give the registry's address with --schema-registry.",
    "not in the registry": "Is --schema-registry the one that this topic's producer uses?",
    "--select": "Try the expression with: streamnb tail TOPIC --select EXPR.",
    "is not JSON": "Values must be JSON objects in UTF-8. Is this the right topic?",
    "classes": "--label probably names an id. To change it, first: streamnb reset.",
    "declared a number": "Check --feature. To change it, first: streamnb reset.",
}


class DeadLetters:
    def __init__(self, service: str, topic: str, max_message_bytes: int) -> None:
        self._service, self._topic, self._max_bytes = service, topic, max_message_bytes
        self._unreported = 0
        self._next_warning = 0.0

    def for_batch(self, batch: Batch, refusals: Mapping[int, str]) -> list[Message]:
        """A letter for each refused record, given by its place in the batch."""
        if refusals:
            self._warn(batch, refusals)
        return [
            self._letter(batch.partition, batch.records[place], refusals[place])
            for place in sorted(refusals)
        ]

    def _letter(self, partition: Partition, record: Record, reason: str) -> Message:
        facts = {
            "reason": reason[:_MAX_REASON_LENGTH],
            "service": self._service,
            "topic": partition.topic,
            "partition": partition.number,
            "offset": record.offset,
        }
        own = [(PREFIX + name, str(fact).encode(errors="replace")) for name, fact in facts.items()]
        theirs = [header for header in record.headers if header[0] not in dict(own)]
        letter = Message(self._topic, record.value, record.key, theirs + own)
        if letter.size <= self._max_bytes:
            return letter
        # The source still says where the whole record is.
        own.append((PREFIX + "cut-from", str(len(record.value or b"")).encode()))
        room = min(self._max_bytes // 4, 16 * 1024)
        return Message(
            self._topic, (record.value or b"")[:room], record.key and record.key[:room], own
        )

    def _warn(self, batch: Batch, refusals: Mapping[int, str]) -> None:
        self._unreported += len(refusals)
        if time.monotonic() < self._next_warning:
            return
        place = max(refusals)
        reason = refusals[place][:_MAX_REASON_LENGTH]
        logger.warning(
            "%s record(s) went to %s. The latest, at offset %d of %s[%d]: %s",
            f"{self._unreported:,}",
            self._topic,
            batch.records[place].offset,
            *batch.partition,
            reason if reason.isprintable() else ascii(reason),
        )
        if len(refusals) >= 0.9 * len(batch.records) and self._unreported >= 3:
            causes = [cause for sign, cause in _LIKELY_CAUSES.items() if sign in reason]
            hint = causes[0] if causes else "See them with: streamnb tail dead-letters."
            logger.warning("Nearly every record is being refused. %s", hint)
        self._unreported, self._next_warning = 0, time.monotonic() + _SECONDS_BETWEEN_WARNINGS
