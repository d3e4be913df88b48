"""The monitor's own copy of the model, to describe, to search and to try events on."""

import time
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from streamnb.analysis.description import describe
from streamnb.analysis.search import search
from streamnb.errors import InputError
from streamnb.model.input.labels import canonical
from streamnb.model.state import ModelState
from streamnb.monitor.classes import MAX_CLASSES
from streamnb.monitor.tenants import Forgotten
from streamnb.monitor.trial import trial
from streamnb.pipeline.intake import Preprocess
from streamnb.pipeline.metrics.reports import Setup
from streamnb.pipeline.model_topic.follower_thread import FollowerThread
from streamnb.pipeline.stream import Stream

_TOP, _MOST_FIELDS = 12, 60
_MOST_MATCHES, _MOST_CLASSES_FOUND = 50, 20
_LONGEST_TEXT = 200


class ModelSummary(NamedTuple):
    id: str
    version: int
    examples: int
    classes: int
    keys: int
    max_keys: int
    mode: str
    learnt_at: float | None
    epoch: int  # How many commands have changed it.
    has_tenants: bool


class ModelView(FollowerThread):
    def __init__(self, stream: Stream) -> None:
        super().__init__(stream, keeps_spare=False)
        self.summary: ModelSummary | None = None  # It is replaced whole, so reading needs no lock.
        # These two are replaced whole too.
        self.classes: frozenset[str] = frozenset()
        self.forgotten: list[Forgotten] = []
        # Each entry is a version and the time at which it was first seen.
        self._versions = deque[tuple[int, float]](maxlen=900)
        self._description: dict[str, Any] = {}
        self._described: ModelSummary | None = None
        self._next_description = 0.0

    def seconds_behind(self, version: int) -> float:
        """For how long there has been a newer version than this."""
        newer = (seen for own, seen in list(self._versions) if own > version)
        return time.monotonic() - next(newer, time.monotonic()) if self._versions else 0.0

    def description(self) -> dict[str, Any] | None:
        """Describing sorts every key, so it is done on request, and seldom for a large model."""
        with self.lock:
            if (model := self._model) is None:
                return None
            summary, described = self.summary, self._described
            assert summary
            is_another = (
                described is None or described.id != summary.id or described.epoch != summary.epoch
            )
            if is_another or (described != summary and time.monotonic() > self._next_description):
                started, self._described = time.monotonic(), summary
                self._description = {
                    "id": summary.id,
                    "epoch": summary.epoch,
                    "version": summary.version,
                } | _described(model)
                self._next_description = started + 20 * (time.monotonic() - started)
            return self._description

    def search(self, word: str, label: str) -> dict[str, Any] | None:
        """`label` is the whole name of a class, or else part of the names of some."""
        with self.lock:
            if (model := self._model) is None:
                return None
            names, counts = list(map(canonical, model.labels)), list(model.class_counts.values())
            places = [place for place, name in enumerate(names) if name == label] or [
                place for place, name in enumerate(names) if label.casefold() in name.casefold()
            ]
            found = search(model, word, model.order[np.array(places, int)], _MOST_MATCHES)
            version = self.stamp.version
        for match in found.matches:
            match.value = _shortened(match.value)
        return found._asdict() | {
            "version": version,
            "classes": [(names[place], counts[place]) for place in places[:_MOST_CLASSES_FOUND]],
            "all_classes": len(places),
        }

    def answer(self, event: bytes, setup: Setup, preprocess: Preprocess | None) -> dict[str, Any]:
        with self.lock:
            if (model := self._model) is None:
                raise InputError("there is no model yet; send some examples first")
            return trial(event, model, self.stamp, setup, preprocess)

    @property
    def _model(self) -> ModelState | None:
        return self.model if self.model and self.model.labels else None

    def on_update(self) -> None:
        if self.summary and self.summary.id != self.stamp.id:
            self._versions.clear()
        if (model := self.model) is None:
            self.summary, self.classes, self.forgotten = None, frozenset(), []
            return
        stamp, settings, now = self.stamp, model.settings, time.monotonic()
        sizes = len(model.labels), model.keys, settings.max_keys
        old, self.summary = (
            self.summary,
            ModelSummary(
                stamp.id,
                stamp.version,
                stamp.examples,
                *sizes,
                settings.mode,
                self.learnt_at,
                len(self.changes),
                bool(settings.tenant),
            ),
        )
        is_another = not old or (old.id, old.epoch) != (stamp.id, len(self.changes))
        if is_another or len(self.classes) != len(model.labels):
            self.classes = frozenset(map(canonical, model.labels))
        if is_another:
            times = {change.id: change.time for change in self.changes}
            self.forgotten = [
                Forgotten(times[own.change], own)
                for own in self.erasures
                if own.kind == "tenant" and own.change in times
            ]
        version, seen = self._versions[-1] if self._versions else (-1, 0.0)
        if stamp.version > version and now - seen >= 1:
            self._versions.append((stamp.version, now))


def _described(model: ModelState) -> dict[str, Any]:
    whole = describe(model.stored(), _TOP, most_classes=MAX_CLASSES, most_tables=_MOST_FIELDS)
    for own in whole.classes:
        for telling in own.telling:
            telling.value = _shortened(telling.value)
    return {
        "examples": whole.examples,
        "classes": whole.classes,
        "all_classes": len(model.labels),
        "all_fields": len(whole.tokens) + len(whole.numbers) + whole.omitted_tables,
        "tokens": [
            {
                "field": table.field,
                "distinct": table.distinct,
                "total": sum(table.totals),
                "formula": table.formula,
                "values": [[_shortened(v.text), v.probabilities] for v in table.values],
            }
            for table in whole.tokens
        ],
        "numbers": whole.numbers,
    }


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
