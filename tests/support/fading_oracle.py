"""Forgetting and adaptive mode the slow, obvious way: every count is multiplied as time passes."""

import math
from collections import defaultdict
from fractions import Fraction

from tests.support.oracle import Robust, softmax


class Fading(Robust):
    """Robust mode with a half-life in examples. Labels are strings."""

    def __init__(self, half_life, **settings):
        super().__init__(**settings)
        self.factor = 0.5 ** (1 / half_life)

    def add(self, row, label, weight=1.0):
        for table in self.tables.values():
            for key in table:
                table[key] *= self.factor
        for table in self.sums, self.squares:
            for key in table:
                table[key] = Fraction(table[key] * self.factor)
        super().add(row, label, weight)

    def _of_number(self, field, x):
        # Faded sums are rounded, so a lone value would seem to have a variance.
        return super()._of_number(field, x) if len(self.tables["classes"]) > 1 else ()

    def _of_tokens(self, field, tokens):
        def count(token):
            return sum(self.tables["tokens"][field, token, c] for c in self.tables["classes"])

        return super()._of_tokens(field, [token for token in tokens if count(token) > 1e-9])


class Weighted(Fading):
    """One of adaptive mode's copies: softmax(e^β·(w_0·log π + Σ_j w_j·l_j / √m))."""

    def __init__(self, half_life, **settings):
        super().__init__(half_life, **settings)
        self.loss = 0.0
        self.weights, self.weight_squares = defaultdict(lambda: 1.0), defaultdict(lambda: 1.0)

    def learn(self, row, label, weight=1.0):
        if label in self.tables["classes"] and (terms := self.terms(row)):
            self.tune(terms, label)
        else:
            self._note_loss(self.probabilities(row).get(label, 0))
        self.add(row, label, weight)

    def tune(self, terms, label):
        scores = self._blend(terms)
        probabilities = softmax(scores)
        self._note_loss(probabilities[label])

        def surprise(values):
            return sum(p * values[c] for c, p in probabilities.items()) - values[label]

        for name, term in terms.items():
            gradient = math.exp(self.beta) * surprise(term)
            self.weight_squares[name] += gradient**2
            step = 0.3 * gradient / math.sqrt(self.weight_squares[name])
            self.weights[name] = max(self.weights[name] - step, 0.0)
        self.tune_beta(surprise(scores))

    def _note_loss(self, probability):
        self.loss = 0.99 * self.loss - math.log(max(probability, 1e-6))

    def terms(self, row):
        """By field, and under None the prior's. There are none if nothing is known."""
        evidence = {
            field: list(
                (self._of_number if type(value) is float else self._of_tokens)(field, value)
            )
            for field, value in self.read(row)
        }
        known, prior = sum(map(len, evidence.values())), self._prior()
        if not known:
            return {}
        return {None: {c: math.log(p) for c, p in prior.items()}} | {
            field: {c: sum(each[c] for each in own) / math.sqrt(known) for c in prior}
            for field, own in evidence.items()
        }

    def _scores(self, row):
        return (terms := self.terms(row)) and self._blend(terms)

    def _blend(self, terms):
        sharpness = math.exp(self.beta)
        return {
            c: sharpness * sum(self.weights[name] * term[c] for name, term in terms.items())
            for c in terms[None]
        }


class Adaptive:
    def __init__(self, **settings):
        self.copies = [Weighted(half_life, **settings) for half_life in (math.inf, 1000, 100, 10)]

    def learn(self, row, label):
        for copy in self.copies:
            copy.learn(row, label)

    def served(self, row):
        return [copy.terms(row) for copy in self.copies]

    def learn_late(self, row, label, served):
        for copy, terms in zip(self.copies, served, strict=True):
            if terms and label in terms[None]:
                copy.tune(terms, label)
            copy.add(row, label)

    def probabilities(self, row):
        shares = softmax({copy: -0.3 * copy.loss for copy in self.copies})
        mixed = defaultdict(float)
        for copy, share in shares.items():
            for label, probability in copy.probabilities(row).items():
                mixed[label] += share * probability
        return dict(mixed)
