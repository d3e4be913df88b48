"""Reads lists, data frames and series, and gives answers in the same kind of container."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

import msgspec
import numpy as np

from streamnb.errors import InputError, RefusalKind
from streamnb.model.input import columns
from streamnb.model.input.labels import Label, canonical
from streamnb.model.input.limits import shown
from streamnb.model.jit import Floats

_FEWEST_WORTH_PACKING = 64
# A shorter frame is read sooner as dicts.
FEWEST_BY_COLUMNS = 500
_PLAIN_NUMBERS = {type(np.dtype(code)) for code in ("f8", "f4", "i8", "i4")}
_SCALARS = {str, int, float, bool, type(None)}


def as_frame(rows: Any) -> Any:
    """The rows as a narwhals frame, or None if they are not a data frame."""
    if isinstance(rows, list | tuple):
        return None
    import narwhals  # Slow to import, and most callers pass lists.

    frame = narwhals.from_native(rows, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise InputError(
            f"a {type(rows).__name__} is lazy; compute it first, as with .collect() in polars",
            kind=RefusalKind.OTHER,
        )
    return frame if isinstance(frame, narwhals.DataFrame) else None


def is_series(values: Any) -> bool:
    if isinstance(values, list | tuple | set | frozenset):
        return False
    import narwhals

    native = narwhals.from_native(values, allow_series=True, pass_through=True)
    return isinstance(native, narwhals.Series)


def as_batch(rows: Any) -> Sequence[Any]:
    """What `as_rows` gives, to a model. A long frame of plain columns needs no dicts."""
    frame = as_frame(rows)
    names = frame.columns if frame is not None and len(frame) >= FEWEST_BY_COLUMNS else []
    if columns.are_plain(names):
        read = list(takewhile(bool, _columns_in(frame)))
        if len(read) == len(names):
            return columns.encoded_rows(names, read, len(frame))
    return as_rows(rows)


def _columns_in(frame: Any) -> Iterator[Any]:
    if not frame.implementation.is_pandas():
        yield from map(_as_encodable, frame.iter_columns())
        return
    for name, series in frame.to_native().items():
        # Through narwhals, a column costs as much as a thousand of its values.
        yield _from_pandas(series) or _as_encodable(frame.get_column(name))


def _from_pandas(series: Any) -> columns.Column | None:
    """Only the commonest types: NumPy's numbers, and text that Arrow holds."""
    if type(series.dtype) in _PLAIN_NUMBERS:
        return columns.from_numbers(series.values)
    if series.dtype.type is str and getattr(series.dtype, "storage", None) == "pyarrow":
        return columns.from_arrow(series.array.__arrow_array__().combine_chunks())
    return None


def _as_encodable(series: Any) -> Any:
    """A `Column`, or None if only its values as objects can tell what it holds."""
    import narwhals
    import pyarrow as pa

    plain_kinds = narwhals.Boolean, narwhals.String, narwhals.Categorical, narwhals.Enum
    is_typed = series.dtype.is_numeric() or series.dtype in plain_kinds
    # Arrow would convert the values of a pandas column of objects to one type.
    if is_typed and str(getattr(series.to_native(), "dtype", "")) != "object":
        with suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
            array = series.to_arrow()
            array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
            is_converted = pa.types.is_dictionary(array.type) and "string" not in str(array.type)
            if not is_converted and (column := columns.from_arrow(array)):
                return column
    values = series.to_list()
    return columns.from_values(values) if set(map(type, values)) <= _SCALARS else None


def as_rows(rows: Any) -> list[Any]:
    if (frame := as_frame(rows)) is not None:
        names = frame.columns
        lists = [frame.get_column(name).to_list() for name in names]
        values = zip(*lists, strict=True) if names else [()] * len(frame)
        return [dict(zip(names, row, strict=True)) for row in values]
    if isinstance(rows, Mapping | str):
        raise InputError(
            f"X must be a list of dicts or a data frame, not a {type(rows).__name__}",
            kind=RefusalKind.OTHER,
        )
    if isinstance(rows, np.ndarray) and rows.dtype.names:
        return list(rows)  # `tolist` would drop the names.
    return _as_list(rows)


def as_column(values: Any, name: str) -> list[Any]:
    """The argument `name`, which has one value for each row."""
    if (frame := as_frame(values)) is not None:
        if len(frame.columns) != 1:
            raise InputError(
                f"{name} has {len(frame.columns):,} columns; pass one, as in {name}[column]",
                kind=RefusalKind.OTHER,
            )
        values = frame.get_column(frame.columns[0])
    elif isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = np.asarray(values)[:, 0]
    return _as_list(values, name)


def _as_list(values: Any, name: str = "X") -> list[Any]:
    if type(values) is list:
        return values
    try:
        iter(values)
    except TypeError:
        raise InputError(
            f"{name} is {shown(values)}; pass a list with one value for each row",
            kind=RefusalKind.OTHER,
        ) from None
    for method in "to_list", "tolist", "to_pylist":
        if hasattr(values, method):
            return list(getattr(values, method)())
    return list(values)


def frame_like(frame: Any, labels: Sequence[Label], probabilities: Floats) -> Any:
    """A column for each class. Only pandas can name columns with something other than text."""
    import narwhals

    library = narwhals.get_native_namespace(frame)
    if frame.implementation.is_pandas_like():
        return library.DataFrame(probabilities, frame.to_native().index, list(labels))
    by_label = {canonical(label): probabilities[:, n] for n, label in enumerate(labels)}
    return narwhals.from_dict(by_label, backend=library).to_native()


def series_like(frame: Any, labels: Sequence[Label | None]) -> Any:
    import narwhals

    library = narwhals.get_native_namespace(frame)
    if frame.implementation.is_pandas_like():
        return library.Series(labels, frame.to_native().index)
    if len(set(map(type, labels)) - {type(None)}) > 1:
        labels = [None if label is None else canonical(label) for label in labels]
    return narwhals.new_series("label", labels, backend=library).to_native()


def as_dicts(labels: Sequence[Label], probabilities: Floats) -> list[dict[Any, float]]:
    """One dict for each row. Many are written as MessagePack, which msgspec reads very fast."""
    rows = len(probabilities)
    if rows < _FEWEST_WORTH_PACKING or any(type(y) is int and abs(y) >= 2**63 for y in labels):
        return [dict(zip(labels, row, strict=True)) for row in probabilities.tolist()]
    template = msgspec.msgpack.encode(dict.fromkeys(labels, 0.0))
    # Each label is followed by a tag and the eight bytes of its float.
    sizes = np.array([len(msgspec.msgpack.encode(label)) + 9 for label in labels], np.int64)
    ends = len(template) - sizes.sum() + np.cumsum(sizes)
    packed = np.empty(5 + rows * len(template), np.uint8)
    packed[:5] = [0xDD, *rows.to_bytes(4)]
    maps = packed[5:].reshape(rows, len(template))
    maps[:] = np.frombuffer(template, np.uint8)
    for column, end in enumerate(ends.tolist()):
        maps[:, end - 8 : end].view(">f8")[:, 0] = probabilities[:, column]
    dicts: list[dict[Any, float]] = msgspec.msgpack.decode(packed.data)
    return dicts
