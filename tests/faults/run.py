"""The long fault run: a million examples through kills, freezes and broker outages."""

import secrets
import sys
import time
import traceback

from tests.faults.command_line import make_parser, rig_on_kafka
from tests.faults.faults import (
    BROKER_KILLED,
    FROZEN,
    KILLED_AT_WORK,
    KILLED_RESTORING,
    KILLED_STARTING,
)
from tests.faults.storm import Plan, run_storm

# 50 kills and 10 freezes.
_FOR_EACH_SERVICE = [
    *["kill"] * 3,
    *["kill_all"] * 11,
    *["kill_and_kill_the_heir"] * 2,
    *["kill_while_starting"] * 10,
    *["kill_while_restoring"] * 5,
    *["freeze"] * 4,
    *["freeze_and_kill_the_rest"] * 6,
    *["add_and_remove"] * 4,
]
PLAN = Plan(
    learner=_FOR_EACH_SERVICE,
    scorer=[*_FOR_EACH_SERVICE, "outrun", "outrun"],
    broker=[*["kill"] * 4, "kill_for_long", *["add_partitions"] * 2],
    least_examples=1_000_000,
    examples_per_second=1600,
)


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(1_000_000))
    options = parser.parse_args()
    print(f"Seed {options.seed}, {options.client}. This takes 10 to 15 minutes.", flush=True)
    started = time.monotonic()
    try:
        with rig_on_kafka(options.client, partitions=4, verbose=True) as rig:
            findings = run_storm(rig, PLAN, options.seed)
    except Exception:
        traceback.print_exc()
        sys.exit(f"FAILED with seed {options.seed}.")

    print(f"\nIn {time.monotonic() - started:.0f} s:")
    for event, count in sorted(rig.tally.items()):
        print(f"{count:6} {event}")
    kills = sum(rig.tally[event] for event in (KILLED_AT_WORK, KILLED_STARTING, KILLED_RESTORING))
    print(
        f"EXACT after {kills} kills, {rig.tally[FROZEN]} freezes and {rig.tally[BROKER_KILLED]} "
        f"broker kills: {findings.examples:,} examples in {findings.cells:,} table cells, one "
        f"prediction for each of {findings.predictions:,} events, one dead letter for each of "
        f"{findings.dead_letters:,} junk records, no version that went back, and no hang."
    )


if __name__ == "__main__":
    main()
