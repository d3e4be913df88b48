"""train, predict, evaluate and inspect: the commands that need no log."""

import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from streamnb.cli import options
from streamnb.cli.options import Params, given_roles, given_settings
from streamnb.cli.reading import file_options_for, read_chunks
from streamnb.cli.terminal import table
from streamnb.errors import SettingsError
from streamnb.model.settings import Roles, Settings

if TYPE_CHECKING:
    from streamnb.model.state import ModelState
    from streamnb.records.examples import Examples

logger = logging.getLogger(__name__)

# Small enough that every row tunes the model, as it does when learnt alone.
_LEARNING_CHUNK = 500


class FileSource(msgspec.Struct):
    file: str
    line: int


@click.command()
@click.argument("file")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@options.model_options
@options.file_options
def train(file: str, output: str, **params: Any) -> None:
    """Learn from a CSV or JSON Lines file, and write a model file."""
    from streamnb.model.model_file import write_model

    if not Path(output).resolve().parent.is_dir():
        raise SettingsError(f"Cannot write {output}: its folder does not exist.")
    if Path(output).resolve() == Path(file).resolve():
        raise SettingsError(f"The model would overwrite {file}. Give -o another name.")
    model = _new_model(params)
    for examples in _examples(file, params, model, "Learning"):
        model.learn(*examples)
    write_model(model.stored(), output)
    logger.info(
        f"Learnt {model.examples:,} examples of {len(model.labels):,} classes into %s.", output
    )


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("file")
@options.label_option
@options.id_option
@options.file_options
def predict(model_file: str, file: str, **params: Any) -> None:
    """Print a prediction for each row of a file, one JSON object a line."""
    from streamnb.model.description import fields_as_text
    from streamnb.model.model_file import read_model
    from streamnb.model.state import ModelState
    from streamnb.records import predictions
    from streamnb.records.sieve import Sieve

    stored = read_model(model_file)
    model, header = ModelState.restore(stored), stored.header
    roles = msgspec.structs.replace(model.roles, **given_roles(params))
    stamp = predictions.ModelStamp(header.id, header.version, header.examples)
    learnt = fields_as_text(stored)
    reading = file_options_for(
        params, model.settings, roles, needs_label=False, learnt_as_text=learnt
    )
    doing = None if sys.stdout.isatty() else "Scoring"
    for chunk in read_chunks(file, reading, predictions.rows_at_once(model, 2000), doing):
        sieve = Sieve(len(chunk.rows))
        sources = [FileSource(chunk.file, line) for line in chunk.lines]
        lines = predictions.predict(chunk.rows, sources, model, roles, stamp, sieve)
        sys.stdout.buffer.writelines(
            line + b"\n" for line in lines[: min(sieve.refusals, default=None)]
        )
        sys.stdout.buffer.flush()
        chunk.raise_first(sieve.refusals)


@click.command()
@click.argument("file")
@options.json_option
@options.model_options
@options.file_options
def evaluate(file: str, as_json: bool, **params: Any) -> None:
    """Score each row of a file before learning it, and report how well that went."""
    from streamnb.model.quality import Quality

    model, quality = _new_model(params), Quality()
    for examples in _examples(file, params, model, "Evaluating"):
        probabilities = model.test_then_learn(*examples)
        quality.add(probabilities, model.labels, examples.labels)
    figures = {"examples": model.examples} | quality.figures()
    if as_json:
        click.echo(msgspec.json.encode(figures))
        return
    forms = {"examples": ",", "accuracy": ".2%", "log_loss": ".4f", "calibration_error": ".2%"}
    shown = {name: "none" if v is None else format(v, forms[name]) for name, v in figures.items()}
    click.echo(table([name.replace("_", " "), text] for name, text in shown.items()))


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.option(
    "--top",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    metavar="N",
    help="Values to show for each field, and features for each class.",
)
@options.json_option
def inspect(model_file: str, top: int, as_json: bool) -> None:
    """Show a model's priors, probability tables and most telling features."""
    from streamnb.cli.inspection import as_text
    from streamnb.model.description import describe
    from streamnb.model.model_file import read_model

    description = describe(read_model(model_file), top)
    click.echo(msgspec.json.encode(description) if as_json else as_text(description))


def _new_model(params: Params) -> "ModelState":
    from streamnb.model.state import ModelState

    return ModelState(Settings(**given_settings(params)), Roles(**given_roles(params)))


def _examples(file: str, params: Params, model: "ModelState", doing: str) -> Iterator["Examples"]:
    from streamnb.records.examples import take_examples
    from streamnb.records.sieve import Sieve

    reading = file_options_for(params, model.settings, model.roles, needs_label=True)
    for chunk in read_chunks(file, reading, _LEARNING_CHUNK, doing):
        sieve = Sieve(len(chunk.rows))
        examples = take_examples(chunk.rows, model, sieve)
        chunk.raise_first(sieve.refusals)
        yield examples


COMMANDS = [train, predict, evaluate, inspect]
