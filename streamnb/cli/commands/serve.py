"""`streamnb serve`."""

import gc
import logging
import os
import sys
from typing import Annotated

from streamnb.cli.options.declare import Only, Option, command
from streamnb.cli.options.model import AnswerOptions, ModelOptions, RoleOptions
from streamnb.cli.options.reshaping import PreprocessName, load_preprocess
from streamnb.cli.options.services import (
    AwaitLabels,
    DashboardOptions,
    JoinOptions,
    LogFormat,
    PinnedModel,
    ServePort,
)
from streamnb.cli.options.stream import IntakeOptions, StreamOptions
from streamnb.cli.process.listening import own_listener
from streamnb.cli.process.stopping import stopping_in_time
from streamnb.cli.process.supervisor import is_supervised, note_serving
from streamnb.log.address import parse_address
from streamnb.web.access import SERVER_PORT

logger = logging.getLogger(__name__)

# By default a thread that applies a delta could keep a request waiting for 5 ms at each turn.
_SWITCH_SECONDS = 0.0005


@command
def serve(
    serve_port: ServePort,
    web: Annotated[DashboardOptions, Only("host", "token", "no_token", "allow_host")],
    intake: Annotated[IntakeOptions, Only("select")],
    preprocess: PreprocessName,
    fields: RoleOptions,
    model: Annotated[ModelOptions, Only("feature", "half_life", "tenant")],
    # The learner adds the seed. This command only has to know that there will be one.
    seed_model: Annotated[str | None, Option("", hidden=True)],
    await_labels: AwaitLabels,
    answers: AnswerOptions,
    pinned_model: PinnedModel,
    joining: Annotated[JoinOptions, Only("write_examples")],
    where: StreamOptions,
    log_format: LogFormat,
) -> None:
    """Answer POST /predict from the live model, and take POST /examples and /labels.

    Run more copies to scale. /openapi.json describes the routes.
    """
    stream, access = intake.applied_to(where.stream()), web.access()
    parse_address(stream.broker)
    with own_listener(web.host, serve_port, SERVER_PORT) as listener:
        from streamnb.model.format.files import read_model
        from streamnb.pipeline.predictor import ScorerOptions
        from streamnb.serving.server import Server
        from streamnb.serving.service import HttpService, ServerOptions

        options = ScorerOptions(
            fields.given(),
            load_preprocess(preprocess),
            answers.answering(),
            read_model(pinned_model) if pinned_model else None,
            await_labels,
            model.tenant,
        )
        writes_examples = joining.write_examples or not stream.is_given("examples")
        service = HttpService(
            stream, ServerOptions(options, model.given(), writes_examples, bool(seed_model))
        )
        server = Server(service, listener, access)

        def stop() -> None:
            if not service.is_ready:
                os._exit(0)  # There is nothing to finish yet, and compiling can take minutes.
            server.stop()

        def when_ready() -> None:
            gc.freeze()  # A full collection of all that was imported would pause the answers.
            note_serving()
            logger.info(f"Ready, with version {service.version:,} of the model.")

        sys.setswitchinterval(_SWITCH_SECONDS)
        with stopping_in_time(stop, with_parent=is_supervised()):
            server.run(when_ready)
