"""`POST /predict`: bodies to answers."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Executor
from http import HTTPStatus
from itertools import groupby

from msgspec import Struct

from streamnb.errors import RefusalKind
from streamnb.log import Record
from streamnb.pipeline.intake import Intake
from streamnb.pipeline.items import Item
from streamnb.pipeline.model_topic.follower_thread import FollowerThread
from streamnb.pipeline.predictor import Predictor, ScorerOptions
from streamnb.serving.bodies import Refused, as_batch, check_all_taken, is_list, values_in
from streamnb.serving.recorder import Recorder

MAX_PROBABILITIES = 1_000_000

# Larger bodies are scored on another thread, so that the event loop stays free.
_QUICK_BYTES = 16 * 1024
_MOST_TOGETHER = 64


class RequestSource(Struct, gc=False, omit_defaults=True):
    route: str
    item: int | None = None


_ALONE = RequestSource("/predict")


class Answerer:
    """Scoring many events costs little more than scoring one, so those that wait go together."""

    def __init__(
        self,
        options: ScorerOptions,
        follower: FollowerThread,
        recorder: Recorder | None,
        executor: Executor,
    ) -> None:
        self._options, self._follower = options, follower
        self._recorder, self._executor = recorder, executor
        intake = Intake(follower.stream, "events", options.preprocess, waits=False)
        self.predictor = Predictor(options, follower.stream, intake, follower)
        self._waiting: list[tuple[bytes, asyncio.Future[bytes]]] = []
        self._task: asyncio.Task[None] | None = None

    def answer(self, body: bytes) -> asyncio.Future[bytes]:
        loop = asyncio.get_running_loop()
        self._waiting.append((body, future := loop.create_future()))
        self._task = self._task or loop.create_task(self._answer_waiting())
        return future

    async def _answer_waiting(self) -> None:
        loop = asyncio.get_running_loop()
        while waiting := self._waiting[:_MOST_TOGETHER]:
            del self._waiting[:_MOST_TOGETHER]
            for is_quick, group in groupby(waiting, lambda each: self._is_quick(each[0])):
                bodies, futures = zip(*group, strict=True)
                if is_quick:
                    _settle(futures, self._answer_together(list(bodies)))
                    continue
                for body, future in zip(bodies, futures, strict=True):
                    _settle(
                        [future], [await loop.run_in_executor(self._executor, self._alone, body)]
                    )
        self._task = None

    def _is_quick(self, body: bytes) -> bool:
        return len(body) <= _QUICK_BYTES and not self._options.preprocess and not is_list(body)

    def _answer_together(self, bodies: list[bytes]) -> list[bytes | Exception]:
        if len(bodies) > 1:
            try:
                return list(self._predict(bodies, are_listed=False))
            except Exception:
                pass  # Nothing has been recorded, so each can be tried by itself.
        return [self._alone(body) for body in bodies]

    def _alone(self, body: bytes) -> bytes | Exception:
        are_listed = is_list(body)
        try:
            answers = self._predict(values_in(body), are_listed)
        except Exception as error:
            return error
        return _as_list(answers) if are_listed else answers[0]

    def _predict(self, values: list[bytes], are_listed: bool) -> list[bytes]:
        """For each value its prediction, null if it is filtered out, or a list if it gives rows."""

        def sources_of(events: list[Record]) -> list[RequestSource]:
            if are_listed:
                return [RequestSource(_ALONE.route, event.offset) for event in events]
            return [_ALONE] * len(events)

        batch, predictor, recorder = as_batch(values), self.predictor, self._recorder
        with self._follower.lock:
            self._check_size(len(values))
            predictor.pending = recorder.pending if recorder else None
            made = predictor.predict(batch, sources_of)
            outcome = predictor.outcome(made, [], {})
            stamp = predictor.stamp
        # As from the scorer, an event that cannot wait for its label still gets its answer.
        refusals = {n: e for n, e in outcome.refusals.items() if e.kind != RefusalKind.CANNOT_AWAIT}
        check_all_taken(batch, outcome.batch, refusals, are_listed)
        if recorder:
            recorder.add(outcome, stamp, predictor.setup)
        answers = [b"null"] * len(values)
        scored = zip(made.events, made.values, strict=True)
        for offset, group in groupby(scored, lambda each: each[0].offset):
            events, own = zip(*group, strict=True)
            answers[offset] = _as_list(own) if type(events[0]) is Item else own[0]
        return answers

    def _check_size(self, events: int) -> None:
        classes = len(self.predictor.model.labels)
        if (
            size := events * min(classes, self._options.answering.top or classes)
        ) > MAX_PROBABILITIES:
            raise Refused(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"the answer would have {size:,} probabilities, over the limit of "
                f"{MAX_PROBABILITIES:,}. Send fewer events, or start the server with --top.",
            )


def _as_list(answers: Sequence[bytes]) -> bytes:
    return b"[%b]" % b",".join(answers)


def _settle(futures: Sequence[asyncio.Future[bytes]], answers: Sequence[bytes | Exception]) -> None:
    for future, answer in zip(futures, answers, strict=True):
        if future.cancelled():
            continue
        if isinstance(answer, Exception):
            future.set_exception(answer)
        else:
            future.set_result(answer)
