"""Whole commands on large files, beside Vowpal Wabbit, and the first command after an install.

Each set is repeated to a million rows, and written as JSON Lines, as CSV, and in Vowpal Wabbit's
own format, already tokenised. Beside weighted mode it is set up as for accuracy. Beside robust mode
it gets only words and pairs, or plain columns. Every contender is a process that starts in Python,
may use all the cores, and writes a model or a prediction for each row. Contenders take turns, and
each one's best round counts. A lead is Vowpal Wabbit's time divided by streamnb's.

The second table times `evaluate` on sms_spam with no compiled kernels, beside the released commit.
Each has its default mode, which for the released commit is robust.
"""

import compileall
import csv
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import click
import msgspec
import numpy as np

import streamnb
from benchmarks import datasets
from benchmarks.report import data_option, print_headings, print_row, ratio
from benchmarks.services import ENVIRONMENT
from benchmarks.vw_peer import VowpalWabbit
from streamnb.cli.warm_up import warm_up_everything
from tests.support.released import released_launcher

SETS = ("sms_spam", "adult")
MODES = ("weighted", "robust")
PARTS = ("files", "first")
STREAMNB = (sys.executable, "-m", "streamnb")
VOWPAL_WABBIT = (sys.executable, "-m", "vowpalwabbit")


def seconds(command, folder, environment=ENVIRONMENT):
    """Standard output goes to the file `output`."""
    with Path(folder, "output").open("wb") as output:
        start = time.perf_counter()
        done = subprocess.run(
            command, cwd=folder, env=environment, stdout=output, stderr=subprocess.PIPE, text=True
        )
        taken = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return taken


def write_repeated(path, lines, count):
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in islice(cycle(lines), count))


def write_files(folder, rows, labels, count):
    labelled = [row | {"label": label} for row, label in zip(rows, labels, strict=True)]
    lines = [msgspec.json.encode(row).decode() for row in labelled]
    write_repeated(folder / "rows.jsonl", lines, count)
    with (folder / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, list(dict.fromkeys(name for r in labelled for name in r)))
        table.writeheader()
        table.writerows(islice(cycle(labelled), count))


def contenders(mode, peer):
    """Each one's commands to train and to predict."""
    theirs = (
        [*VOWPAL_WABBIT, *peer.options.split(), "-d", "rows.vw", "-f", "model.vw"],
        [*VOWPAL_WABBIT, "--quiet", "-t", "-i", "model.vw", "-d", "rows.vw", "-p", "output"],
    )
    ours = (
        (
            [*STREAMNB, "train", file, "--mode", mode, "-o", "model.snb"],
            [*STREAMNB, "predict", "model.snb", file],
        )
        for file in ("rows.jsonl", "rows.csv")
    )
    return [theirs, *ours]


def train_and_predict(commands, folder, count):
    times = [seconds(command, folder) for command in commands]
    with Path(folder, "output").open("rb") as output:
        if (lines := sum(1 for _ in output)) != count:
            raise RuntimeError(f"{commands[1]} gave {lines:,} predictions for {count:,} rows.")
    return times


def large_files(data, count, rounds):
    warm_up_everything()
    print_headings(
        *("set", "mode", "Vowpal Wabbit: train / predict, seconds"),
        *("from JSON Lines", "lead", "from CSV", "lead"),
        text_columns=2,
    )
    for name in SETS:
        rows, labels = datasets.load(data / f"{name}{datasets.SUFFIX}")
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), rows, labels, count)
            for mode in MODES:
                peer = VowpalWabbit(rows, labels, is_plain=mode == "robust")
                write_repeated(Path(folder, "rows.vw"), peer.labelled(labels), count)
                runs = [
                    [train_and_predict(each, folder, count) for each in contenders(mode, peer)]
                    for _ in range(rounds)
                ]
                theirs, *ours = np.min(runs, axis=0)
                cells = [_pair(theirs)]
                for own in ours:
                    cells += _pair(own), " / ".join(map(ratio, theirs, own))
                print_row([name, mode, *cells])


def _pair(times):
    return " / ".join(f"{each:.1f}" for each in times)


def first_command(data):
    def cold(*options, launcher=()):
        file = (data / f"sms_spam{datasets.SUFFIX}").resolve()
        with tempfile.TemporaryDirectory() as folder:
            command = [*launcher, *STREAMNB, "evaluate", file, *options]
            return seconds(command, folder, ENVIRONMENT | {"NUMBA_CACHE_DIR": folder})

    released = cold(launcher=released_launcher())
    print_headings("first `evaluate`", "seconds", "share of the released commit's")
    print_row(["released commit, robust", f"{released:.1f}", ""])
    for mode in MODES:
        taken = cold("--mode", mode)
        print_row([mode, f"{taken:.1f}", f"{taken / released:.2f}"])


@click.command(help=__doc__)
@data_option
@click.option("--rows", type=click.IntRange(1), default=1_000_000, show_default=True)
@click.option("--rounds", type=click.IntRange(1), default=2, show_default=True)
@click.option("--only", type=click.Choice(PARTS), help="Print only this table.")
def main(data, rows, rounds, only):
    # An install does this, as it did for the peer, even where Python is told to write no bytecode.
    compileall.compile_dir(Path(streamnb.__file__).parent, quiet=1)
    if only != "first":
        large_files(data, rows, rounds)
    if only != "files":
        first_command(data)


if __name__ == "__main__":
    main()
