"""Faults in a seeded order, while records flow, and then the audit.

Each service and the cluster have a thread, so that their faults overlap. The seed fixes the
records, the order of the faults and the pauses, but not how the system schedules processes.
"""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

from streamnb.pipeline.model_topic.follower import read_live_model
from tests.faults.audit import audit
from tests.faults.cluster_faults import ClusterFaults
from tests.faults.commands import Commands
from tests.faults.feeder import LABEL_SPREAD, Feeder, LabelFeeder
from tests.faults.stalls import LIMIT_SECONDS, StallWatch
from tests.faults.topics import wait_for_version
from tests.faults.worker import groups_of
from tests.faults.worker_faults import WorkerFaults


class Plan(NamedTuple):
    """Faults go by the names of the methods of `WorkerFaults`, `ClusterFaults`, `Commands`."""

    learner: list[str]
    scorer: list[str]
    cluster: list[str]
    least_examples: int = 0
    examples_per_second: int = 1000
    events_per_second: int = 200
    workers: int = 2
    joiner: list[str] | None = None  # With a list, events await late labels.
    commands: list[str] | None = None  # They need late labels.
    rounds: int = 1  # In each, every fault happens once.

    @property
    def services(self):
        """In the order in which records pass through them."""
        return ["scorer", "learner"] if self.joiner is None else ["scorer", "joiner", "learner"]

    @property
    def groups(self):
        return [each for service in self.services for each in groups_of(service)]


def run_storm(rig, plan, seed, worker_faults=WorkerFaults, stall_limit=LIMIT_SECONDS):
    """Returns the audit's findings and the longest stall. A broken promise is an AssertionError."""
    has_labels, rate = plan.joiner is not None, plan.events_per_second
    if has_labels:
        rig.options["scorer"] = ["--await-labels"]
    for service in plan.services:
        for _ in range(plan.workers):
            rig.start(service)
    with ExitStack() as flowing:
        examples = flowing.enter_context(Feeder(rig, "examples", plan.examples_per_second, seed))
        feeders = [flowing.enter_context(Feeder(rig, "events", rate, seed))]
        if has_labels:
            feeders.append(flowing.enter_context(LabelFeeder(rig, "labels", rate, seed)))
        _catch_up(rig, plan)
        with StallWatch(rig, plan.groups) as stalls:
            Storm(rig, plan, seed, stalls).blow(
                worker_faults, {"examples": examples, "events": feeders[0]}
            )
            _catch_up(rig, plan)
        examples.per_second *= 10
        # A hundredth more, for the junk.
        rig.wait("enough examples", lambda: examples.sent > 1.01 * plan.least_examples)
    _catch_up(rig, plan)
    # So that the audit can see what the scorers hold in memory. No label names these events.
    follower = rig.ask(lambda log: read_live_model(log, rig.stream))
    with Feeder(rig, "events", rate, seed, max(each.sent for each in feeders) + LABEL_SPREAD):
        wait_for_version(rig, follower.stamp.version)
    _catch_up(rig, plan)
    workers = [worker for service in plan.services for worker in rig.workers(service)]
    rig.stop(*workers)
    findings = audit(rig)
    stalls.check(stall_limit)
    return findings, stalls.longest


def _catch_up(rig, plan):
    for service in plan.services:
        rig.wait_until_caught_up(service)


class Storm:
    def __init__(self, rig, plan, seed, stalls):
        self._rig, self._plan, self._seed, self._stalls = rig, plan, seed, stalls

    def blow(self, worker_faults, feeders):
        with ThreadPoolExecutor() as pool:
            for service in self._plan.services:
                faults = worker_faults(self._rig, service, self._rng(service), feeders)
                pool.submit(self._guarded, self._trouble_workers, service, faults)
            if self._plan.commands:
                commands = Commands(self._rig, self._rng("commands"), feeders)
                pool.submit(self._guarded, self._change_the_model, commands)
            self._guarded(self._trouble_cluster)
        if self._rig.failure:
            raise self._rig.failure

    def _guarded(self, work, *arguments):
        try:
            work(*arguments)
        except BaseException as error:
            self._rig.failure = self._rig.failure or error

    def _trouble_workers(self, service, faults):
        for name in self._names(service):
            getattr(faults, name)()
            # Without this, the next kill could hide a worker that hangs.
            self._rig.wait_until_caught_up(service)

    def _change_the_model(self, commands):
        for name in self._names("commands"):
            getattr(commands, name)()
            self._rig.wait_until_caught_up("learner")

    def _trouble_cluster(self):
        rng = self._rng("cluster")
        faults = ClusterFaults(self._rig, self._plan.groups, rng)
        for name in self._names("cluster"):
            time.sleep(rng.uniform(0, 2))
            getattr(faults, name)()
            # Without this, the next outage could hide a stall.
            self._stalls.wait_until_all_move()

    def _names(self, target):
        rng, names = self._rng(f"order {target}"), getattr(self._plan, target)
        for _ in range(self._plan.rounds):
            yield from rng.sample(names, len(names))

    def _rng(self, purpose):
        return random.Random(f"{self._seed} {purpose}")
