"""up and demo: the commands that run several services as children."""

import signal
import sys
import time
from contextlib import closing
from typing import Any

import click
from msgspec.structs import asdict

from streamnb.cli import options
from streamnb.cli.intake_options import (
    intake_options,
    refuse_unasked_writing,
    select_option,
    stream_to_read,
    write_examples_option,
)
from streamnb.cli.join_options import await_option, join_options, joiner_options_from
from streamnb.cli.logs import log_format_option
from streamnb.cli.monitor_command import dashboard_options, port_option, supervised_monitor
from streamnb.cli.options import Params, given_roles, given_settings, stream_from
from streamnb.cli.running import on_stop_signals, warm_up_for
from streamnb.cli.service_commands import join, learn, pin_option, score, seed_option
from streamnb.cli.supervisor import Supervisor
from streamnb.pipeline.stream import SERVICES


@click.command()
@options.consuming_options
@intake_options
@options.model_options
@seed_option
@await_option
@join_options
@write_examples_option
@options.rule_options
@options.explain_option
@pin_option
@dashboard_options
@options.stream_options
@log_format_option
def up(**params: Any) -> None:
    """Run a learner, a scorer and the dashboard on this machine, and restart any that dies.

    A joiner runs too if an option of late labels is given, or if the labels topic exists. With
    --until-idle the dashboard runs only if --port is given.
    """
    # With --until-idle these would be seen only after the learning.
    options.rule_from(params), joiner_options_from(params), stream_to_read(params)
    params |= _roles_with_the_seeds(params)
    params["await_labels"] = _expects_labels(params)
    if params["await_labels"]:
        refuse_unasked_writing(params)
    commands = _prepare_services(params)
    if params["await_labels"]:
        commands.append(_arguments(join, params))
        if params["until_idle"]:
            commands.append(_arguments(learn, params))  # Again, for what has been joined.
    signals: list[None] = []
    on_stop_signals(lambda: signals.append(None))
    is_watched = not params["until_idle"] or params["port"] is not None
    with supervised_monitor(params, _arguments) if is_watched else Supervisor([]) as dashboard:
        # A run that ends scores its events with all of its examples.
        for stage in [[command] for command in commands] if params["until_idle"] else [commands]:
            with Supervisor(stage, ends_by_itself=params["until_idle"]) as supervisor:
                while not signals and supervisor.tend():
                    dashboard.tend()
                    time.sleep(0.1)
            if signals:
                return


@click.command()
@click.argument("file", required=False)
@click.option("--until-idle", is_flag=True, help="Replay at full speed, and then exit.")
@port_option
@options.from_option
@select_option
@options.model_options
@options.file_options
@options.stream_options
@click.pass_context
def demo(ctx: click.Context, /, file: str | None, **params: Any) -> None:
    """Replay real data, or your FILE, through a learner and a scorer, with a dashboard.

    Each row is scored before its label is learnt. Unless --broker is given, the log is a
    temporary one. STREAMNB_* variables and streamnb.toml are not read.
    """
    import secrets
    from tempfile import TemporaryDirectory

    from streamnb.cli.demo import Replay

    def is_default(name: str) -> bool:
        return ctx.get_parameter_source(name) is click.core.ParameterSource.DEFAULT

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory(prefix="streamnb-demo-") as folder:
        if is_default("broker"):
            params["broker"] = f"sqlite:///{folder}/log.db"
        if is_default("name"):
            params["name"] = f"demo-{secrets.token_hex(3)}"
        replay = Replay(file, params, folder)
        params["select"] = ()  # The replay sends rows that have been selected.
        params["from"] = None  # Its topics are empty, so every position is their start.
        commands = _prepare_services(params | {"until_idle": False})
        with supervised_monitor(params, _arguments) as dashboard, Supervisor(commands) as workers:
            accuracy = replay.run(lambda: (workers.tend(), dashboard.tend()))
            if not params["until_idle"] and sys.stdin.isatty() and sys.stdout.isatty():
                click.pause(
                    f"{accuracy:.1%} right. The dashboard stays open until you press a key.",
                    err=True,
                )
    click.echo(f"accuracy {accuracy:.4f}")


def _roles_with_the_seeds(params: Params) -> dict[str, Any]:
    """The scorer and the joiner may get records before the learner has written the seed."""
    from streamnb.model.model_file import read_model

    seeds = asdict(read_model(path).header.roles) if (path := params["seed_model"]) else {}
    return seeds | given_roles(params)


def _expects_labels(params: Params) -> bool:
    signs = "await_labels", "label_window", "default_label", "labels_topic", "pending_topic"
    if any(params[name] for name in signs):
        return True
    stream = stream_from(params)
    with closing(stream.connect()) as log:
        return log.describe(stream.topic("labels")) is not None


def _prepare_services(params: Params) -> list[list[str]]:
    """Fail early on bad options, compile once for all, and return the children's arguments."""
    from streamnb.pipeline.start import settle_start

    given_settings(params), given_roles(params)
    stream = stream_from(params)
    with closing(stream.connect()) as log:
        for role in "examples", "events", "predictions":
            stream.ensure_topic(log, role)
        # Now, and not when each child is ready, so that what is sent meanwhile is read.
        for service in [*SERVICES, "router"] if params.get("await_labels") else SERVICES:
            settle_start(log, stream, service)
    warm_up_for(params["mode"] or "robust", params)
    return [_arguments(command, params) for command in (learn, score)]


def _arguments(command: click.Command, params: Params) -> list[str]:
    arguments = [str(command.name)]
    for option in command.params:
        value = params.get(option.name or "")
        if isinstance(value, bool):
            arguments += option.opts[:1] if value else option.secondary_opts[:1]
        elif value is not None:
            values = value if option.multiple else [value]
            arguments += [f"{option.opts[0]}={each}" for each in values]
    return arguments


COMMANDS = [demo, up]
