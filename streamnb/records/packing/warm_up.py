"""Compiles the kernels for large files and backlogs, by taking small ones through them."""

import tempfile
from pathlib import Path

import numpy as np

from streamnb.model.decisions import Rule
from streamnb.model.input.checker import RowChecker
from streamnb.model.input.encoded_rows import EncodedRows
from streamnb.model.settings import Roles, Settings
from streamnb.model.warm_up import warm_up, warm_up_relay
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
    _read_backlog()
    _write_predictions()


def warm_up_learner(like: Settings, awaits_labels: bool = False) -> None:
    warm_up(like, awaits_labels=awaits_labels)
    warm_up_relay(like)
    _read_backlog()


def warm_up_scorer(like: Settings, explains: bool = False, awaits_labels: bool = False) -> None:
    warm_up(like, explains, awaits_labels)
    _read_backlog()
    _write_predictions()


def _read_backlog() -> None:
    packed_values([b'{"a": 1}'])
    split(EncodedRows.of([{}]), Roles())


def _write_predictions() -> None:
    rows, stamp = RowChecker(Settings()).check([{}]), ModelStamp("", 0, 0)
    scored = Scored([None], rows, np.ones((1, 1)))
    prediction_lines(scored, [1], lambda _: stamp, ["one"], stamp, Rule())
