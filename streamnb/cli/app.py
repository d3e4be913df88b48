"""The commands together, and what all of them do about settings, logs and errors."""

import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from streamnb.cli import config, file_commands, service_commands, topic_commands, up_commands
from streamnb.cli.logs import logs_are_json, start_logging
from streamnb.cli.supervisor import EXIT_REFUSED, EXIT_TEMPORARY, is_option_variable, is_supervised
from streamnb.errors import StreamnbError
from streamnb.log import Interrupted


class _App(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_App,
    commands=[
        command
        for module in (up_commands, service_commands, topic_commands, file_commands)
        for command in module.COMMANDS
    ],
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
        # It must never write to the topics of a real model that is set up here.
        for variable in list(filter(is_option_variable, os.environ)):
            del os.environ[variable]
    elif not is_supervised():
        ctx.default_map = {name: config.defaults_for(app.commands[name], app.commands.values())}


def main(arguments: Sequence[str] | None = None, preprocess: object = None) -> NoReturn:
    start_logging()
    try:
        app.main(arguments, prog_name="streamnb", obj=preprocess)
    except StreamnbError as error:
        _fail(str(error), EXIT_TEMPORARY if isinstance(error, Interrupted) else EXIT_REFUSED)
    except OSError as error:
        _fail(
            f"{error.filename}: {error.strerror}." if error.filename else str(error), EXIT_REFUSED
        )


def _fail(message: str, status: int) -> NoReturn:
    from streamnb.cli.terminal import printable

    if logs_are_json():
        logging.getLogger(__name__).error(message)
    else:
        click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(status)
