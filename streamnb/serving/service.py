"""The parts of `serve`, and what each of its routes does."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any

from msgspec import Struct

from streamnb.errors import StreamnbError
from streamnb.log import Interrupted
from streamnb.model.input.folding import folding_table
from streamnb.model.settings import Settings
from streamnb.model.warm_up import warm_up
from streamnb.pipeline.log_thread import LogThread
from streamnb.pipeline.model_topic.follower_thread import FollowerThread
from streamnb.pipeline.predictor import ScorerOptions
from streamnb.pipeline.stream import Stream
from streamnb.serving.answering import Answerer
from streamnb.serving.bodies import Refused
from streamnb.serving.checking import Checker
from streamnb.serving.recorder import Recorder
from streamnb.serving.sender import Sender, unwritten

_FLUSH_SECONDS = 6.0


class ServerOptions(Struct, frozen=True):
    scoring: ScorerOptions = ScorerOptions()
    settings: dict[str, Any] = {}  # Those with which a learner would begin the model.
    writes_examples: bool = True
    awaits_seed: bool = False


class HttpService:
    def __init__(self, stream: Stream, given: ServerOptions) -> None:
        options = given.scoring
        self.stream, self._options, self._writes_examples = stream, options, given.writes_examples
        self._awaits_seed = given.awaits_seed
        self.follower = FollowerThread(stream, lambda model: self._warm_up(model.settings))
        is_pinned = options.pinned is not None
        self.recorder: Recorder | None = None
        if options.awaits_labels or not is_pinned:
            self.recorder = Recorder(
                self.follower, options.awaits_labels, is_pinned, options.tenant
            )
        # One thread, so that a user's `preprocess` need not be safe for several.
        self._executor = ThreadPoolExecutor(1)
        self._answerer = Answerer(options, self.follower, self.recorder, self._executor)
        self._checker = Checker(options, self.follower, Settings.for_new_model(**given.settings))
        self._sender = Sender(stream)
        self._is_warm = False

    @property
    def is_ready(self) -> bool:
        self._awaits_seed &= self.follower.model is None
        has_loaded = self.follower.has_loaded and not self._awaits_seed
        has_model = has_loaded or self._options.pinned is not None
        return self._is_warm and has_model and (self.recorder is None or self.recorder.is_ready)

    @property
    def fatal_error(self) -> StreamnbError | None:
        """Before it is ready, an error that waiting would not mend."""
        errors = (thread.error for thread in self._threads() if not self.is_ready)
        return next(
            (error for error in errors if error and not isinstance(error, Interrupted)), None
        )

    @property
    def model_age(self) -> float | None:
        """The seconds since the model last changed."""
        learnt_at = self.follower.learnt_at
        return None if learnt_at is None else max(0.0, time.time() - learnt_at)

    @property
    def is_fresh(self) -> bool:
        """Whether every new version is being taken up. A model file has none."""
        return not (self.follower.error or self.follower.outage)

    @property
    def version(self) -> int:
        return self._answerer.predictor.stamp.version

    def start(self) -> None:
        """Returns once the kernels are compiled. The model may still be loading."""
        if self.recorder:
            self.recorder.start()
        if pinned := self._options.pinned:
            self._warm_up(pinned.header.settings)
        else:
            self.follower.start()
        folding_table()  # Otherwise the first text that is not ASCII would wait for it.
        self._is_warm = True

    def stop(self) -> int:
        """Write what is left, and return how many events could not be kept for their labels."""
        for thread in self._threads():
            thread.stopping.set()
        self._executor.shutdown(wait=False, cancel_futures=True)
        deadline = time.monotonic() + _FLUSH_SECONDS
        for thread in self._threads():
            thread.join(max(0.0, deadline - time.monotonic()))
        return len(self.recorder.backlog) if self.recorder else 0

    async def predict(self, body: bytes) -> bytes:
        self.check_ready()
        return await self._answerer.answer(body)

    async def write(self, role: str, body: bytes) -> int:
        """Return the number of records, once all are on the topic."""
        if role == "examples" and not self._writes_examples:
            raise Refused(
                HTTPStatus.FORBIDDEN,
                f"{self.stream.topic(role)} was named with --examples-topic. If it is yours to "
                "write to, start the server with --write-examples.",
            )
        self.check_ready()
        loop = asyncio.get_running_loop()
        if self._checker.should_look:
            try:
                await asyncio.to_thread(self._checker.look_up_settings)
            except StreamnbError as failure:
                raise unwritten(str(failure)) from None
        messages = await loop.run_in_executor(self._executor, self._checker.messages, role, body)
        if isinstance(error := self.follower.error, Interrupted):
            raise unwritten(str(error))
        if messages:
            await asyncio.wrap_future(self._sender.send(role, messages))
        return len(messages)

    def check_ready(self) -> None:
        if not self.is_ready:
            raise Refused.for_now("The model has not been loaded yet.")

    def _threads(self) -> list[LogThread]:
        return [*filter(None, [self.recorder]), self._sender, self.follower]

    def _warm_up(self, settings: Settings) -> None:
        warm_up(settings, self._options.answering.explains, self._options.awaits_labels)
