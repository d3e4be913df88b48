"""Text for people to read."""

import heapq
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.cells import cell_len

# Text lists every class of a model that has at most this many, and else only the commonest.
MOST_CLASSES_LISTED, COMMONEST_LISTED = 100, 20
_SECONDS_BETWEEN_DRAWINGS = 0.1


def printable(text: str) -> str:
    """Users' text with its control characters spelt out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shortened(text: str, width: int = 40) -> str:
    return printable(text if len(text) <= width else text[: width - 1] + "…")


def table(rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    """Indented columns. Those after the first `text_columns` are aligned to the right."""
    cells = [[shortened(cell, 60) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [c + gaps[n] if n < text_columns else gaps[n] + c for n, c in enumerate(row)]
        lines.append(("  " + "  ".join(padded)).rstrip())
    return "\n".join(lines)


def amount(count: float) -> str:
    return f"{count:,.0f}" if float(count).is_integer() else f"{count:,.2f}"


def listed_classes(counts: Mapping[str, float]) -> list[str]:
    if len(counts) <= MOST_CLASSES_LISTED:
        return list(counts)
    return heapq.nlargest(COMMONEST_LISTED, counts, key=counts.__getitem__)


def unlisted_note(listed: int, classes: int) -> str:
    """What follows a table of classes: nothing, or a line that says how many it leaves out."""
    if listed == classes:
        return ""
    return f"\n  These are the {listed} commonest of {classes:,} classes. --json has them all."


@contextmanager
def file_progress(path: str, activity: str) -> Iterator[Callable[[int], None] | None]:
    """A progress bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty() or not Path(path).is_file():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    console, next_drawing = Console(stderr=True), 0.0

    def show(done: int) -> None:
        nonlocal next_drawing
        if (now := time.monotonic()) > next_drawing:
            bar.update(task, completed=done, refresh=True)
            next_drawing = now + _SECONDS_BETWEEN_DRAWINGS

    # A thread to draw the bar would keep compiling to one core.
    with Progress(
        console=console, auto_refresh=False, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(activity, total=Path(path).stat().st_size)
        yield show
