"""The monitor as a process: two threads that read the log, and one that serves what they found."""

import logging
import socket
import threading
import time

import uvicorn

from streamnb.errors import StreamnbError
from streamnb.log import Interrupted
from streamnb.monitor.access import Access
from streamnb.monitor.live_model import LiveModel
from streamnb.monitor.watcher import Watcher
from streamnb.monitor.web import make_app
from streamnb.pipeline.stream import Stream

_GRACE_SECONDS = 10


class Monitor:
    def __init__(self, stream: Stream, listener: socket.socket, access: Access) -> None:
        self.watcher, self.model, self._listener = Watcher(stream), LiveModel(stream), listener
        config = uvicorn.Config(
            make_app(self.watcher, self.model, access),
            log_config=None,
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        logging.getLogger("uvicorn").handlers = logging.getLogger("streamnb").handlers
        self._server = uvicorn.Server(config)
        self._is_stopping = False

    def stop(self) -> None:
        """A signal handler may call this."""
        self._is_stopping = True

    def run(self, until_idle: bool = False) -> None:
        # Off the main thread, uvicorn leaves the signals alone.
        serving = threading.Thread(target=self._server.run, args=([self._listener],), daemon=True)
        watcher = self.watcher
        for part in watcher, self.model, serving:
            part.start()
        try:
            while serving.is_alive() and not self._is_stopping:
                if until_idle and (problem := watcher.problem):
                    raise Interrupted(problem) if watcher.is_unreachable else StreamnbError(problem)
                if until_idle and watcher.has_caught_up:
                    break
                time.sleep(0.05)
        finally:
            self._server.should_exit = True
            watcher.stopping.set()
            self.model.stopping.set()
            watcher.join(_GRACE_SECONDS)  # It saves the history.
            self.model.join(2)
            serving.join(2)
