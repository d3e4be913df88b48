"""Which classes the monitor tells apart: the largest, however late they came."""

import heapq
from collections.abc import Iterable, Mapping

import numpy as np

from streamnb.model.jit import Floats

# The smaller classes share one index, which bounds memory and Prometheus's label sets.
MAX_CLASSES = 100
OTHER_CLASSES = "(other classes)"

_MOST_SIZES = 2000
# A class takes another's place only with a clear lead, or two alike would keep changing places.
_LEAD_FACTOR, _LEAD_ROWS = 1.25, 5


class ClassNames:
    """Gives each of the largest classes an index. The others have MAX_CLASSES."""

    def __init__(self, names: Iterable[str] = (), sizes: Mapping[str, int] = {}) -> None:
        self.names = list(names)
        self.sizes = dict(sizes)  # The rows in which each class was true or predicted.
        self._indices = {name: index for index, name in enumerate(self.names[:MAX_CLASSES])}

    def index_of(self, name: str) -> int:
        return self._indices.get(name, MAX_CLASSES)

    def count(self, rows: Mapping[str, int]) -> list[int]:
        """Call before `index_of` for these classes. Returns the indices that changed hands."""
        sizes, indices = self.sizes, self._indices
        for name, count in rows.items():
            sizes[name] = sizes.get(name, 0) + count
        others = sorted((n for n in rows if n not in indices), key=sizes.__getitem__, reverse=True)
        room = MAX_CLASSES - len(indices)
        for name in others[:room]:
            indices[name] = len(self.names)
            self.names.append(name)
        if not (others := others[room:]):
            return []
        self.names[MAX_CLASSES:] = [OTHER_CLASSES]
        changed = []
        for name, smallest in zip(others, sorted(indices, key=self._size), strict=False):
            if sizes[name] < _LEAD_FACTOR * self._size(smallest) + _LEAD_ROWS:
                break
            index = indices[name] = indices.pop(smallest)
            self.names[index] = name
            changed.append(index)
        if len(sizes) > _MOST_SIZES:
            kept = {*indices, *heapq.nlargest(_MOST_SIZES // 2, sizes, key=self._size)}
            self.sizes = {name: size for name, size in sizes.items() if name in kept}
        return changed

    def _size(self, name: str) -> int:
        return self.sizes.get(name, 0)


def folded(by_class: Floats, indices: list[int]) -> Floats:
    """A copy in which the entries of these indices have moved to that of the other classes."""
    moved = np.zeros((MAX_CLASSES + 1, *by_class.shape[1:]))
    moved[: len(by_class)] = by_class
    moved[MAX_CLASSES] += moved[indices].sum(axis=0)
    moved[indices] = 0
    return moved
