"""Compiles the kernels for large files and backlogs, by taking small ones through them."""

import tempfile
from pathlib import Path

import numpy as np

from streamnb.model.decisions import Rule
from streamnb.model.input.checker import RowChecker
from streamnb.model.input.encoded_rows import EncodedRows
from streamnb.model.settings import Roles, Settings
from streamnb.model.warm_up import warm_up
from streamnb.records.files import read_rows
from streamnb.records.files.csv.rows import SAMPLE_ROWS
from streamnb.records.packing.answers import prediction_lines
from streamnb.records.packing.json_lines import packed_values
from streamnb.records.packing.roles import split
from streamnb.records.predictions import ModelStamp, Scored


def warm_up_packing() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows")
        path.write_text("a,b\n" + "1,2\n" * (SAMPLE_ROWS + 2))
        list(read_rows(str(path), packs=True))
    _warm_up_backlogs()


def warm_up_worker(like: Settings, explains: bool = False, awaits_labels: bool = False) -> None:
    """All that a learner or a scorer needs."""
    warm_up(like, explains, awaits_labels)
    _warm_up_backlogs()


def _warm_up_backlogs() -> None:
    packed_values([b'{"a": 1}'])
    rows, stamp = EncodedRows.of([{}]), ModelStamp("", 0, 0)
    split(rows, Roles())
    scored = Scored([None], RowChecker(Settings()).check(rows), np.ones((1, 1)))
    prediction_lines(scored, [1], lambda _: stamp, ["one"], stamp, Rule())
