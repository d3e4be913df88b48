"""The alerts across a command that changes the live model."""

import time

import pytest

from tests.changes.helpers import change, on, without
from tests.support.monitoring import history_of, monitoring
from tests.support.streams import examples
from tests.support.waiting import wait_for


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def changed_fields(bench):
    changes = history_of(bench).notes.inputs.changes(time.time())
    return {own.name: own.is_harmful for own in changes}


def test_a_class_that_is_forgotten_takes_its_alerts_along(local_bench):
    bench = local_bench
    bench.learn({"text": "alike", "label": "typo" if n % 10 == 9 else "a"} for n in range(600))
    with monitoring(bench.stream) as monitor:
        wait_for(lambda: "Hardly any “typo” is found" in monitor.verdicts())
        assert monitor.series("finding")["class_missed", "typo"] == 1
        change(bench, "forget", "--class", "typo")
        wait_for(lambda: "The model was changed" in monitor.verdicts())
        wait_for(lambda: "typo" not in str(monitor.verdicts()))
        assert not any(monitor.series("finding").values())


def test_a_field_that_is_ignored_has_not_vanished_and_does_not_appear_when_taken_in(local_bench):
    bench, events = local_bench, without(examples(200, seed=1), "label")
    bench.learn(examples(300))
    bench.score(events)
    for kind, followed in ("ignore", {"size"}), ("text", {"size", "text"}):
        change(bench, "alter", "--feature", f"text={kind}")
        bench.score(events)
        assert (changed_fields(bench), {*history_of(bench).notes.inputs.fields}) == ({}, followed)


def test_forgetting_a_field_of_unknown_values_ends_its_alert(local_bench):
    bench, events = local_bench, without(examples(200, seed=1), "label")
    bench.learn(examples(300))
    bench.score(events)
    bench.score(events := [row | {"text": "garbled"} for row in events])
    assert changed_fields(bench) == {"text": True}
    change(bench, "forget", "--field", "text")
    bench.score(events)
    assert changed_fields(bench) == {}
    assert history_of(bench).notes.inputs.fields["text"].known_share == 0


def test_a_challenger_has_a_history_of_its_own(local_bench):
    bench, trial = local_bench, local_bench.stream.challenger("trial")
    bench.learn(examples(10))
    on(bench, "learn", "--until-idle", "--challenger", "trial")
    on(bench, "monitor", "--until-idle", "--port", 0, "--challenger", "trial")
    saved = [bool(bench.log.describe(own.topic("monitor-state"))) for own in (bench.stream, trial)]
    assert saved == [False, True]
