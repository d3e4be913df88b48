import json
import random
from pathlib import Path

import numpy as np
import pytest

from streamnb import NaiveBayes
from streamnb.errors import SettingsError
from tests.changes.helpers import change, model_topic_bytes, on, spread, status, without
from tests.support import tenant_oracle
from tests.support.counts import assert_same_counts
from tests.support.streams import examples

TENANTED = {"settings": {"tenant": "customer"}}


def of(customer, count, seed=0):
    """Each customer numbers its rows from 0."""
    return [row | {"id": n, "customer": customer} for n, row in enumerate(examples(count, seed))]


def labels_for(rows, label=None):
    return [{"id": r["id"], "customer": r["customer"], "label": label or r["label"]} for r in rows]


def assert_holds(bench, rows):
    clean = NaiveBayes(tenant="customer")
    clean.learn_many(without(rows, "id", "label"), [row["label"] for row in rows])
    assert_same_counts(bench.model(), clean)
    assert bench.model().examples == len(rows)


def join(bench, labels=()):
    bench.send("labels", labels, partition=0)
    bench.joiner(Path("state")).run()


def test_ids_belong_to_their_tenant_even_before_there_is_a_model(wide_local_bench):
    bench, rows = wide_local_bench, of("north", 10) + of(7, 10, 1) + of(None, 10, 2)
    spread(bench, without(rows, "label"), "events")
    bench.send("labels", labels_for(rows[:10] + rows[20:]))
    bench.send("labels", [each | {"customer": "7"} for each in labels_for(rows[10:20])])
    on(bench, "score", "--await-labels", "--until-idle", "--tenant", "customer")
    on(bench, "join", "--until-idle", "--tenant", "customer")
    bench.learn(**TENANTED)
    assert_holds(bench, rows)
    assert "repeated" not in status(bench)["labels"]


def test_a_forgotten_tenant_leaves_the_model_and_the_joiner(wide_bench):
    bench, kept, gone = wide_bench, of("north", 30), of("southern", 40, 1)
    bench.learn(first := of("north", 5, 2), **TENANTED)
    bench.score(without(kept + gone, "label"), awaits_labels=True)
    join(bench, labels_for(kept[:20] + gone[:10]))
    bench.learn()
    join(bench, labels_for(gone[10:20]))  # The learner has yet to reach these.
    # Nor has the joiner reached these, and its labels come before the command.
    late = of("southern", 50, 3)[40:]
    join(bench, labels_for(late))
    bench.score(without(late, "label"), awaits_labels=True)

    change(bench, "forget", "--tenant", "southern")
    join(bench, labels_for(kept[20:]))
    join(bench, labels_for(gone, "b"))
    bench.learn()
    assert_holds(bench, first + kept)
    counts = status(bench)["labels"]
    assert (counts["pending"], counts["forgotten"]) == (30, 50)


@pytest.mark.parametrize("seed", range(3))
def test_forgetting_amid_labels_and_corrections_leaves_the_oracles_counts(wide_local_bench, seed):
    bench, chance = wide_local_bench, random.Random(seed)
    rows = of("north", 15) + of("southern", 15, 1) + of(None, 15, 2)
    spread(bench, first := of("north", 6, 3) + of("southern", 6, 4))
    bench.learn(**TENANTED)
    bench.score(without(rows, "label"), awaits_labels=True)
    latest, forgets_at = {}, chance.randrange(1, 5)
    for step in range(6):
        given = {n: chance.choice(["a", "b", None]) for n in chance.sample(range(len(rows)), 20)}
        labels = [each for n, y in given.items() for each in labels_for([rows[n] | {"label": y}])]
        latest |= given
        bench.send("labels", labels, partition=0)
        if chance.random() < 0.7:
            join(bench)
        if chance.random() < 0.5:
            bench.learn()
        if step == forgets_at:
            change(bench, "forget", "--tenant", "southern")
    join(bench)
    bench.learn()
    labelled = first + [rows[n] | {"label": y} for n, y in latest.items() if y]
    kept = [row for row in labelled if row["customer"] != "southern"]
    pairs = zip(without(kept, "id", "label"), [row["label"] for row in kept], strict=True)
    assert_same_counts(bench.model(), tenant_oracle.count(pairs))
    assert status(bench)["labels"]["pending"] == 30


def test_a_tenant_with_no_counts_is_pointed_out_and_still_loses_its_events(local_bench):
    bench = local_bench
    bench.learn(of("north", 5), **TENANTED)
    bench.score(without(of("south", 3), "label"), awaits_labels=True)
    assert "no tenant 'nort'. Did you mean 'north'?" in change(bench, "forget", "--tenant", "nort")
    with pytest.raises(SettingsError, match="--tenant is empty"):
        change(bench, "forget", "--tenant", "")
    change(bench, "forget", "--tenant", "south")
    join(bench)
    assert status(bench)["labels"]["forgotten"] == 3


def test_its_name_leaves_the_topic_and_a_restore_does_not_learn_it_again(wide_local_bench):
    bench, kept = wide_local_bench, of("north", 30)
    spread(bench, kept)
    bench.learn(**TENANTED)
    on(bench, "export", "before.snb")
    spread(bench, of("southern", 30, 1))
    bench.learn()
    on(bench, "export", "with.snb")
    with pytest.raises(SettingsError, match="southern"):
        change(bench, "forget", "--tenant", "southen")
    change(bench, "forget", "--tenant", "southern")
    assert b"southern" not in model_topic_bytes(bench)
    assert "forgotten here" in change(bench, "restore", "with.snb", "--dry-run")
    change(bench, "restore", "before.snb")
    bench.learn()
    assert_holds(bench, kept)


def test_going_back_to_a_model_without_tenants_warns_of_a_forgotten_one(local_bench):
    bench = local_bench
    bench.learn(of("north", 5) + of("south", 5, 1))
    on(bench, "learn", "--challenger", "trial", "--tenant", "customer", "--until-idle")
    assert "forgotten" not in change(bench, "promote", "trial", "--backup", "plain.snb")
    change(bench, "forget", "--tenant", "south")
    assert "may come back" in change(bench, "restore", "plain.snb")
    change(bench, "undo", "--where", "customer == 'south'")
    assert bench.model().examples == 5


def test_a_forgotten_name_is_not_sought_in_another_tenant_field(local_bench):
    bench = local_bench
    bench.learn([row | {"team": 1} for row in of(7, 5)], **TENANTED)
    on(bench, "learn", "--challenger", "trial", "--tenant", "team", "--until-idle")
    bench.learn([row | {"team": 7} for row in of(8, 3)])
    change(bench, "forget", "--tenant", "7")
    assert "may come back" in change(bench, "promote", "trial")
    change(bench, "undo", "--where", "customer == `7`")
    bench.learn()
    assert bench.model().examples == 3


def test_compare_tells_the_tenants_ids_apart(local_bench):
    bench, rows = local_bench, of("north", 50) + of("south", 50, 1)
    bench.learn(without(of("north", 100, 2), "id"), **TENANTED)
    for command in "learn", "score":
        on(bench, command, "--challenger", "trial", "--until-idle")
    bench.score(without(rows, "label"))
    on(bench, "score", "--challenger", "trial", "--until-idle")
    bench.send("examples", rows)
    result = json.loads(on(bench, "compare", "trial", "--json").stdout)
    served = [each["label"] for each in bench.lines("predictions")]
    right = np.mean([row["label"] == label for row, label in zip(rows, served, strict=True)])
    assert (result["events"], result["models"][bench.stream.name]["accuracy"]) == (100, right)
