"""The refusals of a batch that the dashboard lists, and how their records are shown."""

from collections.abc import Sequence

from streamnb.log import Record
from streamnb.pipeline.metrics.reports import Refusal
from streamnb.records.tracker import Refusals

LATEST_REFUSALS = 20
_LONGEST_REASON = 1000
_BYTES_SHOWN = 120  # At each place that is shown of a long record.
_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(32), 127)}


def listed_refusals(records: Sequence[Record], refusals: Refusals) -> list[Refusal]:
    """The latest, and the latest of each kind."""
    indexes = sorted(refusals)
    of_each_kind = {refusals[index].kind: index for index in indexes}
    listed = []
    for index in sorted({*indexes[-LATEST_REFUSALS:], *of_each_kind.values()}):
        record, reason = records[index], str(refusals[index]).encode(errors="replace").decode()
        cut = reason if len(reason) <= _LONGEST_REASON else reason[:_LONGEST_REASON] + "…"
        value = excerpt(record.value or b"")
        listed.append(Refusal(record.offset, cut, value, refusals[index].kind.value))
    return listed


def excerpt(value: bytes) -> str:
    r"""The start, the end, and the first byte that is not UTF-8. What is unprintable is spelt out.

    >>> print(excerpt("{}".encode("utf-16")))
    \xff\xfe{\x00}\x00
    """
    size, places = len(value), [0, len(value) - _BYTES_SHOWN]
    if size <= 3 * _BYTES_SHOWN:
        return _spelt(value)
    try:
        value.decode()
    except UnicodeDecodeError as error:
        places.append(error.start - _BYTES_SHOWN // 2)
    text, shown = "", 0
    for place in sorted(places):
        start = max(shown, _start_of_character(value, place))
        end = max(start, _start_of_character(value, place + _BYTES_SHOWN))
        text += f" … {start - shown:,} bytes left out … " if start > shown else ""
        text, shown = text + _spelt(value[start:end]), end
    return text


def _start_of_character(value: bytes, place: int) -> int:
    """A cut inside a character would make sound bytes look wrong."""
    starts = (
        at for at in range(place, place - 4, -1) if not 0 < at < len(value) or value[at] >> 6 != 2
    )
    return next(starts, place)


def _spelt(value: bytes) -> str:
    return value.decode(errors="backslashreplace").translate(_ESCAPES)
