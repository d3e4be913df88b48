"""compare: this name's predictions beside another's."""

import logging
from contextlib import closing
from typing import TYPE_CHECKING

import click
import msgspec

from streamnb.cli.options.changes import OtherName
from streamnb.cli.options.declare import command
from streamnb.cli.options.files import AsJson
from streamnb.cli.options.reshaping import PreprocessName, load_preprocess
from streamnb.cli.options.stream import IntakeOptions, StreamOptions, connect_to_existing
from streamnb.cli.output.terminal import listed_classes, printable, table, unlisted_note

if TYPE_CHECKING:
    from streamnb.analysis.comparison import Comparison, Difference

logger = logging.getLogger(__name__)


@command
def compare(
    other: OtherName,
    as_json: AsJson,
    intake: IntakeOptions,
    preprocess: PreprocessName,
    where: StreamOptions,
) -> None:
    """Judge this name's predictions beside those of the name OTHER, on the same labelled events."""
    from streamnb.analysis.comparison import compare_answers
    from streamnb.pipeline.admin.compare import MOST_LABELS, pair_up

    stream = intake.applied_to(where.stream())
    challenger, function = stream.challenger(other), load_preprocess(preprocess)
    with closing(connect_to_existing(stream)) as log:
        paired = pair_up(log, stream, challenger, function)
    if paired.is_cut:
        logger.warning(f"Only the latest {MOST_LABELS:,} labels are used.")
    if paired.known_to_one:
        logger.warning(
            f"{paired.known_to_one:,} event(s) are left out, as one model answered only after the "
            "label had come."
        )
    if paired.known_to_both:
        logger.warning(
            f"{paired.known_to_both:,} event(s) were scored after their labels had come, which "
            "flatters both models."
        )
    result = compare_answers(paired.pairs, stream.name, other)
    click.echo(msgspec.json.encode(result) if as_json else _as_text(result))


def _as_text(result: "Comparison") -> str:
    names, models = list(result.models), list(result.models.values())
    rows = [
        ["", *names],
        ["accuracy", *(f"{each.accuracy:.2%}" for each in models)],
        ["log loss", *(f"{each.log_loss:.4f}" for each in models)],
    ]
    listed = listed_classes(result.classes)
    for label in listed:
        for figure in "precision", "recall":
            shares = (getattr(each.classes[label], figure) for each in models)
            rows.append(
                [f"{figure} of {label}", *("-" if s is None else f"{s:.2%}" for s in shares)]
            )
    lines = [
        f"{result.events:,} labelled events were scored by both.",
        table(rows) + unlisted_note(len(listed), len(result.classes)),
        _verdict("Accuracy", result.accuracy),
        _verdict("Log loss", result.log_loss),
    ]
    return "\n".join(lines)


def _verdict(figure: str, difference: "Difference") -> str:
    p_value = "p < 0.001" if difference.p_value < 0.001 else f"p = {difference.p_value:.3f}"
    if difference.better is None:
        return f"{figure}: the difference could be chance ({p_value})."
    return f"{figure}: {printable(difference.better)} is better, by more than chance ({p_value})."
