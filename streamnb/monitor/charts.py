"""The data of the quality charts, which the dashboard and the HTML report share."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from streamnb.analysis.quality import Quality
from streamnb.model.decisions import ABSTAIN

Baselines: TypeAlias = Mapping[str, float | None]

_MOST_CHARTED = 200
_MOST_MISTAKES = 30
_CURVE_POINTS = 200
_CHART_DECIMALS = 3


def quality_charts(
    quality: Quality,
    baselines: Baselines,
    steps: Sequence[tuple[Quality, Baselines]],
    wanted: Collection[str],
    has_every_curve: bool,
) -> dict[str, Any]:
    """`steps` are the parts of the run, in order. The `wanted` classes are sure to be charted."""
    names, seen = quality.names, quality.seen_classes
    by_claim = sorted(seen, key=lambda index: (names[index] not in wanted, -quality.actual[index]))
    charted = sorted(by_claim[:_MOST_CHARTED], key=seen.index)
    classes = {index: quality.of_class(index) for index in seen}
    ranked = [index for index in charted if classes[index]["average_precision"] is not None]
    rarest = quality.rarest(ranked)
    focus = next((index for index in ranked if names[index] in wanted), rarest)
    return {
        "judged": quality.rows,
        "ranked": quality.ranked,
        "abstained": quality.rows - quality.answered,
        "accuracy": quality.accuracy,
        "baseline": baselines["majority"],
        "baselines": baselines,
        "log_loss": quality.log_loss,
        "calibration_error": quality.calibration_error,
        "reliability": quality.reliability(),
        "classes": [{"name": names[index]} | own for index, own in classes.items()],
        "charted": [names[index] for index in charted],
        "ranked_classes": [names[index] for index in ranked],
        "focus": None if focus is None else names[focus],
        "curves": [
            _curves(quality, index) for index in ranked if has_every_curve or index == focus
        ],
        **_confusion(quality, charted),
        "series": {
            "judged": [step.rows for step, _ in steps],
            "accuracy": [step.accuracy for step, _ in steps],
            "log_loss": [step.log_loss for step, _ in steps],
            "baselines": {name: [own[name] for _, own in steps] for name in baselines},
            "precision": [_rounded([s.precision(index) for s, _ in steps]) for index in charted],
            "recall": [_rounded([s.recall(index) for s, _ in steps]) for index in charted],
        },
    }


def _curves(quality: Quality, index: int) -> dict[str, Any]:
    ranking = quality.ranking(index)
    assert ranking
    return {
        "name": quality.names[index],
        "rows": ranking.positives + ranking.negatives,
        "cuts": ranking.curve(_CURVE_POINTS),
        "reliability": ranking.reliability(),
    }


def _confusion(quality: Quality, charted: list[int]) -> dict[str, Any]:
    truth, chosen, rows = answered = quality.confusion[:, quality.confusion[1] != ABSTAIN]
    # The classes that are not charted share a last row and column, which are then dropped.
    places = np.full(len(quality.names), len(charted))
    places[charted] = range(len(charted))
    matrix = np.zeros((len(charted) + 1,) * 2, np.int64)
    matrix[places[truth], places[chosen]] = rows
    mistakes = answered[:, truth != chosen]
    commonest = mistakes[:, np.lexsort((*mistakes[:2], -mistakes[2]))[:_MOST_MISTAKES]]
    return {
        "confusion": matrix[:-1, :-1].tolist(),
        "all_mistakes": mistakes.shape[1],
        "mistakes": [
            (
                quality.names[actual],
                quality.names[predicted],
                count,
                count / int(quality.actual[actual]),
            )
            for actual, predicted, count in commonest.T.tolist()
        ],
    }


def _rounded(shares: list[float | None]) -> list[float]:
    """None becomes NaN, which is written as null."""
    rounded: list[float] = np.array(shares, np.float64).round(_CHART_DECIMALS).tolist()
    return rounded
