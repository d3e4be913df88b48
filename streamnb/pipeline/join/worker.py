"""What `streamnb join` runs: the joiner's loop, and the router's beside it."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from streamnb.pipeline.join.joiner import Joiner
from streamnb.pipeline.join.options import JoinerOptions
from streamnb.pipeline.join.router import Router
from streamnb.pipeline.loop import Worker
from streamnb.pipeline.stream import Stream


class JoinWorker(Worker):
    def __init__(self, stream: Stream, options: JoinerOptions, until_idle: bool = False) -> None:
        super().__init__(stream, partial(Joiner, options), until_idle)
        # It needs no end of its own: the joiner is not idle before the labels have come through.
        self._router = Worker(stream, partial(Router, options))
        self._router.may_give_up = until_idle

    @property
    def loops(self) -> list[Worker]:
        return [self, self._router]

    def run(self) -> None:
        with ThreadPoolExecutor(1, "router") as pool:
            routing = pool.submit(self._router.run)
            routing.add_done_callback(lambda _: self.stop())
            try:
                super().run()
            finally:
                self._router.stop()
        routing.result()
        self.tally.refused += self._router.tally.refused
        self.tally.skipped += self._router.tally.skipped
