"""The public classifier."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import deepcopy
from datetime import timedelta
from numbers import Integral
from operator import itemgetter
from typing import Any, Self, TypeVar

import msgspec
import numpy as np
from river import base

from streamnb.errors import InputError, RefusalKind, SettingsError
from streamnb.model import frames
from streamnb.model.allowed import allowed_probabilities, only_allowed
from streamnb.model.changes.retune import retune_counted
from streamnb.model.counts.dump import Mask
from streamnb.model.decisions import NO_SUCH_CLASS, Rule
from streamnb.model.explanation import explain
from streamnb.model.explanation.display import as_html
from streamnb.model.explanation.telling import telling_features
from streamnb.model.format import container
from streamnb.model.format.files import read_model, write_model
from streamnb.model.format.schema import DEFAULT_MAX_KEYS
from streamnb.model.format.stored import Stored
from streamnb.model.input.among import Allowed, allowed_by
from streamnb.model.input.labels import Label, Labels, canonical, too_many_classes
from streamnb.model.input.limits import checked_weight
from streamnb.model.jit import Floats
from streamnb.model.merging import merged
from streamnb.model.mixed_order import learn_in_any_order
from streamnb.model.settings import DEFAULT_MODE, Settings, checked_half_life, differences
from streamnb.model.state import NO_TIMES, Examples, ModelState

Result = TypeVar("Result")


class NaiveBayes(base.MiniBatchClassifier):
    """Online Naive Bayes over categories, text, token counts and numbers.

    Classes, fields and values may first appear at any time, and missing values are skipped. A call
    that raises `InputError` has changed nothing. Any thread may make any call. One that is
    interrupted leaves the model as it was after some of its rows, in order.

    Parameters
    ----------
    features
        Field names or glob patterns, each with its kind: `category`, `text`, `counts`, `number` or
        `ignore`. A field that none matches takes its kind from each value.
    mode
        `weighted` for the best answers, `robust` for the most speed and for labels that do not
        depend on order, `textbook` for the classic formulas, or `adaptive` for data that drifts at
        an unknown pace.
    alpha
        Additive smoothing in textbook mode. 0 is maximum likelihood.
    half_life
        After how many examples, or how much event time (`"30d"`, or a timedelta), an example
        counts half. With None nothing fades.
    max_keys
        The most tokens, categories and histogram bins to keep. Past it the rarest are dropped.
    word_pairs
        Whether adjacent pairs of tokens are counted too. Textbook mode never counts them.
    origins
        For a number that lies far from zero, a typical value. Its histograms are finest around it.
    text_model
        In textbook mode, `multinomial`, `bernoulli` or `complement`.
    crosses
        Pairs of fields that depend on each other. Each pair is replaced by one category.
    tenant
        In weighted mode, a field that says whose a row is, such as a customer's id. Each tenant's
        own examples then refine the answer that all share.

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

    # Outside `__dict__`, these are never pickled or copied.
    __slots__ = ("_lock", "_warned_of")
    _lock: Any  # An RLock, so that a signal's handler can score or save in the middle of a call.
    _warned_of: set[str]

    def __init__(
        self,
        features: Mapping[str, str] | None = None,
        mode: str = DEFAULT_MODE,
        alpha: float = 1.0,
        half_life: float | str | timedelta | None = None,
        max_keys: int = DEFAULT_MAX_KEYS,
        *,
        word_pairs: bool = True,
        origins: Mapping[str, float] | None = None,
        text_model: str = "multinomial",
        crosses: Sequence[tuple[str, str]] | None = None,
        tenant: str | None = None,
    ) -> None:
        self._lock, self._warned_of = threading.RLock(), set()
        self.features = features
        self.mode = mode
        self.alpha = alpha
        self.half_life = half_life
        self.max_keys = max_keys
        self.word_pairs = word_pairs
        self.origins = origins
        self.text_model = text_model
        self.crosses = crosses
        self.tenant = tenant
        try:
            converted: dict[str, Any] = {
                "features": {str(name): str(kind) for name, kind in (features or {}).items()},
                "origins": {str(name): float(origin) for name, origin in (origins or {}).items()},
                "crosses": msgspec.convert(crosses or (), tuple[tuple[str, str], ...]),
                "alpha": float(alpha),
                "max_keys": int(max_keys),
            }
        except (AttributeError, TypeError, ValueError, OverflowError) as error:
            raise SettingsError(
                f"A setting has the wrong type ({error}). Give alpha and max_keys as numbers, "
                "features as {field: kind}, origins as {field: number} and crosses as [(a, b)]."
            ) from None
        settings = Settings.for_new_model(
            mode=mode,
            half_life=checked_half_life(half_life),
            word_pairs=bool(word_pairs),
            text_model=text_model,
            tenant=msgspec.UNSET if tenant is None else tenant,
            **converted,
        )
        self._state = ModelState(settings)
        for warning in settings.without_effect.values():
            warnings.warn(warning, stacklevel=2)

    def __setattr__(self, name: str, value: Any) -> None:
        is_setting = name in Settings.__struct_fields__ and {name, "_state"} <= vars(self).keys()
        if is_setting and value is not getattr(self, name):
            warnings.warn(
                f"Assigning {name} has no effect on this model, whose settings are fixed. "
                f"Make a new one, as with model.clone({{{name!r}: {value!r}}}).",
                stacklevel=2,
            )
        super().__setattr__(name, value)

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def class_counts(self) -> dict[Label, float]:
        """The total weight learnt for each class.

        Examples
        --------
        >>> model = NaiveBayes()
        >>> model.learn_many([{"text": "free prize"}, {"text": "team lunch"}], ["spam", "ham"])
        >>> model.class_counts
        {'ham': 1.0, 'spam': 1.0}
        """
        counts: dict[Label, float] = self._read(lambda state: state.class_counts)
        return counts

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0, *, t: Any = None) -> None:
        """Count one row. A weight of 2 gives the counts of the row twice, and 0 gives none.

        `t` matters only with a half-life in event time: a datetime, a date as text, or a number
        since 1970, read as `--time` reads a field. It defaults to now.

        Examples
        --------
        >>> model = NaiveBayes()
        >>> model.learn_one({"text": "free prize", "links": 3}, "spam", w=2)
        >>> model.class_counts
        {'spam': 2.0}
        """
        if (example := self._example(x, y, w, t)) is not None:
            self._change(_learn, example)

    def unlearn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0, *, t: Any = None) -> None:
        """Take out a row that was learnt, with the same weight and time.

        This restores counts exactly, means and variances to rounding, and weights and tuning not
        at all.

        Examples
        --------
        >>> model = NaiveBayes()
        >>> model.learn_many([{"text": "free prize"}, {"text": "team lunch"}], ["spam", "ham"])
        >>> model.unlearn_one({"text": "free prize"}, "spam")
        >>> model.class_counts
        {'ham': 1.0}
        """
        self._check_can_unlearn([t])
        if (example := self._example(x, y, w, t)) is not None:
            self._change(ModelState.unlearn, example)

    def learn_many(self, X: Any, y: Any, w: Any = None, *, t: Any = None) -> None:
        """Count a list of dicts or a data frame as `learn_one` would, with weights and times.

        If these are most of the model's rows and are sorted by label, weighted mode fits its
        weights in mixed order.

        Examples
        --------
        >>> model = NaiveBayes()
        >>> model.learn_many([{"links": 3}, {"links": 0}], ["spam", "ham"], w=[1, 4])
        >>> model.class_counts
        {'ham': 4.0, 'spam': 1.0}
        """
        self._change(_learn, self._examples(X, y, w, t))

    def unlearn_many(self, X: Any, y: Any, w: Any = None, *, t: Any = None) -> None:
        """Take out rows as `unlearn_one` would. If one of them was not learnt, all stay in.

        Examples
        --------
        >>> model = NaiveBayes()
        >>> model.learn_many([{"links": 3}, {"links": 5}, {"links": 0}], ["spam", "spam", "ham"])
        >>> model.unlearn_many([{"links": 3}, {"links": 5}], ["spam", "spam"])
        >>> model.class_counts
        {'ham': 1.0}
        """
        times = None if t is None else frames.as_column(t, "t")
        self._check_can_unlearn([None] if times is None else times)
        self._change(ModelState.unlearn, self._examples(X, y, w, times))

    def retune(self, X: Any, y: Any, w: Any = None, *, t: Any = None) -> None:
        """Fit the weights and tuning again, as after unlearning bad labels. No count changes.

        Give rows that the model has learnt, oldest first and with the same weights and times: all
        of them, or the latest. Rows that it has plainly not learnt are refused.

        Examples
        --------
        >>> X, y = [{"text": "free prize"}, {"text": "team lunch"}] * 50, ["spam", "ham"] * 50
        >>> model = NaiveBayes()
        >>> model.learn_many(X + X, y + y[::-1])
        >>> model.unlearn_many(X, y[::-1])
        >>> model.retune(X, y)
        >>> model.predict_proba_one({"text": "free prize"})["spam"] > 0.99
        True
        """
        self._change(self._retune, self._examples(X, y, w, t))

    def predict_proba_one(
        self, x: Mapping[Any, Any], *, among: Any = None, **kwargs: Any
    ) -> dict[Any, float]:
        """The probability of every class. It is empty before the first example.

        With `among`, a list of labels, the probabilities are over those alone. Labels that the
        model has not learnt are left out.

        Examples
        --------
        >>> model = NaiveBayes(mode="textbook")
        >>> model.learn_many([{"text": "free prize"}, {"text": "team lunch"}], ["spam", "ham"])
        >>> probabilities = model.predict_proba_one({"text": "a free prize"})
        >>> {label: round(p, 2) for label, p in probabilities.items()}
        {'ham': 0.2, 'spam': 0.8}
        >>> model.predict_proba_one({"text": "a free prize"}, among=["ham", "eggs"])
        {'ham': 1.0}
        """
        probabilities, labels, mask = self._read(_score, [x], _for_one(among))
        answer = dict(zip(labels, probabilities.tolist()[0], strict=True))
        return answer if mask is None else only_allowed([answer], mask)[0]

    def predict_one(
        self,
        x: Mapping[Any, Any],
        *,
        thresholds: Mapping[Any, float] | None = None,
        min_confidence: float = 0.0,
        among: Any = None,
        **kwargs: Any,
    ) -> Any:
        """The most probable class, or None before the first example.

        A class in `thresholds` is chosen when, and only when, its probability reaches its
        threshold. Any other class needs `min_confidence`, or else the answer is None. With
        `among`, only those labels can be chosen, by their probabilities among each other.

        Examples
        --------
        >>> model = NaiveBayes()
        >>> model.learn_many([{"text": "free prize"}, {"text": "team lunch"}], ["spam", "ham"])
        >>> model.predict_one({"text": "a prize"})
        'spam'
        >>> print(model.predict_one({"text": "hello"}, min_confidence=0.9))
        None
        """
        probabilities, labels, mask = self._read(_score, [x], _for_one(among))
        if thresholds or min_confidence or mask is not None:
            return self._rule(thresholds, min_confidence, labels).labels(probabilities, labels)[0]
        return labels[probabilities.argmax()] if labels else None

    def predict_proba_many(self, X: Any, *, among: Any = None) -> Any:
        """A list of dicts for a list, or a frame with a column for each class for a frame.

        `among` is one list of labels for all the rows, or has a list or None for each row. In a
        frame, a class that a row does not allow has the probability 0.

        Examples
        --------
        >>> model = NaiveBayes(mode="textbook")
        >>> model.learn_many([{"text": "free prize"}, {"text": "team lunch"}], ["spam", "ham"])
        >>> answers = model.predict_proba_many([{"text": "free prize"}, {"text": "hello"}])
        >>> [round(answer["spam"], 2) for answer in answers]
        [0.8, 0.5]
        """
        rows = frames.as_batch(X)
        probabilities, labels, mask = self._read(_score, rows, _for_each(among, len(rows)))
        if (frame := frames.as_frame(X)) is not None:
            return frames.frame_like(frame, labels, probabilities)
        return only_allowed(frames.as_dicts(labels, probabilities), mask)

    def predict_many(
        self,
        X: Any,
        *,
        thresholds: Mapping[Any, float] | None = None,
        min_confidence: float = 0.0,
        among: Any = None,
    ) -> Any:
        """What `predict_one` gives for each row: a list for a list, or a series for a frame.

        `among` is as for `predict_proba_many`.

        Examples
        --------
        >>> model = NaiveBayes()
        >>> model.learn_many([{"text": "free prize"}, {"text": "team lunch"}], ["spam", "ham"])
        >>> model.predict_many([{"text": "a prize"}, {"text": "lunch today"}])
        ['spam', 'ham']
        """
        rows = frames.as_batch(X)
        probabilities, labels, _ = self._read(_score, rows, _for_each(among, len(rows)))
        chosen = self._rule(thresholds, min_confidence, labels).labels(probabilities, labels)
        frame = frames.as_frame(X)
        return chosen if frame is None else frames.series_like(frame, chosen)

    def explain_one(self, x: Mapping[Any, Any], *, among: Any = None) -> dict[str, Any]:
        """Why `label`, the most probable class, beats `against`, the next. Both are of `among`.

        `log_odds` is the log of the ratio of their probabilities. It is the sum of `prior` and the
        `share` of each of `features`, which name a `field` and a `token` (None for a number).

        Examples
        --------
        >>> model = NaiveBayes(mode="textbook")
        >>> model.learn_many([{"text": "free prize"}, {"text": "team lunch"}], ["spam", "ham"])
        >>> why = model.explain_one({"text": "a prize"})
        >>> why["label"], why["against"], round(why["log_odds"], 2)
        ('spam', 'ham', 0.69)
        >>> [(each["token"], round(each["share"], 2)) for each in why["features"]]
        [('prize', 0.69)]
        """
        return self._read(_explain, [x], _for_one(among))

    def top_features(self, n: int = 10) -> dict[Label, list[dict[str, Any]]]:
        """For each class, the `n` features that most set it apart, as `streamnb inspect` has them.

        Each has a `field`, a `value` (a token, or `high` or `low` for a number) and a `strength`,
        which is how many standard errors its counts are from the other classes'.

        Examples
        --------
        >>> model = NaiveBayes()
        >>> model.learn_many([{"text": "prize"}, {"text": "lunch"}], ["spam", "ham"])
        >>> [(each["field"], each["value"]) for each in model.top_features(1)["spam"]]
        [('text', 'prize')]
        """
        if not isinstance(n, Integral) or n < 1:
            raise SettingsError(f"n is {n!r}. Give a whole number of features, from 1.")
        stored, labels, order = self._read(lambda s: (s.stored(), s.labels, s.order))
        telling = msgspec.to_builtins(telling_features(stored, n))
        return {label: telling[index] for label, index in zip(labels, order, strict=True)}

    def merge(self, other: "NaiveBayes") -> None:
        """Add the other model's counts to this one's, as if it had learnt those rows too.

        With a half-life in examples, the two are taken to have run side by side up to now.

        Examples
        --------
        >>> model, other = NaiveBayes(), NaiveBayes()
        >>> model.learn_one({"text": "free prize"}, "spam")
        >>> other.learn_one({"text": "team lunch"}, "ham")
        >>> model.merge(other)
        >>> model.class_counts
        {'ham': 1.0, 'spam': 1.0}
        """
        renames = [list((each._state.settings.renames or {}).items()) for each in (self, other)]
        if sorted(renames[0], key=itemgetter(1)) != sorted(renames[1], key=itemgetter(1)):
            raise SettingsError(
                f"The models' fields were renamed differently: here {dict(renames[0])}, not "
                f"{dict(renames[1])}. Rename them alike with streamnb alter."
            )
        shaping = other._state.settings.arguments
        del shaping["alpha"], shaping["max_keys"]
        if self._state.settings.counts_like(other._state.settings):
            del shaping["mode"]
        if differing := differences(self._state.settings, shaping):
            raise SettingsError(f"The models count differently: here {'; '.join(differing)}.")
        # The two locks are held in turn, so that merging in both directions cannot deadlock.
        self._change(self._merge, other._read(ModelState.stored))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a versioned, checksummed model file. An earlier one is replaced atomically.

        Examples
        --------
        >>> import tempfile
        >>> model = NaiveBayes()
        >>> model.learn_one({"text": "free prize"}, "spam")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/spam.snb")
        ...     os.listdir(folder)
        ['spam.snb']
        """
        write_model(self._read(ModelState.stored), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model file. It is never a pickle, so reading one runs no code from it.

        Examples
        --------
        >>> import tempfile
        >>> model = NaiveBayes()
        >>> model.learn_one({"text": "free prize"}, "spam")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/spam.snb")
        ...     loaded = NaiveBayes.load(f"{folder}/spam.snb")
        >>> loaded.class_counts
        {'spam': 1.0}
        """
        return cls._holding(ModelState.restore(read_model(path)))

    @classmethod
    def _holding(cls, state: ModelState) -> Self:
        arguments = state.settings.arguments
        absent: tuple[object, ...] = {}, (), msgspec.UNSET
        given = {name: value for name, value in arguments.items() if value not in absent}
        # Whoever made the model was warned of a setting that has no effect.
        quiet = {name: given.pop(name) for name in state.settings.without_effect}
        model = cls(**given)
        vars(model).update(quiet, _state=state)
        return model

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A model with the same arguments, and with `include_attributes` the same counts."""
        clone = super().clone
        model = self._read(lambda _: clone(new_params, include_attributes))
        if (renames := self._state.settings.renames) and not include_attributes:
            model._state = ModelState(
                msgspec.structs.replace(model._state.settings, renames=renames)
            )
        return model

    def _repr_html_(self) -> str:
        return as_html(self._read(ModelState.stored))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_state": container.encode(self._read(ModelState.stored))}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        state = ModelState.restore(container.decode(pickled["_state"], "The pickled model"))
        self._lock, self._warned_of = threading.RLock(), set()
        self.__dict__.update({"tenant": None} | pickled, _state=state)

    def _read(self, action: Callable[..., Result], *arguments: Any) -> Result:
        # On one line, not even a debugger can raise between the action and the lock's release.
        with self._lock: return action(self._state, *arguments)  # noqa: E701  # fmt: skip

    def _change(self, action: Callable[[ModelState, Any], None], argument: Any) -> None:
        if self._lock._is_owned():
            raise RuntimeError(
                "The model cannot change in the middle of another call to it, as from a signal's "
                "handler. Set a flag there, and change the model once that call has returned."
            )
        with self._lock: action(self._state, argument)  # noqa: E701  # fmt: skip

    def _merge(self, state: ModelState, stored: Stored) -> None:
        self._state = merged(state, stored)

    def _retune(self, state: ModelState, examples: Examples) -> None:
        aside = deepcopy(state)
        retune_counted(aside, examples)
        self._state = aside

    def _rule(
        self, thresholds: Mapping[Any, float] | None, min_confidence: float, labels: list[Label]
    ) -> Rule:
        rule = Rule(thresholds, min_confidence)
        for label in rule.unknown(labels) - self._warned_of if thresholds and labels else ():
            self._warned_of.add(label)
            warnings.warn(NO_SUCH_CLASS % label, stacklevel=3)
        return rule

    def _example(self, x: Any, y: Any, w: Any, t: Any) -> Examples | None:
        labels, weight, times = Labels.checked([y]), checked_weight(w), self._times([t])
        checked = self._state.checker.check([x])
        return Examples(checked, labels, np.array([weight]), times) if weight else None

    def _examples(self, X: Any, y: Any, w: Any, t: Any) -> Examples:
        rows, labels = frames.as_batch(X), Labels.checked(frames.as_column(y, "y"))
        weights = np.ones(len(rows))
        if w is not None:
            weights = np.array([checked_weight(weight) for weight in frames.as_column(w, "w")])
        times = self._times([None] * len(rows) if t is None else frames.as_column(t, "t"))
        for what, values in ("labels", labels), ("weights", weights), ("times", times):
            if len(values) != len(rows) and values is not NO_TIMES:
                raise InputError(
                    f"there are {len(rows):,} rows but {len(values):,} {what}",
                    kind=RefusalKind.OTHER,
                )
        examples = Examples(self._state.checker.check(rows), labels, weights, times)
        return examples if weights.all() else examples.only(weights > 0)

    def _check_can_unlearn(self, times: list[Any]) -> None:
        settings = self._state.settings
        if settings.depends_on_order or (
            settings.uses_event_time and any(t is None for t in times)
        ):
            raise SettingsError(
                "To unlearn a row, the model has to know how far it has faded. That takes a "
                "half-life in event time, and the row's time as t."
            )

    def _times(self, times: list[Any]) -> Floats:
        if not self._state.settings.uses_event_time:
            return NO_TIMES
        reader = self._read(ModelState.time_reader)
        return np.array([time.time() if t is None else reader.checked(t) for t in times])


def _learn(state: ModelState, examples: Examples) -> None:
    if refused := state.classes.past_limit(examples.labels):
        first = next(label for label in examples.labels if canonical(label) in refused)
        raise too_many_classes(first)
    learn_in_any_order(state, examples)


def _for_one(among: Any) -> list[Allowed]:
    return [] if among is None else [allowed_by(among)]


def _for_each(among: Any, rows: int) -> list[Allowed]:
    """A series has a value for each row, as has a list with lists or None in it."""
    if among is None or isinstance(among, str | Mapping) or not isinstance(among, Collection):
        return _for_one(among) * rows
    values = frames.as_column(among, "among")
    if not (frames.is_series(among) or any(map(_is_list_or_none, values))):
        return _for_one(values) * rows
    if len(values) != rows:
        raise InputError(
            f"there are {rows:,} rows but among has {len(values):,} values; give one for each row, "
            "or one plain list of labels for all",
            kind=RefusalKind.OTHER,
        )
    return list(map(allowed_by, values))


def _is_list_or_none(value: Any) -> bool:
    return value is None or (isinstance(value, Collection) and not isinstance(value, str))


def _score(
    state: ModelState, rows: Sequence[Any], among: list[Allowed]
) -> tuple[Floats, list[Label], Mask | None]:
    checked = state.checker.check(rows)
    if not among:
        return state.probabilities(checked), state.labels, None
    probabilities, mask = allowed_probabilities(state, checked.allowing(among))
    return probabilities, state.labels, mask


def _explain(state: ModelState, rows: list[Any], among: list[Allowed]) -> dict[str, Any]:
    checked = state.checker.check(rows).allowing(among)
    (probabilities,), _ = allowed_probabilities(state, checked)
    chosen = int(probabilities.argmax()) if len(probabilities) else 0
    return explain(state, checked, 0, probabilities, chosen)
