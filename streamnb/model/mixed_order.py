"""Fits the weights in mixed order, when rows that were all at hand turn out to be sorted.

The rows are counted as they come. A scratch model then learns a shuffled sample, scoring each row
before it counts it, and the model takes its weights.
"""

import logging
import pickle
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamnb.model.format.schema import Tuning
from streamnb.model.formulas.runs import LONG_RUN, MOST_CREDIT, is_skewed
from streamnb.model.input.encoded_rows import EncodedRows
from streamnb.model.input.labels import Labels
from streamnb.model.jit import Floats, Ints
from streamnb.model.relay import NO_RELAY, Relay
from streamnb.model.settings import Kind
from streamnb.model.state import NO_TIMES, Examples, ModelState
from streamnb.model.weights.entries import renumbered

logger = logging.getLogger(__name__)

# Fewer rows than this would leave a scratch model wary too.
_LEAST_ROWS = 2 * LONG_RUN
_MOST_ROWS, _MOST_BYTES = 200_000, 64 << 20
# The scratch model sees nothing of what came before, so the rows must be this many times more.
_LEAST_MULTIPLE = 4
_LONGEST_TAIL = 1 << 15
_ROWS_BY_CHANCE = 5  # A sample can lack this many of a class's rows by chance.
_ROWS_TO_COMPARE = 1000
# Adaptive mode's fading copies hold only the last classes. This much loss takes their say away.
_FADING_COPY_LOSS = 100.0


def learn_in_any_order(model: ModelState, examples: Examples) -> None:
    """Learn a batch, and fit the weights again if its order has spoilt them."""
    rows = len(examples.weights)
    may_refit = rows >= _LEAST_ROWS and rows >= _LEAST_MULTIPLE * model.examples
    model.learn(examples)
    if may_refit and _can_refit(model) and is_spoilt(model, model.class_numbers(examples.labels)):
        _refit(model, examples)


class _Kept(NamedTuple):
    draws: Floats
    pickled: bytes  # A `_Sample`. As dicts its rows would take far more memory.


class _Sample(NamedTuple):
    rows: Sequence[Any]
    labels: Labels
    weights: Floats
    times: Floats

    def only(self, places: Ints) -> "_Sample":
        rows = self.rows
        rows = rows.only(places) if type(rows) is EncodedRows else [rows[n] for n in places]
        labels = Labels(self.labels.distinct, self.labels.codes[places])
        times = self.times[places] if len(self.times) else NO_TIMES
        return _Sample(rows, labels, self.weights[places], times)


class Reservoir:
    """Learns a file chunk by chunk, as `learn_in_any_order` would, with a bounded sample."""

    def __init__(
        self, model: ModelState, most_rows: int = _MOST_ROWS, relay: Relay = NO_RELAY
    ) -> None:
        self._model, self._most_rows, self._relay = model, most_rows, relay
        self._random = np.random.default_rng(0)
        self._share = 1.0  # A row is kept while its draw is below this.
        self._kept: list[_Kept] = []
        self.rows = self._bytes = 0
        self._latest: deque[int] = deque(maxlen=_LONGEST_TAIL)

    def learn(self, rows: Sequence[Any], examples: Examples) -> None:
        """`rows` are the features from which `examples` were made."""
        self._relay.learn_part(self._model, examples)
        if not _can_refit(self._model):
            return
        self._latest.extend(self._model.class_numbers(examples.labels).tolist())
        chunk = _Sample(rows, examples.labels, examples.weights, examples.times)
        self._keep(self._random.random(len(rows)), chunk)
        while self.rows > self._most_rows or self._bytes > _MOST_BYTES:
            self._share /= 2
            for draws, chunk_kept in self._take_all():
                self._keep(draws, chunk_kept)

    def finish(self) -> None:
        model = self._model
        self._relay.catch_up()
        if self.rows < _LEAST_ROWS or not is_spoilt(model, np.array(self._latest)):
            return
        rows, labels, weights, times = zip(*(chunk for _, chunk in self._take_all()), strict=True)
        features, truths = model.checker.check([*chain(*rows)]), Labels.checked([*chain(*labels)])
        _refit(model, Examples(features, truths, np.concatenate(weights), np.concatenate(times)))

    def _keep(self, draws: Floats, chunk: _Sample) -> None:
        places = np.flatnonzero(draws < self._share)
        if len(places):
            self._kept.append(_Kept(draws[places], pickle.dumps(chunk.only(places))))
            self.rows += len(places)
            self._bytes += len(self._kept[-1].pickled)

    def _take_all(self) -> Iterator[tuple[Floats, _Sample]]:
        kept, self._kept, self.rows, self._bytes = self._kept, [], 0, 0
        return ((draws, pickle.loads(pickled)) for draws, pickled in kept)


