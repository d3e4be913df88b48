"""One column's cells as the values that JSON would hold."""

import enum
import glob
import re
import shlex
from collections.abc import Callable

import msgspec

from streamnb.model.input.limits import MAX_CLASSES
from streamnb.model.input.numbers import MAX_EXACT_INTEGER
from streamnb.records.files.csv.cells import (
    BOOLEANS,
    ColumnType,
    infer_type,
    is_code,
    is_infinite,
    is_missing,
)
from streamnb.records.files.csv.numbers import (
    COMMA,
    POINT,
    parse_number,
    possible_marks,
    read_number,
)
from streamnb.records.files.errors import SKIP_REMEDY, CellError, quoted
from streamnb.records.files.options import FileOptions

Value = str | int | float | bool
Converter = Callable[[str], Value]

# A converter returns this for a missing value. It is empty so that `str.strip` can convert text.
ABSENT = ""

_PLAIN_ID = re.compile(r"(0|-?[1-9][0-9]*)(\.0)?")
_CODE_LABEL = re.compile(r"[+-]?[0-9]+(\.[0-9]*[1-9]0+|[eE][0-9]+)")
_decode_json_number: Callable[[str], int | float] = msgspec.json.Decoder(int | float).decode


class Plain(enum.IntEnum):
    """Which cells a converter gives back as they are, with no effect on those that follow."""

    NOTHING = 0
    TEXT = 1  # All of them, trimmed.
    INTEGERS = 2  # Those that are integers in JSON, within ±MAX_EXACT_INTEGER.
    NUMBERS = 3  # The same, and the other numbers of JSON in that range.


def rule_of(converter: Converter) -> tuple[Plain, object]:
    """What is plain to the converter, and its state. While that holds, so does each answer."""
    if isinstance(column := getattr(converter, "__self__", None), Column):
        return column.rule()
    if converter is convert_id:
        return Plain.INTEGERS, None
    return Plain.TEXT if converter is str.strip else Plain.NOTHING, None


def convert_id(cell: str) -> Value:
    """Ids are compared as text, so a column may mix them. Only plain integers are parsed."""
    text = cell.strip()
    if _PLAIN_ID.fullmatch(text) and not is_code(text.removesuffix(".0")):
        return _decode_json_number(text)
    return ABSENT if is_missing(text) else text


def convert_flag(cell: str) -> Value:
    """Spreadsheets and pandas write TRUE and True for the category that JSON calls true."""
    text = cell.strip()
    return BOOLEANS.get(text.lower(), text)


