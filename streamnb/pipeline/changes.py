"""What a batch does to the model, as a delta."""

import numpy as np

from streamnb.model.delta import no_counts, only_removed, with_removed
from streamnb.model.served import tune_on_served
from streamnb.model.state import Examples, ModelState
from streamnb.model.stored import Stored
from streamnb.pipeline.joined import Lessons


def learn_into_delta(model: ModelState, lessons: Lessons, **header: object) -> Stored:
    """Teach the whole model, which is tested and tuned on the way, and return the change."""
    added, rows = model.blank(), len(lessons.added.weights)
    added.learn(lessons.added, tune=False)
    # Adding a large batch's counts is quicker than counting its rows again. It is then tested on
    # the model as it was before the batch, which only a young model would feel.
    is_bulk = model.tuning_stride(rows) > 1 and rows <= model.examples
    is_bulk &= not model.settings.depends_on_order
    if lessons.served is not None:
        tune_on_served(model, lessons.added, lessons.served)
    elif is_bulk:
        model.tune_on_sample(lessons.added)
    if not is_bulk:
        model.learn(lessons.added, tune=lessons.served is None)
    delta = added.stored(tuning=model.tuning, **header)
    if is_bulk:
        model.add(delta)
    if lessons.removed is not None:
        delta = _less_examples(delta, model, lessons.removed)
        model.add(only_removed(delta))
    return delta


def _less_examples(delta: Stored, model: ModelState, examples: Examples) -> Stored:
    """Where examples age by count, how far one has faded is not known, so it is left to fade."""
    taken = model.blank()
    taken.learn(examples._replace(times=np.minimum(examples.times, model.clock)), tune=False)
    counts, settings = taken.stored(), model.settings
    dumps = [
        no_counts(len(counts.header.classes)) if half_life and settings.depends_on_order else dump
        for half_life, dump in zip(settings.half_lives, (counts.dump, *counts.faster), strict=True)
    ]
    return with_removed(delta, counts.header.classes, dumps, retracted=taken.examples)
