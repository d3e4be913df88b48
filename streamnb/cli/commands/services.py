"""learn, score and join: the commands that run one service."""

import logging
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import click
from msgspec.structs import asdict, replace

from streamnb.cli.options.declare import Only, command, was_typed
from streamnb.cli.options.model import AnswerOptions, LabelAndId, ModelOptions, RoleOptions
from streamnb.cli.options.reshaping import PreprocessName, TypedPreprocessName, load_preprocess
from streamnb.cli.options.services import (
    AwaitLabels,
    JoinOptions,
    PinnedModel,
    SeedModel,
    WorkerOptions,
)
from streamnb.cli.options.stream import Challenger, ConsumingOptions, IntakeOptions, StreamOptions
from streamnb.cli.process.worker import run_worker
from streamnb.errors import SettingsError
from streamnb.log import Log, LogError
from streamnb.model.settings import differences
from streamnb.pipeline.stream import Stream

if TYPE_CHECKING:
    from streamnb.model.format.stored import Stored
    from streamnb.pipeline.intake import Preprocess

logger = logging.getLogger(__name__)

# Ids belong to their tenant, also before there is a model to name that field.
TenantField = Annotated[ModelOptions, Only("tenant")]


@command
def learn(
    consuming: ConsumingOptions,
    intake: IntakeOptions,
    preprocess: PreprocessName,
    model: ModelOptions,
    fields: RoleOptions,
    seed_model: SeedModel,
    challenger: Challenger,
    where: StreamOptions,
    process: WorkerOptions,
) -> None:
    """Count labelled examples into the model. Run more copies to scale."""
    from streamnb.pipeline.learner import LearnerOptions, LearnerTask
    from streamnb.pipeline.loop import Worker
    from streamnb.pipeline.model_topic.roles import expected_settings
    from streamnb.records.packing.warm_up import warm_up_learner

    stream = intake.applied_to(consuming.stream(where, challenger))
    settings, roles = without_outdated_kinds(model, stream).given(), fields.given()
    if seed := read_seed(seed_model, settings, challenger):
        roles = asdict(seed.header.roles) | roles
    options = LearnerOptions(settings, roles, _preprocess(preprocess), seed)
    run_worker(
        Worker(stream, partial(LearnerTask, options), consuming.until_idle),
        stream,
        process,
        until_idle=consuming.until_idle,
        verb="learnt",
        warm_up=lambda log: warm_up_learner(
            expected_settings(log, stream, options.to_begin_with),
            awaits_labels=_has_late_labels(log, stream),
        ),
    )


def _has_late_labels(log: Log, stream: Stream) -> bool:
    """A learner needs no right to this topic, so a refusal must not stop it."""
    try:
        return log.describe((stream.champion or stream).topic("pending")) is not None
    except LogError:
        return False


@command
def score(
    consuming: ConsumingOptions,
    intake: IntakeOptions,
    preprocess: PreprocessName,
    fields: Annotated[RoleOptions, Only("label", "id", "time", "time_unit", "classes_field")],
    model: TenantField,
    await_labels: AwaitLabels,
    answers: AnswerOptions,
    pinned_model: PinnedModel,
    challenger: Challenger,
    where: StreamOptions,
    process: WorkerOptions,
) -> None:
    """Write a prediction for each event, from the latest model. Run more copies to scale."""
    from streamnb.model.format.files import read_model
    from streamnb.pipeline.loop import Worker
    from streamnb.pipeline.model_topic.roles import expected_settings
    from streamnb.pipeline.predictor import ScorerOptions
    from streamnb.pipeline.scorer import ScorerTask
    from streamnb.records.packing.warm_up import warm_up_scorer

    answering = answers.answering()
    if challenger:  # These are the champion's, from its settings.
        await_labels, pinned_model = False, pinned_model if was_typed("pinned_model") else None
    pinned = read_model(pinned_model) if pinned_model else None
    options = ScorerOptions(
        fields.given(), _preprocess(preprocess), answering, pinned, await_labels, model.tenant
    )
    stream = intake.applied_to(consuming.stream(where, challenger))
    run_worker(
        Worker(stream, partial(ScorerTask, options), consuming.until_idle),
        stream,
        process,
        until_idle=consuming.until_idle,
        verb="scored",
        warm_up=lambda log: warm_up_scorer(
            pinned.header.settings if pinned else expected_settings(log, stream, {}),
            answers.explain,
            await_labels,
        ),
    )


@command
def join(
    consuming: ConsumingOptions,
    intake: IntakeOptions,
    preprocess_labels: TypedPreprocessName,
    joining: JoinOptions,
    fields: LabelAndId,
    model: TenantField,
    where: StreamOptions,
    process: WorkerOptions,
) -> None:
    """Make examples of scored events and their late labels. Run more copies to scale.

    The events come from: streamnb score --await-labels.
    """
    from streamnb.pipeline.join.worker import JoinWorker

    stream = consuming.stream(where)
    joining.check_may_write_examples(stream)
    options = joining.for_joiner(fields, _preprocess(preprocess_labels), model.tenant)
    stream = intake.applied_to(stream)
    worker = JoinWorker(stream, options, consuming.until_idle)
    run_worker(
        worker,
        stream,
        process,
        until_idle=consuming.until_idle,
        verb="released",
        loops=worker.loops,
    )


def without_outdated_kinds(model: ModelOptions, stream: Stream) -> ModelOptions:
    """A challenger takes its champion's present kinds, if the settings have those of the past."""
    from streamnb.pipeline.model_topic.follower import read_live_model

    if not (stream.champion and model.feature) or was_typed("feature"):
        return model
    with closing(stream.connect()) as log:
        champion = read_live_model(log, stream.champion)
    if champion and any("features" in change.replaced for change in champion.changes):
        logger.info("%s has been altered, so its kinds of fields are used.", stream.champion.name)
        return replace(model, feature=())
    return model


def read_seed(
    path: str | None, settings: dict[str, Any], challenger: str | None
) -> "Stored | None":
    """A challenger goes without the seed in the champion's settings, if that does not suit it."""
    from streamnb.model.format.files import read_model

    if not path:
        return None
    seed = read_model(path)
    if not (differing := differences(seed.header.settings, settings)):
        return seed
    problem = f"{path} was learnt with other settings: {'; '.join(differing)}."
    if not challenger or was_typed("seed_model"):
        raise SettingsError(problem)
    logger.warning("%s So %s begins without it.", problem, challenger)
    return None


def _preprocess(name: str | None) -> "Preprocess | None":
    """The function that a script gave to `run_learner` and its like, or else the named one."""
    of_script: Preprocess | None = click.get_current_context().obj
    if of_script is None:
        return load_preprocess(name)
    if was_typed("preprocess") or was_typed("preprocess_labels"):
        raise SettingsError("This script has a function of its own. Leave out --preprocess.")
    return of_script
