"""demo, up, learn, score and join: the commands that run services."""

import gc
import logging
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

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
from streamnb.cli.monitor_command import dashboard_options, monitor, port_option, supervised_monitor
from streamnb.cli.options import Params, given_roles, given_settings, stream_from
from streamnb.cli.supervisor import EXIT_TEMPORARY, Supervisor, is_supervised, stop_with_parent
from streamnb.errors import SettingsError
from streamnb.model.settings import differences
from streamnb.pipeline.stream import SERVICES

if TYPE_CHECKING:
    from streamnb.pipeline.loop import MakeService, Worker

logger = logging.getLogger(__name__)


seed_option = options.option(
    "--seed-model", "A model file to start from, if nothing has been learnt yet.", metavar="MODEL"
)
pin_option = options.option(
    "--model", "Serve this model file in place of the live model.", metavar="MODEL"
)
worker_options = options.row(
    options.health_option,
    options.option(
        "--health-host",
        "The address of --health-port.",
        default="127.0.0.1",
        show_default=True,
        metavar="ADDRESS",
    ),
    log_format_option,
)


@click.command()
@options.consuming_options
@intake_options
@options.model_options
@seed_option
@options.stream_options
@worker_options
@click.pass_obj
def learn(preprocess: Any, /, **params: Any) -> None:
    """Count labelled examples into the model. Run more copies to scale."""
    from streamnb.model.model_file import read_model
    from streamnb.pipeline.learner import Learner, LearnerOptions

    settings, roles, seed = given_settings(params), given_roles(params), None
    if path := params["seed_model"]:
        seed = read_model(path)
        if differing := differences(seed.header.settings, settings):
            raise SettingsError(f"{path} was learnt with other settings: {'; '.join(differing)}.")
        settings, roles = asdict(seed.header.settings), asdict(seed.header.roles) | roles
    chosen = LearnerOptions(settings, roles, preprocess, seed)
    _run_worker(partial(Learner, chosen), params, "learnt", settings.get("mode", "robust"))


@click.command()
@options.consuming_options
@intake_options
@options.label_option
@options.id_option
@options.time_option
@await_option
@options.rule_options
@options.explain_option
@pin_option
@options.stream_options
@worker_options
@click.pass_obj
def score(preprocess: Any, /, **params: Any) -> None:
    """Write a prediction for each event, from the latest model. Run more copies to scale."""
    from streamnb.model.model_file import read_model
    from streamnb.pipeline.scorer import Scorer, ScorerOptions
    from streamnb.records.predictions import Answering

    answering = Answering(options.rule_from(params), params["explain"])
    pinned = read_model(params["model"]) if params["model"] else None
    chosen = ScorerOptions(
        given_roles(params), preprocess, answering, pinned, params["await_labels"]
    )
    _run_worker(
        partial(Scorer, chosen),
        params,
        "scored",
        pinned.header.settings.mode if pinned else "robust",
    )


@click.command()
@options.consuming_options
@intake_options
@join_options
@write_examples_option
@options.label_option
@options.id_option
@options.stream_options
@worker_options
@click.pass_obj
def join(preprocess: Any, /, **params: Any) -> None:
    """Make examples of scored events and their late labels. Run more copies to scale.

    The events come from: streamnb score --await-labels.
    """
    from streamnb.pipeline.join.worker import JoinWorker

    refuse_unasked_writing(params)
    chosen = joiner_options_from(params, preprocess)
    worker = JoinWorker(stream_to_read(params), chosen, params["until_idle"])
    _run(worker, params, "released", loops=worker.loops)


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
    _on_stop_signals(lambda: signals.append(None))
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
    _warm_up(params["mode"] or "robust", params)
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


def _run_worker(make_service: "MakeService", params: Params, done: str, mode: str) -> None:
    from streamnb.pipeline.loop import Worker

    worker = Worker(stream_to_read(params), make_service, params["until_idle"])
    _run(worker, params, done, prepare=partial(_warm_up, mode, params))


def _warm_up(mode: str, params: Params) -> None:
    from streamnb.model.warm_up import warm_up

    warm_up(mode, bool(params.get("explain")), bool(params.get("await_labels")))


def _run(
    worker: "Worker",
    params: Params,
    done: str,
    prepare: Callable[[], None] = lambda: None,
    loops: Sequence["Worker"] = (),
) -> None:
    from streamnb.pipeline.health import serve_health

    _on_stop_signals(worker.stop)
    if is_supervised():
        stop_with_parent(worker.stop)
    if params["health_port"]:
        serve_health(loops or [worker], params["health_host"], params["health_port"])
    # A wrong address should not have to wait for the compiler.
    stream_from(params).connect().close()
    prepare()
    # A batch makes many objects and no cycles. Looking for some would take a fifth of the time.
    gc.freeze()
    gc.set_threshold(200_000)
    worker.run()
    tally = worker.tally
    logger.info(
        f"Stopped: {tally.used:,} {done}, {tally.refused:,} refused, {tally.skipped:,} skipped."
    )
    if is_supervised() and params["until_idle"] and not worker.has_caught_up:
        sys.exit(EXIT_TEMPORARY)  # So that `up` does not take the work for done.


def _on_stop_signals(stop: Callable[[], None]) -> None:
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: stop())


COMMANDS = [demo, up, learn, score, join, monitor]
