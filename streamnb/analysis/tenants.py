"""Each tenant's quality, in bounded memory.

`TenantSums` is written to the metrics topic and the monitor's history, so it is a stored format.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import compress, count
from typing import Annotated, Any, TypeAlias

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from streamnb.errors import InputError
from streamnb.model.input.tenants import tenant_of
from streamnb.model.jit import Floats, Ints
from streamnb.model.settings import Settings

Tenants: TypeAlias = NDArray[np.object_]  # The name of each row's tenant, or None.
_Column: TypeAlias = list[Annotated[float, Meta(ge=0, le=1e15)]]

MOST_TENANTS, _MOST_CHARACTERS = 100_000, 4_000_000
_MOST_REPORTED, _MOST_REPORTED_CHARACTERS = 2000, 50_000
_REPORTED_DECIMALS = 3
_ROWS, _ANSWERED, _RIGHT, _LOSS, _SEEN = range(5)
_FEW_ROWS = 10
_STANDARD_ERRORS = 2


class TenantSums(Struct, array_like=True):
    """A `Judgement`'s first four sums, by tenant."""

    names: list[str] = []
    rows: _Column = []
    answered: _Column = []
    right: _Column = []
    loss: _Column = []
    left_out: Annotated[int, Meta(ge=0, le=1 << 60)] = 0  # The rows of tenants that had no room.

    def __post_init__(self) -> None:
        if any(len(column) != len(self.names) for column in self.columns):
            raise ValueError("the tenants' columns differ in length")

    @property
    def columns(self) -> list[list[float]]:
        return [self.rows, self.answered, self.right, self.loss]

    def emptied(self) -> "TenantSums":
        return TenantSums(left_out=self.left_out + round(sum(self.rows)))


def tenants_in(rows: Sequence[Mapping[str, Any]], settings: Settings) -> Tenants | None:
    """None if the model has no tenants. A row whose tenant the model would refuse has none."""
    if not (field := settings.tenant):
        return None
    names = []
    for row in rows:
        try:
            names.append(tenant_of(row, field))
        except InputError:
            names.append(None)
    return np.array(names, object)


def sum_by_tenant(
    tenants: Tenants,
    answered: NDArray[np.bool_],
    right: NDArray[np.bool_],
    loss: Floats,
    exact: bool,
) -> TenantSums:
    """Unless `exact`, it is kept short for a report, and has the tenants with the most rows."""
    code_of: dict[str | None, int] = defaultdict(count(1).__next__, {None: 0})
    codes = np.fromiter(map(code_of.__getitem__, tenants.tolist()), np.int64, len(tenants))
    names: Any = list(code_of)[1:]  # Code 0, of the rows with no tenant, is dropped.
    parts = codes, codes[answered], codes[right]
    counts = np.array([np.bincount(part, minlength=len(code_of))[1:] for part in parts])
    losses, left_out = np.bincount(codes, loss)[1:], 0
    if not exact:
        is_kept = _fitting(names, counts[_ROWS], _MOST_REPORTED, _MOST_REPORTED_CHARACTERS)
        names, left_out = (
            list(compress(names, is_kept.tolist())),
            int(counts[_ROWS, ~is_kept].sum()),
        )
        counts, losses = counts[:, is_kept], losses[is_kept].round(_REPORTED_DECIMALS)
    rows, answers, hits = counts.tolist()
    return TenantSums(names, rows, answers, hits, losses.tolist(), left_out)


