"""The options of the commands that change a model. Those that say what to change must be typed."""

from typing import TYPE_CHECKING, Annotated, Any

import click

from streamnb.cli.options.declare import Argument, Option, OptionGroup
from streamnb.cli.options.model import pairs
from streamnb.cli.options.stream import moment
from streamnb.errors import SettingsError
from streamnb.model.settings import KINDS, MODES

if TYPE_CHECKING:
    from streamnb.model.changes.alter import Alteration
    from streamnb.pipeline.changes.edits import Forgetting
    from streamnb.pipeline.changes.undo import Filter


def _typed(help: str, *flags: str, **settings: Any) -> Option:
    return Option(help, *flags, typed_only=True, **settings)


OtherName = Annotated[str, Argument(metavar="OTHER")]


class ConsentOptions(OptionGroup, frozen=True):
    yes: Annotated[bool, _typed("Do not ask first.", "-y", "--yes")] = False
    dry_run: Annotated[bool, _typed("Only say what would be done.")] = False
    backup: Annotated[
        str | None,
        _typed(
            "Where to save the model that is replaced.  [default: a new file here]", metavar="FILE"
        ),
    ] = None


class FileOptions(OptionGroup, frozen=True):
    model_file: Annotated[str | None, Argument(metavar="[MODEL]", required=False)] = None
    output: Annotated[
        str | None, _typed("Where to write the changed MODEL.", "-o", "--output", metavar="MODEL")
    ] = None

    def are_given(self) -> bool:
        if (self.model_file is None) != (self.output is None):
            raise SettingsError(
                "To change a file, give both MODEL and -o MODEL, which may be the same. To change "
                "the live model, give neither."
            )
        return self.output is not None


class AlterOptions(OptionGroup, frozen=True):
    feature: Annotated[
        tuple[str, ...],
        _typed(
            f"The new kind of the fields that match: {', '.join(KINDS)}. May be repeated.",
            metavar="GLOB=KIND",
        ),
    ] = ()
    rename: Annotated[
        tuple[str, ...], _typed("Give a field another name. May be repeated.", metavar="OLD=NEW")
    ] = ()
    max_keys: Annotated[int | None, _typed("The most keys to keep.", type=int, metavar="N")] = None
    mode: Annotated[
        str | None, _typed("Take a robust model to weighted mode.", type=click.Choice(MODES))
    ] = None

    def alteration(self) -> "Alteration":
        from streamnb.model.changes.alter import Alteration

        features = pairs("--feature", self.feature, str.lower, "zip=category")
        renames = pairs("--rename", self.rename, str, "text=body")
        if not (features or renames or self.mode or self.max_keys is not None):
            raise SettingsError("Say what to alter: --feature, --rename, --max-keys or --mode.")
        return Alteration(features, renames, self.max_keys, self.mode)


class UndoOptions(OptionGroup, frozen=True):
    since: Annotated[
        str | None,
        _typed(
            "Examples written from then on: 2025-01-31T12:00Z, or 2h for two hours ago.",
            metavar="TIME",
        ),
    ] = None
    until: Annotated[str | None, _typed("Examples written before then.", metavar="TIME")] = None
    condition: Annotated[
        str | None,
        _typed(
            "Examples for which this JMESPath is true, as in \"by == 'rule'\".",
            "--where",
            metavar="EXPR",
        ),
    ] = None

    def filter(self) -> "Filter":
        from streamnb.pipeline.changes.undo import Filter

        since = None if self.since is None else moment("--since", self.since)
        until = None if self.until is None else moment("--until", self.until, may_be_ahead=True)
        if self.condition is not None and not self.condition.strip():
            raise SettingsError("--where is empty. Write it as in --where \"by == 'rule'\".")
        if since is None and until is None and self.condition is None:
            raise SettingsError("Say which examples to undo: --since, --until or --where.")
        if since is not None and until is not None and since >= until:
            raise SettingsError(f"--since {self.since} is not before --until {self.until}.")
        return Filter(since, until, self.condition)


class ForgetOptions(OptionGroup, frozen=True):
    classes: Annotated[
        tuple[str, ...], _typed("A class to remove. May be repeated.", "--class", metavar="LABEL")
    ] = ()
    fields: Annotated[
        tuple[str, ...], _typed("A field to remove. May be repeated.", "--field", metavar="NAME")
    ] = ()
    tenants: Annotated[
        tuple[str, ...], _typed("A tenant to remove. May be repeated.", "--tenant", metavar="VALUE")
    ] = ()

    def forgetting(self) -> "Forgetting":
        from streamnb.pipeline.changes.edits import Forgetting

        given = self.classes, self.fields, self.tenants
        if not any(given):
            raise SettingsError("Say what to forget: --class, --field or --tenant.")
        if "" in self.tenants:
            raise SettingsError("--tenant is empty. Rows with no tenant cannot be forgotten.")
        return Forgetting(*(list(dict.fromkeys(each)) for each in given))
