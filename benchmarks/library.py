"""Examples a second through the library, on one core, beside river, scikit-learn and Vowpal Wabbit.

Each set is repeated to 50,000 rows. A new model learns them and then scores them, in batches of
1,000 unless it is said to go row by row. A slow contender stops after two seconds. Contenders take
turns, and each one's best round counts.

The second table sets weighted mode beside Vowpal Wabbit as it is set up for accuracy, on each set
once. It gives the medians of three times as many rounds.
"""

import re
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import click
import numpy as np
import pandas as pd
import vowpalwabbit
from river import compose, naive_bayes
from threadpoolctl import threadpool_limits

from benchmarks import datasets, river_peer
from benchmarks.report import data_option, print_headings, print_row, rate, ratio
from benchmarks.sklearn_peer import SklearnNB
from benchmarks.vw_peer import VowpalWabbit
from streamnb import NaiveBayes
from streamnb.model.warm_up import EVERY_KIND, warm_up

SETS = ("sms_spam", "ag_news", "banking77", "adult", "electricity")
MODES = ("weighted", "robust", "textbook")
BESIDE_VOWPAL_WABBIT = ("sms_spam", "adult")
ROWS, BATCH, SECONDS = 50_000, 1000, 2.0


def speed(work, batches):
    """Rows a second. Each batch is the arguments of one call."""
    done, start = 0, time.perf_counter()
    for batch in batches:
        work(*batch)
        done += len(batch[0])
        if time.perf_counter() - start > SECONDS:
            break
    return done / (time.perf_counter() - start)


def cut(size, *columns):
    return [
        [column[at : at + size] for column in columns] for at in range(0, len(columns[0]), size)
    ]


def in_batches(make, rows, labels):
    model = make()
    learning, scoring = cut(BATCH, rows, labels), cut(BATCH, rows)
    return speed(model.learn_many, learning), speed(model.predict_proba_many, scoring)


def row_by_row(make, rows, labels):
    def learn(xs, ys):
        for x, y in zip(xs, ys, strict=True):
            model.learn_one(x, y)

    def score(xs):
        for x in xs:
            model.predict_proba_one(x)

    model = make()
    return speed(learn, cut(100, rows, labels)), speed(score, cut(100, rows))


def score_then_learn(make, rows, labels):
    def step(xs, ys):
        for x, y in zip(xs, ys, strict=True):
            model.predict_one(x)
            model.learn_one(x, y)

    model = make()
    return (speed(step, cut(100, rows, labels)),)


def on_frames(make, rows, labels):
    """Mini-batches, with the data frames made beforehand."""
    model = make()
    batches = [(pd.DataFrame(xs), pd.Series(ys)) for xs, ys in cut(BATCH, rows, labels)]
    return speed(model.learn_many, batches), speed(
        model.predict_proba_many, [b[:1] for b in batches]
    )


def vowpal_wabbit(rows, labels):
    """Logistic regression from its own file, tokenised beforehand, less the time to start."""
    classes = sorted(set(labels))
    lines = []
    for row, label in zip(rows, labels, strict=True):
        words = re.findall(r"\w\w+", " ".join(row.values()).lower())
        lines.append(f"{2 * classes.index(label) - 1} | {' '.join(words)}\n")

    def seconds_for(text):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "data").write_text(text)
            start = time.perf_counter()
            vowpalwabbit.Workspace(f"-d {folder}/data --quiet --loss_function logistic").finish()
            return time.perf_counter() - start

    start_up = min(seconds_for("") for _ in range(3))
    return (len(rows) / (seconds_for("".join(lines)) - start_up),)


def best_of(rounds, contenders, rows, labels):
    runs = [{name: run(rows, labels) for name, run in contenders.items()} for _ in range(rounds)]
    return {
        name: [max(figures) for figures in zip(*(run[name] for run in runs), strict=True)]
        for name in contenders
    }


def measure(name, rows, labels, rounds):
    river, sklearn = river_peer.build(rows).clone, partial(SklearnNB, rows, labels)
    ours = {mode: partial(in_batches, partial(NaiveBayes, mode=mode)) for mode in MODES}
    peers = {"river, row by row": partial(row_by_row, river)}
    if isinstance(river(), compose.Pipeline | naive_bayes.GaussianNB):
        peers["river, data frames"] = partial(on_frames, river)
    peers["scikit-learn"] = partial(in_batches, sklearn)
    if name == "sms_spam":
        peers["Vowpal Wabbit, words only"] = vowpal_wabbit
    loops = {
        f"{mode} loop": partial(score_then_learn, partial(NaiveBayes, mode=mode)) for mode in MODES
    }
    loops["river loop"] = partial(score_then_learn, river)
    framed = {"robust, data frames": partial(on_frames, partial(NaiveBayes, mode="robust"))}
    best = best_of(rounds, ours | framed | peers | loops, rows, labels)

    for mode in ours | framed:
        print_row(
            [name, f"**streamnb, {mode}**", " / ".join(map(rate, best[mode])), *[""] * len(MODES)]
        )
    for peer in peers:
        ratios = [" / ".join(map(ratio, best[mode], best[peer])) for mode in ours]
        print_row(["", peer, " / ".join(map(rate, best[peer])), *ratios])
    (theirs,) = best["river loop"]
    ratios = [ratio(*best[f"{mode} loop"], theirs) for mode in MODES]
    print_row(["", "river, `predict_one` then `learn_one`", rate(theirs), *ratios])


def beside_vowpal_wabbit(name, rows, labels, rounds):
    """Each set is taken once, since a row that was seen before is easy, and so quick to learn."""

    def one_round():
        start = time.perf_counter()
        peer = VowpalWabbit(rows, labels)
        preparing = (time.perf_counter() - start) / len(rows)
        prepared = peer.speeds(labels)
        raw = [1 / (preparing + 1 / each) for each in prepared]
        return in_batches(NaiveBayes, rows, labels), raw, prepared

    ours, *peers = np.median([one_round() for _ in range(rounds)], axis=0)
    cells = [name, " / ".join(map(rate, ours))]
    for theirs in peers:
        cells += [" / ".join(map(rate, theirs)), " / ".join(map(ratio, ours, theirs))]
    print_row(cells)


@click.command(help=__doc__)
@data_option
@click.option("--rounds", default=3, show_default=True)
@click.option("--set", "names", multiple=True, default=SETS, show_default=True)
def main(data, rounds, names):
    for settings in EVERY_KIND[:3]:
        warm_up(settings)
    headings = "learn / score a second", *(f"{mode}'s lead" for mode in MODES)
    print_headings("set", "contender", *headings, text_columns=2)
    sets = {name: datasets.load(data / f"{name}{datasets.SUFFIX}") for name in names}
    with threadpool_limits(1):
        for name, columns in sets.items():
            measure(name, *(list(islice(cycle(each), ROWS)) for each in columns), rounds)
    peers = "Vowpal Wabbit from raw rows", "lead", "from its own file", "lead"
    print_headings("set", "weighted: learn / score a second", *peers)
    for name, (rows, labels) in sets.items():
        if name in BESIDE_VOWPAL_WABBIT:
            beside_vowpal_wabbit(name, rows, labels, 3 * rounds)


if __name__ == "__main__":
    main()
