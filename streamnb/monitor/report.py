"""`evaluate --report`: the dashboard's quality charts as one HTML file."""

import html
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamnb.analysis.prequential import BaselineSums, Prequential
from streamnb.analysis.quality import Quality, QualitySums
from streamnb.analysis.tenants import Tenants
from streamnb.model.jit import Floats
from streamnb.model.state import Examples, ModelState
from streamnb.monitor.assets import PLOTLY, STATIC
from streamnb.monitor.charts import quality_charts

_FIRST_STEP, _MOST_STEPS = 20, 80
_SCRIPTS = "dom", "charts", "confusion", "thresholds", "quality", "tenants"


class _Mark(NamedTuple):
    rows: int
    quality: Quality
    baselines: BaselineSums


class ReportedRun(Prequential):
    """A run that also notes its figures every `_step` rows. The step doubles as rows come."""

    def __init__(
        self, model: ModelState, sums: QualitySums, delay: float, tenant: str | None = None
    ) -> None:
        super().__init__(model, sums, delay, tenant)
        self._marks, self._step = [self._mark()], _FIRST_STEP

    def add(
        self, examples: Examples, times: Floats | None = None, tenants: Tenants | None = None
    ) -> None:
        left = np.arange(len(examples.labels))
        while len(left):
            part, left = np.split(left, [self._step - self.rows % self._step])
            super().add(
                examples.only(part),
                None if times is None else times[part],
                None if tenants is None else tenants[part],
            )
            if self.rows % self._step == 0:
                self._marks.append(self._mark())
            if len(self._marks) > _MOST_STEPS:
                self._marks, self._step = self._marks[::2], 2 * self._step

    def write(self, path: Path, figures: dict[str, Any], title: str, delay: str) -> None:
        """`figures` are those that the terminal gets."""
        # A last step of a few rows would be noise, so it is merged with the step before.
        marks = [*(self._marks[:-1] or self._marks), last := self._mark()]
        steps = [
            (
                b.quality.since(a.quality, last.quality.names),
                b.baselines.since(a.baselines).figures(),
            )
            for a, b in pairwise(marks)
        ]
        quality, wanted = self.sums.quality(), self.sums.targets
        data = {
            "examples": figures["examples"],
            "delay": delay,
            "rows": [mark.rows for mark in marks[1:]],
            "thresholds": list(figures.get("thresholds", {}).items()),
            "tenant": figures.get("tenant"),
            "tenants": figures.get("tenants"),
            "comparison": figures.get("comparison"),
            "quality": quality_charts(quality, figures["baselines"], steps, wanted, True),
        }
        path.write_text(_page(title, data), "utf-8", errors="replace")

    def _mark(self) -> _Mark:
        return _Mark(self.rows, self.sums.so_far(), self.baselines.sums)


def _page(title: str, data: dict[str, Any]) -> str:
    scripts = [PLOTLY, *(STATIC / f"{name}.js" for name in _SCRIPTS)]
    return (
        (STATIC / "report.html")
        .read_text("utf-8")
        .format(
            title=html.escape(title),
            style=(STATIC / "style.css").read_text("utf-8"),
            # With no "<" in it, a label cannot end the element that holds the data.
            data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
            scripts="\n".join(f"<script>{own.read_text('utf-8')}</script>" for own in scripts),
            report=(STATIC / "report.js").read_text("utf-8"),
        )
    )
