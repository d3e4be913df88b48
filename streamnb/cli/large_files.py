"""Reading a large file: ordinary rows are packed by kernels, on threads that run ahead.

The chunks, warnings and errors are those of `reading`, and come in the same order.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from msgspec.structs import replace

from streamnb.cli.filtering import read_reshaped
from streamnb.cli.output.terminal import file_progress
from streamnb.cli.reading import CHUNK_BYTES, Chunk, bytes_in
from streamnb.records.files import FileOptions, compression, read_rows

if TYPE_CHECKING:
    from streamnb.pipeline.intake import Preprocess

Result = TypeVar("Result")

# A smaller file is read in less time than the kernels for reading take to compile.
LEAST_BYTES = 8 * 2**20
_COMPRESSION = 4  # A compressed file usually holds at least this many times its size.
_SPARE_CHUNKS = 2  # Read ahead, beside one for each helper. A chunk can take 30 MB.


def read_prepared(
    path: str,
    options: FileOptions,
    steps: Sequence["Preprocess"],
    size: int,
    activity: str | None,
    prepare: Callable[[Chunk], Result],
) -> Iterator[Result]:
    """What `prepare` makes of each chunk of `read_reshaped`. It may be called on other threads."""
    from streamnb.model.threads import MOST_HELPERS, usable_cores

    if steps or not is_large(Path(path)):
        return map(prepare, read_reshaped(path, options, steps, size, activity))
    if (cores := usable_cores()) == 1:
        return map(prepare, _packed_chunks(path, options, size, activity))
    held: list[str] = []
    chunks = _packed_chunks(path, replace(options, warn=held.append), size, activity)
    results = _ahead(chunks, prepare, min(cores, MOST_HELPERS), held, options.warn)
    # The helpers end with the command, even if an error stops it halfway through the file.
    return click.get_current_context().with_resource(closing(results))


def is_large(path: Path) -> bool:
    is_compact = path.suffix.lower() in (".parquet", *compression.SUFFIXES)
    return (
        path.is_file() and path.stat().st_size * (_COMPRESSION if is_compact else 1) >= LEAST_BYTES
    )


def _ahead(
    chunks: Generator[Chunk, None, None],
    prepare: Callable[[Chunk], Result],
    count: int,
    held: list[str],
    warn: Callable[[str], None],
) -> Generator[Result, None, None]:
    """Helpers take turns to read a chunk, and then prepare it side by side.

    The reader's warnings wait in `held`, and are given when their chunk's turn comes.
    """
    from streamnb.model.threads import as_helper, helpers

    def work(turn: threading.Event, done: threading.Event, warnings: list[str]) -> list[Result]:
        turn.wait()
        try:
            read = list(islice(chunks, 1))
        finally:
            warnings += held
            held.clear()
            done.set()
        return list(map(prepare, read))

    pool, turn, warnings = helpers(count), threading.Event(), list[str]()
    waiting: deque[tuple[Future[list[Result]], list[str]]] = deque()
    with closing(chunks), as_helper():
        try:
            # The first chunk may compile kernels, so no helper starts until it has been used.
            # Ctrl-C can stop only the main thread, and only a lone thread forks to compile.
            turn.set()
            try:
                results = work(turn, turn, warnings)
            finally:
                _give(warnings, warn)
            while results:
                yield results[0]
                while len(waiting) < count + _SPARE_CHUNKS:
                    last, turn, warnings = turn, threading.Event(), []
                    waiting.append((pool.submit(work, last, turn, warnings), warnings))
                future, warnings = waiting.popleft()
                wait([future])
                _give(warnings, warn)
                results = future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _give(warnings: list[str], warn: Callable[[str], None]) -> None:
    for warning in warnings:
        warn(warning)


def _packed_chunks(
    path: str, options: FileOptions, size: int, activity: str | None
) -> Generator[Chunk, None, None]:
    parts: list[tuple[int, Any]] = []
    rows = taken_bytes = 0
    with file_progress(path if activity else "", activity or "") as progress:
        for line, item in read_rows(path, options, progress, packs=True):
            is_row, done = type(item) is dict, 0
            while done < (count := 1 if is_row else len(item)):
                more = min(count - done, size - rows)
                part = item if more == count else item.cut(done, done + more)
                parts.append((line + done, part))
                done, rows = done + more, rows + more
                taken_bytes += bytes_in(part) if is_row else len(part.data)
                if rows == size or taken_bytes >= CHUNK_BYTES:
                    yield _chunk(path, parts, rows)
                    parts, rows, taken_bytes = [], 0, 0
        if parts:
            yield _chunk(path, parts, rows)


def _chunk(path: str, parts: list[tuple[int, Any]], size: int) -> Chunk:
    """Each part is a row or a run of them. The chunk takes the form that most of its rows have."""
    from streamnb.model.input.encoded_rows import EncodedRows

    lines: list[int] = []
    for line, part in parts:
        lines += (line,) if type(part) is dict else range(line, line + len(part))
    groups = [list(each) for _, each in groupby((part for _, part in parts), type)]
    if 2 * sum(len(group) for group in groups if type(group[0]) is dict) < size:
        try:
            runs = ([EncodedRows.of(g)] if type(g[0]) is dict else g for g in groups)
            return Chunk(path, lines, EncodedRows.joined([*chain(*runs)]))
        except OverflowError:
            pass
    rows = chain.from_iterable([part] if type(part) is dict else part for _, part in parts)
    return Chunk(path, lines, list(rows))
