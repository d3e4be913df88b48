"""Summing up one batch of predictions, for `evaluate` and for the workers' reports alike.

The structs here are written to the metrics topic, so their field names are a stored format.
"""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct

from streamnb.analysis.scores import PackedScores, Scores, class_ids
from streamnb.analysis.tenants import Tenants, TenantSums, sum_by_tenant
from streamnb.model.decisions import ABSTAIN
from streamnb.model.input.labels import Label, Labels, canonical
from streamnb.model.jit import Floats, Ints

BINS = 10  # Rows are binned by confidence, which is a row's highest probability.

# A class that has not been seen yet has probability 0, which would make the log loss infinite.
LOWEST_PROBABILITY = 1e-15
_REPORTED_DECIMALS = 6
# A report has scores only for a model with at most this many classes, as it lists every one.
MOST_RANKED_CLASSES = 1000
_LATEST_PREDICTIONS = 10
_LONGEST_ID = 80

Count = Annotated[int, Meta(ge=0, le=1 << 40)]
Sum = Annotated[float, Meta(ge=0, le=1e15)]
Histogram = Annotated[list[Count], Meta(min_length=BINS, max_length=BINS)]


class Judgement(Struct, omit_defaults=True):
    """Sums over a batch of predictions that were compared with their true labels."""

    rows: Count
    answered: Count  # The rows on which the decision rule did not abstain.
    right: Count
    loss: Sum  # The sum of -ln P(true class).
    bin_rows: Histogram
    bin_right: Histogram  # The rows whose most probable class was true, whatever the rule chose.
    bin_confidence: Annotated[list[Sum], Meta(min_length=BINS, max_length=BINS)]
    errors: bytes = b""  # One bit for each answered row, in order. It is set if the row was wrong.
    classes: list[str] = []
    # Each entry is: index of the true class, index of the predicted class or ABSTAIN, rows.
    confusion: list[tuple[Count, int, Count]] = []
    scores: PackedScores | None = None
    tenants: TenantSums | None = None

    def __post_init__(self) -> None:
        known = len(self.classes)
        if not all(t < known and ABSTAIN <= p < known for t, p, _ in self.confusion):
            raise ValueError("the confusion names a class that is not listed")


class Answered(Struct, array_like=True):
    """One prediction, as the dashboard lists it."""

    id: str | None
    label: str | None
    confidence: float | None


class Predicted(Struct, omit_defaults=True):
    """Sums over a batch of predictions whose true labels are not known."""

    bin_rows: Histogram  # Rows that were scored before any example are left out.
    classes: dict[str, Count] = {}
    latest: list[Answered] = []
    abstained: Count = 0


def judge(
    names: Sequence[str],
    classes: Ints,
    confidence: Floats,
    of_truth: Floats,
    tenants: Tenants | None = None,
    exact: bool = False,
) -> Judgement:
    """Compare predictions with their true labels.

    Args:
        names: The classes.
        classes: Shape (3, rows). The true, the chosen and the most probable class of each row,
            as indices into `names`.
        confidence: The highest probability of each row.
        of_truth: The probability that each row gave to its true class.
        tenants: Whose each row is, if the model has tenants.
        exact: Round no sum, and leave out no tenant. Those keep a worker's report short.
    """
    truth, chosen, top = classes
    bins = _bins(confidence)
    sums = np.bincount(bins, confidence, BINS)
    is_wrong = (chosen != truth)[chosen != ABSTAIN]
    # Each pair of true and chosen class is coded as one number, so that `unique` can count them.
    width = len(names) + 1
    cells, counts = np.unique(truth * width + chosen + 1, return_counts=True)
    actual, predicted = cells // width, cells % width - 1
    used = np.union1d(actual, predicted[predicted != ABSTAIN])
    predicted = np.where(predicted == ABSTAIN, ABSTAIN, used.searchsorted(predicted))
    losses = np.abs(np.log(of_truth.clip(LOWEST_PROBABILITY, 1)))
    judged = Judgement(
        rows=len(truth),
        answered=len(is_wrong),
        right=len(is_wrong) - int(is_wrong.sum()),
        loss=float(losses.sum()),
        bin_rows=np.bincount(bins, minlength=BINS).tolist(),
        bin_right=np.bincount(bins[top == truth], minlength=BINS).tolist(),
        bin_confidence=(sums if exact else sums.round(_REPORTED_DECIMALS)).tolist(),
        errors=np.packbits(is_wrong).tobytes(),
        classes=[names[index] for index in used.tolist()],
        confusion=list(
            zip(
                used.searchsorted(actual).tolist(), predicted.tolist(), counts.tolist(), strict=True
            )
        ),
    )
    if tenants is not None:
        judged.tenants = sum_by_tenant(tenants, chosen != ABSTAIN, chosen == truth, losses, exact)
    return judged


