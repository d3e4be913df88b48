"""Rows of probabilities as dicts, made in C."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from streamnb.model.jit import Floats
from streamnb.model.labels import Label

_FEWEST_WORTH_PACKING = 64


def as_dicts(labels: Sequence[Label], probabilities: Floats) -> list[dict[Any, float]]:
    """Writing them as MessagePack for msgspec to read is several times as fast as `zip`."""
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
