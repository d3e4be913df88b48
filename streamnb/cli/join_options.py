"""The options of late labels."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from streamnb.cli.options import Params, given_roles, option, row
from streamnb.errors import InputError, SettingsError
from streamnb.model.times import seconds_in

if TYPE_CHECKING:
    from streamnb.model.labels import Label
    from streamnb.pipeline.join.options import JoinerOptions

await_option = option("--await-labels", "Keep scored events for the joiner.", is_flag=True)
state_option = option(
    "--state-dir",
    "Where the joiner keeps pending events. It can be rebuilt from the log.",
    default="streamnb.state",
    show_default=True,
    metavar="FOLDER",
)
join_options = row(
    option(
        "--label-window",
        "How long an event waits for labels.  [default: as last given, or 7d]",
        metavar="TIME",
    ),
    option("--default-label", "The label of an event that gets none in time.", metavar="LABEL"),
    state_option,
)


def joiner_options_from(params: Params, preprocess: Any = None) -> "JoinerOptions":
    from streamnb.pipeline.join.options import JoinerOptions

    window, default = params["label_window"], params["default_label"]
    return JoinerOptions(
        Path(params["state_dir"]),
        None if window is None else _window(window),
        None if default is None else _label(default),
        given_roles(params),
        preprocess,
    )


def _window(text: str) -> float:
    seconds = seconds_in(text)
    if not seconds or seconds > 1e12:
        raise SettingsError(
            f"Cannot use --label-window {text!r}. Give a length above zero with a unit (s, m, h, d "
            "or w), as in --label-window 7d."
        )
    return seconds


def _label(text: str) -> "Label":
    """`0` and `false` are a number and a Boolean, as they would be in a record."""
    from streamnb.model.labels import canonical, checked_label

    value: object = text
    with suppress(msgspec.DecodeError, UnicodeError):
        parsed = msgspec.json.decode(text, type=bool | int | float | None)
        if parsed is None or canonical(parsed) == text:
            value = parsed
    try:
        return checked_label(value)
    except InputError as error:
        raise SettingsError(f"Cannot use --default-label {text[:40]!r}: {error}.") from None
