"""Compiles the kernels for large files, by taking two small ones through them."""

import tempfile
from pathlib import Path

import numpy as np

from streamnb.model.decisions import Rule
from streamnb.model.input.checker import RowChecker
from streamnb.model.input.encoded_rows import EncodedRows
from streamnb.model.settings import Roles, Settings
from streamnb.records.files import read_rows
from streamnb.records.files.csv.rows import SAMPLE_ROWS
from streamnb.records.packing.answers import prediction_lines
from streamnb.records.packing.roles import split
from streamnb.records.predictions import ModelStamp, Scored


def warm_up_packing() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows")
        for text in '{"a": 1}\n' * 2, "a,b\n" + "1,2\n" * (SAMPLE_ROWS + 2):
            path.write_text(text)
            list(read_rows(str(path), packs=True))
    rows, stamp = EncodedRows.of([{}]), ModelStamp("", 0, 0)
    split(rows, Roles())
    scored = Scored([None], RowChecker(Settings()).check(rows), np.ones((1, 1)))
    prediction_lines(scored, [1], lambda _: stamp, ["one"], stamp, Rule())
