"""The live model, kept fresh by a thread for other threads to read."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from streamnb.errors import StreamnbError
from streamnb.log import Batch, Interrupted, Log, Topic, same_topic_id
from streamnb.model.format.schema import Change
from streamnb.model.format.stored import Stored
from streamnb.model.state import ModelState
from streamnb.pipeline.log_thread import LogThread
from streamnb.pipeline.model_topic.follower import Follower, Outdated
from streamnb.pipeline.model_topic.ledger import Erasure
from streamnb.pipeline.model_topic.shard import Shard
from streamnb.pipeline.stream import Stream
from streamnb.records.predictions import ModelStamp

_POLL_SECONDS = 0.2
_SECONDS_BETWEEN_UPDATES = 0.02
_SECONDS_BETWEEN_CHECKS = 2.0
_NO_MODEL = ModelStamp("", 0, 0)


class _ReplayingFollower(Follower):
    """Notes what it adds to one copy of the model, so that the other copy can be given the same."""

    added: list[Stored] | None = None  # None while there is no other copy.
    guard: AbstractContextManager[Any] = nullcontext()  # Held while the model changes.

    def read_all(self, batches: list[Batch]) -> None:
        with self.guard:
            super().read_all(batches)

    def add(self, shard: Shard, stored: Stored) -> None:
        if self.model is None:
            self.added = None
        super().add(shard, stored)
        if self.added is not None:
            self.added.append(stored)

    def bring_up_to_date(self, other: ModelState) -> None:
        for stored in self.added or ():
            other.add(stored)
        other.tuning = self.tuning
        other.drop_faded()


class FollowerThread(LogThread):
    """Hold `lock` to use `model`. While the topic cannot be read, the last model stays.

    It keeps two copies. Deltas go into the one that nobody reads, and the two then change places,
    so no reader waits for a large delta or for tables to grow. Without `keeps_spare` it takes half
    the memory, and readers do wait. `prepare` gets each new model before any reader does.
    """

    def __init__(
        self,
        stream: Stream,
        prepare: Callable[[ModelState], None] = lambda _: None,
        keeps_spare: bool = True,
    ) -> None:
        super().__init__(stream)
        self.model: ModelState | None = None  # None until something has been learnt.
        self.stamp = _NO_MODEL
        self.learnt_at: float | None = None
        self.changes: list[Change] = []
        self.erasures: list[Erasure] = []  # Those of shard 0. A `forget` is in every shard's.
        self.has_loaded = False
        self._prepare, self._keeps_spare = prepare, keeps_spare
        self._follower: _ReplayingFollower | None = None

    def follow(self, log: Log) -> None:
        name = self.stream.topic("model")
        if (topic := self._describe(log)) is None:
            self._follower, self.changes = None, []
            self._publish(None, _NO_MODEL, None)
            self.has_loaded, self.error = True, None
            self.stopping.wait(_POLL_SECONDS)
            return
        if self._follower is None or not same_topic_id(topic.id, self._follower.topic_id):
            self._follower = _ReplayingFollower(
                log, name, topic, while_waiting=self._end_if_stopping
            )
            if not self._keeps_spare:
                self._follower.guard = self.lock
        follower = self._follower
        follower.connect(log)
        with suppress(Outdated):  # The next call builds a new model, while readers keep the last.
            self._keep_fresh(log, follower, topic)

    def _keep_fresh(self, log: Log, follower: _ReplayingFollower, topic: Topic) -> None:
        follower.catch_up(written_here=())
        next_check = 0.0
        while not self.stopping.is_set():
            # The first check also shows that catching up did not end because the broker went.
            if time.monotonic() > next_check:
                if (now := self._describe(log)) is None or not same_topic_id(now.id, topic.id):
                    return
                follower.notice_partitions(now.partitions)
                next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
            self._update(follower)
            self.has_loaded, self.error = True, None
            self.stopping.wait(_SECONDS_BETWEEN_UPDATES)
            follower.poll(_POLL_SECONDS)

    def note_error(self, error: StreamnbError) -> None:
        if not isinstance(error, Interrupted):
            self._follower = None  # It may have added part of a delta.
        super().note_error(error)

    def on_update(self) -> None:
        """Called with the lock held, after `model` or `stamp` has changed."""

    def _describe(self, log: Log) -> Topic | None:
        topic = log.describe(self.stream.topic("model"))
        self.answered_at = time.monotonic()
        return topic

    def _update(self, follower: _ReplayingFollower) -> None:
        fresh, stale, stamp = follower.model, self.model, follower.stamp
        if stamp == self.stamp:
            return
        self.changes, self.erasures = follower.changes, follower.shards[0].ledger.erasures
        if fresh is None:
            self._publish(None, stamp, None)
            return
        is_rebuilt = follower.added is None and fresh is not stale
        if is_rebuilt:
            self._prepare(fresh)
        if not self._keeps_spare:
            self._publish(fresh, stamp, follower.learnt_at)
            return
        spare = fresh.copy() if is_rebuilt or stale is None else stale
        self._publish(fresh, stamp, follower.learnt_at)
        follower.bring_up_to_date(spare)
        follower.model, follower.added = spare, []

    def _publish(
        self, model: ModelState | None, stamp: ModelStamp, learnt_at: float | None
    ) -> None:
        with self.lock:
            self.model, self.stamp, self.learnt_at = model, stamp, learnt_at
            self.on_update()

    def _end_if_stopping(self) -> None:
        if self.stopping.is_set():
            raise Interrupted("The model is no longer followed.")
