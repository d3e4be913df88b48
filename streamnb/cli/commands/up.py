"""up: several services as children of one process."""

import sys
import time
from contextlib import AbstractContextManager, closing

from msgspec.structs import asdict, replace

from streamnb.cli.commands.monitor import supervised_monitor
from streamnb.cli.commands.serve import serve
from streamnb.cli.commands.services import join, learn, read_seed, score, without_outdated_kinds
from streamnb.cli.options.declare import OptionGroup, command, command_line, was_typed
from streamnb.cli.options.model import AnswerOptions, ModelOptions, RoleOptions
from streamnb.cli.options.reshaping import PreprocessName
from streamnb.cli.options.services import (
    AwaitLabels,
    DashboardOptions,
    JoinOptions,
    LogFormat,
    PinnedModel,
    SeedModel,
    ServePortOfUp,
)
from streamnb.cli.options.stream import Challenger, ConsumingOptions, IntakeOptions, StreamOptions
from streamnb.cli.process.listening import announced, check_can_supervise_listeners, supervised_on
from streamnb.cli.process.stopping import EXIT_FORCED, on_stop_signals
from streamnb.cli.process.supervisor import Supervisor
from streamnb.errors import StreamnbError
from streamnb.pipeline.stream import SERVICES, Stream
from streamnb.web.access import SERVER_PORT, listen


class UpOptions(OptionGroup, frozen=True):
    """Each child gets those of these that its own command takes."""

    consuming: ConsumingOptions = ConsumingOptions()
    intake: IntakeOptions = IntakeOptions()
    preprocess: PreprocessName = None
    model: ModelOptions = ModelOptions()
    fields: RoleOptions = RoleOptions()
    seed_model: SeedModel = None
    await_labels: AwaitLabels = False
    joining: JoinOptions = JoinOptions()
    answers: AnswerOptions = AnswerOptions()
    pinned_model: PinnedModel = None
    challenger: Challenger = None
    dashboard: DashboardOptions = DashboardOptions()
    serve_port: ServePortOfUp = None
    where: StreamOptions = StreamOptions()
    log_format: LogFormat = None


@command
def up(options: UpOptions) -> None:
    """Run a learner, a scorer and the dashboard on this machine, and restart any that dies.

    A joiner runs too if an option of late labels is given, or if the labels topic exists, and
    serve runs if --serve-port is. With --until-idle it does not, and the dashboard runs only if
    --port is given. If a service that was running fails for a cause that you must correct, the
    others go on, and the exit status will be 2.
    """
    until_idle, watched = options.consuming.until_idle, options.where
    if name := options.challenger:
        options, watched = _for_challenger(options), watched.of_challenger(name)
    has_dashboard = not until_idle or options.dashboard.port is not None
    if has_dashboard:
        check_can_supervise_listeners()
    # With --until-idle the scorer and the joiner start last, so their options are checked now.
    options.answers.answering()
    options.joining.for_joiner(options.fields)
    stream = options.intake.applied_to(options.where.stream(options.consuming.start))
    options = _with_names_of_seed(options)
    options = replace(
        options, await_labels=not options.challenger and _expects_labels(options, stream)
    )
    if options.await_labels:
        options.joining.check_may_write_examples(stream)
    children = prepare_learner_and_scorer(options)
    if options.await_labels:
        children.append(command_line(join, options))
        if until_idle:
            # The learner runs again, for the examples that the joiner has made.
            children.append(command_line(learn, options))
    # With --until-idle the children run in turn, so that events are scored after all the learning.
    stages = [[child] for child in children] if until_idle else [children]
    signals: list[None] = []
    with (
        on_stop_signals(lambda: signals.append(None)),
        supervised_monitor(
            options.dashboard, watched, options.log_format, not until_idle, options.preprocess
        )
        if has_dashboard
        else Supervisor([]) as dashboard,
        _supervised_server(replace(options, where=watched)) as server,
    ):
        for stage in stages:
            with Supervisor(
                stage, ends_by_itself=until_idle, outlives_failures=not until_idle
            ) as workers:
                while not signals and workers.tend():
                    dashboard.tend()
                    server.tend()
                    time.sleep(0.1)
                if signals:
                    dashboard.ask_to_stop()  # All of them share one grace time.
                    server.ask_to_stop()
                    break
    if failures := workers.failures + dashboard.failures + server.failures:
        raise StreamnbError(" ".join(failures))
    if workers.had_to_force or dashboard.had_to_force or server.had_to_force:
        sys.exit(EXIT_FORCED)


def prepare_learner_and_scorer(options: UpOptions) -> list[list[str]]:
    """Check the options, create topics, compile the kernels, and return the two command lines."""
    from streamnb.pipeline.model_topic.roles import expected_settings
    from streamnb.pipeline.start import settle_start
    from streamnb.records.packing.warm_up import warm_up_learner, warm_up_scorer

    options.model.given()
    options.fields.given()
    stream = options.consuming.stream(options.where, options.challenger)
    with closing(stream.connect()) as log:
        for role in "examples", "events", "predictions":
            stream.ensure_topic(log, role)
        # Fixing the first offsets now means that records sent while the children start are read.
        for service in [*SERVICES, "router"] if options.await_labels else SERVICES:
            settle_start(log, stream, service)
        settings = expected_settings(log, stream, options.model.given())
    warm_up_learner(settings, options.await_labels)
    warm_up_scorer(settings, options.answers.explain, options.await_labels)
    return [command_line(learn, options), command_line(score, options)]


def _for_challenger(options: UpOptions) -> UpOptions:
    """The ports and the models in a variable or in streamnb.toml are the champion's."""
    model = without_outdated_kinds(options.model, options.where.stream(None, options.challenger))
    seed = read_seed(options.seed_model, model.given(), options.challenger)
    return replace(
        options,
        model=model,
        seed_model=options.seed_model if seed else None,
        pinned_model=options.pinned_model if was_typed("pinned_model") else None,
        serve_port=options.serve_port if was_typed("serve_port") else None,
        dashboard=options.dashboard if was_typed("port") else replace(options.dashboard, port=None),
    )


def _supervised_server(options: UpOptions) -> AbstractContextManager[Supervisor]:
    web = options.dashboard
    if options.serve_port is None or options.consuming.until_idle:
        return Supervisor([])
    listener = announced(listen(web.host, options.serve_port, kind=SERVER_PORT), SERVER_PORT)
    arguments = command_line(serve, replace(options, dashboard=replace(web, token=None)))
    return supervised_on(listener, arguments, web.token, outlives_failures=True)


def _with_names_of_seed(options: UpOptions) -> UpOptions:
    """The scorer and the joiner may get records before the learner has written the seed model."""
    from streamnb.model.format.files import read_model

    if not options.seed_model:
        return options
    header = read_model(options.seed_model).header
    named = {role: field for role, field in asdict(header.roles).items() if field}
    model = replace(options.model, tenant=options.model.tenant or header.settings.tenant or None)
    return replace(options, fields=RoleOptions(**named | options.fields.given()), model=model)


def _expects_labels(options: UpOptions, stream: Stream) -> bool:
    joining, topics = options.joining, options.where.topics
    if (
        options.await_labels
        or joining.label_window
        or joining.default_label
        or joining.priority
        or topics.labels_topic
        or topics.pending_topic
    ):
        return True
    with closing(stream.connect()) as log:
        return log.describe(stream.topic("labels")) is not None
