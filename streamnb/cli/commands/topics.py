"""tail, status, check, export and reset: the commands that look after a stream."""

import logging
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import click
import msgspec
from msgspec.structs import replace

from streamnb.cli.options.declare import Argument, Only, Option, command, was_typed
from streamnb.cli.options.files import AsJson, ModelFile
from streamnb.cli.options.model import ModelOptions
from streamnb.cli.options.services import JoinOptions
from streamnb.cli.options.stream import (
    ConsumingOptions,
    IntakeOptions,
    OfChallenger,
    StreamOptions,
    no_log,
    refuse_anothers_model,
)
from streamnb.cli.output.terminal import amount, listed_classes, printable, table, unlisted_note
from streamnb.errors import StreamnbError
from streamnb.log import is_absent
from streamnb.pipeline.stream import INPUTS, SERVICES, TOPICS

logger = logging.getLogger(__name__)


@command
def tail(
    role: Annotated[str, Argument(type=click.Choice(TOPICS))],
    consuming: Annotated[ConsumingOptions, Only("until_idle", "start")],
    intake: IntakeOptions,
    challenger: OfChallenger,
    where: StreamOptions,
) -> None:
    """Print a topic from its start or from --from, one JSON object a line."""
    from streamnb.pipeline.admin.tail import as_lines, follow

    # A --select from a variable or from streamnb.toml is meant for the services' inputs.
    roles = [role] if was_typed("select") else INPUTS
    stream = intake.applied_to(where.stream(consuming.start, challenger), roles)
    topic = stream.topic(role)
    with closing(stream.connect()) as log, suppress(KeyboardInterrupt):
        start = stream.start
        if log.describe(topic) is None:
            start = "earliest"  # Every record of a topic that is created later is new.
            logger.warning("Topic %s does not exist yet.", topic)
        while log.describe(topic) is None:
            if consuming.until_idle:
                return
            time.sleep(0.5)
        for lines in as_lines(stream, role, follow(log, topic, consuming.until_idle, start)):
            sys.stdout.buffer.writelines(line + b"\n" for line in lines)
            sys.stdout.buffer.flush()


@command
def status(as_json: AsJson, challenger: OfChallenger, where: StreamOptions) -> None:
    """Show the live model, and how far behind the services are."""
    from streamnb.pipeline.admin.status import Status, read_status

    stream = where.stream(challenger=challenger)
    if is_absent(stream.broker):
        click.echo(no_log(stream), err=as_json)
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
        rows = [[label, amount(now.classes[label])] for label in listed_classes(now.classes)]
        click.echo("classes\n" + table(rows) + unlisted_note(len(rows), len(now.classes)))
    if now.labels:
        click.echo("late labels\n" + table([what, f"{n:,}"] for what, n in now.labels.items()))
    if now.changes:
        lines = ("  {time}  {command:<7}  {summary}".format(**each) for each in now.changes)
        click.echo("\n".join(["changes", *(printable(line.rstrip()) for line in lines)]))


@command
def check(model: Annotated[ModelOptions, Only("mode", "half_life")], where: StreamOptions) -> None:
    """List the topics, settings and rights that are needed, and which are missing.

    It changes nothing. It fails only if the services could not run: "limited" marks what stops
    something else, such as reset, and "warning" marks a risk.
    """
    from streamnb.pipeline.admin import check as checking

    stream, given = where.stream(), model.with_defaults()
    if is_absent(stream.broker):
        click.echo(f"{no_log(stream)} The first service or send creates it.")
        return
    # Connecting with ?retention= would store that retention, and check must change nothing.
    if stream.broker.startswith("sqlite:"):
        stream = replace(stream, broker=stream.broker.partition("?")[0])
    with closing(stream.connect()) as log:
        findings = checking.check(log, stream, given)
    for heading, found in findings.items():
        click.echo("\n".join([heading, *(f"  {v:<8} {printable(text)}" for v, text in found)]))
    if any(verdict == "missing" for found in findings.values() for verdict, _ in found):
        raise StreamnbError(f'{stream.name} cannot run until what is "missing" has been put right.')


@command
def export(model_file: ModelFile, challenger: OfChallenger, where: StreamOptions) -> None:
    """Write the live model to a file. Learning can go on meanwhile."""
    from streamnb.pipeline.admin import export as exporting

    stream = where.stream(challenger=challenger)
    if is_absent(stream.broker):
        raise StreamnbError(f"{stream.name} has no model yet. {no_log(stream)} Check --broker.")
    with closing(stream.connect()) as log:
        header = exporting.export(log, stream, model_file)
    logger.info(
        f"Wrote version {header.version:,}, of {header.examples:,} examples, to %s.", model_file
    )


@command
def reset(
    yes: Annotated[bool, Option("Do not ask first.", "-y", "--yes", typed_only=True)],
    joining: Annotated[JoinOptions, Only("state_dir")],
    challenger: OfChallenger,
    where: StreamOptions,
) -> None:
    """Delete this name's model, outputs and offsets. Its inputs are kept."""
    from streamnb.pipeline.admin import reset as resetting

    stream = where.stream(challenger=challenger)
    if is_absent(stream.broker):
        logger.info("%s Nothing was deleted.", no_log(stream))
        return
    topics = ", ".join(resetting.topics_to_delete(stream))
    with closing(stream.connect()) as log:
        refuse_anothers_model(log, stream)
        resetting.refuse_while_running(log, stream)
        if not yes:
            click.confirm(
                f"Delete {topics} and the offsets of {stream.name}?", abort=True, err=True
            )
        resetting.reset(log, stream, Path(joining.state_dir))
    logger.info("Deleted %s and the offsets of %s.", topics, stream.name)
