"""What monitoring costs the workers, and the monitor's memory as its history grows.

For the cost, each worker takes a backlog from an embedded log in this process. The figure is the
CPU time that it spends on what it tells the monitor, as a share of all its CPU time.

Each set runs once more with its rows shared out at random among 300 tenants.

For the memory, a learner and a scorer each report on 77 classes, every half hour.
"""

import random
import sys
import time
from contextlib import ExitStack, closing
from itertools import cycle, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import click
import msgspec
import psutil

from benchmarks import datasets
from benchmarks.report import data_option, print_headings, print_row
from benchmarks.services import ENVIRONMENT
from streamnb.model.warm_up import warm_up
from streamnb.pipeline import example_reader, predictor, update
from streamnb.pipeline.join import joiner
from streamnb.pipeline.metrics.reporter import Reporter
from streamnb.pipeline.metrics.sampler import FieldSampler
from streamnb.pipeline.stream import Stream
from tests.support.late_labels import LateLabels
from tests.support.monitoring import reports
from tests.support.streams import Bench

DAY = 86_400
SETS = "sms_spam", "adult", "electricity", "banking77"
# All that a worker does only for the monitor.
MONITORING = (
    *((update, "judge_probabilities"), (example_reader, "tenants_in")),
    *((joiner, "judge_answers"), (joiner, "tenants_of_keys")),
    *((predictor, "sum_up_predictions"), (FieldSampler, "add"), (Reporter, "on")),
)


def monitoring_share(work):
    spent = []

    def timed(function):
        def call(*arguments):
            started = time.thread_time()
            result = function(*arguments)
            spent.append(time.thread_time() - started)
            return result

        return call

    with ExitStack() as patches:
        for owner, name in MONITORING:
            patches.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        started = time.process_time()
        work()
        return f"{sum(spent) / (time.process_time() - started):.1%}"


def costs(bench, folder, path, count, tenants):
    rows, labels = datasets.load(path)
    pairs = list(enumerate(islice(cycle(zip(rows, labels, strict=True)), count)))
    chance, settings = random.Random(0), {"tenant": "tenant"} if tenants else {}
    whose = [{"tenant": f"t{chance.randrange(tenants)}"} if tenants else {} for _ in pairs]
    pairs = [(n, (x | whose[n], y)) for n, (x, y) in pairs]
    bench.send("examples", (x | {"label": y} for _, (x, y) in pairs))
    bench.send("events", (x for _, (x, _) in pairs))
    learner = bench.learner(settings=settings)
    shares = [monitoring_share(learner.run), monitoring_share(bench.scorer().run)]
    late = LateLabels(bench, Path(folder, "state"))
    late.score((x | {"id": n} for n, (x, _) in pairs[: count // 4]), roles={})
    bench.send("labels", ({"id": n, "label": y} | whose[n] for n, (_, y) in pairs[: count // 4]))
    return [*shares, monitoring_share(late.joiner().run)]


def print_costs(data, count):
    warm_up(awaits_labels=True)
    print_headings("set", "tenants", "learner", "scorer", "joiner")
    for tenants, name in product((0, 300), SETS):
        with TemporaryDirectory() as folder:
            stream = Stream(f"sqlite:///{folder}/log.db")
            with closing(stream.connect()) as log:
                path = data / f"{name}{datasets.SUFFIX}"
                print_row(
                    [name, str(tenants), *costs(Bench(stream, log), folder, path, count, tenants)]
                )


def fill(bench, days):
    rows = [{"text": f"w{n % 77} w{n % 5}", "label": n % 77} for n in range(300)]
    bench.learn(rows)
    bench.score(rows)
    pair, now = reports(bench), int(time.time())
    key = bench.records("metrics")[0].key
    bench.log.delete_topic(bench.stream.topic("metrics"))
    for day in range(now - days * DAY, now, DAY):
        times = range(day, day + DAY, 1800)
        dated = (msgspec.structs.replace(own, time=at) for at in times for own in pair)
        bench.send("metrics", map(msgspec.json.encode, dated), key=key)


def start(stream):
    """Seconds until it has caught up and exited, and the most memory that it was seen to hold."""
    arguments = "monitor", "--until-idle", "--port", "0", "--broker", stream.broker
    started, memory = time.perf_counter(), 0
    with psutil.Popen([sys.executable, "-m", "streamnb", *arguments], env=ENVIRONMENT) as child:
        while child.poll() is None:
            memory = max(memory, child.memory_info().rss)
            time.sleep(0.02)
        assert child.returncode == 0
    return f"{time.perf_counter() - started:.1f} s, {memory / 1e6:.0f} MB"


def print_memory():
    print_headings("days", "reports", "first start", "later start", "checkpoint")
    for days in 7, 31, 93:
        with TemporaryDirectory() as folder:
            stream = Stream(f"sqlite:///{folder}/log.db")
            with closing(stream.connect()) as log:
                fill(bench := Bench(stream, log), days)
                starts = start(stream), start(stream)
                saved = sum(len(record.value) for record in bench.records("monitor-state"))
        print_row([str(days), f"{days * 96:,}", *starts, f"{saved / 1e3:.0f} kB"])


@click.command(help=__doc__)
@data_option
@click.option("--rows", default=60_000, show_default=True, help="The size of each backlog.")
def main(data, rows):
    print_costs(data, rows)
    print_memory()


if __name__ == "__main__":
    main()
