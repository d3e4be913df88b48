"""Test-then-train: each row is scored before its label is learnt, which may be some rows later."""

from collections import deque
from typing import Any

from streamnb.model.decisions import Rule
from streamnb.model.quality import Baselines, Quality
from streamnb.model.served import served_scores, tune_on_served
from streamnb.model.state import Examples, ModelState


class Prequential:
    def __init__(self, model: ModelState, rule: Rule, delay: int) -> None:
        self._model, self._delay = model, delay
        self._quality, self._baselines = Quality(rule), Baselines(delay)
        self._waiting: deque[tuple[Examples, bytes]] = deque()

    def add(self, examples: Examples) -> None:
        model = self._model
        self._baselines.add(examples.labels)
        if not self._delay:
            probabilities = model.test_then_learn(examples)
            self._quality.add(probabilities, model.labels, examples.labels)
            return
        for example in examples.one_by_one():
            self._quality.add(model.probabilities(example.features), model.labels, example.labels)
            self._waiting.append((example, served_scores(model, example.features)[0]))
            if len(self._waiting) > self._delay:
                self._learn_next()

    def finish(self) -> dict[str, Any]:
        """Learn the labels that are still on their way, and return the figures."""
        while self._waiting:
            self._learn_next()
        figures = {"examples": self._model.examples} | self._quality.figures()
        return figures | {"baselines": self._baselines.figures()}

    def _learn_next(self) -> None:
        example, served = self._waiting.popleft()
        tune_on_served(self._model, example, [served])
        self._model.learn(example, tune=False)