class Tested(NamedTuple):
    """Probabilities and true labels, without the rows that were scored before any example."""

    names: list[str]  # One for each column, and then the true classes that have no column.
    probabilities: Floats
    classes: Ints  # As `judge` takes them.
    tenants: Tenants | None

    @classmethod
    def of(
        cls,
        probabilities: Floats,
        columns: Sequence[Label],
        truths: Labels,
        chosen: Ints | None = None,
        tenants: Tenants | None = None,
    ) -> "Tested | None":
        """None means that no row is left."""
        if not probabilities.size:
            return None
        top = probabilities.argmax(axis=1)
        index_of = {canonical(label): index for index, label in enumerate(columns)}
        truth = truths.mapped(lambda label: index_of.setdefault(canonical(label), len(index_of)))
        classes = np.stack([truth, top if chosen is None else chosen, top])
        if not (was_scored := probabilities[np.arange(len(top)), top] > 0).all():
            probabilities, classes = probabilities[was_scored], classes[:, was_scored]
            tenants = None if tenants is None else tenants[was_scored]
        return cls(list(index_of), probabilities, classes, tenants) if len(probabilities) else None

    def judgement(self, exact: bool = False) -> Judgement:
        truth, _, top = self.classes
        rows, is_known = np.arange(len(truth)), truth < self.probabilities.shape[1]
        of_truth = is_known * self.probabilities[rows, truth * is_known]
        confidence = self.probabilities[rows, top]
        return judge(self.names, self.classes, confidence, of_truth, self.tenants, exact)

    def scores(self, shift: int) -> Scores:
        return Scores.of(self.probabilities, class_ids(self.names), self.classes[0], shift)


def judge_probabilities(
    probabilities: Floats, columns: Sequence[Label], truths: Labels, tenants: Tenants | None = None
) -> Judgement | None:
    """For a report, judge a matrix of probabilities, which has one column for each of `columns`."""
    if (tested := Tested.of(probabilities, columns, truths, tenants=tenants)) is None:
        return None
    judged = tested.judgement()
    if len(tested.names) <= MOST_RANKED_CLASSES:
        judged.scores = tested.scores(reported_shift(len(tested.names))).packed()
    return judged


def reported_shift(classes: int) -> int:
    """A doubling of the odds has 128 cells with two classes, and 16 with 16 classes or more."""
    return 26 + min(classes.bit_length(), 5)


def sum_up_predictions(
    probabilities: Floats, columns: Sequence[Label], chosen: Ints, ids: Sequence[Any]
) -> Predicted:
    """Count predictions by class and by confidence, and keep the last few with their ids."""
    if not columns:
        return Predicted(
            [0] * BINS,
            latest=[Answered(_id_as_text(i), None, None) for i in ids[-_LATEST_PREDICTIONS:]],
        )
    rows = np.arange(len(ids))
    confidence = probabilities[rows, probabilities.argmax(axis=1)]
    counts = np.bincount(chosen[chosen != ABSTAIN])
    latest = [
        Answered(_id_as_text(ids[row]), None, round(float(confidence[row]), 4))
        if (column := int(chosen[row])) == ABSTAIN
        else Answered(
            _id_as_text(ids[row]),
            canonical(columns[column]),
            round(float(probabilities[row, column]), 4),
        )
        for row in rows[-_LATEST_PREDICTIONS:].tolist()
    ]
    return Predicted(
        np.bincount(_bins(confidence), minlength=BINS).tolist(),
        {canonical(columns[n]): int(counts[n]) for n in np.flatnonzero(counts).tolist()},
        latest,
        len(chosen) - int(counts.sum()),
    )


def add_predicted(total: Predicted, later: Predicted) -> None:
    total.bin_rows = list(map(int.__add__, total.bin_rows, later.bin_rows))
    for label, count in later.classes.items():
        total.classes[label] = total.classes.get(label, 0) + count
    total.abstained += later.abstained
    total.latest = (total.latest + later.latest)[-_LATEST_PREDICTIONS:]


def _bins(confidence: Floats) -> Ints:
    return np.minimum(confidence * BINS, BINS - 1).astype(np.int64)


def _id_as_text(id_: Any) -> str | None:
    text = id_ if id_ is None or isinstance(id_, str) else msgspec.json.encode(id_).decode()
    return text and text[:_LONGEST_ID]
