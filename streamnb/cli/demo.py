"""Replaying a file through running services, each row scored before its label is learnt."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import click
import msgspec

from streamnb.cli.intake_options import selected, stream_to_read
from streamnb.cli.options import Params, given_roles, given_settings
from streamnb.cli.reading import Chunk, file_options_for, read_chunks
from streamnb.cli.sending import as_messages
from streamnb.cli.terminal import shortened
from streamnb.errors import InputError, SettingsError
from streamnb.log import Log, Partition, Reader
from streamnb.model.labels import canonical
from streamnb.model.settings import Roles, Settings
from streamnb.model.state import ModelState
from streamnb.records.examples import take_examples
from streamnb.records.sieve import Sieve

_LARGEST_ROUND = 2000
_SECONDS_BETWEEN_LINES = 0.25
_WATCHABLE_ROUND_SECONDS = 0.05


class _Served(msgspec.Struct):
    id: int
    label: bool | int | float | str | None
    probabilities: dict[str, float]


class Replay:
    def __init__(self, file: str | None, params: Params, folder: str) -> None:
        self._stream, self._roles = stream_to_read(params), Roles(**given_roles(params))
        settings = Settings(**given_settings(params))
        self._checker = ModelState(settings, self._roles)
        self._reading = file_options_for(
            params, settings, self._roles, needs_label=not params["select"]
        )
        self._file = file or _write_sample(Path(folder), self._roles.label)
        self._title = file or "image segments (UMass Vision Group, as shipped with river)"
        self._pause = 0.0 if params["until_idle"] else _WATCHABLE_ROUND_SECONDS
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
                self._judge(log, chunk, reader, tend)
                self._send(log, "examples", chunk)
                while self._is_learner_behind(log):
                    tend()
                    time.sleep(0.002)
                time.sleep(self._pause)
        if not self._scored:
            raise InputError(f"{self._file} needs at least two rows.")
        return self._right / self._scored

    def _rounds(self) -> Iterator[Chunk]:
        """Rounds grow with what has been learnt, so that labels are always only a little late."""
        for chunk in read_chunks(self._file, self._reading, _LARGEST_ROUND, None):
            chunk = selected(chunk, self._stream.selections.get("examples"))
            sieve = Sieve(len(chunk.rows))
            take_examples([dict(row) for row in chunk.rows], self._checker, sieve, self._time_of)
            chunk.raise_first(sieve.refusals)
            start = 0
            while start < len(chunk.rows):
                part = slice(start, start + 1 + self._seen // 40)
                yield Chunk(chunk.file, chunk.lines[part], chunk.rows[part])
                start = part.stop

    def _time_of(self, _place: int, row: dict[str, object]) -> object:
        return row.get(self._roles.time) if self._roles.time else time.time()

    def _send(self, log: Log, role: str, chunk: Chunk) -> None:
        """Events go without their label, and with their place in the round as their id."""
        rows = [row | {self._roles.id: place} for place, row in enumerate(chunk.rows)]
        for row in rows if role == "events" else ():
            del row[self._roles.label]
        name, topic = self._stream.topic(role), self._stream.ensure_topic(log, role)
        log.append(as_messages(chunk._replace(rows=rows), name, topic, self._roles.id))

    def _judge(self, log: Log, chunk: Chunk, reader: Reader, tend: Callable[[], object]) -> None:
        until = self._seen + len(chunk.rows)
        while self._seen < until:
            tend()
            self._refuse_dead_letters(log)
            for record in (record for batch in reader.poll(0.2) for record in batch.records):
                served = msgspec.json.decode(record.value or b"", type=_Served)
                self._seen += 1
                if served.label is not None:
                    self._count(served, canonical(chunk.rows[served.id][self._roles.label]))

    def _refuse_dead_letters(self, log: Log) -> None:
        """An event that gets no prediction would be waited for in vain."""
        if any(span.end for span in log.spans(self._stream.topic("dead-letters")).values()):
            raise InputError(f"A row of {self._file} was refused, for the reason above.")

    def _count(self, served: _Served, truth: str) -> None:
        predicted = canonical(served.label if served.label is not None else "")
        self._scored += 1
        self._right += predicted == truth
        if time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            verdict = "right" if predicted == truth else f"was {shortened(truth, 14)}"
            click.echo(
                f"row {self._seen:>7,}  predicted {shortened(predicted, 14):<14} "
                f"{served.probabilities[predicted]:>4.0%}  {verdict:<18}  "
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
