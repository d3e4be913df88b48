"""Alter a model of 5 million keys while events and examples flow, and time every event."""

import json
import subprocess
import sys
import time

from streamnb.pipeline.model_topic.follower import read_live_model
from tests.faults.command_line import make_parser, rig_on_kafka
from tests.faults.feeder import Feeder
from tests.faults.large_model import KEYS_PER_ROW, check_kept_its_place, check_totals, send_round
from tests.faults.topics import records_of, wait_for_version
from tests.support.command import ENVIRONMENT, STREAMNB

LIMIT_SECONDS = 5.0


def alter(rig):
    stream, started = rig.workers_stream, time.monotonic()
    where = f"--broker={stream.broker}", f"--client={stream.client}"
    command = [*STREAMNB, "alter", "--rename=text=body", "--yes", *where]
    subprocess.run(command, cwd=rig.folder, env=ENVIRONMENT, check=True)
    print(f"The command took {time.monotonic() - started:.1f} s.", flush=True)
    return time.monotonic()


def longest_wait(rig):
    """From each event's timestamp to that of its prediction. Each must have one, but for junk."""
    sent = {record.offset: record.timestamp_ms for _, record in records_of(rig, "events")}
    return (
        max(
            record.timestamp_ms - sent.pop(json.loads(record.value)["source"]["offset"])
            for _, record in records_of(rig, "predictions")
        )
        / 1000
    )


def run(rig, rows):
    learner, scorer = rig.start("learner"), rig.start("scorer")
    send_round(rig, rows)
    rig.stop(scorer)
    scorer = rig.start("scorer")
    rig.wait_until_caught_up("scorer")
    with Feeder(rig, "events", per_second=200, seed=0):
        changed = alter(rig)
        wait_for_version(rig, rig.spans("model").popitem()[1].start)
        print(f"It was served {time.monotonic() - changed:.1f} s later.", flush=True)
        rig.wait("the learner to go on", lambda: len(learner.assignments) > 1)
        print(f"The learner was at work {time.monotonic() - changed:.1f} s later.", flush=True)
        send_round(rig, rows)
    rig.wait_until_caught_up("scorer")
    check_kept_its_place(scorer)
    # The change fences the learner, which joins again once. It must not be dropped as too slow.
    assert len(learner.assignments) == 2, learner.log
    print(f"The scorer took at most {scorer.peak_memory / 1e6:,.0f} MB.")
    check_totals(rig.ask(lambda log: read_live_model(log, rig.stream)).model, rows, rounds=2)
    return longest_wait(rig)


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--keys", type=int, default=5_000_000)
    options = parser.parse_args()
    with rig_on_kafka(options.client, partitions=1) as rig:
        seconds = run(rig, rows=-(-options.keys // KEYS_PER_ROW))
    print(f"Every count is exact, and no event waited over {seconds:.2f} s.")
    if seconds > LIMIT_SECONDS:
        sys.exit(f"The limit is {LIMIT_SECONDS:.0f} s.")


if __name__ == "__main__":
    main()
