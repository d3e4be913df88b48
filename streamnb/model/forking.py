"""Work in a forked copy of this process, which is how compiling gets to use more than one core."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress

_is_allowed = False


def allow_forks() -> None:
    """Only streamnb's own commands call this. A user's program might not survive a fork."""
    global _is_allowed
    _is_allowed = sys.platform == "linux"


def try_in_child(work: Callable[[], object]) -> Callable[[], None]:
    """Return a function that waits for the work, which may fail in silence or never begin."""
    import multiprocessing

    from streamnb.model.threads import usable_cores

    # Another thread might hold a lock, which nobody in the child would release.
    if not _is_allowed or threading.active_count() > 1 or usable_cores() == 1:
        return lambda: None
    child = multiprocessing.get_context("fork").Process(target=_run, args=[work], daemon=True)
    # Python also warns of the idle threads of NumPy and Arrow, which the child has no use for.
    with suppress(OSError), warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
        return child.join
    return lambda: None


def _run(work: Callable[[], object]) -> None:
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(Exception):
        work()


def _end_with_parent() -> None:
    """A killed command must leave nothing behind that holds its output open."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)
