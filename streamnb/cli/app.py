"""The commands together, and what all of them do about settings, logs and errors."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from streamnb.cli.commands import (
    changes,
    compare,
    demo,
    evaluate,
    files,
    init,
    monitor,
    send,
    serve,
    services,
    topics,
    up,
)
from streamnb.cli.options.config import defaults_for
from streamnb.cli.options.declare import variable_for
from streamnb.cli.output.logs import logs_are_json, start_logging
from streamnb.cli.output.terminal import printable
from streamnb.cli.process.stopping import limit_exit
from streamnb.cli.process.supervisor import (
    EXIT_REFUSED,
    EXIT_TEMPORARY,
    is_option_variable,
    is_supervised,
    note_failure,
)
from streamnb.errors import StreamnbError
from streamnb.log import Interrupted
from streamnb.model.forking import allow_forks

# --help lists them in this order.
COMMANDS = [
    demo.demo,
    up.up,
    services.learn,
    services.score,
    services.join,
    serve.serve,
    monitor.monitor,
    send.send,
    topics.tail,
    topics.status,
    topics.check,
    topics.export,
    changes.undo,
    changes.alter,
    changes.forget,
    changes.restore,
    compare.compare,
    changes.promote,
    topics.reset,
    init.init,
    files.train,
    files.predict,
    evaluate.evaluate,
    files.inspect,
]


class _App(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_App,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="streamnb")
@click.pass_context
def app(ctx: click.Context) -> None:
    """Online Naive Bayes on Kafka that counts every example exactly once.

    Start with: streamnb demo. Options follow the command, and each can also come from a
    STREAMNB_* variable or from streamnb.toml in the current folder.
    """
    name = ctx.invoked_subcommand or ""
    if name == "demo":
        # The demo ignores the user's settings, so that it cannot write to a real model's topics.
        for variable in set(filter(is_option_variable, os.environ)) - {variable_for("token")}:
            del os.environ[variable]
    elif not is_supervised():
        ctx.default_map = {name: defaults_for(app.commands[name], app.commands.values())}


def main(arguments: Sequence[str] | None = None, preprocess: object = None) -> NoReturn:
    start_logging()
    # Importing and compiling make many objects that live on, and little garbage.
    gc.set_threshold(200_000)
    if arguments is None:
        # Python's last search for garbage takes 0.4 s, and only a user's code could need it.
        atexit.register(gc.freeze)
        allow_forks()
    try:
        _run(arguments, preprocess)
    except BaseException as ending:
        status = ending.code if isinstance(ending, SystemExit) else None
        limit_exit(status if isinstance(status, int) else 1)
        raise


def _run(arguments: Sequence[str] | None, preprocess: object) -> NoReturn:
    try:
        app.main(arguments, prog_name="streamnb", obj=preprocess)
    except StreamnbError as error:
        _fail(str(error), EXIT_TEMPORARY if isinstance(error, Interrupted) else EXIT_REFUSED)
    except OSError as error:
        _fail(
            f"{error.filename}: {error.strerror}." if error.filename else str(error), EXIT_REFUSED
        )


def _fail(message: str, status: int) -> NoReturn:
    note_failure(printable(message))
    if logs_are_json():
        logging.getLogger(__name__).error(message)
    else:
        click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(status)
