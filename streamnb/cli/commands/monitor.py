"""`streamnb monitor`, and the monitor that `up` and `demo` run beside their workers."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Annotated

from msgspec.structs import replace

from streamnb.cli.options.declare import Option, OptionGroup, command, command_line
from streamnb.cli.options.reshaping import TypedPreprocessName, load_preprocess
from streamnb.cli.options.services import DashboardOptions, LogFormat
from streamnb.cli.options.stream import OfChallenger, StreamOptions
from streamnb.cli.process.listening import announced, own_listener, supervised_on
from streamnb.cli.process.stopping import stopping_in_time
from streamnb.cli.process.supervisor import Supervisor, is_supervised, note_serving
from streamnb.log.address import parse_address
from streamnb.web.access import DASHBOARD_PORT, listen


class MonitorOptions(OptionGroup, frozen=True):
    dashboard: DashboardOptions
    until_idle: Annotated[bool, Option("Exit once the history is read and saved.")]
    where: StreamOptions
    log_format: LogFormat
    preprocess: TypedPreprocessName  # For the try box.
    challenger: OfChallenger = None


@command
def monitor(options: MonitorOptions) -> None:
    """Serve a live dashboard at /, Prometheus series at /metrics, /healthz and /readyz."""
    dashboard, name = options.dashboard, options.preprocess
    stream, access = options.where.stream(challenger=options.challenger), dashboard.access()
    # A malformed address is refused here. A broker that is only down is shown on the page.
    parse_address(stream.broker)
    listener = own_listener(dashboard.host, dashboard.port, DASHBOARD_PORT)

    from streamnb.monitor.server import Monitor

    with listener:
        server = Monitor(stream, listener, access, cache(lambda: load_preprocess(name)))
        with stopping_in_time(server.stop, with_parent=is_supervised()):
            note_serving()
            server.run(options.until_idle)


def supervised_monitor(
    dashboard: DashboardOptions,
    where: StreamOptions,
    log_format: str | None,
    outlives_failures: bool = False,
    preprocess: str | None = None,
) -> AbstractContextManager[Supervisor]:
    dashboard.access()  # Unsafe options are refused before anything listens.
    listener = announced(listen(dashboard.host, dashboard.port, any_if_taken=True), DASHBOARD_PORT)
    options = MonitorOptions(replace(dashboard, token=None), False, where, log_format, preprocess)
    return supervised_on(
        listener, command_line(monitor, options), dashboard.token, outlives_failures
    )
