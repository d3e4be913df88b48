"""What a finding is, and the phrases that findings share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from streamnb.monitor.inputs import CHANGES
from streamnb.monitor.timeline import PERIODS, Timeline
from streamnb.monitor.totals import Totals

BAD, WARNING, WAITING, GOOD = LEVELS = ("bad", "warning", "waiting", "good")

# The values of the label `kind` of streamnb_finding.
KINDS = (
    *("service_stuck", "records_refused", "abstaining"),
    *("recall_fell", "below_baseline", "class_missed", "class_miscalibrated", "tenant_failing"),
    *CHANGES,
)
LOOKED_BACK = [period for period in PERIODS if period != "2m"]

_MOST_LISTED, _LONGEST_NAME = 3, 60


class Finding(NamedTuple):
    level: str
    title: str
    detail: str
    time: float | None = None  # The page adds it to the title, in the reader's time zone.
    tags: Sequence[tuple[str, str]] = ()  # For Prometheus: each a kind, and what it is about.


def latest(
    timeline: Timeline, now: float, is_enough: Callable[[Totals], bool]
) -> tuple[Totals, str]:
    """The shortest period that has enough rows, or else the longest, and its length in words.

    So a slow stream is judged too, and a finding does not end merely because nothing more came.
    """
    for period in LOOKED_BACK:
        if is_enough(change := timeline.change(period, now)):
            break
    return change, PERIODS[period].title


def quoted(name: str) -> str:
    half = _LONGEST_NAME // 2
    return f"“{name}”" if len(name) <= _LONGEST_NAME else f"“{name[:half]}…{name[-half:]}”"


def listed(items: Sequence[str]) -> str:
    """
    >>> listed(["a", "b"]), listed("abcde")
    ('a and b', 'a, b, c and 2 more')
    """
    more = len(items) - _MOST_LISTED
    *first, last = [*items[:_MOST_LISTED], f"{more:,} more"] if more > 0 else items
    return f"{', '.join(first)} and {last}" if first else last
