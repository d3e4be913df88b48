"""All that the page shows, as plain data. Only the page reads it, so it may change freely."""

import time
from typing import Any

from msgspec.structs import asdict

from streamnb.analysis.judging import BINS
from streamnb.monitor.charts import quality_charts
from streamnb.monitor.classes import MAX_CLASSES
from streamnb.monitor.findings import findings
from streamnb.monitor.findings.inputs import in_words
from streamnb.monitor.findings.quality import drift_finding
from streamnb.monitor.findings.workers import STUCK_SECONDS
from streamnb.monitor.history import History
from streamnb.monitor.model_view import ModelView
from streamnb.monitor.observer import Observer
from streamnb.monitor.quality_view import QualityView
from streamnb.monitor.tenants import LATEST_ROWS
from streamnb.monitor.timeline import PERIODS, Step
from streamnb.monitor.totals import SOURCES
from streamnb.pipeline.metrics.reports import SERVER

_RATE_STEPS = 5
_WORST_TENANTS, _LATEST_CHANGES = 20, 50


def state(
    observer: Observer,
    period: str | None,
    source: str | None,
    label: str | None,
    tenant: str | None,
) -> Any:
    """`label` is the class whose thresholds are wanted, and `tenant` part of a tenant's name."""
    watcher, model = observer.watcher, observer.model
    with watcher.lock:
        now, history = time.time(), watcher.history
        timeline, totals, notes = history.timeline, history.totals, history.notes
        names = history.classes.names
        period = period if period in PERIODS else _default_period(history, now)
        sources = [own for own in SOURCES if totals.rows(own)]
        source = source if source in sources else history.source(now)
        steps, change = timeline.chart_steps(period, now), timeline.change(period, now)
        start, latest = timeline.start_of(period, now), timeline.steps("2m", now)[-_RATE_STEPS:]
        return {
            "name": watcher.stream.name,
            "now": now,
            "period": period,
            "findings": [own._asdict() for own in findings(observer, now)],
            "is_current": not watcher.outage and not observer.problem,
            "has_figures": watcher.answered_at is not None,
            "has_gap": notes.has_gap,
            "totals": dict(totals.counts),
            "change": change.counts,
            "services": {
                service: {
                    "lag": lag,
                    "runs": watcher.running[service],
                    "is_stuck": watcher.stalls.seconds(service) > STUCK_SECONDS,
                    "rate": _rate(latest, service),
                }
                for service, lag in watcher.lag.items()
            },
            "server_rate": _rate(latest, SERVER),
            "model": model.summary and model.summary._asdict(),
            "scorers": _scorers(history, model),
            "times": [step.start for step in steps],
            "throughput": {own: [_rate([step], own) for step in steps] for own in watcher.lag},
            "lag": {own: [step.lag.get(own) for step in steps] for own in watcher.lag},
            "source": source,
            "sources": sources,
            "quality": _quality(history, source, period, steps, label, now),
            "tenants": _tenants(history, model, source, tenant or ""),
            "changes": model.changes[: -_LATEST_CHANGES - 1 : -1],
            "all_changes": len(model.changes),
            "most_classes": MAX_CLASSES if len(names) > MAX_CLASSES else None,
            "thresholds": list(notes.setup.thresholds.items()),
            "late_labels": history.late_labels,
            "inputs": _inputs(history, now),
            "predicted": _predicted(steps, names),
            "drifts": [
                drift_finding(drift)._asdict() | {"kind": drift.kind, "source": drift.source}
                for drift in notes.drifts
                if drift.time >= start
            ],
            "predictions": notes.predictions[::-1],
            "letters": notes.letters[::-1],
            "refused": [[*pair, count] for pair, count in totals.refused().items() if count],
        }


def _quality(
    history: History, source: str, period: str, steps: list[Step], label: str | None, now: float
) -> dict[str, Any]:
    quality = QualityView.of_period(history, source, period, now)
    parts = [QualityView(step.change, source, quality.names) for step in steps]
    over_time = [(part, quality.baselines(part)) for part in parts]
    # Unless the reader chooses, the class to show is one that the scorer has a threshold for.
    wanted = [label] if label else history.notes.setup.thresholds
    commonest = None if quality.commonest is None else quality.names[quality.commonest]
    charts = quality_charts(quality, quality.baselines(), over_time, wanted, has_every_curve=False)
    return charts | {"commonest": commonest}


def _tenants(history: History, model: ModelView, source: str, search: str) -> dict[str, Any] | None:
    table = history.tenants.tables[source]
    if not (table or (model.summary and model.summary.has_tenants)):
        return None
    return table.figures(_WORST_TENANTS, search, with_times=True) | {"latest_rows": LATEST_ROWS}


def _inputs(history: History, now: float) -> dict[str, Any]:
    inputs = history.notes.inputs
    changes = {change.name: change for change in inputs.changes(now)}
    fields = [
        {
            "name": name,
            "present": watch.presence.level,
            "type": watch.type_name,
            "known": watch.known_share,
            "learnt": watch.learnt,
            "change": (change := changes.get(name)) and in_words(change),
            "is_harmful": change and change.is_harmful,
        }
        for name, watch in sorted(
            inputs.fields.items(), key=lambda own: (own[0] not in changes, own[0])
        )
    ]
    return {"sampled": inputs.rows, "is_cut": inputs.is_cut, "fields": fields}


def _default_period(history: History, now: float) -> str:
    """The shortest period that covers the history. It is a day at most, unless that is empty."""
    timeline = history.timeline
    for period in PERIODS:
        if timeline.start_of(period, now) <= (timeline.began or now):
            break
        if period == "24h" and any(timeline.change(period, now).counts.values()):
            break
    return period


def _rate(steps: list[Step], service: str) -> float:
    used = sum(step.change.count(f"{service}.used") for step in steps)
    return used / sum(step.seconds for step in steps) if steps else 0.0


def _scorers(history: History, model: ModelView) -> list[dict[str, Any]]:
    """The scorers that made the latest report for at least one partition."""
    scorers: dict[str, dict[str, Any]] = {}
    for partition, serving in sorted(history.notes.scorers.items()):
        behind = 0.0 if serving.pinned else model.seconds_behind(serving.version)
        first = asdict(serving) | {"partitions": [], "behind": behind}
        scorers.setdefault(serving.worker, first)["partitions"].append(partition)
    return list(scorers.values())


def _predicted(steps: list[Step], names: list[str]) -> dict[str, Any]:
    classes = [step.change.array("predicted.classes", len(names)).tolist() for step in steps]
    bins = [step.change.array("predicted.bins", BINS).tolist() for step in steps]
    by_class = zip(names, zip(*classes, strict=True), strict=bool(steps))
    return {
        "classes": [[name, counts] for name, counts in by_class if any(counts)],
        "bins": list(zip(*bins, strict=True)),
    }
