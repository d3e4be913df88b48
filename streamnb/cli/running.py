"""A worker as a process: its signals, health port, compiling and last words."""

import gc
import logging
import signal
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from streamnb.cli.intake_options import stream_to_read
from streamnb.cli.options import Params, stream_from
from streamnb.cli.supervisor import EXIT_TEMPORARY, is_supervised, stop_with_parent

if TYPE_CHECKING:
    from streamnb.pipeline.loop import MakeService, Worker

logger = logging.getLogger(__name__)


def run_worker(make_service: "MakeService", params: Params, done: str, mode: str) -> None:
    from streamnb.pipeline.loop import Worker

    worker = Worker(stream_to_read(params), make_service, params["until_idle"])
    run(worker, params, done, prepare=partial(warm_up_for, mode, params))


def warm_up_for(mode: str, params: Params) -> None:
    from streamnb.model.warm_up import warm_up

    warm_up(mode, bool(params.get("explain")), bool(params.get("await_labels")))


def run(
    worker: "Worker",
    params: Params,
    done: str,
    prepare: Callable[[], None] = lambda: None,
    loops: Sequence["Worker"] = (),
) -> None:
    from streamnb.pipeline.health import serve_health

    on_stop_signals(worker.stop)
    if is_supervised():
        stop_with_parent(worker.stop)
    if params["health_port"]:
        serve_health(loops or [worker], params["health_host"], params["health_port"])
    # A wrong address should not have to wait for the compiler.
    stream_from(params).connect().close()
    prepare()
    # A batch makes many objects and no cycles. Looking for some would take a fifth of the time.
    gc.freeze()
    gc.set_threshold(200_000)
    worker.run()
    tally = worker.tally
    logger.info(
        f"Stopped: {tally.used:,} {done}, {tally.refused:,} refused, {tally.skipped:,} skipped."
    )
    if is_supervised() and params["until_idle"] and not worker.has_caught_up:
        sys.exit(EXIT_TEMPORARY)  # So that `up` does not take the work for done.


def on_stop_signals(stop: Callable[[], None]) -> None:
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: stop())
