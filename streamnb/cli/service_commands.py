"""learn, score and join: the commands that run one service."""

from functools import partial
from typing import Any

import click
from msgspec.structs import asdict

from streamnb.cli import options
from streamnb.cli.intake_options import (
    intake_options,
    refuse_unasked_writing,
    stream_to_read,
    write_examples_option,
)
from streamnb.cli.join_options import await_option, join_options, joiner_options_from
from streamnb.cli.logs import log_format_option
from streamnb.cli.monitor_command import monitor
from streamnb.cli.options import given_roles, given_settings
from streamnb.cli.running import run, run_worker
from streamnb.errors import SettingsError
from streamnb.model.settings import differences

seed_option = options.option(
    "--seed-model", "A model file to start from, if nothing has been learnt yet.", metavar="MODEL"
)
pin_option = options.option(
    "--model", "Serve this model file in place of the live model.", metavar="MODEL"
)
worker_options = options.row(
    options.health_option,
    options.option(
        "--health-host",
        "The address of --health-port.",
        default="127.0.0.1",
        show_default=True,
        metavar="ADDRESS",
    ),
    log_format_option,
)


@click.command()
@options.consuming_options
@intake_options
@options.model_options
@seed_option
@options.stream_options
@worker_options
@click.pass_obj
def learn(preprocess: Any, /, **params: Any) -> None:
    """Count labelled examples into the model. Run more copies to scale."""
    from streamnb.model.model_file import read_model
    from streamnb.pipeline.learner import Learner, LearnerOptions

    settings, roles, seed = given_settings(params), given_roles(params), None
    if path := params["seed_model"]:
        seed = read_model(path)
        if differing := differences(seed.header.settings, settings):
            raise SettingsError(f"{path} was learnt with other settings: {'; '.join(differing)}.")
        settings, roles = asdict(seed.header.settings), asdict(seed.header.roles) | roles
    chosen = LearnerOptions(settings, roles, preprocess, seed)
    run_worker(partial(Learner, chosen), params, "learnt", settings.get("mode", "robust"))


@click.command()
@options.consuming_options
@intake_options
@options.label_option
@options.id_option
@options.time_option
@await_option
@options.rule_options
@options.explain_option
@pin_option
@options.stream_options
@worker_options
@click.pass_obj
def score(preprocess: Any, /, **params: Any) -> None:
    """Write a prediction for each event, from the latest model. Run more copies to scale."""
    from streamnb.model.model_file import read_model
    from streamnb.pipeline.scorer import Scorer, ScorerOptions
    from streamnb.records.predictions import Answering

    answering = Answering(options.rule_from(params), params["explain"])
    pinned = read_model(params["model"]) if params["model"] else None
    chosen = ScorerOptions(
        given_roles(params), preprocess, answering, pinned, params["await_labels"]
    )
    run_worker(
        partial(Scorer, chosen),
        params,
        "scored",
        pinned.header.settings.mode if pinned else "robust",
    )


@click.command()
@options.consuming_options
@intake_options
@join_options
@write_examples_option
@options.label_option
@options.id_option
@options.stream_options
@worker_options
@click.pass_obj
def join(preprocess: Any, /, **params: Any) -> None:
    """Make examples of scored events and their late labels. Run more copies to scale.

    The events come from: streamnb score --await-labels.
    """
    from streamnb.pipeline.join.worker import JoinWorker

    refuse_unasked_writing(params)
    chosen = joiner_options_from(params, preprocess)
    worker = JoinWorker(stream_to_read(params), chosen, params["until_idle"])
    run(worker, params, "released", loops=worker.loops)


COMMANDS = [learn, score, join, monitor]
