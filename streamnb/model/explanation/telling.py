"""The features that set each class apart from the others, going by the counts."""

from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from streamnb.model.changes.flat_keys import only_shared
from streamnb.model.counts.dump import DumpKeys
from streamnb.model.format.stored import Stored
from streamnb.model.jit import Floats, Ints


class TopFeature(Struct):
    """A feature that sets a class apart from the others. Its strength is a z score."""

    field: str
    value: str  # A token, or "high" or "low" for a number.
    strength: float


def telling_features(stored: Stored, top: int) -> list[list[TopFeature]]:
    """For each of the header's classes, its `top` features, the strongest first."""
    stored = stored.with_counts(only_shared)
    dump, classes = stored.dump, len(stored.header.classes)
    fields, values = DumpKeys(dump.fields, classes), DumpKeys(dump.values, classes)
    both = zip(
        _top_tokens(stored, fields, values, top), _top_numbers(stored, fields, top), strict=True
    )
    return [sorted(one + other, key=lambda each: -each.strength)[:top] for one, other in both]


def _top_tokens(
    stored: Stored, fields: DumpKeys, values: DumpKeys, top: int
) -> list[list[TopFeature]]:
    """For each class, the tokens whose share in it most exceeds their share in the others."""
    dump, classes = stored.dump, len(stored.header.classes)
    key_totals = values.totals()
    cells = np.flatnonzero(dump.values.groups[values.of_cell] % 2 == 0)
    keys, owners, inside = (
        values.of_cell[cells],
        dump.values.classes[cells],
        dump.values.amounts[0, cells],
    )
    field = dump.values.groups[keys].astype(np.int64) // 2
    _, pair = np.unique(field * classes + owners, return_inverse=True)
    class_total, field_total = np.bincount(pair, inside)[pair], np.bincount(field, inside)[field]
    other_total, overall = field_total - class_total, ratio(key_totals[keys], field_total)
    # The two-proportion z statistic, which does not favour a token for being rare.
    gap = ratio(inside, class_total) - ratio(key_totals[keys] - inside, other_total)
    spread = overall * (1 - overall) * ratio(field_total, class_total * other_total)
    strength = ratio(gap, np.sqrt(np.maximum(spread, 0)))

    return [
        [
            TopFeature(fields.text(field[cell]), values.text(keys[cell]), float(strength[cell]))
            for cell in strongest
        ]
        for strongest in _strongest(strength, owners, classes, top)
    ]


def _top_numbers(stored: Stored, fields: DumpKeys, top: int) -> list[list[TopFeature]]:
    """For each class, the numbers whose mean in it is most standard errors from the others'."""
    dump, field = stored.dump.fields, fields.of_cell
    _, _, counts, means, squares = dump.amounts

    def of_field(cells: Floats) -> Floats:
        return np.bincount(field, cells)[field].astype(np.float64)

    total = of_field(counts)
    offsets = means - ratio(of_field(counts * means), total)
    variance = ratio(of_field(squares + counts * offsets**2), total)
    gaps = offsets * np.sqrt(ratio(counts * total, (total - counts) * variance))
    return [
        [
            TopFeature(
                fields.text(field[cell]),
                "high" if gaps[cell] > 0 else "low",
                abs(float(gaps[cell])),
            )
            for cell in strongest
        ]
        for strongest in _strongest(np.abs(gaps), dump.classes, len(stored.header.classes), top)
    ]


def _strongest(strength: Floats, owners: NDArray[Any], classes: int, top: int) -> list[Ints]:
    """For each class, its `top` cells of positive strength, the strongest first."""
    order = np.lexsort((-strength, owners))
    order = order[strength[order] > 0]
    bounds = np.searchsorted(owners[order], np.arange(classes + 1))
    return [order[bounds[label] : bounds[label + 1]][:top] for label in range(classes)]


def ratio(above: NDArray[Any], below: NDArray[Any]) -> Floats:
    """The quotients, with 0 where there is nothing to divide by."""
    quotients: Floats = np.divide(above, below, out=np.zeros(len(above)), where=below > 0)
    return quotients
