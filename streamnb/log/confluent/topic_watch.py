"""Noticing what librdkafka's consumer passes over: a topic made again, and a broker that left."""

import time
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaException

from streamnb.log import kafka_rules
from streamnb.log.confluent.admin import Admin, id_of, metadata_in
from streamnb.log.confluent.errors import may_pass, retrying
from streamnb.log.watchdog import Silence


class TopicWatch:
    def __init__(self, admin: Admin, topics: Iterable[str]) -> None:
        self._admin = admin
        self._ids = {topic: self._id_now(topic) for topic in topics}
        self._requests: dict[str, Future[Any]] = {}
        self._asked_at = time.monotonic()
        self._answers = 0
        self._silence = Silence(kafka_rules.ANSWER_TIMEOUT)

    def changes(self) -> list[str]:
        """The topics deleted or made since the last call. It never waits: call it often."""
        changed = []
        for topic in [topic for topic, request in self._requests.items() if request.done()]:
            try:
                topic_id = id_of(metadata_in(self._requests.pop(topic)))
            except KafkaException as error:
                if may_pass(error):
                    continue
                raise
            self._answers += 1
            if topic_id != self._ids[topic]:
                self._ids[topic] = topic_id
                changed.append(topic)
        # Twice as often as promised, since an answer is read only on a later call.
        if not self._requests and time.monotonic() > self._asked_at + kafka_rules.METADATA_AGE / 2:
            self._requests = {topic: self._admin.request_metadata(topic) for topic in self._ids}
            self._asked_at = time.monotonic()
        if self._ids:
            self._silence.check(self._answers)
        return changed

    def _id_now(self, topic: str) -> str | None:
        return id_of(retrying(lambda _: metadata_in(self._admin.request_metadata(topic))))
