"""Decide from a sample of its cells what a column holds."""

import enum
import re
from collections import Counter
from collections.abc import Iterable

from streamnb.records.files.table.cells import BOOLEANS, is_code, is_missing, looks_numeric

_LETTER = re.compile(r"[^\W\d]")
_DIGIT = re.compile(r"\d")


class ColumnType(enum.Enum):
    TEXT = "text"
    NUMBER = "numbers"
    BOOLEAN = "true and false"
    UNKNOWN = "no values"


def infer_type(cells: Iterable[str]) -> ColumnType:
    """The type of a column with these trimmed cells.

    Mostly numbers is enough for NUMBER. The other cells then stop the reader, which is better
    than one typing error turning a measurement into thousands of categories.
    """
    values = Counter(cell for cell in cells if not is_missing(cell))
    if not values:
        return ColumnType.UNKNOWN
    if all(value.lower() in BOOLEANS for value in values):
        return ColumnType.BOOLEAN
    others = [value for value in values if not looks_numeric(value)]
    if 2 * sum(values[value] for value in others) >= values.total() or any(map(is_code, values)):
        return ColumnType.TEXT
    # Ticket or part numbers, of which many carry letters: too many to be typing errors.
    lettered = sum(
        values[value] for value in others if _LETTER.search(value) and _DIGIT.search(value)
    )
    return ColumnType.TEXT if lettered > max(1, values.total() / 10) else ColumnType.NUMBER
