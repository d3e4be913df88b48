"""evaluate: test-then-train on a file."""

import logging
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import click
import msgspec

from streamnb.cli.learning import (
    examples_in,
    features_of,
    labelled_chunks,
    new_model,
    taken,
    warn_if_featureless,
)
from streamnb.cli.options.declare import Option, command
from streamnb.cli.options.evaluation import Delay, DelayOption, TargetOptions
from streamnb.cli.options.files import AsJson, InputFile, ReadingOptions, SkipUnlabelled
from streamnb.cli.options.model import ModelOptions, RoleOptions, RuleOptions
from streamnb.cli.options.reshaping import ReshapingOptions
from streamnb.cli.reading import Chunk
from streamnb.errors import SettingsError

if TYPE_CHECKING:
    from streamnb.model.jit import Floats
    from streamnb.model.state import ModelState

logger = logging.getLogger(__name__)


@command
def evaluate(
    file: InputFile,
    as_json: AsJson,
    delay: DelayOption,
    report: Annotated[
        str | None,
        Option(
            "Also write the charts of quality as one HTML file.", typed_only=True, metavar="FILE"
        ),
    ],
    finds_dependence: Annotated[
        bool,
        Option("Find the fields that depend on each other most.", "--dependence", typed_only=True),
    ],
    compare: Annotated[
        bool, Option("Also try the other modes and some half-lives.", typed_only=True)
    ],
    for_tenant: Annotated[
        str | None,
        Option("Learn every row, but judge only this tenant's.", typed_only=True, metavar="VALUE"),
    ],
    wanted: TargetOptions,
    decision: RuleOptions,
    settings: ModelOptions,
    fields: RoleOptions,
    reading: ReadingOptions,
    skip_unlabelled: SkipUnlabelled,
    reshaping: ReshapingOptions,
) -> None:
    """Score each row of a file before learning it, and report how well that went."""
    from streamnb.analysis.candidates import compared, rivals
    from streamnb.analysis.dependence import Dependence
    from streamnb.analysis.prequential import Prequential
    from streamnb.analysis.quality import QualitySums
    from streamnb.analysis.tenants import tenants_in
    from streamnb.cli.output.evaluation import as_text
    from streamnb.model.state import ModelState
    from streamnb.monitor.report import ReportedRun

    model, rule, targets = new_model(settings, fields), decision.rule(), wanted.targets()
    roles, late = model.roles, Delay.parsed(delay, model.roles.time)
    if for_tenant is not None and not model.settings.tenant:
        raise SettingsError("--for-tenant needs the tenants' field. Name it with --tenant.")
    path = _report_path(report, file) if report else None
    run = (ReportedRun if path else Prequential)(
        model, QualitySums(rule, targets), late.length, for_tenant
    )
    others = [
        Prequential(ModelState(own, roles), QualitySums(rule), late.length, for_tenant)
        for own in (rivals(settings.given(), bool(roles.time)) if compare else ())
    ]
    dependence = Dependence(model.settings) if finds_dependence else None
    clock = _EventClock(model) if late.is_in_time else None
    needs_times = late.is_in_time or compare
    chunks = labelled_chunks(
        file, reading, skip_unlabelled, reshaping, model, "Evaluating", needs_times
    )
    for chunk, places, examples in examples_in(chunks, fields, model):
        times = clock.times_of(chunk)[list(places)] if clock else None
        # Looking at a large file's rows makes a dict of each.
        rows = [chunk.rows[place] for place in places] if model.settings.tenant else ()
        tenants = tenants_in(rows, model.settings)
        run.add(examples, times, tenants)
        for other in others:
            other.add(taken(chunk, other.model)[1], times, tenants)
        if dependence:
            dependence.add(features_of(chunk, places, roles), examples.labels)
    figures = run.finish()
    if for_tenant is not None and not figures["classes"]:
        raise SettingsError(
            f"No scored row of {file} has the tenant {for_tenant!a}. Leave out --for-tenant to "
            "list the tenants."
        )
    if dependence:
        figures["dependence"] = dependence.strongest(10)
    if others:
        finished = [(other.model.settings, other.finish()) for other in others]
        figures["comparison"] = compared([(model.settings, figures), *finished])
        if not late.length and re.search("adaptive|half-life", figures["comparison"]["best"]):
            logger.warning(
                "Forgetting looks best when labels come at once. If yours come late, give --delay."
            )
    if path and isinstance(run, ReportedRun):
        run.write(path, figures, Path(file).name, str(late))
    rule.warn_of_unknown(model.labels)
    warn_if_featureless(model)
    _warn_of_missed_targets(figures)
    if clock:
        clock.warn_of_disorder()
    click.echo(msgspec.json.encode(figures) if as_json else as_text(figures))


class _EventClock:
    """Reads the rows' times, whether or not the model has a use for them."""

    def __init__(self, model: "ModelState") -> None:
        self._field, self._reader = model.roles.time or "", model.time_reader()
        self._latest, self._rows, self._late_rows = 0.0, 0, 0

    def times_of(self, chunk: Chunk) -> "Floats":
        import numpy as np

        from streamnb.records.tracker import attempt_each

        values = [row.get(self._field) for row in chunk.rows]
        times, refusals = attempt_each(self._reader.exact, values)
        chunk.raise_first(refusals)
        self._late_rows += int((np.diff([self._latest, *times]) < 0).sum())
        self._latest, self._rows = times[-1], self._rows + len(times)
        return np.array(times)

    def warn_of_disorder(self) -> None:
        if self._late_rows > self._rows / 100:
            logger.warning(
                f"{self._late_rows:,} of {self._rows:,} rows are dated before the row above, so "
                "their labels did not come as --delay says. Sort the file by %a, oldest first.",
                self._field,
            )


def _report_path(report: str, file: str) -> Path:
    path = Path(report)
    if path.is_dir() or not path.resolve().parent.is_dir():
        cause = "it is a folder" if path.is_dir() else "its folder does not exist"
        raise SettingsError(f"Cannot write {report}: {cause}.")
    if path.exists() and Path(file).exists() and path.samefile(file):
        raise SettingsError(f"The report would overwrite {file}. Give --report another name.")
    return path


def _warn_of_missed_targets(figures: dict[str, Any]) -> None:
    for label, own in figures.get("thresholds", {}).items():
        if not figures["classes"].get(label, {}).get("examples"):
            logger.warning("There is a target for %a, but no scored row has that label.", label)
        elif own["threshold"] is None:
            logger.warning("No threshold gives %a %s. Try a lower target.", label, own["target"])
