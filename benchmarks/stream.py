"""Records a second through Kafka at default settings, beside river glued to kafka-python.

Each service works off a backlog in one partition, as one process, with the broker on the same
machine. Its rate is taken from the group's offsets, for four seconds from its first commit.
"""

import json
import subprocess
import sys
import time
from contextlib import closing
from itertools import cycle, islice

import click
import msgspec

from benchmarks import datasets
from benchmarks.glue import SECONDS
from benchmarks.library import SETS
from benchmarks.report import data_option, print_headings, print_row, rate, ratio
from benchmarks.services import service, wait_while_running
from streamnb.log import CLIENTS, Message, connect
from streamnb.model.settings import Settings
from streamnb.pipeline.stream import Stream
from streamnb.records.packing.warm_up import warm_up_learner, warm_up_scorer
from tests.support.broker import start_broker

BACKLOG = 1_000_000
MODES = "weighted", "robust"


def fill(log, topic, path, count):
    rows, labels = datasets.load(path)
    values = [msgspec.json.encode(x | {"label": y}) for x, y in zip(rows, labels, strict=True)]
    log.create_topic(topic, 1)
    log.append([Message(topic, value) for value in islice(cycle(values), count)])


def run_service(log, stream, command, end, seconds, *options):
    """Records a second, and the most memory that the process was seen to hold."""
    group, memory = stream.group({"learn": "learner", "score": "scorer"}[command]), 0

    def committed():
        return sum(log.committed(group).values())

    with service(command, stream, *options) as child:
        first = last = wait_while_running(child, committed)
        start = changed = time.perf_counter()
        while last < end and changed - start < seconds:
            last = wait_while_running(child, lambda at=last: (now := committed()) > at and now)
            changed, memory = time.perf_counter(), max(memory, child.memory_info().rss)
    return (last - first) / (changed - start), memory


def run_both(log, address, topic, client, end, seconds=SECONDS, mode=MODES[0]):
    topics = {"examples": topic, "events": topic}
    stream = Stream(address, f"{topic}.{client}.{mode}", 1, client, topics)
    learning = run_service(log, stream, "learn", end, seconds, f"--mode={mode}")
    return learning, run_service(log, stream, "score", end, seconds)


def run_glue(log, address, topic, path):
    log.create_topic(f"{topic}.glue", 1)
    arguments = path, address.removeprefix("kafka://"), topic, f"{topic}.glue"
    return json.loads(
        subprocess.check_output([sys.executable, "-m", "benchmarks.glue", *arguments])
    )


def compare_backlogs(log, address, path):
    print_headings("backlog", "learn / score a second", "memory of learner / scorer")
    for count in 200_000, 2_000_000:
        fill(log, f"backlog-{count}", path, count)
        speeds, memory = zip(
            *run_both(log, address, f"backlog-{count}", "confluent", count, 600), strict=True
        )
        megabytes = " / ".join(f"{size / 1e6:,.0f} MB" for size in memory)
        print_row([f"{count:,}", " / ".join(map(rate, speeds)), megabytes])


@click.command(help=__doc__)
@data_option
@click.option("--set", "names", multiple=True, default=SETS, show_default=True)
@click.option("--backlogs/--no-backlogs", default=True, help="Also compare two sizes of backlog.")
def main(data, names, backlogs):
    for mode in MODES:
        warm_up_learner(Settings.for_new_model(mode=mode))
        warm_up_scorer(Settings.for_new_model(mode=mode))
    paths = {name: data / f"{name}{datasets.SUFFIX}" for name in names}
    leads = (heading for client in CLIENTS for heading in (client, "lead"))
    print_headings("set", "mode", "glue: learn / score", *leads, text_columns=2)
    with start_broker() as broker, closing(connect(broker.address, "kafka-python")) as log:
        for name, path in paths.items():
            fill(log, name, path, BACKLOG)
            glue = run_glue(log, broker.address, name, path)
            for mode in MODES if name == names[0] else MODES[:1]:
                cells = [name, mode, " / ".join(map(rate, glue))]
                for client in CLIENTS:
                    runs = run_both(log, broker.address, name, client, BACKLOG, mode=mode)
                    ours = [speed for speed, _ in runs]
                    cells += [" / ".join(map(rate, ours)), " / ".join(map(ratio, ours, glue))]
                print_row(cells)
        if backlogs:
            compare_backlogs(log, broker.address, paths[names[0]])


if __name__ == "__main__":
    main()
