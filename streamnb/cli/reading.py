"""Reading a user's file in chunks of rows that know their line numbers."""

import glob
import logging
import marshal
import shlex
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from streamnb.cli.output.terminal import file_progress
from streamnb.errors import InputError
from streamnb.model.settings import Roles, Settings
from streamnb.records.files import FileOptions, read_rows

if TYPE_CHECKING:
    from streamnb.records.packing.roles import ReadyExamples

logger = logging.getLogger(__name__)

_Numbered: TypeAlias = tuple[int, dict[str, Any]]

CHUNK_BYTES = 8 * 2**20


class Chunk(NamedTuple):
    file: str
    lines: Sequence[int]
    rows: Sequence[dict[str, Any]]
    ready: "ReadyExamples | None" = None  # All the rows as examples, if they were made ahead.

    def raise_first(self, refusals: Mapping[int, object]) -> None:
        if refusals:
            place = min(refusals)
            raise InputError(f"{self.file}, line {self.lines[place]}: {refusals[place]}.")

    def warn_of_missing_id(self, field: str | None) -> None:
        """Ids are optional, but under a misspelt name the real ones are learnt as a feature."""
        if field and not any(field in row for row in self.rows):
            logger.warning("The first rows of %s have no id field %a.", self.file, field)

    def warn_of_missing(self, *fields: object) -> None:
        """A row needs neither a tenant nor a list of classes, so a misspelt name is no error."""
        for field in (each for each in fields if isinstance(each, str)):
            if not any(field in row or field.partition(".")[0] in row for row in self.rows):
                logger.warning("The first rows of %s have no field %a.", self.file, field)

    def warn_of_codes(self, settings: Settings, roles: Roles) -> None:
        """Each value is read alone, so among codes like 00501, 10115 is taken for a number."""
        digits = defaultdict(set)
        for row in self.rows if settings.folds else ():
            for name, value in row.items():
                if type(value) is str and len(value) > 1 and value.isdigit():
                    digits[name].add(value.startswith("0"))
        for name, kinds in digits.items():
            if len(kinds) > 1 and name not in roles.names and not settings.kind_of(name):
                logger.warning(
                    "%a has codes with a leading zero, but its other codes count as numbers, of "
                    "which near ones are alike. To keep them all apart, add --feature %s.",
                    *(name, shlex.quote(f"{glob.escape(name)}=category")),
                )

    def selected(self, expression: str | None) -> "Chunk":
        """The rows that an expression of --select makes of these."""
        from streamnb.records.selection import Selection

        return self if expression is None else self.mapped(Selection(expression).row_of)

    def mapped(self, step: Callable[[dict[str, Any]], dict[str, Any] | None]) -> "Chunk":
        """The rows that `step` makes of these. It gives None to leave one out."""
        from streamnb.records.tracker import attempt_each

        rows, reasons = attempt_each(step, self.rows)
        self.raise_first(reasons)
        lines = [line for line, row in zip(self.lines, rows, strict=True) if row is not None]
        return Chunk(self.file, lines, [row for row in rows if row is not None])


def read_chunks(
    path: str, options: FileOptions, size: int, activity: str | None
) -> Iterator[Chunk]:
    """Chunks of at most `size` rows, and fewer if they are large.

    With `activity`, a progress bar of that title shows.
    """
    name = "standard input" if path == "-" else path
    with file_progress(path if activity else "", activity or "") as progress:
        rows = read_rows(path, options, progress)
        groups = (
            _full_groups(rows, size) if Path(path).is_file() else _groups_as_rows_arrive(rows, size)
        )
        for group in groups:
            yield Chunk(name, [line for line, _ in group], [row for _, row in group])


def bytes_in(row: dict[str, Any]) -> int:
    """Roughly the row's size. marshal is quick, and takes any text and any integer."""
    return len(marshal.dumps(row, 2))  # Later versions spend time looking for shared objects.


class _Group:
    def __init__(self, most_rows: int) -> None:
        self.rows: list[_Numbered] = []
        self.is_full, self._most_rows, self._bytes = False, most_rows, 0

    def add(self, row: _Numbered) -> None:
        self.rows.append(row)
        self._bytes += bytes_in(row[1])
        self.is_full = len(self.rows) >= self._most_rows or self._bytes >= CHUNK_BYTES

    def take(self) -> list[_Numbered]:
        rows, self.rows, self._bytes, self.is_full = self.rows, [], 0, False
        return rows


def _full_groups(rows: Iterator[_Numbered], size: int) -> Iterator[list[_Numbered]]:
    group = _Group(size)
    for row in rows:
        group.add(row)
        if group.is_full:
            yield group.take()
    if group.rows:
        yield group.take()


def _groups_as_rows_arrive(rows: Iterator[_Numbered], size: int) -> Iterator[list[_Numbered]]:
    """On a pipe the next row may be hours away, so a group does not wait until it is full."""
    group, changed = _Group(size), threading.Condition()
    ending: list[Exception] = []

    def pump() -> None:
        try:
            for row in rows:
                with changed:
                    group.add(row)
                    changed.notify()
                    while group.is_full:
                        changed.wait()
            ending.append(StopIteration())
        except Exception as error:
            ending.append(error)
        with changed:
            changed.notify()

    threading.Thread(target=pump, daemon=True).start()
    while True:
        with changed:
            changed.wait_for(lambda: group.rows or ending)
            arrived = group.take()
            changed.notify()
        if not arrived:
            break
        yield arrived
    if not isinstance(ending[0], StopIteration):
        raise ending[0]