def _can_refit(model: ModelState) -> bool:
    """With a half-life in examples the counts depend on order too, so shuffling would not help."""
    settings = model.settings
    return settings.has_weights and not settings.ages_by_examples


def is_spoilt(model: ModelState, class_indexes: Ints) -> bool:
    """Whether the rows left the model wary, or ended on classes that are unlike the rest."""
    if len(model.labels) < 2:
        return False
    if model.is_wary:
        assert model.weights
        is_young = model.weights.credit > -MOST_CREDIT / 2
        return not is_young or bool(np.mean(class_indexes[1:] == class_indexes[:-1]) > 0.5)
    # Following the latest classes is what adaptive mode, or a half-life, is for.
    if any(model.settings.half_lives):
        return False
    whole = np.bincount(class_indexes).astype(float)
    for size in range(_LEAST_ROWS.bit_length() - 1, _LONGEST_TAIL.bit_length()):
        tail = class_indexes[-(1 << size) :]
        if is_skewed(np.bincount(tail, minlength=len(whole)).astype(float), whole, len(tail)):
            return True
    return False


def _has_every_class(model: ModelState, sample: Examples) -> bool:
    """Weights that were fitted without a class would never predict it."""
    whole = model.by_class_index(model.class_counts)
    own = np.bincount(model.class_numbers(sample.labels), sample.weights, len(whole))
    shortfall = whole / whole.sum() - _LEAST_MULTIPLE * own / own.sum()
    return bool((shortfall * len(sample.weights) < _ROWS_BY_CHANCE).all())


def _field_in_order(model: ModelState, examples: Examples) -> str | None:
    """A field that rises or falls all through the rows, as a time or a row's number does."""
    rows = examples.features.unpacked()
    rows = rows[:: max(1, len(rows) // _ROWS_TO_COMPARE)]
    for field in rows[0]:
        values: list[Any] = [row.get(field) for row in rows]
        is_alike = all(isinstance(value, str) for value in values) or all(
            isinstance(value, int | float) for value in values
        )
        is_used = is_alike and model.settings.kind_of(field) not in (Kind.IGNORE, Kind.TENANT)
        if (
            is_used
            and 2 * len(set(values)) > len(rows)
            and sorted(values) in (values, values[::-1])
        ):
            return field
    return None


def shuffled(model: ModelState, examples: Examples) -> Examples | None:
    """A sample of rows that the model has just learnt, unless no weights should be fitted on it."""
    sample = examples.only(np.random.default_rng(0).permutation(len(examples.weights))[:_MOST_ROWS])
    if not _has_every_class(model, sample):
        return None
    if model.is_wary and (field := _field_in_order(model, examples)):
        logger.warning(
            "The rows are sorted by label and by %r, which therefore gives the label away. Ignore "
            "that field for better answers. Until then the model answers as robust mode does.",
            field,
        )
        return None
    return sample


def for_sorted_counts(tuning: Tuning) -> Tuning:
    """A tuning from shuffled rows, for a model that counted them in their own order."""
    loss = tuning.loss + _FADING_COPY_LOSS
    faster = tuple(msgspec.structs.replace(each, loss=loss) for each in tuning.faster)
    return msgspec.structs.replace(tuning, faster=faster)


def _refit(model: ModelState, examples: Examples) -> None:
    if (sample := shuffled(model, examples)) is None:
        return
    scratch = ModelState(model.settings)
    scratch.learn(sample)
    model.tuning = for_sorted_counts(scratch.tuning)
    assert model.weights
    assert scratch.weights
    numbers = model.indexes_of(scratch.classes.labels)
    model.weights.replace(renumbered(scratch.weights.dump(model.clock), numbers), model.clock)
