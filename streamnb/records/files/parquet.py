"""Parquet, a few rows at a time, with each value as JSON would have it."""

import base64
import io
import math
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import UUID

import msgspec
import pyarrow as pa

from streamnb.errors import InputError
from streamnb.records.files.compression import seekable
from streamnb.records.files.csv.header import respell
from streamnb.records.files.errors import LineError, check_required, quoted
from streamnb.records.files.options import FileOptions
from streamnb.records.files.parquet_batches import open_parquet, read_batches
from streamnb.records.json_text import parse_json

if TYPE_CHECKING:
    from streamnb.model.input.encoded_rows import EncodedRows


class _Conversion(NamedTuple):
    """The type to cast a column to, and what turns each of its values into JSON data."""

    type: Any
    convert: Callable[[Any], Any] | None = None

    def value(self, value: Any) -> Any:
        return value if value is None or self.convert is None else self.convert(value)


def read_parquet(
    stream: io.BufferedReader, options: FileOptions, packs: bool = False
) -> Iterator[tuple[int, Any]]:
    """Yield each row with its number. Nulls are left out, like empty cells.

    With `packs`, a batch of rows may come as one `EncodedRows`.
    """
    with seekable(stream) as file:
        try:
            yield from _rows(file, options, packs)
        except InputError:
            raise
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(
                f"it cannot be read as Parquet ({quoted(str(error))}). If it is cut off or "
                "damaged, copy or download it again."
            ) from None


def _rows(file: Any, options: FileOptions, packs: bool) -> Iterator[tuple[int, Any]]:
    table = open_parquet(file)
    names = respell(table.schema_arrow.names, options)
    check_required(None, names, options.required, "column")
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {quoted(name)}. Give each its own name.")
    if not table.metadata.num_rows:
        raise InputError("it has no rows. Check the export or command that made it.")
    conversions = [_conversion(field.type) for field in table.schema_arrow]
    number = 1
    for batch in read_batches(file, table):
        parts = list(zip(names, batch.columns, conversions, strict=True))
        if packs and (rows := _packed(number, parts, len(batch))):
            yield number, rows
            number += len(rows)
            continue
        for values in zip(*(_values(number, *part) for part in parts), strict=True):
            yield number, {n: v for n, v in zip(names, values, strict=True) if v is not None}
            number += 1


def _packed(
    first_row: int, parts: list[tuple[str, Any, _Conversion]], rows: int
) -> "EncodedRows | None":
    """The batch by columns, or None if it has to go by rows."""
    from streamnb.model.input.columns import are_plain, encoded_rows, from_arrow, from_values

    names, columns = [name for name, _, _ in parts], []
    if not rows or not are_plain(names):
        return None
    for name, array, conversion in parts:
        is_as_stored = conversion.convert is None or conversion.type == pa.float64()
        column = from_arrow(array) if is_as_stored else None
        column = column or from_values(_values(first_row, name, array, conversion))
        if column is None:
            return None
        columns.append(column)
    return encoded_rows(names, columns, rows)


def _values(first_row: int, name: str, column: Any, conversion: _Conversion) -> list[Any]:
    try:
        # An unsafe cast drops nanoseconds, which Python's times cannot hold.
        cast = (
            column if column.type == conversion.type else column.cast(conversion.type, safe=False)
        )
        values: list[Any] = cast.to_pylist()
        return list(map(conversion.value, values)) if conversion.convert else values
    except (ValueError, OverflowError, RecursionError) as error:
        # Convert each value alone, to find the row at fault.
        for index in range(len(column)) if len(column) > 1 else ():
            _values(first_row + index, name, column.slice(index, 1), conversion)
        raise LineError(
            first_row,
            f"column {quoted(name)} has a value that cannot be used ({error}). "
            "Correct it, or make it null.",
        ) from None


def _conversion(kind: Any) -> _Conversion:
    types = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        stored = _conversion(kind.storage_type)
        return _Conversion(stored.type, _EXTENSIONS.get(kind.extension_name, stored.convert))
    if types.is_dictionary(kind):
        return _conversion(kind.value_type)
    if types.is_nested(kind):
        return _nested_conversion(kind)
    if types.is_float32(kind):
        # Convert through text. Otherwise 0.1 would come out as 0.10000000149.
        return _Conversion(pa.string(), _finite)
    if types.is_floating(kind):
        return _Conversion(pa.float64(), _finite)
    if types.is_decimal(kind):
        return _Conversion(kind, _number)
    if types.is_timestamp(kind):
        return _Conversion(pa.timestamp(_unit(kind)), _utc if kind.tz else _iso)
    if types.is_time(kind):
        return _Conversion(pa.time64("us"), _iso)
    if types.is_date(kind):
        return _Conversion(kind, _iso)
    if types.is_duration(kind):
        return _Conversion(pa.duration(_unit(kind)), timedelta.total_seconds)
    return _Conversion(kind, _text if "binary" in str(kind) else None)


def _nested_conversion(kind: Any) -> _Conversion:
    if pa.types.is_struct(kind):
        fields = {field.name: _conversion(field.type) for field in kind}
        return _Conversion(
            pa.struct([(name, field.type) for name, field in fields.items()]),
            lambda value: {name: field.value(value[name]) for name, field in fields.items()},
        )
    if pa.types.is_map(kind):
        key, item = _conversion(kind.key_type), _conversion(kind.item_type)
        return _Conversion(
            pa.map_(key.type, item.type),
            lambda pairs: {_name(key.value(k)): item.value(v) for k, v in pairs},
        )
    element = _conversion(kind.value_type)
    if element.convert is None:
        return _Conversion(kind)
    return _Conversion(pa.large_list(element.type), lambda values: list(map(element.value, values)))


def _unit(kind: Any) -> str:
    return "us" if kind.unit == "ns" else str(kind.unit)


def _finite(value: float | str) -> float | None:
    number = float(value)
    return number if math.isfinite(number) else None


def _number(value: Decimal) -> int | float:
    """Databases export integer keys as decimals, and a float would lose their last digits."""
    return int(value) if value == value.to_integral_value() else float(value)


def _iso(value: date | time) -> str:
    return value.isoformat()


def _utc(value: date) -> str:
    return f"{value.isoformat()}Z"


def _text(value: bytes) -> str:
    """Some writers store text without saying that it is text."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return base64.b64encode(value).decode()


def _name(key: Any) -> str:
    return key if isinstance(key, str) else msgspec.json.encode(key).decode()


_EXTENSIONS: dict[str, Callable[[Any], Any]] = {
    "arrow.uuid": lambda value: str(UUID(bytes=value)),
    "arrow.json": parse_json,
    "arrow.bool8": bool,
}
