"""A file's rows as examples for a new model, with warnings of the usual slips."""

import fnmatch
import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from streamnb.cli.filtering import LabelFilter
from streamnb.cli.large_files import read_prepared
from streamnb.cli.options.files import ReadingOptions
from streamnb.cli.options.model import ModelOptions, RoleOptions
from streamnb.cli.options.reshaping import ReshapingOptions
from streamnb.cli.reading import Chunk
from streamnb.errors import SettingsError
from streamnb.model.settings import Roles, Settings

if TYPE_CHECKING:
    from streamnb.model.state import Examples, ModelState

logger = logging.getLogger(__name__)

_LEARNING_CHUNK = 2000


def new_model(options: ModelOptions, fields: RoleOptions) -> "ModelState":
    from streamnb.model.state import ModelState

    settings, roles = options.with_defaults(), fields.with_defaults()
    if settings.uses_event_time and not roles.time:
        raise SettingsError(
            "A half-life in event time needs the file's times. Name their field with --time."
        )
    settings.warn_if_without_effect()
    return ModelState(settings, roles)


def labelled_chunks(
    file: str,
    reading: ReadingOptions,
    skips: bool,
    reshaping: ReshapingOptions,
    model: "ModelState",
    activity: str,
    needs_times: bool = False,
) -> Iterator[Chunk]:
    options = reading.file_options(model.settings, model.roles, needs_label=True)
    options = replace(options, needs_labels=not skips, skips_unlabelled=skips)
    if needs_times:
        options = replace(options, time_column=model.roles.time)
    steps, prepare = reshaping.steps("examples"), partial(_made_ready, model)
    chunks = read_prepared(file, options, steps, _LEARNING_CHUNK, activity, prepare)
    label_filter = LabelFilter(model.roles.label, skips)
    yield from label_filter.labelled(chunks)
    label_filter.log_count()


def _made_ready(model: "ModelState", chunk: Chunk) -> Chunk:
    from streamnb.model.input.encoded_rows import EncodedRows

    if not isinstance(chunk.rows, EncodedRows):
        return chunk
    from streamnb.records.packing.roles import ready_examples

    return chunk._replace(ready=ready_examples(chunk.rows, model))


def examples_in(
    chunks: Iterable[Chunk], fields: RoleOptions, model: "ModelState"
) -> Iterator[tuple[Chunk, Sequence[int], "Examples"]]:
    """Each chunk of the file, with what `taken` gives for it."""
    from streamnb.records.look_alikes import LookAlikes

    look_alikes = LookAlikes()
    for number, chunk in enumerate(chunks):
        if number == 0:
            _warn_of_unused_names(chunk, model.settings)
            chunk.warn_of_codes(model.settings, model.roles)
            chunk.warn_of_missing_id(fields.id)
            chunk.warn_of_missing(model.settings.tenant, model.roles.classes_field)
        if chunk.ready and not model.classes.past_limit(chunk.ready.examples.labels):
            yield chunk, range(len(chunk.rows)), chunk.ready.examples
        else:
            yield chunk, *taken(chunk, model)
        look_alikes.check(model.classes.labels)


def taken(chunk: Chunk, model: "ModelState") -> tuple[Sequence[int], "Examples"]:
    """The place in the chunk of each of its examples, and the examples. The rows stay whole."""
    from streamnb.records.examples import take_examples
    from streamnb.records.tracker import RowTracker

    tracker = RowTracker(len(chunk.rows))
    examples = take_examples(list(map(dict, chunk.rows)), model, tracker)
    chunk.raise_first(tracker.refusals)
    return tracker.indexes, examples


def top_names(names: Iterable[str]) -> set[str]:
    """The top-level fields behind these names: `user.zip,age` gives `user` and `age`."""
    return {part.split(".")[0] for name in names for part in name.split(",")}


def _warn_of_unused_names(chunk: Chunk, settings: Settings) -> None:
    present = top_names(name for row in chunk.rows for name in row)
    for name in *settings.features, *settings.origins, *chain(*settings.crosses):
        if not any(fnmatch.filter(present, top) or top in present for top in top_names([name])):
            logger.warning("The first rows of %s have no field %a.", chunk.file, name)


def warn_if_featureless(model: "ModelState") -> None:
    if not model.tables[0].fields.usage[0]["live_keys"]:
        logger.warning(
            "No field was learnt, so every row gets the same answer. Each is empty, or is ignored "
            "by --feature or by the streamnb.toml in this folder."
        )


def features_of(chunk: Chunk, places: Sequence[int], roles: Roles) -> Sequence[dict[str, Any]]:
    """The rows at these places, which lose their label, id, weight and time."""
    from streamnb.records.examples import remove_roles

    if chunk.ready and len(places) == len(chunk.rows):
        return chunk.ready.features
    rows = [chunk.rows[place] for place in places]
    remove_roles(rows, roles)
    return rows
