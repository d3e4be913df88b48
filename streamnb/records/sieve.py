"""Keeping track of a batch while checks take rows out of it."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from streamnb.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


class Sieve:
    """Knows where in the batch each remaining row came from, and why each refused one went."""

    def __init__(self, size: int) -> None:
        self.places: Sequence[int] = range(size)
        self.refusals: dict[int, str] = {}

    def refuse(self, reasons: Mapping[int, str]) -> None:
        """Take out rows, given by their position among those that remain."""
        self.refusals.update({self.places[position]: why for position, why in reasons.items()})
        self.places = without(self.places, reasons)

    def skip(self, positions: Sequence[int]) -> None:
        self.places = without(self.places, dict.fromkeys(positions))


def without(items: Sequence[Item], positions: Mapping[int, object]) -> Sequence[Item]:
    if not positions:
        return items
    return [item for position, item in enumerate(items) if position not in positions]


def attempt_each(
    function: Callable[[Item], Result], items: Sequence[Item]
) -> tuple[list[Result], dict[int, str]]:
    """The results for the items that the function accepts, and its reason for each other one."""
    results, reasons = [], {}
    for position, item in enumerate(items):
        try:
            results.append(function(item))
        except InputError as error:
            reasons[position] = str(error)
    return results, reasons