class TenantTable:
    """Adds up tenants' sums. When it is full, those that were judged longest ago make room.

    Once a tenant has `most_rows`, its older rows fade to make room for new ones.
    """

    def __init__(self, most_rows: float = np.inf) -> None:
        self._most_rows = most_rows
        self._places: dict[str, int] = {}
        self._characters = 0
        self._table = np.zeros((0, _SEEN + 1))  # It has spare rows at the end.
        self._left_out = 0

    def __len__(self) -> int:
        return len(self._places)

    def add(self, sums: TenantSums, seen: float | Sequence[float]) -> None:
        """`seen` is when the rows were judged, on any clock that goes forward."""
        known = self._places
        self._characters += sum(len(name) for name in sums.names if name not in known)
        places = [known.setdefault(name, len(known)) for name in sums.names]
        if len(known) > len(self._table):
            self._table = np.pad(self._table, ((0, len(known) - len(self._table) // 2), (0, 0)))
        old, new = self._table[places, :_SEEN], np.array(sums.columns).T
        room = (self._most_rows - new[:, _ROWS]).clip(0)
        old *= np.minimum(1, room / old[:, _ROWS].clip(1))[:, None]
        self._table[places, :_SEEN], self._table[places, _SEEN] = old + new, seen
        self._left_out += sums.left_out
        if len(known) > MOST_TENANTS or self._characters > _MOST_CHARACTERS:
            room_for = 9 * MOST_TENANTS // 10, 9 * _MOST_CHARACTERS // 10
            is_kept = _fitting(list(known), self._used[:, _SEEN], *room_for)
            self._left_out += round(self._used[~is_kept, _ROWS].sum())
            self._keep(is_kept)

    def forget(self, is_named: Callable[[str], bool]) -> None:
        self._keep(~np.fromiter(map(is_named, self._places), np.bool_, len(self)))

    def forget_before(self, time: float) -> None:
        self._keep(self._used[:, _SEEN] >= time)

    def stored(self) -> tuple[TenantSums, list[float]]:
        """What `add` takes to make this table again."""
        rows, answered, right, loss, seen = self._used.T.tolist()
        return TenantSums(list(self._places), rows, answered, right, loss, self._left_out), seen

    def figures(self, most: int, search: str = "", with_times: bool = False) -> dict[str, Any]:
        """The worst tenants whose names hold `search`. One that has just that name comes first."""
        names, table = list(self._places), self._used
        order = np.lexsort((_at_best(table), table[:, _ROWS] < _FEW_ROWS)).tolist()
        if part := search.casefold():
            order = [place for place in order if part in names[place].casefold()]
            order.sort(key=lambda place: names[place] != search)
        return {
            "count": len(order),
            "left_out": self._left_out,
            "worst": [
                {"tenant": names[place]} | _figures(*own) | ({"time": seen} if with_times else {})
                for place, (*own, seen) in zip(order, table[order[:most]].tolist(), strict=False)
            ],
        }

    def failing(self, least_rows: int, share: float) -> tuple[list[str], float]:
        """The tenants that surely get under this share of the others' rate of right rows.

        The worst comes first. The rate of all the rest is returned too.
        """
        table = self._used
        rows, right = table[:, _ROWS], table[:, _RIGHT]
        of_others, at_best = (right.sum() - right) / (rows.sum() - rows).clip(1), _at_best(table)
        is_failing = (rows >= least_rows) & (at_best < share * of_others)
        names = list(compress(self._places, is_failing.tolist())) if is_failing.any() else []
        rest = float(right[~is_failing].sum() / max(1, rows[~is_failing].sum()))
        return [names[place] for place in np.argsort(at_best[is_failing]).tolist()], rest

    @property
    def _used(self) -> Floats:
        return self._table[: len(self)]

    def _keep(self, is_kept: NDArray[np.bool_]) -> None:
        if not is_kept.all():
            self._table = self._used[is_kept]
            self._places = dict(zip(compress(self._places, is_kept.tolist()), count()))
            self._characters = sum(map(len, self._places))


def _figures(rows: float, answered: float, right: float, loss: float) -> dict[str, Any]:
    return {
        "examples": round(rows),
        "accuracy": right / answered if answered else None,
        "log_loss": loss / rows if rows else None,
        "abstained": 1 - answered / rows if rows else None,
    }


def _at_best(table: Floats) -> Floats:
    """The top of Wilson's interval for the share of right rows, so that bad luck ranks nobody."""
    rows, right, z = table[:, _ROWS].clip(1), table[:, _RIGHT], _STANDARD_ERRORS
    spread = z * np.sqrt((right * (1 - right / rows)).clip(0) + z**2 / 4)
    highest: Floats = (right + z**2 / 2 + spread) / (rows + z**2)
    return highest


def _fitting(
    names: Sequence[str], claims: Floats | Ints, most: int, most_characters: int
) -> NDArray[np.bool_]:
    """Which of the names fit, taking those with the highest claims first."""
    order = np.argsort(-claims, kind="stable")[:most]
    lengths = np.fromiter(map(len, names), np.int64, len(names))
    is_kept = np.zeros(len(names), np.bool_)
    is_kept[order[lengths[order].cumsum() <= most_characters]] = True
    return is_kept
