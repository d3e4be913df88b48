"""scikit-learn's Naive Bayes, learning from batches of dicts by `partial_fit`."""

from operator import itemgetter

import numpy as np
from scipy.special import softmax
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.naive_bayes import GaussianNB, MultinomialNB


class SklearnNB:
    """Hashed tokens or categories in MultinomialNB, and numbers in GaussianNB.

    Each `partial_fit` smooths the whole table again, so the hash is no wider than the data needs.
    """

    def __init__(self, rows, labels):
        self._classes = sorted(set(labels))
        self._numbers = [name for name, value in rows[0].items() if not isinstance(value, str)]
        self._strings = [name for name in rows[0] if name not in self._numbers]
        self._multinomial, self._gaussian = MultinomialNB(), GaussianNB()
        self._words = HashingVectorizer(n_features=2**16, alternate_sign=False, norm=None)
        self._categories = FeatureHasher(2**10, input_type="string", alternate_sign=False)

    def learn_many(self, rows, labels):
        for model, matrix in self._parts(rows):
            model.partial_fit(matrix, labels, classes=self._classes)

    def predict_proba_many(self, rows):
        logs = [model.predict_joint_log_proba(matrix) for model, matrix in self._parts(rows)]
        repeated_prior = self._multinomial.class_log_prior_ if len(logs) == 2 else 0
        return softmax(sum(logs) - repeated_prior, axis=1)

    def _parts(self, rows):
        if len(self._strings) == 1:
            yield self._multinomial, self._words.transform(map(itemgetter(*self._strings), rows))
        elif self._strings:
            tokens = ([f"{name}={row[name]}" for name in self._strings] for row in rows)
            yield self._multinomial, self._categories.transform(tokens)
        if self._numbers:
            yield self._gaussian, np.array(list(map(itemgetter(*self._numbers), rows)), float)
