"""Signals, supervision and health, on real processes."""

import os
import signal
import subprocess
import urllib.error
import urllib.request
from contextlib import closing, suppress

import psutil
import pytest

from streamnb.log import connect
from tests.support.broker import free_ports
from tests.support.command import as_json_lines, json_lines, run, running
from tests.support.streams import examples
from tests.support.waiting import wait_for


def child_named(parent, command):
    for child in psutil.Process(parent.pid).children():
        with suppress(psutil.Error):
            if command in child.cmdline():
                return child
    return None


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_sigterm_leaves_the_group_at_once(address, name):
    (port,) = free_ports(1)

    def is_healthy():
        with suppress(urllib.error.URLError):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return opener.open(f"http://127.0.0.1:{port}/healthz").status == 200

    arguments = "learn", "--broker", address, "--name", name, "--health-port", port
    with running(*arguments) as learner, closing(connect(address)) as log:
        wait_for(is_healthy, timeout=120)
        assert log.has_members(f"{name}.learner")
        learner.terminate()
        assert learner.wait() == 0
        assert not log.has_members(f"{name}.learner")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_up_restarts_a_dead_child_and_leaves_no_orphan(ending):
    with running("up") as up:
        first = wait_for(lambda: child_named(up, "learn"), timeout=120)
        first.kill()
        wait_for(lambda: child_named(up, "learn") not in (None, first))
        run("send", "examples", "-", stdin=as_json_lines(examples(5)))
        wait_for(lambda: json_lines(run("status", "--json"))[0]["examples"] == 5)
        children = psutil.Process(up.pid).children()
        assert len(children) == 3
        os.kill(up.pid, ending)
        wait_for(lambda: all(map(is_gone, children)))


def test_up_stops_when_a_child_is_refused():
    run("send", "examples", "-", stdin=as_json_lines(examples(5)))
    run("up", "--until-idle", "--no-word-pairs")
    assert "word_pairs is False, not True" in run("up", "--word-pairs", status=2).stderr


def test_tail_follows_and_ends_quietly_when_its_reader_does():
    with running("tail", "events", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tail:
        run("send", "events", "-", stdin='{"id": 1}\n')
        assert tail.stdout.readline() == '{"id":1}\n'
        tail.stdout.close()
        run("send", "events", "-", stdin='{"id": 2}\n')
        tail.wait()
        assert "Error" not in tail.stderr.read()
