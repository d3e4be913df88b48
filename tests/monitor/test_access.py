"""Whom the monitor answers, and how it is started."""

import base64
import json
import re
import subprocess
from contextlib import ExitStack, suppress

import psutil
import pytest

from streamnb.errors import SettingsError
from streamnb.pipeline.health import serve_health
from streamnb.pipeline.loop import Worker
from streamnb.pipeline.stream import Stream
from streamnb.web.access import Access, listen
from tests.support.broker import free_ports
from tests.support.command import ENVIRONMENT, as_json_lines, call, running
from tests.support.monitoring import Client, monitoring
from tests.support.streams import examples
from tests.support.waiting import wait_for

PRIVATE = "/", "/metrics", "/page/state", "/page/model", "/page/dom.js"


def test_beyond_loopback_it_needs_a_token_or_the_flag():
    for host in "0.0.0.0", "::", "", "monitor":
        with pytest.raises(SettingsError, match="STREAMNB_TOKEN"):
            Access(host, "", False, ())
    assert Access("0.0.0.0", "secret", False, ()).knows_host("any.example")
    assert not Access("0.0.0.0", None, True, ["monitor"]).knows_host("any.example")


def test_the_host_header_and_the_token_are_checked(local_bench):
    with monitoring(local_bench.stream, "secret", ["Monitor"]) as monitor:
        wait_for(monitor.is_healthy)
        for path in PRIVATE:
            for wrong in "", "Bearer wrong", "Bearer ", "secret", "Basic ???", "Basic é":
                assert monitor.ask(path, Authorization=wrong)[0] == 401
            for host, status in (
                ("localhost:1", 200),
                ("[::1]:1", 200),
                ("monitor:8642", 200),
                ("localhost.example", 421),
                ("127.0.0.1.example", 421),
            ):
                assert monitor.ask(path, Authorization="Bearer secret", Host=host)[0] == status
        assert monitor.ask("/page/try", b"{}")[0] == 401
        for probe in "/healthz", "/readyz":
            assert monitor.ask(probe, Host="pod.example") == (200, "ok\n")


def test_a_token_may_end_in_a_newline():
    access = Access("0.0.0.0", "secret\r\n", False, ())
    assert access.admits("Bearer secret")
    assert access.admits("Basic " + base64.b64encode(b"me:secret").decode())
    assert not access.admits("Bearer ")


@pytest.mark.slow
def test_the_demo_honours_the_token_and_its_page_has_the_terminals_figure(tmp_path, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "STREAMNB_TOKEN", "sesame\n")
    (port,), stream = free_ports(1), Stream(f"sqlite:///{tmp_path / 'log.db'}", "demo")
    (tmp_path / "rows.jsonl").write_text(as_json_lines(examples(80)))
    where = "--port", port, "--broker", stream.broker, "--name", "demo"
    with running("demo", tmp_path / "rows.jsonl", *where, stdout=subprocess.PIPE) as demo:
        wait_for(Client(port).is_healthy, timeout=120)
        assert Client(port).ask("/")[0] == 401
        assert Client(port).ask("/", Authorization="Bearer sesame")[0] == 200
        printed = demo.stdout.read()
    with monitoring(stream) as monitor:
        assert (
            printed
            == f"accuracy {monitor.state_with(learner_used=80)['quality']['accuracy']:.4f}\n"
        )


def test_a_monitor_that_starts_while_the_broker_is_down_is_ready():
    (port,) = free_ports(1)
    with monitoring(Stream(f"kafka://127.0.0.1:{port}")) as monitor:
        assert [monitor.ask(path)[0] for path in ("/readyz", "/", "/healthz")] == [200, 200, 503]


def test_the_try_box_refuses_what_a_scorer_would_and_what_is_large(local_bench):
    def refusal(event):
        return json.loads(monitor.ask("/page/try", event)[1]).get("refusal", "")

    with monitoring(local_bench.stream) as monitor:
        assert "no model yet" in refusal(b"{}")
        local_bench.learn(examples(30))
        wait_for(lambda: monitor.state()["model"])
        assert "not an object" in refusal(b"[1]")
        assert "past the limit" in refusal(b'{"size": 1e200}')
        assert "nested deeper" in refusal(b'{"a":' * 5000 + b"1" + b"}" * 5000)
        assert "65,536 bytes" in refusal(json.dumps({"text": "w " * 33_000}))


def test_a_port_that_was_asked_for_is_not_swapped_for_another():
    with listen("127.0.0.1", 0) as taken, pytest.raises(SettingsError, match="already in use"):
        call("monitor", "--port", taken.getsockname()[1])


@pytest.mark.slow
def test_up_finds_a_free_port_logs_json_and_keeps_the_token_to_itself(local_bench, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "STREAMNB_TOKEN", "sesame")
    with ExitStack() as stack:
        with suppress(SettingsError):  # Taken already, which does as well.
            stack.enter_context(listen("127.0.0.1", None))
        arguments = "up", "--broker", local_bench.stream.broker, "--log-format", "json"
        up = stack.enter_context(running(*arguments, stderr=subprocess.PIPE))
        lines = (json.loads(line) for line in up.stderr)
        port = next(
            m[1] for line in lines if (m := re.search(r"at http:.*:(\d+)/", line["message"]))
        )
        monitor = Client(int(port))
        assert monitor.port != 8642
        assert monitor.ask("/")[0] == 401
        assert monitor.ask("/", Authorization="Bearer sesame")[0] == 200
        children = psutil.Process(up.pid).children()
        assert not any("sesame" in " ".join(child.cmdline()) for child in children)
        assert next(line for line in lines if line["command"] == "learn")["level"] == "info"
        up.terminate()
        assert up.wait() == 0
        assert all("sesame" not in line["message"] for line in lines)


def test_a_workers_health_fails_when_any_of_its_loops_is_stuck(local_bench):
    loops = [Worker(local_bench.stream, None) for _ in range(2)]
    server = serve_health(loops, "127.0.0.1", 0)
    client = Client(server.server_port)
    assert not client.is_healthy()
    for loop in loops:
        loop.is_serving = True
    assert client.is_healthy()
    loops[1].last_beat -= 121
    assert not client.is_healthy()
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(("report", "cause"), [("rows.csv", "overwrite"), ("no/r.html", "folder")])
def test_a_report_that_cannot_be_written_is_refused_first(tmp_path, report, cause):
    (tmp_path / "rows.csv").write_text("x,label\n1,a\n")
    with pytest.raises(SettingsError, match=cause):
        call("evaluate", tmp_path / "rows.csv", "--report", tmp_path / report)
