"""Rows that a reader has written as MessagePack, so that no dict need be made for them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray


class EncodedRows(Sequence[dict[str, Any]]):
    """Maps of JSON data, end to end. Code that reads it as a list of dicts has them decoded."""

    def __init__(self, data: bytes, bounds: NDArray[np.int64]) -> None:
        """Row n is `data[bounds[n]:bounds[n + 1]]`."""
        self.data, self.bounds = data, bounds

    @classmethod
    def of(cls, rows: Iterable[dict[str, Any]]) -> Self:
        """Raises OverflowError for an integer of over 64 bits."""
        return cls._from_maps(list(map(msgspec.msgpack.encode, rows)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        sizes = np.concatenate([[0], *(np.diff(part.bounds) for part in parts)])
        return cls(b"".join(part.data for part in parts), np.cumsum(sizes))

    @classmethod
    def _from_maps(cls, maps: list[bytes]) -> Self:
        return cls(b"".join(maps), np.cumsum([0, *map(len, maps)]))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, place: Any) -> Any:
        return self._decoded[place]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self._decoded)

    def as_array(self) -> bytearray:
        """One MessagePack array of the rows."""
        return bytearray().join([b"\xdd", len(self).to_bytes(4), self.data])

    def cut(self, first: int, last: int) -> Self:
        bounds = self.bounds[first : last + 1]
        return type(self)(self.data[bounds[0] : bounds[-1]], bounds - bounds[0])

    def only(self, places: NDArray[np.intp]) -> Self:
        if len(places) == len(self) and (np.diff(places) == 1).all():
            return type(self)(self.data, self.bounds)
        spans = map(slice, self.bounds[places].tolist(), self.bounds[places + 1].tolist())
        return self._from_maps(list(map(self.data.__getitem__, spans)))

    def changed(self, places: list[int], change: Callable[[dict[str, Any]], Any]) -> Self:
        """The rows, with what `change` makes of those at these ascending places."""
        pieces, sizes, done = list[bytes](), np.diff(self.bounds, prepend=0), 0
        for place in places:
            start, end = self.bounds[place : place + 2].tolist()
            row = msgspec.msgpack.encode(change(msgspec.msgpack.decode(self.data[start:end])))
            pieces += self.data[done:start], row
            sizes[place + 1], done = len(row), end
        return type(self)(b"".join([*pieces, self.data[done:]]), np.cumsum(sizes))

    @cached_property
    def _decoded(self) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = msgspec.msgpack.decode(self.as_array())
        return rows
