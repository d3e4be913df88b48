"""Findings about how good the answers are."""

from collections.abc import Container, Iterator

from streamnb.monitor.falls import Fall, FallDetector
from streamnb.monitor.findings.finding import (
    BAD,
    GOOD,
    LOOKED_BACK,
    WARNING,
    Finding,
    latest,
    listed,
    quoted,
)
from streamnb.monitor.history import OF_ACCURACY, Drift, Falls, History
from streamnb.monitor.quality_view import QualityView
from streamnb.monitor.timeline import PERIODS
from streamnb.monitor.totals import SERVED, SOURCES

_ROWS_TO_JUDGE, _ROWS_OF_A_CLASS = 200, 50
_ROWS_OF_A_TENANT, _SHARE_OF_OTHERS = 100, 0.5
_LEAST_GAP_TO_BASELINE = 0.02
_LEAST_RECALL = 0.02
_MISCALIBRATION = 3  # How many times too many rows of a class may be expected, or too few.
_RECOVERY_SECONDS = 3600
_MOST_EXPLAINED = 3


def of_quality(history: History, classes: Container[str], now: float) -> Iterator[Finding]:
    """Both sources are watched, as examples may come beside late labels. Nothing is said twice."""
    shown, told = history.source(now), set[tuple[str, str]]()
    for source in sorted(SOURCES, key=lambda own: own != shown):
        for kind, finding in (
            ("accuracy", _of_accuracy(history, source)),
            ("recall", _of_recall(history, source, classes, told)),
            ("baseline", _of_baseline(history, source, now)),
        ):
            if finding and (kind == "recall" or (kind, "") not in told):
                told |= {(kind, ""), *finding.tags}
                where = "served predictions" if source == SERVED else "the learner's own tests"
                note = "" if source == shown else f" This is in {where}."
                yield finding._replace(detail=finding.detail + note)
    yield from _of_classes(history, shown, classes, now)
    yield from _of_tenants(history, shown)
    yield from map(drift_finding, history.shifted(now).values())


def drift_finding(drift: Drift) -> Finding:
    change = f"from {drift.before:.0%} to {drift.after:.0%}"
    if drift.kind in ("error", "recall"):
        what = "Accuracy" if drift.kind == "error" else f"Recall of {quoted(drift.subject)}"
        detail = f"It went {change}, as was found after {drift.examples:,} examples."
        return Finding(BAD, f"{what} fell", detail, drift.time)
    if drift.kind == "classes":
        detail = f"The share of {quoted(drift.subject)} went {change}."
        return Finding(WARNING, "Predicted classes shifted", detail, drift.time)
    detail = f"The share of predictions that are {drift.subject} sure went {change}."
    return Finding(WARNING, "Confidence shifted", detail, drift.time)


def recoveries(history: History, classes: Container[str], now: float) -> list[Finding]:
    """A recent fall is still shown after it ends, for the operator who follows up its alert."""
    every = history.notes.falls.values()
    regained = history.notes.falls[history.source(now)].accuracy.regained
    is_over = not any(falls.accuracy.fall or _fallen(falls, classes) for falls in every)
    if not (regained and is_over) or now - regained[1] > _RECOVERY_SECONDS:
        return []
    fall = regained[0]
    detail = f"It went from {fall.before:.0%} to {fall.after:.0%}. It has come back since."
    return [Finding(GOOD, "Accuracy fell", detail, fall.began)]


def _of_accuracy(history: History, source: str) -> Finding | None:
    detector = history.notes.falls[source].accuracy
    if (fall := detector.fall) is None:
        return None
    return Finding(BAD, "Accuracy fell", f"It {_course(detector, fall)}.", fall.began)


def _fallen(falls: Falls, classes: Container[str]) -> list[tuple[str, FallDetector, Fall]]:
    return [
        (name, own, own.fall) for name, own in falls.recall.items() if own.fall and name in classes
    ]


def _of_recall(
    history: History, source: str, classes: Container[str], told: set[tuple[str, str]]
) -> Finding | None:
    fallen = _fallen(history.notes.falls[source], classes)
    fallen = [each for each in fallen if ("recall_fell", each[0]) not in told]
    if not fallen:
        return None
    fallen.sort(key=lambda each: each[2].after - each[2].before)
    title = f"Recall of {listed([quoted(name) for name, _, _ in fallen])} fell"
    detail = " ".join(
        f"That of {quoted(name)} {_course(own, fall)}."
        for name, own, fall in fallen[:_MOST_EXPLAINED]
    )
    tags = [("recall_fell", name) for name, _, _ in fallen]
    return Finding(BAD, title, detail, max(fall.began for _, _, fall in fallen), tags)


