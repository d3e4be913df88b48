"""The options of the long-running services: workers, the joiner and the dashboard."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import click
import msgspec

from streamnb.cli.options.declare import Option, OptionGroup
from streamnb.cli.options.model import RoleOptions
from streamnb.cli.output.logs import set_log_format
from streamnb.errors import InputError, SettingsError
from streamnb.model.input.times import seconds_in
from streamnb.pipeline.stream import Stream
from streamnb.web.access import DASHBOARD_PORT, SERVER_PORT, Access

if TYPE_CHECKING:
    from streamnb.model.input.labels import Label
    from streamnb.pipeline.intake import Preprocess
    from streamnb.pipeline.join.worker import JoinerOptions

_LONGEST_WINDOW_SECONDS = 1e12

AwaitLabels = Annotated[bool, Option("Keep scored events for the joiner.")]
SeedModel = Annotated[
    str | None,
    Option("A model file to start from, if nothing has been learnt yet.", metavar="MODEL"),
]
PinnedModel = Annotated[
    str | None,
    Option("Serve this model file in place of the live model.", "--model", metavar="MODEL"),
]
_PORT: dict[str, Any] = {"type": click.IntRange(0, 65535), "metavar": "PORT"}
# The first flag names the variable and the setting, and `port` there is the dashboard's.
ServePort = Annotated[
    int | None,
    Option(
        f"The port; 0 for any.  [default: {SERVER_PORT.default}]", "--serve-port", "--port", **_PORT
    ),
]
ServePortOfUp = Annotated[int | None, Option("Also run serve, on this port; 0 for any.", **_PORT)]
LogFormat = Annotated[
    str | None,
    Option(
        "Logs as text, or as one JSON object a line.  [default: text]",
        type=click.Choice(["text", "json"]),
        callback=set_log_format,
    ),
]


class WorkerOptions(OptionGroup, frozen=True):
    health_port: Annotated[
        int | None,
        Option("Serve /healthz on this port.", type=click.IntRange(1, 65535), metavar="PORT"),
    ] = None
    health_host: Annotated[
        str, Option("The address of --health-port.", show_default=True, metavar="ADDRESS")
    ] = "127.0.0.1"
    log_format: LogFormat = None


class DashboardOptions(OptionGroup, frozen=True):
    port: Annotated[
        int | None,
        Option(f"The dashboard's port; 0 for any.  [default: {DASHBOARD_PORT.default}]", **_PORT),
    ] = None
    host: Annotated[
        str, Option("The address to listen on.", show_default=True, metavar="ADDRESS")
    ] = "127.0.0.1"
    token: Annotated[
        str | None, Option("The password for HTTP. Safer as STREAMNB_TOKEN.", metavar="SECRET")
    ] = None
    no_token: Annotated[bool, Option("Serve beyond loopback without a token.")] = False
    allow_host: Annotated[
        tuple[str, ...],
        Option("A host name that requests may use. May be repeated.", metavar="NAME"),
    ] = ()

    def access(self) -> Access:
        return Access(self.host, self.token, self.no_token, self.allow_host)


class JoinOptions(OptionGroup, frozen=True):
    label_window: Annotated[
        str | None,
        Option(
            "How long an event waits for labels.  [default: as last given, or 7d]", metavar="TIME"
        ),
    ] = None
    default_label: Annotated[
        str | None, Option("The label of an event that gets none in time.", metavar="LABEL")
    ] = None
    priority: Annotated[
        str | None,
        Option(
            "A label never replaces one whose value in this field is listed earlier.",
            metavar="FIELD=FIRST,SECOND",
        ),
    ] = None
    state_dir: Annotated[
        str,
        Option(
            "Where the joiner keeps pending events. It can be rebuilt from the log.",
            show_default=True,
            metavar="FOLDER",
        ),
    ] = "streamnb.state"
    write_examples: Annotated[
        bool, Option("Allow writing to the topic that --examples-topic names.")
    ] = False

    def for_joiner(
        self, roles: RoleOptions, preprocess: "Preprocess | None" = None, tenant: str | None = None
    ) -> "JoinerOptions":
        from streamnb.pipeline.join.priority import Priority
        from streamnb.pipeline.join.worker import JoinerOptions

        return JoinerOptions(
            Path(self.state_dir),
            None if self.label_window is None else _window(self.label_window),
            None if self.default_label is None else _label(self.default_label),
            roles.given(),
            preprocess,
            tenant,
            None if self.priority is None else Priority.parse(self.priority),
        )

    def check_may_write_examples(self, stream: Stream) -> None:
        """The joiner writes to the examples topic, which may be another team's."""
        if stream.is_given("examples") and not self.write_examples:
            raise SettingsError(
                f"The joiner would write its examples to {stream.topic('examples')}. If that topic "
                "is yours to write to, add --write-examples. If not, leave out --examples-topic, "
                "and bring in what was learnt from it with streamnb export and --seed-model. To "
                "run a second model beside another name, use streamnb up --challenger NAME."
            )


def _window(text: str) -> float:
    seconds = seconds_in(text)
    if not seconds or seconds > _LONGEST_WINDOW_SECONDS:
        raise SettingsError(
            f"Cannot use --label-window {text!r}. Give a length above zero with a unit (s, m, h, d "
            "or w), as in --label-window 7d."
        )
    return seconds


def _label(text: str) -> "Label":
    """`0` and `false` are a number and a Boolean, as they would be in a record."""
    from streamnb.model.input.labels import canonical, checked_label

    value: object = text
    with suppress(msgspec.DecodeError, UnicodeError):
        parsed = msgspec.json.decode(text, type=bool | int | float | None)
        if parsed is None or canonical(parsed) == text:
            value = parsed
    try:
        return checked_label(value)
    except InputError as error:
        raise SettingsError(f"Cannot use --default-label {text[:40]!r}: {error}.") from None
