"""A frame that is read by columns gives what its rows would give as dicts, errors included."""

import random
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamnb import InputError, NaiveBayes
from streamnb.model import frames
from streamnb.model.format import container
from streamnb.model.input.encoded_rows import EncodedRows

# Each has its usual values, its odd ones, and the types that pandas may give it.
KINDS = [
    ([0.5, -2.25, 0.1, 0.0], [1e300, np.inf, np.nan, -0.0], ["float64", "Float64"]),
    ([0.5, 0.1, 7.0], [np.nan], ["float32", "float16", pd.SparseDtype(float)]),
    ([0, 3, 100, -7], [2**53 + 1, -(2**63)], ["Int64", "int64[pyarrow]", "category"]),
    ([0, 3, 100, -7], [2**53 + 1], [None]),
    ([0, 3, 200], [255], ["UInt8"]),
    ([1, 2**63], [2**64 - 1], ["UInt64"]),
    ([True, False], [True], ["boolean", object]),
    (
        ["red", "Dark-Blue", "free lunch now", ""],
        ["ﬁn É", "12", "NaN", "x" * 300, "a b " * 130_000],
        ["string", "string[python]", "category", object],
    ),
    ([datetime(2024, 1, 1, tzinfo=UTC)], [datetime(2025, 1, 1, tzinfo=UTC)], [None]),
    ([["a", "b"]], [[]], [object]),
]
ONLY_IN_PANDAS = [1, 1.5, "a", True, b"bytes", Decimal("1.5"), 2**70, "\ud800", np.float32(2)]
SETTINGS = [
    {},
    {"mode": "robust"},
    {"mode": "textbook"},
    {"features": {"c0": "category", "c1": "number", "c2": "ignore"}},
    {"features": {"c0": "counts", "c1": "text"}, "mode": "robust"},
    {"tenant": "c0"},
    {"crosses": [("c0", "c1")]},
]


def frame_for(draw, rows):
    columns, kinds = {}, {}
    for name in (f"c{number}" for number in range(draw.randint(1, 5))):
        usual, odd, types = draw.choices(KINDS, [5, 2, 4, 3, 1, 1, 2, 8, 1, 1])[0]
        columns[name] = draw.choices(usual + [None] * draw.randint(0, 1), k=rows)
        if draw.random() < 0.4:
            columns[name][draw.randrange(rows)] = draw.choice(odd)
        kinds[name] = draw.choice(types)
    library = draw.choice([pd, pd, pl, pa])
    if library is pd:
        frame = pd.DataFrame({n: pd.Series(v, dtype=kinds[n]) for n, v in columns.items()})
        if draw.random() < 0.3:
            frame["mixed"] = pd.Series(
                draw.choices(draw.sample(ONLY_IN_PANDAS, 2), k=rows), dtype=object
            )
        return frame[3:]
    if library is pl:
        frame = pl.DataFrame({n: pl.Series(v, strict=False) for n, v in columns.items()})
        return pl.concat([frame[3:11], frame[11:]], rechunk=False)
    types = {n: pa.uint64() if kinds[n] == "UInt64" else None for n in columns}
    return pa.table({n: pa.array(v, types[n]) for n, v in columns.items()})[3:]


def outcome(settings, rows, labels):
    model = NaiveBayes(**settings)
    try:
        model.learn_many(rows, labels)
    except InputError as error:
        return str(error), error.kind
    checked = model._state.checker.check(frames.as_batch(rows))
    return container.encode(model._state.stored()), model._state.probabilities(checked).tolist()


@pytest.mark.parametrize("seed", range(10))
def test_columns_and_dicts_agree(seed, monkeypatch):
    monkeypatch.setattr(frames, "FEWEST_BY_COLUMNS", 1)
    draw, by_columns = random.Random(seed), 0
    for _ in range(30):
        frame, settings = frame_for(draw, 43), draw.choice(SETTINGS)
        labels = draw.choices("ab", k=40)
        assert outcome(settings, frame, labels) == outcome(settings, frames.as_rows(frame), labels)
        by_columns += isinstance(frames.as_batch(frame), EncodedRows)
    assert by_columns >= 10


@pytest.mark.parametrize(
    "names", [[0, 1], ["a", "b" * 2000], ["a", "\ud800"]], ids=["numbers", "long", "broken"]
)
def test_unusual_names_go_by_rows(names):
    frame = pd.DataFrame(np.ones((frames.FEWEST_BY_COLUMNS, 2)), columns=pd.Index(names, object))
    assert type(frames.as_batch(frame)) is list
