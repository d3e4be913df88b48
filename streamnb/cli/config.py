"""streamnb.toml, which gives options their defaults."""

import difflib
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from streamnb.errors import SettingsError

FILE = Path("streamnb.toml")


def defaults_for(command: click.Command, all_commands: Iterable[click.Command]) -> dict[str, Any]:
    """The file's values for this command's options. A key must be an option of some command."""
    try:
        with FILE.open("rb") as file:
            entries = tomllib.load(file)
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise SettingsError(f"{FILE} is not valid TOML: {error}.") from None
    known = {name for other in all_commands for name in _options(other)}
    own, defaults = _options(command), {}
    for key, value in entries.items():
        name = key.replace("-", "_").lower()
        if name not in known:
            guesses = difflib.get_close_matches(name, known, n=1)
            hint = f" Did you mean {guesses[0].replace('_', '-')}?" if guesses else ""
            raise SettingsError(f"{FILE} sets {key!r}, which is not an option.{hint}")
        if name in own:
            defaults[name] = _as_option_value(key, value, own[name])
    return defaults


def _options(command: click.Command) -> dict[str, click.Option]:
    options = [param for param in command.params if isinstance(param, click.Option)]
    return {option.name: option for option in options if option.name and option.envvar}


def _as_option_value(key: str, value: Any, option: click.Option) -> Any:
    if option.multiple and isinstance(value, dict):
        return _dotted(value)
    if option.multiple:
        return [str(item) for item in (value if isinstance(value, list) else [value])]
    if isinstance(value, list) and option.name == "columns":
        return ",".join(map(str, value))
    if isinstance(value, dict | list):
        raise SettingsError(f"{FILE} gives {key} several values, but it takes one.")
    return str(value)


def _dotted(table: dict[str, Any]) -> list[str]:
    """TOML reads `user.zip = "category"` as a nested table."""
    return [
        text
        for name, value in table.items()
        for text in (
            [f"{name}.{inner}" for inner in _dotted(value)]
            if isinstance(value, dict)
            else [f"{name}={value}"]
        )
    ]
