"""A path, or standard input, as a stream of uncompressed bytes."""

import gzip
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from streamnb.errors import InputError

STANDARD_INPUT = "-"

_READ_BYTES = 64 * 1024
_GZIP_START = b"\x1f"  # One byte, since a pipe may not yet hold the second. No text starts so.
_OTHER_FORMATS = {
    b"PAR1\x15": "a Parquet file. Export it as CSV or JSON Lines",
    b"PK\x03\x04": "a workbook or a zip archive. Save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a workbook. Save it as CSV",
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or use gzip",
}


class _Metered(io.RawIOBase):
    """Reports how much of a stream was read, and leaves that stream open."""

    def __init__(self, stream: io.BufferedIOBase, progress: Callable[[int], None] | None) -> None:
        self._stream = stream
        self._progress = progress
        self._consumed = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            # read1 returns what a live pipe holds now, where read would wait to fill the buffer.
            data = self._stream.read1(len(buffer))
        except OSError as error:
            raise InputError(f"reading failed ({error}). Check the disk or the pipe.") from None
        buffer[: len(data)] = data
        self._consumed += len(data)
        if self._progress:
            self._progress(self._consumed)
        return len(data)


@contextmanager
def open_bytes(
    path: str, progress: Callable[[int], None] | None
) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    """Open `path`, and unpack it if its content is gzip, whatever its name says."""
    with ExitStack() as stack:
        if path == STANDARD_INPUT:
            # Not sys.stdin, whose lock would abort Python if it exits while a thread waits here.
            file = stack.enter_context(open(sys.stdin.fileno(), "rb", closefd=False))
        else:
            file = stack.enter_context(_open_file(path))
        stream: io.BufferedReader = io.BufferedReader(_Metered(file, progress), _READ_BYTES)
        start = stream.peek()
        for signature, description in _OTHER_FORMATS.items():
            if start.startswith(signature):
                raise InputError(f"this is {description}.")
        yield gzip.GzipFile(fileobj=stream) if start.startswith(_GZIP_START) else stream


def _open_file(path: str) -> io.BufferedReader:
    try:
        if Path(path).is_dir():
            raise InputError("this is a folder. Name one file in it.")
        return Path(path).open("rb")
    except FileNotFoundError:
        raise InputError("there is no such file. Check the path.") from None
    except OSError as error:
        raise InputError(
            f"it cannot be opened ({error.strerror}). Check the path and its permissions."
        ) from None
