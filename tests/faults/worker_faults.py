"""What can happen to workers. Each fault leaves as many as it found."""

import shutil
import time

from streamnb.log import Timeouts
from tests.faults.worker import groups_of

KILLED_AT_WORK = "killed at work"
KILLED_STARTING = "killed while starting"
KILLED_RESTORING = "killed while restoring"
FROZEN = "frozen past its session"
OUTRUN = "scorer outrun by deletion of the model's records"
HELD = "scorer held past that deletion, which started afresh"
ADDED, REMOVED = "worker added", "worker removed by SIGTERM"
DISK_LOST = "the joiners' disk lost"
OFFSETS_LOST = "group offsets lost"

REBUILDING = "were deleted before they were read; rebuilding"
RESTORING = "Restoring from the log"


class WorkerFaults:
    """What can happen to the workers of one service."""

    def __init__(self, rig, service, rng, feeders):
        self._rig, self._service, self._rng = rig, service, rng
        self._feeders = feeders  # By the role of their topic.

    def kill(self):
        self._replace(self._busy_worker())

    def kill_all(self):
        for worker in self._workers():
            self._pause(0.3)
            self._replace(worker)

    def kill_while_starting(self):
        newcomer = self._rig.start(self._service)
        self._pause(1.5)
        self._kill(newcomer)

    def kill_while_restoring(self):
        """Once another has resumed after a rebalance, its newcomer is restoring or just done."""
        has_resumed = self._watch_for_assignment()
        newcomer = self._rig.start(self._service)
        self._rig.wait("a rebalance", has_resumed, interval=0.005)
        newcomer.kill()
        self._rig.note(KILLED_AT_WORK if newcomer.assignments else KILLED_RESTORING, newcomer)

    def kill_and_kill_the_heir(self):
        """The second dies in the large first batches of the backlog that it took over."""
        self.kill()
        self._rig.wait("an heir", self._watch_for_assignment())
        self.kill()

    def lose_disk(self):
        workers = self._workers()
        for worker in workers:
            self._kill(worker)
        shutil.rmtree(self._rig.folder / "streamnb.state")
        self._rig.note(DISK_LOST)
        for _ in workers:
            self._rig.start(self._service)

    def lose_offsets(self):
        """As when a group has had no member for a week."""
        workers = self._workers()
        self._rig.stop(*workers)
        for service in groups_of(self._service):
            self._delete_group(service)
        for _ in workers:
            self._rig.start(self._service)

    def freeze(self):
        self._freeze(self._busy_worker())

    def freeze_and_kill_the_rest(self):
        """The zombie wakes among workers that have only just restored."""
        zombie = self._busy_worker()
        zombie.freeze()
        for worker in self._workers():
            if worker is not zombie:
                self._replace(worker)
        self._freeze(zombie)

    def add_and_remove(self):
        self._rig.note(ADDED, self._rig.start(self._service))
        self._rig.wait_until_caught_up(self._service)
        self._remove(self._busy_worker())

    def outrun(self):
        """Hold a scorer until its place in the model topic is deleted."""
        rig, examples, events = self._rig, self._feeders["examples"], self._feeders["events"]

        def reactions():
            return sum(map(scorer.log.count, (REBUILDING, RESTORING))) + len(scorer.assignments)

        def is_trimmed():
            return any(
                span.start > then[p].end for p, span in rig.spans("model").items() if p in then
            )

        # One that wakes to an error starts afresh. So it is frozen between transactions.
        with events.at_rate(0):
            rig.wait_until_caught_up(self._service)
            scorer = self._busy_worker()
            scorer.freeze()
        before, rebuilds = reactions(), scorer.log.count(REBUILDING)
        with examples.at_rate(4 * examples.per_second):
            time.sleep(1.0)  # A fetch that is under way can still bring it a little more.
            then = rig.spans("model")
            rig.wait("the model topic to be trimmed", is_trimmed, interval=0.2)
        scorer.wake()
        rig.wait(f"{scorer} to go on", lambda: reactions() > before)
        rig.wait_until_caught_up(self._service)
        rig.note(OUTRUN if scorer.log.count(REBUILDING) > rebuilds else HELD, scorer)

    def _delete_group(self, service):
        rig, group = self._rig, self._rig.stream.group(service)

        def is_deleted():
            # A member that could not say goodbye stays until its session ends.
            if not rig.ask(lambda log: log.has_members(group)):
                rig.ask(lambda log: log.delete_group(group))
            return not rig.committed(service)

        rig.wait(f"{group} to be deleted", is_deleted, interval=0.2)
        rig.note(OFFSETS_LOST, group)

    def _freeze(self, zombie):
        zombie.freeze()
        has_heir = self._watch_for_assignment()
        time.sleep(Timeouts().session)
        self._rig.wait(f"the group to go on without {zombie}", has_heir)
        self._pause(1.0)
        zombie.wake()
        self._rig.note(FROZEN, zombie)
        seen = len(zombie.assignments)
        self._rig.wait(f"{zombie} to join again", lambda: len(zombie.assignments) > seen)

    def _replace(self, worker):
        self._kill(worker)
        self._rig.start(self._service)

    def _kill(self, worker):
        worker.kill()
        self._rig.note(KILLED_AT_WORK if worker.assignments else KILLED_STARTING, worker)

    def _remove(self, worker):
        self._rig.stop(worker)
        self._rig.note(REMOVED, worker)

    def _busy_worker(self):
        """One that has partitions, at a random moment of its work."""
        busy = self._rig.wait("a busy worker", lambda: [w for w in self._workers() if w.partitions])
        self._pause(0.5)
        return busy[int(self._rng.random() * len(busy))]

    def _watch_for_assignment(self):
        """A condition that holds once any of the present workers has restored a new one."""
        seen = {worker: len(worker.assignments) for worker in self._workers()}
        return lambda: any(len(worker.assignments) > count for worker, count in seen.items())

    def _workers(self):
        return self._rig.workers(self._service)

    def _pause(self, longest):
        time.sleep(self._rng.uniform(0, longest))
