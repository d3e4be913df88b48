"""What a checkpoint of the format `history/1` holds in another way than today's."""

import msgspec
from msgspec import Struct

from streamnb.monitor.classes import MAX_CLASSES
from streamnb.monitor.falls import Bucket, Fall
from streamnb.monitor.history import OF_ACCURACY, History
from streamnb.monitor.totals import SOURCES

_USUAL_ROWS = 2000  # That format did not keep how many rows came before a fall.


class _Errors(Struct):
    errors: bytes  # One byte for each row since the last change, which is 1 if it was wrong.
    fall: tuple[float, float, int] | None


class _Notes(Struct):
    errors: dict[str, _Errors]


class _Checkpoint(Struct):
    notes: _Notes


def bring_forward(history: History, body: bytes) -> None:
    names, totals = history.classes.names, history.totals
    sizes = totals.array("predicted.classes", len(names))
    sizes += sum(totals.judged(source, len(names))[2].sum(axis=1) for source in SOURCES)
    history.classes.sizes = dict(zip(names[:MAX_CLASSES], map(int, sizes), strict=False))

    for source, old in msgspec.msgpack.decode(body, type=_Checkpoint).notes.errors.items():
        detector = history.notes.falls[source].accuracy
        times = [drift.time for drift in history.notes.drifts if drift.source == source]
        time = max(times, default=history.timeline.began or 0.0)
        detector.add(len(old.errors), old.errors.count(0), time, OF_ACCURACY)
        if old.fall:
            before, after, _ = old.fall
            usual = Bucket(_USUAL_ROWS, round(before * _USUAL_ROWS), time)
            detector.fall = Fall(time, time, before, after, usual)
