"""Helper threads, whose kernels release the GIL and so run side by side.

On any other thread a kernel that reads rows holds the GIL, which lets them all share one set of
scratch arrays. A helper has a set of its own. While helpers score, their model must not change.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

Scratch = TypeVar("Scratch")
Part = TypeVar("Part")
Result = TypeVar("Result")

# Past this many, the helpers would mostly wait for the GIL between their kernels.
MOST_HELPERS = 4
FEWEST_ROWS = 1000  # With fewer, two threads would mostly wait for each other.


class _ThisThread(threading.local):
    scratch: dict[Callable[[], Any], Any] | None = None  # Only a helper has any.


this_thread = _ThisThread()


def helpers(count: int, name: str = "streamnb-helper") -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, name, lambda: setattr(this_thread, "scratch", {}))


def side_by_side(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """This thread takes the first part. Unless it is a helper too, the others wait for the GIL."""
    others = [_lasting_helpers().submit(work, part) for part in parts[1:]]
    try:
        return [work(parts[0]), *(each.result() for each in others)]
    finally:
        wait(others)  # After an error too, since the caller may then change the model.


def meanwhile(work: Callable[[], Result], rows: int) -> Callable[[], Result]:
    """A function that gives the result. For many rows, a helper begins the work at once.

    Otherwise that function does it. After an error nobody waits, so it must change nothing shared.
    """
    is_worth_it = rows >= FEWEST_ROWS and usable_cores() > 1
    return _lasting_helpers().submit(work).result if is_worth_it else work


@cache
def _lasting_helpers() -> ThreadPoolExecutor:
    return helpers(MOST_HELPERS, "streamnb-lasting")


@contextmanager
def as_helper() -> Iterator[None]:
    """Make this thread a helper for a while. Its kernels would otherwise hold up the others."""
    before, this_thread.scratch = this_thread.scratch, {}
    try:
        yield
    finally:
        this_thread.scratch = before


def scratch(shared: Scratch, make: Callable[[], Scratch]) -> Scratch:
    """The shared arrays or, on a helper, its own, which `make` is called once for."""
    if (own := this_thread.scratch) is None:
        return shared
    if make not in own:
        own[make] = make()
    made: Scratch = own[make]
    return made


def usable_cores() -> int:
    """The cores that this process may run on, within its container's limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, math.floor(min(cores or 1, cpu_limit(Path("/")))))


def cpu_limit(root: Path) -> float:
    """The lowest quota, in cores, of this process's cgroup and those above it."""
    top, own, limit = root / "sys/fs/cgroup", Path(), math.inf
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            own = Path(line.removeprefix("0::/")) if line.startswith("0::/") else own
    version_1 = [top / "cpu/cpu.cfs_quota_us", top / "cpu/cpu.cfs_period_us"]
    for files in *([top / group / "cpu.max"] for group in (own, *own.parents)), version_1:
        # No limit is written as "max" or as -1.
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join(map(Path.read_text, files)).split())
            limit = min(limit, quota / period) if quota > 0 else limit
    return limit
