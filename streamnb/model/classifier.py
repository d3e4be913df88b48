"""The public classifier."""

import os
from collections.abc import Mapping
from itertools import compress
from typing import Any, Self

import msgspec
import numpy as np
from river import base

from streamnb.errors import InputError, SettingsError
from streamnb.model import container, frames
from streamnb.model.jit import Floats
from streamnb.model.labels import Label, canonical, checked_label, map_distinct, too_many_classes
from streamnb.model.model_file import read_model, write_model
from streamnb.model.settings import Settings, differences
from streamnb.model.state import ModelState
from streamnb.model.stored import mean_tuning
from streamnb.model.weights import checked_weight


class NaiveBayes(base.MiniBatchClassifier):
    """Online Naive Bayes over categories, text, token counts and numbers.

    Classes, fields and values may first appear at any time, and missing values are skipped. A call
    that raises `InputError` has changed nothing.

    Parameters
    ----------
    features
        Field names or glob patterns, each with its kind: `category`, `text`, `counts`, `number` or
        `ignore`. A field that none matches takes its kind from each value.
    mode
        `robust` for accuracy and calibrated probabilities, `textbook` for the classic formulas.
    alpha
        Additive smoothing in textbook mode. 0 is maximum likelihood.
    word_pairs
        Whether robust mode also counts adjacent pairs of tokens.
    origins
        For a number that lies far from zero, a typical value. Robust mode's histograms are finest
        around it.

    Examples
    --------
    >>> model = NaiveBayes()
    >>> model.learn_one({"text": "win a free prize", "links": 3}, "spam")
    >>> model.learn_one({"text": "team lunch at noon", "links": 0}, "ham")
    >>> model.predict_one({"text": "Lunch"})
    'ham'
    >>> model.class_counts
    {'ham': 1.0, 'spam': 1.0}
    """

    def __init__(
        self,
        features: Mapping[str, str] | None = None,
        mode: str = "robust",
        alpha: float = 1.0,
        *,
        word_pairs: bool = True,
        origins: Mapping[str, float] | None = None,
    ) -> None:
        self.features = features
        self.mode = mode
        self.alpha = alpha
        self.word_pairs = word_pairs
        self.origins = origins
        try:
            kinds = {str(pattern): str(kind) for pattern, kind in (features or {}).items()}
            typical = {str(field): float(origin) for field, origin in (origins or {}).items()}
            alpha = float(alpha)
        except (AttributeError, TypeError, ValueError) as error:
            raise SettingsError(
                f"A setting has the wrong type ({error}). Give alpha as a number, features as "
                "{field: kind} and origins as {field: number}."
            ) from None
        self._state = ModelState(Settings(kinds, mode, alpha, bool(word_pairs), typical))

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def class_counts(self) -> dict[Label, float]:
        """The total weight learnt for each class."""
        return self._state.class_counts

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Count one row. A weight of 2 gives the counts of the row twice, and 0 gives none."""
        label, weight = checked_label(y), checked_weight(w)
        checked = self._state.checker.check([x])
        if weight:
            self._refuse_extra_classes([label])
            self._state.learn(checked, [label], np.array([weight]))

    def unlearn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Take out a row that was learnt.

        This restores counts exactly, means and variances to rounding, and tuning not at all.
        """
        label, weight = checked_label(y), checked_weight(w)
        checked = self._state.checker.check([x])
        if weight:
            self._state.unlearn(checked, label, weight)

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        """Count a list of dicts or a data frame as `learn_one` would, with optional weights."""
        rows, labels = frames.as_rows(X), map_distinct(checked_label, frames.as_list(y))
        weights = np.ones(len(rows))
        if w is not None:
            weights = np.array([checked_weight(weight) for weight in frames.as_list(w)])
        for what, values in ("labels", labels), ("weights", weights):
            if len(values) != len(rows):
                raise InputError(f"there are {len(rows):,} rows but {len(values):,} {what}")
        checked = self._state.checker.check(rows)
        if not weights.all():
            checked = checked.only(weights > 0)
            labels, weights = list(compress(labels, weights)), weights[weights > 0]
        self._refuse_extra_classes(labels)
        self._state.learn(checked, labels, weights)

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """The probability of every class. It is empty before the first example."""
        (probabilities,) = self._probabilities([x]).tolist()
        return dict(zip(self._state.labels, probabilities, strict=True))

    def predict_one(self, x: Mapping[Any, Any], **kwargs: Any) -> Any:
        """The most probable class, or None before the first example."""
        probabilities, labels = self._probabilities([x]), self._state.labels
        return labels[probabilities.argmax()] if labels else None

    def predict_proba_many(self, X: Any) -> Any:
        """A list of dicts for a list, or a frame with a column for each class for a frame."""
        probabilities, labels = self._probabilities(frames.as_rows(X)), self._state.labels
        if (frame := frames.as_frame(X)) is not None:
            return frames.frame_like(frame, labels, probabilities)
        flat = iter(probabilities.ravel().tolist())
        return [dict(zip(labels, flat)) for _ in range(len(probabilities))]  # noqa: B905

    def predict_many(self, X: Any) -> Any:
        """A list of labels for a list, or a series for a frame."""
        probabilities, labels = self._probabilities(frames.as_rows(X)), self._state.labels
        best: list[Label | None] = [None] * len(probabilities)
        if labels:
            best = [labels[column] for column in probabilities.argmax(axis=1).tolist()]
        frame = frames.as_frame(X)
        return best if frame is None else frames.series_like(frame, best)

    def merge(self, other: "NaiveBayes") -> None:
        """Add the other model's counts to this one's, as if it had learnt those rows too."""
        mine, theirs = self._state, other._state
        shaping = msgspec.structs.asdict(theirs.settings)
        del shaping["alpha"]
        if differing := differences(mine.settings, shaping):
            raise SettingsError(f"The models count differently: here {'; '.join(differing)}.")
        tuning = mean_tuning((state.tuning, state.examples) for state in (mine, theirs))
        mine.add(theirs.stored())
        mine.tuning = tuning

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a versioned, checksummed model file. An earlier one is replaced atomically."""
        write_model(self._state.stored(), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model file. It is never a pickle, so reading one runs no code from it."""
        state = ModelState.restore(read_model(path))
        arguments = msgspec.structs.asdict(state.settings)
        model = cls(**{name: value for name, value in arguments.items() if value != {}})
        model._state = state
        return model

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_state": container.encode(self._state.stored())}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        state = ModelState.restore(container.decode(pickled["_state"], "The pickled model"))
        self.__dict__.update(pickled, _state=state)

    def _probabilities(self, rows: list[Any]) -> Floats:
        return self._state.probabilities(self._state.checker.check(rows))

    def _refuse_extra_classes(self, labels: list[Label]) -> None:
        if refused := self._state.classes.past_limit(labels):
            first = next(label for label in labels if canonical(label) in refused)
            raise InputError(too_many_classes(first))
