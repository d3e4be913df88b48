"""--preprocess, and with it --select as the commands that read a file take them."""

import atexit
import gc
import pkgutil
import runpy
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from streamnb.cli.options.declare import Option, OptionGroup
from streamnb.cli.options.stream import selections_by_role
from streamnb.errors import SettingsError

if TYPE_CHECKING:
    from streamnb.pipeline.intake import Preprocess

_HELP = "A function that changes each row, or gives None to skip it. MODULE may be FILE.py."
_METAVAR = "MODULE:FUNCTION"

PreprocessName = Annotated[str | None, Option(_HELP, metavar=_METAVAR)]
# For the joiner and the monitor. What a variable or the file names is meant for other services.
TypedPreprocessName = Annotated[
    str | None, Option(_HELP, "--preprocess", typed_only=True, metavar=_METAVAR)
]


class ReshapingOptions(OptionGroup, frozen=True):
    """They count only when typed: a setting describes the topics, and a file may be unlike them."""

    select: Annotated[
        tuple[str, ...],
        Option(
            "JMESPath that makes each row, or null to skip it, as for the services.",
            typed_only=True,
            metavar="[TOPIC=]EXPR",
        ),
    ] = ()
    preprocess: Annotated[str | None, Option(_HELP, typed_only=True, metavar=_METAVAR)] = None

    def steps(self, role: str) -> list["Preprocess"]:
        """What a service would do to each record of the topic with this role, in order."""
        from streamnb.records.selection import Selection

        steps: list[Preprocess] = []
        if expression := selections_by_role(self.select, [role]).get(role):
            steps.append(Selection(expression).row_of)
        if function := load_preprocess(self.preprocess):
            from streamnb.pipeline.intake import apply_preprocess

            steps.append(partial(apply_preprocess, function))
        return steps

    def arguments(self) -> list[str]:
        given = [f"--select={expression}" for expression in self.select]
        return [*given, f"--preprocess={self.preprocess}"] if self.preprocess else given


def load_preprocess(name: str | None) -> "Preprocess | None":
    if not name:
        return None
    place, _, function = name.rpartition(":")
    if not (place and function):
        raise SettingsError(
            f"Cannot read --preprocess {name!r}. Write it as in --preprocess features:preprocess."
        )
    atexit.unregister(gc.freeze)  # The user's code may leave a file for Python to close.
    is_file = place.endswith(".py")
    # The folder comes last, so that a user's file cannot hide a module that streamnb needs.
    sys.path.append(str(Path(place).resolve().parent if is_file else Path.cwd()))
    try:
        names = runpy.run_path(place) if is_file else vars(pkgutil.resolve_name(f"{place}:"))
    except Exception as error:
        raise SettingsError(
            f"Cannot load {place} for --preprocess: {type(error).__name__}: {error}. It must be a "
            "file, or a module that is installed or in the current folder, and run without error."
        ) from None
    preprocess: Preprocess | None = names.get(function)
    if not callable(preprocess):
        raise SettingsError(f"{place} has no function {function}. Check --preprocess.")
    return preprocess
