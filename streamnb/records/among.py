"""The field in which an event lists the classes that it allows."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from streamnb.errors import InputError
from streamnb.model.input.among import Allowed, allowed_by
from streamnb.records.decoding import Row


def pop_field(row: Row, field: str) -> Any:
    """Take the field out of the row, and return its value. A dotted name reaches into objects.

    Those objects are copied, as a copy of the row may share them.
    """
    if field in row:
        return row.pop(field)
    outer, _, rest = field.partition(".")
    if not (rest and isinstance(row.get(outer), dict)):
        return None
    row[outer] = dict(row[outer])
    return pop_field(row[outer], rest)


def without_field(rows: Sequence[Row], field: str) -> list[Row]:
    copies = list(map(dict, rows))
    for row in copies:
        pop_field(row, field)
    return copies


def pop_allowed(field: str, row: Row) -> Allowed:
    try:
        return allowed_by(pop_field(row, field))
    except InputError as error:
        raise InputError(
            f'in "{field}", {error}', kind=error.kind, advice="Check --classes-field."
        ) from None


def pop_allowed_if_readable(field: str, row: Row) -> Allowed:
    """An example's list is only used to test the model, so it is no cause to refuse one."""
    with suppress(InputError):
        return allowed_by(pop_field(row, field))
    return None
