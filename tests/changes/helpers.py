"""Running the commands on a bench's stream."""

import json
from pathlib import Path

from tests.support.command import call
from tests.support.counts import assert_same_counts
from tests.support.streams import plain_count


def on(bench, *arguments, stdin=""):
    stream = bench.stream
    return call(*arguments, "--broker", stream.broker, "--name", stream.name, stdin=stdin)


def change(bench, *arguments):
    return on(bench, *arguments, "--yes").stdout


def status(bench):
    return json.loads(on(bench, "status", "--json").stdout)


def spread(bench, rows, role="examples"):
    """Send the rows to every partition in turn."""
    partitions = bench.stream.ensure_topic(bench.log, role).partitions
    for number in range(partitions):
        bench.send(role, rows[number::partitions], partition=number)


def flipped(rows):
    """Wrong labels, which their ids tell apart."""
    return [row | {"id": "bad", "label": "bca"["abc".index(row["label"])]} for row in rows]


def without(rows, *fields):
    return [{k: v for k, v in row.items() if k not in fields} for row in rows]


def assert_holds(bench, rows, **settings):
    model = bench.model()
    assert_same_counts(model, plain_count(without(rows, "id"), **settings))
    assert model.examples == len(rows)


def model_topic_bytes(bench):
    return b"".join(record.value for record in bench.records("model"))


class LateLabels:
    """Events that wait for labels, and the label that each should be counted under."""

    def __init__(self, bench, rows):
        self.bench, self.rows = bench, [row | {"id": n} for n, row in enumerate(rows)]
        bench.score(without(self.rows, "label"), awaits_labels=True)

    def label(self, labels, learn=True, **options):
        self.bench.send("labels", [{"id": n, "label": y} for n, y in labels.items()], partition=0)
        self.bench.joiner(Path("state")).run()
        if learn:
            self.bench.learn(**options)

    def labelled(self, labels):
        return [self.rows[n] | {"label": y} for n, y in labels.items() if y is not None]
