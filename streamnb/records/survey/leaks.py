"""Whether one field alone gives the label away, as one does that is filled in afterwards."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

# A leak makes at most this share of the mistakes of always saying the commonest label.
_MISTAKES_LEFT = 0.05
_FEWEST_MISTAKES = 5


def leak_in(
    column: Mapping[int, Hashable], labels: Sequence[str], everything: Counter[str]
) -> str | None:
    """How `column`, which has a value for some places in `labels`, gives them away, or None.

    `everything` counts the labels.
    """
    groups: defaultdict[Any, Counter[str]] = defaultdict(Counter)
    for place, value in column.items():
        groups[value][labels[place]] += 1
    baseline = _mistakes([everything])
    if baseline < _FEWEST_MISTAKES:
        return None
    allowed = _MISTAKES_LEFT * baseline
    present = Counter(labels[place] for place in column)
    if absent := everything - present:
        groups[None] = absent
    if _mistakes([absent, present]) <= allowed:
        return "whether it is filled in"
    # Each rule past one for a class costs a mistake, or any id would seem to be perfect.
    spare_rules = max(0, _rules(groups) - len(everything))
    return "its value" if _mistakes(groups.values()) + spare_rules <= allowed else None


def _mistakes(groups: Iterable[Counter[str]]) -> int:
    return sum(group.total() - max(group.values(), default=0) for group in groups)


def _rules(groups: Mapping[Any, Counter[str]]) -> int:
    """One for each value, but numbers next to each other can share one."""
    numbers = sorted(value for value in groups if type(value) is float)
    answers = (groups[number].most_common(1)[0][0] for number in numbers)
    return len(groups) - sum(one == other for one, other in pairwise(answers))
