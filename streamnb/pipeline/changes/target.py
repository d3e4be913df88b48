"""The stream whose model is to be replaced, and the one transaction that does it."""

import logging
import re
import time
from contextlib import closing, suppress

from msgspec.structs import asdict, replace

from streamnb.errors import ModelFormatError, SettingsError, StreamnbError
from streamnb.log import (
    Interrupted,
    Log,
    LogError,
    Message,
    OffsetGone,
    Partition,
    Span,
    Topic,
    same_topic_id,
)
from streamnb.model.format.schema import Change, Source
from streamnb.model.format.stored import Header
from streamnb.model.state import ModelState
from streamnb.pipeline.changes.plan import Copy, Plan
from streamnb.pipeline.model_topic.entries import (
    SNAPSHOT,
    check_is_model_topic,
    cut,
    epoch_marker,
    piece_of,
)
from streamnb.pipeline.model_topic.follower import Follower
from streamnb.pipeline.model_topic.ledger import Ledger
from streamnb.pipeline.model_topic.live_model import model_id_of
from streamnb.pipeline.model_topic.writer import entry_of
from streamnb.pipeline.reading import read_to_end
from streamnb.pipeline.start import first_offsets
from streamnb.pipeline.stream import Stream

logger = logging.getLogger(__name__)

# If the command is killed, learners wait for its transaction to time out. So that is kept short.
_LEAST_SECONDS, _MOST_SECONDS = 10.0, 900.0
_BYTES_PER_SECOND, _PARTITIONS_PER_SECOND = 2e6, 4


