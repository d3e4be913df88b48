"""Writes a batch of predictions by filling in one template, with a column for each blank."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy import uint64

from streamnb.model.counts.hash_table import PADDING
from streamnb.model.decisions import Rule
from streamnb.model.input.labels import Label, canonical
from streamnb.model.input.writing import copy
from streamnb.model.jit import Bytes, Ints, row_kernel
from streamnb.records.packing.numbers import NEWLINE
from streamnb.records.predictions import ModelStamp, Prediction, Scored

_ENCODER = msgspec.json.Encoder()
# JSON text never holds a line feed, so one marks each blank and ends each value.
_BLANK: Any = msgspec.Raw(b"\n")
_ID, _LABEL, _PROBABILITY, _LINE = range(4)


class _Template(NamedTuple):
    text: Bytes
    bounds: Ints  # Of the pieces of text round the blanks.
    columns: Ints  # For each blank, the column whose next value fills it.


def prediction_lines(
    scored: Scored,
    lines: Sequence[int],
    source_at: Callable[[int], msgspec.Struct],
    labels: list[Label],
    stamp: ModelStamp,
    rule: Rule,
) -> bytes:
    """What `predictions` gives with every class's probability and no extras, a line for each."""
    probabilities = dict.fromkeys(map(canonical, labels), _BLANK)
    model = msgspec.Raw(_ENCODER.encode(stamp))
    blank = Prediction(_BLANK, _BLANK, probabilities, model, source_at(_BLANK))
    pieces = _ENCODER.encode(blank).split(b"\n")
    pieces[-1] += b"\n"
    order = np.array([_ID, _LABEL, *[_PROBABILITY] * len(labels), _LINE])
    template = _Template(*_joined(pieces), order)

    chosen = rule.labels(scored.probabilities, labels)
    columns = scored.ids, chosen, scored.probabilities.ravel().tolist(), lines
    values, starts = _joined(list(map(_ENCODER.encode_lines, columns)))
    out = np.empty(len(lines) * template.bounds[-1] + len(values), np.uint8)
    return out[: _fill(template, values, starts, len(lines), out)].tobytes()


def _joined(texts: list[bytes]) -> tuple[Bytes, Ints]:
    text = np.frombuffer(bytearray().join([*texts, bytes(PADDING)]), np.uint8)
    return text, np.cumsum([0, *map(len, texts)])


@row_kernel
def _fill(template: _Template, values: Bytes, cursors: Ints, rows: int, out: Bytes) -> int:
    to = 0
    for _ in range(rows):
        for piece in range(len(template.bounds) - 1):
            start = template.bounds[piece]
            to = copy(template.text, start, template.bounds[piece + 1] - start, out, to)
            if piece < len(template.columns):
                at = cursors[template.columns[piece]]
                while values[uint64(at)] != NEWLINE:
                    out[uint64(to)], at, to = values[uint64(at)], at + 1, to + 1
                cursors[template.columns[piece]] = at + 1
    return to
