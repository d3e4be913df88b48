"""Data frames and series in, and answers of the same kind out."""

from collections.abc import Sequence
from typing import Any

from streamnb.errors import InputError
from streamnb.model.jit import Floats
from streamnb.model.labels import Label, canonical


def as_frame(rows: Any) -> Any:
    """The rows as a narwhals frame, or None if they are not a data frame."""
    if isinstance(rows, list | tuple):
        return None
    import narwhals  # Slow to import, and most callers pass lists.

    frame = narwhals.from_native(rows, eager_only=True, pass_through=True)
    return frame if isinstance(frame, narwhals.DataFrame) else None


def as_rows(rows: Any) -> list[Any]:
    if (frame := as_frame(rows)) is not None:
        names = frame.columns
        columns = [frame.get_column(name).to_list() for name in names]
        values = zip(*columns, strict=True) if names else [()] * len(frame)
        return [dict(zip(names, row, strict=True)) for row in values]
    if isinstance(rows, dict | str):
        raise InputError(f"X must be a list of dicts or a data frame, not a {type(rows).__name__}")
    return as_list(rows)


def as_list(values: Any) -> list[Any]:
    for method in "to_list", "tolist", "to_pylist":
        if hasattr(values, method):
            return list(getattr(values, method)())
    return values if type(values) is list else list(values)


def frame_like(frame: Any, labels: Sequence[Label], probabilities: Floats) -> Any:
    """A column for each class. Only pandas can name columns with something other than text."""
    import narwhals

    library = narwhals.get_native_namespace(frame)
    if frame.implementation.is_pandas_like():
        return library.DataFrame(probabilities, frame.to_native().index, list(labels))
    columns = {canonical(label): probabilities[:, n] for n, label in enumerate(labels)}
    return narwhals.from_dict(columns, backend=library).to_native()


def series_like(frame: Any, labels: Sequence[Label | None]) -> Any:
    import narwhals

    library = narwhals.get_native_namespace(frame)
    if frame.implementation.is_pandas_like():
        return library.Series(labels, frame.to_native().index)
    if len(set(map(type, labels)) - {type(None)}) > 1:
        labels = [None if label is None else canonical(label) for label in labels]
    return narwhals.new_series("label", labels, backend=library).to_native()
