"""Latency through a learner and a scorer at 1,000 examples and 1,000 events a second.

Time runs from when a record is due to be sent until a `read_committed` reader has the prediction:
the event's own, or for an example the first from a model that has learnt it. The broker, both
services and this script share one machine. The first seconds are left out, while Java warms up.
"""

import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import click
import msgspec
import numpy as np

from benchmarks import datasets
from benchmarks.report import data_option, print_headings, print_row
from benchmarks.services import service, wait_while_running
from streamnb import NaiveBayes
from streamnb.log import CLIENTS, Message, Partition, connect
from streamnb.model.warm_up import warm_up
from streamnb.pipeline.stream import Stream
from tests.support.broker import start_broker

RATE, WARM_UP_SECONDS, SECONDS, IDLE_SECONDS = 1000, 5, 15, 5
OBSERVER = "confluent"  # The client that takes least of the machine from the services.
TOTAL = RATE * (WARM_UP_SECONDS + SECONDS)


def save_seed(path, keys, labels):
    """A model with this many keys, and the number of its examples."""
    model = NaiveBayes()
    rows = [{"text": [f"key{n}" for n in range(at, at + 1000)]} for at in range(0, keys, 1000)]
    model.learn_many(rows, labels[: len(rows)])
    model.save(path)
    return len(rows)


def feed(stream, rows, labels, start):
    examples, events = stream.topic("examples"), stream.topic("events")
    with closing(connect(stream.broker, OBSERVER)) as log:
        sent = 0
        while sent < TOTAL + RATE:
            due = max(sent, int((time.perf_counter() - start) * RATE) + 1)
            messages = []
            for number in range(sent, due):
                row, label = rows[number % len(rows)], labels[number % len(rows)]
                messages.append(Message(examples, msgspec.json.encode(row | {"label": label})))
                messages.append(Message(events, msgspec.json.encode(row | {"id": number})))
            log.append(messages)
            sent = due
            time.sleep(max(0.0, start + sent / RATE - time.perf_counter()))


def delays(log, stream, rows, labels, seeded):
    """Milliseconds for each example, and for each event."""
    topic = stream.topic("predictions")
    reader = log.read({Partition(topic, 0): log.spans(topic)[Partition(topic, 0)].end})
    start = time.perf_counter() + 1
    feeder = threading.Thread(target=feed, args=(stream, rows, labels, start))
    feeder.start()
    reflected, answered = [], []
    while min(len(reflected), len(answered)) < TOTAL:
        for batch in reader.poll(1.0):
            now = time.perf_counter() - start
            if batch.records:
                latest = msgspec.json.decode(batch.records[-1].value)
                answered += [now] * (latest["id"] + 1 - len(answered))
                reflected += [now] * (latest["model"]["examples"] - seeded - len(reflected))
        if not feeder.is_alive() and time.perf_counter() - start > 2 * TOTAL / RATE:
            raise RuntimeError("The services fell more than a second behind.")
    feeder.join()
    reader.close()
    due = np.arange(TOTAL) / RATE
    return [
        1000 * (np.array(t[:TOTAL]) - due)[RATE * WARM_UP_SECONDS :] for t in (reflected, answered)
    ]


def idle_shares(children):
    time.sleep(1)
    before = [sum(child.cpu_times()[:2]) for child in children]
    time.sleep(IDLE_SECONDS)
    return [
        (sum(c.cpu_times()[:2]) - t) / IDLE_SECONDS for c, t in zip(children, before, strict=True)
    ]


def measure(stream, rows, labels, seed, seeded):
    with (
        closing(connect(stream.broker, OBSERVER)) as log,
        service("learn", stream, "--seed-model", seed) as learner,
    ):
        wait_while_running(learner, lambda: log.committed(stream.group("learner")))
        with service("score", stream) as scorer:
            wait_while_running(scorer, lambda: log.committed(stream.group("scorer")))
            cells = [
                " / ".join(f"{ms:.0f}" for ms in np.percentile(each, (50, 99)))
                for each in delays(log, stream, rows, labels, seeded)
            ]
            return [*cells, " / ".join(f"{share:.1%}" for share in idle_shares([learner, scorer]))]


@click.command(help=__doc__)
@data_option
@click.option("--keys", multiple=True, default=(10_000, 5_000_000), show_default=True)
@click.option("--client", "clients", multiple=True, default=CLIENTS, show_default=True)
def main(data, keys, clients):
    warm_up()
    rows, labels = datasets.load(data / f"sms_spam{datasets.SUFFIX}")
    headings = "example to prediction, p50 / p99 ms", "event to prediction, p50 / p99 ms"
    print_headings("client", "keys at the start", *headings, "idle CPU, learner / scorer")
    with start_broker() as broker, tempfile.TemporaryDirectory() as folder:
        for count in keys:
            seed = Path(folder, f"{count}.snb")
            seeded = save_seed(seed, count, labels)
            for client in clients:
                stream = Stream(broker.address, f"{client}-{count}", client=client)
                print_row([client, f"{count:,}", *measure(stream, rows, labels, seed, seeded)])


if __name__ == "__main__":
    main()
