"""The series for Prometheus. Labels are from fixed lists, partitions and bounded sets of names."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamnb.monitor.findings import of_history
from streamnb.monitor.findings.finding import KINDS
from streamnb.monitor.findings.workers import of_workers
from streamnb.monitor.history import DRIFT_KINDS, History
from streamnb.monitor.observer import Observer
from streamnb.monitor.quality_view import QualityView
from streamnb.monitor.totals import SOURCES

Samples = Mapping[tuple[str, ...], float | None]


class MetricsCollector(Collector):
    def __init__(self, observer: Observer) -> None:
        self._observer = observer

    def collect(self) -> Iterable[Metric]:
        watcher, now = self._observer.watcher, time.time()
        with watcher.lock:
            is_up = bool(watcher.answered_at) and not (watcher.outage or self._observer.is_deleted)
            families = [self._one("broker_up", "1 while the broker answers.", is_up)]
            if is_up:
                families += self._of_groups()
            families += self._of_model(now)
            # A counter that is still being replayed would look like a reset and then a surge.
            if watcher.has_caught_up:
                families += self._of_records(watcher.history)
                families += self._of_scorers(watcher.history, now)
                families += self._of_quality(watcher.history, now)
                families += self._of_inputs(watcher.history)
                families += self._of_findings(now)
            return families

    def _of_groups(self) -> Iterator[Metric]:
        lag, running = _keyed(self._observer.watcher.lag), _keyed(self._observer.watcher.running)
        yield self._family(
            "lag", "Offsets of its input that a service has yet to commit.", lag, "service"
        )
        yield self._family(
            "service_up", "1 while a service's group has a member.", running, "service"
        )

    def _of_model(self, now: float) -> Iterator[Metric]:
        if summary := self._observer.model.summary:
            yield self._one("model_version", "The version of the live model.", summary.version)
            yield self._one("model_examples", "Examples in the live model.", summary.examples)
            yield self._one("model_classes", "Classes in the live model.", summary.classes)
            yield self._one("model_keys", "Keys in the live model.", summary.keys)
            yield self._one("model_max_keys", "The cap on keys.", summary.max_keys)
            age = _age(summary.learnt_at, now)
            yield self._one("model_age_seconds", "Time since the model last changed.", age)

    def _of_records(self, history: History) -> Iterator[Metric]:
        totals, names = history.totals, history.classes.names
        for name, parts, meaning in (
            ("examples_total", ["learner.used"], "Examples learnt."),
            ("predictions_total", ["scorer.used", "server.used"], "Predictions given."),
            ("awaited_predictions_total", ["joiner.awaited"], "Predictions kept for a late label."),
            (
                "labelled_predictions_total",
                ["joiner.labelled"],
                "Predictions that got their label.",
            ),
        ):
            yield self._one(name, meaning, sum(map(totals.count, parts)))
        late = history.late_labels
        yield self._one(
            "expired_predictions_total", "Those that got none in time.", late["expired"]
        )
        yield self._one("waiting_predictions", "Those that wait for one now.", late["waiting"])
        abstained = totals.count("predicted.abstained")
        yield self._one("abstentions_total", "Predictions that gave no label.", abstained)
        refused: Samples = {tuple(pair): count for pair, count in totals.refused().items()}
        yield self._family("dead_letters_total", "Dead letters.", refused, "service", "reason")
        counts: dict[str, float] = {}
        for name, count in zip(names, totals.array("predicted.classes", len(names)), strict=True):
            counts[name] = counts.get(name, 0) + count
        yield self._family("predicted_total", "Predictions by class.", _keyed(counts), "class")

    def _of_scorers(self, history: History, now: float) -> Iterator[Metric]:
        scorers = {str(number): own for number, own in history.notes.scorers.items()}
        live = {key: own for key, own in scorers.items() if not own.pinned}
        versions = {key: own.version for key, own in scorers.items()}
        ages = {key: _age(own.learnt_at, now) for key, own in live.items()}
        behind = {
            key: self._observer.model.seconds_behind(own.version) for key, own in live.items()
        }
        for name, meaning, samples in (
            ("version", "The version that answers a partition's events.", versions),
            ("age_seconds", "Time since that version was learnt.", ages),
            ("behind_seconds", "For how long there has been a newer version.", behind),
        ):
            yield self._family(f"served_model_{name}", meaning, _keyed(samples), "partition")

    def _of_quality(self, history: History, now: float) -> Iterator[Metric]:
        names = history.classes.names
        overall = {own: QualityView(history.totals, own, names) for own in SOURCES}
        for name, figure, meaning in (
            ("judged_total", "rows", "Predictions compared with their true label."),
            ("judged_answered_total", "answered", "Those in which the scorer did not abstain."),
            ("judged_right_total", "right", "Those that were right."),
        ):
            samples = _keyed({source: getattr(own, figure) for source, own in overall.items()})
            yield self._family(name, meaning, samples, "source")

        cells = Counter[tuple[str, ...]]()
        for source, own in overall.items():
            for truth, chosen, rows in own.confusion.T.tolist():
                cells[source, names[truth], [*names, ""][chosen]] += rows
        meaning = "Judged predictions. The predicted class is empty where the scorer abstained."
        yield self._family(
            "confusion_total", meaning, cells, "source", "true_class", "predicted_class"
        )

        source = history.source(now)
        quality = QualityView.of_period(history, source, "15m", now)
        baselines = quality.baselines()
        for name, value in (
            ("accuracy", quality.accuracy),
            ("baseline_accuracy", baselines["majority"]),
            ("log_loss", quality.log_loss),
            ("baseline_log_loss", baselines["log_loss"]),
            ("calibration_error", quality.calibration_error),
        ):
            yield self._family(name, "Over the last 15 minutes.", {(source,): value}, "source")
        classes = {names[index]: quality.of_class(index) for index in quality.named_classes}
        for name in (
            "precision",
            "recall",
            "roc_auc",
            "average_precision",
            "class_calibration_error",
        ):
            figure = name.removeprefix("class_")
            samples = {(source, label): own[figure] for label, own in classes.items()}
            yield self._family(name, "Over the last 15 minutes.", samples, "source", "class")

        drifting = history.drifting(now)
        active = _keyed({kind: kind in drifting for kind in DRIFT_KINDS})
        found = _keyed({kind: history.totals.count(f"drift.{kind}") for kind in DRIFT_KINDS})
        yield self._family("drift_active", "1 while a drift holds.", active, "kind")
        yield self._family("drifts_total", "Drifts found.", found, "kind")

    def _of_inputs(self, history: History) -> Iterator[Metric]:
        fields = history.notes.inputs.fields.items()
        present = _keyed({name: own.presence.level for name, own in fields})
        known = _keyed({name: own.known_share for name, own in fields})
        types: Samples = {(name, own.type_name): 1 for name, own in fields if own.type_name}
        yield self._family("field_present_ratio", "Events that have the field.", present, "field")
        yield self._family("field_known_ratio", "Its values that the model knows.", known, "field")
        yield self._family("field_type", "1 for the type that it has now.", types, "field", "type")

    def _of_findings(self, now: float) -> Iterator[Metric]:
        samples: dict[tuple[str, ...], float] = {(kind, ""): 0 for kind in KINDS}
        # An outage takes the place of these on the page, but is no evidence that they are over.
        watcher, model = self._observer.watcher, self._observer.model
        found = *of_workers(watcher, model, now), *of_history(watcher.history, model.classes, now)
        samples |= {tag: 1 for own in found for tag in own.tags}
        yield self._family("finding", "1 while the page reports this.", samples, "kind", "subject")

    def _one(self, name: str, meaning: str, value: float | None) -> Metric:
        return self._family(name, meaning, {(): value})

    def _family(self, name: str, meaning: str, samples: Samples, *labels: str) -> Metric:
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = kind(f"streamnb_{name}", meaning, labels=["name", *labels])
        for values, value in samples.items():
            if value is not None:
                family.add_metric([self._observer.stream.name, *values], float(value))
        return family


def _keyed(values: Mapping[str, float | None]) -> Samples:
    return {(key,): value for key, value in values.items()}


def _age(since: float | None, now: float) -> float | None:
    return None if since is None else max(0.0, now - since)
