"""A service always ends when it is asked to, and one that fails leaves the others running."""

import json
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pytest
import yaml

from streamnb.cli.process.stopping import EXIT_SECONDS, GRACE_SECONDS, STOP_SECONDS
from streamnb.log import connect
from tests.support.command import ENVIRONMENT, as_json_lines, call, json_lines, running
from tests.support.streams import examples
from tests.support.waiting import wait_for

SCRIPT = """
import multiprocessing, pathlib, threading, time
from concurrent.futures import ThreadPoolExecutor
import streamnb, streamnb.model.warm_up
from streamnb.cli.process import stopping

stopping.STOP_SECONDS = stopping.EXIT_SECONDS = 1.0
pool = ThreadPoolExecutor()

def work(record=None):
    pathlib.Path("begun").touch()
    {work}
    return record

{setup}
streamnb.run_learner(work)
"""
HOLDS_THE_GIL = "sum(range(10**15))"


def send(topic, rows):
    Path("rows.jsonl").write_text(as_json_lines(rows))
    call("send", topic, "rows.jsonl")


@contextmanager
def learner(work, *arguments, setup="", **variables):
    """A learner that has begun `work`. Its log is in the file "log"."""
    send("examples", examples(1))
    command = [sys.executable, "-c", SCRIPT.format(work=work, setup=setup), *arguments]
    with (
        Path("log").open("w") as log,
        subprocess.Popen(
            command, env=ENVIRONMENT | variables, stdin=subprocess.PIPE, stderr=log
        ) as process,
    ):
        try:
            wait_for(Path("begun").exists, timeout=120)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("work", "ending"), [(HOLDS_THE_GIL, signal.SIGTERM), ("time.sleep(999)", signal.SIGINT)]
)
def test_a_stuck_worker_is_killed_and_the_log_says_where_it_was(work, ending):
    with learner(work) as process:
        process.send_signal(ending)
        assert process.wait(60) == -signal.SIGKILL
    log = Path("log").read_text()
    assert "has not stopped 1 s after it was asked to" in log
    assert " in work\n" in log


def test_a_stuck_worker_does_not_outlive_its_supervisor():
    with learner(HOLDS_THE_GIL, "--log-format=json", _STREAMNB_SUPERVISED="1") as process:
        process.stdin.close()
        assert process.wait(60) == -signal.SIGKILL
    (line,) = (line for line in Path("log").read_text().splitlines() if "is killed" in line)
    assert json.loads(line)["command"] == "learn"


def test_a_worker_that_is_compiling_stops_cleanly_and_leaves_no_process():
    setup = "streamnb.model.warm_up.warm_up = lambda *_, **__: work()"
    with learner("time.sleep(999)", setup=setup) as process:
        (watchdog,) = psutil.Process(process.pid).children()
        process.terminate()
        assert process.wait(60) == 0
    wait_for(lambda: is_gone(watchdog))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_exit_does_not_wait_for_ever_for_an_abandoned_thread():
    with learner("pool.submit(time.sleep, 999)", "--until-idle") as process:
        assert process.wait(60) == 1
    assert "Exiting by force" in Path("log").read_text()


def test_the_grace_periods_leave_time_for_a_forced_stop(pytestconfig):
    compose, pod = (
        yaml.safe_load((pytestconfig.rootpath / name).read_text())
        for name in ("docker-compose.yml", "deploy/kubernetes/every-pod.yaml")
    )
    assert STOP_SECONDS + EXIT_SECONDS < GRACE_SECONDS
    assert int(compose["x-worker"]["stop_grace_period"].removesuffix("s")) > GRACE_SECONDS
    assert pod["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] > GRACE_SECONDS


def predictions():
    return json_lines(call("tail", "predictions", "--until-idle"))


@pytest.mark.slow
def test_up_goes_on_scoring_when_the_learner_fails_and_exits_once_no_worker_is_left():
    send("examples", examples(5))
    with (
        Path("log").open("w") as output,
        running("up", "--mode=adaptive", "--partitions=1", stderr=output) as up,
        closing(connect("sqlite:///streamnb.db")) as log,
    ):
        wait_for(lambda: Path("log").read_text().count("; partitions: 0") == 2, timeout=300)
        wait_for(lambda: json_lines(call("status", "--json"))[0]["examples"] == 5)
        log.grow_topic("streamnb.examples", 2)
        wait_for(lambda: "streamnb learn has stopped: " in Path("log").read_text(), timeout=60)
        send("events", [{"text": examples(1)[0]["text"]}])
        assert wait_for(predictions)[0]["label"] is not None
        log.delete_topic("streamnb.model")
        assert up.wait(60) == 2
    last = Path("log").read_text().splitlines()[-1]
    assert "streamnb learn has stopped" in last
    assert "streamnb score has stopped" in last
