"""Services do no I/O, so batches made by hand take them from examples to predictions."""

import json

import pytest

from streamnb.errors import RefusalKind
from streamnb.log import Batch, Partition, Record, Topic
from streamnb.model.settings import Roles
from streamnb.pipeline import learner as learner_module
from streamnb.pipeline.intake import Intake
from streamnb.pipeline.join.awaiting import PendingWriter
from streamnb.pipeline.join.changelog import Changelog
from streamnb.pipeline.join.examples import ExampleWriter, Resets
from streamnb.pipeline.join.joiner import Joiner
from streamnb.pipeline.join.pending import PendingTopic
from streamnb.pipeline.join.router import Router
from streamnb.pipeline.join.state import Progress
from streamnb.pipeline.join.store import Store
from streamnb.pipeline.learner import Learner, LearnerOptions
from streamnb.pipeline.model_topic.live_model import LiveModel
from streamnb.pipeline.model_topic.writer import ModelWriter
from streamnb.pipeline.predictor import ScorerOptions
from streamnb.pipeline.scorer import Scorer
from streamnb.pipeline.service import Tally
from streamnb.pipeline.stream import Stream
from tests.support.counts import assert_same_counts
from tests.support.streams import examples, plain_count

STREAM = Stream("there is no broker")
TOPIC = Topic("id", partitions=1, max_message_bytes=1 << 20, expiry=None)


def batch_of(role, values):
    values = [json.dumps(each).encode() if isinstance(each, dict) else each for each in values]
    records = [Record(offset, None, value, (), 0) for offset, value in enumerate(values)]
    return Batch(Partition(STREAM.topic(role), 0), records, len(records))


def written_to(role, *outcomes):
    topic = STREAM.topic(role)
    messages = [each for outcome in outcomes for each in outcome.messages if each.topic == topic]
    records = [Record(n, m.key, m.value, m.headers, 0) for n, m in enumerate(messages)]
    return Batch(Partition(topic, 0), records, len(records))


def empty_model(**options):
    live = LiveModel(STREAM.topic("model"), TOPIC.id, **options)
    live.add_shard(0)
    return live


def new_learner(preprocess=None, **options):
    writer = ModelWriter(empty_model(keep_shards=True), TOPIC.max_message_bytes, 1 << 20)
    intake = Intake(STREAM, "examples", preprocess)
    return Learner(
        LearnerOptions(**options), STREAM, intake, writer, TOPIC.id, Resets(STREAM.name, TOPIC.id)
    )


def new_scorer(live, pending=None):
    intake = Intake(STREAM, "events")
    return Scorer(ScorerOptions(), STREAM, intake, live, TOPIC.max_message_bytes, pending)


def test_a_learners_messages_are_a_scorers_model():
    rows, live = examples(50), empty_model()
    learnt = new_learner().process(batch_of("examples", [*rows, b"junk", None]))
    assert learnt.tally == Tally(used=50, refused=1, skipped=1)
    assert list(learnt.refusals) == [50]
    live.read(written_to("model", learnt))
    assert_same_counts(live.model, plain_count(rows))

    scored = new_scorer(live).process(batch_of("events", [{"id": 7, "text": "w1 w2 w3"}]))
    (prediction,) = (json.loads(message.value) for message in scored.messages)
    assert (prediction["id"], prediction["label"]) == (7, "a")
    assert scored.details.predicted.classes == {"a": 1}


def test_a_late_label_and_its_correction_reach_the_model(tmp_path):
    pending = PendingTopic(STREAM.topic("pending"), TOPIC.max_message_bytes, TOPIC)
    scorer = new_scorer(empty_model(), PendingWriter(pending, Roles))
    scored = scorer.process(batch_of("events", [{"id": 1, "text": "hello"}]))
    labels = batch_of("labels", [{"id": 1, "label": "a"}, {"id": 1, "label": "b"}])
    routed = Router(Intake(STREAM, "labels"), pending, Roles).process(labels)

    joiner = Joiner(ExampleWriter(STREAM.topic("examples"), TOPIC, b"streamnb id", Roles), None)
    store = Store(tmp_path, 0, TOPIC.id)
    store.clear()
    joiner.changelogs[0] = Changelog(Partition("state", 0), 1 << 20, store, Progress(TOPIC.id, 1))
    joined = joiner.process(written_to("pending", scored, routed))
    store.close()

    live = empty_model()
    live.read(written_to("model", new_learner().process(written_to("examples", joined))))
    assert live.model.class_counts == {"b": 1}


def test_a_plain_example_does_not_pass_through_the_joiners_code(monkeypatch):
    monkeypatch.delattr(learner_module, "read_with_history")
    assert new_learner().process(batch_of("examples", examples(3))).tally.used == 3


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (b"junk", RefusalKind.UNDECODABLE),
        ({"the value ": 1}, RefusalKind.NO_LABEL),
        ({"label": [1]}, RefusalKind.BAD_LABEL),
        ({"label": "a", "size": 1e200}, RefusalKind.TOO_LARGE),
    ],
)
def test_a_refusal_has_its_kind(value, kind):
    (error,) = new_learner().process(batch_of("examples", [value])).refusals.values()
    assert error.kind is kind


def test_users_text_decides_neither_the_kind_nor_the_advice():
    def preprocess(row):
        raise KeyError("classes")

    (error,) = new_learner(preprocess).process(batch_of("examples", [{}])).refusals.values()
    assert (error.kind, error.advice) == (RefusalKind.PREPROCESSING, None)
