"""A batch of probabilities, summed up for a report."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from streamnb.model.jit import Floats, Ints
from streamnb.model.labels import Label, Labels, canonical
from streamnb.pipeline.metrics.reports import BINS, NO_LABEL, Answered, Judgement, Predicted

_LOWEST_PROBABILITY = 1e-15  # As in `streamnb evaluate`.
_LATEST = 10
_LONGEST_ID = 80


def judge(names: Sequence[str], classes: Ints, confidence: Floats, of_truth: Floats) -> Judgement:
    """`classes` has the true, the chosen and the most probable of each row, by place in `names`.

    `of_truth` is the probability that the true class was given.
    """
    truth, chosen, top = classes
    bins = _bins(confidence)
    is_wrong = (chosen != truth)[chosen != NO_LABEL]
    width = len(names) + 1
    cells, counts = np.unique(truth * width + chosen + 1, return_counts=True)
    actual, predicted = cells // width, cells % width - 1
    used = np.union1d(actual, predicted[predicted != NO_LABEL])
    predicted = np.where(predicted == NO_LABEL, NO_LABEL, used.searchsorted(predicted))
    return Judgement(
        rows=len(truth),
        answered=len(is_wrong),
        right=len(is_wrong) - int(is_wrong.sum()),
        loss=abs(float(np.log(of_truth.clip(_LOWEST_PROBABILITY, 1)).sum())),
        bin_rows=np.bincount(bins, minlength=BINS).tolist(),
        bin_right=np.bincount(bins[top == truth], minlength=BINS).tolist(),
        bin_confidence=np.bincount(bins, confidence, BINS).round(6).tolist(),
        errors=np.packbits(is_wrong).tobytes(),
        classes=[names[place] for place in used.tolist()],
        confusion=list(
            zip(
                used.searchsorted(actual).tolist(), predicted.tolist(), counts.tolist(), strict=True
            )
        ),
    )


def judge_probabilities(
    probabilities: Floats, columns: Sequence[Label], truths: Labels, chosen: Ints | None = None
) -> Judgement | None:
    """Rows of zeros, which were scored before any example, are left out."""
    if not probabilities.size:
        return None
    top, rows = probabilities.argmax(axis=1), np.arange(len(truths))
    confidence = probabilities[rows, top]
    if not (was_scored := confidence > 0).any():
        return None
    place_of = {canonical(label): place for place, label in enumerate(columns)}
    truth = truths.mapped(lambda label: place_of.setdefault(canonical(label), len(place_of)))
    is_known = truth < len(columns)
    of_truth = is_known * probabilities[rows, truth * is_known]
    classes = np.stack([truth, top if chosen is None else chosen, top])[:, was_scored]
    return judge(list(place_of), classes, confidence[was_scored], of_truth[was_scored])


def sum_up_predictions(
    probabilities: Floats, columns: Sequence[Label], chosen: Ints, ids: Sequence[Any]
) -> Predicted:
    if not columns:
        return Predicted(
            [0] * BINS, latest=[Answered(_text(i), None, None) for i in ids[-_LATEST:]]
        )
    rows = np.arange(len(ids))
    confidence = probabilities[rows, probabilities.argmax(axis=1)]
    counts = np.bincount(chosen[chosen != NO_LABEL])
    latest = [
        Answered(_text(ids[row]), None, round(float(confidence[row]), 4))
        if (column := int(chosen[row])) == NO_LABEL
        else Answered(
            _text(ids[row]), canonical(columns[column]), round(float(probabilities[row, column]), 4)
        )
        for row in rows[-_LATEST:].tolist()
    ]
    return Predicted(
        np.bincount(_bins(confidence), minlength=BINS).tolist(),
        {canonical(columns[n]): int(counts[n]) for n in np.flatnonzero(counts).tolist()},
        latest,
    )


def _bins(confidence: Floats) -> Ints:
    return np.minimum(confidence * BINS, BINS - 1).astype(np.int64)


def _text(id_: Any) -> str | None:
    text = id_ if id_ is None or isinstance(id_, str) else msgspec.json.encode(id_).decode()
    return text and text[:_LONGEST_ID]
