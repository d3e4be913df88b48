"""alter, undo, forget, restore and promote: the commands that change a live model."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import click

from streamnb.cli.options.changes import (
    AlterOptions,
    ConsentOptions,
    FileOptions,
    ForgetOptions,
    OtherName,
    UndoOptions,
)
from streamnb.cli.options.declare import Only, command
from streamnb.cli.options.files import ModelFile
from streamnb.cli.options.reshaping import PreprocessName, load_preprocess
from streamnb.cli.options.stream import (
    IntakeOptions,
    OfChallenger,
    StreamOptions,
    connect_to_existing,
    refuse_anothers_model,
)
from streamnb.cli.output.terminal import printable
from streamnb.pipeline.stream import INPUTS, Stream

if TYPE_CHECKING:
    from streamnb.pipeline.changes.plan import Copy, Plan
    from streamnb.pipeline.changes.target import Target

logger = logging.getLogger(__name__)


@command
def alter(
    files: FileOptions,
    altering: AlterOptions,
    consent: ConsentOptions,
    challenger: OfChallenger,
    where: StreamOptions,
) -> None:
    """Change the fields, cap or mode of the live model, or of the file MODEL, and keep its counts.

    A field whose kind changes starts again. After a rename, either name works.
    """
    from streamnb.pipeline.changes.edits import plan_alter

    alteration = altering.alteration()
    if files.are_given():
        _change_file(files, consent, lambda copy: plan_alter(copy, alteration))
    else:
        _change(
            where.stream(challenger=challenger),
            consent,
            lambda target: plan_alter(_live(target), alteration),
        )


@command
def undo(
    choosing: UndoOptions,
    consent: ConsentOptions,
    intake: IntakeOptions,
    preprocess: PreprocessName,
    challenger: OfChallenger,
    where: StreamOptions,
) -> None:
    """Take back examples that are still on the topic, and never learn them again.

    Give it the learner's --select and --preprocess.
    """
    from streamnb.pipeline.changes.undo import plan_undo

    chosen, function = choosing.filter(), load_preprocess(preprocess)
    stream = intake.applied_to(where.stream(challenger=challenger))
    _change(stream, consent, lambda target: plan_undo(target, chosen, function))


@command
def forget(
    files: FileOptions,
    forgetting: ForgetOptions,
    consent: Annotated[ConsentOptions, Only("yes", "dry_run")],
    challenger: OfChallenger,
    where: StreamOptions,
) -> None:
    """Remove a class, field or tenant from the live model, or the file MODEL. No copy is saved."""
    from streamnb.pipeline.changes.edits import plan_forget
    from streamnb.pipeline.join.pending import messages_to_forget

    what = forgetting.forgetting()
    if files.are_given():
        _change_file(files, consent, lambda copy: plan_forget(copy, what, {}))
        return

    def make_plan(target: "Target") -> "Plan":
        # In this order, every example that the joiner has counted is before the ends.
        messages = messages_to_forget(target.log, target.stream, what.tenants)
        spans = target.log.spans(target.stream.topic("examples"))
        ends = {partition.number: span.end for partition, span in spans.items()}
        plan = plan_forget(_live(target), what, ends, may_be_pending=bool(messages))
        plan.messages = messages
        if messages:
            plan.notes.append("The joiner will drop the tenant's pending events and labels.")
        inputs = ", ".join(map(target.stream.topic, INPUTS))
        plan.notes.append(
            f"Earlier model files keep the data, and so do other topics, such as {inputs}. "
            "Examples that are sent from now on are learnt as usual."
        )
        if what.fields:
            plan.notes.append("To keep a field out, first: streamnb alter --feature NAME=ignore")
        return plan

    _change(where.stream(challenger=challenger), consent, make_plan, saves=False)


@command
def restore(
    model_file: ModelFile,
    consent: ConsentOptions,
    intake: IntakeOptions,
    preprocess: PreprocessName,
    challenger: OfChallenger,
    where: StreamOptions,
) -> None:
    """Make a file the live model.

    Learning goes on from the file's offsets if it was learnt from this topic, and otherwise from
    where the live model was.
    """
    from streamnb.model.format.files import read_model
    from streamnb.pipeline.changes.swap import plan_restore

    stored, function = read_model(model_file), load_preprocess(preprocess)
    _change(
        intake.applied_to(where.stream(challenger=challenger)),
        consent,
        lambda target: plan_restore(target, stored, Path(model_file).name, function),
        needs_model=False,
    )


@command
def promote(
    other: OtherName,
    consent: ConsentOptions,
    intake: IntakeOptions,
    preprocess: PreprocessName,
    where: StreamOptions,
) -> None:
    """Make the model of the name OTHER this name's. Predictions stay on this name's topic."""
    from streamnb.pipeline.changes.swap import plan_promote
    from streamnb.pipeline.changes.target import Target

    stream = intake.applied_to(where.stream())
    challenger, function = stream.challenger(other), load_preprocess(preprocess)
    _change(
        stream,
        consent,
        lambda target: plan_promote(target, Target(target.log, challenger), function),
    )


def _live(target: "Target") -> "Copy":
    return target.on_every_partition(target.require_model())


def _change(
    stream: Stream,
    consent: ConsentOptions,
    make_plan: "Callable[[Target], Plan]",
    saves: bool = True,
    needs_model: bool = True,
) -> None:
    from streamnb.model.format.files import write_model
    from streamnb.pipeline.changes.target import Target

    may_create = not (needs_model or consent.dry_run)
    with closing(stream.connect() if may_create else connect_to_existing(stream)) as log:
        refuse_anothers_model(log, stream)
        target = Target(log, stream, may_be_damaged=not needs_model)
        plan = make_plan(target)
        saved = target.live if saves else None
        path = consent.backup or _backup_name(stream, plan)
        if saved and plan.new:
            plan.notes.append(f"The present model is first saved as {path}.")
        if not _is_agreed(plan, consent, f"Change {stream.name}?"):
            return
        if saved:
            write_model(saved.as_file().with_header(replaced_by=plan.id), path)
        target.replace_model(plan)
    whose = f" --challenger {stream.name}" if stream.champion else ""
    way_back = f" To go back: streamnb restore {path}{whose}" if saved else ""
    logger.info("Changed %s.%s", stream.name, way_back)


def _change_file(
    files: FileOptions, consent: ConsentOptions, make_plan: "Callable[[Copy], Plan]"
) -> None:
    """It does not ask, as no other command that writes a file does."""
    from streamnb.model.format.files import read_model, write_model
    from streamnb.pipeline.changes.plan import Copy

    assert files.model_file
    assert files.output
    old = Copy.of_file(read_model(files.model_file))
    plan = make_plan(old)
    _say(plan)
    if not consent.dry_run:
        # Another model needs another id, which the file then gets from its contents.
        write_model(
            plan.new.as_file().with_header(id="") if plan.new else old.as_file(), files.output
        )
        logger.info("Wrote %s.", files.output)


def _say(plan: "Plan") -> None:
    click.echo("\n".join(map(printable, plan.notes)))


def _is_agreed(plan: "Plan", consent: ConsentOptions, question: str) -> bool:
    _say(plan)
    if plan.new is None or consent.dry_run:
        logger.info("Nothing was changed.")
        return False
    return consent.yes or click.confirm(question, abort=True, err=True)


def _backup_name(stream: Stream, plan: "Plan") -> str:
    stem = f"{stream.name}-before-{plan.command}-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}"
    return f"{stem}-{plan.id}.snb" if Path(f"{stem}.snb").exists() else f"{stem}.snb"
