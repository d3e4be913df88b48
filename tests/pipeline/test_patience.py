import time
from types import SimpleNamespace

from streamnb.log import Interrupted
from streamnb.pipeline import loop
from streamnb.pipeline.learner import Learner
from tests.support.streams import examples


def test_a_run_that_lost_its_place_in_a_long_restore_goes_on(local_bench, monkeypatch):
    restores = []
    restore, process = Learner.restore, Learner.process

    def slow_restore(self, assignment):
        restores.append(600)
        return restore(self, assignment)

    def expelled_once(self, batch):
        if len(restores) == 1:
            raise Interrupted("The group has gone on without this worker.")
        return process(self, batch)

    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + sum(restores), sleep=time.sleep)
    monkeypatch.setattr(loop, "time", clock)
    monkeypatch.setattr(Learner, "restore", slow_restore)
    monkeypatch.setattr(Learner, "process", expelled_once)
    assert local_bench.learn(examples(10)).used == 10
    assert len(restores) == 2
