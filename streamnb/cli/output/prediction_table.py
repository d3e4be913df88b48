"""Predictions as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable
from itertools import chain, islice, repeat
from typing import Any

import msgspec

from streamnb.records.predictions import Answering

# A formula can start at the start of a cell, or after a semicolon, where many locales split cells.
_FORMULA_START = re.compile(r"""(^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@＝＋－＠])|^(?=\s)""")
_SIGNED_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


class PredictionTable:
    """A column for each class's probability or, with `--top`, a class and its own for each rank."""

    def __init__(self, classes: Iterable[str], answering: Answering) -> None:
        self._classes, self._answering = sorted(classes), answering
        self._extras = ["explanation"] if answering.explains else []

    def header(self) -> bytes:
        probabilities = [f"p_{name}" for name in self._classes]
        if top := self._answering.top:
            ranks = range(1, min(top, len(self._classes)) + 1)
            probabilities = [name for rank in ranks for name in (f"top{rank}", f"p_top{rank}")]
        kept = (f"fields.{name}" for name in self._answering.keep)
        return _as_csv([["line", "id", "label", *probabilities, *self._extras, *kept]])

    def rows(self, predictions: Iterable[bytes]) -> bytes:
        """`predictions` are as they would be printed in JSON."""
        return _as_csv(
            [
                *(each["source"]["line"], each["id"], each["label"]),
                *self._cells(each["probabilities"]),
                *map(each.get, self._extras),
                *(each["fields"].get(name) for name in self._answering.keep),
            ]
            for each in map(msgspec.json.decode, predictions)
        )

    def _cells(self, probabilities: dict[str, float]) -> Iterable[Any]:
        if self._answering.top:
            # An event may allow fewer classes than there are ranks.
            cells = chain(chain.from_iterable(probabilities.items()), repeat(None))
            return islice(cells, 2 * min(self._answering.top, len(self._classes)))
        return map(probabilities.get, self._classes)


def _as_csv(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    if value is None or type(value) in (int, float):
        return value
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return text if _SIGNED_NUMBER.fullmatch(text) else _FORMULA_START.sub("'", text)
