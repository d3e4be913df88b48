"""demo: a file replayed through a learner, a scorer and the dashboard."""

import secrets
import signal
import sys
from tempfile import TemporaryDirectory
from typing import Annotated

import click
from msgspec.structs import replace

from streamnb.cli.commands.monitor import supervised_monitor
from streamnb.cli.commands.up import UpOptions, prepare_learner_and_scorer
from streamnb.cli.options.declare import Argument, Only, Option, command, was_given
from streamnb.cli.options.files import ReadingOptions
from streamnb.cli.options.model import ModelOptions, RoleOptions
from streamnb.cli.options.services import DashboardOptions
from streamnb.cli.options.stream import ConsumingOptions, IntakeOptions, StreamOptions
from streamnb.cli.process.listening import check_can_supervise_listeners
from streamnb.cli.process.supervisor import Supervisor


@command
def demo(
    file: Annotated[str | None, Argument(required=False)],
    until_idle: Annotated[bool, Option("Replay at full speed, and then exit.", typed_only=True)],
    dashboard: Annotated[DashboardOptions, Only("port", "token")],
    consuming: Annotated[ConsumingOptions, Only("start")],
    intake: Annotated[IntakeOptions, Only("select")],
    model: ModelOptions,
    fields: RoleOptions,
    reading: ReadingOptions,
    where: StreamOptions,
) -> None:
    """Replay real data, or your FILE, through a learner and a scorer, with a dashboard.

    Each row is scored before its label is learnt. Unless --broker is given, the log is a
    temporary one. streamnb.toml is not read, nor any variable but STREAMNB_TOKEN.
    """
    check_can_supervise_listeners()

    from streamnb.cli.commands.replay import Replay

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory(prefix="streamnb-demo-") as folder:
        if not was_given("broker"):
            where = replace(where, broker=f"sqlite:///{folder}/log.db")
        if not was_given("name"):
            where = replace(where, name=f"demo-{secrets.token_hex(3)}")
        stream = intake.applied_to(where.stream(consuming.start))
        replay = Replay(file, stream, model, fields, reading, folder, full_speed=until_idle)
        # The children need no --select, since the replay applies it, and no --from, since their
        # topics are empty.
        children = prepare_learner_and_scorer(UpOptions(model=model, fields=fields, where=where))
        with supervised_monitor(dashboard, where, None) as monitor, Supervisor(children) as workers:
            accuracy = replay.run(lambda: (workers.tend(), monitor.tend()))
            if not until_idle and sys.stdin.isatty() and sys.stdout.isatty():
                click.pause(
                    f"{accuracy:.1%} right. The dashboard stays open until you press a key.",
                    err=True,
                )
    click.echo(f"accuracy {accuracy:.4f}")
