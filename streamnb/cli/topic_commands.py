"""send, tail, status and reset: the commands that read or write topics once."""

import logging
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click
import msgspec

from streamnb.cli import options
from streamnb.cli.options import given_roles, given_settings, stream_from
from streamnb.cli.reading import file_options_for, read_chunks
from streamnb.cli.terminal import amount, table
from streamnb.errors import StreamnbError
from streamnb.model.settings import Roles, Settings
from streamnb.pipeline.stream import INPUTS, TOPICS

logger = logging.getLogger(__name__)

_SENDING_CHUNK = 5000


@click.command()
@click.argument("role", type=click.Choice(INPUTS))
@click.argument("file")
@options.role_options
@options.feature_option
@options.file_options
@options.stream_options
def send(role: str, file: str, **params: Any) -> None:
    """Put the rows of a CSV or JSON Lines file, or of standard input (-), on a topic."""
    from streamnb.cli.sending import as_messages

    stream, roles = stream_from(params), Roles(**given_roles(params))
    reading = file_options_for(params, Settings(**given_settings(params)), roles, needs_label=False)
    sent, name = 0, stream.topic(role)
    with closing(stream.connect()) as log:
        topic = stream.ensure_topic(log, role)
        # Sending a mended file again would count its first part twice, so check all of it first.
        for chunk in (
            read_chunks(file, reading, _SENDING_CHUNK, "Checking") if Path(file).is_file() else ()
        ):
            as_messages(chunk, name, topic, roles.id)
        try:
            for chunk in read_chunks(file, reading, _SENDING_CHUNK, "Sending"):
                log.append(as_messages(chunk, name, topic, roles.id))
                sent += len(chunk.rows)
        except StreamnbError:
            if sent:
                logger.warning(f"The first {sent:,} rows were sent before this error.")
            raise
    logger.info(f"Sent {sent:,} rows to %s.", name)


@click.command()
@click.argument("role", type=click.Choice(TOPICS))
@options.until_idle_option
@options.stream_options
def tail(role: str, until_idle: bool, **params: Any) -> None:
    """Print a topic from its start, one JSON object a line."""
    import time

    from streamnb.pipeline.tail import as_line, follow

    stream = stream_from(params)
    topic = stream.topic(role)
    with closing(stream.connect()) as log, suppress(KeyboardInterrupt):
        if log.describe(topic) is None:
            logger.warning("Topic %s does not exist yet.", topic)
        while log.describe(topic) is None:
            if until_idle:
                return
            time.sleep(0.5)
        for batch in follow(log, topic, until_idle):
            lines = (as_line(role, batch.partition, record) + b"\n" for record in batch.records)
            sys.stdout.buffer.writelines(lines)
            sys.stdout.buffer.flush()


@click.command()
@options.json_option
@options.stream_options
def status(as_json: bool, **params: Any) -> None:
    """Show the live model, and how far behind the services are."""
    from streamnb.pipeline.status import read_status

    stream = stream_from(params)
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


@click.command()
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@options.stream_options
def reset(yes: bool, **params: Any) -> None:
    """Delete this name's model, outputs and offsets. Its inputs are kept."""
    from streamnb.pipeline import reset as resetting

    stream = stream_from(params)
    topics = ", ".join(resetting.topics_to_delete(stream))
    with closing(stream.connect()) as log:
        resetting.refuse_while_running(log, stream)
        if not yes:
            click.confirm(
                f"Delete {topics} and the offsets of {stream.name}?", abort=True, err=True
            )
        resetting.reset(log, stream)
    logger.info("Deleted %s and the offsets of %s.", topics, stream.name)


COMMANDS = [send, tail, status, reset]
