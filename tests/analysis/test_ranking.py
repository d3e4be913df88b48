"""Rankings against scikit-learn's, and thresholds against a search through every one."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import average_precision_score, roc_auc_score

from streamnb.analysis.judging import judge_probabilities
from streamnb.analysis.quality import QualitySums
from streamnb.analysis.ranking import Ranking
from streamnb.analysis.scores import Scores, ScoreSum, class_ids
from streamnb.analysis.targets import Cost, Precision, Recall
from streamnb.errors import InputError
from streamnb.model.decisions import Rule
from streamnb.model.input.labels import Labels
from streamnb.monitor.history import History
from streamnb.monitor.quality_view import QualityView
from streamnb.pipeline.metrics.reports import Report

# The share of each class, how well they are told apart, and a factor on the log odds.
MODELS = {
    "rare": ([0.995, 0.005], 2.0, 1),
    "weak": ([0.94, 0.06], 0.2, 1),
    "too sure": ([0.9, 0.1], 1.5, 40),
    "ties": ([0.7, 0.2, 0.1], 1.0, 0),
    "77 classes": ([1 / 77] * 77, 3.0, 1),
}


def scored(kind, rows=10_000):
    (shares, gap, sharpness), chance = MODELS[kind], np.random.default_rng(0)
    truths = chance.choice(len(shares), rows, p=shares)
    signs = chance.normal(size=(rows, len(shares))) + gap * np.eye(len(shares))[truths]
    logits = gap * signs + np.log(shares)
    probabilities = softmax(logits * sharpness if sharpness else logits.round(), axis=1)
    return probabilities, [str(n) for n in range(len(shares))], truths


def batches(probabilities, names, truths):
    for part in np.array_split(np.arange(len(truths)), 20):
        yield probabilities[part], names, Labels.checked(truths[part].tolist())


def as_evaluate_has_it(*data, targets=None):
    sums = QualitySums(targets=targets or {})
    for batch in batches(*data):
        sums.add(*batch)
    return sums


def as_the_monitor_has_it(*data):
    history = History()
    for step, batch in enumerate(batches(*data)):
        history.add(
            Report("learner", 0, 1e9 + 20 * step, judged=judge_probabilities(*batch)), 1e9 + 400
        )
    return QualityView.of_period(history, "test_then_train", "15m", 1e9 + 400)


@pytest.mark.parametrize("kind", MODELS)
def test_the_figures_are_scikit_learns(kind):
    probabilities, names, truths = data = scored(kind)
    exact, monitored = as_evaluate_has_it(*data).quality(), as_the_monitor_has_it(*data)
    for column in range(0, len(names), 1 + len(names) // 10):
        given = truths == column, probabilities[:, column]
        expected = roc_auc_score(*given), average_precision_score(*given)
        for quality, tolerance in (exact, 0.001), (monitored, 0.005):
            own = quality.of_class(quality.names.index(names[column]))
            assert (own["roc_auc"], own["average_precision"]) == pytest.approx(
                expected, abs=tolerance
            )
            assert own["expected"] == pytest.approx(given[1].sum(), rel=0.01)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(
    "target", [Precision(0.1), Precision(0.6), Recall(0.8), Cost(1, 20)], ids=str
)
def test_no_threshold_does_better_than_the_one_offered(kind, target):
    probabilities, names, truths = data = scored(kind, 3000)
    offered = as_evaluate_has_it(*data, targets={"1": target}).thresholds()["1"]
    own, is_true = probabilities[:, 1], truths == 1
    # Scores that differ only by rounding count as tied.
    flags = own >= np.append(np.unique(own[own > 0]) * (1 - 1e-12), 1)[:, None]
    caught, flagged = (flags & is_true).sum(axis=1), flags.sum(axis=1)
    precisions, recalls = caught / np.maximum(flagged, 1), caught / is_true.sum()
    if isinstance(target, Precision) and precisions.max() < target.least:
        assert offered["threshold"] is None
        return
    chosen = Rule({"1": offered["threshold"]}).columns(probabilities, names) == 1
    assert offered["flagged"] == chosen.sum()
    assert offered["recall"] == (chosen & is_true).sum() / is_true.sum()
    if isinstance(target, Precision):
        assert offered["precision"] >= target.least
        assert offered["recall"] == recalls[precisions >= target.least].max()
    elif isinstance(target, Recall):
        assert offered["recall"] >= target.least
        assert offered["precision"] == precisions[recalls >= target.least].max()
    else:
        assert offered["cost"] == (flagged - caught + 20 * (is_true.sum() - caught)).min()


def test_each_point_of_the_pages_curve_is_what_its_threshold_would_flag():
    probabilities, _, truths = data = scored("too sure")
    quality = as_the_monitor_has_it(*data)
    cuts = quality.ranking(quality.names.index("1")).curve(50)
    assert len(cuts) > 10
    for cut in cuts:
        flags = probabilities[:, 1] >= cut.threshold
        assert (cut.flagged, cut.recall) == (
            flags.sum(),
            (flags & (truths == 1)).sum() / truths.sum(),
        )


@pytest.mark.parametrize(("given", "error"), [(0.001, 0.9), (0.01, 0), (0.1, 0.9)])
def test_a_rare_class_that_is_wrong_tenfold_is_called_so(given, error):
    sums, truths = QualitySums(), Labels.checked((["fine"] * 99 + ["fraud"]) * 100)
    sums.add(np.tile([1 - given, given], (10_000, 1)), ["fine", "fraud"], truths)
    fraud = sums.quality().figures()["classes"]["fraud"]
    assert fraud["calibration_error"] == pytest.approx(error, abs=1e-6)
    assert fraud["expected"] == pytest.approx(10_000 * given)


def test_a_class_has_probability_0_in_the_rows_before_it_was_learnt():
    sums = QualitySums()
    sums.add(np.ones((3, 1)), ["a"], Labels.checked(["a"] * 3))
    sums.add(np.ones((1, 1)), ["a"], Labels.checked(["b"]))
    sums.add(np.array([[0.3, 0.7], [0.8, 0.2]]), ["a", "b"], Labels.checked(["b", "a"]))
    expected = roc_auc_score([0, 0, 0, 1, 1, 0], [0, 0, 0, 0, 0.7, 0.2])
    assert sums.quality().figures()["classes"]["b"]["roc_auc"] == expected


def test_a_large_batch_has_the_cells_of_its_parts():
    probabilities, names, truths = scored("77 classes", 2000)
    ids, parts = class_ids(names), np.array_split(np.arange(2000), 40)
    whole = ScoreSum(10**6, [Scores.of(probabilities, ids, truths, 32)] * 2).total()
    added = ScoreSum(10**6, [Scores.of(probabilities[n], ids, truths[n], 32) for n in parts] * 2)
    assert whole.packed() == added.total().packed()


def test_the_cells_are_bounded_and_the_counts_stay_whole():
    probabilities, names, truths = scored("rare", 100_000)
    total, ids = ScoreSum(1000), class_ids(names)
    for part in np.array_split(np.arange(100_000), 100):
        total.add(Scores.of(probabilities[part], ids, truths[part], 0))
    assert len(total.total().keys) <= 1000
    ranking = Ranking(total.total().cells(ids[1]))
    assert (ranking.positives, ranking.negatives) == (truths.sum(), 100_000 - truths.sum())
    expected = average_precision_score(truths, probabilities[:, 1])
    assert ranking.average_precision == pytest.approx(expected, abs=0.005)


def test_damaged_scores_refuse_their_report_whole():
    judged, history = judge_probabilities(*next(batches(*scored("rare", 100)))), History()
    packed = judged.scores
    judged.scores = type(packed)(packed.rows, 0, packed.shift, packed.classes[:4], packed.cells)
    with pytest.raises(InputError, match="damaged"):
        history.add(Report("learner", 0, 1e9, used=5, judged=judged), 1e9)
    assert history.totals.counts == {}
