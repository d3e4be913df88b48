"""A chunk of a file's rows as the text of their predictions."""

from functools import partial
from typing import NamedTuple

import msgspec

from streamnb.cli.output.prediction_table import PredictionTable
from streamnb.cli.reading import Chunk
from streamnb.model.input.checker import CheckedRows
from streamnb.model.input.encoded_rows import EncodedRows
from streamnb.model.settings import Roles
from streamnb.model.state import ModelState
from streamnb.records.predictions import Answering, ModelStamp, predictions, score
from streamnb.records.tracker import Refusals, RowTracker


class FileSource(msgspec.Struct):
    file: str
    line: int


class Answers(NamedTuple):
    chunk: Chunk
    features: CheckedRows
    text: bytes  # For the rows before the first that was refused.
    refusals: Refusals


class FileScorer(NamedTuple):
    model: ModelState
    roles: Roles
    stamp: ModelStamp
    answering: Answering
    table: PredictionTable | None  # With None the text is JSON Lines.

    def answers_to(self, chunk: Chunk) -> Answers:
        """It changes neither the model nor the chunk, so threads can call it side by side."""
        model, roles, stamp, answering, table = self
        tracker, scored = RowTracker(len(chunk.rows)), None
        source_at = partial(FileSource, chunk.file)
        if isinstance(chunk.rows, EncodedRows) and not answering.keep:
            from streamnb.records.packing.answers import prediction_lines
            from streamnb.records.packing.roles import scored_whole

            scored = scored_whole(chunk.rows, model, roles)
            if scored and not (table or answering.explains or answering.top):
                rule = answering.rule
                text = prediction_lines(scored, chunk.lines, source_at, model.labels, stamp, rule)
                return Answers(chunk, scored.features, text, {})
        scored = scored or score(list(map(dict, chunk.rows)), model, roles, tracker, answering.keep)
        sources = [source_at(chunk.lines[place]) for place in tracker.indexes]
        lines = predictions(scored, sources, model, stamp, answering)
        lines = lines[: min(tracker.refusals, default=None)]
        text = table.rows(lines) if table else b"\n".join([*lines, b""])
        return Answers(chunk, scored.features, text, tracker.refusals)
