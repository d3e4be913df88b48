"""Vowpal Wabbit, set up to do well, and in the same way for all sets of a kind.

Text becomes streamnb's tokens and pairs, and short text also its runs of 2 to 4 characters.
A number becomes a z-score and a decile, both from the whole set. A table gets all pairs of its
features.
"""

import re
import tempfile
import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import vowpalwabbit

# Text is short if it averages at most this many characters.
SHORT_TEXT = 160

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_TOKEN = re.compile(rf"[^\W{_CJK}]+|\S")
# These characters have a meaning in its format.
_ESCAPES = str.maketrans({" ": "␣", ":": "꞉", "|": "¦", "\t": "␣", "\n": "␣", "\r": "␣"})


class VowpalWabbit:
    def __init__(
        self, rows: Sequence[dict[str, Any]], labels: Sequence[Any], is_plain: bool = False
    ) -> None:
        """`is_plain` is for speed: only tokens and pairs, or one feature for each column."""
        self.classes = sorted(set(labels), key=str)
        self.options = "--quiet -l 1.5 --loss_function logistic"
        self.options += "" if is_plain else " -b 22"
        if len(self.classes) > 2:
            self.options += f" --oaa {len(self.classes)} --probabilities"
        else:
            self.options += " --link logistic"
        names = list(dict.fromkeys(name for row in rows for name in row))
        if len(names) == 1:
            texts = [str(row.get(names[0]) or "").lower() for row in rows]
            is_short = fmean(map(len, texts)) <= SHORT_TEXT
            self._lines = [_text_features(text, is_short and not is_plain) for text in texts]
        elif is_plain:
            self._lines = ["| " + " ".join(_plain_features(names, row)) for row in rows]
        else:
            self.options += " -q ::"
            columns = [
                _column_features(n, [row.get(name) for row in rows]) for n, name in enumerate(names)
            ]
            self._lines = ["|f " + " ".join(features) for features in zip(*columns, strict=True)]

    def test_then_learn(self, labels: Sequence[Any]) -> np.ndarray:
        """Each row's probabilities, by `classes`, from just before it was learnt."""
        workspace, answers = vowpalwabbit.Workspace(self.options), []
        for line, labelled in zip(self._lines, self.labelled(labels), strict=True):
            answer = workspace.predict(line)
            answers.append(answer if len(self.classes) > 2 else (1 - answer, answer))
            workspace.learn(labelled)
        workspace.finish()
        return np.array(answers)

    def speeds(self, labels: Sequence[Any]) -> tuple[float, float]:
        """Rows a second, to learn and to score its own file, less the time to start and to save.

        It parses on one core while it learns on another.
        """
        with tempfile.TemporaryDirectory() as name:
            data, empty, model = (Path(name, each) for each in ("data", "empty", "model"))
            data.write_text("\n".join(self.labelled(labels)) + "\n")
            empty.write_text("")
            _seconds(f"{self.options} -d {data} -f {model}")
            scoring = f"--quiet -t -i {model}"
            return tuple(
                len(labels) / (_seconds(f"{options} -d {data}") - _seconds(f"{options} -d {empty}"))
                for options in (self.options, scoring)
            )

    def labelled(self, labels: Sequence[Any]) -> list[str]:
        codes = [-1, 1] if len(self.classes) == 2 else range(1, len(self.classes) + 1)
        code_of = dict(zip(self.classes, codes, strict=True))
        return [f"{code_of[y]} {line}" for y, line in zip(labels, self._lines, strict=True)]


def _seconds(options: str) -> float:
    start = time.perf_counter()
    vowpalwabbit.Workspace(options).finish()
    return time.perf_counter() - start


def _text_features(text: str, has_grams: bool) -> str:
    tokens, marked = _TOKEN.findall(text), f"^{text[:256]}$"
    spaces = {"w": [*tokens, *map(" ".join, pairwise(tokens))]}
    if has_grams:
        spaces["g"] = [marked[at : at + n] for n in (2, 3, 4) for at in range(len(marked) - n + 1)]
    return " ".join(
        f"|{space} " + " ".join(each.translate(_ESCAPES) for each in dict.fromkeys(features))
        for space, features in spaces.items()
    )


def _plain_features(names: list[str], row: dict[str, Any]) -> Iterator[str]:
    for column, value in enumerate(map(row.get, names)):
        if type(value) in (int, float):
            yield f"n{column}:{value}"
        elif value is not None:
            yield f"{column}={value}".translate(_ESCAPES)


def _column_features(column: int, values: list[Any]) -> list[str]:
    if set(values) <= {0, 1}:
        # As a bag of the flags that are set, such columns gain several points.
        return [f"{column}=y" if value else "" for value in values]
    numbers = np.array([value for value in values if type(value) in (int, float)], float)
    if len(numbers):
        mean, deviation = float(numbers.mean()), float(numbers.std()) or 1.0
        deciles = np.quantile(numbers, np.arange(1, 10) / 10).tolist()

    def features(value: Any) -> str:
        if type(value) not in (int, float):
            return "" if value is None else f"{column}={value}".translate(_ESCAPES)
        return f"{column}z:{(value - mean) / deviation:.4g} {column}d{bisect_left(deciles, value)}"

    spelt = {value: features(value) for value in set(values)}
    return list(map(spelt.__getitem__, values))
