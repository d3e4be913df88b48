"""A stream on a real log, with services that run in this process."""

import json
import random
import threading
from contextlib import contextmanager
from functools import partial

from streamnb.log import Message
from streamnb.pipeline.admin.tail import as_line, follow
from streamnb.pipeline.clock import Clock
from streamnb.pipeline.join.worker import JoinerOptions, JoinWorker
from streamnb.pipeline.learner import LearnerOptions, LearnerTask
from streamnb.pipeline.loop import Worker
from streamnb.pipeline.model_topic.follower import read_live_model
from streamnb.pipeline.predictor import ScorerOptions
from streamnb.pipeline.scorer import ScorerTask
from tests.support import oracle


def examples(count, seed=0):
    chance = random.Random(seed)
    rows = []
    for _ in range(count):
        label = chance.randrange(3)
        words = [f"w{chance.randrange(20 * label, 20 * label + 40)}" for _ in range(4)]
        size = round(chance.gauss(label, 1), 2)
        rows.append({"text": " ".join(words), "size": size, "label": "abc"[label]})
    return rows


def of_tenants(count, noisy, seed=0):
    """`examples` of four tenants and of none, in the field `org`. One has random labels."""
    chance, rows = random.Random(seed), examples(count, seed)
    for row in rows:
        row["org"] = chance.choice([noisy, 7, "acme", "zürich", None])
        row["label"] = chance.choice("abc") if row["org"] == noisy else row["label"]
    return rows


def labelled(rows):
    """Each of `examples` as its features and its label."""
    return [({"text": row["text"], "size": row["size"]}, row["label"]) for row in rows]


def plain_count(rows, **settings):
    features = ({name: value for name, value in row.items() if name != "label"} for row in rows)
    return oracle.count(zip(features, (row["label"] for row in rows), strict=True), **settings)


class MovableClock(Clock):
    """Real time, plus what a test skips. Only the time of day is never moved."""

    def __init__(self):
        self._skipped = self._skipped_per_sleep = 0.0

    def skip(self, seconds):
        self._skipped += seconds

    def oversleep(self):
        """From now on any pause counts as an hour, so whoever waits runs out of patience."""
        self._skipped_per_sleep = 3600.0

    def monotonic(self):
        return super().monotonic() + self._skipped

    def sleep(self, seconds):
        super().sleep(seconds)
        self.skip(self._skipped_per_sleep)


class Bench:
    def __init__(self, stream, log):
        self.stream, self.log, self.clock = stream, log, MovableClock()

    def send(self, role, values, **fields):
        """Dicts are sent as JSON, and bytes and None as they are."""
        self.stream.ensure_topic(self.log, role)
        values = [json.dumps(each).encode() if isinstance(each, dict) else each for each in values]
        self.log.append([Message(self.stream.topic(role), value, **fields) for value in values])

    def learner(self, until_idle=True, **options):
        return Worker(
            self.stream, partial(LearnerTask, LearnerOptions(**options)), until_idle, self.clock
        )

    def scorer(self, until_idle=True, **options):
        return Worker(
            self.stream, partial(ScorerTask, ScorerOptions(**options)), until_idle, self.clock
        )

    def joiner(self, state_dir, until_idle=True, **options):
        return JoinWorker(self.stream, JoinerOptions(state_dir, **options), until_idle, self.clock)

    def learn(self, values=(), **options):
        self.send("examples", values)
        worker = self.learner(**options)
        worker.run()
        return worker.tally

    def score(self, values=(), **options):
        self.send("events", values)
        worker = self.scorer(**options)
        worker.run()
        return worker.tally

    def model(self):
        follower = read_live_model(self.log, self.stream)
        return follower and follower.model

    def records(self, role):
        batches = follow(self.log, self.stream.topic(role), until_idle=True)
        return [record for batch in batches for record in batch.records]

    def lines(self, role):
        """The topic as `streamnb tail` shows it."""
        batches = follow(self.log, self.stream.topic(role), until_idle=True)
        return [json.loads(as_line(role, b.partition, r)) for b in batches for r in b.records]


@contextmanager
def in_background(worker):
    """Yields a list that gets the error which ends the worker, if one does."""
    errors = []

    def work():
        try:
            worker.run()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        yield errors
    finally:
        worker.stop()
        thread.join()
    assert not errors
