"""What a caller can tell the readers about a file."""

from collections.abc import Callable, Mapping

import msgspec


def _infer(name: str) -> None:
    return None


class FileOptions(msgspec.Struct, frozen=True):
    """How to read a file.

    Attributes:
        encoding: The name of a Python codec.
        columns: The column names of a CSV file that has no header.
        required: Each column that must exist, with the option that names it:
            ``{"label": "--label"}``. In JSON, the first row must have them.
        known: Other names that the caller expects. With the required ones they locate a CSV
            header below a title, and give their spelling to names that differ only in case.
        text_columns: Given a CSV column's name, True to keep its cells as text, False if it
            holds numbers, or None to infer its type.
        id_column: The CSV column that names rows, whose cells may be numbers and text alike.
        time_column: The CSV column of times, whose dates are rewritten as ISO 8601.
    """

    encoding: str = "utf-8-sig"
    columns: tuple[str, ...] = ()
    required: Mapping[str, str] = {}
    known: tuple[str, ...] = ()
    text_columns: Callable[[str], bool | None] = _infer
    id_column: str | None = None
    time_column: str | None = None
