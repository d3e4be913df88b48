"""What a batch does to the model, as a delta."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.analysis.judging import Judgement, judge_probabilities
from streamnb.analysis.tenants import Tenants
from streamnb.model.allowed import among_allowed
from streamnb.model.changes.correction import can_correct, correct
from streamnb.model.changes.replay import counted
from streamnb.model.format.stored import Stored, no_counts, only_removed, with_removed, with_weights
from streamnb.model.jit import Floats
from streamnb.model.relay import NO_RELAY, Relay
from streamnb.model.served import served_scores, tune_on_served
from streamnb.model.state import Examples, ModelState
from streamnb.model.threads import meanwhile

_MOST_PROBABILITIES = 4_000_000  # How many to hold at once: rows times classes.
# A model with fewer examples changes too much within a batch to be tested on a sample of it.
_FEW_EXAMPLES = 1_000


class Update(NamedTuple):
    """The examples that a batch adds to the model, and those that it takes back."""

    added: Examples
    # For each added example, the scores that this model served, which are empty if it is not to be
    # tuned on. With None, for one or for all, the model scores it now. Beside examples that are
    # removed, those with empty scores are taken for their corrections.
    served: list[bytes | None] | None = None
    removed: Examples | None = None
    tenants: Tenants | None = None  # Of the added examples.


def learn_into_delta(
    model: ModelState, update: Update, share: float = 1.0, relay: Relay = NO_RELAY
) -> tuple[Stored, Judgement | None]:
    """Test, tune and update the model. Return the change as a delta, and how the test went.

    A large batch is tested on the sample that tunes the model, so the test costs no more scoring.
    Learners that run side by side each correct the same errors, so each keeps only its `share` of
    the steps that its weights take.
    """
    examples, served = update.added, _served(model, update)
    is_correction = _corrections(model, update)
    rows = len(examples.weights)
    counts = meanwhile(partial(_counted_in, model.blank(), examples), rows)
    if model.weights:
        model.weights.begin_journal()
    stride = model.tuning_stride(rows)
    # Adding a large batch's counts is quicker than counting its rows again. It is then tested on
    # the model as it was before the batch, which only a young model would feel.
    is_bulk = stride > 1 and rows <= model.examples and not model.settings.depends_on_order
    classes = len(model.classes.labels) + len(examples.labels.distinct)
    least_stride = 1 + rows * classes // _MOST_PROBABILITIES
    is_tested_whole = least_stride == 1 and (
        stride == 1 or model.examples < min(rows, _FEW_EXAMPLES)
    )
    if served is None and rows and is_tested_whole:
        judged = _judged(model, update, relay.test_then_learn(model, examples))
    else:
        sample = _sample(update, max(stride, least_stride), seed=model.examples)
        judged = _test(model, sample, tunes=is_bulk and served is None)
        if served is not None:
            tune_on_served(model, examples, served)
        if not is_bulk:
            _learn(model, examples, is_correction, tune=served is None)
    delta = counts()
    if is_bulk:
        model.add(delta)
    if update.removed is not None:
        delta = less_examples(delta, model, update.removed)
        model.add(only_removed(delta))
        if can_correct(model.settings):
            correct(model, update.removed, examples.only(is_correction))
    if model.weights:
        steps = model.weights.end_journal(share, model.clock)
        delta = with_weights(delta, model.classes.labels, steps)
    return delta.with_header(tuning=model.tuning), judged


def _counted_in(blank: ModelState, examples: Examples) -> Stored:
    blank.count(examples)
    return blank.stored()


def _corrections(model: ModelState, update: Update) -> NDArray[np.bool_]:
    if update.removed is None or update.served is None or not can_correct(model.settings):
        return np.zeros(len(update.added.weights), np.bool_)
    return np.array([each == b"" for each in update.served], np.bool_)


def _learn(
    model: ModelState, examples: Examples, is_correction: NDArray[np.bool_], tune: bool
) -> None:
    """A correction is only counted for now, as its old label would still speak against it."""
    if not is_correction.any():
        model.learn(examples, tune)
        return
    changes = np.flatnonzero(np.diff(is_correction)) + 1
    for first, end in pairwise([0, *changes, len(is_correction)]):
        run = examples.only(np.arange(first, end))
        if is_correction[first]:
            model.count(run)
        else:
            model.learn(run, tune)


def _served(model: ModelState, update: Update) -> list[bytes | None] | None:
    """The scores to tune on, or None if the model is to be tuned as it learns."""
    is_unserved = np.array([each is None for each in update.served or ()], np.bool_)
    if update.served is None or is_unserved.all():
        return None
    if not (is_unserved.any() and model.labels and model.settings.is_robust):
        return update.served
    fresh = iter(served_scores(model, update.added.features.only(is_unserved)))
    return [next(fresh) if each is None else each for each in update.served]


def _sample(update: Update, stride: int, seed: int) -> Update:
    """A random row of every `stride`. Taking every nth would miss classes that take turns."""
    if stride == 1:
        return update
    starts = np.arange(len(update.added.weights) // stride) * stride
    kept = starts + np.random.default_rng(seed).integers(stride, size=len(starts))
    tenants = None if update.tenants is None else update.tenants[kept]
    return Update(update.added.only(kept), tenants=tenants)


def _test(model: ModelState, sample: Update, tunes: bool) -> Judgement | None:
    """Score the added rows, and count none of them."""
    if not len((rows := sample.added).weights):
        return None
    probabilities = model.test_then_tune(rows) if tunes else model.probabilities(rows.features)
    return _judged(model, sample, probabilities)


def _judged(model: ModelState, update: Update, probabilities: Floats) -> Judgement | None:
    allowed = among_allowed(model, update.added.features, probabilities)
    return judge_probabilities(allowed, model.labels, update.added.labels, update.tenants)


def less_examples(delta: Stored, model: ModelState, examples: Examples) -> Stored:
    """The delta less these examples.

    With a half-life in examples, nobody knows how far one has faded, so it is left to fade away.
    """
    taken = counted(model, examples)
    counts, settings = taken.stored(), model.settings
    dumps = [
        no_counts(len(counts.header.classes)) if half_life and settings.depends_on_order else dump
        for half_life, dump in zip(settings.half_lives, counts.copies, strict=True)
    ]
    return with_removed(delta, counts.header.classes, dumps, retracted=taken.examples)
