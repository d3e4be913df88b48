"""The long fault run: workers, brokers and the network fail while records and late labels flow."""

import math
import secrets
import sys
import time
import traceback

from streamnb.model.settings import MODES, Settings
from streamnb.model.warm_up import warm_up
from streamnb.pipeline.stream import Stream
from tests.faults.command_line import make_parser
from tests.faults.rig import Rig
from tests.faults.stalls import LIMIT_SECONDS
from tests.faults.storm import Plan, run_storm
from tests.support.cluster import NICENESS, start_cluster

_FOR_EACH_SERVICE = [
    "kill",
    "kill_all",
    "kill_and_kill_the_heir",
    "kill_while_starting",
    "kill_while_restoring",
    "freeze",
    "freeze_and_kill_the_rest",
    "add_and_remove",
    "lose_offsets",
]
PLAN = Plan(
    learner=_FOR_EACH_SERVICE,
    scorer=[*_FOR_EACH_SERVICE, "outrun"],
    joiner=[*_FOR_EACH_SERVICE, "lose_disk"],
    cluster=[
        "add_partitions",
        "rolling_restart",
        "kill_group_coordinator",
        "kill_transaction_coordinator",
        "kill_all_for_long",
        "delay",
        "cut",
        "refuse",
        "swallow",
        "swallow_replies",
    ],
)
# The commands restart the learners themselves, and take CPU, so no stall is held against this.
# Each of them reads the whole model, which a slow flow keeps small.
WITH_COMMANDS = Plan(
    learner=3 * ["kill", "kill_while_restoring", "freeze"],
    scorer=3 * ["kill", "kill_while_restoring", "freeze"],
    joiner=3 * ["kill", "kill_all", "freeze"],
    cluster=["add_partitions", "kill_group_coordinator", "kill_transaction_coordinator", "cut"],
    commands=["undo", "undo_late_labels", "alter", "forget", "restore", "promote", "race"],
    events_per_second=40,
)


def run(client, plan, partitions, seed, mode, niceness):
    print(f"\nSeed {seed}, {client}.", flush=True)
    started = time.monotonic()
    with start_cluster(niceness=niceness) as cluster:
        stream = Stream(cluster.address, partitions=partitions, client=client)
        with Rig(stream, cluster, verbose=True) as rig:
            rig.options["learner"] = [f"--mode={mode}"] if mode else []
            findings, stall = run_storm(rig, plan, seed, stall_limit=math.inf)
    print(f"\nIn {time.monotonic() - started:.0f} s:")
    for event, count in sorted(rig.tally.items()):
        print(f"{count:6} {event}")
    print(
        f"EXACT on {client}: {findings.examples:,} examples in {findings.cells:,} table cells, one "
        f"prediction for each of {findings.predictions:,} events, one dead letter for each of "
        f"{findings.dead_letters:,} junk records, and no version that went back.\n"
        f"Late labels: {', '.join(f'{n:,} {what}' for what, n in findings.joins.items() if n)}.\n"
        f"The longest stall: {stall}.",
        flush=True,
    )
    assert plan.commands or stall.seconds <= LIMIT_SECONDS, (
        f"A stall of over {LIMIT_SECONDS:.0f} s: {stall}"
    )


def main():
    parser = make_parser(__doc__, takes_all_clients=True)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(1_000_000))
    parser.add_argument(
        "--rounds", type=int, default=3, help="how often each fault happens, for each client"
    )
    parser.add_argument(
        "--rate",
        type=int,
        default=150,
        help="examples a second; if the learners cannot keep up, their backlog counts as a stall",
    )
    parser.add_argument(
        "--nice",
        type=int,
        default=NICENESS,
        help="the brokers' niceness; at 0 they can starve a restoring worker on a small machine",
    )
    parser.add_argument("--least-examples", type=int, default=0)
    parser.add_argument("--partitions", type=int, default=4)
    parser.add_argument("--mode", choices=MODES, help="the model's, if not the default")
    parser.add_argument(
        "--commands", action="store_true", help="mix the commands that change a model into kills"
    )
    options = parser.parse_args()
    plan = (WITH_COMMANDS if options.commands else PLAN)._replace(
        rounds=options.rounds,
        least_examples=options.least_examples,
        examples_per_second=options.rate,
    )
    if options.mode == "adaptive":  # It takes only one partition of examples.
        options.partitions = 1
        plan = plan._replace(cluster=[name for name in plan.cluster if name != "add_partitions"])
    if options.mode:
        warm_up(Settings.for_new_model(mode=options.mode), awaits_labels=True)
    failed = []
    for client in options.client:
        try:
            run(client, plan, options.partitions, options.seed, options.mode, options.nice)
        except Exception:
            traceback.print_exc()
            failed.append(client)
    if failed:
        sys.exit(f"FAILED on {' and '.join(failed)} with seed {options.seed}.")


if __name__ == "__main__":
    main()
