"""The commands that change a live model, as faults. Each is first killed, and then run again."""

import json
import subprocess
import time

from streamnb.log import Message
from streamnb.pipeline.headers import TIME
from streamnb.pipeline.model_topic.follower import Follower
from tests.support.command import ENVIRONMENT, STREAMNB

MISTYPED = "mistyped"
KILLED_WITHOUT_EFFECT, KILLED_TOO_LATE = "command killed, no change", "command killed, change made"
_UNDONE_IDS = 300
# No record with an older timestamp can still be on its way to the topic.
_SETTLED_SECONDS = 20


class Commands:
    """`rig.undone` gets what the audit has to leave out."""

    def __init__(self, rig, rng, feeders):
        self._rig, self._rng, self._feeders = rig, rng, feeders
        self._writing_seconds = 1.0  # How long the last command took once it had made its plan.

    def undo(self):
        self._undo("examples", is_joined=False, until_ms=None)

    def undo_late_labels(self):
        until_ms = round(1000 * (time.time() - _SETTLED_SECONDS))
        self._undo("events", is_joined=True, until_ms=until_ms)

    def alter(self):
        old = self._live().model.settings.present_name("country")
        self._change("alter", f"--rename={old}=country{self._rng.randrange(10**6)}")

    def forget(self):
        rig, row = self._rig, {"id": MISTYPED, "text": "w1 nowhere else", "label": MISTYPED}
        topic = rig.stream.topic("examples")
        messages = [
            Message(topic, json.dumps(row).encode(), partition=p.number)
            for p in rig.spans("examples")
        ]
        rig.ask(lambda log: log.append(messages))
        rig.wait("the class to be learnt", lambda: MISTYPED in self._live().model.labels, 1.0)
        self._change("forget", f"--class={MISTYPED}")

    def restore(self):
        self._run_to_the_end("export", "saved.snb")
        self.undo()
        self._change("restore", "saved.snb")

    def promote(self):
        self._run_to_the_end("learn", "--challenger=trial", "--until-idle")
        self._change("promote", "trial")
        if MISTYPED in self._live().model.labels:
            self._change("forget", f"--class={MISTYPED}")

    def race(self):
        """Two at once: each must be listed if, and only if, it says that it was made."""
        before, caps = len(self._live().changes), self._rng.sample(range(10**6, 10**7), 2)
        both = [self._start("alter", f"--max-keys={cap}", "--yes") for cap in caps]
        errors = [each.communicate()[1] for each in both]
        summaries = " ".join(change.summary for change in self._live().changes[before:])
        for cap, process, error in zip(caps, both, errors, strict=True):
            is_listed = f"{cap:,}" in summaries
            assert is_listed == (process.returncode == 0) or "whole or not at all" in error, error
        self._rig.note("two commands at once", summaries)

    def _undo(self, role, is_joined, until_ms):
        first = self._rng.randrange(max(1, self._feeders[role].sent // 2))
        ids = range(first, min(first + _UNDONE_IDS, self._feeders[role].sent // 2))
        where = f"id >= `{ids.start}` && id < `{ids.stop}` && header('{TIME}') "
        where += "!= null" if is_joined else "== null"
        self._change("undo", f"--where={where}", *[f"--until={until_ms}"] * is_joined)
        self._rig.undone.append((ids, until_ms))

    def _change(self, *arguments):
        rig, before, is_first = self._rig, len(self._live().changes), True

        def is_made():
            nonlocal is_first
            process = self._start(*arguments, "--yes")
            process.stdout.readline()
            planned = time.monotonic()
            if is_first:
                time.sleep(self._rng.uniform(0, self._writing_seconds))
                process.kill()
            error = process.communicate()[1]
            assert process.returncode in (0, -9, 75), f"{arguments}: {error}"
            is_first = False
            if process.returncode == 0:
                self._writing_seconds = time.monotonic() - planned
                return True
            is_listed = len(self._live().changes) > before
            if process.returncode == -9:
                rig.note(KILLED_TOO_LATE if is_listed else KILLED_WITHOUT_EFFECT, arguments[0])
            return is_listed

        rig.wait(f"{arguments} to succeed", is_made)
        rig.note(f"command {arguments[0]}")

    def _run_to_the_end(self, *arguments):
        def has_succeeded():
            process = self._start(*arguments)
            error = process.communicate()[1]
            assert process.returncode in (0, 75), f"{arguments}: {error}"
            return process.returncode == 0

        self._rig.wait(f"{arguments} to succeed", has_succeeded)

    def _start(self, *arguments):
        stream, pipe = self._rig.workers_stream, subprocess.PIPE
        command = [*STREAMNB, *arguments, f"--broker={stream.broker}", f"--name={stream.name}"]
        command += [f"--client={stream.client}"] if stream.client else []
        return subprocess.Popen(
            command, cwd=self._rig.folder, env=ENVIRONMENT, stdout=pipe, stderr=pipe, text=True
        )

    def _live(self):
        """The model, once every open transaction has ended."""

        def read(log):
            topic = self._rig.stream.topic("model")
            follower = Follower(log, topic, log.describe(topic))
            follower.catch_up()
            follower.stop_reading()
            return follower

        return self._rig.ask(read)