class Column:
    """A cell that does not fit the column's type stays text, as it would in JSON."""

    def __init__(
        self, name: str, kind: ColumnType, mark: str | None, separator: str, options: FileOptions
    ) -> None:
        self._name, self._type, self._mark = name, kind, mark
        self._separator, self._options = separator, options
        self._is_inferred = options.text_columns(name) is None
        self._left_out_marks = self._assumed_point = self._has_warned = False

    def converter(self) -> Converter:
        if self._type is ColumnType.TEXT:
            return str.strip
        return self._convert_quickly if self._type is ColumnType.NUMBER else self._convert

    def rule(self) -> tuple[Plain, object]:
        numbers = Plain.NUMBERS if self._mark == POINT else Plain.INTEGERS
        plain = {ColumnType.TEXT: Plain.TEXT, ColumnType.NUMBER: numbers}
        return plain.get(self._type, Plain.NOTHING), (self._type, self._mark)

    def _convert_quickly(self, cell: str) -> Value:
        """Most numbers are spelt as in JSON, which msgspec checks and parses in one call."""
        if not cell:
            return ABSENT
        try:
            value = _decode_json_number(cell)
        except msgspec.DecodeError:
            return self._convert(cell)
        is_certain = self._mark == POINT or type(value) is int
        return value if is_certain and abs(value) <= MAX_EXACT_INTEGER else self._convert(cell)

    def _convert(self, cell: str) -> Value:
        text = cell.strip()
        if not text or self._type is ColumnType.TEXT:
            return text
        if is_missing(text):
            return self._missing(text)
        if self._type is ColumnType.UNKNOWN:
            self._settle_type(text)
            return self._convert(text)
        value: Value | None
        if self._type is ColumnType.BOOLEAN:
            value = BOOLEANS.get(text.lower())
        else:
            value = None if self._is_inferred and is_code(text) else self._number(text)
        return self._misfit(text) if value is None else value

    def _missing(self, text: str) -> Value:
        self._left_out_marks = True
        return ABSENT

    def _number(self, text: str) -> Value | None:
        if self._mark is None:
            marks = possible_marks(text)
            if len(marks) == 1 and (marks == [POINT] or not self._assumed_point):
                self._mark = marks[0]
        number = read_number(text, self._mark)
        # In a column of numbers, spaces group thousands. So do commas in a comma-separated file.
        may_group = POINT not in text and (self._separator == COMMA or COMMA not in text)
        if number is None and self._mark is None and may_group:
            number = read_number(text, POINT)
        self._assumed_point |= number is not None and (POINT in text or COMMA in text)
        return ABSENT if number is None and is_infinite(text) else number

    def _settle_type(self, first_value: str) -> None:
        self._type = infer_type([first_value])
        if self._type is ColumnType.TEXT and self._left_out_marks:
            self._options.warn(
                f"Column {quoted(self._name)} has the text {quoted(first_value)}, but its earlier "
                f"cells were read as missing numbers. {self._as_text_remedy()}"
            )

    def _misfit(self, text: str) -> Value:
        is_strict = self._options.strict_columns(self._name)
        if self._has_warned and not is_strict:
            return text
        problem = f"{quoted(self._name)} holds {self._type.value}, but has {quoted(text)}"
        remedy = "Correct the cell, or leave it empty."
        if self._type is ColumnType.NUMBER and is_code(text):
            remedy = "As a number, this code would lose digits."
        elif self._type is ColumnType.NUMBER and possible_marks(text):
            problem += ", and the other cells do not show what its comma or point means"
            example = "-1234,5" if self._mark == COMMA else "-1234.5"
            remedy = f"Write numbers like {example}, with no thousands separator."
        if is_strict:
            raise CellError(f"column {problem}. {remedy}")
        self._has_warned = True
        self._options.warn(
            f"Column {problem}. Such cells are kept as text, and so count as categories. {remedy} "
            + self._as_text_remedy()
        )
        return text

    def _as_text_remedy(self) -> str:
        declaration = shlex.quote(f"{glob.escape(self._name)}=category")
        return f"To read the whole column as categories, add --feature {declaration}."


class LabelColumn(Column):
    """A label names a class, so 1.10 is not 1.1. But 1.0 is 1, as it is in JSON."""

    def __init__(
        self,
        name: str,
        kind: ColumnType,
        mark: str | None,
        separator: str,
        options: FileOptions,
        sample: list[str],
    ) -> None:
        super().__init__(name, kind, None if separator == COMMA else mark, separator, options)
        # If all have as many decimals, as 0.50 and 1.00 do, the zeros are only a format.
        decimals = {_decimals(self._pointed(cell)) for cell in sample if not is_missing(cell)}
        self._padding = decimals.pop() if len(decimals) == 1 else 0
        self._spellings: dict[float, str] = {}

    def converter(self) -> Converter:
        return str.strip if self._type is ColumnType.TEXT else self._convert

    def rule(self) -> tuple[Plain, object]:
        plain, state = super().rule()
        return plain if plain is Plain.TEXT else Plain.NOTHING, state

    def _missing(self, text: str) -> Value:
        if self._options.needs_labels:
            raise CellError(
                f"there is no label: column {quoted(self._name)} has {quoted(text)}, which marks a "
                f"missing value. {SKIP_REMEDY} {self._as_text_remedy()}"
            )
        return super()._missing(text)

    def _number(self, text: str) -> Value | None:
        pointed = self._pointed(text)
        number = parse_number(pointed)
        if number is None or isinstance(number, int):
            return number
        is_padded = _decimals(pointed) == self._padding > 0
        if _CODE_LABEL.fullmatch(pointed) and not is_padded:
            return None
        if not self._padding:
            return number
        twin = self._spellings.get(number, text)
        if len(self._spellings) < MAX_CLASSES:
            self._spellings[number] = text
        if twin != text and not number.is_integer():
            raise CellError(
                f"the labels {quoted(twin)} and {quoted(text)} would be one class. Write them "
                f"alike if they are. {self._as_text_remedy()}"
            )
        return number

    def _misfit(self, text: str) -> Value:
        return text

    def _pointed(self, text: str) -> str:
        return text.replace(COMMA, POINT) if self._mark == COMMA else text


def _decimals(text: str) -> int:
    return len(text.partition(POINT)[2])
