"""The monitor as a process: two threads that read the log, and one that serves what they found."""

import socket
import time
from collections.abc import Callable

from streamnb.monitor.observer import Observer
from streamnb.monitor.web import make_app
from streamnb.pipeline.intake import Preprocess
from streamnb.pipeline.stream import Stream
from streamnb.web.access import Access
from streamnb.web.server import WebServer


class Monitor:
    """`load_preprocess` gives the scorer's preprocessing, once the try box needs it."""

    def __init__(
        self,
        stream: Stream,
        listener: socket.socket,
        access: Access,
        load_preprocess: Callable[[], Preprocess | None] = lambda: None,
    ) -> None:
        self.observer = Observer(stream)
        app = make_app(self.observer, access, load_preprocess)
        self._web = WebServer(app, listener, drain_seconds=1)
        self._is_stopping = False

    def stop(self) -> None:
        """A signal handler may call this."""
        self._is_stopping = True

    def run(self, until_idle: bool = False) -> None:
        observer = self.observer
        observer.start()
        self._web.start()
        try:
            while self._web.is_running and not self._is_stopping:
                observer.tend()
                if until_idle and (error := observer.watcher.error):
                    raise error
                if until_idle and observer.watcher.has_caught_up:
                    break
                time.sleep(0.05)
        finally:
            observer.stop()
            self._web.stop()
