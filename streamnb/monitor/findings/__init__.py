"""The findings at the top of the dashboard: what an operator should know, worst first.

Prometheus gets the same ones, so the alert rules and the page agree.
"""

from collections.abc import Collection, Sequence

from streamnb.model.format.schema import Change
from streamnb.monitor.findings.finding import BAD, GOOD, LEVELS, WAITING, WARNING, Finding, listed
from streamnb.monitor.findings.inputs import of_inputs
from streamnb.monitor.findings.quality import of_quality, recoveries
from streamnb.monitor.findings.workers import of_records, of_workers
from streamnb.monitor.history import History
from streamnb.monitor.observer import Observer
from streamnb.monitor.quality_view import QualityView
from streamnb.monitor.watcher import Watcher

_NEWS_SECONDS = 3600


def findings(observer: Observer, now: float) -> list[Finding]:
    """The caller must hold the watcher's lock."""
    watcher, model = observer.watcher, observer.model
    if outage := watcher.outage:
        has_figures = watcher.answered_at
        then = "The figures are the last known." if has_figures else "The monitor keeps trying."
        return [Finding(BAD, "Broker unreachable", f"{outage} {then}")]
    if problem := observer.problem:
        return [Finding(BAD, "The monitor cannot read the stream", problem)]
    if not watcher.has_caught_up:
        return [Finding(WAITING, "Reading the history", "The figures are not complete yet.")]
    history = watcher.history
    found = [*of_workers(watcher, model, now), *of_history(history, model.classes, now)]
    if model.problem:
        found.append(Finding(BAD, "The model cannot be read", model.problem))
    elif not model.has_loaded:
        found.append(Finding(WAITING, "Reading the model", "A large one can take a minute."))
    elif not model.summary or not model.summary.classes:
        found.append(_no_model(history))
    found.sort(key=lambda own: LEVELS.index(own.level))
    news = *recoveries(history, model.classes, now), *_of_changes(model.changes, found, now)
    return [*(found or [_all_well(watcher, now)]), *news]


def of_history(history: History, classes: Collection[str], now: float) -> list[Finding]:
    """Broken inputs come first, as they are the likely cause of whatever else is wrong.

    `classes` are the live model's, once it is read. No others are judged, as a class that was
    forgotten gets no more rows to end its findings.
    """
    classes = classes or history.classes.names
    return [*of_inputs(history, now), *of_records(history, now), *of_quality(history, classes, now)]


def _of_changes(changes: Sequence[Change], found: list[Finding], now: float) -> list[Finding]:
    """The latest change may be the cause of an alert, or the cure that has yet to be proved."""
    if not changes or now - (change := changes[-1]).time > _NEWS_SECONDS:
        return []
    what = f"{change.command}: {change.summary}" if change.summary else change.command
    has_alert = any(own.level in (BAD, WARNING) for own in found)
    note = " An alert ends only once later records disprove it." if has_alert else ""
    return [Finding(WAITING, "The model was changed", f"{what}.{note}", change.time)]


def _no_model(history: History) -> Finding:
    events = history.totals.count("predicted.without_model")
    unanswered = f" With no model yet, {events:,} events got no label." if events else ""
    advice = f"Nothing has been learnt yet.{unanswered} Try: streamnb send examples FILE"
    return Finding(WAITING, "Waiting for examples", advice)


def _all_well(watcher: Watcher, now: float) -> Finding:
    history = watcher.history
    names = [f"the {service}" for service, runs in watcher.running.items() if runs]
    if not names:
        return Finding(WAITING, "No worker is running", "Start them with: streamnb up")
    detail = f"{listed(names).capitalize()} {'keep' if len(names) > 1 else 'keeps'} up."
    recent, source = history.timeline.change("15m", now), history.source(now)
    quality = QualityView(recent, source, history.classes.names)
    if (accuracy := quality.accuracy) is not None:
        # On a slow stream the figure can be of a single row, so it must not stand alone.
        answers = f"{quality.answered:,} answer{'' if quality.answered == 1 else 's'}"
        figure = f"Accuracy is {accuracy:.1%} over 15 minutes, in {answers}."
        return Finding(GOOD, "All is well", f"{detail} {figure}")
    if recent.count("learner.used") or recent.count("joiner.labelled"):
        unjudged = "Labels have come in the last 15 minutes, but no answer was judged by them."
        return Finding(GOOD, "All is well", f"{detail} {unjudged}")
    return Finding(GOOD, "All is well", f"{detail} No label has come in 15 minutes.")
