"""A monitor in this process, and ways to ask one."""

import http.client
import json
import os
import shutil
import threading
import time
from contextlib import closing, contextmanager

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamnb.monitor.history import History
from streamnb.monitor.server import Monitor
from streamnb.pipeline.metrics.reports import read_report
from streamnb.web.access import Access, listen
from tests.support.waiting import wait_for


def program(name):
    if path := shutil.which(name):
        return path
    if os.environ.get("CI"):
        pytest.fail(f"{name} is not installed.", pytrace=False)
    return pytest.skip(f"{name} is not installed.")


class Client:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}/"

    def ask(self, path, body=None, **headers):
        """The status and the text."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=200)) as server:
            server.request("GET" if body is None else "POST", path, body, headers)
            response = server.getresponse()
            return response.status, response.read().decode()

    def is_healthy(self):
        try:
            return self.ask("/healthz")[0] == 200
        except OSError:
            return False

    def state(self, period="15m"):
        return json.loads(self.ask(f"/page/state?period={period}")[1])

    def state_with(self, **totals):
        """Wait for totals, which are named as in `learner_used=5`."""
        wanted = {name.replace("_", "."): count for name, count in totals.items()}

        def reached():
            state = self.state()
            return wanted.items() <= state["totals"].items() and state

        return wait_for(reached, timeout=90, interval=0.1)

    def verdicts(self):
        return [finding["title"] for finding in self.state()["findings"]]

    def series(self, name):
        """The values, each by its labels other than the stream's name."""
        return {
            tuple(value for label, value in sorted(sample.labels.items()) if label != "name"): (
                sample.value
            )
            for family in text_string_to_metric_families(self.ask("/metrics")[1])
            for sample in family.samples
            if sample.name == f"streamnb_{name}"
        }


@contextmanager
def monitoring(stream, token=None, names=(), preprocess=None):
    with listen("127.0.0.1", 0) as listener:
        monitor = Monitor(
            stream, listener, Access("127.0.0.1", token, False, names), lambda: preprocess
        )
        client, thread = Client(listener.getsockname()[1]), threading.Thread(target=monitor.run)
        thread.start()
        try:
            yield client
        finally:
            monitor.stop()
            thread.join()


def reports(bench):
    return [read_report(record.value) for record in bench.records("metrics")]


def history_of(bench):
    history = History()
    for report in reports(bench):
        history.add(report, time.time())
    return history
