"""river's Naive Bayes, set up as someone who knows river and has seen the data would do it.

Like streamnb it keeps its default smoothing: nothing is tuned for one data set.
"""

import math
import re
from collections.abc import Sequence
from typing import Any

from river import base, feature_extraction, naive_bayes

Row = dict[str, Any]

_CHINESE = re.compile(r"[\u4e00-\u9fff]")


def build(rows: Sequence[Row]) -> base.Estimator:
    """An untrained model that takes these rows as they are."""
    columns: dict[str, set[Any]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, set()).add(value)
    categories = {name for name, values in columns.items() if _is_category(values)}
    if not categories:
        return naive_bayes.GaussianNB()
    if len(columns) == 1:
        ((name, texts),) = columns.items()
        return _bag_of_words(name, texts) | naive_bayes.MultinomialNB()
    return MixedNB(categories)


def _is_category(values: set[Any]) -> bool:
    # A Gaussian on columns of 0 and 1 is little better than guessing.
    return values <= {0, 1} or any(isinstance(value, str) for value in values)


def _bag_of_words(name: str, texts: set[str]) -> feature_extraction.BagOfWords:
    if sum(bool(_CHINESE.search(text)) for text in texts) > len(texts) / 2:
        # Chinese has no spaces, so the default pattern would take a whole clause for one word.
        # Pairs of characters stand in for words, and add about two points.
        return feature_extraction.BagOfWords(on=name, tokenizer_pattern=r"\S", ngram_range=(1, 2))
    return feature_extraction.BagOfWords(on=name)


class MixedNB(base.Classifier):
    """MultinomialNB on the categories times GaussianNB on the rest, with the prior taken once.

    river has no Naive Bayes for a row that holds both, nor one made for categories.
    """

    def __init__(self, categories: set[str]) -> None:
        self.categories = categories
        self._multinomial = naive_bayes.MultinomialNB()
        self._gaussian = naive_bayes.GaussianNB()

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Row, y: Any) -> None:
        counts, numbers = self._split(x)
        self._multinomial.learn_one(counts, y)
        self._gaussian.learn_one(numbers, y)

    def predict_proba_one(self, x: Row, **kwargs: Any) -> dict[Any, float]:
        counts, numbers = self._split(x)
        logs = self._multinomial.joint_log_likelihood(counts)
        for label, joint in self._gaussian.joint_log_likelihood(numbers).items():
            logs[label] += joint - math.log(self._gaussian.p_class(label))
        highest = max(logs.values(), default=0.0)
        odds = {label: math.exp(log - highest) for label, log in logs.items()}
        total = sum(odds.values())
        return {label: share / total for label, share in odds.items()}

    def _split(self, x: Row) -> tuple[Row, Row]:
        counts = {f"{name}={value}": 1 for name, value in x.items() if name in self.categories}
        return counts, {name: value for name, value in x.items() if name not in self.categories}
