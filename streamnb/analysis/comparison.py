"""Two models' answers to the same events, and whether their difference is more than chance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from streamnb.analysis.judging import LOWEST_PROBABILITY, judge
from streamnb.analysis.quality import Quality, as_arrays
from streamnb.model.decisions import ABSTAIN
from streamnb.model.jit import Floats

SIGNIFICANCE = 0.05
_LEAST_FOR_NORMAL = 30  # A mean of fewer losses is too far from normal to be tested.


class Answer(NamedTuple):
    chosen: str | None
    of_truth: float  # The probability that it gave to the true class.


class Pair(NamedTuple):
    truth: str
    own: Answer
    other: Answer


class ClassFigures(Struct):
    precision: float | None
    recall: float | None


class Figures(Struct):
    accuracy: float  # An event with no label counts as wrong, so that both have the same events.
    log_loss: float
    classes: dict[str, ClassFigures]


class Difference(Struct):
    difference: float  # The other's figure less this name's.
    p_value: float
    better: str | None  # None if the difference could be chance.


class Comparison(Struct):
    events: int
    classes: dict[str, int]
    models: dict[str, Figures]
    accuracy: Difference
    log_loss: Difference


def compare_answers(pairs: Sequence[Pair], own_name: str, other_name: str) -> Comparison:
    truths, *sides = zip(*pairs, strict=True)
    names = sorted({*truths, *(a.chosen for side in sides for a in side if a.chosen is not None)})
    index_of = {name: index for index, name in enumerate(names)} | {None: ABSTAIN}
    truth = np.array([index_of[label] for label in truths])
    figures, is_right, losses = [], [], []
    for side in sides:
        chosen = np.array([index_of[answer.chosen] for answer in side])
        of_truth = np.array([answer.of_truth for answer in side]).clip(LOWEST_PROBABILITY, 1)
        judged = judge(names, np.stack([truth, chosen, chosen]), of_truth, of_truth)
        quality = Quality(judged.classes, *as_arrays(judged), np.array(judged.confusion).T)
        figures.append(_figures(quality, sorted(set(truths))))
        is_right.append(chosen == truth)
        losses.append(-np.log(of_truth))

    def difference(gap: float, p_value: float, is_other_better: bool) -> Difference:
        better = other_name if is_other_better else own_name
        return Difference(gap, p_value, better if p_value < SIGNIFICANCE else None)

    own, other = figures
    only_own, only_other = (int((a & ~b).sum()) for a, b in (is_right, is_right[::-1]))
    gap = other.log_loss - own.log_loss
    return Comparison(
        len(pairs),
        {name: int(rows) for name, rows in zip(names, np.bincount(truth), strict=False) if rows},
        {own_name: own, other_name: other},
        difference(
            other.accuracy - own.accuracy, mcnemar(only_own, only_other), only_other > only_own
        ),
        difference(gap, _paired_test(losses[1] - losses[0]), gap < 0),
    )


def mcnemar(only_one: int, only_other: int) -> float:
    """The exact two-sided p-value, from the events on which just one of two models was right.

    >>> round(mcnemar(1, 9), 4)
    0.0215
    """
    n, k = only_one + only_other, np.arange(1, min(only_one, only_other) + 1)
    log_choices = np.concatenate([[0.0], np.cumsum(np.log((n - k + 1) / k))])
    return min(1.0, 2 * float(np.exp(log_choices - n * math.log(2)).sum()))


def _paired_test(differences: Floats) -> float:
    """The two-sided p-value of a z-test that the mean is zero."""
    mean = abs(differences.mean())
    if len(differences) < _LEAST_FOR_NORMAL or mean < 1e-9:
        return 1.0
    error = differences.std(ddof=1) / math.sqrt(len(differences))
    return math.erfc(mean / error / math.sqrt(2)) if error else 0.0


def _figures(quality: Quality, labels: list[str]) -> Figures:
    index_of = {name: index for index, name in enumerate(quality.names)}
    classes = {
        label: ClassFigures(quality.precision(index_of[label]), quality.recall(index_of[label]))
        for label in labels
    }
    return Figures(quality.right / quality.rows, quality.log_loss or 0.0, classes)