class Target:
    """It reads the model when it is made. Only `replace_model` writes anything."""

    def __init__(self, log: Log, stream: Stream, may_be_damaged: bool = False) -> None:
        self.log, self.stream = log, stream
        self.live: Copy | None = None
        self.damage: str | None = None  # Why the model cannot be read.
        self.changes: list[Change] = []
        self._epoch = 0
        self._positions: dict[Partition, int] = {}  # How far the model topic has been read.
        if topic := log.describe(stream.topic("model")):
            self._read(topic, may_be_damaged)
        # These come second, so that they reach at least as far as the model does.
        self.examples = log.describe(stream.topic("examples"))
        self.spans = {p.number: span for p, span in log.spans(stream.topic("examples")).items()}
        self.firsts = {p.number: at for p, at in first_offsets(log, stream, "learner").items()}

    def require_model(self) -> Copy:
        if self.live is None:
            raise StreamnbError(f"{self.stream.name} has no model yet. Check --name and --broker.")
        return self.live

    def is_source_of(self, copy: Copy) -> bool:
        """Whether the model was learnt from this stream's examples."""
        own, sources = self.examples, copy.sources.values()
        return bool(own and sources and all(same_topic_id(s.topic_id, own.id) for s in sources))

    def on_every_partition(self, copy: Copy) -> Copy:
        """A copy that can be changed, with the place at which each unread partition will begin."""
        if copy.sources and not self.is_source_of(copy):
            raise SettingsError(
                f"The model {self.stream.name} was learnt from another topic than "
                f"{self.stream.topic('examples')}. Check --examples-topic."
            )
        whole = copy.holding(copy.stored)
        for number, span in self.spans.items():
            assert self.examples
            first, ledger = self.firsts.get(number, 0), whole.ledgers.setdefault(number, Ledger())
            begun = Source(self.examples.id, number, max(first, span.start))
            source = whole.sources.setdefault(number, begun)
            if ledger.first is None:
                ledger.first = min(first, source.offset)
        return whole

    def replace_model(self, plan: Plan) -> None:
        """Begin an epoch whose shard 0 holds the whole new model, or else change nothing.

        The order matters. The markers hide the ends of the model topic, and only then are the
        learners fenced. So each must restore, and can finish only once the outcome is known.
        """
        assert plan.new
        log, stream, epoch = self.log, self.stream, self._epoch + 1
        inputs = stream.ensure_topic(log, "examples")
        stream.check_kept_forever("model", stream.ensure_topic(log, "model"))
        log.grow_topic(name := stream.topic("model"), inputs.partitions)
        shards = sorted(log.spans(name))
        read = [Partition(stream.topic("examples"), n) for n in range(inputs.partitions)]
        dumps = plan.new.stored.copies
        size = sum(dump.values.text.nbytes + 3 * dump.values.amounts.nbytes for dump in dumps)
        seconds = _LEAST_SECONDS + size / _BYTES_PER_SECOND + len(shards) / _PARTITIONS_PER_SECOND
        try:
            with closing(
                log.override(stream.group("learner"), read, min(seconds, _MOST_SECONDS))
            ) as override:
                if self._latest_epoch() != self._epoch:
                    raise StreamnbError(
                        f"Another command has changed {stream.name} meanwhile, so this one has "
                        "changed nothing. Look at streamnb status, and run it again if need be."
                    )
                override.begin([epoch_marker(epoch, shard) for shard in shards])
                spans = log.spans(name)
                ends = {shard: spans[shard].end for shard in shards}
                override.commit(self._snapshots(plan, epoch, ends) + plan.messages)
        except Interrupted as error:
            raise Interrupted(
                f"{error} The change was made whole or not at all: streamnb status lists it if it "
                "was made. Another command may have come in between."
            ) from error
        self._trim(ends)

    def _read(self, topic: Topic, may_be_damaged: bool) -> None:
        name = self.stream.topic("model")
        if self.stream.is_given("model"):
            check_is_model_topic(self.log, name)
        follower = Follower(self.log, name, topic)
        try:
            follower.catch_up(written_here=())
        except (ModelFormatError, SettingsError) as error:
            if not may_be_damaged:
                raise
            self.damage, self.changes = str(error), follower.changes
            self._epoch = self._latest_epoch()
            return
        finally:
            follower.stop_reading()
        self.live, self.changes, self._epoch = (
            Copy.of_live(follower),
            follower.changes,
            follower.epoch,
        )
        self._positions = {shard.partition: shard.position for shard in follower.shards.values()}

    def _latest_epoch(self) -> int:
        """Read on to the ends of the model topic, and look only at the keys."""
        latest, name = self._epoch, self.stream.topic("model")
        while True:
            with suppress(OffsetGone):  # A learner has trimmed meanwhile.
                for partition, span in self.log.spans(name).items():
                    unread = Span(max(span.start, self._positions.get(partition, 0)), span.end)
                    for batch in read_to_end(self.log, partition, unread):
                        for record in batch.records:
                            with suppress(ModelFormatError):
                                latest = max(latest, piece_of(record, name).epoch)
                        self._positions[partition] = batch.end
                return latest

    def _snapshots(self, plan: Plan, epoch: int, ends: dict[Partition, int]) -> list[Message]:
        """No shard has had more entries than offsets, so its end is a sequence that is new."""
        assert plan.new
        new, header = plan.new, plan.new.stored.header
        topic = self.stream.ensure_topic(self.log, "model")
        model_id = self.live.stored.header.id if self.live else model_id_of(topic.id)
        empty = ModelState(header.settings, header.roles).stored(tuning=header.tuning)
        whole = new.stored.with_header(changes=self._history(plan, header))
        reported, messages = self._reported(), []
        for shard, end in ends.items():
            sources = []
            if source := new.sources.get(number := shard.number):
                ledger = _begun(new.ledgers[number], source, reported.get(number, 0))
                sources.append(ledger.put_in(source))
            stored = (empty if number else whole).with_header(sources=sources)
            entry = entry_of(SNAPSHOT, end, stored, model_id, epoch)
            messages += cut(entry, shard, topic.max_message_bytes)
        return messages

    def _reported(self) -> dict[int, int]:
        """How far the learners have come. Their group's offsets may have expired."""
        log, stream, live = self.log, self.stream, self.live
        committed, reported = log.committed(stream.group("learner")), {}
        for partition, span in log.spans(stream.topic("examples")).items():
            offsets = [committed.get(partition, 0)]
            if live and (number := partition.number) in live.sources and self.is_source_of(live):
                offsets += live.sources[number].offset, live.ledgers[number].reported
            reported[partition.number] = min(max(offsets), span.end)
        return reported

    def _history(self, plan: Plan, new: Header) -> list[Change]:
        earlier = [
            replace(change, summary="")
            if any(_is_named_in(change.summary, name) for name in plan.forgotten)
            else change
            for change in self.changes
        ]
        after = asdict(new.settings) | asdict(new.roles)
        old = self.live and self.live.stored.header
        before = asdict(old.settings) | asdict(old.roles) if old else {}
        replaced = [name for name in after if not old or before[name] != after[name]]
        return [
            *earlier,
            Change(plan.id, round(time.time(), 3), plan.command, plan.summary, replaced),
        ]

    def _trim(self, ends: dict[Partition, int]) -> None:
        try:
            for shard, end in ends.items():
                self.log.trim(shard, end)
        except LogError as error:
            logger.warning(
                "The model is replaced, but the old one stays on %s until a learner can delete "
                "it: %s",
                *(self.stream.topic("model"), error),
            )


def _is_named_in(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", text))


def _begun(ledger: Ledger, source: Source, reported: int) -> Ledger:
    """The ledger as an epoch begins with it."""
    ledger = replace(ledger, base=0, reported=reported)
    ledger.base = max([source.offset, *ledger.cuts])
    cuts = set(map(str, ledger.cuts))
    ledger.marks = {name: at for name, at in ledger.marks.items() if name.split()[0] in cuts}
    return ledger
