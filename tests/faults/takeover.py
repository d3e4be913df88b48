"""Time how long work on a worker's partitions stops when it dies, at default settings.

The clock starts at the signal. It stops when the group has committed, in each of those
partitions, a record that was written after the worker had gone.
"""

import random
import statistics
import sys
import time

from streamnb.pipeline.stream import SERVICES
from tests.faults.command_line import make_parser, rig_on_kafka
from tests.faults.feeder import Feeder

TARGET_SECONDS = 15.0


def time_takeover(rig, service, is_killed, has_second):
    while len(rig.workers(service)) < 1 + has_second:
        rig.start(service)
    rig.wait_until_caught_up(service)
    time.sleep(1 + random.random())  # Any moment between two heartbeats.
    worker = rig.workers(service)[0]
    numbers = worker.partitions
    assert numbers, f"{worker} has no partitions"

    started = time.monotonic()
    worker.kill() if is_killed else rig.stop(worker)
    if not has_second:
        rig.start(service)
    ends = rig.input_ends(service)
    rig.wait_for_offsets(service, {p: end + 1 for p, end in ends.items() if p.number in numbers})
    return time.monotonic() - started


def time_every_case(rig, tries):
    for service in SERVICES:
        rig.start(service)
    for service in SERVICES:
        for has_second in False, True:
            for is_killed in True, False:
                case = (
                    f"{service:8} {'kill -9' if is_killed else 'SIGTERM':8} "
                    f"{'a second worker' if has_second else 'a restart':16}"
                )
                yield (
                    case,
                    [time_takeover(rig, service, is_killed, has_second) for _ in range(tries)],
                )


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--tries", type=int, default=5, help="for each case")
    options = parser.parse_args()
    slowest = 0.0
    with (
        rig_on_kafka(options.client, partitions=4) as rig,
        Feeder(rig, "examples", per_second=500, seed=0),
        Feeder(rig, "events", per_second=500, seed=0),
    ):
        print(
            f"{'service':8} {'signal':8} {'resumed by':16} {'least':>6} {'median':>6} {'most':>6}"
        )
        for case, seconds in time_every_case(rig, options.tries):
            figures = min(seconds), statistics.median(seconds), max(seconds)
            print(case, *(f"{figure:6.1f}" for figure in figures), flush=True)
            slowest = max(slowest, *seconds)
    print(f"The slowest took {slowest:.1f} s. The target is {TARGET_SECONDS:.0f} s.")
    sys.exit(slowest > TARGET_SECONDS)


if __name__ == "__main__":
    main()
