"""The model as a scikit-learn classifier. Only this module needs scikit-learn."""

from collections.abc import Mapping, Sequence, Sized
from datetime import timedelta
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Any, Self

import narwhals
import numpy as np
from numpy.typing import NDArray

try:
    from scipy import sparse
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets, unique_labels
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        f"streamnb.sklearn needs scikit-learn 1.6 or later ({error}). Install streamnb with its "
        "extra, as in: pip install '.[sklearn]'"
    ) from None

from streamnb.errors import InputError
from streamnb.model import frames
from streamnb.model.changes.fields import names_near
from streamnb.model.classifier import NaiveBayes
from streamnb.model.format.schema import DEFAULT_MAX_KEYS
from streamnb.model.input.flatten import plain
from streamnb.model.input.labels import canonical, checked_label
from streamnb.model.jit import Floats
from streamnb.model.renames import is_within
from streamnb.model.settings import DEFAULT_MODE
from streamnb.records.json_text import is_missing

__all__ = ["NaiveBayesClassifier"]

_TEXT_FIELD, _COUNTS_FIELD = "text", "counts"
_TABLE, _SPARSE, _TEXTS, _DICTS = "a table", "a sparse matrix", "texts", "dicts"
_KINDS = {_TEXTS: {_TEXT_FIELD: "text"}, _SPARSE: {_COUNTS_FIELD: "counts"}}
# A sparse column that is filled in this share of at least this many rows holds numbers.
_FILLED_SHARE, _LEAST_ROWS = 0.9, 20


class NaiveBayesClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`streamnb.NaiveBayes` for pipelines and searches. It has the same parameters.

    X needs no encoder. It may be a data frame of mixed columns, a list of dicts, a list of texts
    (the field `text`), an array (the fields `x0`, `x1` and so on), or a sparse matrix of token
    counts, as from `CountVectorizer` (the field `counts`). A column of a sparse matrix that nearly
    every row fills, as `ColumnTransformer` makes of a number, is taken as a number.

    Attributes
    ----------
    model_
        The `NaiveBayes` that was fitted, to explain, save or seed a stream with.
    classes_
        The labels, in the order of the columns of `predict_proba`.

    Examples
    --------
    >>> classifier = NaiveBayesClassifier().fit(["win a prize", "team lunch"], ["spam", "ham"])
    >>> classifier.predict(["a free prize"]).tolist()
    ['spam']
    """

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
        self.features, self.mode, self.alpha = features, mode, alpha
        self.half_life, self.max_keys, self.word_pairs = half_life, max_keys, word_pairs
        self.origins, self.text_model, self.crosses = origins, text_model, crosses
        self.tenant = tenant

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rows, in a new model."""
        for name in "model_", "classes_", "n_features_in_", "feature_names_in_":
            if hasattr(self, name):
                delattr(self, name)
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. `classes` is optional, since a class may first appear at any time."""
        if y is None:
            raise InputError(
                "NaiveBayesClassifier requires y to be passed, but the target y is None"
            )
        is_first = not hasattr(self, "model_")
        rows, labels = self._rows(X, is_first), column_or_1d(y, warn=True)
        check_classification_targets(
            check_array(labels, ensure_2d=False, dtype=None, input_name="y")
        )
        known = [each for each in (classes, getattr(self, "classes_", None)) if each is not None]
        all_classes = unique_labels(labels, *known)
        if not is_first and (labels.dtype == bool) != (self.classes_.dtype == bool):
            raise InputError("y mixes Booleans with numbers, which are different labels")
        model = self._new_model() if is_first else self.model_
        model.learn_many(rows, labels, None if sample_weight is None else np.asarray(sample_weight))
        if not model.class_counts:
            raise InputError("every sample weight is zero, so nothing was learnt")
        self.model_: NaiveBayes = model
        self.classes_: NDArray[Any] = all_classes
        return self

    def predict_proba(self, X: Any) -> Floats:
        """A row for each row, and a column for each of `classes_`."""
        check_is_fitted(self, "model_")
        answers = self.model_.predict_proba_many(self._rows(X, is_first=False))
        column_of = {canonical(checked_label(label)): n for n, label in enumerate(self.classes_)}
        probabilities = np.zeros((len(answers), len(self.classes_)))
        if others := set(map(canonical, answers[0])) - column_of.keys():
            raise InputError(f"model_ has learnt {min(others)!r} directly. Use partial_fit.")
        columns = [column_of[canonical(label)] for label in answers[0]]
        probabilities[:, columns] = [list(answer.values()) for answer in answers]
        return probabilities

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row."""
        columns = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[columns])

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"tenant": None} | state)  # Older pickles lack it.

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = inputs.dict = True
        return tags

    def _new_model(self) -> NaiveBayes:
        given, columns = self.features or {}, self._names if self._form == _TABLE else []
        field = self.tenant if isinstance(self.tenant, str) else None
        if field and columns and not any(is_within(field, name) for name in columns):
            raise InputError(f"X has no tenant column {field!r}. {names_near(field, columns)}")
        implied = {
            name: kind
            for name, kind in self._kinds.items()
            if not any(name == str(own) or fnmatchcase(name, str(own)) for own in given)
        }
        return NaiveBayes(**self.get_params() | {"features": {**implied, **given} or None})

    def _rows(self, X: Any, is_first: bool) -> list[Any]:
        if is_first:
            self._form = _form_of(X) or _TABLE
            self._kinds = dict(_KINDS.get(self._form, {}))
        form = _form_of(X) or self._form
        if form != self._form and {form, self._form} != {_TABLE, _SPARSE}:
            raise InputError(
                f"X holds {form}, but the classifier was fitted on {self._form}. Reshape your data."
            )
        if form == _DICTS:
            return list(X)
        if form == _TEXTS:
            return [{_TEXT_FIELD: text} for text in frames.as_column(X, "X")]
        if self._form == _SPARSE:
            return self._sparse_rows(X, is_first)
        return self._table_rows(X.toarray() if form == _SPARSE else X, is_first)

    def _table_rows(self, X: Any, is_first: bool) -> list[Any]:
        if (frame := frames.as_frame(X)) is None or not len(frame):
            table = np.array(X, object) if isinstance(X, list | tuple) else X
            array = validate_data(self, table, reset=is_first, dtype=None, ensure_all_finite=False)
            rows, names = array.tolist(), [f"x{column}" for column in range(array.shape[1])]
        else:
            # Turning a frame into one array would lose the types of its columns.
            validate_data(self, X, reset=is_first, skip_check_array=True)
            rows, names = _values_in(frame), list(map(str, frame.columns))
            for name, dtype in frame.schema.items() if is_first else ():
                if dtype in (narwhals.Categorical, narwhals.Enum):
                    self._kinds[str(name)] = "category"
        if is_first:
            self._names = names
        elif names != self._names and sorted(names) == sorted(self._names):
            raise InputError("X has its columns in another order than when it was fitted")
        return [dict(zip(self._names, row, strict=True)) for row in rows]

    def _sparse_rows(self, X: Any, is_first: bool) -> list[Any]:
        checked = validate_data(self, X, reset=is_first, accept_sparse="csr")
        matrix = sparse.csr_array(checked, copy=True)
        matrix.sum_duplicates()
        if is_first:
            is_filled = np.bincount(matrix.indices) >= _FILLED_SHARE * matrix.shape[0]
            # Textbook mode is to equal MultinomialNB, which counts every column.
            has_numbers = matrix.shape[0] >= _LEAST_ROWS and self.mode != "textbook"
            self._number_columns = np.flatnonzero(is_filled & has_numbers)
        numbers = matrix[:, self._number_columns].toarray().tolist()
        matrix.data[np.isin(matrix.indices, self._number_columns)] = 0
        matrix.eliminate_zeros()
        if (matrix.data < 0).any():
            raise InputError(
                "Negative values in data that is sparse, and so taken as counts. Pass the frame or "
                "the texts themselves, or give HashingVectorizer alternate_sign=False."
            )
        names = [f"x{column}" for column in self._number_columns]
        tokens, counts = list(map(str, matrix.indices.tolist())), matrix.data.tolist()
        return [
            dict(zip(names, own, strict=True))
            | {_COUNTS_FIELD: dict(zip(tokens[start:end], counts[start:end], strict=True))}
            for own, (start, end) in zip(numbers, pairwise(matrix.indptr.tolist()), strict=True)
        ]


def _form_of(X: Any) -> str | None:
    """None for a column that holds only missing values."""
    if sparse.issparse(X):
        return _SPARSE
    if not (isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1) or not len(X):
        return _TABLE
    for value in X:
        if isinstance(value, str | Mapping):
            return _TEXTS if isinstance(value, str) else _DICTS
        if isinstance(value, Sized) or not is_missing(plain(value)):
            return _TABLE
    return None


def _values_in(frame: Any) -> list[list[Any]]:
    """The bins that `pandas.cut` makes are categories, by their text."""
    return [
        [str(value) if type(value).__name__ == "Interval" else value for value in row.values()]
        for row in frames.as_rows(frame.to_native())
    ]
