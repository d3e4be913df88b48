"""The short fault runs. `python -m tests.faults.run` is the long one."""

import math

import pytest

from streamnb.log import CLIENTS
from streamnb.pipeline.stream import Stream
from tests.faults.rig import Rig
from tests.faults.storm import Plan, run_storm

# The rig finds a hang by itself, and says what it was waiting for. The runs take turns,
# since two at once would starve each other of CPU, and so seem to stall.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(900), pytest.mark.xdist_group("faults")]


@pytest.mark.parametrize("client", CLIENTS)
def test_counts_stay_exact_and_work_goes_on_through_faults_on_three_brokers(cluster, client):
    plan = Plan(
        learner=["kill_while_restoring", "freeze_and_kill_the_rest"],
        scorer=["outrun", "lose_offsets"],
        joiner=["lose_disk", "lose_offsets"],
        examples_per_second=400,
        cluster=[
            "add_partitions",
            "restart_group_coordinator",
            "kill_transaction_coordinator",
            "delay",
            "cut",
            "swallow_replies",
        ],
    )
    with Rig(Stream(cluster.address, partitions=2, client=client), cluster) as rig:
        findings, stall = run_storm(rig, plan, seed=1)
        print(f"The longest stall: {stall}.")
    assert findings.dead_letters
    assert all(findings.joins[what] for what in ("joined", "relabelled", "retracted", "early"))


@pytest.mark.parametrize(
    ("option", "cluster_faults"),
    [("--half-life=60s", ["add_partitions"]), ("--mode=adaptive", [])],
    ids=["forgetting", "adaptive"],
)
def test_counts_stay_exact_through_kills_on_the_embedded_log(tmp_path, option, cluster_faults):
    plan = Plan(["kill", "kill"], ["kill"], cluster_faults, least_examples=5000, workers=1)
    with Rig(Stream(f"sqlite:///{tmp_path / 'log.db'}")) as rig:
        rig.options["learner"] = [option]
        findings, _ = run_storm(rig, plan, seed=1)
    assert findings.dead_letters


def test_counts_stay_exact_through_killed_commands_and_workers(kafka, name):
    commands = ["alter", "forget", "restore"]
    plan = Plan(["kill"], ["kill"], [], 0, 100, 50, workers=1, joiner=["kill"], commands=commands)
    with Rig(Stream(kafka.address, name, partitions=2), kafka) as rig:
        run_storm(rig, plan, seed=1, stall_limit=math.inf)
        assert rig.undone
