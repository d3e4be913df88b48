"""Bringing a snapshot about, by the learner's own rule, and finding when it was written."""

from contextlib import closing
from itertools import cycle, islice

from benchmarks.services import wait_while_running
from streamnb.log import Message
from streamnb.pipeline.model_topic.entries import DELTA, piece_of
from streamnb.pipeline.model_topic.follower import Follower
from streamnb.pipeline.model_topic.writer import GAP_SHARE


def make_snapshot_near(log, stream, learner, examples, bytes_left):
    """Send examples until a snapshot is due within this many bytes. Returns how many it took."""
    topic, group, supply, sent = stream.topic("model"), stream.group("learner"), cycle(examples), 0
    follower = Follower(log, topic, log.describe(topic))
    follower.catch_up()
    (shard,) = follower.shards.values()
    while shard.bytes_since_snapshot + bytes_left < GAP_SHARE * follower.model.stored_bytes:
        log.append([Message(stream.topic("examples"), value) for value in islice(supply, 50)])
        sent += 50
        wait_while_running(learner, lambda end=sent: sum(log.committed(group).values()) == end)
        follower.catch_up()
    follower.stop_reading()
    return sent


def snapshot_times(log, positions):
    """The time of the last delta in the next snapshot, and that of the snapshot's last piece."""
    stamps = {}
    with closing(log.read(positions)) as reader:
        while batches := reader.poll(10):
            for record in (record for batch in batches for record in batch.records):
                piece, seconds = piece_of(record, "The model topic"), record.timestamp_ms / 1000
                if piece.kind == DELTA:
                    stamps.setdefault(piece.sequence, seconds)
                elif piece.index + 1 == piece.count:
                    return stamps[piece.sequence], seconds
    raise RuntimeError("No snapshot was finished during the run.")
