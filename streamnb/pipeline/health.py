"""A port on which an orchestrator can ask whether a worker is well."""

import threading
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from streamnb.errors import SettingsError
from streamnb.pipeline.loop import Worker

# Longer than the slowest commit that can still succeed.
_STUCK_AFTER_SECONDS = 120.0


def serve_health(worker: Worker, port: int) -> ThreadingHTTPServer:
    """Answer `/healthz` on loopback: 200 while the worker is in its group and its loop turns."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            is_stuck = time.monotonic() - worker.last_beat > _STUCK_AFTER_SECONDS
            status = HTTPStatus.OK
            if self.path != "/healthz":
                status = HTTPStatus.NOT_FOUND
            elif is_stuck or not worker.is_serving:
                status = HTTPStatus.SERVICE_UNAVAILABLE
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            """A probe every few seconds is not news."""

    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    except OSError as error:
        raise SettingsError(f"Cannot listen on --health-port {port}: {error.strerror}.") from None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
