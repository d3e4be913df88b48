"""Latency through a learner and a scorer, in three tables.

`keys`: small and large models, at 1,000 examples and 1,000 events a second in one partition.
`snapshot`: the same while the learner writes a snapshot of the large model, and a bare transaction.
`partitions`: 24 partitions on one worker against 1, at 100 of each a second, with and without a
proxy's delay of 30 ms for a round trip between the services and the broker.

Time runs from when a record is due to be sent until a `read_committed` reader has the prediction:
the event's own, or for an example the first from a model that has learnt it. The broker, both
services and this script share one machine. The first seconds are left out, while Java warms up.
"""

import tempfile
import threading
import time
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import click
import msgspec
import numpy as np
from msgspec.structs import replace

from benchmarks import datasets
from benchmarks.report import data_option, print_headings, print_row, ratio
from benchmarks.services import service, wait_while_running
from benchmarks.snapshots import make_snapshot_near, snapshot_times
from streamnb import NaiveBayes
from streamnb.log import CLIENTS, Assignment, Message, Partition, connect
from streamnb.model.warm_up import warm_up
from streamnb.pipeline.stream import Stream
from tests.support.broker import start_broker

OBSERVER = "confluent"  # The client that takes least of the machine from the services.
IDLE_SECONDS, PATIENCE_SECONDS = 5, 60
TABLES = "keys", "snapshot", "partitions"
HEADINGS = "example to prediction, p50 / p99 ms", "event to prediction, p50 / p99 ms"
MANY_PARTITIONS, ROUND_TRIPS_MS, SMALL_MODEL_KEYS = 24, (0, 30), 10_000


class Load(NamedTuple):
    rate: int
    warm_up_seconds: int
    seconds: int

    @property
    def total(self):
        return self.rate * (self.warm_up_seconds + self.seconds)


HEAVY, LIGHT, LONG = Load(1000, 5, 15), Load(100, 2, 8), Load(1000, 0, 40)
BYTES_BEFORE_SNAPSHOT = 10_000_000  # Of deltas, which take some seconds to come.


def seed_rows(keys):
    return [{"text": [f"key{n}" for n in range(at, at + 1000)]} for at in range(0, keys, 1000)]


def save_seed(path, keys, labels):
    """A model with this many keys, and the number of its examples."""
    model, rows = NaiveBayes(), seed_rows(keys)
    model.learn_many(rows, labels[: len(rows)])
    model.save(path)
    return len(rows)


def feed(stream, data, rate, start, stopping):
    examples, events = stream.topic("examples"), stream.topic("events")
    with closing(connect(stream.broker, OBSERVER)) as log:
        sent = 0
        while not stopping.wait(max(0.0, start + sent / rate - time.perf_counter())):
            due = max(sent, int((time.perf_counter() - start) * rate) + 1)
            messages = []
            for number in range(sent, due):
                (row, label), partition = data[number % len(data)], number % stream.partitions
                for topic, fields in (examples, {"label": label}), (events, {"id": number}):
                    value = msgspec.json.encode(row | fields)
                    messages.append(Message(topic, value, partition=partition))
            log.append(messages)
            sent = due


def delays(log, stream, data, load, seeded, start=None):
    """Milliseconds for each example, and for each event.

    Predictions say only how many examples their model has. So with several partitions, the nth
    example counts as learnt when any n are.
    """
    ends = {p: span.end for p, span in log.spans(stream.topic("predictions")).items()}
    start, stopping = start or time.perf_counter() + 1, threading.Event()
    feeder = threading.Thread(target=feed, args=(stream, data, load.rate, start, stopping))
    reflected, answered = [], np.full(load.total, np.nan)
    feeder.start()
    try:
        with closing(log.read(ends)) as reader:
            while len(reflected) < load.total or np.isnan(answered).any():
                batches, now = reader.poll(1.0), time.perf_counter() - start
                for record in (record for batch in batches for record in batch.records):
                    prediction = msgspec.json.decode(record.value)
                    if prediction["id"] < load.total:
                        answered[prediction["id"]] = now
                    reflected += [now] * (prediction["model"]["examples"] - seeded - len(reflected))
                if now > load.total / load.rate + PATIENCE_SECONDS:
                    raise RuntimeError(f"The services fell more than {PATIENCE_SECONDS} s behind.")
    finally:
        stopping.set()
        feeder.join()
    due, skipped = np.arange(load.total) / load.rate, load.rate * load.warm_up_seconds
    return [1000 * (np.array(t[: load.total]) - due)[skipped:] for t in (reflected, answered)]


def idle_shares(children):
    time.sleep(1)
    before = [sum(child.cpu_times()[:2]) for child in children]
    time.sleep(IDLE_SECONDS)
    return [
        (sum(c.cpu_times()[:2]) - t) / IDLE_SECONDS for c, t in zip(children, before, strict=True)
    ]


def bare_transactions(address, client, count=500):
    """Milliseconds for each commit of one small record and one offset, on an idle machine."""
    topic, times = f"{client}-bare", []
    with closing(connect(address, client)) as log:
        for name in topic, f"{topic}-out":
            log.create_topic(name, 1)
        member, partition = log.join(topic, [topic]), Partition(topic, 0)
        while not isinstance(member.poll(1.0), Assignment):
            pass
        member.seek(partition, 0)
        for _ in range(count + 1):
            member.commit({partition: 0}, [Message(f"{topic}-out", b"{}")])
            times.append(1000 * time.perf_counter())
    return np.diff(times)


