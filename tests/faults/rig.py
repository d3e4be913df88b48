"""One stream with its topics and workers, and the means to wait on them."""

import itertools
import shutil
import subprocess
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from streamnb.cli.process.supervisor import EXIT_TEMPORARY
from streamnb.log import Interrupted
from streamnb.model.settings import Settings
from streamnb.pipeline.stream import INPUT_OF, TOPICS
from streamnb.records.packing.warm_up import warm_up_learner, warm_up_scorer
from tests.faults.worker import Worker, groups_of
from tests.support.waiting import wait_for

HANG_SECONDS = 150.0  # More than twice the longest of the product's own time limits.
OBSERVER = "confluent"  # The client that takes least of the machine from the workers.


class Rig:
    """Any thread may use it. If its block fails, the workers' logs are kept and named."""

    def __init__(self, stream, broker=None, verbose=False, topics=TOPICS):
        """Workers go through the broker's proxy if it has one. The rig goes straight to it.

        It makes the `topics`, and leaves the others to the workers.
        """
        self.stream, self.broker, self._topics = stream, broker, topics
        self.workers_stream = stream
        if broker:
            self.stream = replace(stream, client=OBSERVER)
        if broker and broker.proxy:
            self.workers_stream = replace(stream, broker=broker.proxied_address)
        # By service, for the workers that are started from now on.
        self.options, self.launchers = {}, {}
        self.whole_since = time.monotonic()  # None during an outage.
        self.tally = Counter()
        self.undone = []  # Ranges of ids. One with a time is of late labels from before that time.
        self.failure = None  # Set by any thread, to end the waits of all.
        self._verbose = verbose
        self._workers, self._numbers = [], itertools.count(1)
        self._logs = {}  # A connection for each thread.
        self._lock = threading.RLock()
        self._started_in_outage = set()

    def __enter__(self):
        # Or each worker would compile the kernels for itself.
        for warm_up in warm_up_learner, warm_up_scorer:
            warm_up(Settings.for_new_model(), awaits_labels=True)
        for role in self._topics:
            self.ask(lambda log, role=role: self.stream.ensure_topic(log, role))
        self.folder = Path(tempfile.mkdtemp(prefix="streamnb-faults-"))
        # Its input closes however this process ends. It then kills its group, frozen ones too.
        self._reaper = subprocess.Popen(
            ["sh", "-c", "trap '' HUP; read _; kill -9 0"], stdin=subprocess.PIPE, process_group=0
        )
        return self

    def __exit__(self, _kind, error, _traceback):
        for worker in self._workers:
            worker.abort() if error else worker.kill()
        self._reaper.communicate()
        for log in self._logs.values():
            log.close()
        if error is None:
            shutil.rmtree(self.folder)
            return
        if self.broker:
            (self.folder / "broker.log").write_text(self.broker.output())
        error.add_note(f"The logs of the workers, and journal.log, are kept in {self.folder}")

    def note(self, event, subject=""):
        """Count an event, and write it down with a time like those in the workers' logs."""
        line = f"{time.strftime('%H:%M:%S')} {event}{subject and ': '}{subject}"
        with self._lock, (self.folder / "journal.log").open("a") as journal:
            self.tally[event] += 1
            print(line, file=journal)
            if self._verbose:
                print(line, flush=True)

    def start(self, service):
        with self._lock:
            log_file = self.folder / f"{service}-{next(self._numbers)}.log"
            options, launcher = self.options.get(service, ()), self.launchers.get(service, ())
            stream = self.workers_stream
            worker = Worker(service, stream, options, log_file, self._reaper.pid, launcher)
            self._workers.append(worker)
            if self.whole_since is None:
                self._started_in_outage.add(worker)
        return worker

    def workers(self, service):
        return [each for each in self._workers if each.service == service and not each.is_leaving]

    def count_in_logs(self, text):
        return sum(worker.log.count(text) for worker in self._workers)

    def stop(self, *workers):
        for worker in workers:
            worker.terminate()
        for worker in workers:
            self.wait(f"{worker} to exit after SIGTERM", lambda w=worker: w.status is not None)
            assert worker.status == 0, f"{worker} exited with {worker.status} after SIGTERM"

    @contextmanager
    def outage(self):
        """The block breaks the cluster or the network, and leaves both whole again."""
        with self._lock:
            self.whole_since = None
            self._started_in_outage |= {each for each in self._workers if not each.has_joined}
        yield
        self.whole_since = time.monotonic()
        self.note("the cluster was whole again")

    def ask(self, call):
        """Return `call(log)`, trying again on a new connection while the broker is away."""
        thread, deadline = threading.get_ident(), time.monotonic() + HANG_SECONDS
        while True:
            try:
                if thread not in self._logs:
                    self._logs[thread] = self.stream.connect()
                return call(self._logs[thread])
            except Interrupted:
                if log := self._logs.pop(thread, None):
                    log.close()
                if self.failure or time.monotonic() > deadline:
                    raise

    def spans(self, role):
        return self.ask(lambda log: log.spans(self.stream.topic(role)))

    def committed(self, service):
        return self.ask(lambda log: log.committed(self.stream.group(service)))

    def input_ends(self, service):
        return {partition: span.end for partition, span in self.spans(INPUT_OF[service]).items()}

    def wait(self, what, condition, interval=0.05):
        """Return the condition's first true value. Fails on a hang, or if a worker gives up."""

        def checked():
            self.check()
            return condition()

        checked.__qualname__ = f"A hang: the wait for {what}"
        return wait_for(checked, HANG_SECONDS, interval)

    def wait_for_offsets(self, service, offsets):
        def is_committed():
            committed = self.committed(service)
            return all(committed.get(p, 0) >= offset for p, offset in offsets.items())

        self.wait(f"the {service}s to commit {offsets}", is_committed, interval=0.1)

    def wait_until_caught_up(self, service):
        """Every worker has joined, and all that is in the input now has been committed."""
        self.wait(
            f"every {service} to join", lambda: all(w.has_joined for w in self.workers(service))
        )
        for each in groups_of(service):
            self.wait_for_offsets(each, self.input_ends(each))

    def check(self):
        """Raise if a thread has failed, or a worker has exited by itself."""
        if self.failure:
            raise self.failure
        with self._lock:
            for worker in self._workers:
                # In this order, since a worker is marked as leaving before it is signalled.
                if worker.status is None or worker.is_leaving:
                    continue
                # By design, a worker that never reached its broker takes the address for wrong.
                is_excused = worker in self._started_in_outage and not worker.has_joined
                assert is_excused and worker.status == EXIT_TEMPORARY, (  # noqa: PT018
                    f"{worker} exited by itself with {worker.status}:\n{worker.log[-2000:]}"
                )
                self.note("start refused while the broker was down", worker)
                worker.start()
