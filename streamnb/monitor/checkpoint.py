"""The history in a topic of its own, so that it outlives the reports and is quick to restore."""

import logging
import zlib
from contextlib import suppress

import msgspec
import numpy as np
from msgspec import Struct, field

from streamnb.analysis.scores import PackedScores
from streamnb.errors import ModelFormatError
from streamnb.log import Log, OffsetGone, Partition, same_topic_id
from streamnb.monitor.classes import ClassNames
from streamnb.monitor.first_format import bring_forward
from streamnb.monitor.history import History, Notes
from streamnb.monitor.tenants import StoredTenants, TenantHistory
from streamnb.monitor.timeline import Moment
from streamnb.monitor.totals import Totals
from streamnb.pipeline.formats import later_format
from streamnb.pipeline.model_topic.entries import SNAPSHOT, Assembler, Entry, cut, piece_of
from streamnb.pipeline.reading import read_to_end
from streamnb.pipeline.stream import MONITOR_STATE, Stream

logger = logging.getLogger(__name__)

_FORMAT, _FIRST_FORMAT = b"history/2\n", b"history/1\n"


class _Totals(Struct, array_like=True):
    counts: dict[str, int]
    arrays: dict[str, int]  # Indices into the checkpoint's arrays, which moments share.


class _Moment(Struct, array_like=True):
    time: int
    before: _Totals
    lag: dict[str, int]
    scores: dict[str, PackedScores] = {}


class _Checkpoint(Struct):
    topic_ids: list[str]  # The ids of the metrics topic and the model topic.
    notes: Notes
    classes: list[str]
    began: float | None
    totals: _Totals
    moments: dict[str, list[_Moment]]
    arrays: list[tuple[list[int], bytes]]  # Each one's shape, and its float64s compressed.
    class_sizes: dict[str, int] = {}
    tenants: StoredTenants = field(default_factory=StoredTenants)


def same_topics(ids: list[str], others: list[str]) -> bool:
    return len(ids) == len(others) and all(map(same_topic_id, ids, others))


def encode(history: History, topic_ids: list[str]) -> bytes:
    indices: dict[int, int] = {}
    arrays: list[tuple[list[int], bytes]] = []

    def stored(totals: Totals) -> _Totals:
        for array in totals.arrays.values():
            if indices.setdefault(id(array), len(indices)) == len(arrays):
                arrays.append((list(array.shape), zlib.compress(array.astype("<f8").tobytes(), 1)))
        return _Totals(totals.counts, {n: indices[id(a)] for n, a in totals.arrays.items()})

    timeline, names = history.timeline, history.classes.names
    moments = {
        period: [_Moment(m.time, stored(m.before), m.lag, m.packed_scores()) for m in own]
        for period, own in timeline.moments.items()
    }
    whole = _Checkpoint(
        topic_ids, history.notes, names, timeline.began, stored(history.totals), moments, arrays
    )
    whole.class_sizes, whole.tenants = history.classes.sizes, history.tenants.stored()
    return _FORMAT + zlib.compress(msgspec.msgpack.encode(whole), 1)


def decode(data: bytes, topic_ids: list[str]) -> History | None:
    """Returns None for a history of other topics, which was saved before a reset."""
    if not data.startswith((_FORMAT, _FIRST_FORMAT)):
        raise later_format("The monitor's saved history", data[:10].strip())
    body = zlib.decompress(data[len(_FORMAT) :])
    whole = msgspec.msgpack.decode(body, type=_Checkpoint)
    if not same_topics(whole.topic_ids, topic_ids):
        return None
    arrays = [np.frombuffer(zlib.decompress(own), "<f8").reshape(s) for s, own in whole.arrays]

    def restored(totals: _Totals) -> Totals:
        return Totals(totals.counts, {name: arrays[n] for name, n in totals.arrays.items()})

    history = History()
    history.notes, history.classes = whole.notes, ClassNames(whole.classes, whole.class_sizes)
    history.tenants = TenantHistory(whole.tenants)
    history.timeline.began, history.timeline.totals = whole.began, restored(whole.totals)
    for period, moments in history.timeline.moments.items():
        for own in whole.moments[period]:
            moments.append(Moment(own.time, restored(own.before), own.lag, dict(own.scores)))
    if data.startswith(_FIRST_FORMAT):
        bring_forward(history, body)
    return history


class Checkpoints:
    """A checkpoint holds the whole history and its offset, so any monitor can resume from it."""

    def __init__(self, stream: Stream, log: Log, topic_ids: list[str]) -> None:
        self._stream, self._log, self._topic_ids = stream, log, topic_ids
        self._partition = Partition(stream.topic(MONITOR_STATE), 0)
        self._last_start: int | None = None

    def load(self) -> History | None:
        while True:
            with suppress(OffsetGone):  # Another monitor has trimmed the topic.
                entries = self._read()
                break
        for entry in reversed(entries):
            try:
                return decode(entry.data, self._topic_ids)
            except (zlib.error, msgspec.DecodeError) as error:
                logger.warning("A checkpoint in %s is damaged: %s", self._partition.topic, error)
        return None

    def save(self, data: bytes, position: int) -> None:
        log, partition = self._log, self._partition
        topic = self._stream.ensure_topic(log, MONITOR_STATE, 1)
        start = log.spans(partition.topic)[partition].end
        log.append(cut(Entry(SNAPSHOT, position, data), partition, topic.max_message_bytes))
        # Keep the previous checkpoint: another monitor writing at the same time can spoil this one.
        if self._last_start is not None:
            log.trim(partition, self._last_start)
        self._last_start = start

    def _read(self) -> list[Entry]:
        """The last two complete checkpoints."""
        span = self._log.spans(self._partition.topic).get(self._partition)
        if span is None:
            return []
        entries: list[Entry] = []
        assembler, start = Assembler(), span.start
        for batch in read_to_end(self._log, self._partition, span):
            for record in batch.records:
                with suppress(ModelFormatError):
                    piece = piece_of(record, self._partition.topic)
                    start = start if piece.index else record.offset
                    if entry := assembler.add(piece, record.value or b""):
                        entries, self._last_start = [*entries[-1:], entry], start
        return entries
