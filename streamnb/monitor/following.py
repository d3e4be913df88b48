"""A thread that keeps up with the log, and outlasts the broker's absence."""

import logging
import threading
from abc import ABC, abstractmethod
from contextlib import closing, suppress

from streamnb.errors import StreamnbError
from streamnb.log import Interrupted, Log, OffsetGone
from streamnb.pipeline.stream import Stream

logger = logging.getLogger(__name__)

_PAUSE_SECONDS = 1.0


class Following(ABC):
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.lock = threading.Lock()  # Hold it to read what has been gathered.
        self.problem: str | None = None
        self.is_unreachable = False
        self.stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    @abstractmethod
    def follow(self, log: Log) -> None:
        """Go on until `stopping` is set, or return to be called again. Clear `problem` if well."""

    def _run(self) -> None:
        while not self.stopping.is_set():
            try:
                with closing(self.stream.connect()) as log:
                    while not self.stopping.is_set():
                        with suppress(OffsetGone):  # After a reset, or a long absence.
                            self.follow(log)
            except Exception as error:
                # The page is where people look for what is wrong, so nothing may end this thread.
                is_foreseen = isinstance(error, StreamnbError)
                problem = str(error) if is_foreseen else f"{type(error).__name__}: {error}"
                if problem != self.problem:
                    logger.warning("%s", problem, exc_info=not is_foreseen)
                self.is_unreachable, self.problem = isinstance(error, Interrupted), problem
                self.stopping.wait(_PAUSE_SECONDS)
