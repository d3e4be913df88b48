"""send, tail, status, check, export and reset: the commands that read or write topics once."""

import logging
import signal
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click
import msgspec

from streamnb.cli import options
from streamnb.cli.intake_options import intake_options, services_select_option, stream_to_read
from streamnb.cli.join_options import state_option
from streamnb.cli.options import stream_from
from streamnb.cli.terminal import amount, printable, table
from streamnb.errors import StreamnbError
from streamnb.log import is_absent
from streamnb.pipeline.stream import INPUTS, SERVICES, TOPICS, Stream

logger = logging.getLogger(__name__)

_TYPED = click.core.ParameterSource.COMMANDLINE


@click.command()
@click.argument("role", type=click.Choice(INPUTS))
@click.argument("file")
@options.role_options
@options.feature_option
@options.file_options
@services_select_option
@options.stream_options
def send(role: str, file: str, **params: Any) -> None:
    """Put the rows of a CSV or JSON Lines file, or of standard input (-), on a topic."""
    from streamnb.cli.sending import send_file

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if click.get_current_context().get_parameter_source("select") is _TYPED:
        raise click.UsageError("Rows are sent as they are. Give --select to the services.")
    stream = stream_to_read(params)
    with closing(stream.connect()) as log:
        send_file(log, stream, role, file, params)


@click.command()
@click.argument("role", type=click.Choice(TOPICS))
@options.consuming_options
@intake_options
@options.stream_options
@click.pass_context
def tail(ctx: click.Context, /, role: str, until_idle: bool, **params: Any) -> None:
    """Print a topic from its start or from --from, one JSON object a line."""
    from streamnb.pipeline.tail import as_lines, follow

    # An expression that is set up for the services is about their inputs.
    is_typed = ctx.get_parameter_source("select") is _TYPED
    stream = stream_to_read(params, [role] if is_typed else INPUTS)
    topic = stream.topic(role)
    with closing(stream.connect()) as log, suppress(KeyboardInterrupt):
        start = stream.start
        if log.describe(topic) is None:
            start = "earliest"  # All that it will hold is new.
            logger.warning("Topic %s does not exist yet.", topic)
        while log.describe(topic) is None:
            if until_idle:
                return
            time.sleep(0.5)
        for lines in as_lines(stream, role, follow(log, topic, until_idle, start)):
            sys.stdout.buffer.writelines(line + b"\n" for line in lines)
            sys.stdout.buffer.flush()


@click.command()
@options.json_option
@options.stream_options
def status(as_json: bool, **params: Any) -> None:
    """Show the live model, and how far behind the services are."""
    from streamnb.pipeline.status import Status, read_status

    stream = stream_from(params)
    if is_absent(stream.broker):
        click.echo(_no_log(stream), err=as_json)
        if as_json:
            click.echo(msgspec.json.encode(Status(stream.name, dict.fromkeys(SERVICES, 0))))
        return
    with closing(stream.connect()) as log:
        now = read_status(log, stream)
    if as_json:
        click.echo(msgspec.json.encode(now))
        return
    model = f"{now.id}, version {now.version:,}, {now.mode}" if now.id else "none yet"
    rows = [["model", model], ["examples", f"{now.examples:,}"], ["keys", f"{now.keys:,}"]]
    rows += [[f"{service} lag", f"{lag:,}"] for service, lag in now.lag.items()]
    click.echo(f"{now.name}\n{table(rows, text_columns=2)}")
    if now.classes:
        click.echo("classes\n" + table([label, amount(n)] for label, n in now.classes.items()))
    if now.labels:
        click.echo("late labels\n" + table([what, f"{n:,}"] for what, n in now.labels.items()))


@click.command()
@options.stream_options
def check(**params: Any) -> None:
    """List the topics, settings and rights that are needed, and which are missing.

    It changes nothing. It fails only if the services could not run: "limited" marks what stops
    something else, such as reset.
    """
    from streamnb.pipeline import check as checking

    stream = stream_from(params)
    if is_absent(stream.broker):
        click.echo(f"{_no_log(stream)} The first service or send creates it.")
        return
    # Connecting would store a retention that the embedded log's address gives.
    if stream.broker.startswith("sqlite:"):
        stream = msgspec.structs.replace(stream, broker=stream.broker.partition("?")[0])
    with closing(stream.connect()) as log:
        findings = checking.check(log, stream)
    for heading, found in findings.items():
        click.echo("\n".join([heading, *(f"  {v:<8} {printable(text)}" for v, text in found)]))
    if any(verdict == "missing" for found in findings.values() for verdict, _ in found):
        raise StreamnbError(f'{stream.name} cannot run until what is "missing" has been put right.')


@click.command()
@click.argument("model_file", metavar="MODEL")
@options.stream_options
def export(model_file: str, **params: Any) -> None:
    """Write the live model to a file. Learning can go on meanwhile."""
    from streamnb.pipeline import export as exporting

    stream = stream_from(params)
    if is_absent(stream.broker):
        raise StreamnbError(f"{stream.name} has no model yet. {_no_log(stream)} Check --broker.")
    with closing(stream.connect()) as log:
        header = exporting.export(log, stream, model_file)
    logger.info(
        f"Wrote version {header.version:,}, of {header.examples:,} examples, to %s.", model_file
    )


@click.command()
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@state_option
@options.stream_options
def reset(yes: bool, **params: Any) -> None:
    """Delete this name's model, outputs and offsets. Its inputs are kept."""
    from streamnb.pipeline import reset as resetting

    stream = stream_from(params)
    if is_absent(stream.broker):
        logger.info("%s Nothing was deleted.", _no_log(stream))
        return
    topics = ", ".join(resetting.topics_to_delete(stream))
    with closing(stream.connect()) as log:
        resetting.refuse_while_running(log, stream)
        if not yes:
            click.confirm(
                f"Delete {topics} and the offsets of {stream.name}?", abort=True, err=True
            )
        resetting.reset(log, stream, Path(params["state_dir"]))
    logger.info("Deleted %s and the offsets of %s.", topics, stream.name)


def _no_log(stream: Stream) -> str:
    return f"There is no log at {printable(stream.broker)}."


COMMANDS = [send, tail, status, check, export, reset]
