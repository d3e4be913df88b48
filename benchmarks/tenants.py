"""One model with tenants, beside a shared model and a model for each tenant, and what tenants cost.

python -m benchmarks.tenants --data DIR
"""

import random
import time
from collections import defaultdict
from statistics import fmean

import click
import numpy as np
from msgspec import UNSET

from benchmarks import datasets
from benchmarks.accuracy import as_examples
from benchmarks.report import data_option, print_headings, print_row
from streamnb.model.allowed import among_allowed
from streamnb.model.format.schema import DEFAULT_MAX_KEYS
from streamnb.model.input.labels import canonical
from streamnb.model.settings import Settings
from streamnb.model.state import ModelState

TENANT = "tenant"
BATCH = 1000
# Each is a number of tenants, and a cap on keys.
SIZES = *((tenants, DEFAULT_MAX_KEYS) for tenants in (0, 100, 100_000)), (100_000, 1_000_000)


def help_desks(rows, labels, chance, tenants=300, queues=8):
    """Each tenant has some of the classes, and each row goes to one of those that have its own."""
    classes, owners = sorted(set(labels)), defaultdict(list)
    lists = {f"t{n}": chance.sample(classes, queues) for n in range(tenants)}
    for tenant, own in lists.items():
        for label in own:
            owners[label].append(tenant)
    chosen = [chance.choice(owners[label]) for label in labels]
    return rows, labels, chosen, [lists[tenant] for tenant in chosen]


def readers(rows, labels, chance, tenants=20):
    """Each tenant keeps half of the topics and skips the rest, and gets rows at random."""
    topics = sorted(set(labels))
    kept = {f"t{n}": chance.sample(topics, len(topics) // 2) for n in range(tenants)}
    chosen = chance.choices(list(kept), k=len(rows))
    verdicts = ["keep" if y in kept[t] else "skip" for t, y in zip(chosen, labels, strict=True)]
    return rows, verdicts, chosen, [["keep", "skip"]] * len(rows)


STREAMS = {"banking77": help_desks, "ag_news": readers}


def rights(rows, labels, lists=None, **settings):
    """How many rows a new model gets right, scoring each before it learns it."""
    model = ModelState(Settings.for_new_model(**settings))
    examples = as_examples(model, rows, labels)
    probabilities = model.test_then_learn(examples)
    if lists:
        among = [frozenset(map(canonical, own)) for own in lists]
        probabilities = among_allowed(model, examples.features.allowing(among), probabilities)
    is_right = model.order[probabilities.argmax(axis=1)] == model.class_numbers(examples.labels)
    return int((is_right & probabilities.any(axis=1)).sum())


def accuracies(rows, labels, tenants, lists):
    named = [row | {TENANT: tenant} for row, tenant in zip(rows, tenants, strict=True)]
    by_tenant = defaultdict(list)
    for row, label, tenant in zip(rows, labels, tenants, strict=True):
        by_tenant[tenant].append((row, label))
    right = {
        "one shared model": rights(rows, labels),
        "shared, with the tenant as a feature": rights(named, labels),
        "a model for each": sum(rights(*zip(*own, strict=True)) for own in by_tenant.values()),
        "`--tenant`": rights(named, labels, tenant=TENANT),
        "shared, with `--classes-field`": rights(rows, labels, lists),
        "`--tenant` and `--classes-field`": rights(named, labels, lists, tenant=TENANT),
    }
    return {name: count / len(rows) for name, count in right.items()}


def print_accuracy(data, seeds):
    columns = []
    for name, stream in STREAMS.items():
        loaded = datasets.load(data / f"{name}{datasets.SUFFIX}")
        columns.append([accuracies(*stream(*loaded, random.Random(n))) for n in range(seeds)])
    print_headings(f"accuracy in %, mean (range) of {seeds} seeds", *STREAMS)
    for contender in columns[0][0]:
        figures = [[100 * run[contender] for run in runs] for runs in columns]
        cells = (f"{fmean(own):.1f} ({min(own):.1f}–{max(own):.1f})" for own in figures)
        print_row([contender, *cells])


def costs(models, rows, labels, total):
    """CPU seconds a row to learn `total` rows, and to score some more, by (tenants, cap).

    The models take turns batch by batch, so a change in the machine's speed hits all alike. The
    tenants take turns too, so each one has rows, and none is still in the processor's cache.
    """
    chance = random.Random(0)

    def seconds_per_row(step, count):
        seconds = dict.fromkeys(models, 0.0)
        for first in range(0, count, BATCH):
            places = chance.choices(range(len(rows)), k=BATCH)
            for (tenants, cap), model in models.items():
                batch = [dict(rows[place]) for place in places]
                for number, row in enumerate(batch if tenants else (), first):
                    row[TENANT] = f"customer-{number * 7919 % tenants}"
                began = time.process_time()
                step(model, as_examples(model, batch, [labels[place] for place in places]))
                seconds[tenants, cap] += (time.process_time() - began) / count
        return seconds

    learning = seconds_per_row(ModelState.learn, total)
    return learning, seconds_per_row(lambda m, rows: m.probabilities(rows.features), total // 4)


def new_models():
    return {
        (tenants, cap): ModelState(
            Settings.for_new_model(max_keys=cap, tenant=TENANT if tenants else UNSET)
        )
        for tenants, cap in SIZES
    }


def bytes_held(part):
    """The bytes of all the arrays in a table, including their spare room."""
    return part.nbytes if isinstance(part, np.ndarray) else sum(map(bytes_held, part))


def print_cost(data, total):
    rows, labels = datasets.load(data / f"banking77{datasets.SUFFIX}")
    costs(new_models(), rows, labels, 4 * BATCH)  # This loads the kernels.
    learning, scoring = costs(models := new_models(), rows, labels, total)
    print_headings("tenants", "`--max-keys`", "learn / score, µs a row", "keys", "MiB")
    for (tenants, cap), model in models.items():
        times = f"{1e6 * learning[tenants, cap]:.0f} / {1e6 * scoring[tenants, cap]:.0f}"
        size = bytes_held((*model.tables, model.weights.table))
        name = f"{tenants:,}" if tenants else "no `--tenant`"
        print_row([name, f"{cap:,}", times, f"{model.keys:,}", f"{size / 2**20:,.0f}"])


@click.command(help=__doc__)
@data_option
@click.option(
    "--seeds", default=5, show_default=True, help="Ways to share the rows out. 0 to skip."
)
@click.option("--rows", default=200_000, show_default=True, help="Rows to time. 0 to skip.")
def main(data, seeds, rows):
    if seeds:
        print_accuracy(data, seeds)
    if rows:
        print_cost(data, rows)


if __name__ == "__main__":
    main()