@contextmanager
def at_work(log, stream, seed):
    """A learner and a scorer, each of which has committed every partition."""

    def has_all(name):
        return lambda: len(log.committed(stream.group(name))) == stream.partitions

    for role in "examples", "events", "predictions":
        stream.ensure_topic(log, role)
    with service("learn", stream, "--seed-model", seed) as learner:
        wait_while_running(learner, has_all("learner"))
        with service("score", stream) as scorer:
            wait_while_running(scorer, has_all("scorer"))
            yield learner, scorer


def percentiles(milliseconds):
    return " / ".join(f"{ms:.0f}" for ms in np.percentile(milliseconds, (50, 99)))


def print_keys_table(broker, log, data, clients, seeds):
    print_headings("client", "keys at the start", *HEADINGS, "idle CPU, learner / scorer")
    for count, (seed, seeded) in seeds.items():
        for client in clients:
            stream = Stream(broker.address, f"{client}-{count}", client=client)
            with at_work(log, stream, seed) as services:
                cells = list(map(percentiles, delays(log, stream, data, HEAVY, seeded)))
                idle = " / ".join(f"{share:.1%}" for share in idle_shares(services))
            print_row([client, f"{count:,}", *cells, idle])


def print_snapshot_table(broker, log, data, clients, keys, seed, seeded):
    print_headings("client", "the snapshot took", *HEADINGS, "a bare transaction, p50 / p99 ms")
    labelled = zip(seed_rows(keys), (label for _, label in data), strict=False)
    examples = [msgspec.json.encode(row | {"label": label}) for row, label in labelled]
    for client in clients:
        stream = Stream(broker.address, f"{client}-snapshot", client=client)
        with at_work(log, stream, seed) as (learner, _):
            sent = make_snapshot_near(log, stream, learner, examples, BYTES_BEFORE_SNAPSHOT)
            first = {p: span.end for p, span in log.spans(stream.topic("model")).items()}
            start, time_of_day = time.perf_counter() + 1, time.time() + 1
            found = delays(log, stream, data, LONG, seeded + sent, start)
        began, ended = (at - time_of_day for at in snapshot_times(log, first))
        during = slice(int(began * LONG.rate), int(ended * LONG.rate))
        cells = [percentiles(each[during]) for each in found]
        bare = percentiles(bare_transactions(broker.address, client))
        print_row([client, f"{ended - began:.1f} s", *cells, bare])


def print_partitions_table(broker, log, data, clients, seed, seeded):
    def medians(client, round_trip_ms, partitions, name="link"):
        name = f"{name}-{client}-{round_trip_ms}-{partitions}"
        stream = Stream(broker.address, name, partitions, client)
        with at_work(log, replace(stream, broker=broker.proxied_address), seed):
            broker.proxy.delay(round_trip_ms / 1000)
            found = [np.median(each) for each in delays(log, stream, data, LIGHT, seeded)]
            broker.proxy.heal()
        return found

    medians(OBSERVER, 0, 1, "warm-up")  # A cold broker would flatter the first ratio.
    both = f"p50 ms with 1 / {MANY_PARTITIONS} partitions"
    headings = f"example to prediction, {both}", "ratio", f"event to prediction, {both}", "ratio"
    print_headings("client", "round trip, ms", *headings)
    for client in clients:
        for round_trip_ms in ROUND_TRIPS_MS:
            pairs = (medians(client, round_trip_ms, count) for count in (1, MANY_PARTITIONS))
            cells = [client, str(round_trip_ms)]
            for one, many in zip(*pairs, strict=True):
                cells += [f"{one:.0f} / {many:.0f}", ratio(many, one)]
            print_row(cells)


@click.command(help=__doc__)
@data_option
@click.option("--only", type=click.Choice(TABLES), help="Print only this table.")
@click.option("--keys", multiple=True, default=(SMALL_MODEL_KEYS, 5_000_000), show_default=True)
@click.option("--client", "clients", multiple=True, default=CLIENTS, show_default=True)
def main(data, only, keys, clients):
    warm_up()
    rows, labels = datasets.load(data / f"sms_spam{datasets.SUFFIX}")
    pairs = list(zip(rows, labels, strict=True))
    with (
        start_broker(proxied=True) as broker,
        closing(connect(broker.address, OBSERVER)) as log,
        tempfile.TemporaryDirectory() as folder,
    ):

        @cache
        def seed(count):
            path = Path(folder, f"{count}.snb")
            return path, save_seed(path, count, labels)

        if only in (None, "keys"):
            print_keys_table(broker, log, pairs, clients, {count: seed(count) for count in keys})
        if only in (None, "snapshot"):
            print_snapshot_table(broker, log, pairs, clients, max(keys), *seed(max(keys)))
        if only in (None, "partitions"):
            print_partitions_table(broker, log, pairs, clients, *seed(SMALL_MODEL_KEYS))


if __name__ == "__main__":
    main()
