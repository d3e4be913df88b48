"""`streamnb monitor`, and the monitor that `up` and `demo` run beside their workers."""

import logging
import os
import signal
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from streamnb.cli import options
from streamnb.cli.logs import log_format_option
from streamnb.cli.options import Params, option, stream_from
from streamnb.cli.supervisor import Supervisor, is_supervised, stop_with_parent
from streamnb.log.address import parse_address
from streamnb.monitor.access import DEFAULT_PORT, Access, address_of, listen

logger = logging.getLogger(__name__)

_LISTENER = "_STREAMNB_LISTENER"

port_option = option(
    "--port",
    f"The dashboard's port; 0 for any.  [default: {DEFAULT_PORT}]",
    type=click.IntRange(0, 65535),
    metavar="PORT",
)
dashboard_options = options.row(
    port_option,
    option(
        "--host",
        "The dashboard's address.",
        default="127.0.0.1",
        show_default=True,
        metavar="ADDRESS",
    ),
    option("--token", "The dashboard's password. Safer as STREAMNB_TOKEN.", metavar="SECRET"),
    option("--no-token", "Serve beyond loopback without a token.", is_flag=True),
    option(
        "--allow-host",
        "A host name by which the dashboard may be asked for. May be repeated.",
        multiple=True,
        metavar="NAME",
    ),
)


@click.command()
@dashboard_options
@option("--until-idle", "Exit once the history is read and saved.", is_flag=True)
@options.stream_options
@log_format_option
def monitor(**params: Any) -> None:
    """Serve a live dashboard at /, Prometheus series at /metrics, and /healthz."""
    stream, access = stream_from(params), _access(params)
    parse_address(stream.broker)  # A broker that is down is shown on the page, but not a slip.
    if is_supervised():
        listener = socket.socket(fileno=int(os.environ[_LISTENER]))
    else:
        listener = _announced(listen(params["host"], params["port"]))

    from streamnb.monitor.server import Monitor

    with listener:
        server = Monitor(stream, listener, access)
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, lambda *_: server.stop())
        if is_supervised():
            stop_with_parent(server.stop)
        server.run(params["until_idle"])


@contextmanager
def supervised_monitor(
    params: Params, arguments_for: Callable[[click.Command, Params], Sequence[str]]
) -> Iterator[Supervisor]:
    """The socket is held here, so that the address is known at once and outlasts a restart."""
    params = {"host": "127.0.0.1", "token": None, "no_token": False, "allow_host": (), **params}
    _access(params)
    with _announced(listen(params["host"], params["port"], any_if_taken=True)) as listener:
        # Anyone on the machine can read a process's arguments.
        arguments = arguments_for(monitor, {**params, "token": None, "until_idle": False})
        variables = {_LISTENER: str(listener.fileno()), "STREAMNB_TOKEN": params["token"] or ""}
        with Supervisor([arguments], variables=variables, files=[listener.fileno()]) as supervisor:
            yield supervisor


def _access(params: Params) -> Access:
    return Access(params["host"], params["token"], params["no_token"], params["allow_host"])


def _announced(listener: socket.socket) -> socket.socket:
    logger.info("The dashboard is at %s", address_of(listener))
    return listener
