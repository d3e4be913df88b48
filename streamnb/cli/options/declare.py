"""Commands whose options are declared by their type annotations.

Each parameter of a command is one `Option`, one `Argument`, or a group of options:

    class PageOptions(OptionGroup, frozen=True):
        page_size: Annotated[int, Option("Rows on a page.", metavar="N", type=int)] = 20

    @command
    def show(file: Annotated[str, Argument()], page: PageOptions) -> None: ...

That one field gives every command that takes the group `--page-size`, `STREAMNB_PAGE_SIZE` and
`page-size` in streamnb.toml, and `up` passes it on to its children. `--help` lists options in the
order in which they are declared.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints

import click
from click.core import ParameterSource
from msgspec import Struct
from msgspec.structs import asdict

VARIABLE_PREFIX = "STREAMNB_"


class OptionGroup(Struct, frozen=True):
    """Options that commands take together. A field may be another group."""


class Option:
    """An option, named after its field unless `flags` are given. `settings` are click's.

    A `bool` is a flag, and a tuple may be repeated. With `typed_only`, the option does not come
    from a variable or from streamnb.toml.
    """

    def __init__(self, help: str, *flags: str, typed_only: bool = False, **settings: Any) -> None:
        self._help, self._flags, self._settings = help, flags, settings
        self._typed_only = typed_only

    def for_click(self, field: "_Field") -> click.Parameter:
        flags = self._flags or ("--" + field.name.replace("_", "-"),)
        implied: dict[str, Any] = {"help": self._help}
        if not self._typed_only:
            implied["envvar"] = variable_for(flags[0].split("/")[0].removeprefix("--"))
        if field.type is bool:
            implied["is_flag"] = True
        elif get_origin(field.type) is tuple:
            implied["multiple"] = True
        elif field.default not in (None, inspect.Parameter.empty):
            implied["default"] = field.default
        return click.Option([*flags, field.name], **implied | self._settings)


class Argument:
    """A positional argument. `settings` are click's."""

    def __init__(self, **settings: Any) -> None:
        self._settings = settings

    def for_click(self, field: "_Field") -> click.Parameter:
        return click.Argument([field.name], **self._settings)


class Only:
    """Marks a group of which a command takes only these fields. The others keep their defaults."""

    def __init__(self, *names: str) -> None:
        self.names = names


class _Field(NamedTuple):
    name: str
    type: Any
    marker: Option | Argument | Only | None
    default: Any


def command(function: Callable[..., Any]) -> click.Command:
    return click.Command(
        function.__name__,
        callback=lambda **values: _call(function, None, values),
        params=list(_click_parameters(function, None)),
        help=function.__doc__,
    )


def command_line(target: click.Command, options: OptionGroup) -> list[str]:
    """The arguments that run `target` with those of the options that it takes."""
    values, arguments = dict(_flattened(options)), [str(target.name)]
    for option in target.params:
        value = values.get(option.name or "")
        if isinstance(value, bool):
            arguments += option.opts[:1] if value else option.secondary_opts[:1]
        elif value is not None:
            repeats = value if option.multiple else [value]
            arguments += [f"{option.opts[0]}={each}" for each in repeats]
    return arguments


def variable_for(option_name: str) -> str:
    return VARIABLE_PREFIX + option_name.replace("-", "_").upper()


def was_typed(name: str) -> bool:
    """Whether the running command got this option on its command line."""
    return click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE


def was_given(name: str) -> bool:
    """Whether the running command got this option at all: typed, or by a variable or the file."""
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def _fields(target: Callable[..., Any], only: Only | None) -> Iterable[_Field]:
    every = _every_field(target)
    return [every[name] for name in only.names] if only else every.values()


@cache
def _every_field(target: Callable[..., Any]) -> dict[str, _Field]:
    """The parameters of a command's function, or the fields of a group."""
    hints, fields = get_type_hints(target, include_extras=True), {}
    for name, parameter in inspect.signature(target).parameters.items():
        hint = hints[name]
        type_, marker = get_args(hint) if get_origin(hint) is Annotated else (hint, None)
        fields[name] = _Field(name, type_, marker, parameter.default)
    return fields


def _click_parameters(target: Callable[..., Any], only: Only | None) -> Iterator[click.Parameter]:
    for field in _fields(target, only):
        if isinstance(field.marker, Option | Argument):
            yield field.marker.for_click(field)
        else:
            yield from _click_parameters(field.type, field.marker)


def _call(target: Callable[..., Any], only: Only | None, values: Mapping[str, Any]) -> Any:
    """Call a command's function, or build a group, from the values that click has parsed."""
    arguments = {
        field.name: values[field.name]
        if isinstance(field.marker, Option | Argument)
        else _call(field.type, field.marker, values)
        for field in _fields(target, only)
    }
    return target(**arguments)


def _flattened(group: OptionGroup) -> Iterator[tuple[str, Any]]:
    for name, value in asdict(group).items():
        if isinstance(value, OptionGroup):
            yield from _flattened(value)
        else:
            yield name, value
