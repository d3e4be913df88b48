"""What happens to a file's rows before a model sees them: reshaping, and the unlabelled ones."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from streamnb.cli.reading import Chunk, read_chunks
from streamnb.errors import InputError
from streamnb.records.field_names import field_names
from streamnb.records.files import FileOptions
from streamnb.records.files.errors import SKIP_REMEDY, quoted

if TYPE_CHECKING:
    from streamnb.pipeline.intake import Preprocess

logger = logging.getLogger(__name__)


def read_reshaped(
    path: str, options: FileOptions, steps: Sequence["Preprocess"], size: int, activity: str | None
) -> Iterator[Chunk]:
    """Like `read_chunks`, with the steps of --select and --preprocess. No chunk is empty."""
    if steps:
        # The steps may make the label, the weight and the time from other fields.
        options = replace(options, required={}, needs_labels=False)
    kept = dropped = 0
    for given in read_chunks(path, options, size, activity):
        chunk = given
        for step in steps:
            chunk = chunk.mapped(step)
        kept, dropped = kept + len(chunk.rows), dropped + len(given.rows) - len(chunk.rows)
        if chunk.rows:
            yield chunk
    if dropped and not kept:
        # A misspelt field is null to JMESPath, so it filters out everything.
        raise InputError(
            f"--select or --preprocess has filtered out every row of {given.file}. The last has: "
            f"{field_names(given.rows[-1], shown=quoted)}."
        )
    if dropped:
        logger.info(f"Filtered out {dropped:,} of {kept + dropped:,} rows.")


class LabelFilter:
    """Refuses the first row that has no label or, if it `skips`, leaves out and counts them all."""

    def __init__(self, field: str, skips: bool) -> None:
        self._field, self._skips = field, skips
        self.skipped = self.first_line = 0

    def labelled(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """No chunk is empty."""
        has_kept = False
        for given in chunks:
            unchecked = () if given.ready else given.rows
            places = [n for n, row in enumerate(unchecked) if not self._has_label(row)]
            chunk = self._without(given, places) if places else given
            if chunk.rows:
                has_kept = True
                yield chunk
        if self.skipped and not has_kept:
            raise InputError(
                f"No row of {given.file} has a value for {quoted(self._field)} (the last has: "
                f"{field_names(given.rows[-1], self._field, quoted)}). Name the label with --label."
            )

    def log_count(self) -> None:
        if self.skipped:
            rows = "1 row" if self.skipped == 1 else f"{self.skipped:,} rows"
            logger.warning(f"Skipped {rows} with no label, the first on line {self.first_line}.")

    def _has_label(self, row: dict[str, Any]) -> bool:
        label = row.get(self._field)
        if isinstance(label, float):
            return math.isfinite(label)
        return bool(label) if isinstance(label, str) else label is not None

    def _without(self, chunk: Chunk, places: list[int]) -> Chunk:
        line, row = chunk.lines[places[0]], chunk.rows[places[0]]
        if not self._skips:
            raise InputError(
                f"{chunk.file}, line {line}: there is no label: {quoted(self._field)} is empty or "
                f"missing (the row has: {field_names(row, self._field, quoted)}). {SKIP_REMEDY}"
            )
        self.skipped, self.first_line = self.skipped + len(places), self.first_line or line
        return chunk.mapped(lambda row: row if self._has_label(row) else None)
