"""Test-then-train: each row is scored before its label is learnt, which may be some time later."""

import heapq
import math
from collections import Counter
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from streamnb.analysis.judging import LOWEST_PROBABILITY
from streamnb.analysis.quality import QualitySums, share
from streamnb.analysis.tenants import Tenants
from streamnb.model.allowed import allowed_probabilities, among_allowed
from streamnb.model.input.labels import Labels, canonical
from streamnb.model.jit import Floats
from streamnb.model.served import served_scores, tune_on_served
from streamnb.model.state import Examples, ModelState

_MOST_TENANTS_LISTED = 1000


class _Waiting(NamedTuple):
    due: float
    row: int
    example: Examples
    served: bytes
    is_judged: bool


class Prequential:
    """One run of a model over a stream whose labels arrive `delay` rows late.

    If `add` is given the rows' times, the delay is in seconds. With a `tenant`, all rows are
    learnt, but the figures and the baselines are of that tenant's alone.
    """

    def __init__(
        self, model: ModelState, sums: QualitySums, delay: float, tenant: str | None = None
    ) -> None:
        self.model, self.sums, self.baselines = model, sums, Baselines()
        self.rows, self._delay, self._tenant = 0, delay, tenant
        self._waiting: list[_Waiting] = []  # A heap, as times need not be in order.

    def add(
        self, examples: Examples, times: Floats | None = None, tenants: Tenants | None = None
    ) -> None:
        if self._delay:
            self._add_with_delay(examples, times, tenants)
            return
        probabilities, truths = self.model.test_then_learn(examples), examples.labels
        probabilities = among_allowed(self.model, examples.features, probabilities)
        self.rows += len(truths)
        if tenants is not None and self._tenant is not None:
            is_own = np.array([each == self._tenant for each in tenants], np.bool_)
            probabilities, truths, tenants = probabilities[is_own], truths.only(is_own), None
        self.sums.add(probabilities, self.model.labels, truths, tenants)
        texts = list(map(canonical, truths.distinct))
        for truth in map(texts.__getitem__, truths.codes.tolist()):
            self.baselines.test(truth)
            self.baselines.learn(truth)

    def finish(self) -> dict[str, Any]:
        """Learn the labels that are still on their way, and return the figures."""
        self._learn_until(math.inf)
        figures = {"examples": self.model.examples} | self.sums.quality().figures()
        figures["baselines"] = self.baselines.sums.figures()
        if self.sums.targets:
            figures["thresholds"] = self.sums.thresholds()
        if self._tenant is not None:
            figures["tenant"] = self._tenant
        elif self.model.settings.tenant:
            figures["tenants"] = self.sums.tenants.figures(_MOST_TENANTS_LISTED)
        return figures

    def _add_with_delay(
        self, examples: Examples, times: Floats | None, tenants: Tenants | None
    ) -> None:
        model, scored = self.model, []
        for place, example in enumerate(examples.one_by_one()):
            now = self.rows if times is None else float(times[place])
            self._learn_until(now)
            (truth,), tenant = example.labels, None if tenants is None else tenants[place]
            if is_judged := self._tenant in (None, tenant):
                probabilities, _ = allowed_probabilities(model, example.features)
                scored.append((list(model.labels), probabilities, truth, tenant))
                self.baselines.test(canonical(truth))
            self.rows += 1
            due = self._delay + (self.rows if times is None else now)
            served = served_scores(model, example.features)[0]
            heapq.heappush(self._waiting, _Waiting(due, self.rows, example, served, is_judged))
        # Judging a row at a time is slow, so rows with the same classes are judged together.
        for columns, group in groupby(scored, key=lambda row: row[0]):
            _, rows, truths, names = zip(*group, strict=True)
            own = None if tenants is None else np.array(names, object)
            self.sums.add(np.concatenate(rows), columns, Labels.checked(truths), own)

    def _learn_until(self, now: float) -> None:
        while self._waiting and self._waiting[0].due <= now:
            _, _, example, served, is_judged = heapq.heappop(self._waiting)
            tune_on_served(self.model, example, [served])
            self.model.learn(example, tune=False)
            if is_judged:
                self.baselines.learn(canonical(example.labels.distinct[0]))


class BaselineSums(NamedTuple):
    rows: float
    majority: float
    repeat_last: float
    log_loss: float

    def since(self, earlier: "BaselineSums") -> "BaselineSums":
        return BaselineSums(*(now - then for now, then in zip(self, earlier, strict=True)))

    def figures(self) -> dict[str, float | None]:
        return {name: share(getattr(self, name), self.rows) for name in self._fields[1:]}


class Baselines:
    """Three naive guesses: the commonest label so far, the latest label, and the class shares."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._commonest = self._latest = ""
        self._learnt = self._scored = self._majority_right = self._repeat_right = 0
        self._loss = 0.0

    @property
    def sums(self) -> BaselineSums:
        return BaselineSums(self._scored, self._majority_right, self._repeat_right, self._loss)

    def test(self, truth: str) -> None:
        if self._learnt:
            self._scored += 1
            self._majority_right += truth == self._commonest
            self._repeat_right += truth == self._latest
            self._loss -= math.log(self._counts[truth] / self._learnt or LOWEST_PROBABILITY)

    def learn(self, truth: str) -> None:
        self._learnt += 1
        self._latest = truth
        self._counts[truth] += 1
        if self._counts[truth] > self._counts[self._commonest]:
            self._commonest = truth
