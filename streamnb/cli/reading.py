"""A user's file in chunks, read as the options and the model's settings say."""

import logging
import queue
import threading
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from streamnb.cli.options import Params
from streamnb.cli.terminal import file_progress
from streamnb.errors import InputError
from streamnb.model.settings import Kind, Roles, Settings
from streamnb.records.files import FileOptions, read_rows

logger = logging.getLogger(__name__)

_Numbered: TypeAlias = tuple[int, dict[str, Any]]


class Chunk(NamedTuple):
    file: str
    lines: list[int]
    rows: list[dict[str, Any]]

    def raise_first(self, refusals: Mapping[int, str]) -> None:
        if refusals:
            place = min(refusals)
            raise InputError(f"{self.file}, line {self.lines[place]}: {refusals[place]}.")

    def warn_of_missing_id(self, field: str | None) -> None:
        """Ids are optional, but under a misspelt name the real ones are learnt as a feature."""
        if field and not any(field in row for row in self.rows):
            logger.warning("The first rows of %s have no id field %a.", self.file, field)


def file_options_for(
    params: Params,
    settings: Settings,
    roles: Roles,
    *,
    needs_label: bool,
    learnt_as_text: Mapping[str, bool | None] | None = None,
) -> FileOptions:
    """`learnt_as_text` has a model's fields, so that a file is typed as its training data was."""
    learnt = learnt_as_text or {}

    def is_text(column: str) -> bool | None:
        kind = settings.kind_of(column)
        if column in roles.names and settings.features.get(column, "ignore") == "ignore":
            # A pattern, or to be ignored, is about features only.
            return False if column == roles.weight else None
        if kind is Kind.UNDECLARED or kind is Kind.COUNTS:
            return learnt.get(column)
        return kind is not Kind.NUMBER

    required = {roles.label: "--label"} if needs_label else {}
    if needs_label and roles.weight:
        required[roles.weight] = "--weight"
    if needs_label and roles.time:
        required[roles.time] = "--time"
    columns = (
        tuple(name.strip() for name in params["columns"].split(",")) if params["columns"] else ()
    )
    known = (*roles.names, *settings.features, *chain(*settings.crosses), *learnt)
    times = roles.time if needs_label and settings.uses_event_time else None
    return FileOptions(params["encoding"], columns, required, known, is_text, roles.id, times)


def read_chunks(path: str, options: FileOptions, size: int, doing: str | None) -> Iterator[Chunk]:
    """Chunks of at most `size` rows, with a progress bar that says what it is `doing`."""
    name = "standard input" if path == "-" else path
    with file_progress(path if doing else "", doing or "") as progress:
        rows = read_rows(path, options, progress)
        groups = _full_groups(rows, size) if Path(path).is_file() else _as_they_come(rows, size)
        for group in groups:
            yield Chunk(name, [line for line, _ in group], [row for _, row in group])


def _full_groups(rows: Iterator[_Numbered], size: int) -> Iterator[list[_Numbered]]:
    return iter(lambda: list(islice(rows, size)), [])


def _as_they_come(rows: Iterator[_Numbered], size: int) -> Iterator[list[_Numbered]]:
    """On a pipe, a row must not wait for others that may be hours away."""
    arrived: queue.Queue[_Numbered | Exception] = queue.Queue(size)

    def pump() -> None:
        try:
            for row in rows:
                arrived.put(row)
            arrived.put(StopIteration())
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=pump, daemon=True).start()
    group: list[_Numbered] = []
    while not isinstance(item := arrived.get(), Exception):
        group.append(item)
        if len(group) == size or arrived.empty():
            yield group
            group = []
    if group:
        yield group
    if not isinstance(item, StopIteration):
        raise item