def _course(detector: FallDetector, fall: Fall) -> str:
    usual, level = f"{fall.usual.rate:.0%}", detector.level or 0.0
    text = f"went from {fall.before:.0%} to {fall.after:.0%}"
    text += "" if usual == f"{fall.before:.0%}" else f", after an earlier fall from {usual}"
    is_near = level >= fall.usual.rate - OF_ACCURACY.least_fall
    return f"{text}, and is {level:.0%} lately" + (
        ", in too few rows to be sure" if is_near else ""
    )


def _of_baseline(history: History, source: str, now: float) -> Finding | None:
    """A low threshold gives up accuracy on purpose, so the probabilities themselves are judged."""
    recent, period = latest(history.timeline, now, lambda own: own.rows(source) >= _ROWS_TO_JUDGE)
    quality = QualityView(recent, source, history.classes.names)
    accuracy, baselines = quality.top_accuracy or 0.0, quality.baselines()
    if quality.rows < _ROWS_TO_JUDGE or (majority := baselines["majority"]) is None:
        return None
    is_below = majority - accuracy > max(_LEAST_GAP_TO_BASELINE, quality.rows**-0.5)
    if not is_below or (quality.log_loss or 0) < (baselines["log_loss"] or 0):
        return None
    detail = f"{accuracy:.1%} in {period}. Always giving one answer would get {majority:.1%}."
    tags = [("below_baseline", source)]
    return Finding(WARNING, "Accuracy is below the baseline", detail, tags=tags)


def _of_classes(
    history: History, source: str, classes: Container[str], now: float
) -> Iterator[Finding]:
    """Each class is judged over the shortest period in which it has enough rows."""
    missed: dict[str, str] = {}
    miscalibrated: dict[str, str] = {}
    # The learner's tests use no thresholds, so they cannot tell how often such a class is found.
    excused = {*(history.notes.setup.thresholds if source != SERVED else ())}
    excused |= {name for name, own in history.notes.falls[source].recall.items() if own.fall}
    judged = {index for index, name in enumerate(history.classes.names) if name not in classes}
    rows = 0
    for period in LOOKED_BACK:
        if rows == (rows := history.timeline.change(period, now).rows(source)):
            continue
        quality, length = QualityView.of_period(history, source, period, now), PERIODS[period].title
        for index in (own for own in quality.named_classes if own not in judged):
            name, actual = quality.names[index], int(quality.actual[index])
            ranking = quality.ranking(index)
            counts = (ranking.positives, ranking.expected) if ranking else (0, 0.0)
            if max(actual, *counts) < _ROWS_OF_A_CLASS:
                continue
            judged.add(index)
            found = int(quality.true_positives[index])
            if (
                actual >= _ROWS_OF_A_CLASS
                and found < _LEAST_RECALL * actual
                and name not in excused
            ):
                missed[name] = (
                    f"{found:,} of {actual:,} rows of {quoted(name)} were found in {length}."
                )
            if max(counts) >= max(_ROWS_OF_A_CLASS, _MISCALIBRATION * min(counts)):
                miscalibrated[name] = (
                    f"The probabilities of {quoted(name)} foretold {counts[1]:,.0f} rows in "
                    f"{length}, and {counts[0]:,} came."
                )
        if len(judged) == len(history.classes.names):
            break
    advice = " If a class is rare, give it a threshold. Find one under Quality."
    yield from _about(missed, "class_missed", "Hardly any {} is found", advice)
    yield from _about(miscalibrated, "class_miscalibrated", "The probabilities of {} are far off")


def _of_tenants(history: History, source: str) -> Iterator[Finding]:
    """Its tag is the source, as Prometheus gets no series for a tenant."""
    names, rest = history.tenants.tables[source].failing(_ROWS_OF_A_TENANT, _SHARE_OF_OTHERS)
    if names:
        title = f"Answers for {listed(list(map(quoted, names)))} are mostly wrong"
        detail = f"Other tenants get {rest:.0%} right, which is over twice as many. See Quality."
        yield Finding(WARNING, title, detail, tags=[("tenant_failing", source)])


def _about(sentences: dict[str, str], kind: str, title: str, advice: str = "") -> Iterator[Finding]:
    if sentences:
        detail = " ".join(list(sentences.values())[:_MOST_EXPLAINED]) + advice
        names, tags = listed(list(map(quoted, sentences))), [(kind, name) for name in sentences]
        yield Finding(WARNING, title.format(names), detail, tags=tags)
