"""A follower that never keeps its worker waiting while it builds a new model."""

import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from contextlib import closing

from streamnb.log import Interrupted, Log, Topic
from streamnb.model.state import ModelState
from streamnb.pipeline.clock import Clock
from streamnb.pipeline.model_topic.follower import Follower, Outdated
from streamnb.pipeline.stream import Stream

_SECONDS_BETWEEN_BEATS = 0.1


class RebuildingFollower(Follower):
    """An outdated model stays in use until a thread has built and prepared the next."""

    def __init__(
        self,
        log: Log,
        stream: Stream,
        description: Topic,
        clock: Clock,
        while_waiting: Callable[[], None],
        prepare: Callable[[ModelState], None],
    ) -> None:
        super().__init__(
            log, stream.topic("model"), description, clock=clock, while_waiting=while_waiting
        )
        self._stream, self._description, self._prepare = stream, description, prepare
        self._next: Future[Follower] | None = None
        self._is_closed = False

    def catch_up(self, written_here: Collection[int] | None = None) -> None:
        if self._next:
            while wait([self._next], _SECONDS_BETWEEN_BEATS).not_done:
                self._while_waiting()
            self._swap(self._next.result())
        super().catch_up(written_here)

    def poll(self, timeout: float = 0) -> None:
        if self._next and self._next.done():
            self._swap(self._next.result())
        self._unless_rebuilding(super().poll, timeout)

    def notice_partitions(self, partitions: int) -> None:
        self._unless_rebuilding(super().notice_partitions, partitions)

    def close(self) -> None:
        self._is_closed = True

    def _unless_rebuilding(self, action: Callable[..., None], argument: object) -> None:
        try:
            if self._next is None:
                action(argument)
        except Outdated:
            self.stop_reading()
            self._next = Future()
            threading.Thread(target=self._rebuild, args=[self._next], daemon=True).start()

    def _rebuild(self, result: "Future[Follower]") -> None:
        try:
            with closing(self._stream.connect()) as log:
                fresh = Follower(log, self.topic, self._description, while_waiting=self._check_open)
                fresh.catch_up(written_here=())
            if fresh.model and self.model and fresh.model.settings.mode != self.model.settings.mode:
                self._prepare(fresh.model)
            result.set_result(fresh)
        except BaseException as error:
            result.set_exception(error)

    def _check_open(self) -> None:
        if self._is_closed:
            raise Interrupted("The model is no longer followed.")

    def _swap(self, fresh: Follower) -> None:
        before, self._next = self.epoch, None
        self.take_over(fresh)
        self.is_outdated = False
        self._open(self.shards)
        self._tell_of_rebuild(before)
