"""The HTTP routes. All are stable, except those under `/page/`, which are for the dashboard."""

from collections.abc import Callable

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streamnb.errors import StreamnbError
from streamnb.model.input.limits import MAX_LABEL_LENGTH
from streamnb.monitor import views
from streamnb.monitor.assets import PLOTLY, STATIC
from streamnb.monitor.observer import Observer
from streamnb.monitor.prometheus import MetricsCollector
from streamnb.pipeline.intake import Preprocess
from streamnb.web.access import CHALLENGE, Access

MAX_EVENT_BYTES = 64 * 1024

_HEADERS = {
    # Plotly writes style sheets, and draws a heat map as an image.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",
}


def make_app(
    observer: Observer, access: Access, load_preprocess: Callable[[], Preprocess | None]
) -> Starlette:
    registry, plotly = CollectorRegistry(), StaticFiles(directory=PLOTLY.parent)
    registry.register(MetricsCollector(observer))

    def page(_: Request) -> Response:
        return FileResponse(STATIC / "index.html")

    def metrics(_: Request) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    async def health(_: Request) -> Response:
        """It needs no token, so it gives no details."""
        if observer.watcher.outage or not observer.watcher.answered_at:
            return PlainTextResponse("The broker does not answer.\n", 503)
        if observer.problem:
            return PlainTextResponse("The stream cannot be read.\n", 503)
        return PlainTextResponse("ok\n")

    async def ready(_: Request) -> Response:
        """The page is needed most while the broker is down, so this does not depend on it."""
        return PlainTextResponse("ok\n")

    def state(request: Request) -> Response:
        choices = map(request.query_params.get, ("period", "source", "class", "tenant"))
        return _json(views.state(observer, *choices))

    def description(_: Request) -> Response:
        return _json(observer.model.description())

    def search(request: Request) -> Response:
        word, label = (request.query_params.get(name, "").strip() for name in ("word", "class"))
        if max(len(word), len(label)) > MAX_LABEL_LENGTH:
            return _json({"refusal": f"a search is limited to {MAX_LABEL_LENGTH:,} characters"})
        return _json(observer.model.search(word, label))

    def answer(event: bytes) -> object:
        return observer.model.answer(event, observer.watcher.history.notes.setup, load_preprocess())

    async def try_event(request: Request) -> Response:
        event = b""
        try:
            async for chunk in request.stream():
                if len(event := event + chunk) > MAX_EVENT_BYTES:
                    limit = f"the event is over the limit of {MAX_EVENT_BYTES:,} bytes"
                    return _json({"refusal": limit}, 413)
            return _json(await run_in_threadpool(answer, event))
        except (StreamnbError, ClientDisconnect) as error:
            # The form is for trying events out, so a refusal is a normal answer, with status 200.
            return _json({"refusal": str(error).removesuffix(".")})

    async def chart_library(request: Request) -> Response:
        return await plotly.get_response(PLOTLY.name, request.scope)

    routes = [
        Route("/", page),
        Route("/metrics", metrics),
        Route("/healthz", health),
        Route("/readyz", ready),
        Route("/page/state", state),
        Route("/page/model", description),
        Route("/page/search", search),
        Route("/page/try", try_event, methods=["POST"]),
        Route("/page/plotly.js", chart_library),
        Mount("/page", StaticFiles(directory=STATIC)),
    ]
    middleware = [
        Middleware(_AccessMiddleware, access),
        Middleware(GZipMiddleware, compresslevel=1),
    ]
    return Starlette(routes=routes, middleware=middleware)


class _AccessMiddleware:
    """Checks the host name and the token of a request, and adds the security headers."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if scope["path"] in ("/healthz", "/readyz"):
            return None
        if not self._access.knows_host(headers.get("host", "")):
            advice = "The monitor does not know this host name. Give it with --allow-host.\n"
            return PlainTextResponse(advice, 421)
        if not self._access.admits(headers.get("authorization", "")):
            challenge = {"WWW-Authenticate": CHALLENGE}
            advice = "Give the monitor's token: as the password, with any user name.\n"
            return PlainTextResponse(advice, 401, challenge)
        return None


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")
