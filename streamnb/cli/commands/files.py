"""train, predict and inspect. With init and evaluate, they are the commands that need no log."""

import logging
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import click
import msgspec
from msgspec.structs import replace

from streamnb.cli.large_files import is_large, read_prepared
from streamnb.cli.learning import (
    examples_in,
    features_of,
    labelled_chunks,
    new_model,
    top_names,
    warn_if_featureless,
)
from streamnb.cli.options.declare import Only, Option, command
from streamnb.cli.options.files import AsJson, InputFile, ModelFile, ReadingOptions, SkipUnlabelled
from streamnb.cli.options.model import (
    AnswerOptions,
    ModelOptions,
    RoleOptions,
)
from streamnb.cli.options.reshaping import ReshapingOptions
from streamnb.cli.output.terminal import COMMONEST_LISTED, MOST_CLASSES_LISTED
from streamnb.cli.reading import Chunk
from streamnb.errors import SettingsError

logger = logging.getLogger(__name__)


@command
def train(
    file: InputFile,
    output: Annotated[
        str,
        Option(
            "The model file to write.",
            "-o",
            "--output",
            typed_only=True,
            required=True,
            metavar="MODEL",
        ),
    ],
    settings: ModelOptions,
    fields: RoleOptions,
    reading: ReadingOptions,
    skip_unlabelled: SkipUnlabelled,
    reshaping: ReshapingOptions,
) -> None:
    """Learn from a CSV, JSON or Parquet file, and write a model file."""
    from streamnb.model.format.files import write_model
    from streamnb.model.mixed_order import Reservoir
    from streamnb.model.relay import Relay

    if not Path(output).resolve().parent.is_dir():
        raise SettingsError(f"Cannot write {output}: its folder does not exist.")
    if Path(output).resolve() == Path(file).resolve():
        raise SettingsError(f"The model would overwrite {file}. Give -o another name.")
    model = new_model(settings, fields)
    # A small file is learnt in less time than the relay's kernels take to compile.
    reservoir = Reservoir(model, relay=Relay(is_wanted=is_large(Path(file))))
    chunks = labelled_chunks(file, reading, skip_unlabelled, reshaping, model, "Learning")
    for chunk, places, examples in examples_in(chunks, fields, model):
        reservoir.learn(features_of(chunk, places, model.roles), examples)
    reservoir.finish()
    warn_if_featureless(model)
    write_model(model.stored(), output)
    logger.info(
        f"Learnt {model.examples:,} examples of {len(model.labels):,} classes into %s.", output
    )


@command
def predict(
    model_file: ModelFile,
    file: InputFile,
    as_csv: Annotated[
        bool, Option("Print a CSV table in place of JSON.", "--csv", typed_only=True)
    ],
    fields: Annotated[RoleOptions, Only("label", "id", "classes_field")],
    answers: AnswerOptions,
    reading: ReadingOptions,
    reshaping: ReshapingOptions,
) -> None:
    """Print a prediction for each row of a file, one JSON object a line."""
    from streamnb.analysis.description import fields_as_text
    from streamnb.cli.output.prediction_table import PredictionTable
    from streamnb.cli.scoring import FileScorer
    from streamnb.model.format.files import read_model
    from streamnb.model.input.labels import canonical
    from streamnb.model.state import ModelState
    from streamnb.records.predictions import ModelStamp, rows_at_once
    from streamnb.records.silence import SilenceWatch

    answering = answers.answering()
    stored = read_model(model_file)
    model, header = ModelState.restore(stored), stored.header
    roles = replace(model.roles, **fields.given())
    stamp = ModelStamp(header.id, header.version, header.examples)
    learnt = fields_as_text(stored)
    options = reading.file_options(model.settings, roles, needs_label=False, learnt_as_text=learnt)
    activity = None if sys.stdout.isatty() else "Scoring"
    answering.rule.warn_of_unknown(model.labels)
    silence = SilenceWatch()
    table = PredictionTable(map(canonical, model.labels), answering)
    steps, size = reshaping.steps("events"), rows_at_once(model, 2000)
    answer = FileScorer(model, roles, stamp, answering, table if as_csv else None).answers_to
    every = read_prepared(file, options, steps, size, activity, answer)
    for number, (chunk, features, text, refusals) in enumerate(every):
        if number == 0:
            _warn_if_unrelated(chunk, learnt)
            chunk.warn_of_missing_id(fields.id)
            chunk.warn_of_missing(model.settings.tenant, roles.classes_field)
            sys.stdout.buffer.write(table.header() if as_csv else b"")
        silence.check(model, features)
        sys.stdout.buffer.write(text)
        sys.stdout.buffer.flush()
        chunk.raise_first(refusals)


@command
def inspect(
    model_file: ModelFile,
    top: Annotated[
        int,
        Option(
            "Values to show for each field, and features for each class.",
            typed_only=True,
            type=click.IntRange(1),
            default=10,
            show_default=True,
            metavar="N",
        ),
    ],
    field: Annotated[
        str | None,
        Option("Show tables only for the fields that match.", typed_only=True, metavar="PATTERN"),
    ],
    as_json: AsJson,
) -> None:
    """Show a model's priors, probability tables and most telling features."""
    from streamnb.analysis.description import describe
    from streamnb.cli.output.inspection import as_text
    from streamnb.model.format.files import read_model

    stored = read_model(model_file)
    classes = int((stored.dump.class_weights > 0).sum())
    most = None if as_json or classes <= MOST_CLASSES_LISTED else COMMONEST_LISTED
    description = describe(stored, top, field, most)
    if field and not (description.tokens or description.numbers):
        raise SettingsError(
            f"{model_file} has no field like {field!r}. Leave out --field to see them."
        )
    click.echo(msgspec.json.encode(description) if as_json else as_text(description, classes))


def _warn_if_unrelated(chunk: Chunk, learnt: Iterable[str]) -> None:
    known = top_names(learnt)
    if known - {"*"} and not known & top_names(name for row in chunk.rows for name in row):
        shown = ", ".join(map(ascii, sorted(known)[:10]))
        logger.warning("%s starts with none of the model's fields (%s).", chunk.file, shown)
