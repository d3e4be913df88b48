"""A history made of seeded reports, with a clock of its own and no log."""

import numpy as np

from streamnb.analysis.judging import Tested
from streamnb.model.decisions import Rule
from streamnb.model.input.labels import Labels
from streamnb.monitor.findings import of_history
from streamnb.monitor.history import History
from streamnb.pipeline.metrics.reports import Report


class Simulation:
    def __init__(self, seed=0, shares=(0.5, 0.5), now=1_700_006_400.0):
        self.chance, self.shares, self.now = np.random.default_rng(seed), shares, now
        self.names, self.history = [f"c{n}" for n in range(len(shares))], History()

    def learn(self, rows, accuracy, batch=100, seconds=1.0, swapped=(), service="learner"):
        """Each batch takes `seconds`. The `swapped` classes get each other's answers."""
        classes = len(self.names)
        answers = np.arange(classes)
        answers[list(swapped)] = swapped[::-1]
        for _ in range(rows // batch):
            truths = self.chance.choice(classes, batch, p=self.shares)
            errors = (self.chance.random(batch) > accuracy) * self.chance.integers(
                1, classes, batch
            )
            chosen = np.eye(classes)[(answers[truths] + errors) % classes]
            self.judge(0.98 * chosen + 0.02 / classes, truths, service=service, has_scores=False)
            self.now += seconds

    def judge(self, probabilities, truths, rule=None, service="learner", has_scores=True):
        labels = Labels.checked([self.names[n] for n in truths.tolist()])
        chosen = (rule or Rule()).columns(probabilities, self.names)
        tested = Tested.of(probabilities, self.names, labels, chosen)
        judged = tested.judgement()
        judged.scores = tested.scores(30).packed() if has_scores else None
        self.report(service, used=len(truths), judged=judged)

    def report(self, service, **fields):
        self.history.add(Report(service, 0, self.now, **fields), self.now)

    def findings(self):
        return {
            finding.title: finding for finding in of_history(self.history, self.names, self.now)
        }
