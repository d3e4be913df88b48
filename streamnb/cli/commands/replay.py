"""Replaying a file through running services, each row scored before its label is learnt."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import click
import msgspec
import numpy as np

from streamnb.analysis.judging import judge_probabilities
from streamnb.analysis.tenants import tenants_in
from streamnb.cli.commands.send import as_messages
from streamnb.cli.options.files import ReadingOptions
from streamnb.cli.options.model import ModelOptions, RoleOptions
from streamnb.cli.output.terminal import shortened
from streamnb.cli.reading import Chunk, read_chunks
from streamnb.errors import InputError, SettingsError
from streamnb.log import Batch, Log, Partition, Reader
from streamnb.model.input.labels import Labels, canonical
from streamnb.model.state import ModelState
from streamnb.pipeline.clock import SYSTEM_CLOCK
from streamnb.pipeline.metrics.reporter import Reporter
from streamnb.pipeline.metrics.reports import REPLAY, Details
from streamnb.pipeline.service import Outcome, Tally
from streamnb.pipeline.stream import Stream
from streamnb.records.examples import take_examples
from streamnb.records.tracker import RowTracker

_LARGEST_ROUND = 2000
_SECONDS_BETWEEN_LINES = 0.25
_WATCHABLE_ROUND_SECONDS = 0.05


class _Prediction(msgspec.Struct):
    id: int
    label: bool | int | float | str | None
    probabilities: dict[str, float]


class Replay:
    def __init__(
        self,
        file: str | None,
        stream: Stream,
        model: ModelOptions,
        fields: RoleOptions,
        reading: ReadingOptions,
        folder: str,
        full_speed: bool,
    ) -> None:
        self._stream, self._roles = stream, fields.with_defaults()
        settings = model.with_defaults()
        self._checker = ModelState(settings, self._roles)
        self._reading = reading.file_options(
            settings, self._roles, needs_label=not stream.selections
        )
        self._file = file or _write_sample(Path(folder), self._roles.label)
        self._title = file or "image segments (UMass Vision Group, as shipped with river)"
        self._pause = 0.0 if full_speed else _WATCHABLE_ROUND_SECONDS
        self._seen = self._scored = self._right = 0
        self._next_line = 0.0

    def run(self, tend: Callable[[], object]) -> float:
        """Return the accuracy. `tend` is called while waiting for the services."""
        with closing(self._stream.connect()) as log:
            spans = {role: log.spans(self._stream.topic(role)) for role in ("examples", "events")}
            if any(span.end for topic in spans.values() for span in topic.values()):
                raise SettingsError(f"The name {self._stream.name} is in use. Give another --name.")
            output = log.spans(self._stream.topic("predictions"))
            reader = log.read({partition: span.end for partition, span in output.items()})
            click.echo(f"Replaying {shortened(self._title, 200)}.", err=True)
            for chunk in self._rounds():
                self._send(log, "events", chunk)
                self._report(log, chunk, self._await_predictions(log, chunk, reader, tend))
                self._send(log, "examples", chunk)
                while self._is_learner_behind(log):
                    tend()
                    time.sleep(0.002)
                time.sleep(self._pause)
        if not self._scored:
            raise InputError(f"{self._file} needs at least two rows.")
        return self._right / self._scored

    def _rounds(self) -> Iterator[Chunk]:
        """A round is a fortieth of the rows so far, so labels are always only a little late."""
        for chunk in read_chunks(self._file, self._reading, _LARGEST_ROUND, None):
            chunk = chunk.selected(self._stream.selections.get("examples"))
            tracker = RowTracker(len(chunk.rows))
            time_of = None if self._roles.time else lambda *_: time.time()
            take_examples([dict(row) for row in chunk.rows], self._checker, tracker, time_of)
            chunk.raise_first(tracker.refusals)
            start = 0
            while start < len(chunk.rows):
                part = slice(start, start + 1 + self._seen // 40)
                yield Chunk(chunk.file, chunk.lines[part], chunk.rows[part])
                start = part.stop

    def _send(self, log: Log, role: str, chunk: Chunk) -> None:
        """Events go without their label, and with their place in the round as their id."""
        rows = [row | {self._roles.id: place} for place, row in enumerate(chunk.rows)]
        for row in rows if role == "events" else ():
            del row[self._roles.label]
        name, topic = self._stream.topic(role), self._stream.ensure_topic(log, role)
        log.append(as_messages(chunk._replace(rows=rows), name, topic, self._roles.id))

    def _await_predictions(
        self, log: Log, chunk: Chunk, reader: Reader, tend: Callable[[], object]
    ) -> list[_Prediction]:
        """Returns those that have a label."""
        until, answered = self._seen + len(chunk.rows), []
        while self._seen < until:
            tend()
            self._refuse_dead_letters(log)
            for record in (record for batch in reader.poll(0.2) for record in batch.records):
                prediction = msgspec.json.decode(record.value or b"", type=_Prediction)
                self._seen += 1
                if prediction.label is not None:
                    self._count(prediction, canonical(chunk.rows[prediction.id][self._roles.label]))
                    answered.append(prediction)
        return answered

    def _report(self, log: Log, chunk: Chunk, answered: list[_Prediction]) -> None:
        """Tell the monitor how these did, so that the page has the terminal's figure."""
        if not answered:
            return
        stream, names = self._stream, sorted({n for own in answered for n in own.probabilities})
        probabilities = np.array(
            [[own.probabilities.get(n, 0.0) for n in names] for own in answered]
        )
        rows = [chunk.rows[own.id] for own in answered]
        truths = Labels.checked([row[self._roles.label] for row in rows])
        tenants = tenants_in(rows, self._checker.settings)
        details = Details(judged=judge_probabilities(probabilities, names, truths, tenants))
        model, metrics = stream.ensure_topic(log, "model"), stream.ensure_topic(log, "metrics", 1)
        reporter = Reporter(REPLAY, stream, metrics.max_message_bytes, model.id, SYSTEM_CLOCK)
        nothing = Batch(Partition("", 0), [], 0)
        log.append(reporter.on(Outcome(nothing, tally=Tally(len(answered)), details=details)))

    def _refuse_dead_letters(self, log: Log) -> None:
        """A refused event gets no prediction, so the replay would wait for ever."""
        if any(span.end for span in log.spans(self._stream.topic("dead-letters")).values()):
            raise InputError(f"A row of {self._file} was refused, for the reason above.")

    def _count(self, prediction: _Prediction, truth: str) -> None:
        predicted = canonical(prediction.label if prediction.label is not None else "")
        self._scored += 1
        self._right += predicted == truth
        if time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            verdict = "right" if predicted == truth else f"was {shortened(truth, 14)}"
            click.echo(
                f"row {self._seen:>7,}  predicted {shortened(predicted, 14):<14} "
                f"{prediction.probabilities[predicted]:>4.0%}  {verdict:<18}  "
                f"right so far {self._right / self._scored:.1%}",
                err=True,
            )

    def _is_learner_behind(self, log: Log) -> bool:
        done: dict[Partition, int] = log.committed(self._stream.group("learner"))
        spans = log.spans(self._stream.topic("examples"))
        return any(done.get(partition, 0) < span.end for partition, span in spans.items())


def _write_sample(folder: Path, label: str) -> str:
    from river.datasets import ImageSegments

    path = folder / "image-segments.jsonl"
    rows = [x | {label: y} for x, y in ImageSegments()]  # type: ignore[no-untyped-call]
    path.write_bytes(msgspec.json.Encoder().encode_lines(rows))
    return str(path)
