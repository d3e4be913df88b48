"""Findings about the workers, and about what they do with records."""

from collections.abc import Iterator

from streamnb.monitor.findings.finding import BAD, WARNING, Finding, latest
from streamnb.monitor.history import History
from streamnb.monitor.model_view import ModelView
from streamnb.monitor.totals import Totals
from streamnb.monitor.watcher import Watcher
from streamnb.pipeline.stream import INPUT_OF

STUCK_SECONDS = 20

_LEAST_LAG = 1_000
_LAG_SECONDS = 10  # A busy worker is always some batches behind.
_STALE_SECONDS = 30
_ENOUGH_RECORDS = 100
_MOST_REFUSED = 0.01
_MOST_ABSTAINED, _LEAST_ABSTENTIONS = 0.9, 20
_LONGEST_REASON = 200
_CONSEQUENCES = {
    "learner": ("The model is not being updated.", "learn"),
    "scorer": ("Events get no predictions.", "score"),
    "joiner": ("Late labels are not being joined.", "join"),
}


def of_workers(watcher: Watcher, model: ModelView, now: float) -> Iterator[Finding]:
    history = watcher.history
    recent = history.timeline.change("2m", now)
    seconds = min(120, max(1, now - (history.timeline.began or now)))
    for service, lag in watcher.lag.items():
        name, rate = service.capitalize(), recent.count(f"{service}.used") / seconds
        consequence, command = _CONSEQUENCES[service]
        if not watcher.running[service]:
            advice = f"{consequence} Start it with: streamnb {command}"
            if lag:
                yield Finding(BAD, f"{name} stopped, {lag:,} behind", advice)
            elif history.totals.count(f"{service}.used"):
                yield Finding(WARNING, f"{name} stopped", advice)
        elif (stall := watcher.stalls.seconds(service)) > STUCK_SECONDS:
            detail = (
                f"It is in its group, but a partition of its input has not moved for {stall:,.0f} "
                "s. It may be frozen, restoring, or behind an open transaction. See its log."
            )
            tags = [("service_stuck", service)]
            yield Finding(BAD, f"{name} stuck, {lag:,} behind", detail, tags=tags)
        elif lag > max(_LEAST_LAG, _LAG_SECONDS * rate):
            detail = f"It has done {rate:,.0f} records a second lately. More copies would help."
            yield Finding(WARNING, f"{name} {lag:,} behind", detail)
    for serving in history.notes.scorers.values() if watcher.running.get("scorer") else ():
        if not serving.pinned and (late := model.seconds_behind(serving.version)) > _STALE_SECONDS:
            detail = f"{serving.worker} has not taken up a version that is {late:,.0f} s old."
            yield Finding(WARNING, "A scorer serves an old model", detail)
            break


def of_records(history: History, now: float) -> Iterator[Finding]:
    for service in INPUT_OF:
        yield from _of_refusals(history, service, now)
    recent, period = latest(
        history.timeline, now, lambda own: own.count("predicted.scored") >= _LEAST_ABSTENTIONS
    )
    scored, abstained = recent.count("predicted.scored"), recent.count("predicted.abstained")
    if abstained >= max(_LEAST_ABSTENTIONS, _MOST_ABSTAINED * scored):
        title = f"The scorer abstains on {abstained / scored:.0%} of events"
        detail = f"{abstained:,} got no label in {period}. Check --min-confidence and --threshold."
        yield Finding(BAD, title, detail, tags=[("abstaining", "scorer")])


def _of_refusals(history: History, service: str, now: float) -> Iterator[Finding]:
    """Each service is judged alone, or a busy one would hide another that refuses everything."""

    def counts(totals: Totals) -> tuple[int, int]:
        refused = sum(n for (own, _), n in totals.refused().items() if own == service)
        taken = (totals.count(f"{service}.{name}") for name in ("used", "awaited"))
        return refused, refused + sum(taken)

    if not counts(history.totals)[0]:
        return
    recent, period = latest(history.timeline, now, lambda own: counts(own)[1] >= _ENOUGH_RECORDS)
    refused, records = counts(recent)
    if refused > _MOST_REFUSED * records:
        share, detail = refused / records, f"{refused:,} in {period}."
        for letter in [own for own in history.notes.letters if own.service == service][-1:]:
            cut = "…" if len(letter.reason) > _LONGEST_REASON else "."
            detail += f" The latest: {letter.reason[:_LONGEST_REASON]}{cut}"
        title = f"{share:.0%} of the {service}'s records refused"
        level = BAD if share > 0.5 else WARNING
        yield Finding(level, title, detail, tags=[("records_refused", service)])
