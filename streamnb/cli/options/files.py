"""The arguments and options of commands that read a user's file."""

import logging
from collections.abc import Mapping
from functools import cache
from itertools import chain
from typing import Annotated

from streamnb.cli.options.declare import Argument, Option, OptionGroup
from streamnb.errors import SettingsError
from streamnb.model.settings import Kind, Roles, Settings
from streamnb.records.files import FileOptions
from streamnb.records.files.options import NO_QUOTE

logger = logging.getLogger(__name__)

InputFile = Annotated[str, Argument()]
ModelFile = Annotated[str, Argument(metavar="MODEL")]
AsJson = Annotated[bool, Option("Print one JSON object.", "--json", typed_only=True)]
SkipUnlabelled = Annotated[bool, Option("Leave out the rows that have no label, and count them.")]

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


class ReadingOptions(OptionGroup, frozen=True):
    encoding: Annotated[str, Option("The file's text encoding.  [default: UTF-8]")] = "utf-8-sig"
    columns: Annotated[
        str | None, Option("The columns of a CSV file that has no header.", metavar="A,B")
    ] = None
    separator: Annotated[
        str | None,
        Option("What separates CSV cells.  [default: found]", metavar="CHAR|tab|space"),
    ] = None
    quote: Annotated[
        str | None, Option('What encloses CSV cells.  [default: "]', metavar="CHAR|none")
    ] = None

    def file_options(
        self,
        settings: Settings,
        roles: Roles,
        *,
        needs_label: bool,
        learnt_as_text: Mapping[str, bool | None] | None = None,
    ) -> FileOptions:
        """`learnt_as_text` gives each column the type that it had in a model's training data."""
        learnt = learnt_as_text or {}

        def is_text(column: str) -> bool | None:
            kind = settings.kind_of(column)
            if column == roles.classes_field:
                return True
            if column in roles.names and settings.features.get(column, "ignore") == "ignore":
                # Glob patterns and `ignore` apply to features, not to a column with a role.
                return False if column == roles.weight else None
            if kind is Kind.UNDECLARED or kind is Kind.COUNTS:
                return learnt.get(column)
            return kind is not Kind.NUMBER

        def is_strict(column: str) -> bool:
            """The model would refuse text there. In a column that it only learnt, it would not."""
            is_declared = settings.kind_of(column) is Kind.NUMBER and is_text(column) is False
            return is_declared or column == roles.weight

        separator = _character("--separator", self.separator, _SEPARATORS)
        quote = _character("--quote", self.quote, {"none": NO_QUOTE})
        if ('"' if quote is None else quote) in (separator, " ", "\t"):
            raise SettingsError("The quote cannot be the separator or white space. Check --quote.")
        required = {roles.label: "--label"} if needs_label else {}
        if needs_label and roles.weight:
            required[roles.weight] = "--weight"
        if needs_label and roles.time:
            required[roles.time] = "--time"
        columns = tuple(name.strip() for name in self.columns.split(",")) if self.columns else ()
        known = (*roles.names, *settings.features, *chain(*settings.crosses), *learnt)
        known += (settings.tenant,) if settings.tenant else ()
        times = roles.time if needs_label and settings.uses_event_time else None
        return FileOptions(
            self.encoding,
            columns,
            required,
            known,
            is_text,
            roles.id,
            times,
            strict_columns=is_strict,
            separator=separator,
            quote=quote,
            label_column=roles.label,
            warn=cache(logger.warning),  # `send` reads a file twice, and should warn once.
        )


def _character(flag: str, text: str | None, by_name: Mapping[str, str]) -> str | None:
    """An empty text gives the default, so that a command can undo a line of streamnb.toml."""
    if not text:
        return None
    if text.lower() in by_name:
        return by_name[text.lower()]
    if len(text) > 1 or text in "\r\n":
        names = " or ".join(filter(str.isalpha, by_name))
        raise SettingsError(f"Cannot use {flag} {text[:40]!r}. Give one character, or {names}.")
    return text
