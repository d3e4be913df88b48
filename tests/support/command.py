"""Running the command line as a user would."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from click.testing import CliRunner

from streamnb.cli.app import app

ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith("STREAMNB_")
}
ENVIRONMENT["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
STREAMNB = [sys.executable, "-m", "streamnb"]


def run(*arguments, stdin="", status=0, environment=None, program=STREAMNB):
    done = subprocess.run(
        [*program, *map(str, arguments)],
        input=stdin,
        env=ENVIRONMENT | (environment or {}),
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def call(*arguments, stdin=""):
    """Like `run`, but in this process, which is quicker. A refusal is raised."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        done = CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert done.exit_code == 0, done.stderr
    return done


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def as_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@contextmanager
def running(*arguments, **pipes):
    command = [*STREAMNB, *map(str, arguments)]
    with subprocess.Popen(command, env=ENVIRONMENT, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()
